"""Streams, events, callbacks and graphs."""

import contextlib
import gc
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import cudajit
from cudajit import driver as cu

pytestmark = [pytest.mark.usefixtures("driver"), pytest.mark.release]


@contextlib.contextmanager
def held_up(stream):
    """Hold a stream's later work back. Fails if the block waits for the stream."""
    gc.collect()  # freeing memory waits for the device
    gate, opened = threading.Event(), []
    stream.add_callback(lambda: opened.append(gate.wait(5)))
    try:
        yield gate
    finally:
        assert not opened or gate.is_set(), "the host waited"
        gate.set()


def test_stream_properties():
    least, greatest = cudajit.Stream.priority_range()
    plain, urgent = cudajit.Stream(), cudajit.Stream(non_blocking=True, priority=-100)
    assert (plain.flags, plain.priority) == (cu.CU_STREAM_DEFAULT, least)
    assert (urgent.flags, urgent.priority) == (cu.CU_STREAM_NON_BLOCKING, greatest)
    assert plain.id != urgent.id
    assert (plain.context, plain.device) == (cudajit.Context.current(), cudajit.Device(0))
    assert cu.cuStreamGetFlags(urgent) == urgent.flags
    assert repr(plain) == f"<Stream {int(plain.handle):#x} on device 0>"


def test_every_spelling_of_a_stream_is_the_same_stream():
    stream = cudajit.Stream()
    assert {cudajit.Stream.wrap(it) for it in (stream, stream.handle, int(stream.handle))} == {
        stream
    }
    defaults = {cudajit.Stream.wrap(it) for it in (None, 0, cu.CU_STREAM_LEGACY)}
    assert defaults == {cudajit.Stream.default()}
    cudajit.Stream.default().close()
    assert cudajit.zeros(2).to_bytes() == bytes(2)
    buffer = cudajit.zeros(2, stream=cu.CU_STREAM_PER_THREAD)
    assert buffer.to_bytes(cu.CU_STREAM_PER_THREAD) == bytes(2)


@pytest.mark.parametrize(
    "use",
    [
        lambda s: s.synchronize(),
        lambda s: s.is_ready(),
        lambda s: s.record(),
        lambda s: s.capture(),
        lambda s: s.add_callback(print),
        lambda s: s.wait(cudajit.Event()),
        lambda s: s.__cuda_stream__(),
        lambda s: cudajit.Stream().wait(s),
        lambda s: cudajit.Stream.wrap(s),
        lambda s: cudajit.Event().record(s),
        lambda s: cudajit.empty(1, stream=s),
        lambda s: cudajit.empty(1).fill(0, s),
        lambda s: cudajit.empty(1).copy_from(b"a", s),
        lambda s: cu.cuStreamSynchronize(s),
    ],
)
def test_a_closed_stream_is_never_the_default_stream(use):
    with cudajit.Stream() as stream:
        pass
    with pytest.raises(cudajit.ClosedError, match="stream"):
        use(stream)


@pytest.mark.parametrize(
    "point",
    [lambda s: cudajit.Event().record(s), lambda s: s.record(), lambda s: s],
    ids=["event", "delimited", "stream"],
)
def test_ordering_does_not_block_the_host(point):
    first, second = cudajit.Stream(non_blocking=True), cudajit.Stream(non_blocking=True)
    source, target = cudajit.zeros(4), cudajit.pinned(4).fill(0)
    with held_up(first):
        source.fill(9, first)
        second.wait(point(first))
        target.copy_from(source, second)
        assert not second.is_ready()
        assert bytes(target.host_view()) == bytes(4)
    second.synchronize()
    assert bytes(target.host_view()) == b"\x09" * 4


def test_a_stream_counts_its_delimited_events():
    stream = cudajit.Stream()
    stream.record().synchronize()
    passed = stream.record()
    cu.cuStreamSynchronize(stream)
    with held_up(stream):
        pending = stream.record(blocking_sync=True)
        assert (passed.query(), pending.query()) == (True, False)
        assert stream.event_counts() == (3, 2, 1)
    stream.synchronize()
    assert stream.event_counts() == (3, 0, 0)
    pending.synchronize()
    assert pending.is_released
    assert pending.query()
    assert "released" in repr(pending)


def test_a_delimited_event_outlives_its_stream_but_not_close():
    event = cudajit.Stream().record()
    cudajit.Stream().wait(event)
    event.close()
    with pytest.raises(cudajit.ClosedError):
        event.query()


def test_timing():
    start, end, stream = cudajit.Event(timing=True), cudajit.Event(timing=True), cudajit.Stream()
    buffer = cudajit.empty(1 << 20)
    start.record(stream)
    buffer.fill(1, stream)
    assert start.elapsed_ms(end.record(stream)) > 0
    with pytest.raises(ValueError, match="timing=True"):
        start.elapsed_ms(cudajit.Event())
    with pytest.raises(ValueError, match="interprocess"):
        cudajit.Event(timing=True, interprocess=True)


@pytest.mark.parametrize("pin", [False, True], ids=["pageable", "pinned"])
def test_an_upload_arrives_though_its_source_and_stream_are_dropped(pin):
    target, stream = cudajit.zeros(1024, "int32"), cudajit.Stream()
    source = np.arange(1024, dtype="int32")
    if pin:
        source = cudajit.pinned(1024, "int32").copy_from(source)
    with held_up(stream):
        target.copy_from(source, stream)
        del source, stream
        gc.collect()
        np.full(1024, -1, "int32")  # would take the source's place
    assert target.to_numpy().tolist() == list(range(1024))


@pytest.mark.parametrize("waiter", ["stream", "event", "context"])
def test_other_threads_run_while_one_waits(waiter):
    stream = cudajit.Stream()
    with held_up(stream) as gate:
        waitable = {"stream": stream, "event": stream.record(), "context": stream.context}[waiter]
        threading.Timer(0.05, gate.set).start()
        waitable.synchronize()
        assert gate.is_set()


def test_ten_thousand_callbacks_while_other_threads_allocate():
    stream, seen, done = cudajit.Stream(), [], threading.Event()

    def allocate():
        own, count = cudajit.Stream(), 0
        while not (done.is_set() and count):
            cudajit.empty(256).fill(1, own)
            cudajit.empty(256, stream=own)
            count += 1
        own.synchronize()

    with ThreadPoolExecutor(3) as pool:
        others = [pool.submit(allocate) for _ in range(3)]
        try:
            for index in range(10_000):
                stream.add_callback(seen.append, index)
            stream.synchronize()
        finally:
            done.set()
        for other in others:
            other.result()
    assert seen == list(range(10_000))


def test_what_a_callback_raises_is_reported(monkeypatch):
    reports, stream = [], cudajit.Stream()
    monkeypatch.setattr(sys, "unraisablehook", lambda report: reports.append(report.exc_type))
    stream.add_callback(divmod, 1, 0)
    stream.synchronize()
    assert reports == [ZeroDivisionError]


@pytest.mark.parametrize("place", ["no context", "another context"])
def test_objects_bring_their_own_context(place):
    stream, event, buffer = cudajit.Stream(), cudajit.Event(), cudajit.empty(4)
    with stream.capture() as graph:
        buffer[:1].fill(0, stream)

    def use():
        before = cu.cuCtxGetCurrent()
        scratch = cudajit.empty(4, stream=stream).copy_from(b"abcd", stream)
        buffer.copy_from(scratch, stream)
        scratch.close()
        cudajit.empty(4, stream=stream)
        graph.launch(stream)
        stream.wait(event.record(stream))
        stream.record().synchronize()
        assert buffer.to_bytes(stream) == buffer.to_bytes() == b"\0bcd"
        assert cu.cuCtxGetCurrent() == before

    if place == "no context":
        with ThreadPoolExecutor(1) as pool:
            pool.submit(use).result()
    else:
        with contextlib.closing(cudajit.Context()) as other, other:
            use()


def test_threads_share_a_stream():
    stream, sources = cudajit.Stream(), weakref.WeakValueDictionary()

    def work(number):
        buffer = cudajit.empty(8)
        for step in range(200):
            sources[number, step] = source = np.full(8, step, "uint8")
            buffer.copy_from(source, stream)
            event = stream.record()
            if step % 20 == number:
                stream.synchronize()
            stream.wait(event)
        return buffer.to_bytes(stream)

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(work, range(8))) == {bytes([199] * 8)}
    assert not sources
    assert stream.event_counts().unreleased == 0


def test_a_graph_replays_and_owns_what_it_captured():
    stream, target, runs = cudajit.Stream(), cudajit.zeros(4), []
    closed = cudajit.to_device(b"ab")
    gc.collect()
    before = cudajit.stats().buffers
    with stream.capture() as graph:
        assert stream.is_capturing
        target[:2].copy_from(closed, stream)
        target[2:].copy_from(cudajit.empty(2, stream=stream).fill(99, stream), stream)
        stream.add_callback(runs.append, 1)
        closed.close()
    gc.collect()
    assert (target.to_bytes(), runs) == (bytes(4), [])
    for _ in range(3):
        target.fill(0)
        graph.launch(stream)
        assert target.to_bytes(stream) == b"abcc"
    assert runs == [1, 1, 1]
    graph.launch()
    graph.close()
    cudajit.Stream.default().synchronize()
    assert cudajit.stats().buffers == before - 1


def test_a_captured_callback_goes_with_its_graph():
    class Worker:
        runs = 0

        def count(self):
            self.runs += 1

    worker, stream = Worker(), cudajit.Stream()
    with stream.capture() as worker.graph:
        stream.add_callback(worker.count)
    gc.collect()
    worker.graph.launch(stream)
    stream.synchronize()
    assert worker.runs == 1
    alive = weakref.ref(worker)
    del worker
    gc.collect()
    assert alive() is None


@pytest.mark.parametrize("mode", ["global", "thread_local", "relaxed", "by other code"])
def test_a_capture_survives_the_collection_of_anything(mode):
    stream, other, target = cudajit.Stream(), cudajit.Stream(), cudajit.zeros(4)
    gc.collect()
    before = cudajit.stats()
    garbage = [
        cudajit.empty(8),
        cudajit.pinned(8),
        cudajit.managed(8),
        cudajit.empty(8, stream=stream),
        cudajit.empty(8, stream=other),
        cudajit.empty(8).fill(0, cudajit.Stream()),
        cudajit.Event(),
        cudajit.Module(".version 7.0\n.target sm_75\n.address_size 64\n"),
    ]

    def body():
        target[:2].fill(1, stream)
        garbage.pop(0)  # by its reference count
        cycle = garbage.copy()
        cycle.append(cycle)
        del cycle, garbage[:]
        gc.collect()
        cudajit.stats()
        target[2:].fill(2, stream)

    if mode == "by other code":
        cu.cuStreamBeginCapture(stream, cu.CU_STREAM_CAPTURE_MODE_GLOBAL)
        body()
        graph = cu.cuGraphInstantiate(cu.cuStreamEndCapture(stream), 0)
    else:
        with stream.capture(mode) as graph:
            body()
    cu.cuGraphLaunch(graph, stream)
    assert target.to_bytes(stream) == b"\1\1\2\2"
    del graph
    cudajit.Context.current().synchronize()
    assert cudajit.stats() == before


def test_a_capture_follows_work_onto_other_streams():
    main, side, target = cudajit.Stream(), cudajit.Stream(), cudajit.zeros(2)
    with main.capture() as graph:
        side.wait(main)
        target.copy_from(cudajit.empty(2).fill(5, side), side)
        main.wait(side.record())
        side.close()
    cudajit.Context.current().synchronize()
    graph.launch(main)
    assert target.to_bytes(main) == b"\5\5"


def test_external_events_cross_a_graphs_border():
    inside, outside = cudajit.Stream(non_blocking=True), cudajit.Stream(non_blocking=True)
    ready, done, buffer = cudajit.Event(), cudajit.Event(), cudajit.zeros(4)
    ready.record(outside)
    with inside.capture() as graph:
        inside.wait(ready, external=True)
        buffer[:2].fill(2, inside)
        done.record(inside, external=True)
    buffer.fill(1, outside)
    ready.record(outside)
    graph.launch(inside)
    outside.wait(done)
    assert buffer.to_bytes(outside) == b"\2\2\1\1"


def test_a_failed_capture_leaves_the_stream_usable():
    stream = cudajit.Stream()
    with pytest.raises(KeyError), stream.capture() as graph:
        raise KeyError
    with pytest.raises(cudajit.ClosedError, match="failed"):
        graph.launch(stream)
    with pytest.raises(cudajit.CudaError, match="cuStreamSynchronize"), stream.capture():
        stream.synchronize()
    with stream.capture(), pytest.raises(cudajit.Error, match="already"), stream.capture():
        pass
    with pytest.raises(cudajit.Error, match="default stream"), cudajit.Stream.default().capture():
        pass
    assert cudajit.zeros(2, stream=stream).to_bytes(stream) == bytes(2)


def test_forgetting_the_stream_in_a_capture_is_explained():
    stream, x = cudajit.Stream(), cudajit.empty(4)
    with pytest.raises(cudajit.CudaError, match="give the stream to every"), stream.capture():
        x.fill(1)
    assert x.fill(2, stream).to_bytes(stream) == b"\2" * 4


def test_waiting_for_the_wrong_thing_mentions_events_too():
    stream, event = cudajit.Stream(), cudajit.Event().record()
    with pytest.raises(TypeError, match=r"CUevent\(address\)"):
        stream.wait(object())
    stream.wait(cudajit.driver.CUevent(int(event.handle)))
