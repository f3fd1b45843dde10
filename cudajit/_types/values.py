"""Arguments passed by value: numbers, vectors and structs."""

from __future__ import annotations

import ctypes
import enum
import numbers
import operator
import struct
from typing import Any

from cudajit._types import floats, mirrors
from cudajit._types.dtypes import BY_NAME, COMPLEX_PARTS
from cudajit._types.records import is_numpy, refuse_masked, sized_bytes
from cudajit._types.signature import POINTER_SIZE, CType
from cudajit._types.wording import describe, show
from cudajit_bindings import Handle

STRUCT_CODES = {
    "bool": "?",
    "int8": "b",
    "uint8": "B",
    "int16": "h",
    "uint16": "H",
    "int32": "i",
    "uint32": "I",
    "int64": "q",
    "uint64": "Q",
    "float16": "e",
    "float32": "f",
    "float64": "d",
}


def encode(value: Any, ctype: CType) -> bytes:
    """Return the bytes of `value` as a `ctype`."""
    if ctype.dtype is None:
        return _record(value, ctype.size)
    if ctype.dtype in COMPLEX_PARTS:
        number = _as_python(value)
        if not isinstance(number, numbers.Complex):
            raise TypeError(f"expected a complex number, got {describe(value)}")
        return _vector(complex(number), COMPLEX_PARTS[ctype.dtype], 2)
    if ctype.kind == "vector":
        return _vector(value, ctype.dtype, ctype.count).ljust(ctype.size, b"\0")
    return _number(value, ctype.dtype)


class Encoder:
    """`encode` for one struct. It checks each kind of mirror once."""

    def __init__(self) -> None:
        self._checked: set[object] = set()  # a class, and for NumPy's, the dtype and the shape

    def encode(self, value: Any, ctype: CType) -> bytes:
        kind = type(value)
        if kind in self._checked or (kind is bytes and len(value) == ctype.size):
            return bytes(value)
        has_dtype = is_numpy(value)
        key = (kind, value.dtype, value.shape) if has_dtype else kind
        if has_dtype and key in self._checked:
            return bytes(value.tobytes())
        if mirrors.needs_converting(value, ctype):
            raise TypeError("only the full check converts an array's items")
        data = encode(value, ctype)
        if has_dtype or isinstance(value, mirrors.CTYPES_RECORDS):
            mirrors.check(value.dtype if has_dtype else kind, ctype)
            if len(self._checked) >= mirrors.MOST_REMEMBERED:  # classes that are made in a loop
                self._checked.clear()
            if not (has_dtype and hasattr(kind, "mask")):  # the next one may have masked items
                self._checked.add(key)
        return data


def as_address(value: Any) -> int | None:
    """Return the address that None, an integer, a handle or a ``c_void_p`` stands for."""
    if value is None:
        return 0
    if isinstance(value, ctypes.c_void_p):
        return value.value or 0
    if is_numpy(value) and (value.itemsize < POINTER_SIZE or value.dtype.kind == "m"):
        return None  # too narrow for an address, or a time: more likely in the wrong place
    if isinstance(value, bool) or not isinstance(value, numbers.Integral | Handle):
        return None
    address = int(value)
    if not 0 <= address < 1 << 64:
        raise OverflowError(f"{show(address)} is not an address")
    return address


def _number(value: Any, dtype: str) -> bytes:
    is_plain = type(value) in (int, float)  # the tests below are slow to say so
    number = value if is_plain else _as_python(value)
    if dtype == "bool":
        if not isinstance(number, numbers.Integral):
            raise TypeError(f"expected True or False, got {describe(value)}")
        if number not in (0, 1):
            raise OverflowError(f"{show(number)} is neither True nor False")
        return bytes([int(number)])
    if dtype.startswith(("int", "uint")):
        if dtype in ("int8", "uint8") and isinstance(number, bytes) and len(number) == 1:
            return number  # a character
        if type(number) is not int and not isinstance(number, numbers.Integral):
            raise TypeError(f"expected an integer, got {describe(value)}{_advice(value)}")
        return _integer(operator.index(number), dtype)
    if not is_plain and not isinstance(number, numbers.Real):
        raise TypeError(f"expected a real number, got {describe(value)}{_advice(value)}")
    try:
        return _real(float(number), dtype)
    except OverflowError:
        raise OverflowError(f"{show(number)} is out of range for {dtype}") from None


def _integer(number: int, dtype: str) -> bytes:
    signed, bits = dtype.startswith("int"), int(dtype.rpartition("int")[2])
    lowest = -(1 << (bits - 1)) if signed else 0
    highest = lowest + (1 << bits) - 1
    if not lowest <= number <= highest:
        raise OverflowError(f"{show(number)} is out of range: {lowest} to {highest}")
    return number.to_bytes(bits // 8, "little", signed=signed)


def _real(number: float, dtype: str) -> bytes:
    if dtype in STRUCT_CODES:
        return struct.pack("<" + STRUCT_CODES[dtype], number)
    if dtype == "float8_e8m0fnu":
        return bytes([floats.encode_power_of_two(number)])
    return floats.FORMATS[dtype].encode(number).to_bytes(BY_NAME[dtype].itemsize, "little")


def _vector(value: Any, dtype: str, count: int) -> bytes:
    components = _as_python(value)
    if isinstance(components, complex) and count == 2:  # cuComplex is a float2
        components = (components.real, components.imag)
    elif is_numpy(value) and value.ndim and not value.dtype.names:
        components = list(value.flat)
    elif isinstance(value, ctypes.Array):
        components = value[:]
    if isinstance(components, tuple | list):
        if len(components) != count:
            raise TypeError(f"expected {count} components, got {len(components)}")
        return b"".join(_number(component, dtype) for component in components)
    if isinstance(components, numbers.Number) or sized_bytes(value) is None:
        raise TypeError(f"expected a tuple of {count} numbers, got {describe(value)}")
    data = _record(value, count * BY_NAME[dtype].itemsize)
    if is_numpy(value) or isinstance(value, mirrors.CTYPES_RECORDS):
        mirror: Any = value.dtype if is_numpy(value) else type(value)
        mirrors.check_vector(mirror, dtype)
    return data


def _record(value: Any, size: int) -> bytes:
    data = sized_bytes(value)
    if data is None:
        raise TypeError(
            f"expected {size} bytes, as a ctypes.Structure, a NumPy structured scalar or bytes; "
            f"got {describe(value)}"
        )
    if len(data) != size:
        raise TypeError(
            f"expected {size} bytes, got {len(data)}; check the fields and the padding between "
            "them (a NumPy dtype needs align=True)"
        )
    return data


def _as_python(value: Any) -> Any:
    """Unwrap a NumPy or ctypes scalar, or a member of an enum; leave anything else alone."""
    if isinstance(value, ctypes._SimpleCData | enum.Enum):
        return value.value
    if is_numpy(value) and value.ndim == 0 and not value.dtype.names:
        if value.dtype.kind in "mM":  # whether `item` gives a number depends on the unit
            raise TypeError(
                f"a {value.dtype} has a unit, which a kernel cannot see; pass a plain count, as in "
                "value // numpy.timedelta64(1, 'ms')"
            )
        refuse_masked(value)
        return value.item()
    return value


def _advice(value: object) -> str:
    if hasattr(type(value), "__dlpack__"):
        if getattr(value, "shape", None) == ():
            return "; pass its .item(), which waits for the GPU, or let a kernel take a pointer"
        return "; an array goes to a pointer parameter, so check the order of the arguments"
    return "; round it with int() if that is meant" if isinstance(value, numbers.Real) else ""
