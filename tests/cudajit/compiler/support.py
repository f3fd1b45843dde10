"""What the compiler's tests share. They run the real compilers, and need no driver."""

import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import cudajit
from cudajit_bindings import nvrtc

ROOT = Path(__file__).parents[3]
PROGRAMS = Path(__file__).with_name("programs")
SAXPY = """\
extern "C" __global__ void saxpy(float a, const float* x, float* y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}
"""
SAXPY_SIGNATURE = "saxpy(float, const float*, float*, int)"


def build(source, **arguments):
    return cudajit.compile(source, **{"arch": "sm_90", **arguments})


def signatures(program):
    return [str(program.signature(name)) for name in program]


def needs_nvrtc(*version):
    if nvrtc.nvrtcVersion() < version:
        pytest.skip(f"needs NVRTC {version}")


def start_python(code, *arguments, **environment):
    """Start a new interpreter that imports what this one does."""
    path = os.pathsep.join([str(ROOT), *sys.path])
    return subprocess.Popen(
        [sys.executable, "-c", code, *map(str, arguments)],
        env={**os.environ, "PYTHONPATH": path, **environment},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def output_of(process):
    output, errors = process.communicate(timeout=120)
    assert (process.returncode, errors) == (0, "")
    return output.strip()


def commands_naming(path):
    """The command lines of the running processes that have a path in theirs."""
    found = []
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            found.append(file.read_text(errors="replace"))
    return [command for command in found if str(path) in command]


@contextlib.contextmanager
def interruptible(code, *arguments, **environment):
    """Start Python as a terminal would, even from a background job, which ignores Ctrl-C."""
    start = "import os, signal; os.setsid(); signal.signal(2, signal.default_int_handler)\n"
    process = start_python(start + code, *arguments, **environment)
    try:
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()
