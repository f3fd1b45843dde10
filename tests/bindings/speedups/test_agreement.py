"""Whatever it is given, an accelerated function does what its Python function does."""

import array
import ctypes
from types import SimpleNamespace

import numpy as np
import pytest

from cudajit_bindings import driver as cu
from tests.bindings.speedups.recorder import good_arguments, needs_accelerator, subjects

pytestmark = [pytest.mark.release, needs_accelerator]


class Integer(int):
    pass


class Stream(cu.CUstream):
    __slots__ = ()


class Closed:
    @property
    def handle(self):
        raise ValueError("it is closed")


class Indexable:
    def __index__(self):
        return 7


EDGES = [
    sign * (1 << bits) + step
    for bits in (0, 7, 8, 15, 16, 30, 31, 32, 60, 63, 64, 100)
    for sign in (1, -1)
    for step in (-1, 0)
]
BUFFERS = [
    *(b"", bytes(16), bytearray(), bytearray(15), bytearray(16), array.array("f", range(4))),
    *(np.zeros((4, 4), "u1"), np.zeros((4, 4), "u1", order="F"), np.zeros(32, "u1")[::2]),
    *(np.zeros(2, object), np.zeros(2, "u8, O"), np.zeros(2, "M8[s]"), np.zeros((), "c16")),
    *((ctypes.c_int * 4)(), ctypes.c_void_p(5), memoryview(bytearray(16)).toreadonly()),
    *(cu.CUuuid(), cu.ffi.new("char[16]"), cu.ffi.NULL),
]
SCALARS = [
    *(None, True, 1.0, "1", [1], Integer(3), Indexable(), np.int32(-4), np.uint64(1 << 63)),
    *(cu.CU_DEVICE_ATTRIBUTE_WARP_SIZE, cu.CU_EVENT_BLOCKING_SYNC, cu.CUevent(8), Stream(9)),
    *(cu.CUstream(1 << 63), cu.CUstream.__new__(cu.CUstream), cu.CUfunction(10)),
]
OWNERS = [
    Closed(),
    SimpleNamespace(__cuda_stream__=lambda: (0, 12)),
    SimpleNamespace(handle=16, nbytes=3),
    *(SimpleNamespace(handle=each) for each in (*SCALARS, 0, 5, -1, 1 << 40, 1 << 64)),
]


def outcome(recorder, subject, function, /, *arguments, **named):
    """All that the caller and the library can see of a call."""
    before = recorder["calls"]
    try:
        result = function(*arguments, **named)
        seen = type(result), repr(result)
    except Exception as error:
        seen = type(error), str(error), vars(error), repr(error.__context__)
    if recorder["calls"] == before:
        return seen, "the library was not called"
    sizes = map(subject.package.ffi.sizeof, subject.c_types)
    given = zip(subject.parameters, recorder.words, sizes, strict=False)
    words = [word % 256**size for each, word, size in given if not each.role.startswith("out")]
    return seen, words, recorder["calls"] - before, recorder["held_gil"]


def assert_agree(recorder, subject, /, *arguments, **named):
    fast, reference = subject.function, subject.function._reference
    expected = outcome(recorder, subject, reference, *arguments, **named)
    assert outcome(recorder, subject, fast, *arguments, **named) == expected, (arguments, named)


def distinct():
    """One function for each way in which a parameter is described, whatever its class."""
    chosen = {}
    for name, subject in subjects().items():
        for position, each in enumerate(subject.inputs):
            is_special = each.detail in (cu.CUstream, cu.CUfunction, cu.CUdevice_attribute, None)
            key = each.role, each.format, each.detail if is_special else type(each.detail)
            chosen.setdefault(key, (name, position))
    on_the_stack = ("cuLaunchKernel", 7), ("cuLaunchKernel", 8)
    return sorted({*chosen.values(), *on_the_stack})


@pytest.mark.parametrize(("name", "position"), distinct())
def test_any_argument(recorder, name, position):
    recorder.prepare(name)
    subject = subjects()[name]
    arguments, parameter = good_arguments(subject), subject.inputs[position]
    values = [*EDGES, *BUFFERS, *SCALARS, *OWNERS]
    if isinstance(kind := parameter.detail, type):
        values += [kind(1), kind(1 << 40), SimpleNamespace(handle=kind(1))]
    lengths = [None]
    if isinstance(parameter.detail, int):
        lengths = [0, 1, 16, 17]
    for length in lengths:
        if length is not None:
            inputs_before = [
                n for n in subject.parameters[: parameter.detail] if n in subject.inputs
            ]
            arguments[len(inputs_before)] = length
        for arguments[position] in values:
            assert_agree(recorder, subject, *arguments)


def test_every_function_takes_plain_arguments_in_c(recorder):
    for name, subject in subjects().items():
        recorder.prepare(name)
        for recorder["pattern"] in (0, 1, 0xFEDC_BA98_F654_B290):
            recorder.in_python = 0
            assert_agree(recorder, subject, *good_arguments(subject))
            assert (recorder.in_python, recorder["held_gil"]) == (1, 0), name


def test_every_function_with_too_few_or_too_many_arguments(recorder):
    for name, subject in subjects().items():
        recorder.prepare(name)
        arguments = [*good_arguments(subject), 0]
        for count in range(len(arguments) + 1):
            assert_agree(recorder, subject, *arguments[:count])


def test_every_function_with_keywords(recorder):
    for name, subject in subjects().items():
        code = recorder.prepare(name).__code__
        arguments = good_arguments(subject)
        assert code.co_argcount == len(arguments)
        assert_agree(recorder, subject, **dict(zip(code.co_varnames, arguments, strict=False)))
        assert_agree(recorder, subject, *arguments, unknown=1)


@pytest.mark.parametrize("status", [1, 2, 600, 700, 123456, (1 << 32) - 1])
def test_every_function_with_a_bad_status(recorder, status):
    for name, subject in subjects().items():
        recorder.prepare(name)
        recorder["status"] = status
        # The recorder cannot describe a status.
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(subject.package._library, "_describe", lambda code: "")
            assert_agree(recorder, subject, *good_arguments(subject))


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("cuEventRecord", (cu.CUevent(8),)),
        ("cuEventRecord", (SimpleNamespace(handle=cu.CUevent(8)), None)),
        ("cuEventQuery", (8,)),
        ("cuEventElapsedTime", (8, 16)),
        ("cuMemAllocAsync", (np.int64(64), cu.CUstream(8))),
        ("cuMemFreeAsync", (SimpleNamespace(handle=1 << 63), 0)),
        ("cuDeviceGetAttribute", (cu.CU_DEVICE_ATTRIBUTE_WARP_SIZE, 0)),
        ("cuMemcpyHtoDAsync", (8, 1 << 40, 4096, None)),
        ("cuMemcpyHtoDAsync", (8, bytes(16), 16)),
        ("cuMemcpyDtoH", (np.zeros(4, "f4"), 8, 16)),
        ("cuLaunchKernel", (8, 1, 1, 1, 1, 1, 1, 0, None, 1 << 40)),
    ],
)
def test_the_busiest_calls_never_enter_python(recorder, name, arguments):
    recorder.prepare(name)(*arguments)
    assert (recorder["calls"], recorder.in_python) == (1, 0)
