"""What each C type becomes: its class, its annotations, and the code that converts it."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

from generator.layout import Layouts
from generator.model import Alias, Array, Callback, CType, Enum, Handle, Header, Named, Record
from generator.names import python_name, unversioned
from generator.scope import UNSIGNED, Number, Scope, Unbindable, base_name, spell, storage


@dataclass(frozen=True)
class PythonType:
    """Each field but the annotations is Python code, with ``{}`` for the value."""

    accepts: str
    """The annotation of an argument."""
    gives: str
    """The annotation of a result."""
    kind: str
    """The runtime's ``Kind``, which reads and writes it in memory."""
    to_c: str = ""
    """With ``{name}`` for the name that an error shows."""
    from_c: str = ""


class PythonTypes:
    def __init__(self, header: Header, used: Iterable[PythonTypes] = ()) -> None:
        self.scope = Scope(header)
        self.layouts = Layouts(self.scope)
        self.anonymous = {
            inner.name
            for record in self.scope.types.values()
            if isinstance(record, Record)
            for field in record.fields
            if (inner := self.scope.anonymous_member(field))
        }
        """The records whose fields belong to the record around them."""
        self._class_names: dict[str, str] = self._name_classes(header)
        for other in used:
            self._class_names |= other._class_names

    def name(self, c_name: str) -> str:
        """What a declared type is called in Python."""
        return self._class_names.get(c_name) or python_name(c_name)

    def needs(self, ctypes: Iterable[CType]) -> frozenset[str]:
        """The names that the code and annotations for these types use, pointers' targets too."""
        names, pending = set(), list(ctypes)
        while pending:
            ctype = Named(base_name(pending.pop()))
            match self.scope.types.get(ctype.name):
                case Alias(target=target) if not self.scope.is_id(ctype):
                    pending.append(target)
                case Callback():
                    names |= {self.name(ctype.name), callback_kind(self.name(ctype.name))}
                case Alias() | Enum() | Handle() | Record():
                    names.add(self.name(ctype.name))
        return frozenset(names)

    def _name_classes(self, header: Header) -> dict[str, str]:
        """``X_v2`` is called ``X`` where the header says that they are the same."""
        own = {record.name for record in header.records}
        names = {
            alias.target.name: alias.name
            for alias in header.aliases
            if isinstance(alias.target, Named)
            and alias.target.name in own
            and unversioned(alias.target.name) == alias.name
        }
        for outer in reversed(header.records):
            members = [] if outer.name in self.anonymous else self.scope.members(outer)
            for member in members:
                inner = self.scope.declaration(self.innermost(member.type))
                pattern = rf"{outer.name}(_\d+)*_{member.name}"
                if isinstance(inner, Record) and re.fullmatch(pattern, inner.name):
                    name = f"{names.get(outer.name, outer.name)}_{member.name}"
                    if name not in self.scope.types:
                        names[inner.name] = name
        return names

    def innermost(self, ctype: CType) -> CType:
        """What an array of any rank is made of."""
        while isinstance(resolved := self.scope.resolve(ctype), Array):
            ctype = resolved.element
        return ctype

    def of(self, ctype: CType) -> PythonType:
        resolved, declaration = self.scope.resolve(ctype), self.scope.declaration(ctype)
        if isinstance(resolved, Array):
            return self._array(resolved)
        if target := self.scope.target(ctype):
            return self._pointer(target)
        if declaration and not isinstance(declaration, Alias):
            return self._declared(declaration)
        if (number := self.scope.number(ctype)) is None:
            raise Unbindable(f"{spell(ctype)} has no values")
        if self.scope.builtin(ctype) == "_Bool":
            return PythonType(
                "bool", "bool", "_kinds.BOOLEAN", "_check.boolean({}, {name})", "bool({})"
            )
        kind = _kind_of(number)
        if number.floating:
            return PythonType("float", "float", kind, "_check.real({}, {name})", "float({})")
        check = _check_of(number)
        if isinstance(ctype, Named) and self.scope.is_id(ctype):
            name = self.name(ctype.name)
            fits = "" if check == "_check.uint64" else f", {check}"
            to_c = f"_check.identifier({{}}, {{name}}{fits})"
            return PythonType(f"Like[{name}]", name, f"_kinds.identifier({kind})", to_c, "int({})")
        return PythonType("int", "int", kind, check + "({}, {name})", "int({})")

    def _declared(self, declaration: Callback | Enum | Handle | Record) -> PythonType:
        name = self.name(declaration.name)
        match declaration:
            case Handle():
                to_c = f"_check.handle({{}}, {name}, {{name}})"
                return PythonType(
                    f"Like[{name}]", name, f"_kinds.handle({name})", to_c, name + "({})"
                )
            case Enum():
                number = storage(declaration)
                is_usual = number == UNSIGNED
                kind = f"_kinds.enum({name}{'' if is_usual else f', {_kind_of(number)}'})"
                fits = "" if is_usual else f", {_check_of(number)}"
                to_c = f"_check.enum({{}}, {name}, {{name}}{fits})"
                return PythonType(f"{name} | int", name, kind, to_c, name + "({})")
            case Record():
                return PythonType(name, name, f"{name}._kind")
            case Callback():
                return PythonType(
                    name, "int", callback_kind(name), from_c="_storage.address_of({})"
                )

    def _array(self, array: Array) -> PythonType:
        if self.scope.builtin(array.element) in ("char", "unsigned char"):
            return PythonType("bytes", "bytes", f"_kinds.Bytes({array.length})")
        item = self.of(array.element)
        kind = f"_kinds.Fixed({item.kind}, {array.length})"
        return PythonType(f"Iterable[{item.accepts}]", f"MutableSequence[{item.gives}]", kind)

    def _pointer(self, target: CType) -> PythonType:
        is_const = self.scope.is_const(target)
        if self.scope.builtin(target) == "char" and is_const:
            return PythonType("Text", "str", "_pointers.STRING", from_c="_pointers.read_text({})")
        kind = "_pointers.ADDRESS" if is_const else "_pointers.WRITABLE_ADDRESS"
        return PythonType("Memory", "int", kind, from_c="_storage.address_of({})")


def callback_kind(name: str) -> str:
    """The variable that holds the runtime's side of a callback type."""
    return f"_{name}_kind"


def _kind_of(number: Number) -> str:
    return f"_kinds.{number.name.upper()}"


def _check_of(number: Number) -> str:
    return f"_check.{number.name}"
