"""Rounding to the floating-point formats that `struct` lacks."""

from __future__ import annotations

import math
from typing import NamedTuple


class FloatFormat(NamedTuple):
    """A signed binary format with subnormals."""

    exponent_bits: int
    mantissa_bits: int
    has_infinity: bool = True

    def encode(self, value: float) -> int:
        """Return the bits of the nearest number, ties to even; raise OverflowError if too large."""
        sign_bit = 1 << (self.exponent_bits + self.mantissa_bits)
        nan = sign_bit - 1
        if math.isnan(value):
            return nan
        sign = sign_bit if math.copysign(1, value) < 0 else 0
        # A format without infinity uses its top exponent for numbers, all but the last pattern.
        beyond_largest = sign_bit - (1 << self.mantissa_bits) if self.has_infinity else nan
        if math.isinf(value):
            if not self.has_infinity:
                raise OverflowError
            return sign | beyond_largest

        lowest = 2 - (1 << (self.exponent_bits - 1))
        exponent = max(math.frexp(value)[1] - 1, lowest) if value else lowest
        mantissa = round(math.ldexp(abs(value), self.mantissa_bits - exponent))
        # The mantissa's leading one, and any carry from rounding, add to the exponent field.
        bits = ((exponent - lowest) << self.mantissa_bits) + mantissa
        if bits >= beyond_largest:
            raise OverflowError
        return sign | bits


FORMATS = {
    "bfloat16": FloatFormat(8, 7),
    "float8_e5m2": FloatFormat(5, 2),
    "float8_e4m3fn": FloatFormat(4, 3, has_infinity=False),
}


def encode_power_of_two(value: float) -> int:
    """Return the bits of a ``float8_e8m0fnu``, a scale factor that is all exponent."""
    if math.isnan(value):
        return 0xFF
    fraction, exponent = math.frexp(value)
    if fraction != 0.5 or not 0 <= exponent + 126 < 0xFF:
        raise ValueError(f"{value} is not a power of two from 2**-127 to 2**127")
    return exponent + 126
