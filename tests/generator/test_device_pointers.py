"""Device arrays and scalars, through a small library whose device is the host."""

import array
import ctypes
import struct
from types import SimpleNamespace

import numpy as np
import pytest

import cudajit
from tests.generator.toy import Toy

HEADER = """
#include <cuda_bf16.h>
typedef struct { float x, y; } float2;
typedef float2 cuFloatComplex;
typedef enum { TOY_HALF, TOY_BRAIN, TOY_BYTE, TOY_ODD } toyType;
toyResult toySetMode(int mode), toyGetMode(int *mode), toyGetLast(size_t *address);
toyResult toyRead(const float *x), toyWrite(float *out, int n), toyTable(float *const rows[]);
toyResult toyComplex(cuFloatComplex *z), toyPoints(float2 *points), toyBrain(__nv_bfloat16 *x);
toyResult toyAny(void *x, toyType type), toyName(char *name), toyShape(const int dims[3]);
toyResult toyGetRow(float *out), toySum(const double *values, int numValues);
toyResult toyDouble(const cuFloatComplex *alpha, cuFloatComplex *result);
toyResult toyBits(const void *alpha, toyType type, uint16_t *bits);
"""
SOURCE = """
static int current;
static size_t last;
#define SEES(pointer) { last = (size_t)pointer; return 0; }
toyResult toySetMode(int mode) { current = mode; return 0; }
toyResult toyGetMode(int *mode) { *mode = current; return 0; }
toyResult toyGetLast(size_t *address) { *address = last; return 0; }
toyResult toyRead(const float *x) SEES(x)
toyResult toyWrite(float *out, int n) SEES(out)
toyResult toyTable(float *const rows[]) SEES(rows)
toyResult toyComplex(cuFloatComplex *z) SEES(z)
toyResult toyBrain(__nv_bfloat16 *x) SEES(x)
toyResult toyAny(void *x, toyType type) SEES(x)
toyResult toyDouble(const cuFloatComplex *alpha, cuFloatComplex *result) {
    *result = (float2){2 * alpha->x, 2 * alpha->y};
    return 0;
}
toyResult toyBits(const void *alpha, toyType type, uint16_t *bits) {
    *bits = *(uint16_t *)alpha;
    return 0;
}
"""
TOML = """
pointers = "device"
dtypes = { TOY_HALF = "float16", TOY_BRAIN = "bfloat16", TOY_BYTE = "int8" }
[[override]]
reason = "R."
functions = ["toy*"]
roles.alpha = { role = "scalar", on_device = "toyGetMode()" }
roles.result = { role = "scalar_out", on_device = "toyGetMode()" }
roles.out = { role = "device", length = "n" }
roles.x = { role = "device", dtype = "type" }
roles.bits = "out"
[[override]]
reason = "R."
functions = ["toyBits"]
roles.alpha = { role = "scalar", dtype = "type" }
"""


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    return Toy(tmp_path_factory.mktemp("toy"), HEADER, TOML, pinned=True)


@pytest.fixture(scope="module")
def toy(made):
    (made.folder / "cuda_bf16.h").write_text("typedef struct { short x; } __nv_bfloat16;")
    return made.load(SOURCE)


def on_device(host, **changes):
    interface = host.__array_interface__ | changes
    return SimpleNamespace(__cuda_array_interface__=interface, dtype=host.dtype, host=host)


class Owner:
    """As a Buffer, whose protocols must not be used, since they order streams."""

    handle, dtype, nbytes, kind = 4096, "float32", 16, "device"
    __cuda_array_interface__ = __dlpack__ = property(lambda self: pytest.fail("it was exported"))


class OnlyDLPack:
    def __init__(self, host, device_type=2):
        self.host, self.device_type = host, device_type

    def __dlpack__(self):
        capsule = self.host.__dlpack__()
        signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        tensor = signature(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
        ctypes.c_int.from_address(tensor + 8).value = self.device_type
        return capsule


FLOATS = np.arange(6, dtype="float32")


def test_the_rule_takes_only_pointers_to_numbers(made):
    roles = {name[3:]: made.roles(name)[0] for name in made.wrappers if made.roles(name)}
    device = {name for name, role in roles.items() if role == "device"}
    assert device == {"Read", "Write", "Table", "Complex", "Brain", "Any", "GetRow", "Sum"}
    others = [roles[name] for name in ("GetMode", "GetLast", "Shape", "Points", "Name")]
    assert others == ["out", "out", "array", "raw", "raw"]


@pytest.mark.parametrize(
    ("value", "address"),
    [
        (Owner(), 4096),
        (SimpleNamespace(handle=8), 8),
        (on_device(FLOATS[1:]), FLOATS.ctypes.data + 4),
        (OnlyDLPack(FLOATS[2:].reshape(2, 2)), FLOATS.ctypes.data + 8),
        (OnlyDLPack(FLOATS[1, ...]), FLOATS.ctypes.data + 4),
        (1 << 63, 1 << 63),
        (np.uint64(16), 16),
        (None, 0),
    ],
    ids=lambda value: type(value).__name__,
)
def test_what_is_taken(toy, value, address):
    toy.toyRead(value)
    assert toy.toyGetLast() == address


@pytest.mark.parametrize(
    ("value", "error", "message"),
    [
        *(
            (each, TypeError, "out is in ordinary host memory")
            for each in (FLOATS, array.array("f", FLOATS), bytearray(24), OnlyDLPack(FLOATS, 1))
        ),
        (OnlyDLPack(FLOATS, 10), TypeError, "device type 10, which is not CUDA"),
        (on_device(FLOATS.astype("f8")), TypeError, "array of float32, not of float64"),
        (OnlyDLPack(FLOATS.astype("i4")), TypeError, "array of float32, not of int32"),
        (on_device(FLOATS.astype(">f4")), TypeError, "array of float32, not of >f4"),
        (on_device(FLOATS.view("u1")), TypeError, "array of float32, not of uint8"),
        (on_device(FLOATS, data=(8, True)), TypeError, "out is read-only"),
        (on_device(FLOATS[:2]), ValueError, "holds 2 items of float32, but 3 are needed"),
        (on_device(FLOATS[::2]), ValueError, "out is not contiguous"),
        (OnlyDLPack(FLOATS.reshape(2, 3).T), ValueError, "out is not contiguous"),
        *((each, TypeError, "must be a device array or an") for each in ([1.0], 1.0, True, "x")),
        (-1, OverflowError, "out must be from 0"),
    ],
)
def test_what_is_refused_never_reaches_the_library(toy, value, error, message):
    toy.toyRead(1)
    with pytest.raises(error, match=message):
        toy.toyWrite(value, 3)
    assert toy.toyGetLast() == 1


def test_the_facades_wrappers_each_lift_one_check(toy):
    both = on_device(FLOATS.view("i4")[::2])
    toy.toyWrite(cudajit.strided(cudajit.untyped(both)), 3)
    assert toy.toyGetLast() == FLOATS.ctypes.data
    with pytest.raises(TypeError, match="of float32, not of int32"):
        toy.toyWrite(cudajit.strided(both), 3)
    with pytest.raises(ValueError, match="not contiguous"):
        toy.toyWrite(cudajit.untyped(both), 3)
    with pytest.raises(ValueError, match="holds 3 items of float32, but 4"):
        toy.toyWrite(cudajit.strided(cudajit.untyped(both)), 4)


def test_a_library_that_is_told_strides_takes_gaps(tmp_path):
    toml = 'pointers = "device"\ntakes_strides = true'
    made = Toy(tmp_path, "size_t toyRead(const float *x);", toml)
    toy = made.load("size_t toyRead(const float *x) { return (size_t)x; }")
    assert toy.toyRead(on_device(FLOATS[1::2])) == FLOATS.ctypes.data + 4


def test_a_table_of_pointers_may_never_have_gaps(tmp_path):
    toml = 'pointers = "device"\ntakes_strides = true'
    made = Toy(tmp_path, "size_t toyTable(float *const rows[]);", toml)
    toy = made.load("size_t toyTable(float *const rows[]) { return (size_t)rows; }")
    table = np.zeros(4, "uint64")
    assert toy.toyTable(on_device(table)) == table.ctypes.data
    with pytest.raises(ValueError, match="rows is not contiguous"):
        toy.toyTable(on_device(table[::2]))


def test_an_array_on_the_host_may_refuse_a_number_for_its_address(tmp_path):
    toml = """
    [[override]]
    reason = "R."
    functions = ["toyRead"]
    roles.x = { role = "device", on_device = "False", buffer_only = true }
    """
    made = Toy(tmp_path, "size_t toyRead(const float *x);", toml, pinned=True)
    toy = made.load("size_t toyRead(const float *x) { return (size_t)x; }")
    assert toy.toyRead(FLOATS) == FLOATS.ctypes.data
    for value in (1, np.int64(1), 1.0, None):
        with pytest.raises(TypeError, match="x must be an array, not"):
            toy.toyRead(value)


def test_each_kind_of_pointee_has_its_dtype(toy):
    brain = SimpleNamespace(**vars(on_device(FLOATS.view("V2"))) | {"dtype": "bfloat16"})
    floats = on_device(FLOATS)
    for call, good, wanted in [
        (toy.toyComplex, on_device(FLOATS.view("c8")), "complex64"),
        (toy.toyTable, on_device(FLOATS.view("i8")), "addresses"),
        (toy.toyBrain, brain, "bfloat16"),
        (lambda x: toy.toyAny(x, toy.TOY_HALF), on_device(FLOATS.view("f2")), "float16"),
        (lambda x: toy.toyAny(x, 2), on_device(FLOATS.view("u1")), "int8"),
    ]:
        call(good)
        assert toy.toyGetLast() == FLOATS.ctypes.data
        with pytest.raises(TypeError, match=wanted):
            call(floats)
    toy.toyAny(floats, toy.TOY_ODD)


def test_scalars_must_be_where_the_mode_says(toy):
    alpha, result = np.complex64([1 + 2j]), np.complex64([0])
    toy.toySetMode(0)
    assert [toy.toyDouble(it) for it in (3, 1j, np.float64(1), alpha)] == [6, 2j, 2, 2 + 4j]
    assert toy.toyDouble(4, result) is None and result[0] == 8
    with pytest.raises(TypeError, match="alpha is on the device, but the pointer mode is the host"):
        toy.toyDouble(on_device(alpha))
    with pytest.raises(TypeError, match="result must be None or an array"):
        toy.toyDouble(1, 0)

    toy.toySetMode(1)
    assert toy.toyDouble(on_device(alpha), on_device(result)) is None and result[0] == 2 + 4j
    for arguments, message in [
        ((1, on_device(result)), "alpha must be a device array"),
        ((on_device(alpha),), "result must be a device array"),
        ((alpha, on_device(result)), "alpha is in ordinary host memory"),
        (("1", None), "alpha must be a number or an array, not str"),
    ]:
        with pytest.raises(TypeError, match=message):
            toy.toyDouble(*arguments)


def test_a_number_gets_the_type_that_an_enum_tells(toy):
    assert toy.toyBits(0.1, toy.TOY_HALF) == np.float16(0.1).view("u2")
    assert toy.toyBits(-2, toy.TOY_BYTE) == 0xFE
    # Halfway between two values of bfloat16, the even one wins.
    for bits, rounded in {0x3F808000: 0x3F80, 0x3F818000: 0x3F82, 0x3F808001: 0x3F81}.items():
        (number,) = struct.unpack("f", struct.pack("I", bits))
        assert toy.toyBits(number, toy.TOY_BRAIN) == rounded
    for number, kind, error, message in [
        (1e6, toy.TOY_HALF, OverflowError, "alpha is 1000000.0, which does not fit float16"),
        (128, toy.TOY_BYTE, OverflowError, "alpha is 128, which does not fit int8"),
        (1.5, toy.TOY_BYTE, TypeError, "alpha must be an integer"),
        (np.complex64(1j), toy.TOY_HALF, TypeError, "alpha must be a real number"),
        (1, toy.TOY_ODD, TypeError, "alpha must be an array here"),
    ]:
        with pytest.raises(error, match=message):
            toy.toyBits(number, kind)
