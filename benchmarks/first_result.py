"""A whole small program in a new process, with its kernel in the cache."""

from __future__ import annotations

import tempfile
from pathlib import Path

from benchmarks.host import in_new_process
from benchmarks.results import Report, compare
from benchmarks.rivals import optional
from benchmarks.sources import SAXPY
from benchmarks.timing import race

_PROGRAM = f"""
import numpy as np
source = {SAXPY!r}
x, y = np.arange(1000, dtype="float32"), np.ones(1000, dtype="float32")
%s
found = (result == 2 * x + y).all()
"""
_CUDAJIT = """
import cudajit
saxpy = cudajit.compile(source)["saxpy"]
out = cudajit.to_device(y)
saxpy[4, 256](2.0, cudajit.to_device(x), out, 1000)
result = out.to_numpy()
"""
_CUPY = """
import cupy
saxpy = cupy.RawKernel(source, "saxpy")
out = cupy.asarray(y)
saxpy((4,), (256,), (np.float32(2), cupy.asarray(x), out, np.int32(1000)))
result = out.get()
"""


def cached_kernel(rounds: int) -> Report:
    """The round that warms up fills both caches of kernels, and the one of bytecode."""
    steps = {"cudajit": _CUDAJIT} | ({"CuPy": _CUPY} if optional("cupy") else {})
    with tempfile.TemporaryDirectory() as scratch:
        variables = "PYTHONPYCACHEPREFIX", "CUDAJIT_CACHE_DIR", "CUPY_CACHE_DIR"
        caches = {name: str(Path(scratch, name)) for name in variables}
        contenders = [
            in_new_process(name, _PROGRAM % each, lambda: caches) for name, each in steps.items()
        ]
        samples = race(contenders, calls=1, rounds=max(rounds // 16, 3))
    work = "a new process, to the first result of a cached kernel"
    return Report([compare(work, samples, "cudajit", ("CuPy",), 0.7)], {work: samples})
