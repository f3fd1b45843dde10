"""Finds what a library's TOML file says of a function that its prototype contradicts."""

from __future__ import annotations

from collections.abc import Iterator

from generator.binding import Bound
from generator.model import CType, Function
from generator.roles import Plan, Role
from generator.roles.role import IMPLIED
from generator.scope import Scope, prototype, spell_parameter

_WRITTEN = ("inout", "out", "array_out", "text_out", "bytes_out", "scalar_out", "attribute_out")
_CHARACTERS = ("char", "signed char", "unsigned char", "wchar_t", "void")
_COUNTS = (IMPLIED.kind, "capacity", "fixed")
"""The roles that a parameter may have while it is another's count."""


def misfits(bound: Bound) -> Iterator[str]:
    scope = bound.types.scope
    for plan in (each.plan for each in bound.wrappers):
        types = {each.name: each.type for each in plan.function.parameters}
        for name, role in plan.roles.items():
            if role.reason and (problem := _of_role(name, role, types, plan, scope)):
                yield f"{plan.function.name}: {problem}"
    yield from _of_helpers(bound)
    for number, override in enumerate(bound.library.override, 1):
        if override.false_on or override.succeeds_on or override.answers:
            functions = bound.overrides.functions_of(override, bound.header)
            if functions and not any(_gives_status(each, bound) for each in functions):
                yield f"override {number}: {functions[0].name} returns no status"


def _of_role(
    name: str, role: Role, types: dict[str, CType], plan: Plan, scope: Scope
) -> str | None:
    def but(parameter: str) -> str:
        return f"but it is {spell_parameter(types[parameter], parameter)}"

    target, has_role = scope.item(types[name]), f"{name} has the role {role.kind}"
    if name in role.implies:
        return f"{name} cannot be filled in on its own behalf. Name another parameter"
    if role.kind in ("raw", "address") and scope.number(types[name]):
        return f"{has_role}, which is for pointers, {but(name)}"
    if role.kind in _WRITTEN and target and scope.is_const(target):
        return f"{has_role}, which the library writes to, {but(name)}"
    if role.kind in ("text", "text_out") and target and scope.builtin(target) not in _CHARACTERS:
        return f"{has_role}, which is for characters, {but(name)}"
    if role.count and not _is_integer(scope.item(types[role.count]) or types[role.count], scope):
        return f"the count of {name} must be an integer or point to one, {but(role.count)}"
    if role.count and (kind := plan.roles[role.count].kind) not in _COUNTS:
        return (
            f"{role.count} is filled in as the count of {name}, so it cannot have the role {kind}"
        )
    if role.user_data and not scope.target(types[role.user_data]):
        return f"the user_data of {name} must be a pointer, {but(role.user_data)}"
    return None


def _of_helpers(bound: Bound) -> Iterator[str]:
    """The runtime calls these itself, and takes their parameters on trust."""
    library, scope = bound.library, bound.types.scope
    by_name = {each.name: each for each in bound.header.functions}

    def takes_only_outputs(function: Function, most: int) -> bool:
        targets = [scope.target(each.type) for each in function.parameters]
        return 1 <= len(targets) <= most and all(_is_integer(each, scope) for each in targets)

    if (function := by_name.get(library.version or "")) and not takes_only_outputs(function, 2):
        yield f"version: {prototype(function)} must take one or two pointers to integers"
    function = by_name.get(library.loader.get("stub_probe", ""))
    if function and not takes_only_outputs(function, 1):
        yield f"loader.stub_probe: {prototype(function)} must take one int *"
    if (function := by_name.get(library.describe_status or "")) and not _describes(function, scope):
        yield (
            f"describe_status: {prototype(function)} must take a status, and give its text as "
            "the result or through a second parameter"
        )


def _describes(function: Function, scope: Scope) -> bool:
    text: CType | None
    match function.parameters:
        case [status]:
            text = function.result
        case [status, output]:
            text = scope.target(output.type)
        case _:
            return False
    character = text and scope.target(text)
    is_text = character is not None and scope.builtin(character) == "char"
    return is_text and _is_integer(status.type, scope)


def _is_integer(ctype: CType | None, scope: Scope) -> bool:
    number = scope.number(ctype) if ctype else None
    return number is not None and not number.floating


def _gives_status(function: Function, bound: Bound) -> bool:
    return bound.status is not None and bound.status.is_result_of(function, bound.types.scope)
