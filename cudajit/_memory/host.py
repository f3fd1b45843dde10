"""Arrays in the host's memory."""

from __future__ import annotations

import re
from typing import Any

from cudajit._types import records
from cudajit._types.dtypes import DType, as_dtype, cached_dtype
from cudajit_bindings import driver as cu

_KINDS = {"?": "b", "c": "u", **dict.fromkeys("bhilqn", "i"), **dict.fromkeys("BHILQN", "u")}
_KINDS |= dict.fromkeys("efd", "f")


def is_host_type(kind: type) -> bool:
    return hasattr(kind, "__array_interface__") or kind in (bytes, bytearray, memoryview)


def address_of(memory: memoryview) -> int:
    return int(cu.ffi.cast("uintptr_t", cu.ffi.from_buffer(memory)))


def _on_host(array: Any) -> Any:
    """Return an object with the buffer protocol. A CPU tensor, for one, has only ``__array__``."""
    if hasattr(array, "mask"):  # which `__array__` would drop
        records.refuse_masked(array)
    return array.__array__() if hasattr(array, "__array__") else array


def _address(array: Any) -> int:
    return int(array.ctypes.data) if array.size else 0


def memory_of(array: Any, writable: bool) -> tuple[memoryview, DType]:
    """Return a view of a host array's bytes, and the type of its elements."""
    if not is_host_type(type(array)):
        given, array = array, _on_host(array)
        if writable and array is not given and _address(array) != _address(_on_host(given)):
            raise TypeError(f"cannot write to a {type(given).__name__}: it only hands out copies")
    if hasattr(array, "dtype"):
        dtype = cached_dtype(array.dtype)
        if not writable and hasattr(array, "mask"):
            array = _on_host(array)
        # NumPy gives no memoryview of bfloat16 and the like, only of their raw bytes.
        memory = _memory(array.view(dtype.typestr) if "V" in dtype.typestr else array)
    else:
        dtype = _dtype_of(memory := _memory(array))
    if not memory.c_contiguous:
        raise ValueError("the host array is not contiguous: make a copy of it in C order first")
    if writable and memory.readonly:
        raise ValueError("the host array must be writable")
    return memory, dtype


def _memory(array: Any) -> memoryview:
    try:
        return memoryview(array)
    except TypeError:
        raise TypeError(
            f"expected a Buffer, a NumPy array, bytes or another array, not {type(array).__name__}"
        ) from None


def _dtype_of(memory: memoryview) -> DType:
    order, code = memory.format[:-1], memory.format[-1]
    # A record's format names its fields between colons.
    codes = re.sub(":[^:]*:", "", memory.format) if ":" in order else memory.format
    if "O" in codes:
        raise TypeError("the array holds Python objects, not data")
    if code in _KINDS and order in ("", "@", "=", "<", ">"):
        return as_dtype(f"{order.strip('@')}{_KINDS[code]}{memory.itemsize}")
    if ">" in codes:
        raise TypeError("the array has big-endian fields, and GPUs are little-endian")
    return as_dtype(f"V{memory.itemsize}")


def packed(array: Any) -> tuple[Any, tuple[int, ...], DType]:
    """Return an array, or a copy without gaps if it has any, and its shape and dtype."""
    array = _on_host(array)
    if hasattr(array, "dtype"):
        # The cache would take a record for its twin with another `align`.
        dtype = (as_dtype if array.dtype.names else cached_dtype)(array.dtype)
        return array if array.flags.c_contiguous else array.copy("C"), array.shape, dtype
    memory = _memory(array)
    return array if memory.c_contiguous else memory.tobytes(), memory.shape or (), _dtype_of(memory)
