"""Find and run the programs of NVIDIA's toolkit."""

from __future__ import annotations

import contextlib
import glob
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence

from cudajit._compiler import headers, source
from cudajit_bindings import Error


class ToolNotFoundError(Error):
    """A program, such as nvcc, is missing. The message says how to install it."""

    __module__ = "cudajit"


def find(name: str) -> str:
    """Search wheels, conda, CUDA_HOME, PATH and the usual folders, unless a variable names it."""
    variable = variable_for(name)
    if chosen := os.environ.get(variable):
        if path := shutil.which(chosen):
            return os.path.abspath(path)
        raise ToolNotFoundError(f"{variable} names {chosen}, which is not a program that can run")
    for folder in _folders():
        if path := shutil.which(name, path=folder):
            return os.path.abspath(path)
    raise ToolNotFoundError(
        f"cannot find {name} in wheels, conda, CUDA_HOME, PATH or /usr/local/cuda. Install it "
        f"with: pip install 'cudajit[nvcc]'. To use a particular file, set {variable} to its path."
    )


def variable_for(name: str) -> str:
    """Return the environment variable that chooses a program's file."""
    return f"CUDAJIT_{name.upper()}"


def _folders() -> Iterator[str]:
    for entry in sys.path:
        pattern = os.path.join(glob.escape(os.path.abspath(entry)), "nvidia", "cu[0-9][0-9]", "bin")
        yield from sorted(glob.glob(pattern), reverse=True)
    yield from (os.path.join(root, "bin") for root in headers.named_roots())
    yield from filter(None, os.get_exec_path())
    yield from (os.path.join(root, "bin") for root in headers.usual_roots())


def run(command: Sequence[str], scratch: str | None = None) -> subprocess.CompletedProcess[str]:
    """Run a program, with its temporary files in `scratch`. An exception stops it at once."""
    environment = {**os.environ, "LC_ALL": "C"}  # we read its messages
    environment |= {"TMPDIR": scratch} if scratch else {}
    try:
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=environment,
        )
    except OSError as error:
        raise ToolNotFoundError(f"cannot run {command[0]}: {error.strerror}") from None
    try:
        output, errors = process.communicate()
    except BaseException:
        if sys.platform == "linux" and process.poll() is None:
            _kill_with_children(process.pid)
        process.kill()
        process.communicate()  # the pipes end when the last child does, and can write no more files
        raise
    texts = source.decode(output), source.decode(errors)
    return subprocess.CompletedProcess(command, process.returncode, *texts)


def _kill_with_children(pid: int) -> None:
    """They share our process group, so that a terminal's signals reach them from any thread."""
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGSTOP)  # so that it starts no more
        for path in glob.glob("/proc/[0-9]*/status"):
            with contextlib.suppress(OSError):
                if b"\nPPid:\t%d\n" % pid in source.read(path):
                    _kill_with_children(int(path.split("/")[2]))
        os.kill(pid, signal.SIGKILL)
