"""Values whose bytes would fit a parameter, though their numbers do not."""

import struct

import numpy as np
import pytest

from cudajit._types import values
from cudajit._types.signature import CType

FLOAT4 = CType("float4", "vector", 16, 16, "float32", 4)


@pytest.mark.parametrize("dtype", ["float32", "int32", "float64"])
@pytest.mark.parametrize("shape", [(4,), (1, 4), (4, 1), (2, 2)])
def test_an_array_of_any_shape_gives_a_vector_its_numbers(shape, dtype):
    array = np.arange(4, dtype=dtype).reshape(shape)
    assert values.encode(array, FLOAT4) == struct.pack("4f", 0, 1, 2, 3)


def test_two_doubles_are_not_four_floats():
    with pytest.raises(TypeError, match="expected 4 components, got 2"):
        values.encode(np.ones((1, 2)), FLOAT4)
