"""A script for each role, which follows one parameter through an ``Exchange``.

A script first yields the caller's argument. It resumes inside the library, where it checks what has
arrived and writes any output. If the caller is to get a result, it yields that next.
"""

import ctypes
import functools
import itertools
import re
import struct

import numpy as np

from tests.bindings import device_roles
from tests.bindings.dwarf import Type
from tests.bindings.samples import (
    Sample,
    address_of,
    encode,
    read,
    read_pointers,
    read_text,
    typed,
    write,
)

NOTHING = object()
SCRIPTS = {}


def script(*kinds):
    def register(function):
        SCRIPTS.update(dict.fromkeys(kinds or [function.__name__], function))
        return function

    return register


def nullable(function):
    """In a bare call, a parameter that may be None is, and arrives as null."""

    @functools.wraps(function)
    def play(x, name, role):
        is_always_optional = role.kind in ("options", "kernel_parameters", "launch_extra")
        if not (x.bare and (role.optional or is_always_optional)):
            return (yield from function(x, name, role))
        count = x.count(role.count, 0) if role.count else None
        yield None
        is_empty = role.length and x.evaluate(role.length) == 0
        assert x.number(name) == 0 or is_empty
        assert not role.count or x.given_count(role.count) == count
        assert not role.values or x.number(role.values) == 0
        if role.user_data:
            x.number(role.user_data)
        if role.kind == "inout" and not x.types[name].points_to("record"):
            yield None

    return play


def aligned_address(x, name):
    address, target = x.number(name), x.types[name].target
    assert address % x.header.alignments.get(target.identity, target.size or 1) == 0
    return address


# Inputs


@script()
def value(x, name, role):
    ctype = x.types[name]
    if x.is_key(name):
        sample = x.samples.number(ctype, x.key)
    elif x.tells_a_dtype(name):
        known = [n for member, n in ctype.enumerators.items() if member in device_roles.DTYPES]
        sample = x.samples.number(ctype, x.samples.random.choice(known))
    elif x.is_in_a_length(name) and ctype.kind != "pointer":
        sample = x.samples.number(ctype, x.samples.random.randrange(7, 30))
    elif x.bare and x.samples.is_handle(ctype):
        sample = Sample(None, bytes(ctype.size))
    else:
        sample = x.samples.of(ctype)
    yield sample.value
    assert x.data(name) == sample.data


@script()
def fixed(x, name, role):
    number = x.count(name, x.evaluate(role.equals))
    yield NOTHING
    assert x.number(name) == number


@script()
@nullable
def text(x, name, role):
    string = x.samples.string().value
    yield string
    if x.types[name].target.name == "wchar_t":
        assert ctypes.wstring_at(x.number(name)) == string
    else:
        assert read_text(x.number(name)) == string


@script("in", "inout")
@nullable
def one_value(x, name, role):
    ctype = x.types[name].target
    before, after = x.samples.of(ctype), x.samples.of(ctype)
    yield before.value
    address = aligned_address(x, name)
    assert read(address, ctype.size) == before.data
    if role.kind == "inout":
        write(address, after.data)
        if ctype.kind == "record":
            assert before.value == after.value
        if ctype.kind != "record" or role.returned:
            yield after.value


@script()
@nullable
def array(x, name, role):
    ctype = x.types[name].target
    if x.is_key(name):
        keys = [x.samples.number(ctype, key) for key in x.value_types]
        items = Sample([each.value for each in keys], b"".join(each.data for each in keys))
        length = x.count(role.count, len(keys))
    else:
        length = x.evaluate(role.length) if role.length else x.count(role.count)
        items = x.samples.several(ctype, length)
    yield items.value
    address = aligned_address(x, name)
    assert not role.count or x.given_count(role.count) == length
    if ctype.is_text:
        assert list(map(read_text, read_pointers(address, length))) == items.value
    else:
        assert read(address, len(items.data)) == items.data
    if role.updated:
        updated = x.samples.several(ctype, length)
        write(address, updated.data)
        x.later.append(lambda: assert_same(items.value, updated.value))
    if role.returned:
        yield updated.value if role.updated else items.value


def assert_same(found, expected):
    assert typed(found) == typed(expected)


@script()
def image(x, name, role):
    code = b"\x7fELF\0" + x.samples.random.randbytes(40)
    yield code
    assert read(x.number(name), len(code) + 1) == code + b"\0"
    assert not role.count or x.given_count(role.count) == len(code)


@script("memory", "raw")
def memory(x, name, role):
    buffer = bytearray(x.evaluate(role.length) if role.length else 8)
    yield buffer
    assert x.number(name) == address_of(buffer)


@script()
def address(x, name, role):
    number = x.samples.random.getrandbits(64)
    yield number
    assert x.number(name) == number


@script()
@nullable
def options(x, name, role):
    """Those whose values are numbers. test_options.py has the others."""
    enum = x.types[name].target
    special = x.header.library.values.get(enum.name, {})
    keys = [key for member, key in enum.enumerators.items() if member not in special]
    chosen = {key: x.samples.random.getrandbits(64) for key in keys[: x.count(role.count)]}
    yield {x.samples.number(enum, key).value: number for key, number in chosen.items()}
    assert x.given_count(role.count) == len(chosen)
    expected = b"".join(encode(enum, key) for key in chosen)
    assert read(x.number(name), len(expected)) == expected
    assert read_pointers(x.number(role.values), len(chosen)) == list(chosen.values())


@script()
@nullable
def kernel_parameters(x, name, role):
    given = [np.float32(2.5), ctypes.c_short(-7), b"a struct", np.uint64(1 << 63)]
    expected = [struct.pack("f", 2.5), struct.pack("h", -7), b"a struct", struct.pack("Q", 1 << 63)]
    yield given
    pointers = read_pointers(x.number(name), len(given))
    assert list(map(read, pointers, map(len, expected))) == expected


@script()
@nullable
def launch_extra(x, name, role):
    parameters = x.samples.random.randbytes(24)
    yield parameters
    first, buffer, second, size, end = read_pointers(x.number(name), 5)
    markers = "BUFFER_POINTER", "BUFFER_SIZE", "END"
    assert [first, second, end] == [x.header.constants[f"CU_LAUNCH_PARAM_{m}"] for m in markers]
    assert read(buffer, *read_pointers(size, 1)) == parameters


@script()
def capacity(x, name, role):
    """The array that it counts checks its arrival."""
    yield None if x.bare and not role.required else x.count(name)


# Callbacks

_CALLBACK_RESULT = 7


def _callback_argument(x, ctype):
    if ctype.is_text:
        return x.samples.string()
    if ctype.points_to("record"):
        return x.samples.pointer_to(x.samples.of(ctype.target))
    return x.samples.of(ctype)


def _as_ctypes(ctype):
    return {0: None, 4: ctypes.c_uint32, 8: ctypes.c_uint64}[ctype.size]


@script()
@nullable
def callback(x, name, role):
    signature, received = x.types[name].target, []
    if role.repeats:
        x.evaluate(role.repeats)
    yield lambda *arguments: received.append(arguments) or _CALLBACK_RESULT
    prototype = ctypes.CFUNCTYPE(*map(_as_ctypes, (signature.target, *signature.parameters)))
    function = prototype(x.number(name))
    user_data = x.number(role.user_data) if role.user_data else 0

    def call_back():
        samples = [
            Sample(NOTHING, encode(each, user_data))
            if each.points_to("void")
            else _callback_argument(x, each)
            for each in signature.parameters
        ]
        result = function(*(int.from_bytes(each.data, "little") for each in samples))
        assert_same(received, [tuple(each.value for each in samples if each.value is not NOTHING)])
        assert result == (None if signature.target.kind == "void" else _CALLBACK_RESULT)

    if role.lives == "call":
        call_back()
    else:
        x.later.append(call_back)


# Outputs


@script()
def out(x, name, role):
    yield NOTHING
    sample = x.samples.of(_BUILT_IN[role.type] if role.type else x.types[name].target)
    write(aligned_address(x, name), sample.data)
    yield sample.value


def _room(x, role):
    return x.evaluate(role.length) if role.length else x.count(role.count)


def _filled(x, role, room):
    """Where the library can say how many items it gave, it gives one less than would fit."""
    if role.count:
        assert x.given_count(role.count) == room
        if x.types[role.count].kind == "pointer":
            x.reply_count(role.count, room - 1)
            return room - 1
    return room


@script()
def array_out(x, name, role):
    room = _room(x, role)
    yield NOTHING
    items = x.samples.several(x.types[name].target, _filled(x, role, room))
    write(aligned_address(x, name), items.data)
    padding = x.evaluate(role.padding) if role.padding else None
    yield list(itertools.takewhile(lambda each: not role.padding or each != padding, items.value))


@script()
def text_out(x, name, role):
    room = _room(x, role)
    yield NOTHING
    string = "é".ljust(_filled(x, role, room) - len("é\0".encode()) + 1, "x")
    write(x.number(name), string.encode() + b"\0")
    yield string


@script()
def bytes_out(x, name, role):
    room = _room(x, role)
    yield NOTHING
    is_terminated = role.terminated or (role.terminated_if_text and x.bare)
    first = b"t" if role.terminated_if_text and x.bare else b"\0"
    content = first.ljust(_filled(x, role, room) - 1, b"\xfe")
    write(x.number(name), content + b"\0")
    yield content if is_terminated else content + b"\0"


@script()
def borrowed(x, name, role):
    yield NOTHING
    item, count = x.types[name].target.target, x.count(role.count)
    if item.kind == "void" or (item.is_character and item.kind == "signed"):
        items = x.samples.of(Type("array", count, target=_BYTE))
    else:
        items = x.samples.several(item, count)
    write(x.number(name), x.samples.pointer_to(items).data)
    x.reply_count(role.count, count)
    yield items.value


# Values whose type an attribute tells

_BYTE, _INT = Type("unsigned", 1), Type("signed", 4)
_BUILT_IN = {
    "_Bool": Type("boolean", 1),
    "bool": Type("boolean", 4),
    "int": _INT,
    "unsigned int": Type("unsigned", 4),
    "size_t": Type("unsigned", 8),
    "unsigned long long": Type("unsigned", 8),
    "float": Type("float", 4),
    **dict.fromkeys(("void *", "device"), Type("pointer", 8, target=Type("void"))),
    **{f"int{8 * size}_t": Type("signed", size) for size in (1, 2, 4, 8)},
    **{f"uint{8 * size}_t": Type("unsigned", size) for size in (1, 2, 4, 8)},
}


def _attribute(x, key):
    written = x.value_types[key]
    if match := re.fullmatch(r"char\[(\d+)\]", written):
        string = x.samples.string().value
        return Sample(string, string.encode().ljust(int(match[1]), b"\0"))
    if match := re.fullmatch(r"int\[(\d+)\] padded with (.*)", written):
        padding = encode(_INT, int(match[2])) * (int(match[1]) - 2)
        return Sample([0, 3], struct.pack("2i", 0, 3) + padding)
    if match := re.fullmatch(r"(\w+)\[\d+\]", written):
        return x.samples.several(_BUILT_IN[match[1]], 3)
    return x.samples.of(_BUILT_IN.get(written) or x.header.type_named(written))


@script()
def attribute_in(x, name, role):
    sample = _attribute(x, x.key)
    yield sample.value
    assert not role.count or x.given_count(role.count) == len(sample.data)
    if role.by_value and isinstance(sample.value, int):
        assert x.data(name).startswith(sample.data)
    else:
        assert read(x.number(name), len(sample.data)) == sample.data


@script()
def attribute_out(x, name, role):
    yield NOTHING
    sample = _attribute(x, x.key)
    if role.written:
        x.reply_count(role.written, len(sample.data))
    if role.written and isinstance(sample.value, list):
        assert x.given_count(role.count) > len(sample.data)
    else:
        assert not role.count or x.given_count(role.count) == len(sample.data)
    write(x.number(name), sample.data)
    yield sample.value


@script()
def attributes_out(x, name, role):
    yield NOTHING
    samples = [_attribute(x, key) for key in x.value_types]
    if role.values:
        sizes = read_pointers(x.number(role.values), len(samples))
        assert sizes == [len(each.data) for each in samples]
    for pointer, sample in zip(read_pointers(x.number(name), len(samples)), samples, strict=True):
        write(pointer, sample.data)
    yield [each.value for each in samples]
