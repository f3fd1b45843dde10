"""Structs given by field, and mirrors of them."""

import collections
import ctypes
import dataclasses
import gc
import re
import struct

import numpy as np
import pytest

import cudajit
from cudajit import driver as cu
from tests.cudajit.interop.producers import InterfaceArray

SOURCE = """
struct P { int n; float a; };
struct Sized { size_t n; double d; };
struct Input { const float* data; int n; };
struct Job { Input inputs[2]; float* out; };
struct Empty {};
struct Tagged { Empty tag; int n; };
struct Bits { unsigned low : 3; int high : 9; bool on : 1; };
struct Either { char kind; union { int i; float f; }; };
struct Label { char text[6]; };
struct Outer { double d; P p[2]; };
struct Nest { P first; struct { int last; } rest; };
struct Halves { int n; union { long whole; struct { int low, high; }; }; };
struct Padded { bool on; int n; char rows[2][3]; float3 at; double d; };
struct Whole { unsigned all : 32; unsigned char kind; unsigned rest : 3; };
#define KERNEL(T) __global__ void take##T(T job) {}
KERNEL(Nest) KERNEL(Halves) KERNEL(Padded) KERNEL(Whole) KERNEL(Sized)
KERNEL(P) KERNEL(Empty) KERNEL(Tagged) KERNEL(Bits) KERNEL(Either) KERNEL(Label) KERNEL(Outer)
__global__ void takeJob(Job job) {}
__global__ void takeMany(P* many) {}
"""


@pytest.fixture
def send(load):
    def send(name, value, stream=None):
        kernel, launches = load(SOURCE, f"take{name}")
        for _ in range(2):  # what has passed once is checked less
            kernel[1, 1, stream](value)
        assert launches[0] == launches[1]
        return launches[0].parameters[0]

    return send


def mirror(*fields, base=ctypes.Structure, **more):
    return type("Mirror", (base,), {**more, "_fields_": fields})


@dataclasses.dataclass
class AsData:
    a: float
    n: int


P_BYTES = struct.pack("<if", 4, 0.5)
INT, FLOAT = ctypes.c_int, ctypes.c_float


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("P", {"a": 0.5, "n": 4}, P_BYTES),
        ("P", (4, 0.5), P_BYTES),
        ("P", [np.int8(4), 0.5], P_BYTES),
        ("P", AsData(0.5, 4), P_BYTES),
        ("P", collections.namedtuple("Named", "a n")(0.5, 4), P_BYTES),
        ("P", collections.ChainMap({"n": 4}, {"n": 0, "a": 0.5}), P_BYTES),
        *(("Empty", nothing, b"\0") for nothing in ((), {}, None, b"", b"\0")),
        ("Tagged", {"n": 1}, struct.pack("<4xi", 1)),
        ("Tagged", (1,), struct.pack("<4xi", 1)),
        ("Nest", (4, 0.5, 7), P_BYTES + struct.pack("<i", 7)),
        ("Nest", ((4, 0.5), (7,)), P_BYTES + struct.pack("<i", 7)),
        ("Either", collections.namedtuple("Named", "kind f")(1, 2), struct.pack("<b3xf", 1, 2)),
        ("Tagged", ((), 1), struct.pack("<4xi", 1)),
        ("Bits", (5, -2, True), struct.pack("<I", 5 | 510 << 3 | 1 << 12)),
        ("Either", {"kind": b"f", "f": 1.5}, struct.pack("<c3xf", b"f", 1.5)),
        ("Either", (1, 2), struct.pack("<b3xi", 1, 2)),
        ("Label", {"text": b"abc"}, b"abc\0\0\0"),
        ("Label", (b"abc",), b"abc\0\0\0"),
        ("Label", (1, 2, 3, 4, 5, 6), b"\1\2\3\4\5\6"),
        ("Outer", (0, [P_BYTES, mirror(("n", INT), ("a", FLOAT))(4, 0.5)]), bytes(8) + 2 * P_BYTES),
    ],
)
def test_a_struct_is_converted_field_by_field(send, name, value, expected):
    assert send(name, value) == expected


@pytest.mark.parametrize(
    ("name", "value", "error", "message"),
    [
        ("P", {"n": 4}, TypeError, "no value for the field a$"),
        ("P", {}, TypeError, "no value for the fields n, a$"),
        ("P", {"n": 4, "a": 1, "aa": 2}, TypeError, "P has no field 'aa'; did you mean a?"),
        ("P", {0: 4}, TypeError, "P has no field 0; it has n, a"),
        ("P", (4,), TypeError, r"expected 2 items \(n, a\), got 1"),
        ("P", (0.5, 4), TypeError, "n: expected an integer, got the float 0.5"),
        ("P", AsData, TypeError, r"a dict, a tuple or a dataclass of its fields \(n, a\)"),
        ("P", None, TypeError, "got None"),
        ("Nest", (4, 0.5), TypeError, r"expected 2 items \(first, rest\), got 2"),
        ("Nest", (4, 0.5, 7.5), TypeError, r"rest\.last: expected an integer"),
        ("Halves", {"n": 0, "low": 1}, TypeError, "no value for the field whole or high$"),
        ("Empty", (1,), TypeError, "expected 0 items"),
        ("Bits", (8, 0, 0), OverflowError, "low: 8 is out of range for 3 bits: 0 to 7"),
        ("Bits", (0, 256, 0), OverflowError, "high: .* -256 to 255"),
        ("Either", {"kind": 0}, TypeError, "no value for the field i or f$"),
        ("Either", {"kind": 0, "i": 1, "f": 2}, TypeError, "i and f share their bytes"),
        ("Label", {"text": b"too long"}, TypeError, r"text: char\[6\] has 6 bytes, got 8"),
        ("Label", {"text": "abc"}, TypeError, "text: expected a tuple of 6 items"),
        ("Outer", (0, [(4, 0.5)]), TypeError, "p: expected 2 items, got 1"),
        ("Outer", (0, [(4, 0.5), (2**31, 0)]), OverflowError, r"p\[1\]\.n: 2147483648 is out"),
    ],
)
def test_a_wrong_field_is_refused(send, name, value, error, message):
    with pytest.raises(error, match=f"^argument 1 .*{message}"):
        send(name, value)


def job_with(data):
    return {"inputs": [(None, 0), {"data": data, "n": 4}], "out": None}


def test_an_array_in_a_field_is_checked_and_the_error_gives_its_path(send):
    closed = cudajit.empty(4, "float32")
    closed.close()
    place = re.escape("argument 1 (job) of takeJob(Job): job.inputs[1].data: ")
    with pytest.raises(TypeError, match=f"^{place}expected an array of float32"):
        send("Job", job_with(cudajit.empty(4, "float64")))
    with pytest.raises(cudajit.ClosedError, match=f"^{place}"):
        send("Job", job_with(closed))


def test_an_array_in_a_field_is_ordered_and_kept(fake, send):
    stream, theirs = cudajit.Stream(non_blocking=True), cu.cuStreamCreate(1)
    with fake.lazy():
        address, owner = fake.foreign_memory(16)
        foreign, x = InterfaceArray(address, stream=int(theirs)), cudajit.empty(4, "float32")
        foreign.owner, expected = owner, struct.pack("<16xQi4xQ", address, 4, x.handle)
        assert send("Job", job_with(foreign) | {"out": x}, stream) == expected
        waiting = {call.arguments[0] for call in fake.calls("cuStreamWaitEvent")}
        assert waiting == {int(theirs), int(stream.handle)}
        del foreign, owner, x
        gc.collect()
        assert fake.live("allocations") == 2
        stream.synchronize()
        assert fake.live("allocations") == 0


def test_a_dict_that_holds_itself_is_an_error(send):
    job = job_with(None)
    job["out"] = job
    with pytest.raises(TypeError, match=r"job\.out: expected a GPU array"):
        send("Job", job, cudajit.CURRENT_STREAM)


def test_an_error_comes_before_a_long_signature_has_buried_it(load):
    source = "template <class... T> struct Tuple { int n; }; template <int> struct Constant {};"
    inner = f"Tuple<{', '.join(f'Constant<{n}>' for n in range(40))}>"
    long = f"Tuple<{inner}, Tuple<{inner}>>"
    kernel, _ = load(f"{source} __global__ void gemm({long} a, {long} b) {{}}", "gemm")
    assert len(str(kernel.signature)) > 1600
    for arguments, problem in [(((1,), 2.5), "expected a dict"), ((1,), "takes 2 arguments")]:
        with pytest.raises(TypeError, match=f"^.{{0,200}}{problem}") as caught:
            kernel[1, 1](*arguments)
        assert len(str(caught.value)) < 400


def record(*fields):
    return np.zeros((), list(fields))


def padded(**changes):
    formats = {"on": "?", "n": "i4", "rows": ("S3", 2), "at": ("f4", 3), "d": "f8"} | changes
    return np.zeros((), np.dtype(list(formats.items()), align=True))


_BITS = ("low", ctypes.c_uint, 3), ("high", INT, 9), ("on", INT, 1)
_EITHER = mirror(("i", INT), ("f", FLOAT), base=ctypes.Union)
_TWISTED = mirror(("i", FLOAT), ("f", INT), base=ctypes.Union)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("P", mirror(("a", FLOAT), ("n", INT))(), "has n at byte 4, and the struct at byte 0"),
        ("P", mirror(("n", INT), base=mirror(("a", FLOAT)))(), "has n at byte 4"),
        ("P", record(("a", "f4"), ("n", "i4")), "has n at byte 4"),
        ("P", record(("a", "f4"), ("n", "i4"))[()], "has n at byte 4"),
        ("P", record(("n", "f4"), ("a", "f4")), "n as 4 bytes of float32, and the struct as int"),
        ("P", mirror(("n", INT), ("a", INT))(), "a as 4 bytes of integer, and the struct as float"),
        ("P", record(("n", "i2"), ("pad", "i2"), ("a", "f4")), "n as 2 bytes"),
        ("P", record(("n", "i4"), ("a", "f2", 2)), "a as 4 bytes of float16"),
        ("Outer", record(("d", "f8"), ("p", [("a", "f4"), ("n", "i4")], 2)), r"has p\.n at byte 4"),
        ("Padded", padded(rows=("S4", 2)), r"rows as 8 bytes of bytes, .* char\[2\]\[3\]"),
        ("Sized", mirror(("n", INT), ("more", INT), ("d", ctypes.c_double))(), "n as 4 bytes"),
        ("Padded", padded(on="f4"), "on as 4 bytes of float32"),
        ("Padded", padded(at="i4,i4,i4"), "at as 12 bytes of structs of integer, .* float3"),
        ("Bits", mirror(*_BITS[::-1])(), "low at bits 10 to 12, and the struct at bits 0 to 2"),
        ("Either", mirror(("kind", ctypes.c_char), ("u", _TWISTED), _anonymous_=["u"])(), "i as"),
    ],
)
def test_a_mirror_that_contradicts_the_struct_is_refused(load, name, value, message):
    kernel, launches = load(SOURCE, f"take{name}")
    for _ in range(2):
        with pytest.raises(TypeError, match=f"the mirror .*{message}"):
            kernel[1, 1](value)
    assert not launches


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("P", mirror(("n", ctypes.c_uint), ("a", FLOAT))(4, 0.5)),
        ("P", mirror(("a", INT), ("b", FLOAT))(4, 0.5)),  # other names, so `a` is not our `a`
        ("P", record(("n", "V4"), ("a", "u1", 4))),
        ("P", np.arange(2, dtype="int32")),
        ("P", (INT * 2)(1, 2)),
        ("Job", record(("inputs", "u8", 4), ("out", "i8"))),
        ("Job", record(("inputs", [("data", "u8"), ("n", "i4"), ("pad", "i4")], 2), ("out", "u8"))),
        ("Job", mirror(("inputs", ctypes.c_byte * 32), ("out", ctypes.POINTER(FLOAT)))()),
        ("Tagged", record(("padding", "V4"), ("n", "i4"))),
        ("Bits", mirror(*_BITS)(1, 2, 1)),
        ("Bits", record(("low", "u4"))),
        ("Either", mirror(("kind", ctypes.c_char), ("f", FLOAT))()),
        ("Either", mirror(("kind", ctypes.c_char), ("u", _EITHER), _anonymous_=["u"])()),
        ("Label", record(("text", "S6"))),
        ("Padded", padded(on="i4")),
        ("Sized", mirror(("n", INT), ("d", ctypes.c_double))(7, 1)),
        ("Padded", padded(rows="S8")),
        ("Padded", padded(at="f4,f4,i4")),
        ("Job", record(("inputs", [("data", "u8"), ("n", "i8")], 2), ("out", "u8"))),
        ("Whole", mirror(("all", INT, 32), ("kind", INT, 8), ("rest", INT, 3))(1, 2, 3)),
        ("P", type("Wrapped", (mirror(("n", INT), ("a", FLOAT)),), {"n": property()})()),
    ],
)
def test_every_other_mirror_passes_as_it_is(send, name, value):
    assert send(name, value) == (value.tobytes() if hasattr(value, "tobytes") else bytes(value))


@pytest.mark.parametrize("name", ["P", "Job", "Tagged", "Bits", "Either", "Label", "Outer"])
def test_a_types_own_dtype_is_a_mirror_of_it(load, send, name):
    ctype = load(SOURCE, f"take{name}")[0].signature.parameters[0].type
    assert send(name, np.zeros((), ctype.numpy_dtype)) == bytes(ctype.size)


def test_an_array_of_structs_is_a_mirror_too(send):
    right = cudajit.empty(3, [("n", "i4"), ("a", "f4")])
    swapped = right.view([("a", "f4"), ("n", "i4")])
    assert send("Many", right) == send("Many", cudajit.untyped(swapped))
    theirs = InterfaceArray(right.handle, typestr="|V8")
    theirs.dtype = swapped.dtype.dtype
    for wrong in swapped, theirs:
        with pytest.raises(
            TypeError, match=r"no mirror of P: .* n at byte 4.*numpy_dtype.*untyped"
        ):
            send("Many", wrong)
