"""How a library's functions say that they have failed."""

from __future__ import annotations

from dataclasses import dataclass

from generator.errors import GeneratorError
from generator.library import Library
from generator.model import Enum, Function, Record
from generator.scope import Scope


@dataclass(frozen=True)
class Status:
    enum: Enum
    returned: Enum | Record
    """What the functions return: the enum, or a struct around it."""
    field: str | None = None
    """Where in that struct the enum is."""

    def is_result_of(self, function: Function, scope: Scope) -> bool:
        return scope.declaration(function.result) is self.returned


def status_of(library: Library, scope: Scope) -> Status | None:
    if library.status is None:
        return None
    returned = scope.declaration_of(library.status)
    if isinstance(returned, Enum) and not library.status_field:
        return Status(returned, returned)
    for field in returned.fields if isinstance(returned, Record) else ():
        enum = scope.declaration(field.type)
        if field.name == library.status_field and isinstance(enum, Enum):
            assert isinstance(returned, Record)
            return Status(enum, returned, field.name)
    raise GeneratorError(
        f"{library.file}: status must name an enum, or a struct whose status_field is one. "
        f"{library.status} is neither."
    )
