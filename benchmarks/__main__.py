"""Measures cudajit beside plain C and its peers, and says which targets hold."""

from __future__ import annotations

import argparse
import json
import os
import platform
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterator
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

import cudajit
from benchmarks import arrays, calls, compiles, first_result, host, launches, runtime_calls
from benchmarks.results import Report, Result, details, summary
from cudajit_bindings import driver as cu
from cudajit_bindings import nvrtc
from cudajit_bindings._runtime import speedups


class Benchmark(NamedTuple):
    run: Callable[[int], Report]
    needs_gpu: bool = True
    own_process: dict[str, str] | None = None
    """The environment's changes, if it needs a process of its own."""


BENCHMARKS = {
    "launch": Benchmark(launches.with_peers),
    "arrays": Benchmark(arrays.in_side_streams),
    "cffi": Benchmark(launches.unaccelerated, own_process={"CUDAJIT_NO_SPEEDUPS": "1"}),
    "calls": Benchmark(calls.small_calls),
    "runtime": Benchmark(runtime_calls.small_calls),
    "copy": Benchmark(calls.large_copy),
    "memory": Benchmark(launches.memory_growth, own_process={}),
    "empty": Benchmark(host.empty_call, needs_gpu=False),
    "import": Benchmark(host.imports, needs_gpu=False),
    "first": Benchmark(first_result.cached_kernel),
    "compile": Benchmark(compiles.cold, needs_gpu=False),
    "cache": Benchmark(compiles.cached, needs_gpu=False),
    "many": Benchmark(compiles.many, needs_gpu=False),
}


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(BENCHMARKS)}; by default, all")
    parser.add_argument("--rounds", type=int, default=120, help="batches for each contender")
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in BENCHMARKS]:
        parser.error(f"there is no benchmark {unknown[0]!r}; choose from {', '.join(BENCHMARKS)}")
    if options.rounds < 2:
        parser.error("a spread takes at least 2 rounds")
    return options


def _gpu() -> str | None:
    try:
        cu.cuInit(0)
        return cu.cuDeviceGetName(cu.cuDeviceGet(0))
    except cudajit.Error as error:
        reason = str(error).partition("\n")[0].removesuffix(" Tried:")
        print(f"note: the rows that need a GPU are left out: {reason}", file=sys.stderr)
        return None


def _machine(gpu: str | None) -> Iterator[str]:
    lines = Path("/proc/cpuinfo").read_text().splitlines() if sys.platform == "linux" else []
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    yield next(models, platform.machine())
    if gpu:
        yield "{} with a driver for CUDA {}.{}".format(gpu, *cu._library.version() or "??")
    yield "NVRTC {}.{}".format(*nvrtc.nvrtcVersion())
    yield f"Python {platform.python_version()}"
    peers = "cuda-bindings", "cuda-core", "cupy-cuda12x", "cupy-cuda13x", "torch", "triton"
    for name in "cffi", *peers:
        if found := next(iter(metadata.distributions(name=name)), None):
            yield f"{name} {found.version}"


def _run(name: str, rounds: int) -> Report:
    benchmark = BENCHMARKS[name]
    if benchmark.own_process is None:
        return benchmark.run(rounds)
    command = [sys.executable, "-m", "benchmarks", name, f"--rounds={rounds}", "--child"]
    output = subprocess.check_output(command, env=os.environ | benchmark.own_process)
    results, races = json.loads(output)
    return Report([Result(*each) for each in results], races)


def main() -> int:
    """Fails if a benchmark does. A missed target only shows in the table, as timing is noisy."""
    options = _arguments()
    if options.child:
        print(json.dumps(BENCHMARKS[options.names[0]].run(options.rounds)))
        return 0
    results: list[Result] = []
    failed = []
    with tempfile.TemporaryDirectory() as cache:
        # NVRTC and the driver have a cache too, which would make a cold compile warm.
        os.environ.update(CUDAJIT_CACHE_DIR=cache, CUPY_CACHE_DIR=cache, CUDA_CACHE_DISABLE="1")
        gpu = _gpu()
        for name in options.names or BENCHMARKS:
            if BENCHMARKS[name].needs_gpu and not gpu:
                continue
            try:
                report = _run(name, options.rounds)
            except Exception:
                traceback.print_exc()
                failed.append(name)
                continue
            results += report.results
            for line in details(report.races):
                print(line, flush=True)
    print("", *summary(results), "", sep="\n")
    print(f"{', '.join(_machine(gpu))}.\nCalls went through {speedups.describe()}.")
    if failed:
        print(f"error: these benchmarks failed: {', '.join(failed)}", file=sys.stderr)
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
