"""Turns an array on the device into the pointer that C takes. It owns and orders nothing."""

from __future__ import annotations

import importlib
from typing import Any, TypeAlias

from . import check, foreign
from .errors import CudaError, LibraryNotFoundError
from .handles import Handle, as_integer
from .pointers import Pointer
from .storage import VOID_POINTER, Pointee, address_of, ffi

DeviceArray: TypeAlias = Any
"""A ``cudajit.Buffer``, another package's GPU array, an address, or None for null."""

_NUMBERS = (float, int, complex)
_ADDRESSES = "address"
"""In the place of a dtype, for an array of pointers."""


def pointer(
    value: Any,
    name: str,
    dtype: str | None,
    length: int = 0,
    *,
    on_device: bool = True,
    writable: bool = False,
    strided: bool = False,
    or_bytes: bool = False,
    buffer_only: bool = False,
) -> Any:
    """An array of at least ``length`` items, or with no ``dtype`` bytes. An address is unchecked.

    With ``on_device`` false, the library will follow the pointer on the host.
    """
    if buffer_only and (value is None or is_number(value)):
        raise TypeError(f"{name} must be an array, not {type(value).__name__}")
    if type(value) is int or value is None:
        return ffi.cast(VOID_POINTER, check.uint64(value or 0, name))
    if isinstance(value, ffi.CData):
        return ffi.cast(VOID_POINTER, value)
    is_untyped = False
    if hasattr(value, "is_untyped"):  # what cudajit.strided and cudajit.untyped return
        value, strided, is_untyped = value.array, strided or value.is_strided, value.is_untyped
    if (array := None if is_number(value) else foreign.describe(value, name)) is None:
        return ffi.cast(VOID_POINTER, _address(value, name))
    check_place(array, name, on_device=on_device)
    is_bytes = is_untyped or (or_bytes and array.dtype == "uint8")
    check_content(array, name, dtype, length, writable=writable, is_bytes=is_bytes)
    if not (array.is_contiguous or strided):
        raise ValueError(f"{name} is not contiguous. Pass a copy, or cudajit.strided of it.")
    return ffi.cast(VOID_POINTER, array.address)


def is_number(value: Any) -> bool:
    """NumPy's scalars are buffers too."""
    return type(value) in _NUMBERS or (
        hasattr(value, "__float__") and not hasattr(value, "__len__")
    )


def _address(value: Any, name: str) -> int:
    inner = getattr(value, "handle", value)
    if (number := None if isinstance(inner, Handle) else as_integer(inner)) is None:
        raise TypeError(f"{name} must be a device array or an address, not {type(value).__name__}")
    return check.uint64(number, name)


def check_place(array: foreign.Described, name: str, *, on_device: bool) -> None:
    if on_device and not (array.on_device or (array.on_device is None and _is_pinned(array))):
        raise TypeError(
            f"{name} is in ordinary host memory, but the library will use it on the device. "
            "Copy it there first, as cudajit.to_device does."
        )
    if not on_device and not array.on_host:
        raise TypeError(f"{name} is on the device, but the library will use it on the host")


def check_content(
    array: foreign.Described,
    name: str,
    dtype: str | None,
    length: int,
    *,
    writable: bool,
    is_bytes: bool = False,
) -> None:
    if dtype == _ADDRESSES:
        dtype = "int64" if array.dtype == "int64" else "uint64"
        if array.dtype != dtype and not is_bytes:
            raise TypeError(f"{name} must hold addresses, as uint64 or int64, not {array.dtype}")
    if dtype and array.dtype != dtype and not is_bytes:
        raise TypeError(f"{name} must be an array of {dtype}, not of {array.dtype}")
    if writable and array.is_read_only:
        raise TypeError(f"{name} is read-only, but the library may write to it")
    size = foreign.itemsize(dtype) if dtype and length else 1
    if array.nbytes < length * size:
        unit = f"items of {dtype}" if dtype else "bytes"
        raise ValueError(f"{name} holds {array.nbytes // size} {unit}, but {length} are needed")


def _is_pinned(array: foreign.Described) -> bool:
    """NumPy does not know whether its memory is pinned or managed, but the driver does."""
    try:
        driver = importlib.import_module("..driver", __package__)
        for address in (array.address, array.address + (array.nbytes - 1) * array.is_contiguous):
            driver.cuPointerGetAttribute(driver.CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address)
    except (LibraryNotFoundError, ImportError, AttributeError):
        return False
    except CudaError as error:
        if driver._library.is_fatal(error.status):  # which says nothing about the array
            raise
        return False
    return True


class _DevicePointer(Pointer):
    def pointee(self, value: Any, name: str) -> Pointee:
        return Pointee(address_of(pointer(value, name, None, strided=True)), value)


POINTER = _DevicePointer()
"""The kind of an attribute whose value is a device array."""
