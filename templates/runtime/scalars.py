"""Single numbers that C takes by pointer, on the host or on the device as a pointer mode says."""

from __future__ import annotations

import math
import struct
from typing import Any, TypeAlias

from . import arrays, check, foreign
from .storage import VOID_POINTER, ffi

Scalar: TypeAlias = Any
"""A number, or an array with one, which is on the device if the pointer mode says so."""

_CODES = {
    **{f"int{8 << power}": code for power, code in enumerate("bhiq")},
    **{f"uint{8 << power}": code for power, code in enumerate("BHIQ")},
    **{f"float{16 << power}": code for power, code in enumerate("efd")},
    **{f"complex{32 << power}": 2 * code for power, code in enumerate("efd")},
    "bfloat16": "H",
}
_FORMATS = {dtype: struct.Struct(f"={code}") for dtype, code in _CODES.items()}
_COMPLEX = {"float16": "complex32", "float32": "complex64", "float64": "complex128"}
_LEAST_NORMAL_EXPONENT = -125
"""Of a float32, as ``math.frexp`` counts."""
_CELL = ffi.typeof("long double[2]")
"""Has room for the largest, and is as strictly aligned."""


class _InArray:
    def __init__(self, pointer: Any) -> None:
        self.pointer = ffi.cast(VOID_POINTER, pointer)

    def number(self) -> None:
        """The caller reads it from the array."""


class _OnHost:
    def __init__(self, value: Any, name: str, dtype: str | None) -> None:
        if dtype not in _FORMATS:
            raise TypeError(
                f"{name} must be an array here, as no number converts to {dtype or 'that type'}"
            )
        self._dtype, self._cell = dtype, ffi.new(_CELL)
        self.pointer = ffi.cast(VOID_POINTER, self._cell)
        try:
            _FORMATS[dtype].pack_into(ffi.buffer(self._cell), 0, *_parts(value, name, dtype))
        except OverflowError:
            raise OverflowError(f"{name} is {value}, which does not fit {dtype}") from None

    def number(self) -> Any:
        parts = _FORMATS[self._dtype].unpack_from(ffi.buffer(self._cell))
        if self._dtype == "bfloat16":
            return struct.unpack("f", struct.pack("I", parts[0] << 16))[0]
        return complex(*parts) if len(parts) == 2 else parts[0]


def _parts(value: Any, name: str, dtype: str) -> tuple[float, ...]:
    if type(value) is float and dtype in ("float32", "float64"):  # as most are
        return (value,)
    if dtype.startswith("complex"):
        return complex(value).real, complex(value).imag
    if "int" in dtype:
        return (getattr(check, dtype)(value, name),)
    real = check.real(value, name)
    return (_bfloat16_bits(real) if dtype == "bfloat16" else real,)


def _bfloat16_bits(real: float) -> int:
    """A bfloat16 is the upper half of a float32, and has 8 significant bits. A tie goes to even."""
    if math.isfinite(real):
        last_bit = max(math.frexp(real)[1], _LEAST_NORMAL_EXPONENT) - 8
        real = math.copysign(math.ldexp(round(math.ldexp(real, -last_bit)), last_bit), real)
    return int.from_bytes(struct.pack(">f", real)[:2], "big")


def complex_if(dtype: str | None, other: str | None) -> str | None:
    """The complex type with parts of ``dtype``, if the ``other`` is complex too."""
    return _COMPLEX.get(dtype or "") if (other or "").startswith("complex") else dtype


def argument(
    value: Any, name: str, dtype: str | None, on_device: bool | None, *, writable: bool = False
) -> _InArray | _OnHost:
    """``on_device`` is None where the library's mode is not known. An integer is no address."""
    if arrays.is_number(value):
        if on_device:
            raise TypeError(f"{name} must be a device array, as the pointer mode is the device's")
        return _OnHost(value, name, dtype)
    if isinstance(value, ffi.CData):
        return _InArray(value)
    if (array := foreign.describe(value, name)) is None:
        raise TypeError(f"{name} must be a number or an array, not {type(value).__name__}")
    if on_device is False and not array.on_host:
        raise TypeError(
            f"{name} is on the device, but the pointer mode is the host's. Pass a number, or set "
            "the pointer mode."
        )
    if on_device:
        arrays.check_place(array, name, on_device=True)
    arrays.check_content(array, name, dtype, 1, writable=writable)
    return _InArray(array.address)


def changed(value: Any, name: str, dtype: str | None, on_device: bool | None) -> _InArray | _OnHost:
    return argument(value, name, dtype, on_device, writable=True)


def result(value: Any, name: str, dtype: str | None, on_device: bool | None) -> _InArray | _OnHost:
    if arrays.is_number(value):
        raise TypeError(f"{name} must be None or an array, not {type(value).__name__}")
    return changed(0 if value is None else value, name, dtype, on_device)
