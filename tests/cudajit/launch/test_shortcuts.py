"""Where C stands in for `Event.record`, a copy or a new `Buffer`, it does what the Python does."""

import contextlib
import ctypes
import inspect
import pickle
import pydoc
import sys
import threading
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cudajit
from cudajit import Buffer, Event
from cudajit import driver as cu
from cudajit._launch.native import extension
from tests.cudajit.launch.leaks import assert_no_leak
from tests.cudajit.launch.paths import SEEDED, entered_functions, work_in
from tests.support.gcc import shared_library

pytestmark = pytest.mark.skipif(not extension, reason="needs the accelerator")

SHORTCUTS = Event.record, Buffer.copy_from, Buffer.copy_to, Buffer.__init__, cudajit.empty


@pytest.fixture
def stream(fake):
    """A function's first call is Python's, so each is made here."""
    stream = cudajit.Stream()
    cudajit.empty(4, stream=stream).copy_from(cudajit.empty(4), stream)
    Event().record(stream)
    return stream


@pytest.fixture
def streams(stream):
    closed = cudajit.Stream()
    closed.close()
    with cudajit.Context.primary(1):
        far = cudajit.Stream()
    others = [None, cudajit.Stream.default(), closed, far, stream.handle, cudajit.CURRENT_STREAM]
    return st.just(stream) | st.sampled_from([*others, Event(), "no"])


def outcome(fake, function, *arguments, **named):
    fake.forget()
    try:
        result = function(*arguments, **named)
    except Exception as error:
        result = type(error), str(error)
    return result, work_in(fake)


@pytest.mark.parametrize(
    "look", [repr, inspect.signature, inspect.isfunction, inspect.getsource, inspect.getmodule]
)
def test_each_passes_for_its_function(look):
    for shortcut in SHORTCUTS:
        assert type(shortcut) is extension.Shortcut
        assert look(shortcut) == look(shortcut._reference)
        assert pickle.loads(pickle.dumps(shortcut)) is shortcut
    assert pydoc.render_doc(Event.record) == pydoc.render_doc(Event.record._reference)


def test_a_subclass_and_a_mock_can_take_their_place(stream):
    class Named(Buffer):
        def __init__(self, name, *arguments, **named):
            super().__init__(*arguments, **named)
            self.name = name

    made = Named("x", (2, 3), "int8", stream=stream)
    assert (type(made[1]), made.name, made.shape) == (Named, "x", (2, 3))
    with mock.patch.object(Event, "record", autospec=True) as record:
        (event := Event()).record(stream)
    record.assert_called_once_with(event, stream)


def test_the_plainest_calls_run_no_python(stream):
    event, x, y = Event(), cudajit.empty(4), cudajit.pinned(4)
    for _ in range(2):
        with entered_functions() as entered:
            event.record()
            event.record(stream=stream)
            x.copy_from(y, stream).copy_to(stream=stream, target=y)
            Buffer((2, 3), "float32", stream=stream)
            cudajit.empty(4, stream=stream)
    assert entered <= {"_GeneratorContextManager.__exit__", "entered_functions"}


def test_any_record_has_the_same_outcome(fake, streams):
    closed = Event()
    closed.close()
    events = st.sampled_from([Event(), Event(timing=True), closed, cudajit.empty(4), None])
    named = st.sampled_from([{}, {}, {"external": False}, {"stream": None}, {"other": 1}])

    @SEEDED
    @given(events, streams, named)
    def agree(event, stream, named):
        expected = outcome(fake, Event.record._reference, event, stream, **named)
        assert outcome(fake, Event.record, event, stream, **named) == expected

    agree()


def test_so_has_any_copy(fake, stream, streams):
    whole, closed = cudajit.empty(16, "float32"), cudajit.empty(4, "float32")
    closed.close()
    with cudajit.Context.primary(1):
        far = cudajit.empty(4, "float32")
    right = [whole[:4], whole[4:8], cudajit.pinned(4, "f4"), cudajit.empty(4, "f4", stream=stream)]
    odd = [whole[2:6], whole[:0], whole, whole[8:12].view("int32"), whole[8:12].view("uint8")]
    arrays = st.sampled_from(right) | st.sampled_from([*odd, closed, far, np.ones(4, "f4"), stream])

    @SEEDED
    @given(st.sampled_from([Buffer.copy_from, Buffer.copy_to]), arrays, arrays, streams)
    def agree(copy, ours, other, stream):
        def copies(function):
            result, work = outcome(fake, function, ours, other, stream)
            return result, [it for it in work if it[0] == "cuMemcpyAsync"]

        assert copies(copy) == copies(copy._reference)

    agree()


def slots_of(record):
    names = (name for cls in type(record).__mro__ for name in vars(cls).get("__slots__", ()))
    return {name: getattr(record, name) for name in names if name != "__weakref__"}


def facts_of(make, *arguments, **named):
    """Everything in a new buffer's records, but for what differs between any two."""
    buffer = Buffer.__new__(Buffer)
    try:
        make(buffer, *arguments, **named)
    except Exception as error:
        return type(error), str(error)
    span, claim = slots_of(buffer._span), slots_of(buffer._claim)
    resource = slots_of(memory := claim.pop("resource"))
    assert span.pop("claim") is buffer._claim
    assert span.pop("address") == resource.pop("address")
    assert claim.pop("share")
    batches = [it() for it in resource.pop("users")]
    assert all(memory in it.operands for it in batches)
    return span, claim, resource, batches, memory in memory.context.live, type(memory)


def test_any_new_buffer_has_the_same_records(streams):
    length = st.sampled_from([1, 3, 5, 0, -1, 2**62, 2**64, True, np.int8(2), 2.0])
    shapes = length | st.lists(length, max_size=3) | st.lists(length, max_size=3).map(tuple)
    dtypes = st.sampled_from(["uint8", "float32", "f8", np.int16, np.dtype("i4,f4"), "no", None])
    kinds = st.sampled_from(["device", "device", "device", "pinned", "no"])

    @SEEDED
    @given(shapes | st.integers(1, 9), dtypes, kinds, streams)
    def agree(shape, dtype, kind, stream):
        expected = facts_of(Buffer.__init__._reference, shape, dtype, kind=kind, stream=stream)
        assert facts_of(Buffer.__init__, shape, dtype, kind=kind, stream=stream) == expected

    agree()


def test_a_free_in_c_leaves_what_one_in_python_leaves(fake, stream):
    def after_a_free(make):
        make(buffer := Buffer.__new__(Buffer), 4, stream=stream)
        memory = buffer.fill(1, stream)._claim.resource
        fake.forget()
        del buffer
        assert [it.arguments[:2] for it in fake.calls("cuMemFreeAsync")] == [
            (memory.address, int(stream.handle))
        ]
        places = memory.context.live, memory.home.batches[-1].operands, memory.home.visitors
        return slots_of(memory) | {"address": None}, [memory in it for it in places]

    assert after_a_free(Buffer.__init__) == after_a_free(Buffer.__init__._reference)


def test_a_free_that_fails_is_raised_by_close_and_else_warned_of(fake, stream):
    x, y = cudajit.empty(4, stream=stream), cudajit.empty(4, stream=stream)
    fake.fail("cuMemFreeAsync", cu.CUDA_ERROR_INVALID_VALUE, times=2)
    with pytest.raises(cudajit.CudaError, match="cuMemFreeAsync"):
        x.close()
    with pytest.warns(RuntimeWarning, match="could not release"):
        del y
    assert cudajit.stats().buffers == 0


@pytest.mark.filterwarnings("error")
def test_that_warning_is_not_lost_where_warnings_are_errors(fake, stream, monkeypatch):
    x, reported = cudajit.empty(4, stream=stream), []
    monkeypatch.setattr(sys, "unraisablehook", lambda it: reported.append(it.exc_type))
    fake.fail("cuMemFreeAsync", cu.CUDA_ERROR_INVALID_VALUE)
    del x
    assert reported == [RuntimeWarning]


def test_a_buffer_that_is_dropped_in_a_callback_is_freed_later(fake, stream):
    held = [cudajit.empty(4, stream=stream)]
    frees = []
    fake.forget()
    stream.add_callback(lambda: (held.clear(), frees.extend(fake.names("cuMemFreeAsync"))))
    stream.synchronize()
    assert (held, frees, cudajit.stats().buffers) == ([], [], 0)


def test_nothing_is_allocated_or_freed_in_another_librarys_capture(fake, stream):
    x = cudajit.empty(4, stream=stream)
    cu.cuStreamBeginCapture(stream.handle, 0)
    fake.forget()
    del x
    y = cudajit.empty(4, stream=stream)
    assert fake.names("cuMemAllocAsync", "cuMemFreeAsync") == []
    cu.cuGraphDestroy(cu.cuStreamEndCapture(stream.handle))
    del y
    assert cudajit.stats().buffers == 0


def test_they_work_on_a_thread_without_a_context(stream):
    event, x, found = Event(), cudajit.to_device(b"abcd"), []

    def work():
        y = cudajit.empty(4, stream=stream).copy_from(x, stream)
        event.record().record(stream).synchronize()
        found.extend([y.to_bytes(stream), int(cu.cuCtxGetCurrent())])

    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
    assert found == [b"abcd", 0]
    assert cudajit.stats().buffers == 1


_GIL_PROBE = """
int (*holds_the_gil)(void), answer;
void pause_here(void) { answer = holds_the_gil(); }
"""


def test_the_gil_is_released_during_each_driver_call(fake, stream, tmp_path):
    probe = ctypes.CDLL(shared_library(tmp_path / "probe.so", _GIL_PROBE))
    check = ctypes.cast(ctypes.pythonapi.PyGILState_Check, ctypes.c_void_p)
    ctypes.c_void_p.in_dll(probe, "holds_the_gil").value = check.value
    answer, event, x = ctypes.c_int.in_dll(probe, "answer"), Event(), cudajit.empty(4)
    trapped = set()
    for number in range(1, 100):
        answer.value = 0
        fake._library.fake_set_trap(number, 0, probe.pause_here)
        cudajit.empty(4, stream=stream).copy_from(x, stream)
        event.record()
        trapped.add(fake.remove_trap())
        assert answer.value == 0
    names = {"cuMemAllocAsync", "cuMemcpyAsync", "cuMemFreeAsync", "cuEventRecordWithFlags", None}
    assert trapped >= names


def test_no_outcome_leaks_a_reference(fake, stream):
    fake.configure(recording=False)
    event, x, shape = Event(), cudajit.empty(6, "float32"), (2, int("3"))
    queue = stream._claim.queue
    watched = [event, x, x._span, x.dtype, shape, stream, queue, queue.context, queue.context.share]
    for claim in event._claim, x._claim, stream._claim:
        watched += [claim, claim.resource, claim.share]

    def exercise():
        Buffer(shape, "float32", stream=stream).copy_from(x, stream).copy_to(x, stream)
        event.record(stream)
        for name in "cuMemAllocAsync", "cuMemcpyAsync", "cuEventRecordWithFlags":
            fake.fail(name, cu.CUDA_ERROR_INVALID_VALUE)
            with contextlib.suppress(cudajit.CudaError):
                cudajit.empty(shape, "float32", stream=stream).copy_from(x, stream)
                event.record(stream)
        with contextlib.suppress(ValueError):
            cudajit.empty(7, "float32", stream=stream).copy_from(x, stream)
        stream.synchronize()

    assert_no_leak(exercise, watched)
