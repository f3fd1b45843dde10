"""What a parameter is for. docs/overrides.md describes each role and each key."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from generator.errors import GeneratorError
from generator.model import CType
from generator.scope import Scope

KEYS = {
    "value": (),
    "fixed": ("equals",),
    "text": ("optional", "kept_by"),
    "in": ("optional", "kept_by"),
    "inout": ("optional", "returned"),
    "array": ("optional", "count", "length", "updated", "returned"),
    "image": ("count", "kept_by"),
    "memory": ("length", "read_only", "kept_by", "buffer_only"),
    "address": (),
    "device": ("dtype", "length", "read_only", "on_device", "follows", "buffer_only"),
    "scalar": ("dtype", "complex_if", "on_device", "read_only"),
    "scalar_out": ("dtype", "complex_if", "on_device"),
    "attribute_in": ("key", "count", "by_value"),
    "options": ("values", "count", "kept_by"),
    "kernel_parameters": (),
    "launch_extra": (),
    "callback": ("optional", "user_data", "lives", "repeats", "kept_by"),
    "capacity": ("required",),
    "raw": (),
    "out": ("on_failure", "type", "for_host", "written_later"),
    "array_out": ("count", "length", "optional", "padding"),
    "text_out": ("count", "length", "on_failure"),
    "bytes_out": ("count", "length", "terminated", "terminated_if_text"),
    "borrowed": ("count",),
    "attribute_out": ("key", "count", "written"),
    "attributes_out": ("key", "values"),
}
"""The keys that each role may have."""
_REQUIRED: dict[str, list[tuple[str, ...]]] = {
    "fixed": [("equals",)],
    "array": [("count", "length")],
    "attribute_in": [("key",)],
    "options": [("values",), ("count",)],
    "array_out": [("count", "length")],
    "text_out": [("length",)],
    "bytes_out": [("length",)],
    "borrowed": [("count",)],
    "attribute_out": [("key",)],
    "attributes_out": [("key",)],
}
UNKNOWN_LENGTH = "(how many)"
"""What the report puts where a person must find the length out."""
_CHOICES = {"lives": ("call", "once", "queued", "forever"), "on_failure": ("also", "only")}
_EXPRESSIONS = ("length", "repeats", "equals", "padding", "dtype", "complex_if", "on_device")
_NAME = re.compile(r"\b(?!(?:if|else|or|and|not|in|False)\b)[A-Za-z_]\w*")


@dataclass(frozen=True)
class Role:
    kind: str
    optional: bool = False
    count: str | None = None
    """The parameter that tells the library how many items there are."""
    length: str | None = None
    """How many items there must be, as a Python expression."""
    equals: str | None = None
    padding: str | None = None
    type: str | None = None
    key: str | None = None
    values: str | None = None
    user_data: str | None = None
    lives: str = "forever"
    repeats: str | None = None
    kept_by: str | None = None
    on_failure: str | None = None
    dtype: str | None = None
    complex_if: str | None = None
    on_device: str | None = None
    follows: str | None = None
    written: str | None = None
    for_host: bool = False
    written_later: bool = False
    updated: bool = False
    read_only: bool = False
    by_value: bool = False
    terminated: bool = False
    terminated_if_text: bool = False
    returned: bool = False
    required: bool = False
    buffer_only: bool = False
    reason: str = ""
    """Why the parameter is raw."""

    @property
    def implies(self) -> list[str]:
        """The parameters that the wrapper fills in on this one's behalf."""
        return [name for name in (self.count, self.values, self.user_data, self.written) if name]

    @property
    def parameters(self) -> list[str]:
        """Those of its `mentions` that can only be parameters."""
        return [*self.implies, *filter(None, (self.key, self.kept_by, self.follows))]

    @property
    def mentions(self) -> list[str]:
        """Every parameter, function and constant that this role cannot do without."""
        others: tuple[str | None, ...]
        others = (self.key, self.kept_by, self.length, self.repeats, self.equals, self.padding)
        others += (self.dtype, self.complex_if, self.on_device, self.follows)
        return [*self.implies, *(name for each in others for name in names_in(each))]

    def may_write(self, target: CType, scope: Scope) -> bool:
        """Whether the library may write to the ``target`` that the parameter points to."""
        return not self.read_only and not scope.is_const(target)


IMPLIED = Role("implied")


def names_in(expression: str | None) -> list[str]:
    return _NAME.findall(expression or "")


def rename(expression: str, spellings: Mapping[str, str]) -> str:
    return _NAME.sub(lambda name: spellings.get(name[0], name[0]), expression)


def read_role(written: Any, where: str) -> Role:
    """A role as a TOML file has it: its name alone, or a table with the name under ``role``."""
    keys = dict(written) if isinstance(written, Mapping) else {"role": written}
    kind = keys.pop("role", None)
    if not isinstance(kind, str) or kind not in KEYS:
        raise GeneratorError(f"{where}: unknown role {kind!r}. The roles are {', '.join(KEYS)}.")
    switches = {each.name for each in fields(Role) if each.default is False}
    for key, value in keys.items():
        if key not in KEYS[kind]:
            known = ", ".join(KEYS[kind]) or "none"
            raise GeneratorError(f"{where}: the role {kind} has no key {key!r}. Its keys: {known}.")
        if not isinstance(value, bool if key in switches else str):
            expected = "true or false" if key in switches else "a string"
            raise GeneratorError(f"{where}: {key} must be {expected}, not {value!r}")
        if value == "":
            raise GeneratorError(f"{where}: {key} is empty")
        if key == "count" and not str(value).isidentifier():
            advice = " For a number or an expression, use length." * ("length" in KEYS[kind])
            raise GeneratorError(f"{where}: count must name a parameter, not {value!r}.{advice}")
        if value not in _CHOICES.get(key, [value]):
            raise GeneratorError(f"{where}: {key} must be one of {', '.join(_CHOICES[key])}")
        if key in _EXPRESSIONS:
            check_expression(str(value), f"{where}: {key}")
    for alternatives in _REQUIRED.get(kind, ()):
        if not keys.keys() & set(alternatives):
            raise GeneratorError(f"{where}: the role {kind} needs {' or '.join(alternatives)}")
    return Role(kind, **keys)


def check_expression(expression: str, where: str) -> None:
    if expression == UNKNOWN_LENGTH:
        raise GeneratorError(f"{where} is still {expression!r}. Put in what the header says.")
    try:
        compile(expression, where, "eval")
    except SyntaxError:
        raise GeneratorError(f"{where} is not a Python expression: {expression!r}") from None
