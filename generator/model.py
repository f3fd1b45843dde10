"""What a header declares, in C's terms and with no trace of the parser."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Named:
    """A built-in type such as ``unsigned int``, or a declaration of the header, by its name."""

    name: str
    const: bool = False


@dataclass(frozen=True)
class Pointer:
    target: CType
    const: bool = False


@dataclass(frozen=True)
class Array:
    element: CType
    length: int
    """0 for a parameter that is written ``T name[]``."""


CType = Named | Pointer | Array


@dataclass(frozen=True)
class Parameter:
    name: str
    type: CType


@dataclass(frozen=True, kw_only=True)
class Declaration:
    """Anything that a comment can describe. Lines are those of its library's ``Unit``."""

    name: str
    line: int
    """Where the declaration's own name stands; for a struct or enum, where its body opens."""


@dataclass(frozen=True, kw_only=True)
class Function(Declaration):
    symbol: str
    """What the shared library exports, which a macro may have made differ from ``name``."""
    result: CType
    parameters: tuple[Parameter, ...]


@dataclass(frozen=True, kw_only=True)
class Callback(Declaration):
    """A function pointer type."""

    result: CType
    parameters: tuple[Parameter, ...]


@dataclass(frozen=True, kw_only=True)
class Enumerator(Declaration):
    value: int


@dataclass(frozen=True, kw_only=True)
class Enum(Declaration):
    members: tuple[Enumerator, ...]


@dataclass(frozen=True, kw_only=True)
class Field(Declaration):
    """A member of a record. An anonymous struct or union, or a padding bit-field, has no name."""

    type: CType
    bits: int | None = None
    alignment: int | None = None
    """What ``_Alignas`` asks for."""


@dataclass(frozen=True, kw_only=True)
class Record(Declaration):
    """A struct or union. One that is declared inside another is named ``Outer_member``."""

    is_union: bool
    fields: tuple[Field, ...]
    alignment: int | None = None
    """What the attribute ``aligned`` asks for."""
    is_packed: bool = False
    pack: int | None = None
    """The most that ``#pragma pack`` lets a field be aligned to."""


@dataclass(frozen=True, kw_only=True)
class Handle(Declaration):
    """A pointer to a struct that the header never defines."""

    tag: str | None = None
    """That struct's. None if the header does not name it there."""


@dataclass(frozen=True, kw_only=True)
class Alias(Declaration):
    """A further name for a type."""

    target: CType


@dataclass(frozen=True, kw_only=True)
class Constant(Declaration):
    """A macro that folds to a value."""

    value: int | float | str
    type: str | None = None
    """The handle or enum that the value belongs to, if any."""


@dataclass(frozen=True, kw_only=True)
class Rename(Declaration):
    """A macro that gives a function a second name."""

    function: str


@dataclass(frozen=True, kw_only=True)
class Skipped(Declaration):
    """A declaration that cannot be bound."""

    reason: str


TypeDeclaration = Alias | Callback | Enum | Handle | Record


@dataclass(frozen=True, kw_only=True)
class Header:
    """Each tuple is in the header's order, except that a record follows those that it contains."""

    name: str
    files: tuple[str, ...] = ()
    """All whose declarations these are."""
    unread: tuple[str, ...] = ()
    """The files that were included and not found."""
    functions: tuple[Function, ...] = ()
    renames: tuple[Rename, ...] = ()
    older_functions: tuple[Function, ...] = ()
    """The superseded symbols that the library's TOML file asks for, each under its own name."""
    callbacks: tuple[Callback, ...] = ()
    enums: tuple[Enum, ...] = ()
    records: tuple[Record, ...] = ()
    handles: tuple[Handle, ...] = ()
    aliases: tuple[Alias, ...] = ()
    constants: tuple[Constant, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    borrowed: tuple[TypeDeclaration, ...] = ()
    """The types of other libraries that these declarations need, at any depth."""
    tags: Mapping[str, str] = field(default_factory=dict)
    """The name of each struct, union and enum, by its tag."""
    descriptions: Mapping[int, str] = field(default_factory=dict)
    """By status, where the function that describes one is inline and so cannot be called."""
    initializers: Mapping[str, tuple[int | float, ...]] = field(default_factory=dict)
    """By macro: the values in braces, for those that the library's TOML file names."""

    @property
    def types(self) -> tuple[TypeDeclaration, ...]:
        return (*self.aliases, *self.callbacks, *self.enums, *self.handles, *self.records)
