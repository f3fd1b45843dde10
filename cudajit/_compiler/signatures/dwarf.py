"""Read the debug information in PTX, where DWARF's bytes are written out as text.

This covers the forms of DWARF 2 to 4 that describe types. Addresses are read as zero.
"""

from __future__ import annotations

import re
from enum import IntEnum
from typing import Any


class Tag(IntEnum):
    ARRAY = 0x01
    CLASS = 0x02
    ENUM = 0x04
    PARAMETER = 0x05
    MEMBER = 0x0D
    POINTER = 0x0F
    REFERENCE = 0x10
    STRUCT = 0x13
    TYPEDEF = 0x16
    UNION = 0x17
    BASE_CLASS = 0x1C
    BUILTIN = 0x24
    CONST = 0x26
    FUNCTION = 0x2E
    VOLATILE = 0x35
    RESTRICT = 0x37
    RVALUE_REFERENCE = 0x42


class Attribute(IntEnum):
    NAME = 0x03
    BYTE_SIZE = 0x0B
    BIT_OFFSET = 0x0C
    BIT_SIZE = 0x0D
    CONST_VALUE = 0x1C
    COUNT = 0x37
    LOCATION = 0x38
    ENCODING = 0x3E
    TYPE = 0x49
    VIRTUALITY = 0x4C
    DATA_BIT_OFFSET = 0x6B
    LINKAGE_NAME = 0x6E
    OLD_LINKAGE_NAME = 0x2007


_DATA = re.compile(rb"^\s*\.b(8|16|32|64)\s+([^/\r\n]+)", re.MULTILINE)

# By the code of a form: its width, or for a block, the width of its length. 0 is LEB128.
_NUMBERS = {0x01: 8, 0x05: 2, 0x06: 4, 0x07: 8, 0x0B: 1, 0x0C: 1, 0x0E: 4, 0x0F: 0, 0x17: 4}
_NUMBERS |= {0x11: 1, 0x12: 2, 0x13: 4, 0x14: 8, 0x15: 0, 0x10: 8}  # references to other entries
_BLOCKS = {0x03: 2, 0x04: 4, 0x09: 0, 0x0A: 1, 0x18: 0}
_STRING, _SIGNED, _PRESENT = 0x08, 0x0D, 0x19
_ADD_CONSTANT = b"\x23"


class Entry:
    """A type, a member, a function or anything else that the debug information describes."""

    __slots__ = ("attributes", "children", "tag", "type")

    def __init__(self, tag: int, attributes: dict[int, Any]) -> None:
        self.tag, self.attributes = tag, attributes
        self.children: list[Entry] = []
        self.type: Entry | None = None

    @property
    def name(self) -> str:
        return str(self.attributes.get(Attribute.NAME, ""))

    @property
    def size(self) -> int:
        return int(self.attributes.get(Attribute.BYTE_SIZE, 0))

    @property
    def first_bit(self) -> int:
        """Where a member or a base starts in its struct."""
        facts = self.attributes
        if Attribute.DATA_BIT_OFFSET in facts:
            return int(facts[Attribute.DATA_BIT_OFFSET])
        location = facts.get(Attribute.LOCATION, 0)
        if isinstance(location, bytes):
            if not location.startswith(_ADD_CONSTANT):
                raise ValueError("a member's place is not a constant")
            location = _Reader(location[1:]).number(0)
        if Attribute.BIT_OFFSET not in facts:
            return int(8 * location)
        # It counts down from the top of the storage unit, and is negative in some packed structs.
        above = (facts[Attribute.BIT_OFFSET] + 2**63) % 2**64 - 2**63
        return int(8 * (location + self.size) - above - facts[Attribute.BIT_SIZE])


class _Reader:
    def __init__(self, data: bytes) -> None:
        self.data, self.position = data, 0

    def take(self, count: int) -> bytes:
        self.position += count
        return self.data[self.position - count : self.position]

    def number(self, width: int, signed: bool = False) -> int:
        """Read that many bytes, or for a width of 0, LEB128: seven bits in each byte."""
        if width:
            return int.from_bytes(self.take(width), "little")
        value, shift, byte = 0, 0, 0x80
        while byte & 0x80:
            byte = self.data[self.position]
            self.position += 1
            value |= (byte & 0x7F) << shift
            shift += 7
        return value - (1 << shift) if signed and byte & 0x40 else value

    def value(self, form: int) -> Any:
        if form in _NUMBERS:
            return self.number(_NUMBERS[form])
        if form == _STRING:
            text = self.take(self.data.index(0, self.position) + 1 - self.position)
            return text[:-1].decode(errors="replace")
        if form == _SIGNED:
            return self.number(0, signed=True)
        return form == _PRESENT or self.take(self.number(_BLOCKS[form]))


def parameter_types(ptx: bytes) -> dict[str, list[Entry | None]]:
    """Return the types of each function's parameters, by its symbol.

    Raises ValueError or LookupError for what it cannot read.
    """
    found = {}
    for entry in _entries(ptx):
        facts = entry.attributes
        symbol = facts.get(Attribute.LINKAGE_NAME) or facts.get(Attribute.OLD_LINKAGE_NAME)
        if entry.tag == Tag.FUNCTION:
            types = [child.type for child in entry.children if child.tag == Tag.PARAMETER]
            found[symbol or entry.name] = types
    return found


def _entries(ptx: bytes) -> list[Entry]:
    shapes, reader = _abbreviations(_section(ptx, b"abbrev")), _Reader(_section(ptx, b"info"))
    end, version = 4 + reader.number(4), reader.number(2)
    if version > 4:
        raise ValueError(f"DWARF {version} has another header")
    reader.take(5)  # where the abbreviations start, and the size of an address
    by_offset: dict[int, Entry] = {}
    parents = [Entry(0, {})]
    while reader.position < end:
        offset = reader.position
        if not (code := reader.number(0)):
            parents.pop()
            continue
        tag, has_children, forms = shapes[code]
        by_offset[offset] = entry = Entry(tag, {key: reader.value(form) for key, form in forms})
        parents[-1].children.append(entry)
        if has_children:
            parents.append(entry)
    for entry in by_offset.values():
        entry.type = by_offset.get(entry.attributes.get(Attribute.TYPE, 0))
    return list(by_offset.values())


def _abbreviations(data: bytes) -> dict[int, tuple[int, bool, list[tuple[int, int]]]]:
    """For each code: the tag, whether children follow, and each attribute with its form."""
    reader, shapes = _Reader(data), {}
    while code := reader.number(0):
        tag, has_children = reader.number(0), bool(reader.number(1))
        forms = list(iter(lambda: (reader.number(0), reader.number(0)), (0, 0)))
        shapes[code] = tag, has_children, forms
    return shapes


def _section(ptx: bytes, name: bytes) -> bytes:
    section = re.search(rb"\.section\s+\.debug_%b\s*\{([^}]*)" % name, ptx)
    if not section:
        raise ValueError("the PTX has no debug information")
    data = bytearray()
    for bits, items in _DATA.findall(section[1]):
        if bits == b"8":
            data.extend(int(item, 0) & 0xFF for item in items.split(b","))
            continue
        for item in items.split(b","):
            number = int(item, 0) if item.lstrip()[:1].isdigit() else 0  # or else a label
            data += number.to_bytes(int(bits) // 8, "little")
    return bytes(data)
