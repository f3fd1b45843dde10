"""Stored pickles name this module."""

from cudajit._types.dtypes import DType, as_dtype

__all__ = ["DType", "as_dtype"]
