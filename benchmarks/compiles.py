"""Compiling: beside bare NVRTC, from the cache, and on many cores. None of it needs a GPU."""

from __future__ import annotations

import itertools
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import cudajit
from benchmarks.host import in_new_process
from benchmarks.results import Report, compare
from benchmarks.sources import CUB_SUM, SAXPY
from benchmarks.timing import Contender, Samples, WrongResultError, loop, race
from cudajit_bindings import nvrtc

ARCH = "sm_90"
_VARIANTS = 24
_COLD_SOURCES = {
    "cold `compile` of saxpy, with signatures": SAXPY,
    "the same, inside an include guard": f"#ifndef GUARD\n#define GUARD\n{SAXPY}#endif\n",
    "the same, with an error in it": SAXPY.replace("x[i]", "saxpy_input[i]"),
}


def cold(rounds: int) -> Report:
    """Each source is new, so `compile` also pays for missing its cache and for filling it."""
    races = {work: _race_bare(source, rounds) for work, source in _COLD_SOURCES.items()}
    results = [compare(work, it, "cudajit", ("bare",), 1.2) for work, it in races.items()]
    return Report(results, races)


def _race_bare(source: str, rounds: int) -> Samples:
    names = (f"saxpy{number}" for number in itertools.count())
    outcomes: list[bytes] = []  # images, or the logs of failures

    def ours(name: str) -> bytes:
        program = cudajit.compile(source.replace("saxpy", name), arch=ARCH)
        return program.image if program.signature(name) else b""

    def bare(name: str) -> bytes:
        program = nvrtc.nvrtcCreateProgram(source.replace("saxpy", name), "kernel.cu")
        try:
            nvrtc.nvrtcCompileProgram(program, [f"-arch={ARCH}"])
            return nvrtc.nvrtcGetCUBIN(program)
        finally:
            nvrtc.nvrtcDestroyProgram(program)

    def attempt(build: Callable[[str], bytes]) -> None:
        try:
            outcomes.append(build(next(names)))
        except cudajit.CompileError as error:
            outcomes.append(error.log.encode())

    def worked(calls: int) -> bool:
        mark = b"is undefined" if "saxpy_input" in source else b".text.saxpy"
        return len(set(outcomes)) == 2 * calls and all(mark in each for each in outcomes)

    contenders = [
        Contender(name, loop("attempt(build)", attempt=attempt, build=build), worked)
        for name, build in (("cudajit", ours), ("bare NVRTC", bare))
    ]
    return race(contenders, calls=1, rounds=max(rounds // 3, 3))


def cached(rounds: int) -> Report:
    code = f"import cudajit; found = cudajit.compile({CUB_SUM!r}, arch={ARCH!r}).signature('sum')"
    with tempfile.TemporaryDirectory() as scratch:

        def contender(name: str, caches: Iterator[object]) -> Contender:
            return in_new_process(
                name,
                code,
                lambda: {
                    "PYTHONPYCACHEPREFIX": str(Path(scratch, "bytecode")),
                    "CUDAJIT_CACHE_DIR": str(Path(scratch, str(next(caches)))),
                },
            )

        both = contender("cached", itertools.repeat("kept")), contender("cold", itertools.count())
        samples = race(both, calls=1, rounds=3)
    work = "cached `compile` of a CUB kernel in a new process, with imports"
    result = compare(work, samples, "cached", ("cold",), 1 / 20, speedup=True)
    return Report([result], {work: samples})


def many(rounds: int) -> Report:
    """One long turn each, so the ratio has no spread."""
    variants: list[dict[str, Any]] = [
        {"source": CUB_SUM.replace("256", str(32 * warps)), "arch": ARCH, "cache": False}
        for warps in range(1, _VARIANTS + 1)
    ]
    start = time.perf_counter()
    at_once = cudajit.compile_many(variants)
    middle = time.perf_counter()
    in_turn = [cudajit.compile(**variant).image for variant in variants]
    samples = {"cudajit": [middle - start] * 2, "in turn": [time.perf_counter() - middle] * 2}
    if [getattr(program, "image", None) for program in at_once] != in_turn:
        raise WrongResultError("compile_many gave other images than compile")
    cores = len(os.sched_getaffinity(0))
    work = f"`compile_many` of {_VARIANTS} CUB variants, on {cores} cores"
    target = 1 / 6 if cores >= 16 else None
    return Report([compare(work, samples, "cudajit", ("in",), target, speedup=True)], {})
