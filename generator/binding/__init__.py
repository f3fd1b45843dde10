"""Decides what each declaration of a header becomes in Python. Rendering only spells it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

from generator.binding.accelerated import decorator
from generator.binding.bound import PACKAGE, Bound, Definition
from generator.binding.callbacks import CallbackType, callback_type
from generator.binding.dating import Dates, split_version
from generator.binding.enums import EnumClass, enum_class
from generator.binding.python_types import PythonTypes
from generator.binding.status import status_of
from generator.binding.structs import struct_class
from generator.binding.values import Values, ValueTable
from generator.binding.wrappers import Wrapper, wrap
from generator.docs import Documentation
from generator.library import Library
from generator.model import (
    Alias,
    Array,
    Callback,
    Constant,
    Declaration,
    Enum,
    Function,
    Handle,
    Header,
    Skipped,
)
from generator.names import python_name
from generator.patterns import any_matches
from generator.roles import Planner
from generator.scope import Unbindable
from generator.unit import Unit

__all__ = ["PACKAGE", "Bound", "Definition", "Wrapper", "bind"]


def bind(
    library: Library, header: Header, unit: Unit, dates: Dates, used: tuple[Bound, ...] = ()
) -> Bound:
    return _Binder(library, header, unit, dates, used).bind()


class _Binder:
    def __init__(
        self, library: Library, header: Header, unit: Unit, dates: Dates, used: tuple[Bound, ...]
    ) -> None:
        self._library, self._header, self._dates = library, header, dates
        self._unit, self._used = unit, used
        self._types = PythonTypes(header, (each.types for each in used))
        self._status = status_of(library, self._types.scope)
        package = f"{PACKAGE}.{library.name}"
        self._docs = Documentation(unit.text, header, package, library.group_prefix)
        self._planner = Planner(header, library, self._types.scope, self._docs.comment)
        self._skipped = list(header.skipped)

    def bind(self) -> Bound:
        header, types, docs = self._header, self._types, self._docs
        wrappers = tuple(self._wrappers(header.functions))
        bound = {each.plan.function.name for each in wrappers}
        records = (each for each in header.records if each.name not in types.anonymous)
        numbers = {c.name: c.value for c in header.constants if isinstance(c.value, int)}
        return Bound(
            self._library,
            header,
            self._unit,
            self._used,
            self._status,
            docs,
            types,
            self._planner.overrides,
            wrappers,
            older_wrappers=tuple(self._older_wrappers()),
            renames=tuple(each for each in header.renames if each.function in bound),
            enums=tuple(map(self._enum, header.enums)),
            structs=tuple(
                struct_class(each, types, self._library, docs, numbers, header.initializers)
                for each in records
            ),
            callbacks=tuple(map(self._callback, header.callbacks)),
            handles=tuple(map(self._handle, header.handles)),
            aliases=tuple(filter(None, map(self._alias, header.aliases))),
            constants=tuple(self._define(each, self._value(each)) for each in header.constants),
            value_tables=tuple(self._value_tables(wrappers)),
            options=docs.options(self._library.options_page or ""),
            skipped=tuple(sorted(self._skipped, key=lambda each: each.line)),
        )

    def _enum(self, enum: Enum) -> EnumClass:
        is_status = self._status is not None and enum is self._status.enum
        descriptions = self._header.descriptions if is_status else None
        return enum_class(enum, self._types, self._library, self._docs, descriptions)

    def _callback(self, callback: Callback) -> CallbackType:
        is_plain = any_matches(self._library.plain_callbacks, callback.name)
        docstring = self._docs.docstring(callback)
        return callback_type(callback, self._types, docstring, is_plain=is_plain)

    def _wrap(self, function: Function, described_as: Function) -> Wrapper:
        plan = self._planner.plan(function, self._docs.comment(described_as))
        since = self._dates.since(function.symbol)
        wrapper = wrap(plan, self._types, self._library, self._status, since)
        return replace(wrapper, decorator=decorator(plan, self._types, self._status))

    def _wrappers(self, functions: Iterable[Function]) -> Iterator[Wrapper]:
        for function in functions:
            try:
                wrapper = self._wrap(function, function)
            except Unbindable as why:
                self._skipped.append(
                    Skipped(name=function.name, line=function.line, reason=str(why))
                )
            else:
                text = self._docs.function_docstring(
                    function, wrapper.call, pages=wrapper.plan.pages
                )
                yield replace(wrapper, docstring=text)

    def _older_wrappers(self) -> Iterator[Wrapper]:
        current = {function.name: function for function in self._header.functions}
        for function in self._header.older_functions:
            name, _ = split_version(function.symbol)
            docstring = f"``{name}`` as the symbol ``{function.symbol}`` has it."
            yield replace(self._wrap(function, current.get(name, function)), docstring=docstring)

    def _define(self, declaration: Declaration, code: str) -> Definition:
        name, docstring = python_name(declaration.name), self._docs.docstring(declaration)
        return Definition(declaration, name, code, docstring)

    def _handle(self, handle: Handle) -> Definition:
        accepts = "".join(f'"{other}",' for other in self._library.accepts.get(handle.name, ()))
        protocol = self._library.protocols.get(handle.name)
        return replace(self._define(handle, accepts), protocol=protocol)

    def _alias(self, alias: Alias) -> Definition | None:
        scope, types = self._types.scope, self._types
        if scope.builtin(alias.target) == "void":
            return None
        target = scope.declaration(alias.target)
        if target and types.name(target.name) == alias.name:
            # The class has taken the alias's name, so its own name becomes the alias.
            return Definition(alias, target.name, alias.name, f"The same as ``{alias.name}``.")
        resolved = scope.resolve(alias.target)
        if isinstance(target, Callback):
            return replace(self._define(alias, types.of(resolved).accepts), is_of_callback=True)
        return self._define(
            alias, "Any" if isinstance(resolved, Array) else types.of(resolved).gives
        )

    def _value(self, constant: Constant) -> str:
        value = constant.value
        if isinstance(value, float) and not math.isfinite(value):
            return f'float("{value}")'
        owner = self._types.scope.declaration_of(constant.type or "")
        return f"{self._types.name(owner.name)}({value!r})" if owner else repr(value)

    def _value_tables(self, wrappers: Iterable[Wrapper]) -> Iterator[ValueTable]:
        values = Values(self._types, self._library, self._docs)
        for name, is_for_options in sorted({use for each in wrappers for use in each.value_enums}):
            if isinstance(enum := self._types.scope.types[name], Enum):
                yield values.options(enum) if is_for_options else values.attributes(enum)
