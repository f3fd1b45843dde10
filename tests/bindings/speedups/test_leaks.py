"""The accelerator neither keeps nor drops a reference, on any way out of a call."""

import contextlib
import gc
import sys
import weakref
from types import SimpleNamespace

import numpy as np
import pytest

from cudajit_bindings import driver as cu
from tests.bindings.speedups.recorder import good_arguments, needs_accelerator, subjects

pytestmark = needs_accelerator

TIMES = 300
ADDRESS = int("1" * 14)
STREAM, DATA = cu.CUstream(ADDRESS), np.zeros(16, "u1")


def assert_no_leak(call, *watched):
    def repeat():
        for _ in range(TIMES):
            with contextlib.suppress(Exception):
                call()
        gc.collect()
        # Blocks are not counted under PYTHONMALLOC=malloc, but objects are.
        return [sys.getallocatedblocks(), len(gc.get_objects()), *map(sys.getrefcount, watched)]

    # A leak shows in every round, whereas Python's own caches settle.
    rounds = [repeat(), repeat()]
    while max(abs(a - b) for a, b in zip(*rounds[-2:], strict=True)) > TIMES // 2:
        assert len(rounds) < 5, rounds
        rounds.append(repeat())


@pytest.mark.parametrize("status", [0, 1, 600])
@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("cuEventRecord", (ADDRESS, STREAM)),
        ("cuEventRecord", (ADDRESS,)),
        ("cuEventRecord", (STREAM, STREAM)),
        ("cuEventRecord", (SimpleNamespace(handle=ADDRESS), SimpleNamespace(handle=STREAM))),
        ("cuEventRecord", (SimpleNamespace(handle=DATA), STREAM)),
        ("cuEventQuery", (ADDRESS,)),
        ("cuEventElapsedTime", (ADDRESS, ADDRESS)),
        ("cuStreamCreate", (0,)),
        ("cuStreamIsCapturing", (STREAM,)),
        ("cuMemGetInfo", ()),
        ("cuMemAllocAsync", (np.uint64(ADDRESS), STREAM)),
        ("cuMemAllocAsync", (np.int64(-ADDRESS), STREAM)),
        ("cuMemAllocAsync", (1 << 70, STREAM)),
        ("cuMemcpyHtoDAsync", (ADDRESS, DATA, 16, STREAM)),
        ("cuMemcpyHtoDAsync", (ADDRESS, DATA, 17, STREAM)),
        ("cuMemcpyHtoDAsync", (ADDRESS, DATA[::2], 1, STREAM)),
        ("cuMemcpyHtoDAsync", (ADDRESS, DATA, 16, "a stream")),
    ],
)
def test_a_call(recorder, monkeypatch, name, arguments, status):
    function = recorder.prepare(name)
    monkeypatch.setattr(cu._library, "_describe", lambda code: "")
    recorder["status"], recorder["pattern"] = status, 1 << 40 | 1
    constants = None, True, False, cu.CUstream, cu.CUstreamCaptureStatus(1), cu.CUresult(status)
    watched = *arguments, *constants, ADDRESS, STREAM, DATA, function, function._reference
    assert_no_leak(lambda: function(*arguments), *watched)


def test_the_check_finds_a_leak():
    kept = []
    with pytest.raises(AssertionError):
        assert_no_leak(lambda: kept.append(STREAM), STREAM)


def test_every_function(recorder):
    recorder["pattern"] = 0x1234_5678_1234_5678
    kept = []
    for name, subject in subjects().items():
        function, arguments = recorder.prepare(name), good_arguments(subject)
        function(*arguments)
        before = [sys.getrefcount(each) for each in arguments], sys.getallocatedblocks()
        for _ in range(TIMES):
            function(*arguments)
        blocks = sys.getallocatedblocks() - before[1]
        if [sys.getrefcount(each) for each in arguments] != before[0] or blocks > TIMES // 3:
            kept.append(name)
    assert kept == []


def test_making_a_call_and_failing_to():
    described = ("handle", "uint64", cu.CUstream), ("out enum", "uint32", cu.CUresult)
    watched = cu.CUstream, cu.CUresult, cu.CUresult._value2member_map_, cu._library
    for parameters in (described, (*described, ("nonsense", "int32"))):
        decorate = cu._library.accelerated("cuInit", *parameters)
        assert_no_leak(lambda decorate=decorate: decorate(lambda stream: None), *watched)


def test_a_cycle_through_a_call_is_collected():
    function = cu._library.accelerated("cuInit")(lambda: None)
    function.itself = function
    reference = weakref.ref(function)
    del function
    gc.collect()
    assert reference() is None
