"""Arguments passed by value: numbers, vectors and structs."""

from __future__ import annotations

import ctypes
import enum
import functools
import numbers
import operator
import reprlib
import struct
import sys
from typing import Any

from cudajit._types import floats, views
from cudajit._types.dtypes import BY_NAME, is_little_endian
from cudajit._types.signature import POINTER_SIZE, CType
from cudajit_bindings import Handle, Struct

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
COMPLEX_PARTS = {"complex64": "float32", "complex128": "float64"}
_LONGEST_NAME = 100
_is_little_endian = functools.lru_cache(256)(is_little_endian)
_BIG_ENDIAN = "it is big-endian, or has a field that is, and GPUs are little-endian"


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
        refuse_big_endian(kind)
        return bytes(value)
    return bytes(value) if isinstance(value, bytes | bytearray | memoryview) else None


def refuse_masked(array: Any) -> None:
    """Refuse a NumPy array with masked items, whose memory holds anything in their place."""
    masked = sys.modules.get("numpy.ma")
    if masked and isinstance(array, masked.MaskedArray) and 1 in masked.getmask(array).tobytes():
        raise ValueError("it has masked items, and a GPU knows no mask; use its .filled(value)")


@functools.lru_cache(256)
def refuse_big_endian(kind: Any) -> None:
    """Refuse a ctypes class that is big-endian in any part."""
    kind = ctypes_item(kind)
    if ctypes.sizeof(kind) > 1 and getattr(kind, "__ctype_be__", None) is kind:
        raise TypeError(_BIG_ENDIAN)
    for _, field, *_ in ctypes_fields(kind):
        refuse_big_endian(field)


def ctypes_fields(kind: type) -> list[Any]:
    """Return the ``_fields_`` of a ctypes class, after those of its bases."""
    return [field for base in reversed(kind.__mro__) for field in vars(base).get("_fields_", ())]


def ctypes_item(kind: Any) -> Any:
    """Return the items' class for a ctypes array of any rank, and any other class as it is."""
    return ctypes_item(kind._type_) if issubclass(kind, ctypes.Array) else kind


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
        raise OverflowError(f"{_show(address)} is not an address")
    return address


def describe(value: object) -> str:
    """Name a value for an error message, briefly and without touching a device."""
    if value is None:
        return "None"
    if type(value) in (bool, int, float, complex, str):
        return f"the {type(value).__name__} {_show(value)}"
    return f"a value of type {type(value).__name__}"


def brief(name: object) -> str:
    """Shorten a C++ name for an error message, by leaving out its innermost template arguments."""
    text = str(name)
    if len(text) > _LONGEST_NAME:
        text = views.plain_spelling(text)
    for depth in 3, 2, 1:
        if len(text) > _LONGEST_NAME:
            text = _without_arguments(text, depth)
    return text


def _without_arguments(text: str, depth: int) -> str:
    kept, level = [], 0
    for character in text:
        level -= character == ">"
        if level < depth:
            kept.append("<..." if character == "<" and level == depth - 1 else character)
        level += character == "<"
    return "".join(kept)


def _number(value: Any, dtype: str) -> bytes:
    is_plain = type(value) in (int, float)  # the tests below are slow to say so
    number = value if is_plain else _as_python(value)
    if dtype == "bool":
        if not isinstance(number, numbers.Integral):
            raise TypeError(f"expected True or False, got {describe(value)}")
        if number not in (0, 1):
            raise OverflowError(f"{_show(number)} is neither True nor False")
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
        raise OverflowError(f"{_show(number)} is out of range for {dtype}") from None


def _integer(number: int, dtype: str) -> bytes:
    signed, bits = dtype.startswith("int"), int(dtype.rpartition("int")[2])
    lowest = -(1 << (bits - 1)) if signed else 0
    highest = lowest + (1 << bits) - 1
    if not lowest <= number <= highest:
        raise OverflowError(f"{_show(number)} is out of range: {lowest} to {highest}")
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
    elif is_numpy(value) and value.ndim == 1 and not value.dtype.names:
        components = list(value)
    elif isinstance(value, ctypes.Array):
        components = value[:]
    if isinstance(components, tuple | list):
        if len(components) != count:
            raise TypeError(f"expected {count} components, got {len(components)}")
        return b"".join(_number(component, dtype) for component in components)
    if isinstance(components, numbers.Number) or sized_bytes(value) is None:
        raise TypeError(f"expected a tuple of {count} numbers, got {describe(value)}")
    return _record(value, count * BY_NAME[dtype].itemsize)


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


def is_numpy(value: object) -> bool:
    """Whether it is a NumPy scalar or array. NumPy is not imported to find out."""
    numpy = sys.modules.get("numpy")
    return numpy is not None and isinstance(value, numpy.generic | numpy.ndarray)


def _is_ctypes(value: object) -> bool:
    return isinstance(value, ctypes._SimpleCData | ctypes.Structure | ctypes.Union | ctypes.Array)


def _advice(value: object) -> str:
    if hasattr(type(value), "__dlpack__"):
        if getattr(value, "shape", None) == ():
            return "; pass its .item(), which waits for the GPU, or declare a pointer to read there"
        return "; an array goes to a pointer parameter, so check the order of the arguments"
    return "; round it with int() if that is meant" if isinstance(value, numbers.Real) else ""


def _show(value: object) -> str:
    if isinstance(value, int) and value.bit_length() > 256:  # Python refuses to print huge ones
        return f"an integer of {value.bit_length()} bits"
    return reprlib.repr(value)
