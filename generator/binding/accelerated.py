"""Describes to the C accelerator each function whose parameters are all plain values.

Only what is known here qualifies, so a new role or key leaves its functions to Python.
"""

from __future__ import annotations

from dataclasses import replace

from generator.binding.python_types import PythonTypes
from generator.binding.status import Status
from generator.model import CType, Enum, Handle, Named, Record
from generator.names import python_name
from generator.roles import Plan, Role
from generator.scope import UNSIGNED, UNSIGNED_LONG, Number, storage

_MOST_PARAMETERS = 11
_WORD = UNSIGNED_LONG
_ADDRESSES = ("address", "raw", "kernel_parameters", "launch_extra")
"""The roles that take an integer or None as the pointer itself."""


def decorator(plan: Plan, types: PythonTypes, status: Status | None) -> str | None:
    """The line above the function's definition, if it qualifies."""
    function = plan.function
    plain = Plan(function, plan.roles, plan.false_on, pages=plan.pages)
    if (
        replace(plan, suggestions={}, outdated=(), by_rule=()) != plain
        or python_name(function.name) != function.name
        or len(function.parameters) > _MOST_PARAMETERS
        or not (status and status.is_result_of(function, types.scope))
        or not _starts_a_word(status, types)
    ):
        return None
    plan = replace(plan, roles={name: replace(r, reason="") for name, r in plan.roles.items()})
    arguments = [f'"{function.symbol}"']
    for parameter in function.parameters:
        role = plan.roles[parameter.name]
        if (description := _describe(role, parameter.type, plan, types)) is None:
            return None
        arguments.append(f"({description})")
    arguments += [f"false_on={m.value}" for m in status.enum.members if m.name == plan.false_on]
    return f"@_library.accelerated({', '.join(arguments)})"


def _starts_a_word(status: Status, types: PythonTypes) -> bool:
    """Whether what is returned fits one integer register, with the status in its lower half."""
    if isinstance(record := status.returned, Record):
        numbers = [types.scope.number(field.type) for field in record.fields]
        is_small = types.layouts.of_record(record).size <= _WORD.size
        is_whole = all(number and not number.floating for number in numbers)
        if not (is_small and is_whole and record.fields[0].name == status.field):
            return False
    return storage(status.enum) == UNSIGNED


def _describe(role: Role, ctype: CType, plan: Plan, types: PythonTypes) -> str | None:
    target = types.scope.item(ctype)
    if role == Role("value"):
        return None if target else _value(ctype, types)
    if role in map(Role, _ADDRESSES):
        return _spell("address", _WORD)
    if target and role == Role("out"):
        return _output(target, types)
    if target and role == Role("memory", length=role.length, read_only=role.read_only):
        is_written = role.may_write(target, types.scope)
        return _memory("writable memory" if is_written else "memory", role.length, plan, types)
    return None


def _value(ctype: CType, types: PythonTypes) -> str | None:
    match declaration := types.scope.declaration(ctype):
        case Handle():
            return _spell("handle", _WORD, _class(declaration, types))
        case Enum():
            return _spell("enum", storage(declaration), _class(declaration, types))
    if (number := _number(ctype, types)) is None or number.floating:
        return None
    is_identifier = isinstance(ctype, Named) and types.scope.is_id(ctype)
    return _spell("identifier" if is_identifier else "number", number)


def _output(ctype: CType, types: PythonTypes) -> str | None:
    if types.scope.target(ctype):
        return _spell("out", _WORD) if types.of(ctype).gives == "int" else None
    match declaration := types.scope.declaration(ctype):
        case Handle():
            return _spell("out handle", _WORD, _class(declaration, types))
        case Enum():
            return _spell("out enum", storage(declaration), _class(declaration, types))
    return _spell("out", number) if (number := _number(ctype, types)) else None


def _memory(role: str, length: str | None, plan: Plan, types: PythonTypes) -> str | None:
    if length is None:
        return _spell(role, _WORD)
    for position, parameter in enumerate(plan.function.parameters):
        if parameter.name == length and plan.roles[length] == Role("value"):
            number = _number(parameter.type, types)
            return _spell(role, _WORD, str(position)) if number and not number.signed else None
    return None


def _number(ctype: CType, types: PythonTypes) -> Number | None:
    number = None if types.scope.builtin(ctype) == "_Bool" else types.scope.number(ctype)
    return number if number and number.size <= _WORD.size else None


def _class(declaration: Enum | Handle, types: PythonTypes) -> str:
    """By name, as it is made only at the function's first use."""
    return f'"{types.name(declaration.name)}"'


def _spell(role: str, number: Number, *detail: str) -> str:
    return ", ".join([f'"{role}"', f'"{number.name}"', *detail])
