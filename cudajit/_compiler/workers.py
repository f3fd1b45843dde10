"""Worker processes that import cudajit alone.

Those of `multiprocessing` either fork, after which CUDA and threads are unusable, or import the
main script, which runs it again unless it has a ``__main__`` guard.
"""

from __future__ import annotations

import contextlib
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import Any, TypeVar

_T = TypeVar("_T")
# The path is set first, since `python -c` starts it with the working folder, which may hold a
# signal.py of the user's. Ctrl-C is for the parent, which then stops the workers.
_MAIN = f"""\
import sys
sys.path[:] = sys.argv[1:]
import signal
signal.signal(signal.SIGINT, signal.SIG_IGN)
from {__name__} import serve
serve()"""
_MARK = b"cudajit: an answer follows\n"


class Workers(Executor):
    """Each thread owns a process, and waits for its answers. A crash fails only one call."""

    def __init__(self, count: int, environment: Mapping[str, str], *, runs_tools: bool) -> None:
        """`runs_tools` says that the calls may start programs and make temporary files."""
        self._threads = ThreadPoolExecutor(count, "cudajit-worker")
        self._environment = {**os.environ, **environment}
        # A worker that is stopped while it removes its files leaves some, so we remove them all.
        self._scratch = tempfile.TemporaryDirectory(prefix="cudajit-") if runs_tools else None
        if self._scratch:
            self._environment["TMPDIR"] = self._scratch.name
        self._by_thread: dict[int, subprocess.Popen[bytes]] = {}
        self._starting = threading.Lock()
        self._is_stopped = False

    def submit(self, function: Callable[..., _T], /, *args: Any, **kwargs: Any) -> Future[_T]:
        return self._threads.submit(self._call, pickle.dumps((function, args, kwargs)))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Stop at once, whatever is unfinished."""
        self._is_stopped = True
        self._threads.shutdown(wait=False, cancel_futures=True)
        with self._starting:
            processes = list(self._by_thread.values())
        for process in processes:
            process.terminate()
        # A worker needs time to stop its tool. One inside NVRTC would not notice the signal.
        deadline = time.monotonic() + (5 if self._scratch else 0)
        for process in processes:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(max(deadline - time.monotonic(), 0))
            process.kill()
        self._threads.shutdown()
        for process in processes:
            _close(process)
        if self._scratch:
            self._scratch.cleanup()

    def _call(self, call: bytes) -> Any:
        process = self._process()
        assert process.stdin and process.stdout
        try:
            process.stdin.write(call)
            process.stdin.flush()
            # Python's start may print something, as from a sitecustomize.py.
            next((line for line in process.stdout if line.endswith(_MARK)), None)
            is_result, answer = pickle.load(process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            raise ChildProcessError(f"its worker process {_ending(_close(process))}") from None
        if is_result:
            return answer
        raise answer

    def _process(self) -> subprocess.Popen[bytes]:
        with self._starting:
            if self._is_stopped:
                raise ChildProcessError("the workers have been stopped")
            process = self._by_thread.get(threading.get_ident())
            if process is None or process.returncode is not None:
                process = self._by_thread[threading.get_ident()] = subprocess.Popen(
                    [sys.executable, "-c", _MAIN, *map(os.fspath, sys.path)],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    env=self._environment,
                )
            return process


def _close(process: subprocess.Popen[bytes]) -> int:
    for pipe in filter(None, (process.stdin, process.stdout)):
        with contextlib.suppress(OSError):
            pipe.close()
    return process.wait()


def _ending(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    return f"was ended by signal {-status} ({signal.strsignal(-status)})"


def serve() -> None:
    """Answer the calls on standard input, until it ends."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # so that a running nvcc is stopped
    answers = open(os.dup(1), "wb")  # noqa: SIM115
    os.dup2(2, 1)  # what a library prints must not get among the answers
    with contextlib.suppress(EOFError, BrokenPipeError), answers:
        while True:
            function, args, kwargs = pickle.load(sys.stdin.buffer)
            try:
                answer = pickle.dumps((True, function(*args, **kwargs)))
            except Exception as error:
                answer = pickle.dumps((False, error))
            answers.write(_MARK + answer)
            answers.flush()
