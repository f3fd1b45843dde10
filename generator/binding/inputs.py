"""What each role that takes a Python argument adds to a wrapper."""

from __future__ import annotations

from generator.binding.by_value import passed_as
from generator.binding.draft import Draft, Result
from generator.binding.values import table_name
from generator.model import Callback, CType, Enum, Parameter, Record
from generator.roles import Role
from generator.scope import Unbindable, spell


def _converted(draft: Draft, parameter: Parameter, ctype: CType) -> str:
    name, code = draft.names[parameter.name], draft.types.of(ctype).to_c
    if not code:
        raise Unbindable(f"an override takes {spell(ctype)} for a plain value")
    return code.format(name, name=f'"{name}"')


def _struct(draft: Draft, parameter: Parameter, record: Record, optional: bool) -> str:
    kind, name = draft.types.name(record.name), draft.names[parameter.name]
    draft.take(parameter, kind, optional=optional)
    return f'_structs.pointer({name}, {kind}, "{name}"{", optional=True" * optional})'


def value(draft: Draft, parameter: Parameter, role: Role) -> None:
    if isinstance(record := draft.scope.declaration(parameter.type), Record):
        pointer = _struct(draft, parameter, record, optional=False)
        argument = f'_ffi.cast("{passed_as(record, draft.types)} *", {pointer})[0]'
    else:
        draft.take(parameter, draft.types.of(parameter.type).accepts, optional=role.optional)
        argument = _converted(draft, parameter, parameter.type)
    draft.arguments[parameter.name] = argument


def fixed(draft: Draft, parameter: Parameter, role: Role) -> None:
    if draft.scope.number(parameter.type) is None:
        raise Unbindable(f"an override takes {spell(parameter.type)} for a number")
    draft.count(parameter.name, draft.let(parameter.name, draft.evaluate(role.equals or "")))


def text(draft: Draft, parameter: Parameter, role: Role) -> None:
    given = draft.take(parameter, "Text", optional=role.optional)
    is_wide = draft.scope.builtin(draft.target(parameter.type)) == "wchar_t"
    converter = "_pointers.wide_text" if is_wide else "_pointers.text"
    draft.arguments[parameter.name] = f"{converter}({given}{', optional=True' * role.optional})"
    if role.kept_by:
        draft.keep(role.kept_by, [draft.variable(parameter.name)])


def in_(draft: Draft, parameter: Parameter, role: Role) -> None:
    target = draft.target(parameter.type)
    if isinstance(record := draft.scope.declaration(target), Record):
        draft.arguments[parameter.name] = _struct(draft, parameter, record, role.optional)
        draft.keep(role.kept_by, [draft.names[parameter.name]])
        return
    draft.take(parameter, draft.types.of(target).accepts, optional=role.optional)
    converted = _converted(draft, parameter, target)
    if role.optional:
        cell = f'_ffi.new("{draft.pointer_to(parameter.type)}", {converted})'
        code = f"_ffi.NULL if {draft.names[parameter.name]} is None else {cell}"
        draft.arguments[parameter.name] = draft.let(parameter.name, code)
    else:
        draft.cell(parameter.name, converted)
        draft.identities[parameter.name] = f"{draft.arguments[parameter.name]}[0]"


def inout(draft: Draft, parameter: Parameter, role: Role) -> None:
    in_(draft, parameter, role)
    target = draft.target(parameter.type)
    if isinstance(draft.scope.declaration(target), Record):
        draft.notes[parameter.name] = "The call changes it in place."
        if role.returned:
            annotation = draft.inputs[parameter.name].annotation
            draft.give(parameter, Result(draft.names[parameter.name], annotation))
        return
    python, cell = draft.types.of(target), draft.arguments[parameter.name]
    result = Result(python.from_c.format(f"{cell}[0]"), python.gives)
    if role.optional:
        result = Result(f"({result.code} if {cell} else None)", f"{result.annotation} | None")
    draft.give(parameter, result)


def array(draft: Draft, parameter: Parameter, role: Role) -> None:
    item, name = draft.types.of(draft.target(parameter.type)), draft.names[parameter.name]
    container = "Sequence" if role.updated else "Iterable"
    given = draft.take(parameter, f"{container}[{item.accepts}]", optional=role.optional)
    length = ""
    if role.length:
        length = draft.evaluate(role.length)
    elif role.count and draft.has_count(role.count):
        length = draft.count(role.count)
    if length:
        may_be_null = role.optional and not role.length
        given += f", None if {name} is None else {length}" if may_be_null else f", {length}"
    variable = draft.let(parameter.name, f"_storage.Array.of({item.kind}, {given})")
    if role.count:
        draft.count(role.count, f"{variable}.length")
    # With no count beside it, a null pointer would be taken for a missing array.
    draft.arguments[parameter.name] = f"{variable}.{'pointer' if role.count else 'start'}"
    draft.identities[parameter.name] = variable
    if role.updated:
        draft.after_call.append(f"_structs.write_back({variable}, {name})")
        draft.notes[parameter.name] = "The call changes its items in place."
    if role.returned:
        draft.give(parameter, Result(f"list({variable})", f"list[{item.gives}]"))


def image(draft: Draft, parameter: Parameter, role: Role) -> None:
    given = draft.take(parameter, "Memory | str")
    code = f"_pointers.image({given}{', sized=True' * bool(role.count)})"
    draft.arguments[parameter.name] = code
    if role.count:
        draft.count(role.count, f"_ffi.sizeof({draft.variable(parameter.name)})")
    if role.kept_by:
        draft.keep(role.kept_by, [draft.variable(parameter.name)])


def memory(draft: Draft, parameter: Parameter, role: Role) -> None:
    given = draft.take(parameter, "Memory")
    if role.length:
        given += f", {draft.evaluate(role.length)}"
    is_written = role.may_write(draft.target(parameter.type), draft.scope)
    converter = "_pointers.buffer" if role.buffer_only else "_pointers.memory"
    draft.arguments[parameter.name] = f"{converter}({given}{', writable=True' * is_written})"
    otherwise = " that holds the value" if role.buffer_only else ", or an address"
    draft.notes[parameter.name] = f"A {'writable ' * is_written}buffer{otherwise}."
    if role.kept_by:
        draft.keep(role.kept_by, [draft.variable(parameter.name)])


def address(draft: Draft, parameter: Parameter, role: Role) -> None:
    draft.arguments[parameter.name] = f"_pointers.address({draft.take(parameter, 'Memory')})"


def raw(draft: Draft, parameter: Parameter, role: Role) -> None:
    target = draft.scope.item(parameter.type)
    is_written = target is not None and role.may_write(target, draft.scope)
    given = draft.take(parameter, "Memory")
    draft.arguments[parameter.name] = f"_pointers.address({given}{', writable=True' * is_written})"
    draft.notes[parameter.name] = (
        "A raw pointer: a buffer, a struct or an address. Its size is not checked."
    )


def value_table(draft: Draft, ctype: CType, *, of_options: bool = False) -> str:
    """The table of the types that go with the members of an enum."""
    if not isinstance(enum := draft.scope.declaration(ctype), Enum):
        raise Unbindable(f"an override takes {spell(ctype)} for an enum")
    draft.value_enums.add((enum.name, of_options))
    return f"_values.{table_name(draft.types.name(enum.name), of_options=of_options)}"


def slot(draft: Draft, role: Role) -> str:
    """Room for the value of the attribute in the parameter ``role.key``."""
    key = draft.parameters[role.key or ""]
    return f"{value_table(draft, key.type)}.slot({draft.variable(key.name)})"


def attribute_in(draft: Draft, parameter: Parameter, role: Role) -> None:
    code = f"{slot(draft, role)}.set({draft.take(parameter, 'Any')})"
    variable = draft.let(parameter.name, code)
    draft.arguments[parameter.name] = variable + (".as_argument()" if role.by_value else ".pointer")
    draft.notes[parameter.name] = f"The value itself, of the type that ``{role.key}`` calls for."
    if role.count:
        draft.count(role.count, f"{variable}.size")


def options(draft: Draft, parameter: Parameter, role: Role) -> None:
    key = draft.target(parameter.type)
    given = draft.take(parameter, f"Mapping[{draft.types.of(key).gives}, Any]", optional=True)
    variable = draft.let(
        parameter.name, f"{value_table(draft, key, of_options=True)}.pack({given})"
    )
    draft.arguments[parameter.name] = f"{variable}.keys.pointer"
    draft.arguments[role.values or ""] = f"{variable}.values.pointer"
    draft.count(role.count or "", f"{variable}.length")
    draft.keep(role.kept_by, [variable])
    draft.notes[parameter.name] = (
        "Maps each option to its value. Pass a ``cudajit.Options`` to read what the call "
        "writes back."
    )


def _pointee(
    draft: Draft, parameter: Parameter, kind: str, annotation: str, optional: bool
) -> None:
    given = draft.take(parameter, annotation, optional=optional)
    variable = draft.let(parameter.name, f"{kind}.pointee({given})")
    draft.arguments[parameter.name] = f"_pointers.to({variable})"


def kernel_parameters(draft: Draft, parameter: Parameter, role: Role) -> None:
    _pointee(draft, parameter, "_pointers.KERNEL_PARAMETERS", "Sequence[Any] | int", optional=True)
    draft.notes[parameter.name] = (
        "One NumPy or ctypes scalar, struct, handle or ``bytes`` for each of the kernel's "
        "parameters, or the address of such an array in C."
    )


def launch_extra(draft: Draft, parameter: Parameter, role: Role) -> None:
    _pointee(draft, parameter, "_pointers.LAUNCH_EXTRA", "Memory", optional=True)
    draft.notes[parameter.name] = "A buffer with all of the kernel's parameters, or an address."


def callback(draft: Draft, parameter: Parameter, role: Role) -> None:
    if not isinstance(draft.scope.declaration(parameter.type), Callback):
        raise Unbindable(f"an override takes {spell(parameter.type)} for a callback")
    python = draft.types.of(parameter.type)
    if role.lives != "call" and not role.user_data:
        _pointee(draft, parameter, python.kind, python.accepts, optional=False)
        return
    given = draft.take(parameter, python.accepts, optional=role.optional)
    given += ", optional=True" * role.optional
    method = "for_one_call" if role.lives == "call" else "register"
    variable = draft.let(parameter.name, f"{python.kind}.{method}({given})")
    draft.arguments[parameter.name] = f"{variable}.pointer"
    if role.user_data:
        is_used = role.lives != "call"
        draft.arguments[role.user_data] = f"{variable}.user_data" if is_used else "_ffi.NULL"
        draft.notes[parameter.name] = f"Any callable. It is not passed ``{role.user_data}``."
    if role.lives == "call":
        draft.after_call.append(f"{variable}.reraise()")
    elif role.kept_by:
        draft.keep(role.kept_by, [variable])
    elif role.lives == "queued":
        repeats = draft.let("repeats", draft.evaluate(role.repeats)) if role.repeats else "False"
        draft.on_success.append(f"{variable}.keep_while_queued(repeats={repeats})")
    else:
        how = "until_called" if role.lives == "once" else "for_good"
        draft.on_success.append(f"{variable}.keep_{how}()")


def capacity(draft: Draft, parameter: Parameter, role: Role) -> None:
    name = draft.names[parameter.name]
    draft.take(parameter, "int", optional=not role.required)
    converted = _converted(draft, parameter, draft.target(parameter.type))
    if role.required:
        draft.count(parameter.name, converted)
        draft.notes[parameter.name] = "The most to return."
    else:
        draft.count(parameter.name, f"0 if {name} is None else {converted}")
        draft.query_condition = f"{name} is None"
        draft.notes[parameter.name] = "The most to return, or None for as many as there are."
