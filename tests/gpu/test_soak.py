"""A million mixed operations on 16 threads leave right results, and nothing else."""

import json
import os
import subprocess
import sys
import threading

import pytest

import cudajit

from .soak import SECONDS

MIB = 1 << 20


@pytest.mark.skipif("PYTEST_XDIST_WORKER" in os.environ, reason="needs the GPU to itself")
def test_soak():
    result = subprocess.run(
        [sys.executable, "-m", "tests.gpu.soak", "1000000"],
        capture_output=True,
        text=True,
        timeout=SECONDS + 30,
    )
    assert (result.returncode, result.stderr) == (0, "")
    print(result.stdout)
    report = json.loads(result.stdout)
    assert sum(report["operations"].values()) >= 1_000_000
    assert min(report["operations"].values()) >= 100

    assert report["interrupts"]["arrived"] == report["interrupts"]["sent"] >= 100

    growth, after = report["growth"], report["after"]
    assert [after[kind] for kind in ("streams", "buffers", "bytes", "events", "graphs")] == [0] * 5
    assert growth["modules"] == 0
    assert growth["device_bytes"] <= 4 * MIB
    assert growth["host_bytes"] <= 32 * MIB
    assert growth["python_blocks"] <= 500


@pytest.mark.filterwarnings("error")
def test_a_callback_holds_the_last_reference_to_a_buffer():
    """It dies on the driver's thread after the callback returns, which the soak hits rarely."""
    stream, gate, freed = cudajit.Stream(), threading.Event(), []
    stream.add_callback(lambda buffer: gate.wait(60), cudajit.empty(4))
    previous = cudajit.set_call_hook(lambda *call: freed.append(call))
    try:
        gate.set()
        stream.synchronize()
    finally:
        cudajit.set_call_hook(previous)
    assert ("cuMemFree", cudajit.driver.CUDA_SUCCESS) in freed
