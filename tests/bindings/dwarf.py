"""C's types as gcc describes them to a debugger, which owes nothing to our parser."""

from __future__ import annotations

import re
import subprocess
from dataclasses import dataclass, field, replace

_ENTRY = re.compile(r" <(\d+)><(\w+)>: Abbrev Number: \d+ \(DW_TAG_(\w+)\)")
_ATTRIBUTE = re.compile(r"\s+<\w+>\s+DW_AT_(\w+)\s*: (?:\(.*?\): )?(.*)")


@dataclass(frozen=True)
class Type:
    kind: str
    """void, signed, unsigned, boolean, float, enum, record, opaque, pointer, array or function."""
    size: int = 0
    name: str = ""
    """The outermost typedef. For a type written by its tag, its first typedef or the tag."""
    target: Type | None = None
    """What a pointer points to, an array holds, an enum is stored as, or a function returns."""
    members: tuple[Member, ...] = field(default=(), repr=False)
    parameters: tuple[Type, ...] = field(default=(), repr=False)
    enumerators: dict[str, int] = field(default_factory=dict, repr=False)
    const: bool = False
    keyword: str = ""
    """What must precede the name in C, if that is a tag."""
    identity: int = 0
    """The same for every name of one record or enum."""

    def points_to(self, kind):
        return self.kind == "pointer" and self.target.kind == kind

    @property
    def points_to_data(self):
        """Unlike a handle, a callback or a ``void *``."""
        return self.kind == "pointer" and self.target.size > 0

    @property
    def is_character(self):
        return self.kind in ("signed", "unsigned") and self.size == 1

    @property
    def is_text(self):
        return self.kind == "pointer" and self.target.is_character and self.target.kind == "signed"


@dataclass(frozen=True)
class Member:
    name: str
    type: Type
    bit_offset: int
    bits: int | None = None


VOID = Type("void")
_KEYWORDS = {"structure_type": "struct", "union_type": "union", "enumeration_type": "enum"}


@dataclass
class _Entry:
    tag: str
    offset: int
    attributes: dict[str, str] = field(default_factory=dict)
    children: list[_Entry] = field(default_factory=list)

    @property
    def name(self):
        return self.attributes.get("name", "")

    def number(self, attribute, default=0):
        text = self.attributes.get(attribute)
        return default if text is None else int(text.split()[0].strip("<>"), 0)


class DebugInfo:
    def __init__(self, object_file):
        dump = subprocess.check_output(["readelf", "--debug-dump=info", object_file], text=True)
        self._entries, self._types, parents = {}, {}, []
        for line in dump.splitlines():
            if match := _ENTRY.match(line):
                entry = _Entry(match[3], int(match[2], 16))
                self._entries[entry.offset] = entry
                parents[int(match[1]) :] = [entry]
                if parents[1:]:
                    parents[-2].children.append(entry)
            elif match := _ATTRIBUTE.match(line):
                parents[-1].attributes[match[1]] = match[2].strip()
        typedefs = [each for each in self._entries.values() if each.tag == "typedef"]
        self._first_typedef = {each.number("type"): each.name for each in reversed(typedefs)}
        lines = subprocess.check_output(["readelf", "--debug-dump=rawline", object_file], text=True)
        folders, files = lines.split("The Directory Table")[1].split("The File Name Table")
        folders = dict(re.findall(r"^ +(\d+)\t(?:\(.*?\): )?(.*)$", folders, re.MULTILINE))
        rows = re.findall(r"^ +(\d+)\t(\d+)\t(?:\(.*?\): )?(.*)$", files, re.MULTILINE)
        self._files = {int(number): f"{folders[folder]}/{name}" for number, folder, name in rows}

    def types_in(self, is_wanted, names):
        """The typedefs, records and enums in the files that are wanted, or of these names."""
        tags = ("typedef", *_KEYWORDS)
        members = (each for each in self._entries.values() if each.tag == "member")
        anonymous = {each.number("type") for each in members if not each.name}
        entries = [e for e in self._entries.values() if e.tag in tags and e.offset not in anonymous]
        files = {number for number, path in self._files.items() if is_wanted(path)}
        chosen = (e for e in entries if e.number("decl_file", None) in files or e.name in names)
        return list(map(self._type, chosen))

    def variables(self):
        entries = self._entries.values()
        return {each.name: self._target(each) for each in entries if each.tag == "variable"}

    def _target(self, entry):
        offset = entry.number("type")
        return self._type(self._entries[offset]) if offset else VOID

    def _type(self, entry):
        if entry.offset not in self._types:
            # This ends the descent into a struct that points to itself.
            self._types[entry.offset] = Type("record", entry.number("byte_size"))
            self._types[entry.offset] = self._with_name(self._read(entry), entry)
        return self._types[entry.offset]

    def _with_name(self, ctype, entry):
        has_tag = entry.tag in _KEYWORDS and entry.name and ctype.kind != "opaque"
        is_handle = entry.tag == "pointer_type" and ctype.points_to("opaque")
        if (has_tag or is_handle) and (typedef := self._first_typedef.get(entry.offset)):
            return replace(ctype, name=typedef)
        return replace(ctype, name=entry.name, keyword=_KEYWORDS[entry.tag]) if has_tag else ctype

    def _read(self, entry):
        size, target = entry.number("byte_size"), self._target(entry)
        match entry.tag:
            case "base_type":
                return Type(re.search(r"\((\w+)", entry.attributes["encoding"])[1], size)
            case "typedef":
                return replace(target, name=entry.name, keyword="")
            case "const_type":
                return replace(target, const=True)
            case "volatile_type" | "restrict_type":
                return target
            case "pointer_type":
                return Type("pointer", size, target=target)
            case "array_type":
                for bound in reversed(entry.children):
                    length = bound.number("upper_bound", -1) + 1
                    target = Type("array", length * target.size, target=target)
                return target
            case "enumeration_type":
                values = {each.name: each.number("const_value") for each in entry.children}
                return Type("enum", size, target=target, enumerators=values, identity=entry.offset)
            case "subroutine_type":
                parameters = tuple(self._target(each) for each in entry.children if each.attributes)
                return Type("function", target=target, parameters=parameters)
            case "structure_type" | "union_type" if "declaration" in entry.attributes:
                return Type("opaque")
            case "structure_type" | "union_type":
                members = tuple(self._members(entry, 0))
                return Type("record", size, members=members, identity=entry.offset)
        raise NotImplementedError(entry.tag)

    def _members(self, record, start):
        """Those of an anonymous struct or union belong to the record around it."""
        for entry in record.children:
            offset = start + entry.number("data_bit_offset")
            offset += 8 * entry.number("data_member_location")
            if entry.name:
                yield Member(
                    entry.name, self._target(entry), offset, entry.number("bit_size", None)
                )
            else:
                yield from self._members(self._entries[entry.number("type")], offset)
