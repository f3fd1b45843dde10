"""Callbacks and options live as long as the library may use them, and no longer."""

import contextlib
import gc
import subprocess
import sys
import weakref

import pytest

from cudajit_bindings import CudaError, Options
from cudajit_bindings import driver as cu

# Stream 2 is being captured. Synchronizing runs the last callback, however often it has run.
DRIVER = """
#include <string.h>
static void (*function)(void *), *data, **values;
int cuStreamIsCapturing(long stream, int *status) { *status = stream == 2; return 0; }
int cuLaunchHostFunc(long stream, void *f, void *d) { function = f; data = d; return stream == 1; }
int cuStreamSynchronize(long stream) { function(data); return 0; }
int cuOccupancyMaxPotentialBlockSize(int *grid, int *block, long f, long (*shared)(int)) {
    *block = shared ? shared(64) : -1;
    return 0;
}
int cuLinkCreate_v2(int n, int *keys, void **v, long *state) { values = v; *state = 8; return 0; }
int cuLinkAddFile_v2() { strcpy(values[0], "written late"); *(float *)&values[1] = 1.5; return 0; }
int cuLinkDestroy(long state) { return 0; }
int cuLibraryLoadData(long *library) { *library = 8; return 0; }
int cuLibraryUnload(long library) { return 0; }
"""


@pytest.fixture(autouse=True)
def _driver(driver_of):
    driver_of(DRIVER)


def launch_a_temporary(stream, calls):
    def callback():
        calls.append(stream)

    cu.cuLaunchHostFunc(stream, callback)
    return weakref.ref(callback)


def test_a_queued_callback_lives_until_it_has_run():
    calls = []
    callback = launch_a_temporary(0, calls)
    gc.collect()
    cu.cuStreamSynchronize(0)
    assert (calls, callback()) == ([0], None)


def test_a_captured_callback_runs_at_every_replay():
    calls = []
    launch_a_temporary(2, calls)
    for _ in range(3):
        gc.collect()
        cu.cuStreamSynchronize(2)
    assert calls == [2, 2, 2]


def test_a_refused_callback_is_not_kept():
    def callback():
        pass

    reference = weakref.ref(callback)
    with pytest.raises(CudaError):
        cu.cuLaunchHostFunc(1, callback)
    del callback
    gc.collect()
    assert reference() is None


def test_what_a_queued_callback_raises_is_reported(monkeypatch):
    reports = []
    monkeypatch.setattr(sys, "unraisablehook", lambda report: reports.append(report.exc_type))
    cu.cuLaunchHostFunc(0, lambda: 1 / 0)
    cu.cuStreamSynchronize(0)
    assert reports == [ZeroDivisionError]


def test_a_callback_within_a_call_answers_it_or_fails_it():
    def block_size(shared):
        return cu.cuOccupancyMaxPotentialBlockSize(1, shared, 0, 0)[1]

    assert (block_size(lambda threads: 4 * threads), block_size(None)) == (256, -1)
    with pytest.raises(ZeroDivisionError):
        block_size(lambda threads: 1 / 0)
    with pytest.raises(TypeError, match="must be callable"):
        block_size(7)


class Log(bytearray):
    """One that can be weakly referenced."""


def test_a_linkers_temporary_options_live_until_it_is_destroyed():
    log = Log(32)
    reference = weakref.ref(log)
    state = cu.cuLinkCreate({cu.CU_JIT_INFO_LOG_BUFFER: log, cu.CU_JIT_WALL_TIME: 0})
    del log
    gc.collect()
    cu.cuLinkAddFile(state, cu.CU_JIT_INPUT_PTX, "a.ptx")
    assert reference().startswith(b"written late\0")
    cu.cuLinkDestroy(state)
    gc.collect()
    assert reference() is None


def test_they_live_on_if_the_call_that_would_destroy_it_is_not_made(monkeypatch):
    log = Log(32)
    reference = weakref.ref(log)
    state = cu.cuLinkCreate({cu.CU_JIT_INFO_LOG_BUFFER: log, cu.CU_JIT_WALL_TIME: 0})
    del log

    def interrupted(state):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, contextlib.suppress(KeyboardInterrupt):
        patch.setattr(cu._library.calls, "cuLinkDestroy", interrupted)
        cu.cuLinkDestroy(state)
    gc.collect()
    assert reference() is not None
    cu.cuLinkDestroy(state)
    gc.collect()
    assert reference() is None


def test_options_show_what_the_driver_wrote():
    options = Options({cu.CU_JIT_INFO_LOG_BUFFER: True, cu.CU_JIT_WALL_TIME: 0})
    state = cu.cuLinkCreate(options)
    cu.cuLinkAddFile(state, cu.CU_JIT_INPUT_PTX, "a.ptx")
    cu.cuLinkDestroy(state)
    assert options.results == {
        cu.CU_JIT_INFO_LOG_BUFFER: "written late",
        cu.CU_JIT_WALL_TIME: 1.5,
        cu.CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES: 65536,
    }


def test_a_log_that_is_shorter_than_its_stated_size_is_refused():
    options = {cu.CU_JIT_INFO_LOG_BUFFER: bytearray(8), cu.CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES: 9}
    with pytest.raises(ValueError, match="SIZE_BYTES is 9, but CU_JIT_INFO_LOG_BUFFER holds 8"):
        cu.cuLinkCreate(options)


@pytest.mark.parametrize("order", [list, reversed])
def test_of_options_that_share_a_count_none_is_cut_short(order):
    options = [(cu.CU_JIT_GLOBAL_SYMBOL_NAMES, ["a"]), (cu.CU_JIT_GLOBAL_SYMBOL_ADDRESSES, [8, 16])]
    with pytest.raises(ValueError, match="COUNT is 2, but CU_JIT_GLOBAL_SYMBOL_NAMES holds 1"):
        cu.cuLinkCreate(dict(order(options)))


def test_options_read_back_as_they_were_given():
    table = cu.CUlibraryHostUniversalFunctionAndDataTable(dataWindowSize=5)
    key = cu.CU_LIBRARY_HOST_UNIVERSAL_FUNCTION_AND_DATA_TABLE
    jit, library = Options({cu.CU_JIT_INFO_LOG_BUFFER: 4096}), Options({key: table})
    cu.cuLibraryUnload(cu.cuLibraryLoadData("code", jit, library))
    assert (jit.results, library.results) == ({cu.CU_JIT_INFO_LOG_BUFFER: 4096}, {key: table})


def test_unfit_options_are_refused():
    with pytest.raises(TypeError, match="options must map each CUjit_option to its value"):
        cu.cuLinkCreate([cu.CU_JIT_WALL_TIME])
    with pytest.raises(TypeError, match="CU_JIT_INFO_LOG_BUFFER must be True or a buffer"):
        cu.cuLinkCreate({cu.CU_JIT_INFO_LOG_BUFFER: "log"})


def test_a_callback_that_comes_once_too_often_is_ignored():
    calls = []
    launch_a_temporary(0, calls)
    for _ in range(2):
        cu.cuStreamSynchronize(0)
    assert calls == [0]


def test_a_callback_in_a_struct_may_be_a_function_of_c():
    function = cu.ffi.cast("CUhostFn", 4096)
    assert repr(cu.CUDA_HOST_NODE_PARAMS(fn=function)).endswith("(fn=0x1000)")


LATE = """
#include <pthread.h>
static void (*function)(void *);
static void *run(void *data) { usleep(100000); function(data); return 0; }
int cuStreamIsCapturing(long stream, int *status) { *status = 0; return 0; }
int cuLaunchHostFunc(long stream, void *f, void *data) {
    pthread_t thread;
    function = f;
    return pthread_create(&thread, 0, run, data);
}
"""


def test_an_exit_waits_for_a_callback_on_the_drivers_thread(build):
    script = f"""
from cudajit_bindings import driver as cu
from cudajit_bindings._runtime import callbacks
callbacks._EXIT_PATIENCE = 60
cu._library.use({build(LATE, "late.so")!r})
cu.cuLaunchHostFunc(0, lambda: print(callbacks.in_callback()))
"""
    assert subprocess.check_output([sys.executable, "-c", script]) == b"True\n"
