"""Other libraries' arrays and streams in a launch."""

import gc
import struct
import weakref
from types import SimpleNamespace

import numpy as np
import pytest

import cudajit
from cudajit import driver as cu
from tests.cudajit.interop.producers import (
    DLPackArray,
    ForeignStream,
    InterfaceArray,
    OldDLPackArray,
)


@pytest.fixture
def address(fake):
    with cudajit.empty(64, "float32") as memory:
        yield memory.handle


def waits(fake):
    """Return each wait as (the stream that waits, the stream that it waits for)."""
    recorded_on, pairs = {}, []
    for call in fake.calls("cuEventRecordWithFlags", "cuStreamWaitEvent"):
        first, second = call.arguments[:2]
        if call.name == "cuEventRecordWithFlags":
            recorded_on[first] = second
        else:
            pairs.append((first, recorded_on[second]))
    return pairs


@pytest.mark.parametrize("producer", [DLPackArray, OldDLPackArray])
def test_a_capsules_deleter_runs_once_after_the_work(fake, echo, address, producer):
    array, stream = producer(address), cudajit.Stream()
    with fake.lazy():
        assert echo("float*", array, stream) == struct.pack("<Q", address)
        gc.collect()
        assert array.deleted == 0
        stream.synchronize()
    gc.collect()
    assert array.deleted == 1


def test_dlpack_is_told_the_launchs_stream_and_never_stream_0(echo, address):
    array, stream = DLPackArray(address), cudajit.Stream()
    echo("float*", array)
    echo("float*", array, stream)
    with stream.capture():
        echo("float*", array, stream)
    assert array.streams == [1, int(stream.handle), -1]
    pinned = DLPackArray(address, device=(3, 0))
    echo("float*", pinned, stream)
    assert pinned.streams == [None]


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"shape": (4,), "strides": (4,)}, ValueError, "not C-contiguous.*ascontiguousarray"),
        ({"shape": (2, 3), "strides": (1, 2)}, ValueError, "not C-contiguous"),
        ({"flags": 1}, ValueError, "read-only; declare the parameter const"),
        ({"flags": 2}, ValueError, "read-only"),
        ({"major": 2}, BufferError, "version 2.0 is not supported"),
    ],
)
def test_a_refused_capsule_is_still_deleted_once(echo, address, changes, error, message):
    array = DLPackArray(address, **changes)
    with pytest.raises(error, match=rf"argument 1 \(value\).*{message}"):
        echo("float*", array)
    gc.collect()
    assert array.deleted == 1


@pytest.mark.parametrize(
    ("device", "message"), [((1, 0), "host memory.*to_device"), ((10, 0), "which is not CUDA")]
)
def test_an_array_that_is_not_on_a_gpu_is_never_exported(echo, address, device, message):
    array = DLPackArray(address, device=device)
    with pytest.raises(TypeError, match=message):
        echo("float*", array)
    assert not array.streams


def test_dlpack_carries_the_types_that_the_interface_cannot(echo, address):
    array = DLPackArray(address)
    array.element = (4, 16, 1)
    array.__cuda_array_interface__ = InterfaceArray(address, typestr="<V2").__cuda_array_interface__
    assert echo("__nv_bfloat16*", array) == struct.pack("<Q", address)
    array.element = (2, 24, 1)
    with pytest.raises(TypeError, match="type code 2 with 24 bits"):
        echo("float*", array)


@pytest.mark.parametrize(
    "changes",
    [
        {"version": 2},
        {"shape": (2, 1, 2), "strides": (8, 1000, 4)},
        {"shape": ()},
    ],
)
def test_an_interface_passes_its_address(echo, address, changes):
    assert echo("float*", InterfaceArray(address, **changes)) == struct.pack("<Q", address)


def test_a_read_only_array_goes_only_to_a_const_pointer(echo, address):
    array = InterfaceArray(address, data=(address, True))
    assert echo("const float*", array) == struct.pack("<Q", address)
    for ctype in "float*", "void*", "Row*":
        with pytest.raises(ValueError, match="read-only"):
            echo(ctype, array)


def test_an_empty_array_is_a_null_pointer(echo):
    assert echo("float*", InterfaceArray(12345, shape=(0, 3))) == bytes(8)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"strides": (16,)}, ValueError, "not C-contiguous"),
        ({"typestr": "<f8"}, TypeError, "got one of float64"),
        ({"typestr": ">f4"}, TypeError, "big-endian"),
        ({"mask": object()}, ValueError, "has a mask"),
        ({"stream": 0}, ValueError, "stream 0, which the protocol forbids"),
        ({"data": 5}, TypeError, "must be a dict with shape, typestr"),
        ({"data": (4096, False)}, TypeError, "knows no memory at 0x1000"),
    ],
)
def test_a_wrong_interface_is_refused_by_name(echo, address, changes, error, message):
    with pytest.raises(error, match=rf"argument 1 \(value\).*{message}"):
        echo("float*", InterfaceArray(address, **changes))


@pytest.mark.parametrize("producer", [InterfaceArray, lambda it: DLPackArray(it, device=(2, 1))])
def test_an_array_on_another_device_is_refused(echo, producer):
    cudajit.Device(1).set_current()
    far = cudajit.empty(4, "float32")
    cudajit.Device(0).set_current()
    with pytest.raises(ValueError, match="on device 1 and the kernel on device 0"):
        echo("float*", producer(far.handle))


def test_a_producers_stream_is_joined_before_and_after(fake, echo, address):
    ours, theirs = cudajit.Stream(non_blocking=True), cudajit.Stream(non_blocking=True)
    we, they = int(ours.handle), int(theirs.handle)
    echo("float*", InterfaceArray(address, stream=they), ours)
    assert waits(fake) == [(we, they), (they, we)]
    order = fake.names("cuStreamWaitEvent", "cuLaunchKernelEx", "cuStreamSynchronize")
    assert order == ["cuStreamWaitEvent", "cuLaunchKernelEx", "cuStreamWaitEvent"]

    fake.forget()
    echo("float*", InterfaceArray(address, stream=1), ours)
    assert waits(fake) == [(we, 1), (1, we)]
    assert fake.live("events") == 1


def test_no_wait_is_made_where_none_is_needed(fake, echo, address):
    blocking, other = cudajit.Stream(), cudajit.Stream(non_blocking=True)
    for named, ours in [(None, other), (1, None), (1, blocking), (int(other.handle), other)]:
        echo("float*", InterfaceArray(address, stream=named), ours)
    with other.capture():
        echo("float*", InterfaceArray(address, stream=1), other)
    assert not waits(fake)


def test_the_default_stream_does_not_join_a_producers_capture(echo, address):
    theirs = cudajit.Stream(non_blocking=True)
    array = InterfaceArray(address, stream=int(theirs.handle))
    with theirs.capture(), pytest.raises(cudajit.Error, match="launch on that stream"):
        echo("float*", array)


@pytest.mark.parametrize("spell", [cudajit.Stream, lambda: int(cu.cuStreamCreate(1))])
def test_a_stream_that_an_array_draws_into_a_capture_feeds_that_graph(fake, saxpy, address, spell):
    captured, outside, ours = cudajit.Stream(), cudajit.Stream(), spell()
    x, y = (InterfaceArray(address, stream=int(it.handle)) for it in (outside, captured))
    watched = weakref.ref(y)
    with captured.capture() as graph:
        saxpy[0][1, 1, ours](2.0, x, y, 4)
        cudajit.empty(4).fill(1, ours)
        assert not outside.is_capturing
        captured.wait(ours)
    del y
    cudajit.Context.current().synchronize()
    graph.launch(captured)
    captured.synchronize()
    assert watched()
    assert fake.take_fault() is None
    graph.close()
    assert not watched()


def test_a_foreign_array_is_kept_until_the_work_has_ended(fake, echo, address):
    array, stream = InterfaceArray(address), cudajit.Stream()
    watched = weakref.ref(array)
    with fake.lazy():
        echo("float*", array, stream)
        del array
        assert watched()
        stream.synchronize()
    assert not watched()


def test_large_foreign_temporaries_are_let_go_promptly(saxpy, address):
    launch, watched = saxpy[0][1, 1], []
    for _ in range(10):
        array = InterfaceArray(address, shape=(1 << 28,))
        watched.append(weakref.ref(array))
        launch(2.0, None, array, 4)
    assert sum(reference() is not None for reference in watched) <= 2


def test_a_launch_on_a_foreign_stream_keeps_its_owner(saxpy):
    kernel, launches = saxpy
    handle = cu.cuStreamCreate(0)
    owner = ForeignStream(handle)
    watched, launch = weakref.ref(owner), kernel[1, 1, owner]
    del owner
    gc.collect()
    launch(2.0, None, None, 4)
    assert watched()
    assert launches[0].stream == int(handle)


@pytest.mark.parametrize("allocate", [cudajit.pinned, cudajit.managed])
def test_a_numpy_view_of_memory_that_the_gpu_reaches_is_taken(echo, allocate):
    buffer = allocate(8, "float32")
    for array in np.asarray(buffer), np.from_dlpack(buffer):
        assert echo("float*", array[4:]) == struct.pack("<Q", buffer.handle + 16)
        with pytest.raises(ValueError, match="not C-contiguous"):
            echo("float*", array[::2])


def test_a_numpy_array_that_is_pinned_only_in_part_is_refused(echo):
    array = np.zeros(4096, "float32")
    with cudajit.register(array[:1024]), pytest.raises(TypeError, match="host memory"):
        echo("float*", array)


def test_a_stream_of_an_unknown_library_is_left_alone_after_the_call(fake):
    buffer, handle = cudajit.empty(4), cu.cuStreamCreate(1)
    buffer.fill(1, ForeignStream(handle))  # which goes on naming the handle
    cu.cuStreamDestroy(handle)
    buffer.__dlpack__()
    cudajit.stats()
    assert fake.take_fault() is None


def test_the_lanes_of_a_dlpack_vector_are_a_last_axis(address):
    array = DLPackArray(address, shape=(3,))
    array.element = (2, 32, 4)
    copy = cudajit.to_device(array)
    assert (copy.shape, copy.dtype) == ((3, 4), "float32")


def test_elements_smaller_than_a_byte_cannot_be_strided(echo, address):
    array = DLPackArray(address, strides=(2,))
    array.element = (17, 4, 1)
    with pytest.raises(ValueError, match="4 bits must be contiguous"):
        echo("void*", cudajit.strided(array))


def test_a_producer_that_returns_no_capsule_is_named(echo, address):
    array = DLPackArray(address)
    array.__dlpack__ = lambda **options: "nothing"
    with pytest.raises(BufferError, match="returned 'nothing', not an unused DLPack capsule"):
        echo("float*", array)


@pytest.mark.parametrize("allocate", [cudajit.pinned, cudajit.managed])
def test_pinned_and_managed_memory_belongs_to_no_one_device(echo, allocate):
    with cudajit.Context.primary(1):
        far = allocate(4, "float32")
    assert echo("float*", InterfaceArray(far.handle)) == struct.pack("<Q", far.handle)


@pytest.mark.parametrize(
    ("stream", "error", "message"),
    [
        (-1, ValueError, "-1 is not the address of a stream"),
        (SimpleNamespace(__cuda_stream__=lambda: (1, 0)), TypeError, "speaks version 1"),
    ],
)
def test_a_wrong_stream_is_refused_by_name(fake, stream, error, message):
    with pytest.raises(error, match=message):
        cudajit.Stream.wrap(stream)


def test_an_array_that_cannot_take_a_copy_is_refused(address):
    source = cudajit.empty(4, "float32")
    with pytest.raises(ValueError, match="not contiguous"):
        source.copy_to(InterfaceArray(address, strides=(8,)))
    with pytest.raises(ValueError, match="read-only array"):
        source.copy_to(InterfaceArray(address, data=(address, True)))


def test_a_copy_asks_dlpack_where_an_array_is(fake):
    class OnTheHost:
        def __dlpack_device__(self):
            return 1, 0

        def __array__(self):
            return np.arange(2)

    assert cudajit.to_device(OnTheHost()).to_numpy().tolist() == [0, 1]
    with pytest.raises(TypeError, match="on a device, but does not give its memory"):
        cudajit.to_device(SimpleNamespace(__dlpack_device__=lambda: (2, 0)))


def test_another_librarys_records_are_copied_as_bytes(fake):
    source = cudajit.to_device(b"abcd")
    array = InterfaceArray(source.handle, shape=(1,), typestr="|V4")
    array.dtype = np.dtype("u2,u2")
    assert cudajit.empty(1, np.dtype("u1,u1,u2")).copy_from(array).to_bytes() == b"abcd"
