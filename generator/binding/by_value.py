"""Passes by value the structs that cffi cannot: as flat structs of the same bytes."""

from __future__ import annotations

from collections.abc import Iterator

from generator.binding.python_types import PythonTypes
from generator.model import Record
from generator.scope import Unbindable

_LARGEST_IN_REGISTERS = 16


def passed_as(record: Record, types: PythonTypes) -> str:
    """The C type that stands for ``record`` in a prototype."""
    layout = types.layouts.of_record(record)
    if layout.alignment > 8:
        raise Unbindable(f"it takes {record.name} by value, which libffi cannot align")
    records = list(_within(record, types))
    if any(each.is_packed or each.pack for each in records):
        raise Unbindable(f"it takes {record.name} by value, which is packed")
    fields = [field for each in records for field in each.fields]
    is_plain = not any(each.is_union or _is_padded(each, types) for each in records)
    if is_plain and all(field.name and field.bits is None for field in fields):
        return record.name
    numbers = (types.scope.number(types.innermost(field.type)) for field in fields)
    # Which registers carry a small struct depends on where its floats are.
    if layout.size <= _LARGEST_IN_REGISTERS and any(each and each.floating for each in numbers):
        raise Unbindable(f"it takes {record.name} by value, which mixes floats into a union")
    return f"{record.name}_flat"


def _is_padded(record: Record, types: PythonTypes) -> bool:
    """Whether cffi is given members that C lacks, in place of an alignment."""
    layout = types.layouts.of_record(record)
    filled = sum(types.layouts.of(field.type).size for field in record.fields)
    return layout.overaligned and filled != layout.size


def _within(record: Record, types: PythonTypes) -> Iterator[Record]:
    pending, seen = [record], {record.name}
    while pending:
        yield (current := pending.pop())
        for field in current.fields:
            inner = types.scope.declaration(types.innermost(field.type))
            if isinstance(inner, Record) and inner.name not in seen:
                seen.add(inner.name)
                pending.append(inner)
