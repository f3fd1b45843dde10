"""Turn the debug information of a struct into its fields.

That information has each member's name and place, but is vague about any type that is not a number
or a pointer to one: it omits namespaces, alignments and the sign of an enum. For those members we
note a question to the compiler, and use its answer if there is one already.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from cudajit._compiler.signatures import demangle, probe
from cudajit._compiler.signatures.dwarf import Attribute, Entry, Tag
from cudajit._types import views
from cudajit._types.signature import POINTER_SIZE, CType, Field

Path = tuple[str, ...]
"""A struct's spelling, and then C++ for each step from a type `_T` to the type of a member."""

_STRUCTS = (Tag.STRUCT, Tag.CLASS, Tag.UNION)
_MARKS: dict[int, str] = {Tag.POINTER: "*", Tag.REFERENCE: "&", Tag.RVALUE_REFERENCE: "&&"}
_ALIASES = (Tag.TYPEDEF, Tag.CONST, Tag.VOLATILE, Tag.RESTRICT)
_SIGNED_ENCODINGS = (5, 6)
_VOID = CType("void", "opaque", 0, 0)
_BASE = re.compile(r"__b_(\d|N)")
_VIEW = re.compile(r"[\w:]*span<")
_TABLE_POINTER = "__vptr"
_ELEMENT = "typename _T::element_type"


class Answer(NamedTuple):
    """A type as the compiler's front end knows it, and the debug information of its core."""

    type: CType
    core: Entry | None


class _Member(NamedTuple):
    name: str
    type: Entry | None
    first_bit: int
    bits: int | None
    owner: Entry  # the class that declares it


class Layouts:
    """Reads fields, given the `answers` so far. `questions` gathers the paths that lack one."""

    def __init__(self, answers: dict[Path, Answer]) -> None:
        self._answers = answers
        self.questions: dict[Path, None] = {}

    def with_fields(self, ctype: CType, entry: Entry | None, path: Path, depth: int = 0) -> CType:
        """Give fields to the struct at the core of a type. `depth` counts pointer fields passed."""
        if ctype.element:
            depth += ctype.kind == "pointer" and len(path) > 1
            return replace(ctype, element=self.with_fields(ctype.element, entry, path, depth))
        core = _core(entry)
        if ctype.kind != "struct" or ctype.dtype or not core or core.size != ctype.size:
            return ctype
        if depth > 1:  # or a linked list would have no end
            return ctype
        if _VIEW.match(_name(core)) and (fields := self._view(ctype, core, path, depth)):
            return replace(ctype, fields=fields)
        members = list(_members(core))
        if any(member.name.startswith(_TABLE_POINTER) for member in members):
            return ctype  # only device code can make a class with virtual functions or bases
        return replace(ctype, fields=tuple(self._fields(members, path, depth)))

    def _fields(self, members: list[_Member], path: Path, depth: int) -> Iterator[Field]:
        for name, (_, entry, first_bit, bits, _) in zip(_names(members), members, strict=True):
            step = f"decltype(__p->{name})" if name.isidentifier() else ""
            ctype = self._type(entry, (*path, step), depth)
            yield Field(name, first_bit // 8, ctype, bits, first_bit % 8)

    def _type(self, entry: Entry | None, path: Path, depth: int) -> CType:
        rough, core = _rough_type(entry), _core(entry)
        if not core or core.tag == Tag.BUILTIN or core.name == "void":
            return rough
        if _library_number(core):
            return rough
        answer = self._answers.get(path)
        if answer and answer.type.size == rough.size:
            return self.with_fields(answer.type, answer.core or core, path, depth)
        is_empty = core.tag in _STRUCTS and core.size and next(_leaves(core), None) is None
        if not is_empty and all(path):
            self.questions[path] = None
        return self.with_fields(rough, core, path, depth)

    def _view(self, ctype: CType, core: Entry, path: Path, depth: int) -> tuple[Field, ...]:
        """Return plain fields in place of the private ones of a span or an mdspan, if it is one."""
        leaves = sorted(_leaves(core), key=lambda leaf: leaf[0])
        pointers = [leaf for leaf in leaves if leaf[1].tag == Tag.POINTER]
        if len(pointers) != 1:
            return ()
        (offset, pointer), element_path = pointers[0], (*path, _ELEMENT)
        element = _rough_type(pointer.type)
        if answer := self._answers.get(element_path):
            element = self.with_fields(answer.type, answer.core, element_path, depth + 1)
        elif element.kind not in ("bool", "int", "float", "vector") and all(path):
            self.questions[element_path] = None
        numbers = [(at, _rough_type(leaf)) for at, leaf in leaves if leaf is not pointer]
        return views.fields(ctype, Field("data", offset, _pointer_to(element, "*")), numbers)


def _names(members: list[_Member]) -> list[str]:
    """Return a distinct name for each member. Of namesakes, the last keeps its own."""
    names: list[str] = []
    for member in reversed(members):
        owner = _name(member.owner).partition("<")[0].rpartition("::")[2]
        numbered = (f"{owner}#{n}::{member.name}" for n in itertools.count(2))
        choices = itertools.chain((member.name, f"{owner}::{member.name}"), numbered)
        names.append(next(name for name in choices if name not in names))
    return names[::-1]


def _name(entry: Entry) -> str:
    """Return a type's name. Some are mangled, as is that of a base without its final padding."""
    return demangle.function(re.sub("^__SO__", "_Z", entry.name)).name


def _bare(entry: Entry | None) -> Entry | None:
    while entry and entry.tag in _ALIASES:
        entry = entry.type
    return entry


def _core(entry: Entry | None) -> Entry | None:
    """Return what is left of a type without pointers, arrays and qualifiers."""
    while entry and entry.tag in (*_ALIASES, *_MARKS, Tag.ARRAY):
        entry = entry.type
    return entry


def _members(struct: Entry, start: int = 0) -> Iterator[_Member]:
    """Yield each named member, also from bases and anonymous unions."""
    end = 0  # of the member before, if that is a bit-field
    for child in struct.children:
        if child.tag not in (Tag.MEMBER, Tag.BASE_CLASS):
            continue
        if Attribute.VIRTUALITY in child.attributes:  # a base whose place only the table knows
            yield _Member(_TABLE_POINTER, None, start, None, struct)
            continue
        first_bit, bits = child.first_bit, child.attributes.get(Attribute.BIT_SIZE)
        inner = _bare(child.type)
        is_number = inner and inner.tag in (Tag.BUILTIN, Tag.ENUM)
        # A bit-field as wide as its type is shown as a plain member, at the byte where it starts.
        if inner and is_number and bits is None and first_bit < end and struct.tag != Tag.UNION:
            first_bit, bits = end, 8 * inner.size
        end = first_bit + bits if bits else 0
        # NVRTC 13.0 and earlier show a base as a member.
        if child.tag == Tag.MEMBER and child.name and not _BASE.match(child.name):
            yield _Member(child.name, child.type, start + first_bit, bits, struct)
        elif inner and inner.tag in _STRUCTS:
            yield from _members(inner, start + first_bit)


def _leaves(entry: Entry | None, start: int = 0) -> Iterator[tuple[int, Entry]]:
    """Yield the offset and the type of each number and pointer inside a type."""
    entry = _bare(entry)
    if entry and entry.tag in _STRUCTS:
        for member in _members(entry):
            yield from _leaves(member.type, start + member.first_bit // 8)
    elif entry and entry.tag == Tag.ARRAY:
        if step := _rough_type(entry.type).size:
            for offset in range(0, _rough_type(entry).size, step):
                yield from _leaves(entry.type, start + offset)
    elif entry:
        yield start, entry


def _rough_type(entry: Entry | None, is_pointee: bool = False) -> CType:
    """Return as much of a type as the debug information tells, without fields."""
    if entry is None:
        return _VOID
    if entry.tag in _MARKS:
        return _pointer_to(_rough_type(entry.type, is_pointee=True), _MARKS[entry.tag])
    if entry.tag in (*_ALIASES, Tag.ARRAY):
        inner = _rough_type(entry.type, is_pointee)
        for axis in reversed(entry.children):
            inner = _array_of(inner, axis.attributes.get(Attribute.COUNT, 0))
        return _constant(inner) if entry.tag == Tag.CONST else inner
    name, size = _name(entry), entry.size
    if entry.tag == Tag.BUILTIN:
        is_signed = entry.attributes.get(Attribute.ENCODING) in _SIGNED_ENCODINGS
        if "128-BIT" in name:
            name = "__int128" if is_signed else "unsigned __int128"
        return probe.builtin(name, size, is_signed)
    if entry.tag == Tag.ENUM:
        values = [child.attributes.get(Attribute.CONST_VALUE, 0) for child in entry.children]
        is_signed = min(values, default=0) < 0 or (size == 4 and max(values, default=0) < 2**31)
        return CType(name, "enum", size, size, f"{'' if is_signed else 'u'}int{8 * size}")
    if number := _library_number(entry):
        return number
    if entry.tag not in _STRUCTS or not size:
        return replace(_VOID, spelling=name or "function")
    return CType(name, "struct", size, 1 if is_pointee else _alignment(entry))


def _library_number(entry: Entry) -> CType | None:
    """Return CUDA's type of this name, unless the entry is a namesake from some namespace."""
    number = probe.library_number(_name(entry))
    if not number or entry.tag not in _STRUCTS or entry.size not in (0, number.size):
        return None
    if number.spelling.startswith("__"):  # reserved, so no user's type has such a name
        return number
    members = [(it.name, _rough_type(it.type).dtype) for it in _members(entry)]
    components = [(name, number.dtype) for name in "xyzw"[: number.count]]
    return number if members in ([], components) else None


def _alignment(struct: Entry) -> int:
    """Return the alignment that a struct has unless it was given one."""
    placed = [(it.first_bit // 8, _rough_type(it.type).alignment or 1) for it in _members(struct)]
    largest = max((alignment for _, alignment in placed), default=1)
    is_packed = any(offset % alignment for offset, alignment in [*placed, (struct.size, largest)])
    return 1 if is_packed else largest


def _pointer_to(element: CType, mark: str) -> CType:
    left, bracket, right = element.spelling.partition("[")
    spelling = f"{left} ({mark})[{right}" if bracket else left + mark
    return CType(spelling, "pointer", POINTER_SIZE, POINTER_SIZE, element=element)


def _array_of(element: CType, count: int) -> CType:
    left, bracket, right = element.spelling.partition("[")
    layout = count * element.size, element.alignment
    spelling = f"{left}[{count}]{bracket}{right}"
    return CType(spelling, "array", *layout, None, count, element.const, element)


def _constant(ctype: CType) -> CType:
    if ctype.kind == "array" and ctype.element:
        return _array_of(_constant(ctype.element), ctype.count)
    if ctype.const:
        return ctype
    spelling = f"{ctype} const" if ctype.kind == "pointer" else f"const {ctype}"
    return replace(ctype, spelling=spelling, const=True)
