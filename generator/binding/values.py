"""The type of the ``void *`` value that goes with each member of an enum."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

from generator.binding.enums import member_name
from generator.binding.python_types import PythonTypes
from generator.docs import Documentation
from generator.library import Library
from generator.model import CType, Enum, Named, Pointer, Record
from generator.patterns import look_up
from generator.scope import NUMBERS

DEVICE_POINTER = "_arrays.POINTER"
_IN_COMMENT = re.compile(
    r"\(value type = (?:::)?([\w ]+)\)|^ *(u?int\d+_t)(?:, default\b| *$)", re.MULTILINE
)
"""The driver's way to tell a value's type, and cuBLASLt's."""
_TYPE = re.compile(r"(\w[\w ]*?) ?(\*)?(?:\[(\w+)\])?(?: padded with (-?\d+))?")
_PLACEHOLDER = re.compile(r".*(_NONE|_MAX|_NUM_OPTIONS|[a-z]None|[a-z]Max)")


@dataclass(frozen=True)
class ValueTable:
    name: str
    enum: str
    constructor: str
    entries: tuple[tuple[str, str], ...]
    """Code for each member, and for how its value is stored."""
    needs: frozenset[str]
    """The names of the types that they use."""
    untyped: tuple[str, ...] = ()
    """The members whose values cannot be passed, for want of a type."""


def table_name(enum: str, *, of_options: bool = False) -> str:
    return f"{enum}_{'OPTIONS' if of_options else 'VALUES'}"


@dataclass(frozen=True)
class Values:
    types: PythonTypes
    library: Library
    documentation: Documentation

    def attributes(self, enum: Enum) -> ValueTable:
        name, entries, untyped, texts = self.types.name(enum.name), [], [], []
        table = self.library.values.get(enum.name, {})
        for member in enum.members:
            said = _IN_COMMENT.search(self.documentation.comment(member))
            written = look_up(table, member.name) or (said and (said[1] or said[2]))
            if written and (kind := self._kind(written)):
                entries.append((f"{name}.{member_name(member.name)}", kind))
                texts.append(written)
            elif not _PLACEHOLDER.fullmatch(member.name):
                untyped.append(member.name)
        constructor, needs = "_attributes.ValueTypes", self._needs(enum, texts)
        return ValueTable(table_name(name), name, constructor, (*entries,), needs, (*untyped,))

    def options(self, enum: Enum) -> ValueTable:
        """An option that the file does not list is a number or an address."""
        name, written = self.types.name(enum.name), self.library.values.get(enum.name, {})
        entries = tuple(
            (f"{name}.{member_name(member.name)}", option)
            for member in enum.members
            if (option := self._option(written.get(member.name, ""), enum))
        )
        table, needs = table_name(name, of_options=True), self._needs(enum, written.values())
        return ValueTable(table, name, "_options.OptionTypes", entries, needs)

    def _needs(self, enum: Enum, written: Iterable[str]) -> frozenset[str]:
        names = (parts[1] for parts in map(_TYPE.fullmatch, written) if parts)
        return self.types.needs(map(Named, (enum.name, *names)))

    def _type(self, name: str, star: str | None) -> CType | None:
        if star:
            return Pointer(Named(name, const=True))
        return Named(name) if name in NUMBERS or name in self.types.scope.types else None

    def _kind(self, written: str) -> str | None:
        if written == "bool":
            return "_kinds.WIDE_BOOLEAN"
        if written == "device":
            return DEVICE_POINTER
        parts = _TYPE.fullmatch(written)
        if not parts or not (ctype := self._type(parts[1], parts[2])):
            return None
        kind, length, padding = self.types.of(ctype).kind, parts[3], parts[4]
        if not length:
            return kind
        if not length.isdigit():
            return None
        if ctype == Named("char"):
            return f"_pointers.Characters({length})"
        if padding:
            return f"_attributes.Padded({kind}, {length}, {padding})"
        return f"_kinds.Fixed({kind}, {length})"

    def _option(self, written: str, enum: Enum) -> str | None:
        parts = _TYPE.fullmatch(written)
        if not parts or not (ctype := self._type(parts[1], parts[2])):
            return None
        if parts[3] in {member.name for member in enum.members}:
            count = f"{self.types.name(enum.name)}.{member_name(parts[3])}"
            if ctype == Named("char"):
                return f"_options.Log({count})"
            return f"_options.Items({self.types.of(ctype).kind}, {count})"
        if isinstance(self.types.scope.declaration(ctype), Record):
            return f"_options.OneStruct({self.types.of(ctype).gives})"
        return "_options.Float()" if ctype == Named("float") else None
