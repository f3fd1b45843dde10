"""Stored pickles name this module."""

from cudajit._types.signature import CType, Parameter, Signature

__all__ = ["CType", "Parameter", "Signature"]
