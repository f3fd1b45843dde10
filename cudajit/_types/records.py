"""Values that bring their own bytes, and what makes those unfit."""

from __future__ import annotations

import ctypes
import functools
import sys
from typing import Any

from cudajit._types.dtypes import is_little_endian
from cudajit_bindings import Struct

_BIG_ENDIAN = "it is big-endian, or has a field that is, and GPUs are little-endian"
_is_little_endian = functools.lru_cache(256)(is_little_endian)


def sized_bytes(value: Any) -> bytes | None:
    """Return the bytes of a value that has a size of its own, or None for any other."""
    if isinstance(value, Struct):
        return bytes(value)
    if is_numpy(value):
        if value.dtype.hasobject:
            return None
        refuse_masked(value)
        if not _is_little_endian(value.dtype):
            raise TypeError(_BIG_ENDIAN)
        return bytes(value.tobytes())
    if _is_ctypes(value):
        kind: Any = type(value)
        _refuse_big_endian(kind)
        return bytes(value)
    return bytes(value) if isinstance(value, bytes | bytearray | memoryview) else None


def is_record(value: Any) -> bool:
    """Whether it is bytes, or a struct of ctypes, of NumPy or of the bindings."""
    kinds = bytes, bytearray, memoryview, ctypes.Structure, ctypes.Union, Struct
    return isinstance(value, kinds) or (is_numpy(value) and value.dtype.kind == "V")


def refuse_masked(array: Any) -> None:
    """Refuse a NumPy array with masked items, whose memory holds anything in their place."""
    masked = sys.modules.get("numpy.ma")
    if masked and isinstance(array, masked.MaskedArray) and 1 in masked.getmask(array).tobytes():
        raise ValueError("it has masked items, and a GPU knows no mask; use its .filled(value)")


@functools.lru_cache(256)
def _refuse_big_endian(kind: Any) -> None:
    """Refuse a ctypes class that is big-endian in any part."""
    kind = ctypes_item(kind)
    if ctypes.sizeof(kind) > 1 and getattr(kind, "__ctype_be__", None) is kind:
        raise TypeError(_BIG_ENDIAN)
    for _, field, *_ in ctypes_fields(kind):
        _refuse_big_endian(field)


def ctypes_fields(kind: type) -> list[Any]:
    """Return the ``_fields_`` of a ctypes class, after those of its bases."""
    return [field for base in reversed(kind.__mro__) for field in vars(base).get("_fields_", ())]


def ctypes_item(kind: Any) -> Any:
    """Return the items' class for a ctypes array of any rank, and any other class as it is."""
    return ctypes_item(kind._type_) if issubclass(kind, ctypes.Array) else kind


def is_numpy(value: object) -> bool:
    """Whether it is a NumPy scalar or array. NumPy is not imported to find out."""
    numpy = sys.modules.get("numpy")
    return numpy is not None and isinstance(value, numpy.generic | numpy.ndarray)


def is_numpy_array(value: object) -> bool:
    """Whether it is a NumPy array, even one without axes, and not a scalar."""
    numpy = sys.modules.get("numpy")
    return numpy is not None and isinstance(value, numpy.ndarray)


def _is_ctypes(value: object) -> bool:
    return isinstance(value, ctypes._SimpleCData | ctypes.Structure | ctypes.Union | ctypes.Array)
