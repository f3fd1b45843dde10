"""What each kind of parameter takes, and the bytes that must reach the kernel.

The same cases run on the fake driver, which shows what it was given, and on a GPU, where each
kernel copies its parameter out.
"""

import ctypes
import enum
import functools
import math
import struct

import numpy as np

import cudajit


class Mixed(ctypes.Structure):
    _fields_ = (("tag", ctypes.c_char), ("weight", ctypes.c_double), ("at", ctypes.c_float * 4))


class _BigEndian(ctypes.BigEndianStructure):
    _fields_ = (("words", ctypes.c_int32 * 8),)


class _HasBigEndian(ctypes.Structure):
    _fields_ = (("inner", _BigEndian * 1),)


class _TwoInts(ctypes.Structure):
    _fields_ = (("a", ctypes.c_int), ("b", ctypes.c_int))


class Colour(enum.Enum):
    BLUE = 2


MIXED = np.dtype([("tag", "S1"), ("weight", "f8"), ("at", "f4", 4)], align=True)
_BIG_VECTOR = np.dtype([("v", ">f4", 8)])
MIXED_BYTES = struct.pack("<c7xd4f", b"x", 2.5, 1, 2, 3, 4)


def packed(layout, *values):
    return struct.pack("<" + layout, *values)


ACCEPTED = [
    ("float", 2.0, b"\0\0\0\x40"),
    ("float", 2, b"\0\0\0\x40"),
    ("float", np.float64(0.1), packed("f", 0.1)),
    ("float", np.int16(-3), packed("f", -3)),
    ("float", -math.inf, packed("f", -math.inf)),
    ("float", ctypes.c_double(2), packed("f", 2)),
    ("double", 1e300, packed("d", 1e300)),
    ("double", np.float32(1.5), packed("d", 1.5)),
    ("int", -(2**31), b"\0\0\0\x80"),
    ("int", np.uint64(7), packed("i", 7)),
    ("int", True, packed("i", 1)),
    ("int", np.array(5), packed("i", 5)),
    ("unsigned", 2**32 - 1, b"\xff" * 4),
    ("short", -2, b"\xfe\xff"),
    ("char", b"a", b"a"),
    ("unsigned char", 255, b"\xff"),
    ("size_t", 2**64 - 1, b"\xff" * 8),
    ("long long", -(2**63), packed("q", -(2**63))),
    ("__int128", -2, b"\xfe" + b"\xff" * 15),
    ("bool", True, b"\1"),
    ("bool", np.False_, b"\0"),
    ("bool", 1, b"\1"),
    ("Colour", 1, b"\1\0"),
    ("Colour", Colour.BLUE, b"\2\0"),
    ("__half", 1.5, packed("H", 0x3E00)),
    ("__half", np.float16(-2), packed("H", 0xC000)),
    ("__nv_bfloat16", 1.5, packed("H", 0x3FC0)),
    ("__nv_fp8_e4m3", 448, b"\x7e"),
    ("__nv_fp8_e5m2", -1.5, b"\xbe"),
    ("float3", (1, 2, 3.5), packed("3f", 1, 2, 3.5)),
    ("float4", np.arange(4), packed("4f", 0, 1, 2, 3)),
    ("float2", 1 + 2j, packed("2f", 1, 2)),
    ("float2", np.array((1, 2), "f4,f4"), packed("2f", 1, 2)),
    ("float2", np.array((1, 2), "f4,i4")[()], packed("fi", 1, 2)),
    ("float2", np.zeros((), "V8"), bytes(8)),
    ("__half2", np.array((1, 2), "u2,u2"), packed("2H", 1, 2)),
    ("int2", _TwoInts(1, 2), packed("2i", 1, 2)),
    ("uchar4", [1, 2, 3, 255], b"\1\2\3\xff"),
    ("__half2", (1.5, -2), packed("2H", 0x3E00, 0xC000)),
    ("Mixed", Mixed(b"x", 2.5, (1, 2, 3, 4)), MIXED_BYTES),
    ("Mixed", np.frombuffer(MIXED_BYTES, MIXED)[0], MIXED_BYTES),
    ("Mixed", MIXED_BYTES, MIXED_BYTES),
    ("Mixed", {"tag": b"x", "weight": 2.5, "at": (1, 2, 3, 4)}, MIXED_BYTES),
    ("Mixed", (b"x", 2.5, np.arange(1, 5)), MIXED_BYTES),
    ("float", np.ma.array(2.0, mask=False), b"\0\0\0\x40"),
    ("float*", None, bytes(8)),
    ("float*", 0xABCD00, packed("Q", 0xABCD00)),
    ("float*", np.uint64(2**63), packed("Q", 2**63)),
    ("float*", ctypes.c_void_p(64), packed("Q", 64)),
]

REFUSED = [
    ("int", 2**40, OverflowError, "out of range: -2147483648 to 2147483647"),
    ("int", np.int64(2**31), OverflowError, "out of range"),
    ("int", 10**5000, OverflowError, "an integer of 16610 bits"),
    ("int", 2.0, TypeError, "expected an integer, got the float 2.0"),
    ("int", np.float32(2), TypeError, "expected an integer"),
    ("int", "2", TypeError, "the str '2'"),
    ("int", None, TypeError, "got None"),
    ("int", np.arange(2), TypeError, "an array goes to a pointer"),
    ("unsigned", -1, OverflowError, "0 to 4294967295"),
    ("size_t", np.int8(-1), OverflowError, "out of range"),
    ("bool", 2, OverflowError, "neither True nor False"),
    ("bool", "yes", TypeError, "expected True or False"),
    ("Colour", 2**16, OverflowError, "0 to 65535"),
    ("float", 1e39, OverflowError, "out of range for float32"),
    ("float", 1j, TypeError, "expected a real number"),
    ("float", np.complex64(1), TypeError, "expected a real number"),
    ("double", 10**400, OverflowError, "out of range for float64"),
    ("__half", 65520, OverflowError, "out of range for float16"),
    ("__nv_fp8_e4m3", 500.0, OverflowError, "out of range for float8_e4m3fn"),
    ("float3", (1, 2), TypeError, "expected 3 components, got 2"),
    ("float2", np.float64(1), TypeError, "expected a tuple of 2 numbers"),
    ("float2", _TwoInts(), TypeError, "only fields of integer, and the vector has float32"),
    ("float2", np.zeros(1, "i4,i4"), TypeError, "only fields of integer"),
    ("float2", np.zeros((), [("v", "i4,i4")])[()], TypeError, "only fields of integer"),
    ("float2", np.zeros((), [("v", "f8")]), TypeError, "only fields of float64"),
    ("int2", np.zeros((), "f4,f4"), TypeError, "only fields of float32, and the vector has int32"),
    ("uchar4", (1, 2, 3, 256), OverflowError, "0 to 255"),
    ("Mixed", MIXED_BYTES[:25], TypeError, "expected 32 bytes, got 25"),
    ("Mixed", (b"x", 2.5), TypeError, r"expected 3 items \(tag, weight, at\), got 2"),
    ("Mixed", "x", TypeError, "as a ctypes.Structure"),
    ("Mixed", np.zeros((), _BIG_VECTOR), TypeError, "big-endian"),
    ("Mixed", np.zeros((), [("inner", _BIG_VECTOR)]), TypeError, "big-endian"),
    ("Mixed", _BigEndian(), TypeError, "big-endian"),
    ("Mixed", _HasBigEndian(), TypeError, "big-endian"),
    ("Mixed", np.ma.masked_all(1, MIXED)[0], ValueError, "masked items"),
    ("float2", np.zeros((), [("v", ">f4", 2)]), TypeError, "big-endian"),
    ("float2", np.ma.array([1.0, 2.0], mask=[0, 1]), ValueError, "masked items"),
    ("float", np.ma.masked, ValueError, "masked items"),
    ("int", np.ma.array(3, mask=True), ValueError, "masked items"),
    *(("long long", np.timedelta64(3, unit), TypeError, "has a unit") for unit in ("ns", "s", "Y")),
    ("long long", np.datetime64(3, "ns"), TypeError, "has a unit"),
    ("double", np.timedelta64(3, "ns"), TypeError, "has a unit"),
    ("float*", np.timedelta64(64, "ns"), TypeError, "expected a GPU array"),
    ("float*", -1, OverflowError, "not an address"),
    ("float*", 2**64, OverflowError, "not an address"),
    ("float*", 2.0, TypeError, "expected a GPU array"),
    ("float*", True, TypeError, "expected a GPU array"),
    ("float*", np.int32(1000), TypeError, "expected a GPU array"),
    ("float*", [1.0, 2.0], TypeError, "to_device"),
    ("float*", np.ones(4, "float32"), TypeError, "host memory.*to_device"),
]

_POINTERS = [
    *("const float*", "void*", "char*", "unsigned char*", "float2*", "float4*", "float**"),
    *("Mixed*", "Point*", "Row*", "Colour*", "__nv_bfloat16*"),
]
_TYPES = list(dict.fromkeys([case[0] for case in ACCEPTED + REFUSED] + _POINTERS))

_SOURCE = """
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

struct Mixed { char tag; double weight; float4 at; };
struct Point { float x, y, z; };
typedef float Row[3];
enum class Colour : unsigned short { red, green, blue };

template <typename T> __global__ void echo(T value, unsigned char* out) {
    for (int i = 0; i < sizeof(T); i++) out[i] = reinterpret_cast<unsigned char*>(&value)[i];
}
"""


@functools.cache
def echoes(arch=None):
    """Compile ``echo<T>(T value, unsigned char* out)`` for every type above."""
    kernels = [f"echo<{ctype}>" for ctype in _TYPES]
    return cudajit.compile(_SOURCE, kernels=kernels, arch=arch, options=["--device-int128"])


def labels(cases):
    return [f"{ctype}-{type(value).__name__}" for ctype, value, *_ in cases]
