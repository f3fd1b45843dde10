"""A function pointer type as a Python callable, and how each of its arguments is read."""

from __future__ import annotations

from dataclasses import dataclass

from generator.binding.python_types import PythonTypes, callback_kind
from generator.model import Callback, CType, Record


@dataclass(frozen=True)
class CallbackType:
    declaration: Callback
    name: str
    parameters: tuple[str, ...]
    """The annotation of each argument that Python gets."""
    returns: str
    readers: tuple[str, ...]
    """Code for each C parameter: a function of its value, or None if Python does not get it."""
    docstring: str

    @property
    def kind(self) -> str:
        return callback_kind(self.name)

    @property
    def annotation(self) -> str:
        return f"Callable[[{', '.join(self.parameters)}], {self.returns}]"


def callback_type(
    callback: Callback, types: PythonTypes, docstring: str, *, is_plain: bool = False
) -> CallbackType:
    """The first ``void *`` is the user's data, which a closure makes needless."""
    scope = types.scope
    targets = [scope.item(parameter.type) for parameter in callback.parameters]
    untyped = [i for i, each in enumerate(targets) if each and scope.builtin(each) == "void"]
    dropped = [] if is_plain else untyped if len(untyped) == len(targets) else untyped[:1]
    arguments = [
        None if index in dropped else _argument(parameter.type, types, is_plain)
        for index, parameter in enumerate(callback.parameters)
    ]
    number = scope.number(callback.result)
    return CallbackType(
        callback,
        types.name(callback.name),
        tuple(argument[0] for argument in arguments if argument),
        "object" if number is None else "float" if number.floating else "int | None",
        tuple(argument[1] if argument else "None" for argument in arguments),
        docstring,
    )


def _argument(ctype: CType, types: PythonTypes, is_plain: bool) -> tuple[str, str]:
    """Its annotation and its reader."""
    if (target := types.scope.item(ctype)) is None:
        python = types.of(ctype)
        return python.gives, python.from_c.removesuffix("({})")
    if isinstance(types.scope.declaration(target), Record):
        struct = types.of(target)
        return f"{struct.gives} | None", f"_callbacks.struct_copy(lambda: {struct.kind})"
    if types.scope.builtin(target) == "char" and not is_plain:
        return "str", "_pointers.read_text"
    return "int", "_storage.address_of"
