"""What each role that gives a result adds to a wrapper."""

from __future__ import annotations

from generator.binding.draft import Draft, Result
from generator.binding.inputs import slot, value_table
from generator.model import Named, Parameter, Pointer, Record
from generator.roles import Role
from generator.scope import NUMBERS, Unbindable, spell


def out(draft: Draft, parameter: Parameter, role: Role) -> None:
    target = draft.target(parameter.type)
    if role.type:
        name = role.type.rstrip(" *")
        if name not in (*NUMBERS, "void") or role.type == "void":
            raise Unbindable(f"an override has the type {role.type}, which is no number or address")
        # A cell of another type than the prototype's might be too small for what is written.
        is_address = name != role.type and draft.scope.target(target) is not None
        if not (is_address or draft.scope.builtin(target) == "void" or spell(target) == role.type):
            raise Unbindable(
                f"an override has the type {role.type} for {parameter.name}, "
                f"which points to {spell(target)}"
            )
        target = Named(name) if name == role.type else Pointer(Named(name))
    python = draft.types.of(target)
    if isinstance(draft.scope.declaration(target), Record):
        room = code = draft.let(parameter.name, f"{python.gives}()")
        draft.arguments[parameter.name] = f"{code}._pointer"
    elif python.from_c:
        draft.identities[parameter.name] = draft.cell(parameter.name, of=target)
        code = python.from_c.format(draft.identities[parameter.name])
        room = draft.arguments[parameter.name]
        if role.type and draft.scope.builtin(draft.target(parameter.type)) != "void":
            draft.arguments[parameter.name] = f'_ffi.cast("void *", {room})'
    else:
        raise Unbindable(f"{spell(target)} cannot be returned as one value")
    if role.written_later:
        draft.setup.append(f"_kept.hold(_kept.FOR_GOOD, {room})")
        draft.notes[parameter.name] = "As it is when the call returns, which may be too early."
    if role.for_host:
        draft.keep(parameter.name, ["_kept.FOR_HOST"])
    draft.give(parameter, Result(code, python.gives))


def _length(draft: Draft, parameter: Parameter, role: Role) -> tuple[str, str]:
    """How many items there is room for, and how many of them the library has filled."""
    room = draft.evaluate(role.length or "")
    if not (room.isidentifier() or room.isdigit() or room.endswith(".length")):
        room = draft.let(f"{parameter.name}_length", room)
    return room, draft.count(role.count, room) if role.count else room


def array_out(draft: Draft, parameter: Parameter, role: Role) -> None:
    item = draft.types.of(draft.target(parameter.type))
    if role.length:
        room, filled = _length(draft, parameter, role)
        variable = draft.let(parameter.name, f"_storage.Array({item.kind}, {room})")
    else:
        filled, variable = draft.count(role.count or ""), draft.fresh(f"c_{parameter.name}")
        making = f"{variable} = _storage.Array({item.kind}, {filled})"
        count_role = draft.plan.roles[role.count or ""]
        if count_role.required:
            draft.setup.append(making)
        else:
            draft.sized_by_query[parameter.name] = making
    pointer = f"{variable}.{'start' if role.length else 'pointer'}"
    items = f"{variable}.first({filled})"
    if role.padding:
        items += f"[: {variable}.before({draft.evaluate(role.padding)})]"
    if role.optional:
        switch = draft.fresh(f"with_{parameter.name}")
        draft.switches[switch] = f"False passes null for ``{parameter.name}``, which is then empty."
        pointer, items = f"{pointer} if {switch} else _ffi.NULL", f"({items} if {switch} else [])"
    draft.arguments[parameter.name] = pointer
    draft.give(parameter, Result(items, f"list[{item.gives}]"))


def text_out(draft: Draft, parameter: Parameter, role: Role) -> None:
    room, _ = _length(draft, parameter, role)
    # One more, for a library that fills the buffer and writes no NUL.
    variable = draft.let(parameter.name, f'_ffi.new("char[]", {room} + 1)')
    draft.arguments[parameter.name] = variable
    draft.give(parameter, Result(f"_pointers.read_text({variable})", "str"))


def bytes_out(draft: Draft, parameter: Parameter, role: Role) -> None:
    room, filled = _length(draft, parameter, role)
    variable = draft.let(parameter.name, f'_ffi.new("char[]", {room})')
    draft.arguments[parameter.name] = variable
    code = f"_pointers.read_bytes({variable}, {room})" + f"[: {filled}]" * (filled != room)
    if role.terminated_if_text:
        code = f"_pointers.without_terminator({code})"
    draft.give(parameter, Result(code + r'.rstrip(b"\0")' * role.terminated, "bytes"))


def borrowed(draft: Draft, parameter: Parameter, role: Role) -> None:
    item = draft.target(draft.target(parameter.type))
    pointer, count = draft.cell(parameter.name), draft.count(role.count or "")
    if draft.scope.builtin(item) in ("char", "void"):
        result = Result(f"_pointers.read_bytes({pointer}, {count})", "bytes")
    else:
        python = draft.types.of(item)
        code = f"_pointers.read_array({python.kind}, {pointer}, {count})"
        result = Result(code, f"list[{python.gives}]")
    draft.notes[parameter.name] = "A copy, which stays valid."
    draft.give(parameter, result)


def attribute_out(draft: Draft, parameter: Parameter, role: Role) -> None:
    variable = draft.let(parameter.name, slot(draft, role))
    draft.arguments[parameter.name] = f"{variable}.pointer"
    if role.count:
        draft.count(role.count, f"{variable}.size")
    draft.notes[parameter.name] = f"The value itself, of the type that ``{role.key}`` calls for."
    written = draft.cell(role.written) if role.written else ""
    draft.give(parameter, Result(f"{variable}.get({written})", "Any"))


def attributes_out(draft: Draft, parameter: Parameter, role: Role) -> None:
    keys = draft.parameters[role.key or ""]
    if keys.name not in draft.identities:
        raise Unbindable(f"an override expects {keys.name} to have the role array")
    table = value_table(draft, draft.target(keys.type))
    variable = draft.let(parameter.name, f"{table}.slots({draft.identities[keys.name]})")
    draft.arguments[parameter.name] = f"{variable}.pointers.pointer"
    if role.values:
        draft.arguments[role.values] = f"{variable}.sizes.pointer"
    draft.notes[parameter.name] = f"One value for each of ``{role.key}``."
    draft.give(parameter, Result(f"{variable}.get()", "list[Any]"))
