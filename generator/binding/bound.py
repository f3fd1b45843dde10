"""The result of binding one library."""

from __future__ import annotations

from dataclasses import dataclass

from generator.binding.callbacks import CallbackType
from generator.binding.enums import EnumClass
from generator.binding.python_types import PythonTypes
from generator.binding.status import Status
from generator.binding.structs import StructClass
from generator.binding.values import ValueTable
from generator.binding.wrappers import Wrapper
from generator.docs import Documentation, Option
from generator.library import Library
from generator.model import Declaration, Header, Rename, Skipped
from generator.roles.overrides import Overrides
from generator.unit import Unit

PACKAGE = "cudajit_bindings"


@dataclass(frozen=True)
class Definition:
    """A handle, an alias or a constant."""

    declaration: Declaration
    name: str
    code: str
    docstring: str
    protocol: str | None = None
    is_of_callback: bool = False
    """Such an alias follows the callback types, which may themselves use other aliases."""


@dataclass(frozen=True)
class Bound:
    """One library, ready to be rendered."""

    library: Library
    header: Header
    unit: Unit
    used: tuple[Bound, ...]
    """The libraries whose types it shares, and those that they use."""
    status: Status | None
    documentation: Documentation
    types: PythonTypes
    overrides: Overrides
    wrappers: tuple[Wrapper, ...]
    older_wrappers: tuple[Wrapper, ...]
    renames: tuple[Rename, ...]
    enums: tuple[EnumClass, ...]
    structs: tuple[StructClass, ...]
    callbacks: tuple[CallbackType, ...]
    handles: tuple[Definition, ...]
    aliases: tuple[Definition, ...]
    constants: tuple[Definition, ...]
    value_tables: tuple[ValueTable, ...]
    options: tuple[Option, ...]
    skipped: tuple[Skipped, ...]

    @property
    def dtypes(self) -> dict[str, str]:
        """By enumerator, with those of the libraries that it uses."""
        return {k: v for each in (*self.used, self) for k, v in each.library.dtypes.items()}
