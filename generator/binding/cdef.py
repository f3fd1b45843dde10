"""The declarations that cffi is given.

They differ from the header where cffi in ABI mode would go wrong or be slow:

- A handle is a ``uintptr_t``, which spares every call a cast.
- Padding stands in for alignments, which cffi ignores, and for any packing but to single bytes.
- The types of other libraries are repeated, so that no library loads another's declarations.
- A struct that cffi cannot pass by value has a flat twin of the same bytes.
- A lone ``char`` or ``wchar_t`` is a number, since cffi would take it for text.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from generator.binding.bound import Bound
from generator.binding.by_value import passed_as
from generator.model import (
    Alias,
    Callback,
    CType,
    Enum,
    Function,
    Handle,
    Named,
    Parameter,
    Pointer,
    Record,
)
from generator.scope import base_name, parts_of, prototype, spell

_INDENT = "    "
_AS_NUMBERS: dict[str, CType] = {"char": Named("signed char"), "wchar_t": Named("int")}
PACKED_START, PACKED_END = "#pragma pack(push, 1)", "#pragma pack(pop)"


class Declarations:
    """Each attribute is a list of C declarations, in an order that C accepts."""

    def __init__(self, bound: Bound) -> None:
        header, self._types, self._scope = bound.header, bound.types, bound.types.scope
        self._flat: dict[str, Record] = {}
        types = (*header.borrowed, *header.types)
        self.enums = [each for each in types if isinstance(each, Enum)]
        self.handles = [each.name for each in types if isinstance(each, Handle)]
        records = [
            r for r in types if isinstance(r, Record) and r.name not in self._types.anonymous
        ]
        self.forward = [f"typedef {_keyword(r)} {r.name} {r.name};" for r in records]
        self._typedefs: dict[str, str] = {}
        for each in types:
            self._add_typedef(each.name)
        self.typedefs = list(self._typedefs.values())
        self.records = list(map(self._record, records))
        functions = [each.plan.function for each in (*bound.wrappers, *bound.older_wrappers)]
        if fallback := bound.library.fallback_symbol:
            functions += [replace(it, symbol=fallback.replace("{}", it.name)) for it in functions]
        self.functions = list({each.symbol: self._function(each) for each in functions}.values())
        self.flat_records = [self._flat_record(*each) for each in self._flat.items()]
        self.constants = [
            each for each in header.constants if isinstance(each.value, int) and not each.type
        ]

    def _add_typedef(self, name: str) -> None:
        """After those that it mentions."""
        pending = [name]
        while pending:
            declaration = self._scope.types.get(pending[-1])
            if not isinstance(declaration, Alias | Callback) or pending[-1] in self._typedefs:
                pending.pop()
            elif earlier := [n for n in map(base_name, parts_of(declaration)) if self._is_due(n)]:
                pending += earlier
            else:
                self._typedefs[pending.pop()] = self._typedef(declaration)

    def _is_due(self, name: str) -> bool:
        is_typedef = isinstance(self._scope.types.get(name), Alias | Callback)
        return is_typedef and name not in self._typedefs

    def _record(self, record: Record) -> str:
        text = f"{_keyword(record)} {record.name} {self._body(record)};"
        return f"{PACKED_START}\n{text}\n{PACKED_END}" if _is_tight(record) else text

    def _typedef(self, declaration: Alias | Callback) -> str:
        if isinstance(declaration, Alias):
            return f"typedef {spell(declaration.target, declaration.name)};"
        return f"typedef {self._prototype(declaration, f'(*{declaration.name})')};"

    def _function(self, function: Function) -> str:
        return self._prototype(function, function.symbol) + ";"

    def _prototype(self, function: Function | Callback, name: str) -> str:
        parameters = tuple(Parameter(p.name, self._passed(p.type)) for p in function.parameters)
        result = self._passed(function.result)
        return prototype(replace(function, result=result, parameters=parameters), name)

    def _passed(self, ctype: CType) -> CType:
        if item := self._scope.item(ctype):
            return Pointer(item)
        record = self._scope.declaration(ctype)
        if isinstance(record, Record) and (name := passed_as(record, self._types)) != record.name:
            self._flat[name] = record
            return Named(name)
        return _AS_NUMBERS.get(self._scope.builtin(ctype) or "", ctype)

    def _flat_record(self, name: str, record: Record) -> str:
        layout = self._types.layouts.of_record(record)
        words = f"uint{8 * layout.alignment}_t words[{layout.size // layout.alignment}]"
        return f"typedef struct {{ {words}; }} {name};"

    def _body(self, record: Record) -> str:
        lines = (line for member in self._members(record) for line in member.split("\n"))
        return "{\n" + "".join(f"{_INDENT}{line}\n" for line in lines) + "}"

    def _members(self, record: Record) -> Iterator[str]:
        layouts, end = self._types.layouts, 0
        layout = layouts.of_record(record)
        for field, bits in zip(record.fields, layout.bit_offsets, strict=True):
            own = layouts.of(field.type)
            if (field.alignment or own.overaligned or _is_tight(record)) and bits // 8 > end:
                yield f"char _before_{record.name}_{bits // 8}[{bits // 8 - end}];"
            if inner := self._scope.anonymous_member(field):
                yield f"{_keyword(inner)} {self._body(inner)};"
            elif field.bits is None:
                yield f"{spell(field.type, field.name)};"
            else:
                yield f"{spell(self._passed(field.type), field.name)} : {field.bits};"
            width = 8 * own.size if field.bits is None else field.bits
            end = 0 if record.is_union else -(-(bits + width) // 8)
        if layout.overaligned and layout.size > end:
            yield f"char _end_{record.name}[{layout.size - end}];"


def _is_tight(record: Record) -> bool:
    return record.is_packed or record.pack is not None


def _keyword(record: Record) -> str:
    return "union" if record.is_union else "struct"
