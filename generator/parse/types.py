"""Turns pycparser's type nodes into the model's, declaring the types that they define."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import TypeAlias

from pycparser import c_ast

from generator.layout import Layouts
from generator.model import (
    Alias,
    Array,
    Callback,
    Constant,
    CType,
    Enum,
    Enumerator,
    Field,
    Handle,
    Named,
    Parameter,
    Pointer,
    Record,
    TypeDeclaration,
)
from generator.parse.attributes import ALIGNED, PACK, PACKED
from generator.parse.expressions import Folder, Value, narrowest
from generator.scope import NUMBERS, VOID, Scope, Unbindable

_MAX_SIZE = 2**31
_Tagged: TypeAlias = c_ast.Struct | c_ast.Union | c_ast.Enum


def tag_names(nodes: list[c_ast.Node]) -> dict[str, str]:
    """The name for each tag that has a body: its first typedef, wherever that stands."""
    defined = {node.name for top in nodes for node in _walk(top) if _body(node) is not None}
    names = {tag: tag for tag in defined if tag}
    for node in reversed(nodes):
        if isinstance(node, c_ast.Typedef) and isinstance(node.type, c_ast.TypeDecl):
            inner = node.type.type
            if isinstance(inner, _Tagged) and inner.name in names:
                names[inner.name] = node.name
    return names


class TypeReader:
    """``given`` are other libraries' types. ``handles`` are names for pointers that are opaque."""

    def __init__(
        self,
        tags: Mapping[str, str],
        unusable: frozenset[str],
        given: Mapping[str, TypeDeclaration],
        handles: Collection[str],
    ) -> None:
        self.scope = Scope()
        self.scope.types.update(given)
        self.layouts = Layouts(self.scope)
        self.loose_enumerators: list[Constant] = []
        """The members of enums that have no name."""
        self.promised: set[str] = set()
        """Records that were named before their definition."""
        self._tags = tags
        self._unusable = unusable
        self._given, self._listed_handles = given, handles
        self._handles = {h.tag: h.name for h in given.values() if isinstance(h, Handle) and h.tag}
        self._incomplete: set[str] = set()
        """The typedefs of structs that have no definition."""
        self._function_types: dict[str, c_ast.FuncDecl] = {}
        self._defined: dict[int, CType] = {}
        self._enumerators = {
            member.name: Value(member.value, narrowest(member.value), enum.name)
            for enum in given.values()
            if isinstance(enum, Enum)
            for member in enum.members
        }
        self.folder = Folder(self.scope, self.layouts, self._enumerators, self.read)

    def typedef(self, node: c_ast.Typedef) -> None:
        name, line = node.name, line_of(node)
        if name in self.scope.types or name in NUMBERS:
            return
        if isinstance(node.type, c_ast.FuncDecl):
            self._function_types[name] = node.type
        elif (tag := self._opaque_target(node.type)) and tag not in self._handles:
            self._handles[tag] = name
            self._declare(Handle(name=name, line=line, tag=tag))
        elif name in self._listed_handles and (tag := self._undefined(node.type)):
            # Such a header writes the star each time, as in `FILE *`.
            self._handles[tag.removeprefix("struct ")] = name
            self._incomplete.add(name)
            self._declare(Handle(name=name, line=line, tag=tag.removeprefix("struct ")))
        elif self._is_handle(node):
            self._declare(Handle(name=name, line=line))
        elif (target := self.read(node.type, name)) not in (Named(name), Named(name, const=True)):
            self._declare(Alias(name=name, line=line, target=target))
            if self._undefined(node.type):
                self._incomplete.add(name)

    def _is_handle(self, node: c_ast.Typedef) -> bool:
        if not isinstance(node.type, c_ast.PtrDecl) or isinstance(node.type.type, c_ast.FuncDecl):
            return False
        return node.name in self._listed_handles or self._points_to_incomplete(node.type)

    def _points_to_incomplete(self, node: c_ast.PtrDecl) -> bool:
        return self._undefined(node.type) in self._incomplete

    def _undefined(self, node: c_ast.Node) -> str | None:
        """The name of a struct that has no definition, which only a pointer may lead to."""
        match node:
            case c_ast.TypeDecl(type=c_ast.IdentifierType(names=[name])):
                return name if name in self._incomplete else None
            case c_ast.TypeDecl(type=c_ast.Struct(decls=None) | c_ast.Union(decls=None)):
                return None if node.type.name in self._tags else f"struct {node.type.name}"
        return None

    def _by_value(self, node: c_ast.Node) -> c_ast.Node:
        if name := self._undefined(node):
            raise Unbindable(f"it passes {name} by value, which is undefined or cannot be bound")
        return node

    def read(self, node: c_ast.Node, name: str = "") -> CType:
        """``name`` goes to a struct, enum or callback that is defined here and has none."""
        match node:
            case c_ast.Typename():
                return self.read(node.type, name)
            case c_ast.TypeDecl():
                return replace(self.read(node.type, name), const="const" in node.quals)  # type: ignore[arg-type]
            case c_ast.IdentifierType():
                return self._named(node.names)
            case c_ast.PtrDecl():
                return self._pointer(node, name)
            case c_ast.ArrayDecl() if node.dim is not None:
                length = self.folder.integer(node.dim)
                if not 0 < length < _MAX_SIZE:
                    raise Unbindable(f"it has an array of length {length}")
                return Array(self.read(node.type, f"{name}_item"), length)
            case c_ast.ArrayDecl():
                raise Unbindable("it has an array of no fixed length")
            case c_ast.Struct() | c_ast.Union() | c_ast.Enum():
                return self._tagged(node, name)
        raise Unbindable("it uses a function as a type")

    def signature(self, node: c_ast.FuncDecl, name: str) -> tuple[CType, tuple[Parameter, ...]]:
        parameters = []
        for position, each in enumerate(node.args.params if node.args else (), 1):
            if isinstance(each, c_ast.EllipsisParam):
                raise Unbindable("it takes a variable number of arguments")
            if isinstance(each, c_ast.ID):
                raise Unbindable(f"the type {each.name} is not known")
            own_name = each.name or f"arg{position}"
            ctype = self._parameter_type(self._by_value(each.type), f"{name}_{own_name}")
            if ctype != VOID or len(node.args.params) > 1:
                self.layouts.of(ctype)
                parameters.append(Parameter(own_name, ctype))
        return self.read(self._by_value(node.type), f"{name}_result"), tuple(parameters)

    def _parameter_type(self, node: c_ast.Node, name: str) -> CType:
        if isinstance(node, c_ast.FuncDecl):
            return self._callback(node, name)
        if isinstance(node, c_ast.ArrayDecl) and node.dim is None:
            return Pointer(Array(self.read(node.type, name), 0))
        ctype = self.read(node, name)
        # A pointer to an array keeps the fact that C's decay would lose: here are many values.
        return Pointer(ctype) if isinstance(self.scope.resolve(ctype), Array) else ctype

    def _declare(self, declaration: TypeDeclaration) -> Named:
        if declaration.name in self.scope.types:
            raise Unbindable(f"the name {declaration.name} is taken")
        self.scope.types[declaration.name] = declaration
        return Named(declaration.name)

    def _named(self, words: list[str]) -> Named:
        core = [word for word in words if word not in ("signed", "unsigned", "int")] or ["int"]
        if "unsigned" in words or ("signed" in words and core == ["char"]):
            core.insert(0, "unsigned" if "unsigned" in words else "signed")
        name = " ".join(core)
        if (
            name in NUMBERS
            or name == VOID.name
            or name in self.scope.types
            or name in self.promised
        ):
            return Named(name)
        raise Unbindable(f"it uses {name}, which cannot be bound")

    def _pointer(self, node: c_ast.PtrDecl, name: str) -> CType:
        if isinstance(node.type, c_ast.FuncDecl):
            return self._callback(node.type, name)
        if isinstance(inner := getattr(node.type, "type", None), c_ast.IdentifierType) and (
            function := self._function_types.get(inner.names[0])
        ):
            known = inner.names[0] in self.scope.types
            return Named(inner.names[0]) if known else self._callback(function, inner.names[0])
        if handle := self._handles.get(self._opaque_target(node) or ""):
            return Named(handle)
        if isinstance(self.scope.types.get(opaque := self._undefined(node.type) or ""), Handle):
            return Named(opaque)
        return Pointer(self.read(node.type, f"{name}_target"), const="const" in node.quals)

    def _opaque_target(self, node: c_ast.Node) -> str | None:
        """The tag, if ``node`` points to a struct that the header never defines."""
        if isinstance(node, c_ast.PtrDecl) and isinstance(node.type, c_ast.TypeDecl):
            inner = node.type.type
            if isinstance(inner, c_ast.Struct | c_ast.Union) and inner.name not in self._tags:
                return str(inner.name) if inner.name else None
        return None

    def _callback(self, node: c_ast.FuncDecl, name: str) -> Named:
        result, parameters = self.signature(node, name)
        for ctype in (result, *(parameter.type for parameter in parameters)):
            if isinstance(self.scope.declaration(ctype), Record):
                raise Unbindable("it is a callback that passes a struct by value")
        line = line_of(node)
        return self._declare(Callback(name=name, line=line, result=result, parameters=parameters))

    def _tagged(self, node: _Tagged, name: str) -> CType:
        name = self._tags.get(node.name, name)
        if name in self._unusable:
            raise Unbindable(f"it uses {name}, which cannot be bound")
        if node.name in self._tags and name in self._given:
            return Named(name)
        if _body(node) is None:
            if node.name not in self._tags and isinstance(node, c_ast.Enum):
                raise Unbindable(f"it uses enum {node.name}, which is undefined or cannot be bound")
            if node.name not in self._tags:
                return VOID
            self.promised.add(name)
            return Named(name)
        # `struct {...} a, b;` shows the same node once for each name.
        if id(node) not in self._defined:
            is_enum = isinstance(node, c_ast.Enum)
            self._defined[id(node)] = (
                self._enum(node, name) if is_enum else self._record(node, name)
            )
        return self._defined[id(node)]

    def _enum(self, node: c_ast.Enum, name: str) -> Named:
        members, value = [], -1
        for each in node.values.enumerators:
            value = value + 1 if each.value is None else self.folder.integer(each.value)
            if each.name in self._enumerators:
                raise Unbindable(f"the name {each.name} is taken")
            self._enumerators[each.name] = Value(value, narrowest(value), name or None)
            members.append(Enumerator(name=each.name, line=each.coord.line, value=value))
        if name:
            return self._declare(Enum(name=name, line=node.coord.line, members=tuple(members)))
        self.loose_enumerators += [
            Constant(name=m.name, line=m.line, value=m.value) for m in members
        ]
        return Named("int")

    def _record(self, node: c_ast.Struct | c_ast.Union, name: str, outer: str = "") -> Named:
        members = [each for each in node.decls if isinstance(each, c_ast.Decl)]
        marks = {each.name: each for each in members if each.name in (ALIGNED, PACK, PACKED)}
        fields = tuple(
            self._field(each, outer or name, f"{name}_{position}")
            for position, each in enumerate(each for each in members if each.name not in marks)
        )
        alignments = (self._field(it, "", "").alignment for it in members if it.name == ALIGNED)
        record = Record(
            name=name,
            line=node.coord.line,
            is_union=isinstance(node, c_ast.Union),
            fields=fields,
            alignment=max(filter(None, alignments), default=None),
            is_packed=PACKED in marks,
            pack=self.folder.integer(marks[PACK].type.dim) if PACK in marks else None,
        )
        if not name or not 0 < self.layouts.of_record(record).size < _MAX_SIZE:
            raise Unbindable("it is a struct with no name, no content or a size over 2 GiB")
        return self._declare(record)

    def _field(self, node: c_ast.Decl, outer: str, anonymous_name: str) -> Field:
        if isinstance(node.type, c_ast.Struct | c_ast.Union):
            if node.type.name:
                raise Unbindable("it has a member with a tag and no name")
            ctype: CType = self._record(node.type, anonymous_name, outer)
        else:
            ctype = self.read(node.type, f"{outer}_{node.name}")
        alignments = [self._alignment(each.alignment) for each in node.align or ()]
        return Field(
            name=node.name or "",
            line=line_of(node),
            type=ctype,
            bits=None if node.bitsize is None else self.folder.integer(node.bitsize),
            alignment=max(alignments, default=None),
        )

    def _alignment(self, node: c_ast.Node) -> int:
        if isinstance(node, c_ast.Typename):
            return self.layouts.of(self.read(node)).alignment
        return self.folder.integer(node)


def line_of(node: c_ast.Node) -> int:
    """Where the declared name stands."""
    inner = node
    while not isinstance(inner, c_ast.TypeDecl | _Tagged):
        inner = inner.type
    coord = inner.coord or node.coord
    return int(coord.line) if coord else 0


def _body(node: c_ast.Node) -> object:
    if isinstance(node, c_ast.Enum):
        return node.values
    return node.decls if isinstance(node, c_ast.Struct | c_ast.Union) else None


def _walk(top: c_ast.Node) -> Iterator[c_ast.Node]:
    pending = [top]
    while pending:
        node = pending.pop()
        yield node
        pending.extend(node)
