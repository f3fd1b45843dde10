"""The hook, a change of library, a fork and threads, with or without the accelerator."""

import os
import shutil
import sys
import threading
import warnings

import pytest

from cudajit_bindings import Error, UnavailableError, set_call_hook
from cudajit_bindings import driver as cu
from tests.bindings.speedups.recorder import Recorder, needs_accelerator

pytestmark = pytest.mark.release


def test_the_hook_sees_calls_from_when_it_is_set_until_it_is_removed(recorder):
    record, seen = recorder.prepare("cuEventRecord"), []
    record(1, 2)
    set_call_hook(lambda *call: seen.append(call))
    try:
        record(1, 2)
        record(1, 2)
    finally:
        set_call_hook(None)
    record(1, 2)
    record(1, 2)
    assert seen == [("cuEventRecord", cu.CUDA_SUCCESS)] * 2
    assert recorder["calls"] == 5


def test_a_hook_that_fails_costs_no_result(recorder):
    with pytest.raises(TypeError, match="hook must be callable or None, not str"):
        set_call_hook("print")
    query = recorder.prepare("cuEventQuery")
    set_call_hook(lambda *call: 1 / 0)
    try:
        with pytest.warns(RuntimeWarning, match="the call hook raised ZeroDivisionError"):
            assert query(1) is True
    finally:
        set_call_hook(None)


def test_a_hook_that_is_set_during_a_first_call_sees_the_next(recorder, monkeypatch):
    library, seen = cu._library, []
    library.use(recorder.path)

    class Interrupting(dict):
        def get(self, symbol):
            monkeypatch.undo()
            set_call_hook(lambda name, status: seen.append(name))
            return super().get(symbol)

    monkeypatch.setattr(library, "_entries", Interrupting(library._entries))
    try:
        for _ in range(3):
            library.functions.cuEventRecord(1, 2)
        cu.cuEventRecord(1, 2)
    finally:
        set_call_hook(None)
    assert seen == ["cuEventRecord"] * 3


@needs_accelerator
def test_calls_return_to_c_once_the_hook_is_gone(recorder):
    record, entry = recorder.prepare("cuEventRecord"), cu._library._entries["cuEventRecord"]
    set_call_hook(lambda *call: None)
    try:
        record(1, 2)
        assert entry.address == 0
    finally:
        set_call_hook(None)
    record(1, 2)
    assert entry.address == cu._library.address("cuEventRecord")


def test_calls_follow_a_change_of_library(recorder, tmp_path):
    record = recorder.prepare("cuEventRecord")
    other = Recorder(shutil.copy(recorder.path, tmp_path / "other.so"))
    record(1, 2)
    cu._library.use(other.path)
    record(1, 2)
    record(1, 2)
    assert (recorder["calls"], other["calls"]) == (1, 2)


def test_a_symbol_that_the_next_library_lacks(recorder):
    record = recorder.prepare("cuEventRecord")
    record(1, 2)
    cu._library.use("libm.so.6")
    assert not cu.is_available("cuEventRecord")
    for _ in range(2):
        with pytest.raises(UnavailableError, match="cuEventRecord"):
            record(1, 2)


def test_is_available(recorder):
    cu._library.use(recorder.path)
    assert cu.is_available("cuEventRecord")
    assert not cu.is_available("cuNoSuchFunction")


def test_a_forked_child_is_told_to_use_spawn(recorder):
    cu._library.use(recorder.path)
    for _ in range(2):
        cu.cuInit(0)
        cu.cuEventRecord(1, 2)
    with warnings.catch_warnings(action="ignore"):  # about the threads of other tests
        child = os.fork()
    if not child:
        try:
            cu.cuEventRecord(1, 2)
        except Error as error:
            os._exit(0 if "spawn" in str(error) and recorder["calls"] == 4 else 1)
        finally:
            os._exit(2)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 0


def test_a_buffer_cannot_move_during_the_call_and_can_afterwards(recorder):
    copy, data, refusals = recorder.prepare("cuMemcpyDtoH"), bytearray(16), []

    def grow():
        try:
            data.extend(bytes(1000))
        except BufferError as error:
            refusals.append(str(error))  # Its traceback would hold the call's arguments.

    recorder.during(grow)
    copy(data, 8, 16)
    assert (len(refusals), len(data)) == (1, 16)
    grow()
    assert len(data) == 1016


def test_an_interrupt_while_reading_an_argument_is_not_lost(recorder):
    interrupts = [KeyboardInterrupt()]

    class Owner:
        @property
        def handle(self):
            if interrupts:
                raise interrupts.pop()
            return 8

    with pytest.raises(KeyboardInterrupt):
        recorder.prepare("cuEventRecord")(Owner())
    assert recorder["calls"] == 0


def test_threads_call_while_the_hook_comes_and_goes(recorder):
    allocate, stream, results = recorder.prepare("cuMemAllocAsync"), cu.CUstream(8), []
    recorder["pattern"] = 1 << 40
    threads = [
        threading.Thread(target=lambda: results.extend([allocate(1, stream) for _ in range(2000)]))
        for _ in range(4)
    ]
    for thread in threads:
        thread.start()
    try:
        while any(thread.is_alive() for thread in threads):
            set_call_hook(lambda *call: None)
            threads[-1].join(0.0005)
            set_call_hook(None)
            threads[-1].join(0.0005)
    finally:
        set_call_hook(None)
    assert results == [1 << 40] * 8000
    assert recorder["calls"] == 8000


@needs_accelerator
def test_loading_leaves_the_gil_as_it_was(run_on_fake):
    script = """
        import sys
        is_on = getattr(sys, "_is_gil_enabled", lambda: True)
        before = is_on()
        from cudajit_bindings import driver as cu
        cu.cuInit(0), cu.cuInit(0)
        print(type(cu.cuInit).__name__, is_on() == before)
    """
    run = run_on_fake(script)
    assert (run.stdout, run.stderr) == ("Call True\n", ""), sys.version
