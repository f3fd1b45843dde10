"""Lifetimes in long loops, beside other libraries, and under other code's resets."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

import cudajit
from cudajit import driver as cu
from cudajit._ownership import registry
from tests.cudajit.interop.producers import ForeignStream, InterfaceArray
from tests.fake import PTX

pytestmark = pytest.mark.release

MIB = 1 << 20
_POINTER = cudajit.CType("void*", "pointer", 8, 8, element=cudajit.CType("void", "opaque", 0, 0))
_HALF = cudajit.CType("__nv_bfloat16", "float", 2, 2, "bfloat16")


@pytest.fixture
def fake_version():
    return 13050


@pytest.fixture
def kernel(fake):
    fake.set_parameters(8, 2)
    signature = cudajit.Signature("k", (cudajit.Parameter(_POINTER), cudajit.Parameter(_HALF)))
    kernel = cudajit.Module(PTX).function("k", signature)
    kernel[1, 1](None, 0)
    return kernel


def test_a_later_argument_closes_an_earlier_one(fake, kernel):
    class Closing(float):
        def __float__(self):
            x.close()
            return 1.0

    x, stream = cudajit.empty(8), cudajit.Stream()
    with fake.lazy():
        try:
            kernel[1, 1, stream](x, Closing())
        except cudajit.ClosedError:
            assert len(fake.calls("cuLaunchKernelEx")) == 1
        stream.synchronize()
    assert (fake.take_fault(), fake.live("allocations")) == (None, 0)


@pytest.mark.parametrize("number", range(1, 8))
def test_an_export_sees_a_launch_whose_batch_another_thread_is_marking(fake, kernel, number):
    stream, consumer = cudajit.Stream(non_blocking=True), cudajit.Stream(non_blocking=True)
    x, large, fresh = cudajit.empty(8), cudajit.empty(65 * MIB), cudajit.empty(8)
    exports = []

    def export():
        cudajit.Device(0).set_current()
        x.__dlpack__(stream=int(consumer.handle))
        cu.cuMemsetD8Async(x.handle, 0, 1, consumer)

    fake.check_order()
    with fake.lazy(), ThreadPoolExecutor(1) as pool:
        kernel[1, 1, stream](x, 0)
        kernel[1, 1, stream](large, 0)
        fake.set_trap(number, pause=lambda: exports.append(pool.submit(export).exception()))
        kernel[1, 1, stream](fresh, 0)
        fake.remove_trap()
    assert (exports, fake.take_fault()) == ([None], None)


def test_asking_whether_a_stream_is_ready_does_not_hide_its_operands_sizes(fake, kernel):
    stream, most = cudajit.Stream(), 0
    for _ in range(50):
        for _ in range(3):
            kernel[1, 1, stream](cudajit.empty(32 * MIB), 0)
        fake.fail("cuStreamQuery", cu.CUDA_ERROR_NOT_READY)
        assert not stream.is_ready()
        most = max(most, fake.live("allocations") * 32)
    assert most <= 200


def test_no_launch_frees_what_would_make_it_wait(fake, kernel):
    busy, stream = cudajit.Stream(), cudajit.Stream()
    buffers = [cudajit.empty(16 * MIB) for _ in range(30)]
    fake.forget()
    while buffers:
        kernel[1, 1, stream](buffers.pop(), 0)
        cudajit.empty(8, stream=busy).fill(0, busy)
    assert not fake.names("cuMemFree")
    cudajit.empty(8)  # an allocation frees them
    assert fake.live("allocations") <= 8


def test_closing_ordered_memory_after_other_code_has_reset_the_device(fake):
    buffer = cudajit.empty(8, stream=cudajit.Stream())
    cu.cuDevicePrimaryCtxReset(0)
    cu.cuDevicePrimaryCtxRetain(0)
    buffer.close()
    assert not fake.names("cuMemFreeAsync", "cuStreamDestroy")


@pytest.mark.parametrize("is_the_same", [False, True])
def test_ordered_memory_stays_out_of_another_librarys_capture(fake, is_the_same):
    captured = cudajit.Stream()
    home = captured if is_the_same else cudajit.Stream()
    old = cudajit.empty(8, stream=home)
    cu.cuStreamBeginCapture(captured, cu.CU_STREAM_CAPTURE_MODE_GLOBAL)
    old.close()
    new = cudajit.empty(8, stream=home)
    cu.cuGraphDestroy(cu.cuStreamEndCapture(captured))
    assert ("stream-ordered" in repr(new)) != is_the_same
    home.synchronize()
    assert fake.live("allocations") == 1


@pytest.mark.parametrize(
    "use",
    [
        lambda x, stream: x.fill(9),
        lambda x, stream: x.fill(9, stream),
        lambda x, stream: x.to_bytes(),
        lambda x, stream: stream.synchronize(),
        lambda x, stream: stream.record(),
        lambda x, stream: (cudajit.empty(1), x.copy_from(bytes(8), stream)),
    ],
)
def test_a_reset_by_other_code_is_noticed(fake, use):
    old, stream = cudajit.empty(8), cudajit.Stream()
    cu.cuDevicePrimaryCtxReset(0)
    cu.cuDevicePrimaryCtxRetain(0)
    with pytest.raises(cudajit.ClosedError, match="by other code"):
        use(old, stream)


def test_running_out_of_memory_passes_over_a_context_that_other_code_destroyed(fake):
    fake.configure(capacity=1000)
    cu.cuInit(0)
    handle = cu._older.cuCtxCreate_v2(0, 0)
    cudajit.empty(8).fill(1, cudajit.Stream.default())
    cu.cuCtxDestroy(handle)
    cycle = [cudajit.empty(600)]
    cycle.append(cycle)
    del cycle
    assert cudajit.empty(600).nbytes == 600


def test_a_device_without_pools_gives_plain_memory(fake):
    fake.configure(pools=False)
    stream = cudajit.Stream()
    assert cudajit.to_device(b"ab", stream=stream).to_bytes(stream) == b"ab"


def test_an_export_asks_only_the_streams_that_have_the_buffer(fake, monkeypatch):
    streams = [cudajit.Stream() for _ in range(1000)]
    other = cudajit.empty(8)
    for stream in streams:
        other.fill(0, stream)
    x = cudajit.empty(8).fill(0, streams[0])
    for stream in streams[1:]:
        monkeypatch.setattr(stream._claim.queue, "batches", None)
    fake.forget()
    x.__dlpack__()
    assert len(fake.calls("cuStreamWaitEvent")) == 1
    monkeypatch.undo()


def test_a_finalizer_that_uses_a_collected_buffer_gets_a_closed_error(fake):
    seen = []

    class User:
        def __del__(self):
            try:
                seen.append(self.buffer.fill(1).to_bytes())
            except cudajit.ClosedError:
                seen.append("closed")

    buffer = cudajit.empty(1)
    user = User()
    user.buffer, user.cycle = buffer, user
    del user, buffer
    gc.collect()
    assert seen in (["closed"], [b"\1"])


def test_the_exit_waits_for_work_so_that_kernels_print(run_on_fake):
    result = run_on_fake("""
        import atexit
        atexit.register(lambda: print(fake.names("cuEventSynchronize")))
        import cudajit
        stream = cudajit.Stream()
        cudajit.Module(PTX)["speak"][1, 1, stream]()
    """)
    assert (result.stdout, result.stderr) == ("['cuEventSynchronize']\n", "")


@pytest.mark.parametrize(
    ("status", "is_fatal"), [("MPS_CLIENT_TERMINATED", True), ("EXTERNAL_DEVICE", False)]
)
def test_which_errors_lose_the_context(fake, status, is_fatal):
    stream = cudajit.Stream()
    fake.fail("cuStreamSynchronize", getattr(cu, f"CUDA_ERROR_{status}"))
    with pytest.raises(cudajit.CudaError) as caught:
        stream.synchronize()
    assert ("The context is lost" in str(caught.value)) == is_fatal


def test_the_fake_notices_a_missing_wait_between_devices(fake):
    here, stream = cudajit.empty(8), cudajit.Stream()
    fake.check_order()
    with cudajit.Context.primary(1):
        there = cudajit.empty(8)
        cu.cuMemsetD8Async(there.handle, 1, 8, None)
    here.copy_from(there, stream)
    assert "races" in fake.take_fault()


@pytest.mark.parametrize("on_the_default", [False, True])
@pytest.mark.parametrize("use", ["launch", "copy_from", "copy_to"])
def test_an_array_on_another_device_is_ordered_in_its_own_context(
    fake, kernel, use, on_the_default
):
    here, stream = cudajit.empty(4, "float32"), None if on_the_default else cudajit.Stream()
    far = cudajit.Context.primary(1)
    cudajit.Context.current().enable_peer_access(far)
    fake.check_order()
    with far:
        there = cudajit.empty(4, "float32")
        cu.cuMemsetD8Async(there.handle, 1, 16, None)
    array = InterfaceArray(there.handle, stream=1)
    if use == "launch":
        kernel[1, 1, stream](array, 0)
    else:
        getattr(here, use)(array, stream or cudajit.Stream.default())
        assert fake.names("cuMemcpyAsync", "cuMemcpyPeerAsync") == ["cuMemcpyPeerAsync"]
    with far:
        cu.cuMemsetD8Async(there.handle, 2, 16, None)
    assert fake.take_fault() is None


def test_every_spelling_of_a_borrowed_stream_feeds_its_capture(fake, kernel):
    handle = cu.cuStreamCreate(1)
    stream = cudajit.Stream.wrap(ForeignStream(handle))
    assert stream == cudajit.Stream.wrap(handle) == cudajit.Stream.wrap(ForeignStream(handle))
    with stream.capture() as graph:
        kernel[1, 1, ForeignStream(handle)](cudajit.empty(8), 0)
    graph.launch(stream)
    assert "owns 3 objects" in repr(graph)  # with the module, and the stream's owner


@pytest.mark.parametrize(
    "step",
    [
        lambda launch, x, stream: (launch(cudajit.empty(8), 0), x.fill(0, stream).__dlpack__()),
        lambda launch, x, stream: (x.fill(0, stream), stream.is_ready()),
        lambda launch, x, stream: (stream.record(), stream.synchronize()),
    ],
    ids=["export", "ask", "record"],
)
def test_nothing_piles_up_in_a_long_loop(fake, kernel, step):
    stream = cudajit.Stream()
    launch, x, queue = kernel[1, 1, stream], cudajit.empty(8, stream=stream), stream._claim.queue
    fake.fail("cuStreamQuery", cu.CUDA_ERROR_NOT_READY, times=10_000)
    for _ in range(1500):
        step(launch, x, stream)
    assert max(len(queue.batches), len(queue.delimited.by_id), fake.live("allocations")) < 300


def test_what_launches_put_off_is_freed_once_the_stream_is_ready(fake, kernel):
    stream, buffers = cudajit.Stream(), [cudajit.empty(16 * MIB) for _ in range(20)]
    while buffers:
        kernel[1, 1, stream](buffers.pop(), 0)
    assert stream.is_ready()
    assert fake.live("allocations") == 0


def test_a_reset_in_the_middle_of_a_call_on_the_same_thread_follows_that_call(fake):
    stream, device = cudajit.Stream(), cudajit.Device(0)
    previous = cudajit.set_call_hook(lambda name, _: "StreamSync" in name and device.reset())
    try:
        stream.synchronize()
    finally:
        cudajit.set_call_hook(previous)
    assert stream.closed
    assert fake.names("cuDevicePrimaryCtxReset") == ["cuDevicePrimaryCtxReset"]


def test_a_stream_works_while_the_threads_own_context_has_been_reset(fake):
    stream, x = cudajit.Stream(), cudajit.empty(2)
    cudajit.Device(1).set_current()
    cudajit.Device(1).reset()
    assert x.copy_from(b"ab", stream).to_bytes(stream) == b"ab"


@pytest.mark.parametrize("mode", ["thread_local", "global"])
def test_a_capture_survives_the_end_of_another_context(fake, mode):
    stream, x = cudajit.Stream(), cudajit.zeros(4)
    with cudajit.Context():
        last_user = cudajit.empty(8, stream=cudajit.Stream())
    with stream.capture(mode) as graph:
        del last_user
        gc.collect()
        cudajit.Context().close()
        x.fill(1, stream)
    graph.launch(stream)
    assert x.to_bytes(stream) == b"\1" * 4
    assert (fake.live("contexts"), fake.live("allocations")) == (1, 1)


def test_closing_a_context_waits_for_other_contexts_work_on_its_memory(fake):
    stream, context = cudajit.Stream(), cudajit.Context()
    with context:
        source = cudajit.to_device(b"abcd")
    with fake.lazy():
        target = cudajit.empty(4).copy_from(source, stream)
        context.close()
        assert fake.names("cuEventSynchronize", "cuCtxDestroy") == [
            "cuEventSynchronize",
            "cuCtxDestroy",
        ]
    assert target.to_bytes(stream) == b"abcd"


def test_our_context_is_not_destroyed_again_after_other_code_has_destroyed_it(fake):
    context = cudajit.Context()
    cu.cuCtxDestroy(context.handle)
    context.close()
    assert len(fake.calls("cuCtxDestroy")) == 1


def test_a_context_that_other_code_made_current_is_known_for_primary_or_not(fake):
    cu.cuInit(0)
    cu.cuCtxSetCurrent(cu.cuDevicePrimaryCtxRetain(1))
    assert cudajit.Context.current().is_primary
    assert cudajit.Context.current() == cudajit.Context.primary(1)
    registry._create(0, 1)
    assert not cudajit.Context.current().is_primary


def test_work_in_another_librarys_graph_does_not_hold_its_operands_for_ever(fake):
    x, handle = cudajit.empty(8), cu.cuStreamCreate(1)
    array = InterfaceArray(x.handle, shape=(8,), typestr="|u1")
    watched, target = weakref.ref(array), cudajit.empty(8)
    cu.cuStreamBeginCapture(handle, 0)
    target.copy_from(array, handle)
    cu.cuGraphDestroy(cu.cuStreamEndCapture(handle))
    del array
    assert not watched()
    assert not fake.names("cuEventRecord")


def test_the_exit_gives_up_on_work_that_never_ends(run_on_fake):
    result = run_on_fake("""
        import cudajit
        from cudajit._ownership import upkeep
        upkeep._EXIT_PATIENCE = 0
        stream = cudajit.Stream()
        x = cudajit.empty(8).fill(1, stream)
        fake.fail("cuEventQuery", cudajit.driver.CUDA_ERROR_NOT_READY, times=1 << 30)
        cudajit.set_call_hook(lambda name, status: print(name))
    """)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.count("cuEventQuery") == 1
    assert "Synchronize" not in result.stdout
