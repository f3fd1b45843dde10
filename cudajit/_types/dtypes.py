"""Element types, described without NumPy.

There is one `DType` object for each type, so the launch path compares them by identity. Only
records have two: NumPy's dtype with and without ``align=True``.
"""

from __future__ import annotations

import functools
import re
import sys
from typing import Any

# DLPack's type codes.
_INT, _UINT, _FLOAT, _BFLOAT, _COMPLEX, _BOOL = 0, 1, 2, 4, 5, 6
_FLOAT8_CODES = {
    "float8_e3m4": 7,
    "float8_e4m3": 8,
    "float8_e4m3b11fnuz": 9,
    "float8_e4m3fn": 10,
    "float8_e4m3fnuz": 11,
    "float8_e5m2": 12,
    "float8_e5m2fnuz": 13,
    "float8_e8m0fnu": 14,
}


class DType:
    """The type of an array's elements.

    It equals every other spelling of the same type (``"float32"``, ``numpy.float32``,
    ``torch.float32``), and NumPy accepts it wherever it takes a dtype. It hashes as NumPy's dtype
    does, so a table whose keys are names needs `name`.
    """

    __slots__ = ("_dlpack_code", "_hash", "_record", "itemsize", "name", "typestr")
    name: str
    """Such as ``"float32"``."""
    itemsize: int
    """The size of one element in bytes."""
    typestr: str
    """As the array interface spells it, such as ``"<f4"``."""

    def __init__(
        self, name: str, itemsize: int, kind: str, dlpack_code: int | None, record: Any = None
    ) -> None:
        self.name = name
        self.itemsize = itemsize
        self.typestr = f"{'|' if itemsize == 1 or kind == 'V' else '<'}{kind}{itemsize}"
        self._dlpack_code = dlpack_code  # None for records and raw bytes, which DLPack lacks
        self._record = record  # the structured NumPy dtype that this stands for, if any
        self._hash: int | None = None

    @property
    def dtype(self) -> Any:
        """The NumPy dtype. Imports NumPy, and ml_dtypes for bfloat16 and the 8-bit floats."""
        import numpy

        if self._record is not None:
            return self._record
        if self.typestr[1] != "V" or self._dlpack_code is None:
            return numpy.dtype(self.typestr)
        try:
            return numpy.dtype(getattr(__import__("ml_dtypes"), self.name))
        except ImportError:
            raise TypeError(
                f"NumPy has no {self.name}: install ml_dtypes, "
                f"or view the data as uint{8 * self.itemsize}"
            ) from None

    def __eq__(self, other: object) -> bool:
        try:
            theirs = as_dtype(other)
        except TypeError:
            return NotImplemented
        if self._record is None or theirs._record is None:
            return theirs is self
        return bool(self._record == theirs._record)  # with and without align=True

    def __hash__(self) -> int:
        if self._hash is None:
            try:
                self._hash = hash(self.dtype)
            except (ImportError, TypeError):  # then no NumPy dtype equals it
                self._hash = hash(self.name)
        return self._hash

    def __reduce__(self) -> tuple[Any, ...]:
        return as_dtype, (self.name if self._record is None else self._record,)

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"DType({self.name!r})"


_NUMBERS = (
    DType("bool", 1, "b", _BOOL),
    *(DType(f"int{8 * size}", size, "i", _INT) for size in (1, 2, 4, 8)),
    *(DType(f"uint{8 * size}", size, "u", _UINT) for size in (1, 2, 4, 8)),
    *(DType(f"float{8 * size}", size, "f", _FLOAT) for size in (2, 4, 8)),
    *(DType(f"complex{8 * size}", size, "c", _COMPLEX) for size in (8, 16)),
    DType("bfloat16", 2, "V", _BFLOAT),
    *(DType(name, 1, "V", code) for name, code in _FLOAT8_CODES.items()),
)
BY_NAME = {dtype.name: dtype for dtype in _NUMBERS}
COMPLEX_PARTS = {"complex64": "float32", "complex128": "float64"}
_BY_TYPESTR = {dtype.typestr[1:]: dtype for dtype in _NUMBERS if dtype.typestr[1] != "V"}
_BY_DLPACK = {(dtype._dlpack_code, 8 * dtype.itemsize): dtype for dtype in _NUMBERS}
_PYTHON_TYPES = {bool: "bool", int: "int64", float: "float64", complex: "complex128"}
_records: dict[Any, DType] = {}  # by size for raw bytes, by NumPy dtype for structures
_unknown: dict[str, DType] = {}
_TYPESTR = re.compile(r"([<>|=]?)([a-zA-Z])([1-9][0-9]*)(\[\w+\])?")


def as_dtype(spec: object) -> DType:
    """Return the type that a name, a typestr, a Python type or another library's dtype means."""
    if isinstance(spec, DType):
        return spec
    if isinstance(spec, str):
        return BY_NAME.get(spec) or _from_typestr(spec)
    if isinstance(spec, type) and spec in _PYTHON_TYPES:
        return BY_NAME[_PYTHON_TYPES[spec]]
    if type(spec).__module__ == "torch" and type(spec).__name__ == "dtype":
        return as_dtype(str(spec).removeprefix("torch."))
    numpy = sys.modules.get("numpy")
    # NumPy would take None, and any object with a dtype (an array, say), for a type.
    if numpy is not None and isinstance(spec, type | list | numpy.dtype):
        return _from_numpy(numpy.dtype(spec))
    raise TypeError(f"{spec!r} is not a dtype: give a name such as 'float32', or a NumPy dtype")


as_dtype.__module__ = "cudajit._dtypes"  # pickles name it, and every release has it there
cached_dtype = functools.lru_cache(256)(as_dtype)  # for the dtypes of other libraries' arrays


def dlpack_code_of(dtype: DType) -> int | None:
    """Return DLPack's code for a type's kind, or None for records and raw bytes."""
    return dtype._dlpack_code


def record_of(dtype: DType) -> Any:
    """Return the structured NumPy dtype that a type stands for, or None."""
    return dtype._record


def raw(itemsize: int) -> DType:
    """Return the type whose elements are `itemsize` bytes of unknown meaning."""
    return _records.setdefault(itemsize, DType(f"V{itemsize}", itemsize, "V", None))


def unknown(name: str, itemsize: int) -> DType:
    """Return a stand-in for a type that only another library has, such as a date or an fp4."""
    return _unknown.setdefault(name, DType(name, itemsize, "V", None))


def is_unknown(dtype: DType) -> bool:
    return dtype.name in _unknown


def of_foreign_array(spec: Any) -> DType:
    """Like `as_dtype` for a typestr or a NumPy dtype, but any type of plain data has an answer."""
    try:
        return as_dtype(spec)
    except TypeError:
        text = getattr(spec, "str", spec)
        match = _TYPESTR.fullmatch(text) if isinstance(text, str) else None
        if not match or match[1] == ">" or match[2] in "OV":
            raise
        return unknown(text, int(match[3]) * (4 if match[2] == "U" else 1))


def is_little_endian(dtype: Any) -> bool:
    """Say so of a NumPy dtype. Its own `isnative` overlooks the fields that are arrays."""
    return bool(dtype.isnative and (dtype.names is None or dtype.newbyteorder("<") == dtype))


def from_dlpack_code(code: int, bits: int) -> DType | None:
    """Return the type with this DLPack code and width, or None for one that we do not know."""
    return _BY_DLPACK.get((code, bits))


def _from_typestr(text: str) -> DType:
    match = _TYPESTR.fullmatch(text)
    if match and not match[4]:
        order, kind, size, _ = match.groups()
        if kind == "V":
            return raw(int(size))
        if order == ">" and size != "1":
            raise TypeError(f"dtype {text!r} is big-endian, and GPUs are little-endian")
        if kind + size in _BY_TYPESTR:
            return _BY_TYPESTR[kind + size]
    raise TypeError(f"unsupported dtype {text!r}; the names are {', '.join(BY_NAME)}")


def _from_numpy(dtype: Any) -> DType:
    if dtype.hasobject or dtype.subdtype or not dtype.itemsize:
        raise TypeError(f"dtype {dtype} cannot be the element type of GPU memory")
    if not is_little_endian(dtype):
        raise TypeError(f"dtype {dtype} is big-endian, and GPUs are little-endian")
    if dtype.names:
        key = dtype, dtype.isalignedstruct  # which NumPy's equality ignores
        return _records.get(key) or _records.setdefault(
            key, DType(str(dtype), dtype.itemsize, "V", None, dtype)
        )
    # The typestr comes first because a NumPy dtype works out its name slowly, in Python.
    return _BY_TYPESTR.get(dtype.str[1:]) or BY_NAME.get(dtype.name) or _from_typestr(dtype.str)
