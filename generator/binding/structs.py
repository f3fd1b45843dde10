"""A struct or union as a class: where each field is, and how it is read and written."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from generator.binding.python_types import PythonTypes
from generator.docs import Documentation
from generator.errors import GeneratorError
from generator.library import Library
from generator.model import Array, Callback, Field, Record
from generator.names import attribute_name, unversioned
from generator.patterns import carry_over, matches

_KERNEL_ARGUMENTS = {
    "kernel_parameters": ("_pointers.KernelParameters", "_pointers.KERNEL_PARAMETERS"),
    "launch_extra": ("_pointers.Memory", "_pointers.LAUNCH_EXTRA"),
}
_POINTER = "_pointers.TypedPointer"
FIELD_ROLES = (*_KERNEL_ARGUMENTS, "text", "bytes", "out")
# What the class body and the runtime's Struct use themselves.
_RESERVED = {
    *("_address", "_alignment", "_buffer", "_fields", "_kind", "_offset", "_pointer", "_size"),
    *("_storage", "_kinds", "_pointers", "_structs", "_presets", "from_bytes"),
}


@dataclass(frozen=True)
class StructField:
    declaration: Field
    name: str
    bit_offset: int
    annotation: str
    kind: str
    docstring: str

    @property
    def offset(self) -> int:
        return self.bit_offset // 8


@dataclass(frozen=True)
class StructClass:
    declaration: Record
    name: str
    size: int
    alignment: int
    fields: tuple[StructField, ...]
    docstring: str
    presets: Mapping[str, int | float]
    """What some fields start with, by name."""
    preset_keys: tuple[tuple[str, str], ...]
    """The pattern and the field of each entry in the TOML file that gave one."""

    @property
    def hides_bytes(self) -> bool:
        """Whether a field has the name of the built-in type."""
        return any(field.name == "bytes" for field in self.fields)


def struct_class(
    record: Record,
    types: PythonTypes,
    library: Library,
    documentation: Documentation,
    constants: Mapping[str, int],
    initializers: Mapping[str, Sequence[int | float]],
) -> StructClass:
    placed = {field.name: (field, bits) for field, bits in _placed(record, 0, types)}
    counts = {
        array: count
        for pattern, table in library.counted_fields.items()
        if matches(pattern, unversioned(record.name))
        for array, count in table.items()
    }
    fields, remarks = [], {}
    for field, bits in placed.values():
        role = _role(record, field, library)
        typed = _typed(field, bits, placed, counts.get(field.name), role, types)
        annotation, kind, remarks[field.name] = typed
        if "bytes" in placed:
            annotation = re.sub(r"\bbytes\b", "builtins.bytes", annotation)
        name = attribute_name(field.name, _RESERVED)
        docstring = documentation.docstring(field, typed.remark)
        fields.append(StructField(field, name, bits, annotation, kind, docstring))
    layout = types.layouts.of_record(record)
    presets = {
        (pattern, field): (value, written)
        for pattern, field, value, written in _presets(record, layout.size, library, constants)
        if field in placed
    }
    by_field = {attribute_name(field, _RESERVED): it for (_, field), it in presets.items()}
    said = ", ".join(f"``{name}`` as ``{written}``" for name, (_, written) in by_field.items())
    remark = f"A new one has {said}." if said else ""
    initial: dict[str, int | float] = {}
    if (macro := library.initializers.get(record.name, "")) in initializers:
        values = zip(fields, initializers[macro], strict=False)
        initial = {field.name: value for field, value in values if value}
        remark = f"A new one starts as ``{macro}`` has it. {remark}".strip()
    docstring = documentation.class_docstring(record, remark, remarks)
    return StructClass(
        record,
        types.name(record.name),
        layout.size,
        layout.alignment,
        tuple(fields),
        docstring or f"A C {'union' if record.is_union else 'struct'}.",
        initial | {name: value for name, (value, _) in by_field.items()},
        tuple(presets),
    )


def _presets(
    record: Record, size: int, library: Library, constants: Mapping[str, int]
) -> Iterator[tuple[str, str, int, str]]:
    """The pattern, the field, its value, and how that is written."""
    for pattern, table in library.presets.items():
        for field, value in table.items() if matches(pattern, record.name) else ():
            if isinstance(value, int):
                yield pattern, field, value, str(value)
            elif value == "sizeof":
                yield pattern, field, size, str(size)
            elif (name := carry_over(pattern, record.name, value)) in constants:
                yield pattern, field, constants[name], name


def _role(record: Record, field: Field, library: Library) -> str | None:
    """Of several that match, the last."""
    found, qualified = None, f"{unversioned(record.name)}.{field.name}"
    for pattern, role in library.field_roles.items():
        if role not in FIELD_ROLES:
            known = ", ".join(FIELD_ROLES)
            raise GeneratorError(f"{library.file}: field_roles.{pattern} must be one of {known}")
        found = role if matches(pattern, qualified if "." in pattern else field.name) else found
    return found


def _placed(record: Record, start: int, types: PythonTypes) -> Iterator[tuple[Field, int]]:
    """Each field that C can name, with its offset in bits."""
    for field, bits in zip(record.fields, types.layouts.of_record(record).bit_offsets, strict=True):
        if inner := types.scope.anonymous_member(field):
            yield from _placed(inner, start + bits, types)
        elif field.name:
            yield field, start + bits


class _Typed(NamedTuple):
    annotation: str
    kind: str
    remark: str = ""
    """What may be assigned, where the annotation cannot say."""


def _typed(
    field: Field,
    bits: int,
    siblings: Mapping[str, tuple[Field, int]],
    count_name: str | None,
    role: str | None,
    types: PythonTypes,
) -> _Typed:
    """A pointer reads as whatever it was given, so its annotation is some alias of ``Any``."""
    python, target = types.of(field.type), types.scope.target(field.type)
    if field.bits is not None:
        return _Typed(python.gives, f"_kinds.Bits({python.kind}, {bits % 8}, {field.bits})")
    if isinstance(types.scope.declaration(field.type), Callback):
        return _Typed(f"{python.accepts} | int", python.kind)
    array = types.scope.resolve(field.type)
    if role == "text" and isinstance(array, Array) and types.scope.builtin(array.element) == "char":
        return _Typed("str", f"_pointers.Characters({array.length})")
    if role == "text" and target and types.scope.builtin(target) == "char":
        return _Typed("str", "_pointers.STRING")
    if target is None or python.gives == "str":
        return _Typed(python.gives, python.kind)
    if types.scope.builtin(target) in ("void", "char"):
        return _Typed("_pointers.Memory", python.kind)
    inner = types.scope.target(target)
    if inner and role in _KERNEL_ARGUMENTS:
        return _Typed(*_KERNEL_ARGUMENTS[role])
    if inner and role == "out" and isinstance(types.scope.declaration(inner), Record):
        struct = types.of(inner)
        remark = (
            f"Set it to True, and after the call it is the library's ``{struct.gives}``, or None."
        )
        return _Typed(_POINTER, f"_pointers.Received(lambda: {struct.kind})", remark)
    item, remark = (
        f"lambda: {types.of(target).kind}",
        f"Its items are ``{types.of(target).gives}``.",
    )
    if count_name and count_name in siblings:
        count, count_bits = siblings[count_name]
        where = f'"{count_name}", {(count_bits - bits) // 8}, {types.of(count.type).kind}'
        remark += f" Assigning a sequence sets ``{count_name}`` to its length."
        return _Typed(_POINTER, f"_pointers.Counted({item}, {where})", remark)
    return _Typed(_POINTER, f"_pointers.To({item})", remark)
