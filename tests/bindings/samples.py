"""Values of a C type, each as Python has it and as the bytes that C must see."""

import ctypes
import random
import struct
from typing import Any, NamedTuple

from tests.bindings.libraries import LIBRARIES, named

_FLOATS = {4: struct.Struct("f"), 8: struct.Struct("d")}


class Sample(NamedTuple):
    value: Any
    data: bytes


def is_signed(ctype):
    return (ctype.target if ctype.kind == "enum" else ctype).kind == "signed"


def encode(ctype, number):
    return number.to_bytes(ctype.size, "little", signed=is_signed(ctype))


def decode(ctype, data):
    return int.from_bytes(data, "little", signed=is_signed(ctype))


def write(address, data):
    assert address or not data, "the library was given a null pointer to write to"
    ctypes.memmove(address, data, len(data))


def read(address, size):
    assert address or not size, "the library was given a null pointer to read from"
    return ctypes.string_at(address, size) if size else b""


def read_text(address):
    assert address, "the library was given a null pointer for a string"
    return ctypes.string_at(address).decode()


def read_pointers(address, count):
    return list(struct.unpack(f"{count}Q", read(address, 8 * count)))


def address_of(buffer):
    return ctypes.addressof(ctypes.c_char.from_buffer(buffer))


def typed(value):
    """A form for comparisons in which an enum or a bool does not pass for an int."""
    if isinstance(value, list | tuple):
        return type(value)(map(typed, value))
    return type(value), value


class Samples:
    """Integers have their top bit set, so that a wrong width or sign shows."""

    def __init__(self, package, seed):
        self._package, self.random = package, random.Random(seed)
        self._handles = LIBRARIES[package.__name__.rpartition(".")[2]].handles
        self._memory = []

    def is_handle(self, ctype):
        return bool(ctype.name) and (ctype.points_to("opaque") or ctype.name in self._handles)

    def of(self, ctype):
        if ctype.kind == "float":
            number = self.random.randrange(1, 1000) / 8
            return Sample(number, _FLOATS[ctype.size].pack(number))
        if ctype.kind == "boolean":
            return Sample(True, encode(ctype, 1))
        if ctype.kind == "enum":
            return self.number(ctype, self.random.choice(list(ctype.enumerators.values())))
        if ctype.is_text and ctype.target.const:
            return self.string()
        if ctype.kind == "array" and not ctype.target.is_character:
            return self.several(ctype.target, ctype.size // ctype.target.size)
        data = self.random.randbytes(ctype.size)
        if ctype.kind == "array":
            return Sample(data, data)
        if ctype.kind == "record":
            return Sample(named(self._package, ctype.name).from_bytes(data), data)
        return self.number(ctype, decode(ctype, data[:-1] + bytes([data[-1] | 0x80])))

    def number(self, ctype, number):
        has_class = (ctype.name and ctype.kind == "enum") or self.is_handle(ctype)
        value = named(self._package, ctype.name)(number) if has_class else number
        return Sample(value, encode(ctype, number))

    def several(self, ctype, count):
        items = [self.of(ctype) for _ in range(count)]
        return Sample([each.value for each in items], b"".join(each.data for each in items))

    def string(self):
        text = f"naïve text {self.random.random()}"
        return self.pointer_to(Sample(text, text.encode() + b"\0"))

    def pointer_to(self, sample):
        """The memory lasts as long as this object."""
        self._memory.append(bytearray(sample.data))
        return Sample(sample.value, struct.pack("Q", address_of(self._memory[-1])))
