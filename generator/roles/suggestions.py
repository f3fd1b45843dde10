"""The likeliest role of a raw parameter, in TOML, for a person to confirm."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import pairwise

from generator.model import Enum, Parameter
from generator.roles.role import UNKNOWN_LENGTH
from generator.roles.rules import BYTES, Rules

_TEXT_ROOM = "1024"
"""Safe only where a count tells the library of it."""


def suggest(rules: Rules, parameter: Parameter, free: Mapping[str, Parameter]) -> str:
    """A length that nothing tells is left blank, since a guess could overflow a buffer."""
    scope = rules.scope
    target = scope.item(parameter.type) or parameter.type
    builtin = scope.builtin(target)
    # C programs seldom make a list of strings const, though it is only read.
    is_read = scope.is_const(target) or rules.takes or (rules.is_text(target) and not rules.gives)
    many = "array" if is_read else "array_out"
    if (array := scope.array(parameter.type)) and array.length:
        return _table(many, length=str(array.length))
    if builtin == "void" and rules.has_device_pointers and not (rules.gives or rules.takes):
        return '"device"'
    if count := rules.count_beside(parameter, free):
        return _counted(rules, parameter, count, builtin, is_read)
    if builtin == "void":
        return _untyped(rules, is_read)
    if builtin == "char":
        return '"text"' if is_read else _table("text_out", length=UNKNOWN_LENGTH)
    if array or builtin in BYTES or rules.may_be_many(parameter, target):
        return _table(many, length=UNKNOWN_LENGTH)
    return '"in"' if is_read else '"out"'


def _counted(
    rules: Rules, parameter: Parameter, count: Parameter, builtin: str | None, is_read: bool
) -> str:
    is_answered = rules.scope.item(count.type) is not None
    if builtin not in ("char", "void"):
        key = "count" if is_read or is_answered else "length"
        return _table("array" if is_read else "array_out", **{key: count.name})
    if builtin == "void" and not is_answered:
        return _table("memory", length=count.name)
    if not is_read:
        kind = "text_out" if builtin == "char" else "bytes_out"
        return _table(kind, count=count.name, length=_TEXT_ROOM)
    # A size belongs to the pointer before it. Any other string is a name or the like.
    if builtin == "char" and (parameter, count) not in pairwise(rules.function.parameters):
        return '"text"'
    return _table("image", count=count.name)


def _untyped(rules: Rules, is_read: bool) -> str:
    """A ``void *`` is the value of an attribute if an enum stands beside it."""
    for key in rules.function.parameters:
        if isinstance(rules.scope.declaration(key.type), Enum):
            return _table("attribute_in" if is_read else "attribute_out", key=key.name)
    return _table("memory", length=UNKNOWN_LENGTH)


def _table(role: str, **keys: str) -> str:
    pairs = (f'{key} = "{value}"' for key, value in {"role": role, **keys}.items())
    return f"{{ {', '.join(pairs)} }}"
