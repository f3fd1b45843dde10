"""Buffers lent to other libraries. NumPy is a real DLPack consumer, of the fake's host memory."""

import numpy as np
import pytest

import cudajit
from tests.cudajit.interop.producers import read_versioned
from tests.cudajit.launch import cases

pytestmark = pytest.mark.usefixtures("fake")


def export(buffer, **options):
    return read_versioned(buffer.__dlpack__(max_version=(1, 0), **options))


def test_a_capsule_describes_the_buffer():
    cudajit.Device(1).set_current()
    buffer = cudajit.empty((5, 2, 3), "float32")[1:]
    assert buffer.__dlpack_device__() == (2, 1)
    assert export(buffer) == (0, buffer.handle, (2, 1), (6, 3, 1))
    assert cudajit.pinned(1).__dlpack_device__() == (3, 0)
    assert cudajit.managed(1).__dlpack_device__() == (13, 0)


@pytest.mark.parametrize(
    ("version", "name"),
    [(None, '"dltensor"'), ((0, 8), '"dltensor"'), ((1, 0), "versioned"), ((2, 0), "versioned")],
)
def test_an_unused_capsule_holds_the_memory_even_past_close(fake, version, name):
    with cudajit.empty(4, "float32") as buffer:
        capsule = buffer.__dlpack__(max_version=version)
    assert name in repr(capsule)
    assert fake.live("allocations") == 1
    del capsule
    assert fake.live("allocations") == 0
    with pytest.raises(cudajit.ClosedError):
        buffer.__dlpack__()


@pytest.mark.parametrize("allocate", [cudajit.pinned, cudajit.managed])
@pytest.mark.parametrize("shape", [(2, 3), (), (0,)])
@pytest.mark.parametrize("dtype", ["bool", "int16", "float16", "complex128"])
def test_a_consumer_shares_the_memory_until_it_is_done(fake, allocate, shape, dtype):
    buffer = allocate(shape, dtype)
    array = np.from_dlpack(buffer)
    array[...] = 1
    assert (array.shape, array.dtype) == (shape, dtype)
    assert buffer.to_bytes() == np.ones(shape, dtype).tobytes()
    del buffer
    assert fake.live("allocations") == bool(array.size)
    del array
    assert fake.live("allocations") == 0


def test_a_consumer_on_the_host_sees_finished_work(fake):
    buffer, stream = cudajit.pinned(4, "int32"), cudajit.Stream(non_blocking=True)
    with fake.lazy():
        buffer.fill(7, stream)
        assert np.from_dlpack(buffer).tolist() == [7] * 4


def test_copies_are_made_on_request_and_flagged():
    buffer = cudajit.to_device(np.arange(4))
    assert np.from_dlpack(buffer, device="cpu").tolist() == [0, 1, 2, 3]
    flags, address, device, _ = export(buffer, copy=True)
    assert (flags, device) == (2, (2, 0))
    assert address != buffer.handle
    pinned = cudajit.pinned(4)
    assert export(pinned, dl_device=(1, 0), copy=False)[:3] == (0, pinned.handle, (1, 0))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"stream": 0}, ValueError, "forbids stream 0"),
        ({"stream": -2}, ValueError, "forbids stream -2"),
        ({"stream": "1"}, TypeError, "an int or None"),
        ({"dl_device": (2, 1)}, BufferError, "cannot be exported"),
        ({"dl_device": (1, 0), "copy": False}, BufferError, "without a copy"),
    ],
)
def test_a_request_that_cannot_be_met_is_refused(options, error, message):
    with pytest.raises(error, match=message):
        cudajit.empty(4).__dlpack__(**options)


def test_the_consumers_stream_waits_for_our_launch(fake, saxpy):
    ours, theirs = cudajit.Stream(non_blocking=True), cudajit.Stream(non_blocking=True)
    y = cudajit.empty(4, "float32")

    def waiting_after(export):
        saxpy[0][1, 1, ours](2.0, None, y, 4)
        fake.forget()
        export()
        assert not fake.calls("cuStreamSynchronize", "cuEventSynchronize", "cuCtxSynchronize")
        return [call.arguments[0] for call in fake.calls("cuStreamWaitEvent")]

    with fake.lazy():
        assert waiting_after(lambda: y.__dlpack__(stream=int(theirs.handle))) == [
            int(theirs.handle)
        ]
        assert waiting_after(lambda: y.__dlpack__(stream=int(ours.handle))) == []
        assert waiting_after(lambda: y.__dlpack__(stream=-1)) == []
        assert waiting_after(y.__dlpack__) == [0]
        assert waiting_after(lambda: y.__cuda_array_interface__) == [0]


def test_the_array_interface():
    buffer = cudajit.empty((2, 3), "float32")
    assert buffer.__cuda_array_interface__ == {
        "version": 3,
        "shape": (2, 3),
        "typestr": "<f4",
        "data": (buffer.handle, False),
        "strides": None,
        "stream": 1,
    }
    assert buffer[1:1].__cuda_array_interface__["data"] == (0, False)


def test_records_go_by_the_array_interface_alone():
    buffer = cudajit.empty(2, cases.MIXED)
    interface = buffer.__cuda_array_interface__
    assert (interface["typestr"], interface["descr"]) == ("|V32", cases.MIXED.descr)
    with pytest.raises(BufferError, match="DLPack has no type"):
        buffer.__dlpack__()


def test_an_export_leaves_a_capture_unharmed(saxpy):
    stream, y = cudajit.Stream(), cudajit.empty(4, "float32")
    saxpy[0][1, 1, stream](2.0, None, y, 4)
    with stream.capture() as graph:
        assert y.__cuda_array_interface__["stream"] is None
        y.__dlpack__(stream=int(stream.handle))
    graph.launch(stream)


def test_a_capsule_that_dies_under_an_exception_leaves_it_intact(fake):
    with pytest.raises(TypeError, match="PyCapsule"):
        int(cudajit.empty(4).__dlpack__())
    assert fake.live("allocations") == 0


def test_exit_with_memory_on_loan_is_silent(run_on_fake):
    result = run_on_fake("""
        import sys, numpy, cudajit
        sys.kept = numpy.from_dlpack(cudajit.pinned(4)), cudajit.empty(4).__dlpack__()
        also = numpy.from_dlpack(cudajit.pinned(4)), cudajit.empty(4).__dlpack__()
    """)
    assert (result.returncode, result.stderr) == (0, "")
