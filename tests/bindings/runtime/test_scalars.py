"""Numbers that are rounded in Python before a library reads them."""

import math

import numpy as np
import pytest

from cudajit_bindings._runtime import scalars

LARGEST = float.fromhex("0x1.fep127")


def bfloat16(number):
    return scalars.argument(number, "alpha", "bfloat16", on_device=False).number()


@pytest.mark.parametrize(
    ("number", "rounded"),
    [
        (1 + 2**-8, 1.0),
        (1 + 2**-8 + 2**-40, 1 + 2**-7),  # which a float32 would first make a tie
        (1 + 3 * 2**-8, 1 + 2**-6),
        (2**-134, 0.0),
        (3 * 2**-135, 2**-133),
        (0.0, 0.0),
        (LARGEST * 1.001, LARGEST),
        (math.inf, math.inf),
    ],
)
def test_a_bfloat16_is_the_nearest_and_a_tie_goes_to_even(number, rounded):
    assert (bfloat16(number).hex(), bfloat16(-number).hex()) == (rounded.hex(), (-rounded).hex())


@pytest.mark.parametrize("bits", [0x7FC00000, 0x7FFFFFFF, 0xFFFFFFFF], ids=hex)
def test_every_nan_stays_one(bits):
    assert math.isnan(bfloat16(np.uint32(bits).view("float32")))


@pytest.mark.parametrize("number", [LARGEST * 1.003, 1e39, 1.797e308])
def test_a_finite_number_never_becomes_infinite(number):
    with pytest.raises(OverflowError, match="does not fit bfloat16"):
        bfloat16(number)
