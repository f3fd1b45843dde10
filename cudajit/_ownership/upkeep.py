"""Work on all queues at once: freeing what is done, making room, counting, and exiting."""

from __future__ import annotations

import atexit
import contextlib
import gc
import time
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from cudajit._ownership import registry
from cudajit._ownership.contexts import ContextState
from cudajit._ownership.queues import Queue
from cudajit._ownership.resources import postponed, release_postponed
from cudajit_bindings import Error, OutOfMemoryError
from cudajit_bindings import driver as cu

T = TypeVar("T")

CALLBACK = object()  # the operand of every host callback
_EXIT_PATIENCE = 10.0  # seconds


def tidy(context: ContextState) -> None:
    """Free whatever no unfinished work uses."""
    if context.marked:
        for queue in context.marked.copy():
            queue.poll()
    if postponed[True] or postponed[False]:
        release_postponed(may_wait=True)


def create(context: ContextState, function: Callable[..., T], *arguments: Any) -> T:
    """Make something that takes memory, in a context."""
    tidy(context)
    return with_room(lambda: context.call_relaxed(function, *arguments))


def with_room(function: Callable[..., T], *arguments: Any) -> T:
    """Make a call. If memory runs out, free what we can and try once more."""
    try:
        return function(*arguments)
    except OutOfMemoryError:
        pass
    gc.collect()
    for _ in range(2):  # the first round queues stream-ordered frees; the second waits for them
        for context in registry.open_states():
            with contextlib.suppress(Error):  # one context's fault must not stop the others
                for queue in context.queues.copy():
                    queue.finish()
                tidy(context)
    return function(*arguments)


class Stats(NamedTuple):
    """How much cudajit's classes own. Views and what is borrowed do not count."""

    streams: int
    buffers: int
    bytes: int
    events: int
    modules: int
    graphs: int


Stats.streams.__doc__ = "The number of live streams."
Stats.buffers.__doc__ = "The number of live buffers."
Stats.bytes.__doc__ = "The size of those buffers together."
Stats.events.__doc__ = "The number of live events."
Stats.modules.__doc__ = "The number of loaded modules."
Stats.graphs.__doc__ = "The number of live graphs."


def stats() -> Stats:
    """Count the live streams, buffers, bytes, events, modules and graphs, on all devices."""
    counts: Counter[str] = Counter()
    for context in registry.open_states():
        with contextlib.suppress(Error):  # counting must work after a fault too
            for queue in context.queues.copy():
                queue.sweep()
            tidy(context)
    for context in registry.open_states():
        for resource in list(context.live):
            if resource.kind.free:
                counts[resource.kind.name + "s"] += 1
                counts["bytes"] += resource.nbytes
    return Stats(*(counts[field] for field in Stats._fields))


Stats.__module__ = stats.__module__ = "cudajit"  # pickles hold these names, so they are public ones


@atexit.register
def _at_exit() -> None:
    try:
        deadline = time.monotonic() + _EXIT_PATIENCE
        for context in registry.open_states():
            for queue in context.queues.copy():
                with contextlib.suppress(Error):
                    _drain(queue, deadline)
    finally:
        registry.abandon_all("the interpreter is exiting", refuse=True)


def _drain(queue: Queue, deadline: float) -> None:
    """Let work end, since kernels print only when the host waits. One may never end, though."""
    # A callback that ran after Python had gone would crash.
    must_end = any(id(CALLBACK) in batch.operands for batch in queue.batches.copy())
    if event := queue.fence():
        while not queue.context.call_relaxed(cu.cuEventQuery, event):
            if time.monotonic() > deadline and not must_end:
                return
            time.sleep(0.001)
        queue.context.call_relaxed(cu.cuEventSynchronize, event)
