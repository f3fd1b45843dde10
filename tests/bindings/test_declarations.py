"""Every declaration that gcc finds in a header is in the bindings, and means the same there."""

import enum
from dataclasses import replace

import pytest

from generator.parse import parse_library
from generator.patterns import carry_over, matches
from generator.unit import Unit
from tests.bindings.libraries import LIBRARIES, bindings, named, python_name, used_by
from tests.bindings.samples import Sample, Samples, is_signed, read_pointers, read_text, typed
from tests.support.headers import real_headers, real_libraries

pytestmark = pytest.mark.release


@pytest.fixture(params=LIBRARIES)
def header(request, compiled):
    return compiled(request.param)


@pytest.fixture
def package(header):
    return bindings(header.library.name)


def class_of(record, package):
    kind = named(package, record.typedef)
    for member in record.path:
        value = getattr(kind(), python_name(member))
        while not hasattr(value, "from_bytes"):
            value = value[0]
        kind = type(value)
    return kind


def cffi_type_of(record, package):
    ctype = package.ffi.typeof(record.typedef)
    for member in record.path:
        ctype = dict(ctype.fields)[member].type
        while ctype.kind == "array":
            ctype = ctype.item
    return ctype


def test_each_header_has_bindings():
    assert list(LIBRARIES) == [x.name for x in real_libraries() if x.header in real_headers()]


def test_each_function_has_the_symbol_that_c_would_call(header, package):
    symbols = bindings(f"{header.library.name}._index").SYMBOL_OF
    assert symbols == {name: header.symbols.get(name) for name in symbols}
    assert all(callable(getattr(package, name)) for name in symbols)


def test_symbols_for_the_per_thread_stream_are_those_that_gcc_would_call(compiled):
    define, texts = "CUDA_API_PER_THREAD_DEFAULT_STREAM", real_headers()
    library = replace(LIBRARIES["driver"], defines=(define,))
    found = parse_library(Unit(texts, [library.header]), library, ())
    symbols = {each.name: each.symbol for each in found.functions}
    assert symbols == {name: compiled("driver", define).symbols[name] for name in symbols}
    assert sum(each.endswith(("_ptsz", "_ptds")) for each in symbols.values()) > 60


def test_no_function_is_missing(header, package):
    """nvJitLink also declares what its inline functions call, as ``__nvJitLinkCreate_12_0``."""
    public = {name for name in header.written_names if not name.startswith("__")}
    assert public
    assert public - set(package.__all__) == set()


def test_no_type_is_missing(header, package):
    names = {name for name, each in header.typedefs.items() if each.kind not in ("void", "opaque")}
    shared = {name for other in used_by(header.library) for name in bindings(other).__all__}
    assert names - shared - set(package.__all__) == set()
    records = {each.identity for each in header.types if each.kind == "record"}
    assert records == {each.type.identity for each in header.records}


def test_enumerators(header, package):
    enums = [each for each in header.types if each.kind == "enum"]
    values = {name: value for each in enums for name, value in each.enumerators.items()}
    assert values
    assert {name: named(package, name) for name in values} == values
    assert {name: package.ffi.integer_const(name) for name in values} == values


def test_enums(header, package):
    ffi = package.ffi
    for name, ctype in header.typedefs.items():
        if ctype.kind == "enum":
            kind = getattr(package, name)
            assert issubclass(kind, enum.IntEnum | enum.IntFlag)
            assert dict(kind.__members__) == ctype.enumerators
            assert all(type(named(package, member)) is kind for member in ctype.enumerators)
            assert (int(ffi.cast(name, -1)) < 0) == is_signed(ctype), name


def test_constants(header, package):
    values = {name: getattr(package, name) for name in header.constants}
    found = {name: it if isinstance(it, str | float) else int(it) for name, it in values.items()}
    assert found == header.constants


def test_sizes_in_cffi(header, package):
    sizes = {name: each.size for name, each in header.typedefs.items() if each.size}
    assert {name: package.ffi.sizeof(name) for name in sizes} == sizes


def test_layouts_in_cffi(header, package):
    """cffi cannot be told an alignment, so it may know a smaller one. The classes know C's."""
    ffi = package.ffi
    for record in header.records:
        ctype = cffi_type_of(record, package)
        fields = {
            name: (8 * each.offset + max(each.bitshift, 0), ffi.sizeof(each.type), each.bitsize)
            for name, each in ctype.fields
            if not name.startswith(("_before_", "_end_"))
        }
        expected = {m.name: (m.bit_offset, m.type.size, m.bits or -1) for m in record.type.members}
        alignment = header.alignments[record.type.identity]
        assert fields == expected, record.spelling
        assert ffi.sizeof(ctype) == record.type.size, ctype
        assert alignment % ffi.alignof(ctype) == 0, ctype


def test_layouts_of_classes(header, package):
    for record in header.records:
        kind, alignment = class_of(record, package), header.alignments[record.type.identity]
        assert list(kind._fields) == [python_name(each.name) for each in record.type.members]
        assert (len(bytes(kind())), kind._alignment) == (record.type.size, alignment), kind
        assert kind()._address % alignment == 0, kind


def test_a_new_struct_is_zero_but_for_its_presets(header, package):
    for record in header.records:
        kind, expected = class_of(record, package), 0
        if macro := header.library.initializers.get(kind.__name__):
            expected = int.from_bytes(header.initialized(record, macro), "little")
        for pattern, presets in header.library.presets.items():
            for member in record.type.members if matches(pattern, kind.__name__) else ():
                if isinstance(value := presets.get(member.name, 0), str):
                    known = header.constants | {"sizeof": record.type.size}
                    value = known.get(carry_over(pattern, kind.__name__, value), 0)
                expected |= value << member.bit_offset
        assert bytes(kind()) == expected.to_bytes(record.type.size, "little"), kind


def field_sample(member, kind, samples):
    ctype = member.type
    if kind.__annotations__[python_name(member.name)] == "str":
        if ctype.kind != "array":
            return samples.string()
        text = "é".ljust(ctype.size - 2, "x")
        return Sample(text, text.encode() + b"\0")
    if member.bits:
        ones = (1 << member.bits) - 1
        return Sample(-1 if is_signed(ctype) else ones, ones.to_bytes(ctype.size, "little"))
    inner = ctype
    while inner.kind == "array":
        inner = inner.target
    if inner.kind != "record" or inner.name:
        return samples.of(ctype)
    # A record without a name has no class in the package to go by.
    data = samples.random.randbytes(ctype.size)
    whole = kind.from_bytes((bytes(member.bit_offset // 8) + data).ljust(kind._size, b"\0"))
    return Sample(getattr(whole, python_name(member.name)), data)


def test_each_field_is_written_and_read_where_c_has_it(header, package):
    samples = Samples(package, seed=0)
    for record in header.records:
        kind = class_of(record, package)
        for member in record.type.members:
            name, (value, data) = python_name(member.name), field_sample(member, kind, samples)
            where = f"{kind.__name__}.{name}"
            written = kind.from_bytes(bytes(record.type.size))
            setattr(written, name, value)
            bits = int.from_bytes(data, "little") << member.bit_offset
            expected = bits.to_bytes(record.type.size, "little")
            if isinstance(value, str) and member.type.kind == "pointer":
                (pointer,) = read_pointers(written._address + member.bit_offset // 8, 1)
                assert read_text(pointer) == value, where
            else:
                assert bytes(written) == expected, where
            if not may_read_as_an_array(member.type):
                assert_reads(kind.from_bytes(expected), name, value, where)


def may_read_as_an_array(ctype):
    return ctype.points_to_data and not ctype.is_text


def assert_reads(struct, name, value, where):
    found = getattr(struct, name)
    if type(found).__name__ == "Array":
        found, value = list(found), list(value)
    assert typed(found) == typed(value), where
