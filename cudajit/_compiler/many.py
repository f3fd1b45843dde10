"""`cudajit.compile_many`: compile variants side by side."""

from __future__ import annotations

import inspect
import os
import sys
import uuid
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor, Future, as_completed
from typing import Any, NamedTuple

from cudajit._bindings import library_of
from cudajit._compiler import building, compiling, directives, options
from cudajit._compiler.cache import entries
from cudajit._compiler.contents import Contents
from cudajit._compiler.program import Program, program_of
from cudajit._compiler.request import Request
from cudajit._compiler.workers import Workers
from cudajit_bindings import CompileError, nvrtc

Outcome = Program | CompileError


class _Job(NamedTuple):
    """A variant that our cache does not have."""

    request: Request
    cache: bool


def compile_many(
    variants: Iterable[Mapping[str, Any]],
    executor: Executor | None = None,
    *,
    workers: int | None = None,
) -> list[Program | CompileError]:
    """Compile variants side by side, and return a program or an error for each, in order.

    :param variants: For each, the arguments of `cudajit.compile`, such as
        ``{"source": text, "options": ["-DTILE=32"]}``.
    :param executor: Any `concurrent.futures.Executor`, such as Dask's ``client.get_executor()``.
        It is left running. By default, processes are started for this call. They need no
        ``__main__`` guard, and work from a notebook.
    :param workers: The most processes to start. By default, one for each core that we may use.
    :raises TypeError: Before anything is compiled, if `cudajit.compile` would refuse an
        argument's name or type.
    """
    _check(variants, executor, workers)
    prepared = [_prepared(variant, index) for index, variant in enumerate(variants)]
    outcomes = {index: it for index, it in enumerate(prepared) if not isinstance(it, _Job)}
    jobs = {index: it for index, it in enumerate(prepared) if isinstance(it, _Job)}
    if jobs and executor is not None:
        _run(jobs, outcomes, lambda job: _submit_to(executor, job))
    elif jobs:
        with _own_workers(jobs.values(), workers) as own:
            _run(
                jobs, outcomes, lambda job: own.submit(building.built, job.request, cache=job.cache)
            )
    return [outcomes[index] for index in range(len(prepared))]


def _check(variants: object, executor: object, workers: object) -> None:
    if isinstance(variants, Mapping | str):
        raise TypeError("variants must be a list of dicts, such as [{'source': text}]")
    if hasattr(executor, "get_executor"):
        raise TypeError("for a Dask client, pass executor=client.get_executor()")
    if executor is not None and not hasattr(executor, "submit"):
        raise TypeError(f"executor must be a concurrent.futures.Executor, not {executor!r}")
    if workers is not None and executor is not None:
        raise ValueError("give workers or an executor, not both")
    if workers is not None and not (isinstance(workers, int) and workers >= 1):
        raise ValueError(f"workers must be an int of 1 or more, not {workers!r}")


def _prepared(variant: Mapping[str, Any], index: int) -> Outcome | _Job:
    """Read files and settle the architecture here, so that a worker needs no GPU."""
    try:
        if not isinstance(variant, Mapping):
            raise TypeError(f"expected a dict, such as {{'source': text}}, not {variant!r:.40}")
        bound = inspect.signature(compiling.compile).bind(**variant)
        bound.apply_defaults()
        cache = bound.arguments.pop("cache")
        request = compiling.request_of(**bound.arguments)
    except TypeError as error:
        raise TypeError(f"variant {index}: {error}") from None
    except (OSError, ValueError) as error:
        return _as_compile_error(error, index)
    return (cache and building.cached(request)) or _Job(request, cache)


def _own_workers(jobs: Iterable[_Job], workers: int | None) -> Workers:
    compilers = {request.compiler.name for request, _ in jobs}
    environment = {}
    if "nvrtc" in compilers:  # a search in another process could end elsewhere
        environment["CUDAJIT_NVRTC_LIBRARY"] = library_of(nvrtc).path
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    return Workers(workers or cores or 1, environment, runs_tools="nvcc" in compilers)


def _run(
    jobs: dict[int, _Job], outcomes: dict[int, Outcome], submit: Callable[[_Job], Future[Contents]]
) -> None:
    """Add the outcome of each job to `outcomes`."""
    futures: dict[Future[Contents], int] = {}
    progress = _Progress(len(jobs) + len(outcomes))
    try:
        for index, job in jobs.items():
            try:
                futures[submit(job)] = index
            except RuntimeError as error:  # as from a pool that an earlier variant has broken
                outcomes[index] = _as_compile_error(error, index)
        progress.add(*outcomes.values())
        for future in as_completed(futures):
            index = futures[future]
            try:
                outcomes[index] = program_of(future.result())
            except Exception as error:
                outcomes[index] = _as_compile_error(error, index)
            progress.add(outcomes[index])
    finally:
        for future in futures:
            future.cancel()
        progress.end()


def _submit_to(executor: Executor, job: _Job) -> Future[Contents]:
    return executor.submit(_compile_elsewhere, *job, os.getcwd(), uuid.uuid4().hex)


def _compile_elsewhere(request: Request, cache: bool, folder: str, unique: str) -> Contents:
    """Compile in the user's executor, whose toolkit, working folder and cache may not be ours.

    Without `unique`, Dask could reuse the result of an earlier, equal call.
    """
    name = request.name
    request = request._replace(toolkit_dirs=request.compiler.toolkit_dirs())
    if folder != os.getcwd():
        request = _seen_from(folder, request)
    # Entries of the first release are passed over, since only a compile here could add their PTX.
    entry = entries.entry_path(request) if cache else None
    contents = (entries.load(entry) if entry else None) or building.built(request, cache=cache)
    return contents._replace(name=name)


def _seen_from(folder: str, request: Request) -> Request:
    """Make relative paths lead where they do for the caller, who works in `folder`."""
    given = tuple(options.seen_from(folder, option) for option in request.options)
    # The name gets into messages and the image, so it changes only if headers depend on it.
    names, has_macro = directives.sought_beside(request.source)
    name = os.path.join(folder, request.name) if names or has_macro else request.name
    return request._replace(name=name, options=given)


def _as_compile_error(error: Exception, index: int) -> CompileError:
    if isinstance(error, CompileError):
        return error
    failure = CompileError(f"cannot compile variant {index}: {type(error).__name__}: {error}")
    failure.__cause__ = error
    return failure


class _Progress:
    """A line that counts the outcomes, if a terminal is there to show it."""

    def __init__(self, total: int) -> None:
        self._total, self._done, self._failed = total, 0, 0
        self._is_shown = sys.stderr is not None and sys.stderr.isatty()

    def add(self, *outcomes: Outcome) -> None:
        self._done += len(outcomes)
        self._failed += sum(isinstance(outcome, CompileError) for outcome in outcomes)
        if self._is_shown:
            failed = f", {self._failed} failed" if self._failed else ""
            text = f"\rcompiling: {self._done} of {self._total} done{failed}"
            print(text, end="", file=sys.stderr, flush=True)

    def end(self) -> None:
        if self._is_shown:
            print(file=sys.stderr)
