"""Arguments passed by value."""

import math
import re
import struct
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cudajit._launch import quick_types
from cudajit._types import floats
from tests.cudajit.launch import cases
from tests.cudajit.launch.paths import launch_in_full


@pytest.mark.parametrize(
    ("ctype", "value", "expected"), cases.ACCEPTED, ids=cases.labels(cases.ACCEPTED)
)
def test_a_value_becomes_its_declared_type_on_both_paths(load, ctype, value, expected):
    kernel, launches = load(cases.echoes("sm_90"), f"echo<{ctype}>")
    launch_in_full(kernel[1, 1], value, None)
    kernel[1, 1](value, None)
    assert [launch.parameters[0] for launch in launches] == [expected, expected]


@pytest.mark.parametrize(
    ("ctype", "value", "error", "message"), cases.REFUSED, ids=cases.labels(cases.REFUSED)
)
def test_a_wrong_value_is_refused_by_name(load, ctype, value, error, message):
    kernel, launches = load(cases.echoes("sm_90"), f"echo<{ctype}>")
    quick_types.learn(value)
    place = re.escape(f"argument 1 (value) of {kernel.signature}: ")
    with pytest.raises(error, match=f"^{place}.*{message}") as caught:
        kernel[1, 1](value, None)
    assert caught.value.__context__ is None or caught.value.__suppress_context__
    assert not launches


@pytest.mark.parametrize("arguments", [(), (2.0, None, None), (2.0, None, None, 1, 1)])
def test_a_wrong_count_shows_the_signature(saxpy, arguments):
    message = f"saxpy(float, const float*, float*, int) takes 4 arguments, got {len(arguments)}"
    with pytest.raises(TypeError, match=re.escape(message)):
        saxpy[0][1, 1](*arguments)


def test_arguments_can_be_named(saxpy):
    kernel, launches = saxpy
    kernel[1, 1](2.0, 8, n=3, y=16)
    assert b"".join(launches[0].parameters) == struct.pack("<fQQi", 2, 8, 16, 3)
    with pytest.raises(TypeError, match=r"saxpy\(\) got an unexpected keyword argument 'm'"):
        kernel[1, 1](2.0, 8, 16, m=3)
    with pytest.raises(TypeError, match="multiple values for argument 'a'"):
        kernel[1, 1](2.0, 8, 16, a=3)
    with pytest.raises(TypeError, match="multiple values for argument 'n'"):
        kernel[1, 1](2.0, 8, 16, 3, n=3)
    with pytest.raises(TypeError, match=r"saxpy\(float, .*takes 4 arguments, got 3"):
        kernel[1, 1](2.0, y=16, n=3)
    assert len(launches) == 1


def test_a_parameter_may_have_any_name(load):
    names = ["stream", "more", "status", "a0", "lambda", "config", "each", "self", "frame"]
    source = f"__global__ void odd(int, {', '.join(f'int {name}' for name in names)}) {{}}"
    kernel, launches = load(source, "odd")
    named = dict(reversed([(name, number) for number, name in enumerate(names, 1)]))

    def debugger(frame, event, argument):
        dict(frame.f_locals)
        return debugger

    previous = sys.gettrace()
    sys.settrace(debugger)
    try:
        for first in 0, False:  # a bool takes the full check
            kernel[1, 1](first, **named)
    finally:
        sys.settrace(previous)
    assert [b"".join(it.parameters) for it in launches] == [struct.pack("10i", *range(10))] * 2


def test_a_kernel_without_parameters(load):
    kernel, launches = load("__global__ void nothing() {}", "nothing")
    kernel[1, 1]()
    assert len(launches) == 1
    with pytest.raises(TypeError, match=re.escape("nothing() takes 0 arguments, got 1")):
        kernel[1, 1](0)


def test_many_parameters_of_mixed_sizes_keep_their_places(load):
    types = ["char", "double", "short", "float*", "float", "bool"] * 8
    kernel, launches = load(f"__global__ void many({', '.join(types)}) {{}}", "many")
    arguments = [bool(i % 4) if ctype == "bool" else i for i, ctype in enumerate(types)]
    kernel[1, 1](*arguments)
    assert b"".join(launches[0].parameters) == struct.pack("<" + "bdhQf?" * 8, *arguments)


@settings(derandomize=True, max_examples=500)
@given(st.floats(-65519, 65519) | st.floats(-1e-4, 1e-4))
def test_rounding_agrees_with_numpy_on_half(value):
    assert floats.FloatFormat(5, 10).encode(value) == np.float16(value).view("uint16")


def decode(bits, exponent_bits, mantissa_bits):
    exponent, mantissa = divmod(bits, 1 << mantissa_bits)
    bias = (1 << exponent_bits - 1) - 1
    return (bool(exponent) + mantissa / (1 << mantissa_bits)) * 2.0 ** (max(exponent, 1) - bias)


@pytest.mark.parametrize(
    ("name", "largest"), [("bfloat16", 0x7F7F), ("float8_e5m2", 0x7B), ("float8_e4m3fn", 0x7E)]
)
def test_every_number_of_a_format_is_exact_and_ties_go_to_even(name, largest):
    form = floats.FORMATS[name]
    for bits in range(largest):
        here, above = decode(bits, *form[:2]), decode(bits + 1, *form[:2])
        assert form.encode(here) == bits
        assert form.encode((here + above) / 2) == bits + bits % 2
    with pytest.raises(OverflowError):
        form.encode(decode(largest + 1, *form[:2]))


def test_infinity_and_nan():
    assert floats.FORMATS["bfloat16"].encode(-math.inf) == 0xFF80
    assert floats.FORMATS["float8_e4m3fn"].encode(math.nan) == 0x7F
    with pytest.raises(OverflowError):
        floats.FORMATS["float8_e4m3fn"].encode(math.inf)


def test_a_scale_factor_is_a_power_of_two():
    assert [floats.encode_power_of_two(x) for x in (2.0**-127, 1, 2.0**127)] == [0, 127, 254]
    for wrong in 0, 3, -1, 2.0**128, math.inf:
        with pytest.raises(ValueError, match="not a power of two"):
            floats.encode_power_of_two(wrong)
