"""Which driver calls free what, and in which order."""

import gc
import threading
import weakref

import numpy as np
import pytest

import cudajit
from cudajit import driver as cu
from cudajit._launch.native import extension
from tests.fake import PTX

pytestmark = pytest.mark.release


@pytest.fixture
def fake_version():
    return 12000


def captured_graph():
    with cudajit.Stream().capture() as graph:
        pass
    return graph


OWNERS = {
    "device": (lambda: cudajit.empty(8), "cuMemFree"),
    "managed": (lambda: cudajit.managed(8), "cuMemFree"),
    "pinned": (lambda: cudajit.pinned(8), "cuMemFreeHost"),
    "registered": (lambda: cudajit.register(bytearray(8)), "cuMemHostUnregister"),
    "ordered": (lambda: cudajit.empty(8, stream=cudajit.Stream()), "cuMemFreeAsync"),
    "stream": (lambda: cudajit.Stream(), "cuStreamDestroy"),
    "event": (lambda: cudajit.Event(), "cuEventDestroy"),
    "module": (lambda: cudajit.Module(PTX), "cuModuleUnload"),
    "graph": (captured_graph, "cuGraphExecDestroy"),
}
each_owner = pytest.mark.parametrize(("make", "free"), OWNERS.values(), ids=OWNERS)


@each_owner
def test_closing_twice_and_collecting_frees_once(fake, make, free):
    owner = make()
    fake.forget()
    with owner:
        assert not owner.closed
    assert fake.names(free) == [free]
    owner.close()
    assert "closed" in repr(owner)
    with pytest.raises(cudajit.ClosedError):
        _ = owner.handle
    del owner
    gc.collect()
    assert fake.names(free) == [free]
    assert cudajit.stats() == (0, 0, 0, 0, 0, 0)


@each_owner
@pytest.mark.parametrize("device", [None, 1], ids=["no context", "another context"])
def test_the_last_reference_dies_on_another_thread(fake, make, free, device):
    owners, seen = [make()], []

    def drop():
        if device is not None:
            cudajit.Device(device).set_current()
        seen.append(cu.cuCtxGetCurrent())
        owners.clear()
        seen.append(cu.cuCtxGetCurrent())

    fake.forget()
    thread = threading.Thread(target=drop)
    thread.start()
    thread.join()
    assert fake.names(free) == [free]
    assert seen[0] == seen[1]
    assert not fake.names("cuStreamSynchronize", "cuCtxSynchronize", "cuEventSynchronize")


@each_owner
@pytest.mark.parametrize("end", [lambda it: it.pop().close(), list.clear], ids=["close", "drop"])
def test_a_release_inside_a_callback_is_put_off(fake, make, free, end):
    owners, stream = [make()], cudajit.Stream()
    fake.forget()
    stream.add_callback(end, owners)
    cu.cuStreamSynchronize(stream)
    assert not owners
    assert fake.take_fault() is None  # the fake counts a call from a callback as one
    stream.synchronize()
    assert fake.names(free) == [free]


@each_owner
def test_the_arguments_of_a_callback_are_not_freed_on_the_drivers_thread(fake, make, free):
    stream = cudajit.Stream()
    with fake.lazy():
        stream.add_callback(id, make())
        fake.forget()
        stream.synchronize()
    assert fake.names(free) == [free]


@each_owner
def test_a_failed_close_raises_and_is_not_repeated(fake, make, free):
    owner = make()
    fake.fail(free, cu.CUDA_ERROR_INVALID_VALUE)
    with pytest.raises(cudajit.CudaError) as caught:
        owner.close()
    assert caught.value.function == free
    fake.forget()
    owner.close()
    assert not fake.names(free)


@each_owner
def test_the_collector_only_warns(fake, make, free):
    owners = [make()]
    fake.fail(free, cu.CUDA_ERROR_INVALID_VALUE)
    with pytest.warns(RuntimeWarning, match=free):
        owners.clear()


@each_owner
def test_the_collector_is_quiet_after_a_kernel_fault(fake, make, free, recwarn):
    owners = [make()]
    fake.fail(free, cu.CUDA_ERROR_ILLEGAL_ADDRESS)
    owners.clear()
    assert not recwarn.list


@each_owner
def test_a_reset_closes_everything_before_any_driver_call(fake, make, free):
    owner = make()
    cudajit.Device(0).reset()
    assert fake.live("allocations") == 0
    fake.forget()
    with pytest.raises(cudajit.ClosedError, match="reset"):
        _ = owner.handle
    owner.close()
    del owner
    assert fake.names() == []
    assert cudajit.zeros(4).to_bytes() == bytes(4)


@each_owner
def test_nothing_is_freed_after_other_code_resets_the_device(fake, make, free):
    owner = make()
    cu.cuDevicePrimaryCtxReset(0)
    cu.cuDevicePrimaryCtxRetain(0)  # the same handle, and a new context
    fake.forget()
    del owner
    assert not fake.names(free)


def test_a_module_is_unloaded_in_its_own_context(fake):
    with cudajit.Context(1) as context:
        module = cudajit.Module(PTX)
    ours = cudajit.Context.current()
    del module
    assert fake.calls("cuModuleUnload")[0].context == int(context.handle)
    assert cudajit.Context.current() == ours


def test_children_hold_their_parents(fake):
    with cudajit.Context():
        variable = cudajit.Module(PTX).variable("table", "int32")[2:4]
        kernel = cudajit.Module(PTX)["kernel"]
    gc.collect()
    assert (fake.live("modules"), fake.live("contexts")) == (2, 1)
    del variable, kernel
    gc.collect()
    assert (fake.live("modules"), fake.live("contexts")) == (0, 0)


@pytest.mark.parametrize("name", ["cuMemAlloc", "cuMemAllocAsync"])
def test_out_of_memory_collects_garbage_and_retries_once(fake, name):
    stream = cudajit.Stream() if name == "cuMemAllocAsync" else None
    fake.configure(capacity=1000)
    cycle = [cudajit.empty(600, stream=stream)]
    cycle.append(cycle)
    del cycle
    kept = cudajit.empty(600, stream=stream)
    fake.forget()
    with pytest.raises(cudajit.OutOfMemoryError):
        cudajit.empty(600, stream=stream)
    tries_in_c = 2 if stream and extension else 0  # for `empty`, and then for `Buffer`
    assert fake.names(name) == [name] * (tries_in_c + 2)
    assert not kept.closed


def test_out_of_memory_waits_for_the_work_that_holds_garbage(fake):
    fake.configure(capacity=1000)
    with fake.lazy():
        cudajit.empty(600).fill(1, cudajit.Stream())
        assert cudajit.empty(600).nbytes == 600


def test_operands_live_until_their_work_ends(fake):
    stream = cudajit.Stream()
    with fake.lazy():
        source = np.arange(4, dtype="int32")
        alive = weakref.ref(source)
        cudajit.empty(4, "int32").copy_from(source, stream)
        del source
        assert not stream.is_ready()
        assert alive() is not None
        assert cudajit.stats().buffers == 1
        stream.synchronize()
        assert alive() is None
        assert fake.live("allocations") == 0


def test_a_failed_wait_keeps_the_operands(fake):
    stream = cudajit.Stream()
    cudajit.empty(4).fill(1, stream)
    fake.fail("cuStreamSynchronize", cu.CUDA_ERROR_UNKNOWN)
    with pytest.raises(cudajit.CudaError):
        stream.synchronize()
    assert fake.live("allocations") == 1


def test_the_kept_set_is_bounded_without_a_synchronize(fake):
    stream, buffer, most = cudajit.Stream(), cudajit.empty(8), 0
    alive = weakref.WeakValueDictionary()
    for index in range(3000):
        alive[index] = source = np.zeros(8, "uint8")
        buffer.copy_from(source, stream)
        most = max(most, len(alive))
    assert most < 600
    assert fake.live("events") < 5
    assert not fake.names("cuStreamSynchronize", "cuEventSynchronize", "cuCtxSynchronize")


def test_large_temporaries_are_dropped_sooner(fake):
    stream = cudajit.Stream()
    for _ in range(30):  # three times what the device has
        cudajit.empty(100 << 20)[:1].fill(0, stream)
        assert fake.live("allocations") <= 2


def test_reused_operands_cost_one_call_each_time(fake):
    stream, event, source = cudajit.Stream(), cudajit.Event(), np.zeros(8, "uint8")
    buffer = cudajit.empty(8)
    fake.forget()
    for _ in range(500):
        buffer.copy_from(source, stream)
        event.record(stream)
    assert fake.names() == ["cuMemcpyHtoDAsync", "cuEventRecordWithFlags"] * 500


def test_ordered_memory_costs_two_calls_and_some_questions(fake):
    stream = cudajit.Stream()
    fake.forget()
    for _ in range(500):
        cudajit.empty(8, stream=stream).close()
    # Other code may have reset the context, or be capturing.
    questions = "cuCtxGet", "cuStreamIsCapturing", "cuThreadExchangeStreamCaptureMode"
    work = [name for name in fake.names() if not name.startswith(questions)]
    assert work == ["cuMemAllocAsync", "cuMemFreeAsync"] * 500


def test_ordered_memory_is_freed_at_once_on_its_own_stream(fake):
    stream = cudajit.Stream()
    with fake.lazy():
        cudajit.empty(8, stream=stream).fill(1, stream)
        assert fake.calls("cuMemFreeAsync")[0].arguments[1] == int(stream.handle)


def test_ordered_memory_waits_for_other_streams(fake):
    home, other = cudajit.Stream(), cudajit.Stream()
    with fake.lazy():
        buffer = cudajit.empty(8, stream=home)
        other.wait(home)
        buffer.fill(1, other).close()
        home.close()
        assert not fake.names("cuMemFreeAsync", "cuStreamDestroy")
        other.synchronize()
    assert fake.names("cuMemFreeAsync", "cuStreamDestroy") == ["cuMemFreeAsync", "cuStreamDestroy"]


def test_streams_that_use_each_others_memory_are_still_freed(fake):
    a, b = cudajit.Stream(), cudajit.Stream()
    cudajit.empty(8, stream=a).fill(1, b)
    cudajit.empty(8, stream=b).fill(1, a)
    del a, b
    assert cudajit.stats() == (0, 0, 0, 0, 0, 0)
    assert fake.live("streams") == fake.live("allocations") == 0


def test_memory_of_another_device_outlives_the_copy(fake):
    with cudajit.Context.primary(1) as there:
        source = cudajit.to_device(b"abcd")
    target, stream = cudajit.empty(4), cudajit.Stream()
    with fake.lazy():
        target.copy_from(source, stream)
        source.close()
        assert not fake.names("cuMemFree")
        assert target.to_bytes(stream) == b"abcd"
    assert fake.names("cuMemFree") == ["cuMemFree"]
    contexts = fake.calls("cuMemcpyPeerAsync")[0].arguments[1:4:2]
    assert contexts == (int(target.context.handle), int(there.handle))


@pytest.mark.parametrize("external", [False, True])
@pytest.mark.parametrize("delimited", [False, True])
def test_record_and_wait_each_pass_their_own_external_flag(fake, delimited, external):
    stream = cudajit.Stream()
    with stream.capture():
        if delimited:
            event = stream.record(external=external)
        else:
            event = cudajit.Event().record(stream, external=external)
        stream.wait(event, external=not external)
    (record,), (wait,) = fake.calls("cuEventRecordWithFlags"), fake.calls("cuStreamWaitEvent")
    assert (
        record.arguments[2] == (cu.CU_EVENT_RECORD_DEFAULT, cu.CU_EVENT_RECORD_EXTERNAL)[external]
    )
    assert wait.arguments[2] == (cu.CU_EVENT_WAIT_EXTERNAL, cu.CU_EVENT_WAIT_DEFAULT)[external]


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({}, 2),
        ({"timing": True}, 0),
        ({"blocking_sync": True}, 3),
        ({"interprocess": True}, 6),
    ],
)
def test_event_flags(fake, options, flags):
    cudajit.Event(**options)
    assert fake.calls("cuEventCreate")[0].arguments[0] == flags


@pytest.mark.parametrize("order", ["event event", "event stream", "stream event", "stream stream"])
def test_a_delimited_event_is_destroyed_once(fake, order):
    stream = cudajit.Stream()
    waitable = {"stream": stream, "event": stream.record()}
    for name in order.split():
        waitable[name].synchronize()
        assert fake.names("cuEventDestroy") == ["cuEventDestroy"]
    fake.forget()
    assert waitable["event"].query()
    stream.wait(waitable["event"])
    waitable.clear()
    assert fake.names() == []


def test_dropped_delimited_events_do_not_pile_up(fake):
    stream = cudajit.Stream()
    first = stream.record()
    for _ in range(3000):
        stream.record()
    assert fake.live("events") == 1025
    assert stream.event_counts() == (3001, 1025, 0)
    assert not first.is_released
    stream.synchronize()
    assert first.is_released
    assert fake.live("events") == 0


@pytest.mark.parametrize(
    ("dtype", "value", "name", "word", "count"),
    [
        ("uint8", 7, "cuMemsetD8Async", 7, 6),
        ("float16", 1.5, "cuMemsetD16Async", 0x3E00, 6),
        ("int32", -1, "cuMemsetD32Async", 0xFFFFFFFF, 6),
        ("float64", 0, "cuMemsetD32Async", 0, 12),
    ],
)
def test_a_fill_is_one_call_of_the_right_width(fake, dtype, value, name, word, count):
    buffer = cudajit.empty(6, dtype).fill(value)
    assert [it.arguments[:3] for it in fake.calls(name)] == [(buffer.handle, word, count)]


class Foreign:
    """Another library's stream."""

    def __init__(self):
        cudajit.Context.current()
        self.address = int(cu.cuStreamCreate(0))

    def __cuda_stream__(self):
        if not self.address:
            raise RuntimeError("closed")
        return 0, self.address

    def close(self):
        cu.cuStreamDestroy(self.address)
        self.address = 0


def test_a_wrapped_stream_holds_its_owner_and_is_never_destroyed(fake):
    owner = Foreign()
    alive, stream = weakref.ref(owner), cudajit.Stream.wrap(owner)
    del owner
    cudajit.Context.current().synchronize()
    assert alive() is not None
    stream.close()
    assert alive() is None
    assert not fake.names("cuStreamDestroy")


@pytest.mark.parametrize("spell", [lambda it: it, lambda it: it.address], ids=["object", "address"])
def test_a_borrowed_stream_is_left_alone_once_its_owner_has_closed_it(fake, spell):
    owner = Foreign()
    cudajit.empty(8).fill(1, spell(owner))
    owner.close()
    cudajit.stats()
    with pytest.raises(cudajit.OutOfMemoryError):
        cudajit.empty(1 << 40)
    cudajit.Context.current().synchronize()
    assert fake.live("allocations") == 0
    assert fake.take_fault() is None


def test_ipc_maps_and_unmaps_without_freeing(fake):
    buffer = cudajit.to_device(np.arange(8, dtype="int16"))
    with cudajit.Buffer.from_ipc(buffer[2:5].ipc_handle()) as mapped:
        assert mapped.to_numpy().tolist() == [2, 3, 4]
    assert fake.calls("cuIpcCloseMemHandle")[0].arguments[0] == buffer.handle
    assert not fake.names("cuMemFree")
    event = cudajit.Event(interprocess=True)
    assert cudajit.Event.from_ipc(event.ipc_handle()).query()
    with pytest.raises(TypeError, match="CUDA buffer"):
        cudajit.Buffer.from_ipc(event.ipc_handle())


@pytest.mark.parametrize("method", ["copy_from", "copy_to"])
def test_a_copy_without_a_stream_follows_the_other_devices_work(fake, method):
    here = cudajit.empty(4)
    with cudajit.Context.primary(1) as far:
        there = cudajit.empty(4)
    fake.forget()
    getattr(here, method)(there)
    calls = fake.calls("cuEventRecordWithFlags", "cuStreamWaitEvent", "cuMemcpyPeerAsync")
    assert [call.context for call in calls] == [int(far.handle), *[int(here.context.handle)] * 2]
    assert calls[-1].name == "cuMemcpyPeerAsync"


def test_the_time_between_unrecorded_events_is_explained(fake):
    fake.fail("cuEventElapsedTime", cu.CUDA_ERROR_INVALID_HANDLE)
    with pytest.raises(cudajit.CudaError, match="must have been recorded"):
        cudajit.Event(timing=True).elapsed_ms(cudajit.Event(timing=True))


def test_an_event_of_another_context_is_explained(fake):
    with cudajit.Context.primary(1):
        event = cudajit.Event()
    with pytest.raises(cudajit.CudaError, match="a stream of its own context"):
        event.record(cudajit.Stream())


def test_an_external_event_outside_a_capture_is_explained(fake):
    stream, event = cudajit.Stream(), cudajit.Event()
    for use, subject in (event.record, stream), (stream.wait, event):
        with pytest.raises(cudajit.CudaError, match="only for a stream that is being captured"):
            use(subject, external=True)


def test_a_capture_that_is_entered_again_does_not_blame_its_stream(fake):
    capture = cudajit.Stream().capture()
    with capture:
        pass
    with pytest.raises(cudajit.Error, match=r"call stream.capture\(\) again"), capture:
        pass


def test_ordered_memory_is_freed_without_the_stream_that_its_owner_has_closed(fake):
    owner = Foreign()
    buffer = cudajit.empty(8, stream=owner)
    owner.close()
    buffer.close()
    frees = fake.names("cuCtxSynchronize", "cuMemFree", "cuMemFreeAsync")
    assert frees == ["cuCtxSynchronize", "cuMemFree"]
