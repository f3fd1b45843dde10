"""Mirrors: ctypes structures and NumPy records that stand for a C++ struct, byte for byte.

A mirror that names all the struct's fields must have each in its place, and of its kind. Of any
other mirror we cannot know which field is which, so only its size is checked. One that stands for
a vector or a number must have some field of that kind.
"""

from __future__ import annotations

import ctypes
import functools
import math
import re
import sys
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from cudajit._types import records, views
from cudajit._types.dtypes import COMPLEX_PARTS
from cudajit._types.signature import CType, Field

MOST_REMEMBERED = 256
CTYPES_RECORDS = (ctypes.Structure, ctypes.Union)


class _Member(NamedTuple):
    """A field of a mirror."""

    first_bit: int
    bits: int | None
    items: int
    itemsize: int
    holds: Any
    """The mirror of a nested struct, or else "integer", "bytes" or the name of a float."""


def needs_converting(value: Any, ctype: CType) -> bool:
    """Whether NumPy holds the items of a ``cuda::std::array``, but in another type."""
    if not records.is_numpy(value) or value.dtype.kind not in "biufc":
        return False
    array = _inner_array(ctype)
    if array is None or value.shape[:1] != (array.count,):
        return False
    element = array
    while element.kind == "array" and element.element:
        element = _inner_array(element.element) or element.element
    items = _Member(0, None, value.size, value.itemsize, _held(value.dtype))
    return value.nbytes != ctype.size or not _can_hold(items, element)


def _inner_array(ctype: CType) -> CType | None:
    """Return the C array inside a ``cuda::std::array``, or None for any other type."""
    is_array = re.match("(const )?cuda::std::array<", views.plain_spelling(ctype.spelling))
    inner = ctype.fields[0].type if is_array and ctype.fields else None
    return inner if inner and inner.kind == "array" else None


def check(mirror: Any, ctype: CType, path: str = "") -> None:
    """Raise TypeError if a ctypes class or a NumPy dtype contradicts the struct that it names."""
    members, fields = dict(_members(mirror)), ctype.fields or ()
    if any(_is_needed(field, fields) and field.name not in members for field in fields):
        return
    for field in fields:
        if field.name in members and field.bit_range:
            member = members[field.name]
            if isinstance(mirror, type) and _is_widened(member, field, members.values()):
                member = member._replace(itemsize=field.type.size)
            _compare(member, field, path + field.name)


@functools.lru_cache(MOST_REMEMBERED)
def check_vector(mirror: Any, dtype: str) -> None:
    """Raise TypeError if no field of a ctypes class or a NumPy dtype suits a vector's components.

    One is enough, since a float4 often carries an integer's bits beside its floats.
    """
    if not _suits(mirror, dtype):
        raise TypeError(
            f"the mirror has only fields of {_kinds_text(mirror)}, and the vector has {dtype}"
        )


def _is_widened(member: _Member, field: Field, members: Iterable[_Member]) -> bool:
    """Whether padding, which ctypes zeroes, fills up an integer: a c_int for a size_t, say."""
    is_narrow = (
        member.holds == "integer" and member.items == 1 and member.itemsize < field.type.size
    )
    return (
        is_narrow
        and field.type.kind in ("int", "enum")
        and not any(it.first_bit in field.bit_range[1:] for it in members)
    )


def _is_needed(field: Field, fields: tuple[Field, ...]) -> bool:
    """Whether any mirror would have it, unlike a bit-field or one of a union's members."""
    others = (other for other in fields if other is not field)
    return bool(field.bit_range) and not field.bits and not any(map(field.overlaps, others))


def _compare(member: _Member, field: Field, path: str) -> None:
    if field.bits and not member.bits:  # NumPy can only name the bytes that hold it
        return
    if member.bits and not field.bits and member.first_bit % 8 == member.bits % 8 == 0:
        member = member._replace(bits=None, itemsize=member.bits // 8)  # whole bytes are a number
    if (member.first_bit, member.bits) != (field.bit_range.start, field.bits):
        theirs, ours = _place(member.first_bit, member.bits), _place(field.bit_range[0], field.bits)
        raise TypeError(f"the mirror has {path} at {theirs}, and the struct at {ours}")
    if field.bits:
        return
    element = field.type
    while element.kind == "array" and element.element:
        element = element.element
    is_nested, nbytes = not isinstance(member.holds, str), member.items * member.itemsize
    if is_nested and element.fields is not None:
        check(member.holds, element, f"{path}.")
        if element is field.type:  # its padding at the end does not matter
            return
    if not _covers(member, field.type) or not _can_hold(member, element):
        held = f"structs of {_kinds_text(member.holds)}" if is_nested else member.holds
        raise TypeError(
            f"the mirror has {path} as {nbytes} bytes of {held}, "
            f"and the struct as {field.type}, which has {field.type.size}"
        )


def _covers(member: _Member, ctype: CType) -> bool:
    """Whether it has the field's bytes. It may run on into padding, as an int for a bool does."""
    nbytes = member.items * member.itemsize
    keeps_step = member.items == 1 or member.itemsize == ctype.size // ctype.count
    return nbytes == ctype.size or (nbytes > ctype.size and keeps_step)


def _place(first_bit: int, bits: int | None) -> str:
    return f"bits {first_bit} to {first_bit + bits - 1}" if bits else f"byte {first_bit // 8}"


def _can_hold(member: _Member, element: CType) -> bool:
    dtype = "uint64" if element.kind == "pointer" else element.dtype
    return dtype is None or _suits(member.holds, COMPLEX_PARTS.get(dtype, dtype))


def _suits(holds: Any, dtype: str) -> bool:
    kinds = _kinds(holds)
    if not kinds or "bytes" in kinds or dtype in kinds:
        return True
    # ctypes has no small floats, so their bits stand in.
    return "integer" in kinds and dtype not in ("float32", "float64")


def _kinds(holds: Any) -> set[str]:
    """Return the kinds of number in what a `_Member` holds, at any depth."""
    if isinstance(holds, str):
        return {holds}
    return {kind for _, member in _members(holds) for kind in _kinds(member.holds)}


def _kinds_text(mirror: Any) -> str:
    return " and ".join(sorted(_kinds(mirror))) or "nothing"


def _members(mirror: Any) -> Iterator[tuple[str, _Member]]:
    if not isinstance(mirror, type):
        for name, (dtype, offset, *_) in (mirror.fields or {}).items():
            item = dtype.base
            layout = math.prod(dtype.shape), item.itemsize
            yield name, _Member(8 * offset, None, *layout, item if item.names else _held(item))
        return
    for name, kind, *width in records.ctypes_fields(mirror):
        if name in getattr(mirror, "_anonymous_", ()):
            start = 8 * _descriptor(mirror, name).offset
            for inner, member in _members(kind):
                yield inner, member._replace(first_bit=start + member.first_bit)
            continue
        descriptor, item = _descriptor(mirror, name), records.ctypes_item(kind)
        first_bit = 8 * descriptor.offset
        if width:
            is_told = sys.version_info >= (3, 14)  # before, it is packed into the size
            first_bit += descriptor.bit_offset if is_told else descriptor.size & 0xFFFF
        size = ctypes.sizeof(item)
        layout = ctypes.sizeof(kind) // (size or 1), size
        held = item if issubclass(item, CTYPES_RECORDS) else _held_by_ctypes(item)
        yield name, _Member(first_bit, width[0] if width else None, *layout, held)


def _descriptor(mirror: type, name: str) -> Any:
    """Return what ctypes made for a field. A subclass may hide it, as with a property."""
    found = (vars(base).get(name) for base in mirror.__mro__)
    return next(it for it in found if hasattr(it, "offset"))


def _held(dtype: Any) -> str:
    if "float" in dtype.name or dtype.kind == "c":
        return str(COMPLEX_PARTS.get(dtype.name, dtype.name))
    return "bytes" if dtype.kind in "SUV" or dtype.itemsize == 1 else "integer"


def _held_by_ctypes(kind: Any) -> str:
    code = getattr(kind, "_type_", "P")
    floats = {"f": "float32", "F": "float32", "d": "float64", "D": "float64"}
    return floats.get(code) or ("bytes" if ctypes.sizeof(kind) == 1 else "integer")
