"""Collects a header's types, functions and constants, and what had to be skipped."""

from __future__ import annotations

import functools
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TypeVar

from pycparser import c_ast

from generator.library import Library
from generator.model import (
    Alias,
    Callback,
    Constant,
    Enum,
    Function,
    Handle,
    Header,
    Named,
    Record,
    Rename,
    Skipped,
)
from generator.parse import inline
from generator.parse.statements import Parser, Statement, split
from generator.parse.types import TypeReader, line_of, tag_names
from generator.patterns import any_matches
from generator.preprocess import Macro, Preprocessed
from generator.scope import Unbindable, parts_of
from generator.unit import Unit

_T = TypeVar("_T")
_NO_VALUE = re.compile(r"(?:__attribute__\s*\(\(.*\)\))?")
_STRINGS = re.compile(r'(?:"(?:[^"\\]|\\.)*"\s*)+')


def read_header(
    unit: Unit, source: Preprocessed, library: Library, used: Sequence[Header]
) -> Header:
    reader = _Reader(unit, source, library, used)
    reader.read_statements(split(unit, source.tokens))
    functions = reader.functions()
    renames = reader.renames(functions)
    older_functions = reader.older_functions(library.older_symbols, functions)
    initializers = reader.initializers(library.initializers.values())
    constants = reader.constants({*initializers, *(each.name for each in (*functions, *renames))})
    needed = reader.needed((*functions, *older_functions), constants)
    types = [each for name, each in reader.types.scope.types.items() if name in needed]

    def declared(kind: type[_T]) -> tuple[_T, ...]:
        return tuple(it for it in types if it.name not in reader.given and isinstance(it, kind))

    return Header(
        name=unit.own[0],
        files=unit.own,
        unread=source.unread,
        functions=functions,
        renames=renames,
        older_functions=older_functions,
        callbacks=declared(Callback),
        enums=declared(Enum),
        records=declared(Record),
        handles=declared(Handle),
        aliases=declared(Alias),
        constants=constants,
        skipped=tuple(sorted(reader.skipped.values(), key=lambda each: each.line)),
        borrowed=tuple(each for each in types if each.name in reader.given),
        tags={tag: name for tag, name in reader.tags.items() if name in needed},
        descriptions=reader.descriptions(library.describe_status),
        initializers=initializers,
    )


class _Reader:
    def __init__(
        self, unit: Unit, source: Preprocessed, library: Library, used: Sequence[Header]
    ) -> None:
        self.skipped: dict[str, Skipped] = {}
        self.given = {each.name: each for header in used for each in header.types}
        self.tags = {tag: name for header in used for tag, name in header.tags.items()}
        self.types = TypeReader({}, frozenset(), {}, ())
        self._unit, self._source, self._handles = unit, source, library.handles
        self._never_bound = library.never_bound
        self._parser = Parser(self.given)
        self._nodes: list[c_ast.Node] = []

    @contextmanager
    def _skipping(self, name: str, line: int) -> Iterator[None]:
        try:
            yield
        except (Unbindable, RecursionError) as error:
            reason = str(error) if isinstance(error, Unbindable) else "it is nested too deeply"
            if self._unit.is_own(line):
                self.skipped.setdefault(name, Skipped(name=name, line=line, reason=reason))

    def read_statements(self, statements: Iterable[Statement]) -> None:
        for statement in statements:
            with self._skipping(statement.likely_name, statement.line):
                self._nodes += self._parse(statement)
        self.tags = tag_names(self._nodes) | self.tags
        unusable = frozenset[str]()
        # A struct may be named before it proves unbindable; its users then need a second look.
        while broken := self._read_types(unusable) - unusable:
            unusable |= broken

    def _parse(self, statement: Statement) -> list[c_ast.Node]:
        packs = [None, *(limit for line, limit in self._source.packs if line < statement.line)]
        try:
            return self._parser.parse(statement, packs[-1])
        except Unbindable:
            self._parser.give_up(statement)
            raise

    def _read_types(self, unusable: frozenset[str]) -> set[str]:
        types = self.types = TypeReader(self.tags, unusable, self.given, self._handles)
        for node in self._nodes:
            if isinstance(node, c_ast.Typedef):
                with self._skipping(node.name, line_of(node)):
                    types.typedef(node)
            elif isinstance(node, c_ast.Decl) and not isinstance(node.type, c_ast.FuncDecl):
                with self._skipping(node.name or node.type.name or "enum", line_of(node)):
                    if node.name:
                        raise Unbindable("it is a variable")
                    types.read(node.type)
        return types.promised - types.scope.types.keys()

    def needed(self, functions: Iterable[Function], constants: Iterable[Constant]) -> set[str]:
        """The library's own types, and those of other files that its declarations mention."""
        scope = self.types.scope
        own = [
            n for n, t in scope.types.items() if n not in self.given and self._unit.is_own(t.line)
        ]
        named = map(Named, (*own, *(each.type for each in constants if each.type)))
        return scope.reachable([*named, *(part for each in functions for part in parts_of(each))])

    def functions(self) -> tuple[Function, ...]:
        lines = self._unit.text.split("\n")
        words_on = functools.cache(lambda line: set(re.findall(r"\w+", lines[line - 1])))
        renames: dict[str, list[str]] = {}
        for macro in self._source.macros:
            renames.setdefault(macro.expansion, []).append(macro.name)
        expansions = {macro.name: macro.expansion for macro in self._source.macros}
        functions: dict[str, Function] = {}
        for node in self._nodes:
            declaration = node.decl if isinstance(node, c_ast.FuncDef) else node
            if not isinstance(declaration, c_ast.Decl):
                continue
            if not isinstance(declaration.type, c_ast.FuncDecl) or declaration.name[0] == "_":
                continue
            if not self._unit.is_own(line := line_of(declaration)):
                continue
            written = words_on(line)
            name = next((n for n in renames.get(declaration.name, ()) if n in written), None)
            name = name or declaration.name
            # A macro that comes after a declaration hides it from programs.
            if name not in functions or expansions.get(name) == declaration.name:
                with self._skipping(name, line):
                    function = self._function(node, name, line)
                    if any_matches(self._never_bound, name):
                        raise Unbindable("its library's TOML file leaves it out")
                    functions[name] = function
        return tuple(functions.values())

    def renames(self, functions: Iterable[Function]) -> tuple[Rename, ...]:
        names = {function.name for function in functions}
        by_symbol = {function.symbol: function.name for function in functions}
        by_symbol |= {name: name for name in names}
        return tuple(
            Rename(name=macro.name, line=macro.line, function=by_symbol[macro.expansion])
            for macro in self._source.macros
            if macro.expansion in by_symbol and macro.name not in names and macro.name[0] != "_"
        )

    def descriptions(self, describer: str | None) -> dict[int, str]:
        for node in self._nodes:
            if isinstance(node, c_ast.FuncDef) and node.decl.name == describer:
                with self._skipping(node.decl.name, line_of(node.decl)):
                    return dict(inline.texts_by_case(node, self.types.folder.integer))
        return {}

    def _function(self, node: c_ast.Decl | c_ast.FuncDef, name: str, line: int) -> Function:
        is_inline = isinstance(node, c_ast.FuncDef)
        result, parameters = self.types.signature((node.decl if is_inline else node).type, name)
        passed = [each.name for each in parameters]
        symbol = inline.forwarded_to(node, passed) if is_inline else node.name
        return Function(name=name, line=line, symbol=symbol, result=result, parameters=parameters)

    def older_functions(
        self, symbols: Iterable[str], current: tuple[Function, ...]
    ) -> tuple[Function, ...]:
        """The header keeps their prototypes in a section that only NVIDIA's own build turns on."""
        by_symbol = {function.symbol: function for function in current}
        found = []
        for symbol in symbols:
            matches = re.findall(
                rf"^[ \t]*(\w+) \w+ ({symbol}\([^()]*\);)", self._unit.text, re.MULTILINE
            )
            if symbol in by_symbol:
                found.append(replace(by_symbol[symbol], name=symbol))
            elif matches:
                with self._skipping(symbol, 0):
                    (node,) = self._parser.parse(Statement(" ".join(matches[-1]), 1))
                    found.append(self._function(node, symbol, 0))
        return tuple(found)

    def initializers(self, names: Collection[str]) -> dict[str, tuple[int | float, ...]]:
        found = {}
        for macro in (each for each in self._source.macros if each.name in names):
            with self._skipping(macro.name, macro.line):
                (node,) = self._parser.parse(Statement(f"int __value = {macro.expansion};", 1))
                if not isinstance(node.init, c_ast.InitList):
                    raise Unbindable("it is not a list of values in braces")
                found[macro.name] = tuple(
                    self.types.folder.fold(it).number for it in node.init.exprs
                )
        return found

    def constants(self, functions: set[str]) -> tuple[Constant, ...]:
        constants = [each for each in self.types.loose_enumerators if self._unit.is_own(each.line)]
        types = self.types.scope.types
        enums = (each for each in types.values() if isinstance(each, Enum))
        members = {member.name for enum in enums for member in enum.members}
        taken = functions | members | types.keys() | self.skipped.keys()
        for macro in self._source.macros:
            # One that is empty, or only an attribute, is a means of declaring.
            if macro.name in taken or macro.name[0] == "_" or _NO_VALUE.fullmatch(macro.expansion):
                continue
            if macro.expansion in types:
                target = Named(macro.expansion)
                types[macro.name] = Alias(name=macro.name, line=macro.line, target=target)
            else:
                with self._skipping(macro.name, macro.line):
                    constants.append(self._constant(macro))
        return tuple(constants)

    def _constant(self, macro: Macro) -> Constant:
        if macro.takes_arguments:
            raise Unbindable("it is a macro that takes arguments")
        if _STRINGS.fullmatch(macro.expansion):
            return Constant(name=macro.name, line=macro.line, value=inline.string(macro.expansion))
        value = self.types.folder.fold(self._parser.parse_expression(macro.expansion))
        owner = value.owner if value.owner in self.types.scope.types else None
        return Constant(name=macro.name, line=macro.line, value=value.number, type=owner)
