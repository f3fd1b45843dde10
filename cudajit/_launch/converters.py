"""How an argument becomes the bytes of its type: a tree of converters, made once for each kernel.

A field has a `Slot` and a converter as a parameter has, and so follows the same rules.
"""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

from cudajit._launch import views
from cudajit._launch.operands import NO_ARRAYS, Mapped, Operands, by_name
from cudajit._launch.pointers import Pointer
from cudajit._launch.slots import Kind, Slot, slot_for
from cudajit._types import mirrors, records, values, wording
from cudajit._types.signature import CType, Field
from cudajit_bindings import ClosedError

REFUSALS = (TypeError, ValueError, OverflowError, BufferError, ClosedError)


class Converter(Protocol):
    def convert(self, value: Any, operands: Operands) -> bytes:
        """Return the value's bytes, and give its arrays to `operands`."""

    def native_slot(self) -> Slot:
        """Return what the accelerator needs to convert the plainest values by itself."""


class FieldError(Exception):
    """Carries a refusal out of a struct, and gathers the path to it on the way."""

    def __init__(self, step: str, error: Exception) -> None:
        self.path: str = step + error.path if isinstance(error, FieldError) else step
        self.refusal: Exception = error.refusal if isinstance(error, FieldError) else error


def converter_for(slot: Slot) -> Converter:
    ctype = slot.ctype
    if ctype.kind == "pointer":
        return Pointer(slot)
    if ctype.kind == "array":
        return _Elements(slot)
    if ctype.kind != "struct" or ctype.dtype:
        return _Value(slot)
    struct = _Struct(slot)
    return views.converter_for(slot, struct.convert) or struct


class _Value:
    """A number, a vector or plain bytes."""

    def __init__(self, slot: Slot) -> None:
        self._slot = slot

    def convert(self, value: Any, operands: Operands) -> bytes:
        return values.encode(value, self._slot.ctype)

    def native_slot(self) -> Slot:
        return self._slot


class _Elements:
    """An array inside a struct."""

    def __init__(self, slot: Slot) -> None:
        assert slot.ctype.element
        self._slot, self._ctype = slot, slot.ctype
        self._element = converter_for(slot_for(slot.ctype.element, 0))
        self._is_text = slot.ctype.element.dtype in ("int8", "uint8")

    def convert(self, value: Any, operands: Operands) -> bytes:
        count = self._ctype.count
        if isinstance(value, bytes | bytearray | memoryview):
            data = bytes(value).ljust(self._ctype.size if self._is_text else 0, b"\0")
            if len(data) != self._ctype.size:
                raise TypeError(f"{self._ctype} has {self._ctype.size} bytes, got {len(data)}")
            return data
        if not _is_sequence(value):
            raise TypeError(f"expected a tuple of {count} items, got {wording.describe(value)}")
        if len(value) != count:
            raise TypeError(f"expected {count} items, got {len(value)}")
        pieces: list[bytes] = []
        try:
            for index in range(count):
                pieces.append(self._element.convert(value[index], operands))
        except (*REFUSALS, FieldError) as error:
            raise FieldError(f"[{len(pieces)}]", error) from None
        return b"".join(pieces)

    def native_slot(self) -> Slot:
        def encode(value: Any, ctype: CType) -> bytes:
            return self.convert(value, NO_ARRAYS)

        element = self._element.native_slot()
        kind: Kind = "array" if element.size else "encoded"
        return self._slot._replace(kind=kind, members=(element,), encode=encode)


class _Member(NamedTuple):
    field: Field
    converter: Converter
    end: int
    """Where its bytes end, without any padding that another field may use."""
    rivals: frozenset[str]
    """The fields that share bits with it, as in a union."""


class _Struct:
    """A struct or a union, given by field or as a whole."""

    def __init__(self, slot: Slot) -> None:
        self._slot, self._ctype = slot, slot.ctype
        fields = slot.ctype.fields or ()
        self._members: dict[str, _Member] = {}
        self._order: list[str] = []  # of a tuple's items: as in C, a union takes its first member
        for field in fields:
            converter = converter_for(slot_for(field.type, field.offset))
            rivals = frozenset(it.name for it in fields if it is not field and field.overlaps(it))
            end = (field.bit_range.stop + 7) // 8
            self._members[field.name] = _Member(field, converter, end, rivals)
            if rivals.isdisjoint(self._order):
                self._order.append(field.name)
        self._has_rivals = len(self._order) < len(fields)
        self._is_empty = slot.ctype.fields is not None and not any(it.bit_range for it in fields)

    def convert(self, value: Any, operands: Operands) -> bytes:
        given = value if type(value) is dict else self._by_name(value)
        if given is None or self._ctype.fields is None:
            return self._whole(value, operands)
        if self._has_rivals or given.keys() != self._members.keys():
            self._check_names(given)
        data, name = bytearray(self._ctype.size), ""
        try:
            for name, item in given.items():
                field, converter, end, _ = self._members[name]
                piece = converter.convert(item, operands)
                if field.bits:
                    piece = _with_bits(data[field.offset : end], piece, field)
                data[field.offset : end] = piece[: end - field.offset]
        except (*REFUSALS, FieldError) as error:
            raise FieldError(f".{name}", error) from None
        return bytes(data)

    def native_slot(self) -> Slot:
        members = tuple(
            member.converter.native_slot()._replace(name=sys.intern(name))
            for name, member in self._members.items()
        )
        # Bit-fields, unions and fields that lend their padding to the next are left to Python.
        is_plain = not self._has_rivals and all(
            not field.bits and end == field.offset + field.type.size
            for field, _, end, _ in self._members.values()
        )
        members = members if is_plain else ()

        def encode(value: Any, ctype: CType) -> Any:
            if isinstance(value, Mapped) and self._takes(value):
                return value
            if (given := self._by_name(value)) is None:
                return self._slot.encode(value, ctype)
            return dict(given) if members else self.convert(value, NO_ARRAYS)

        return self._slot._replace(kind="struct", members=members, encode=encode)

    def _takes(self, tensor_map: Mapped) -> bool:
        return self._ctype.size == len(bytes(tensor_map)) and len(self._members) <= 1

    def _by_name(self, value: Any) -> Mapping[str, Any] | None:
        if mirrors.needs_converting(value, self._ctype):
            value = (value,)
        if not isinstance(value, tuple | list) or self._ctype.fields is None:
            return by_name(value)
        if (names := getattr(value, "_fields", ())) and self._members.keys() >= set(names):
            return dict(zip(names, value, strict=True))  # a named tuple, in an order of its own
        if len(self._order) == 1 and self._is_its_only_array(value):
            value = (value,)
        rest = list(reversed(value))
        given = self._take(rest)
        if given is None or rest:
            expected = f"{len(self._order)} items ({wording.listed(self._order)})"
            inner = ", which do not fill the structs inside" * (len(value) == len(self._order))
            raise TypeError(f"expected {expected}, got {len(value)}{inner}")
        return given

    def _take(self, rest: list[Any]) -> dict[str, Any] | None:
        """Pop an item for each field, or return None if there are too few.

        As in C, an inner struct needs no brackets. So the tuples of libcu++ and CuTe, which are
        nests of structs, take Python's.
        """
        given: dict[str, Any] = {}
        for name in self._order:
            inner = self._members[name].converter
            if isinstance(inner, _Struct) and not (rest and inner._is_all_of_it(rest[-1])):
                given[name] = inner._take(rest)
                if given[name] is None:
                    return None
            elif rest:
                given[name] = rest.pop()
            else:
                return None
        return given if self._ctype.fields is not None else None

    def _is_all_of_it(self, item: Any) -> bool:
        if item is None or self._ctype.fields is None:
            return self._is_empty or self._ctype.fields is None
        if isinstance(item, tuple | list | Mapped) or by_name(item) is not None:
            return True
        return records.is_record(item)

    def _is_its_only_array(self, value: Any) -> bool:
        """As in C, the items of a struct's only array need no brackets of their own."""
        only = self._members[self._order[0]].field.type
        is_bracketed = len(value) == 1 and (_is_sequence(value[0]) or only.count > 1)
        return only.kind == "array" and not is_bracketed

    def _check_names(self, given: Mapping[str, Any]) -> None:
        for name in given:
            if name not in self._members:
                import difflib

                close = difflib.get_close_matches(str(name), self._members, 1)
                known = wording.listed(self._members)
                hint = f"did you mean {close[0]}?" if close else f"it has {known}"
                raise TypeError(f"{wording.brief(self._ctype)} has no field {name!r}; {hint}")
            if shared := self._members[name].rivals.intersection(given):
                raise TypeError(f"{name} and {min(shared)} share their bytes: give one of them")
        missing = {
            " or ".join(it for it in self._members if it == name or it in member.rivals): None
            for name, member in self._members.items()
            if name not in given and member.field.bit_range and member.rivals.isdisjoint(given)
        }
        if missing:
            plural = "s" * (len(missing) > 1)
            raise TypeError(f"no value for the field{plural} {wording.listed(missing)}")

    def _whole(self, value: Any, operands: Operands) -> bytes:
        ctype = self._ctype
        if isinstance(value, Mapped):
            if not self._takes(value):
                name = wording.brief(ctype)
                raise TypeError(f"a tensor map goes to a CUtensorMap, not to {name}")
            return operands.take_map(value)
        if self._is_empty and (value is None or (type(value) is bytes and not value)):
            return bytes(ctype.size)
        if ctype.fields is not None and records.sized_bytes(value) is None:
            raise TypeError(
                "expected a dict, a tuple or a dataclass of its fields "
                f"({wording.listed(self._members)}), or {ctype.size} bytes as a ctypes.Structure "
                f"or a NumPy record; got {wording.describe(value)}{views.advice(ctype)}"
            )
        data: bytes = self._slot.encode(value, ctype)
        return data


def _is_sequence(value: Any) -> bool:
    return isinstance(value, tuple | list | range | ctypes.Array) or (
        records.is_numpy(value) and value.ndim > 0
    )


def _with_bits(neighbours: bytearray, piece: bytes, field: Field) -> bytes:
    """Return the bytes of a bit-field's place, with a number of its full type set in them."""
    assert field.bits
    is_signed = str(field.type.dtype).startswith("int")
    number, count = int.from_bytes(piece, "little", signed=is_signed), 1 << field.bits
    lowest = -count // 2 if is_signed else 0
    # A plain enum's type is int, but C++ lets its bit-field hold any enumerator that has the bits.
    highest = count - 1 if field.type.kind == "enum" else lowest + count - 1
    if not lowest <= number <= highest:
        raise OverflowError(
            f"{number} is out of range for {field.bits} bits: {lowest} to {highest}"
        )
    bits = int.from_bytes(neighbours, "little") | number % count << field.bit_offset
    return bits.to_bytes(len(neighbours), "little")
