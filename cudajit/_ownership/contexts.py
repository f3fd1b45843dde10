"""Making calls in a context, which stays alive meanwhile, and noticing when it is gone."""

from __future__ import annotations

import enum
import os
from collections import deque
from collections.abc import Callable
from typing import Any, TypeVar

from cudajit._bindings import bare, check
from cudajit._ownership.shares import Holder
from cudajit_bindings import ClosedError, CudaError
from cudajit_bindings import driver as cu

T = TypeVar("T")


class Origin(enum.StrEnum):
    PRIMARY = enum.auto()
    CREATED = enum.auto()  # by us, and so ours to destroy
    BORROWED = enum.auto()


class ContextState(Holder):
    """One context. Every call in it holds its `share`, and nothing else may."""

    # The C reads these.
    __slots__ = (
        "__dict__", "address", "device", "has_ended", "has_pools", "id", "join_events",
        "lasting_streams", "live", "process",
    )  # fmt: skip

    def __init__(self, handle: cu.CUcontext, device: int, origin: Origin) -> None:
        super().__init__(object())
        self.handle, self.address, self.device, self.origin = handle, int(handle), device, origin
        self.id, self.process = id_of(handle), os.getpid()
        self.has_ended = False  # closed, and past the last call that was being made in it
        self.has_pools = bool(
            cu.cuDeviceGetAttribute(cu.CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, device)
        )
        # The modules above this one fill these.
        self.live: dict[Any, None] = {}  # the resources that have not been freed
        self.queues: set[Any] = set()
        self.marked: set[Any] = set()  # the queues that are waiting for a mark to pass
        self.lasting_streams: dict[int, Any] = {}  # by address: those that are never destroyed
        self.recent_streams: deque[Any] = deque(maxlen=32)  # borrowed, and likely to come again
        # Kept apart, since a thread may wait for a mark's event just after it was given back, and
        # an event that joins two streams may be recorded in a capture.
        self.mark_events: list[int] = []
        self.join_events: list[int] = []

    def check(self) -> None:
        if self.closed:
            raise ClosedError(f"this context cannot be used: {self.closed}")

    def end(self, reason: str) -> None:
        """Close it and all that is in it, and free nothing."""
        self.has_ended, self.live = True, {}
        self.closed, self.share = self.closed or reason, None

    def forget_work(self) -> None:
        """Let go of the operands of all its work, which has ended with it."""
        for queue in self.queues.copy():
            queue.drop_all()
        for table in self.queues, self.marked, self.lasting_streams, self.recent_streams:
            table.clear()

    def exists(self) -> bool:
        """Say whether it is open. Other code may have ended it, so the driver is asked too."""
        share = self.share
        try:
            if share is not None and self.is_gone():
                self._end_as_gone()
        finally:
            del share  # or a traceback would hold it
        return not self.closed

    def _end_as_gone(self) -> None:
        self.end("its context was reset or destroyed by other code")
        self.forget_work()

    def is_gone(self) -> bool:
        """Ask the driver whether it has ended. After a reset, only its id differs."""
        try:
            return cu.cuCtxGetId(self.address) != self.id
        except CudaError as error:
            return says_no_context(error.status)

    def holding(self, function: Callable[..., T], *arguments: Any) -> T:
        """Make a call during which the context stays alive."""
        share = self.share
        try:
            if share is None:
                self.check()
            elif self.is_gone():
                self._end_as_gone()
                self.check()
            return function(*arguments)
        finally:
            del share

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        """Call a function in this context, and leave the thread's own context as it was."""
        result: T = self.holding(call_within, self.address, function, *arguments)
        return result

    def call_relaxed(self, function: Callable[..., T], *arguments: Any) -> T:
        """Like `call`, and harmless to a graph that is being captured."""
        result: T = self.holding(call_within, self.address, relaxed, function, *arguments)
        return result

    def spare_event(self, spares: list[int]) -> int:
        """Return one of its `mark_events` or `join_events`, which the caller gives back."""
        try:
            if spares:
                return spares.pop()
        except IndexError:  # another thread took the last
            pass
        return int(self.call(cu.cuEventCreate, cu.CU_EVENT_DISABLE_TIMING))


def says_no_context(status: int) -> bool:
    # Not a constant, which would make the whole enum of statuses during the import.
    return status in (cu.CUDA_ERROR_CONTEXT_IS_DESTROYED, cu.CUDA_ERROR_INVALID_CONTEXT)


def id_of(handle: cu.CUcontext) -> int:
    try:
        return cu.cuCtxGetId(handle)
    except CudaError as error:
        if error.status != cu.CUDA_ERROR_CONTEXT_IS_DESTROYED:
            raise
        raise ClosedError("this context cannot be used: it was destroyed or reset") from error


# The next two use bare functions, since Python delivers a Ctrl-C only after a C function has run.
# So the first call of the `try` is always made, and that of the `finally` too.


def call_within(context: int, function: Callable[..., T], *arguments: Any) -> T:
    """Call a function while a context is current. The caller keeps that context alive."""
    if int(cu.cuCtxGetCurrent()) == context:
        return function(*arguments)
    push, pop, failure = bare.cuCtxPushCurrent, bare.cuCtxPopCurrent, 0
    popped = cu.ffi.new("CUcontext *")
    try:
        check(failure := push(context), "cuCtxPushCurrent")
        return function(*arguments)
    finally:
        if not failure:
            pop(popped)


def relaxed(function: Callable[..., T], *arguments: Any) -> T:
    """Make a call that would otherwise fail, and ruin the graph, while a stream is captured."""
    exchange, failure = bare.cuThreadExchangeStreamCaptureMode, 0
    mode = cu.ffi.new("CUstreamCaptureMode *", cu.CU_STREAM_CAPTURE_MODE_RELAXED)
    try:
        failure = exchange(mode)  # then the call will fail as well, and its error says more
        return function(*arguments)
    finally:
        if not failure:
            exchange(mode)
