"""What the fake driver cannot show of ownership: real waits, real signals, and the exit."""

import gc
import signal
import subprocess
import sys
import textwrap
import threading
import time

import pytest

import cudajit
from cudajit import driver as cu
from tests.gpu.delays import LATE_COPY

SOURCE = LATE_COPY + '__global__ void speak() { printf("last words\\n"); }'
A_SECOND = 1_000_000_000


@pytest.fixture(scope="module")
def kernel():
    kernel = cudajit.compile(SOURCE)["late_copy"]
    kernel[1, 1](cudajit.zeros(1, "float32"), cudajit.zeros(1, "float32"), 0)  # loading waits
    return kernel


def run(script):
    script = f"import cudajit; program = cudajit.compile({SOURCE!r})\n{textwrap.dedent(script)}"
    result = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=60
    )
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


@pytest.mark.parametrize("name", ["event", "stream"])
def test_closing_what_another_thread_waits_for(kernel, name):
    stream, x = cudajit.Stream(), cudajit.zeros(1, "float32")
    kernel[1, 1, stream](x, x, A_SECOND // 4)
    waitable = {"event": cudajit.Event().record(stream), "stream": stream}[name]
    closer = threading.Timer(0.05, waitable.close)
    closer.start()
    waitable.synchronize()
    closer.join()
    assert waitable.closed


def test_no_launch_waits_for_another_streams_kernel(kernel):
    busy, stream = cudajit.Stream(non_blocking=True), cudajit.Stream(non_blocking=True)
    x, buffers = cudajit.zeros(1, "float32"), [cudajit.empty(4 << 20, "float32") for _ in range(40)]
    gc.collect()
    before = cudajit.stats().buffers
    kernel[1, 1, busy](x, x, A_SECOND)
    while buffers:
        kernel[1, 1, stream](x, buffers.pop(), 0)
        time.sleep(0.002)
    assert not busy.is_ready()
    stream.synchronize()
    assert cudajit.stats().buffers == before - 40


def test_ctrl_c_in_a_full_queue_leaves_the_operands_held(kernel):
    home, stream = cudajit.Stream(non_blocking=True), cudajit.Stream(non_blocking=True)
    targets = cudajit.zeros(100_000, "float32")
    kernel[1, 1, stream](targets, targets, A_SECOND)
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.6)
            for index in range(len(targets)):
                source = cudajit.empty(1, "float32", stream=home).fill(7, home)
                stream.wait(home)
                kernel[1, 1, stream](source, targets[index:], 50_000)
    finally:
        signal.signal(signal.SIGALRM, previous)
    del source
    others = [cudajit.empty(1, "float32", stream=home).fill(9, home) for _ in range(100)]
    assert set(targets.to_numpy(stream).tolist()) == {0, 7}
    assert len(others) == 100


@pytest.mark.parametrize("last", ["", "cudajit.stats()", "stream.close()", "del program"])
def test_what_a_kernel_prints_last_appears(last):
    script = f"""
        import time
        stream = cudajit.Stream()
        program["speak"][1, 1, stream]()
        time.sleep({0.2 if last else 0})
        {last}
    """
    assert run(script) == "last words\n"


def test_old_objects_are_closed_after_other_code_resets_the_device():
    script = """
        from cudajit import driver as cu
        stream = cudajit.Stream()
        old, ordered = cudajit.zeros(4), cudajit.zeros(4, stream=stream)
        stream.synchronize()
        cu.cuDevicePrimaryCtxReset(0)
        cu.cuCtxSetCurrent(cu.cuDevicePrimaryCtxRetain(0))
        theirs = cu.cuMemAlloc(4)
        cu.cuMemsetD8(theirs, 1, 4)
        try:
            old.fill(9)
        except cudajit.ClosedError as error:
            print(error)
        ordered.close()
        cu.cuMemcpyDtoH(seen := bytearray(4), theirs, 4)
        print(list(seen))
    """
    assert run(script).endswith("reset or destroyed by other code\n[1, 1, 1, 1]\n")


@pytest.mark.parametrize("is_the_same", [False, True])
def test_ordered_memory_stays_out_of_another_librarys_capture(is_the_same):
    captured = cudajit.Stream(non_blocking=True)
    home = captured if is_the_same else cudajit.Stream(non_blocking=True)
    old = cudajit.empty(8, stream=home)
    cu.cuStreamBeginCapture(captured, cu.CU_STREAM_CAPTURE_MODE_GLOBAL)
    try:
        old.close()
        new = cudajit.empty(8, stream=home)
    finally:
        graph = cu.cuStreamEndCapture(captured)
    assert cu.cuGraphGetNodes(graph) == []
    cu.cuGraphDestroy(graph)
    assert new.fill(1, home).to_bytes(home) == b"\1" * 8
