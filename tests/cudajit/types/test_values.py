"""The bytes of vectors, and of the rarer values that a kernel takes."""

import ctypes
import math
import struct

import numpy as np
import pytest

from cudajit import driver as cu
from cudajit._types import values
from cudajit._types.signature import CType, Field

FLOAT4 = CType("float4", "vector", 16, 16, "float32", 4)


@pytest.mark.parametrize("dtype", ["float32", "int32", "float64"])
@pytest.mark.parametrize("shape", [(4,), (1, 4), (4, 1), (2, 2)])
def test_an_array_of_any_shape_gives_a_vector_its_numbers(shape, dtype):
    array = np.arange(4, dtype=dtype).reshape(shape)
    assert values.encode(array, FLOAT4) == struct.pack("4f", 0, 1, 2, 3)


def test_two_doubles_are_not_four_floats():
    with pytest.raises(TypeError, match="expected 4 components, got 2"):
        values.encode(np.ones((1, 2)), FLOAT4)


@pytest.mark.parametrize("value", [(ctypes.c_int * 4)(0, 1, 2, 3), struct.pack("4f", 0, 1, 2, 3)])
def test_a_vector_takes_a_ctypes_array_or_its_own_bytes(value):
    assert values.encode(value, FLOAT4) == struct.pack("4f", 0, 1, 2, 3)


def test_a_scale_factor_is_a_power_of_two():
    scale = CType("__nv_fp8_e8m0", "float", 1, 1, "float8_e8m0fnu")
    numbers = 2.0**-127, 1, 2.0**127, math.nan
    assert [values.encode(it, scale)[0] for it in numbers] == [0, 127, 254, 255]
    for number in 0, 3, -1, 2.0**128, math.inf:
        with pytest.raises(ValueError, match="not a power of two"):
            values.encode(number, scale)


def test_a_complex_number_is_no_tuple():
    with pytest.raises(TypeError, match="expected a complex number"):
        values.encode((1, 2), CType("complex<float>", "struct", 8, 8, "complex64"))


def test_a_struct_takes_one_of_the_bindings_but_no_python_objects():
    pair = CType("Pair", "struct", 8, 4)
    assert values.encode(cu.CUmemLocation(type=1, id=2), pair) == struct.pack("2i", 1, 2)
    with pytest.raises(TypeError, match="expected 8 bytes, as a ctypes"):
        values.encode(np.array([None]), pair)


def test_mirrors_that_are_made_in_a_loop_are_not_kept_for_ever():
    fields = (Field("n", 0, CType("int", "int", 4, 4, "int32")),)
    encoder, ctype = values.Encoder(), CType("S", "struct", 4, 4, fields=fields)
    for number in range(300):
        mirror = type("S", (ctypes.Structure,), {"_fields_": [("n", ctypes.c_int)]})
        assert encoder.encode(mirror(number), ctype) == struct.pack("i", number)
    assert len(encoder._checked) < 300
