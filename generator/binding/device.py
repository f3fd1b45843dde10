"""What the roles for device arrays, and for scalars that may be on the device, add to a wrapper."""

from __future__ import annotations

from generator.binding.draft import Draft, Result
from generator.dtypes import ADDRESSES, dtype_of
from generator.model import Enum, Parameter
from generator.roles import Role
from generator.scope import Unbindable, spell

ROLES = ("device", "scalar", "scalar_out")


def array(draft: Draft, parameter: Parameter, role: Role) -> None:
    is_written = role.may_write(draft.target(parameter.type), draft.scope)
    dtype, of_what = _dtype(draft, parameter, role)
    is_on_host = role.on_device == "False"
    arguments = [draft.take(parameter, "Memory" if is_on_host else "DeviceArray"), dtype]
    if role.length:
        arguments.append(draft.evaluate(role.length))
    if place := _place(draft, role):
        arguments.append(f"on_device={place}")
    # No function is told a stride for a table of pointers.
    is_table = dtype_of(draft.target(parameter.type), draft.scope) == ADDRESSES
    switches = {
        "writable": is_written,
        "strided": draft.library.takes_strides and not (role.length or is_table),
        "or_bytes": role.dtype,
        "buffer_only": role.buffer_only,
    }
    arguments += [f"{name}=True" for name, is_on in switches.items() if is_on]
    draft.arguments[parameter.name] = f"_arrays.pointer({', '.join(arguments)})"
    side = "host" if is_on_host else "device"
    otherwise = "" if role.buffer_only else ", or an address"
    note = f"A {'writable ' * is_written}{side} array{of_what}{otherwise}."
    if role.follows:
        note += f" If ``{role.follows}`` was made for the host, an array on the host."
    elif role.on_device and not is_on_host:
        note += " If the pointer mode is the host's, an array on the host."
    draft.notes[parameter.name] = note


def scalar(draft: Draft, parameter: Parameter, role: Role) -> None:
    is_written = role.may_write(draft.target(parameter.type), draft.scope)
    is_output = role.kind == "scalar_out"
    dtype, of_what = _dtype(draft, parameter, role)
    if dtype == "None":
        raise Unbindable(f"an override gives {parameter.name} no dtype, and its type tells none")
    given = draft.take(parameter, "Scalar", optional=is_output)
    function = "result" if is_output else "changed" if is_written else "argument"
    code = f"_scalars.{function}({given}, {dtype}, {_place(draft, role) or None})"
    variable = draft.let(parameter.name, code)
    draft.arguments[parameter.name] = f"{variable}.pointer"
    on_the_host = "None to have it returned" if is_output else "A number"
    note = f"{on_the_host}, or a device array{of_what}, as the pointer mode has it."
    if is_written:
        note += " The result is None if an array was given."
        draft.give(parameter, Result(f"{variable}.number()", "Any"))
    draft.notes[parameter.name] = note


def _place(draft: Draft, role: Role) -> str:
    """Code that is true if the library takes the pointer for the device's."""
    if role.follows:
        return f"not _kept.is_for_host({draft.user(role.follows)})"
    if role.on_device:
        return draft.shared("on_device", f"bool({draft.evaluate(role.on_device)})")
    return ""


def _dtype(draft: Draft, parameter: Parameter, role: Role) -> tuple[str, str]:
    """Code for the name of the elements' type, and words for the docstring."""
    if role.dtype:
        code = _looked_up(draft, role.dtype)
        if role.complex_if:
            code = f"_scalars.complex_if({code}, {_looked_up(draft, role.complex_if)})"
        teller = f"``{role.dtype}``" if role.dtype in draft.parameters else "the library"
        return code, f" of the type that {teller} tells"
    dtype = dtype_of(draft.target(parameter.type), draft.scope)
    if dtype is None:
        return "None", ""
    return f'"{dtype}"', " of 64-bit addresses" if dtype == ADDRESSES else f" of {dtype}"


def _looked_up(draft: Draft, expression: str) -> str:
    if teller := draft.parameters.get(expression):
        if not isinstance(enum := draft.scope.declaration(teller.type), Enum):
            raise Unbindable(f"an override takes {spell(teller.type)} for an enum")
        member = f"{draft.types.name(enum.name)}({draft.variable(teller.name)})"
    else:
        member = draft.evaluate(expression)
    return draft.shared(
        f"{teller.name}_name" if teller else "dtype", f"_library.dtypes.get({member}.name)"
    )
