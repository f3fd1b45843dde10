"""Sizes, alignments and offsets, as gcc lays them out on 64-bit Linux.

cffi lays out the bindings' structs for itself. The generator needs the same figures to fold
``sizeof``, to write the listing, and to make up for the ``_Alignas`` that cffi ignores.
"""

from __future__ import annotations

from dataclasses import dataclass

from generator.model import Array, Callback, CType, Handle, Pointer, Record
from generator.scope import Scope, Unbindable, spell

_POINTER_SIZE = 8


@dataclass(frozen=True)
class Layout:
    size: int
    alignment: int
    bit_offsets: tuple[int, ...] = ()
    """Where each of a record's fields starts."""
    overaligned: bool = False
    """Whether it is aligned further than cffi knows, at any depth."""


class Layouts:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._records: dict[str, Layout] = {}

    def of(self, ctype: CType) -> Layout:
        resolved = self._scope.resolve(ctype)
        declaration = self._scope.declaration(resolved)
        if isinstance(resolved, Pointer) or isinstance(declaration, Handle | Callback):
            return Layout(_POINTER_SIZE, _POINTER_SIZE)
        if isinstance(resolved, Array):
            each = self.of(resolved.element)
            return Layout(each.size * resolved.length, each.alignment, (), each.overaligned)
        if isinstance(declaration, Record):
            return self.of_record(declaration)
        if number := self._scope.number(resolved):
            return Layout(number.size, number.size)
        raise Unbindable(f"the size of {spell(ctype)} is not known")

    def of_record(self, record: Record) -> Layout:
        if record.name not in self._records:
            self._records[record.name] = self._lay_out(record)
        return self._records[record.name]

    def _lay_out(self, record: Record) -> Layout:
        offsets, end, alignment, overaligned = [], 0, 1, False
        is_tight = record.is_packed or record.pack is not None
        for field in record.fields:
            own = self.of(field.type)
            own_alignment = max(1 if record.is_packed else own.alignment, field.alignment or 1)
            own_alignment = min(own_alignment, record.pack or own_alignment)
            if is_tight and (field.bits is not None or not field.name):
                raise Unbindable("it is packed, and has a bit-field or a member without a name")
            unit = 8 * own_alignment
            start = 0 if record.is_union else end
            # A bit-field follows its neighbour directly unless it would straddle a unit.
            if not field.bits or start % unit + field.bits > unit:
                start = _round_up(start, unit)
            offsets.append(start)
            end = max(end, start + (8 * own.size if field.bits is None else field.bits))
            if field.name or field.bits is None:
                alignment = max(alignment, own_alignment)
            overaligned |= own.overaligned or own_alignment > own.alignment
        overaligned |= (record.alignment or 1) > alignment
        alignment = max(alignment, record.alignment or 1)
        # cffi can only pack to single bytes.
        overaligned |= is_tight and alignment > 1
        return Layout(_round_up(end, 8 * alignment) // 8, alignment, tuple(offsets), overaligned)


def _round_up(value: int, step: int) -> int:
    return -(-value // step) * step
