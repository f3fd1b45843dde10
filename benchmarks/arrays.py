"""Launches with PyTorch's and CuPy's arrays, while a side stream is their current one."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

import cudajit
from benchmarks.launches import BLOCK, GRID, Field, N
from benchmarks.results import PLAIN_C, Report, compare
from benchmarks.rivals import optional
from benchmarks.sources import OTHER_PARAMETERS, SAXPY
from benchmarks.timing import Contender, Samples, loop

tl: Any = None  # triton.language, which Triton looks for among a kernel's globals

_ROWS = {  # the contender, its rivals and its target
    "two tensors on `CURRENT_STREAM`": ("current", PLAIN_C, 1.3),
    "two tensors on their own stream, by name": ("named", PLAIN_C, 1.3),
    "the same, inline, with PyTorch's stream object": ("inline", PLAIN_C, None),
    "two tensors whose stream must be joined": ("joined", PLAIN_C, 3),
    "inline on `CURRENT_STREAM`, three tensors, one of them fresh": ("fresh", ("Triton",), 0.6),
    "a struct of four fields by dict, two of them tensors": ("struct", PLAIN_C, 2),
    "two transposed tensors as `mdspan`s": ("mdspan", PLAIN_C, 2),
    "two columns through `strided`": ("strided", PLAIN_C, 2),
    "two CuPy arrays on `CURRENT_STREAM`": ("CuPy current", ("RawKernel",), 1),
    "two CuPy arrays on their own stream, by name": ("CuPy named", ("RawKernel",), 1),
}


def _summing(name: str, statement: str, x: Any, y: Any, **names: object) -> Contender:
    """`x` holds ones and `y` zeros, and each call adds the one to the other."""
    run = loop(statement, x=x, y=y, n=N, grid=GRID, block=BLOCK, **names)
    return Contender(name, run, lambda calls: bool((y == calls).all()))


def _with_output(x, y, out, n):  # type: ignore[no-untyped-def] # Triton reads annotations
    i = tl.program_id(0) * 256 + tl.arange(0, 256)
    total = tl.load(x + i, mask=i < n) + tl.load(y + i, mask=i < n)
    tl.store(y + i, total, mask=i < n)
    tl.store(out + i, total, mask=i < n)


def _tensors(torch: Any, side: Any, saxpy: cudajit.Kernel) -> Iterator[Contender]:
    global tl
    program, current = cudajit.compile(OTHER_PARAMETERS), cudajit.CURRENT_STREAM

    def pair(*shape: int) -> tuple[Any, Any]:
        return torch.ones(shape, device="cuda"), torch.zeros(shape, device="cuda")

    streams = {"current": current, "named": side, "joined": cudajit.Stream(non_blocking=True)}
    for name, stream in streams.items():
        yield _summing(name, "launch(1.0, x, y, n)", *pair(N), launch=saxpy[GRID, BLOCK, stream])
    inline = "kernel[grid, block, stream](1.0, x, y, n)"
    yield _summing("inline", inline, *pair(N), kernel=saxpy, stream=side)

    for name, kernel, arguments, arrays in (
        ("struct", "by_struct", "{'a': 1.0, 'x': x, 'y': y, 'n': n}", pair(N)),
        ("mdspan", "by_mdspan", "x, y", [it.T for it in pair(BLOCK, GRID)]),
        ("strided", "by_stride", "strided(x), strided(y), 2", [it[:, 0] for it in pair(N, 2)]),
    ):
        names = {"launch": program[kernel][GRID, BLOCK, current], "strided": cudajit.strided}
        yield _summing(name, f"launch({arguments})", *arrays, **names)

    fresh, empty = "kernel[{}](x, y, empty(x), n)", torch.empty_like
    ours = {"kernel": program["with_output"], "stream": current, "empty": empty}
    yield _summing("fresh", fresh.format("grid, block, stream"), *pair(N), **ours)
    if triton := optional("triton"):
        tl, theirs = optional("triton.language"), triton.jit(_with_output)
        yield _summing("Triton", fresh.format("(grid,)"), *pair(N), kernel=theirs, empty=empty)


def _cupy_arrays(cupy: Any, side: Any, saxpy: cudajit.Kernel) -> Iterator[Contender]:
    def pair() -> tuple[Any, Any]:
        return cupy.ones(N, "float32"), cupy.zeros(N, "float32")

    for name, stream in ("CuPy current", cudajit.CURRENT_STREAM), ("CuPy named", side):
        yield _summing(name, "launch(1.0, x, y, n)", *pair(), launch=saxpy[GRID, BLOCK, stream])
    numbers = {"a": np.float32(1), "count": np.int32(N)}
    raw = "kernel((grid,), (block,), (a, x, y, count))"
    yield _summing("RawKernel", raw, *pair(), kernel=cupy.RawKernel(SAXPY, "saxpy"), **numbers)


def in_side_streams(rounds: int) -> Report:
    races: dict[str, Samples] = {}
    if (torch := optional("torch")) and torch.cuda.is_available():
        with torch.cuda.stream(side := torch.cuda.Stream()):
            field = Field(cudajit.Stream.wrap(side))
            races["tensors"] = field.race(
                rounds, _tensors(torch, side, field.kernel), field.plain()
            )
    if cupy := optional("cupy"):
        with cupy.cuda.Stream(non_blocking=True) as side:
            field = Field(cudajit.Stream.wrap(side))
            races["CuPy arrays"] = field.race(rounds, _cupy_arrays(cupy, side, field.kernel))
    samples = {name: seconds for race in races.values() for name, seconds in race.items()}
    return Report([compare(work, samples, *row) for work, row in _ROWS.items()], races)
