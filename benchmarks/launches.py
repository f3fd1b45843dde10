"""Launches of a kernel with four arguments. Each contender's sums count its launches."""

from __future__ import annotations

import contextlib
import ctypes
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import cudajit
from benchmarks.results import PEERS, PLAIN_C, Report, Result, compare
from benchmarks.rivals import core_stream, cupy_stream, optional, plain_c
from benchmarks.sources import SAXPY
from benchmarks.timing import Contender, Samples, WrongResultError, loop, race
from cudajit_bindings import driver as cu

GRID, BLOCK = 4, 256
N = GRID * BLOCK
BATCH = 500  # The driver's queue holds these, so the host never waits for the GPU.
_CHANGING = "the same, with a number that keeps changing"


class Field:
    """The contenders on one stream, or with None on the default stream."""

    def __init__(self, stream: cudajit.Stream | None) -> None:
        self.program = cudajit.compile(SAXPY, cache=False)
        self.kernel, self.stream = self.program["saxpy"], stream
        self.address = int(stream.handle) if stream else 0
        self.x = cudajit.to_device(np.ones(N, "float32"))
        self.scope = contextlib.ExitStack()

    def race(self, rounds: int, *groups: Iterator[Contender]) -> Samples:
        with self.scope:
            contenders = [each for group in groups for each in group]
            return race(contenders, calls=BATCH, rounds=rounds, settle=cu.cuCtxSynchronize)

    def ours(self) -> Iterator[Contender]:
        launch = self.kernel[GRID, BLOCK, self.stream]
        key = "grid, block, stream" if self.stream else "grid, block"
        names = {"kernel": self.kernel, "grid": GRID, "block": BLOCK, "stream": self.stream}
        for name, statement in {
            "prepared": "launch(1.0, x, y, n)",
            "inline": f"kernel[{key}](1.0, x, y, n)",
            "changing": "launch(1.0, x, y, n := n ^ 1)",  # The grid ends at N either way.
        }.items():
            y, worked = _sums()
            run = loop(statement, launch=launch, x=self.x, y=y, n=N, **names)
            yield Contender(f"cudajit, {name}", run, worked)

    def plain(self) -> Iterator[Contender]:
        for function, call in {"launch": "cuLaunchKernel", "launch_ex": "cuLaunchKernelEx"}.items():
            y, worked = _sums()
            where = int(self.kernel.handle), GRID, BLOCK, self.address
            arguments = cu._library.address(call), *where, self.x.handle, y.handle, N
            yield from plain_c(function, *arguments, worked=worked, name=f"plain C, {call}")

    def peers(self) -> Iterator[Contender]:
        if driver := optional("cuda.bindings.driver"):
            yield from self._bindings(driver)
        if core := optional("cuda.core"):
            yield self._core(core)
        if cupy := optional("cupy"):
            yield self._cupy(cupy)

    def _bindings(self, driver: Any) -> Iterator[Contender]:
        """Its arguments are packed once, outside the loop, and its status is not looked at."""
        function, stream = driver.CUfunction(int(self.kernel.handle)), driver.CUstream(self.address)
        config = driver.CUlaunchConfig()
        config.gridDimX, config.gridDimY, config.gridDimZ = GRID, 1, 1
        config.blockDimX, config.blockDimY, config.blockDimZ = BLOCK, 1, 1
        config.hStream = stream
        for call, where in {
            "cuLaunchKernel": f"function, {GRID}, 1, 1, {BLOCK}, 1, 1, 0, stream",
            "cuLaunchKernelEx": "config, function",
        }.items():
            y, worked = _sums()
            pointers = ctypes.c_uint64(self.x.handle), ctypes.c_uint64(y.handle)
            values: list[Any] = [ctypes.c_float(1), *pointers, ctypes.c_int(N)]
            packed = (ctypes.c_void_p * 4)(*map(ctypes.addressof, values))
            run = loop(
                f"launch({where}, parameters, 0)",
                launch=getattr(driver, call),
                function=function,
                stream=stream,
                config=config,
                parameters=ctypes.addressof(packed),
                kept=(values, packed),
            )
            yield Contender(f"cuda.bindings, {call}", run, worked)

    def _core(self, core: Any) -> Contender:
        y, worked = _sums()
        run = loop(
            "launch(stream, config, kernel, a, x, y, n)",
            launch=core.launch,
            stream=core_stream(self.address),
            config=core.LaunchConfig(grid=GRID, block=BLOCK),
            kernel=core.ObjectCode.from_cubin(self.program.image).get_kernel("saxpy"),
            a=np.float32(1),
            x=self.x.handle,
            y=y.handle,
            n=np.int32(N),
        )
        return Contender("cuda.core", run, worked)

    def _cupy(self, cupy: Any) -> Contender:
        self.scope.enter_context(cupy_stream(self.address))
        x, y = cupy.asarray(np.ones(N, "float32")), cupy.asarray(np.zeros(N, "float32"))
        statement = f"kernel(({GRID},), ({BLOCK},), (a, x, y, n))"
        kernel = cupy.RawKernel(SAXPY, "saxpy")
        run = loop(statement, kernel=kernel, a=np.float32(1), x=x, y=y, n=np.int32(N))
        return Contender("CuPy", run, lambda calls: bool((y.get() == calls).all()))


def _sums() -> tuple[cudajit.Buffer, Callable[[int], bool]]:
    y = cudajit.zeros(N, "float32")
    return y, lambda calls: bool((y.to_numpy() == calls).all())


def with_peers(rounds: int) -> Report:
    races = {}
    for title, stream in (("a stream", cudajit.Stream(non_blocking=True)), ("the default", None)):
        field = Field(stream)
        races[title] = field.race(rounds, field.ours(), field.plain(), field.peers())
    own, default = races.values()
    prepared, inline = "cudajit, prepared", "cudajit, inline"
    results = [
        compare("prepared launch", own, prepared, PLAIN_C, 1.07),
        compare("prepared launch", own, prepared, PEERS, 1),
        compare(_CHANGING, own, "cudajit, changing", PLAIN_C),
        compare("`kernel[grid, block](...)`", default, inline, PEERS, 1),
        compare("`kernel[grid, block, stream](...)`", own, inline, PEERS, 1),
    ]
    return Report(results, {"launch on a stream": own, "launch on the default stream": default})


def unaccelerated(rounds: int) -> Report:
    """For a process that has CUDAJIT_NO_SPEEDUPS set."""
    field = Field(cudajit.Stream(non_blocking=True))
    samples = field.race(rounds, field.ours(), field.plain())
    work = "prepared launch, no accelerator"
    results = [
        compare(work, samples, "cudajit, prepared", PLAIN_C),
        compare(_CHANGING, samples, "cudajit, changing", PLAIN_C),
    ]
    return Report(results, {work: samples})


def memory_growth(rounds: int) -> Report:
    """For a new process, which has no freed memory that could hide the growth."""
    field, (y, worked) = Field(cudajit.Stream()), _sums()
    launch = field.kernel[GRID, BLOCK, field.stream]
    run = loop("launch(1.0, x, y, n)", launch=launch, x=field.x, y=y, n=N)
    run(1)
    before = _resident_bytes()
    run(1_000_000)
    grown = (_resident_bytes() - before) / 1e6
    if not worked(1_000_001):
        raise WrongResultError("not all of a million launches ran")
    work = "memory growth in a million launches, unsynchronized"
    return Report([Result(work, f"{grown:.1f} MB", "", "", "under 10 MB", grown < 10)], {})


def _resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
