"""What needs no GPU: importing, and the cost of a call that does next to nothing."""

from __future__ import annotations

import ctypes
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable

from benchmarks.results import PEERS, Report, compare
from benchmarks.rivals import optional, plain_c
from benchmarks.timing import Contender, loop, race
from cudajit_bindings import nvrtc

# These two need their libraries' types, as nearly all functions do.
_IMPORT = "from {} import driver, nvrtc; found = driver.cuLaunchKernel and nvrtc.nvrtcCreateProgram"


def in_new_process(name: str, code: str, settings: Callable[[], dict[str, str]]) -> Contender:
    """Times `code`, which leaves something true in `found`. Python's own start does not count."""
    script = f"from time import perf_counter as now; start = now()\n{code}\n"
    script += "print(now() - start, bool(found))"
    outcomes: list[str] = []

    def run(calls: int) -> float:
        environment = os.environ | settings()
        environment.pop("PYTHONDONTWRITEBYTECODE", None)
        output = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
        seconds, outcome = output.split()
        outcomes.append(outcome)
        return float(seconds)

    return Contender(name, run, lambda calls: outcomes == ["True"] * calls)


def imports(rounds: int) -> Report:
    packages = ["cudajit", *["cuda.bindings"] * bool(optional("cuda.bindings.driver"))]
    with tempfile.TemporaryDirectory() as bytecode:
        contenders = [
            in_new_process(name, _IMPORT.format(name), lambda: {"PYTHONPYCACHEPREFIX": bytecode})
            for name in packages
        ]
        samples = race(contenders, calls=1, rounds=max(rounds // 8, 3))
    work = "import of `driver` and `nvrtc`, with a function from each"
    return Report([compare(work, samples, "cudajit", PEERS, 0.3)], {work: samples})


def empty_call(rounds: int) -> Report:
    version, parts = nvrtc.nvrtcVersion(), (ctypes.c_int * 2)()
    arguments = nvrtc._library.address("nvrtcVersion"), ctypes.addressof(parts)
    contenders = [
        Contender(
            "cudajit",
            loop("call()", call=nvrtc.nvrtcVersion),
            lambda _: nvrtc.nvrtcVersion() == version,
        ),
        *plain_c("version", *arguments, worked=lambda _: tuple(parts) == version),
    ]
    if theirs := optional("cuda.bindings.nvrtc"):
        run = loop("call()", call=theirs.nvrtcVersion)
        contenders.append(Contender("cuda.bindings", run, lambda _: theirs.nvrtcVersion()[0] == 0))
    samples = race(contenders, calls=2000, rounds=rounds)
    work = "`nvrtcVersion`"
    return Report([compare(work, samples, "cudajit", PEERS)], {work: samples})
