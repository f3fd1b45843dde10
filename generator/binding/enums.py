"""An enum as a class."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

from generator.binding.python_types import PythonTypes
from generator.docs import Documentation, plain_text
from generator.library import Library
from generator.model import Enum, Enumerator
from generator.names import attribute_name

_OUTDATED = re.compile(r"deprecated|obsolete", re.IGNORECASE)
_RESERVED = {"mro", "name", "value"}


@dataclass(frozen=True)
class Member:
    declaration: Enumerator
    name: str
    value: str
    docstring: str


@dataclass(frozen=True)
class EnumClass:
    declaration: Enum
    name: str
    base: str
    """``Enum``, ``Flags`` or ``Status``."""
    members: tuple[Member, ...]
    docstring: str


def member_name(name: str) -> str:
    """The enum module keeps names such as ``_x_`` to itself."""
    return attribute_name(f"c{name}" if re.fullmatch("_.*_", name) else name, _RESERVED)


def enum_class(
    enum: Enum,
    types: PythonTypes,
    library: Library,
    documentation: Documentation,
    descriptions: Mapping[int, str] | None = None,
) -> EnumClass:
    """A status enum has ``descriptions``, if only empty ones."""
    is_flags = "flag" in enum.name.lower() or enum.name in library.flags
    first_use = {each.value: index for index, each in reversed(list(enumerate(enum.members)))}

    def rank(member: Enumerator) -> tuple[int, bool]:
        """Python shows a value by its first name, which should not be the obsolete one."""
        return first_use[member.value], bool(_OUTDATED.search(documentation.comment(member)))

    members = (
        Member(
            each,
            member_name(each.name),
            f"{each.value:#x}" if is_flags else str(each.value),
            documentation.docstring(each) or _described(each, descriptions or {}),
        )
        for each in sorted(enum.members, key=rank)
    )
    return EnumClass(
        enum,
        types.name(enum.name),
        "Status" if descriptions is not None else "Flags" if is_flags else "Enum",
        tuple(members),
        documentation.class_docstring(enum) or "A C enum.",
    )


def _described(member: Enumerator, descriptions: Mapping[int, str]) -> str:
    return plain_text(descriptions[member.value]) if member.value in descriptions else ""
