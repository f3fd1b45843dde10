"""The types that a header can name: C's own, and those that it declares."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from generator.model import (
    Alias,
    Array,
    Callback,
    CType,
    Enum,
    Field,
    Function,
    Header,
    Named,
    Pointer,
    Record,
    TypeDeclaration,
)


class Unbindable(Exception):
    """Why one declaration must be skipped. The rest of the header goes on."""


@dataclass(frozen=True)
class Number:
    """An arithmetic type on a 64-bit platform."""

    size: int
    signed: bool = True
    floating: bool = False

    @property
    def name(self) -> str:
        """Such as ``uint32``, by which the runtime knows it."""
        return f"{'float' if self.floating else 'int' if self.signed else 'uint'}{8 * self.size}"

    def wrap(self, value: int) -> int:
        bits = 8 * self.size
        value %= 1 << bits
        return value - (1 << bits) if self.signed and value >> (bits - 1) else value


INT, UNSIGNED = Number(4), Number(4, signed=False)
LONG, UNSIGNED_LONG = Number(8), Number(8, signed=False)
VOID = Named("void")

_SIZES = {"char": 1, "short": 2, "int": 4, "long": 8, "long long": 8}
_SIZED_NAMES = {"int8_t": 1, "int16_t": 2, "int32_t": 4, "int64_t": 8, "intptr_t": 8}
NUMBERS = {
    **{name: Number(size) for name, size in (_SIZES | _SIZED_NAMES).items()},
    **{f"unsigned {name}": Number(size, signed=False) for name, size in _SIZES.items()},
    **{f"u{name}": Number(size, signed=False) for name, size in _SIZED_NAMES.items()},
    "signed char": Number(1),
    "_Bool": Number(1, signed=False),
    "wchar_t": INT,
    "size_t": UNSIGNED_LONG,
    "ssize_t": LONG,
    "ptrdiff_t": LONG,
    "float": Number(4, floating=True),
    "double": Number(8, floating=True),
}


class Scope:
    def __init__(self, header: Header | None = None) -> None:
        self.types: dict[str, TypeDeclaration] = {}
        self._resolved: dict[str, CType] = {}
        if header:
            self.types = {each.name: each for each in (*header.borrowed, *header.types)}

    def resolve(self, ctype: CType) -> CType:
        """The type with its outermost aliases seen through."""
        chain = []
        while isinstance(ctype, Named) and isinstance(alias := self.types.get(ctype.name), Alias):
            chain.append(ctype)
            ctype = self._resolved.get(alias.name, alias.target)
        for link in reversed(chain):
            self._resolved[link.name] = ctype
            ctype = _made_const(ctype) if link.const else ctype
        return ctype

    def declaration(self, ctype: CType) -> TypeDeclaration | None:
        resolved = self.resolve(ctype)
        return self.types.get(resolved.name) if isinstance(resolved, Named) else None

    def declaration_of(self, name: str) -> TypeDeclaration | None:
        return self.declaration(Named(name))

    def builtin(self, ctype: CType) -> str | None:
        """The name of the C type behind ``ctype``, if it is a number or ``void``."""
        resolved = self.resolve(ctype)
        is_builtin = isinstance(resolved, Named) and resolved.name in (*NUMBERS, VOID.name)
        return resolved.name if isinstance(resolved, Named) and is_builtin else None

    def number(self, ctype: CType) -> Number | None:
        """How a number or an enum is stored."""
        if isinstance(enum := self.declaration(ctype), Enum):
            return storage(enum)
        return NUMBERS.get(self.builtin(ctype) or "")

    def target(self, ctype: CType) -> CType | None:
        """What a pointer points to. Handles and callbacks are not pointers here."""
        resolved = self.resolve(ctype)
        return resolved.target if isinstance(resolved, Pointer) else None

    def item(self, ctype: CType) -> CType | None:
        """What a parameter points to, whether it is written as a pointer or as an array."""
        array = self.array(ctype)
        return array.element if array else self.target(ctype)

    def array(self, ctype: CType) -> Array | None:
        """The array that a parameter is written as."""
        target = self.target(ctype)
        resolved = self.resolve(target) if target else None
        return resolved if isinstance(resolved, Array) else None

    def is_id(self, ctype: CType) -> bool:
        """Whether an integer stands for something, as a device pointer does, by its type's name."""
        is_alias = isinstance(ctype, Named) and isinstance(self.types.get(ctype.name), Alias)
        number = NUMBERS.get(self.builtin(ctype) or "") if is_alias else None
        return number is not None and not number.floating and not spell(ctype).endswith("_t")

    def is_const(self, ctype: CType) -> bool:
        resolved = self.resolve(ctype)
        return self.is_const(resolved.element) if isinstance(resolved, Array) else resolved.const

    def anonymous_member(self, field: Field) -> Record | None:
        record = self.declaration(field.type)
        return record if not field.name and isinstance(record, Record) else None

    def members(self, record: Record) -> list[Field]:
        """The fields that C lets one name on a record, those of anonymous members included."""
        members: list[Field] = []
        for field in record.fields:
            if inner := self.anonymous_member(field):
                members += self.members(inner)
            elif field.name:
                members.append(field)
        return members

    def reachable(self, ctypes: Iterable[CType]) -> set[str]:
        """The declared types that these are made of, at any depth."""
        found: set[str] = set()
        pending = list(ctypes)
        while pending:
            name = base_name(pending.pop())
            if name in self.types and name not in found:
                found.add(name)
                pending += parts_of(self.types[name])
        return found


def base_name(ctype: CType) -> str:
    """The name that is left without the stars and brackets."""
    while not isinstance(ctype, Named):
        ctype = ctype.target if isinstance(ctype, Pointer) else ctype.element
    return ctype.name


def parts_of(declaration: TypeDeclaration | Function) -> Iterator[CType]:
    """The types that a declaration mentions."""
    match declaration:
        case Alias():
            yield declaration.target
        case Record():
            yield from (field.type for field in declaration.fields)
        case Callback() | Function():
            yield declaration.result
            yield from (parameter.type for parameter in declaration.parameters)


def _made_const(ctype: CType) -> CType:
    if isinstance(ctype, Array):
        return replace(ctype, element=_made_const(ctype.element))
    return replace(ctype, const=True)


def storage(enum: Enum) -> Number:
    """The type that gcc and cffi choose for an enum."""
    values = [member.value for member in enum.members]
    narrow, wide = (INT, LONG) if min(values) < 0 else (UNSIGNED, UNSIGNED_LONG)
    return narrow if all(narrow.wrap(value) == value for value in values) else wide


def spell(ctype: CType, name: str = "") -> str:
    """C's declaration of ``name``, or the type alone."""
    match ctype:
        case Named():
            gap = " " if name and not name.startswith("[") else ""
            return f"{'const ' * ctype.const}{ctype.name}{gap}{name}"
        case Array():
            return spell(ctype.element, f"{name}[{ctype.length}]")
        case Pointer():
            inner = f"*{'const ' * ctype.const}{name}".rstrip()
            return spell(ctype.target, f"({inner})" if isinstance(ctype.target, Array) else inner)


def spell_parameter(ctype: CType, name: str = "") -> str:
    if isinstance(ctype, Pointer) and isinstance(ctype.target, Array):
        return spell(ctype.target, name).replace("[0]", "[]")
    return spell(ctype, name)


def prototype(function: Function | Callback, name: str | None = None) -> str:
    parameters = ", ".join(spell_parameter(each.type, each.name) for each in function.parameters)
    return spell(function.result, f"{name or function.name}({parameters or 'void'})")
