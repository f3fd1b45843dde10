"""Recording events and waiting for them, inside captures and out."""

from __future__ import annotations

import contextlib
import functools
import weakref
from collections.abc import Callable

from cudajit._ownership.captures import Capture
from cudajit._ownership.contexts import ContextState, relaxed
from cudajit._ownership.queues import Batch, Queue
from cudajit._ownership.resources import Claim, Kind, Resource
from cudajit._ownership.streams import FINISHED, StreamClaim
from cudajit_bindings import ClosedError, CudaError
from cudajit_bindings import driver as cu

_EVENT = Kind("event", "cuEventDestroy")


class EventClaim(Claim):
    """A claim on an event."""

    __slots__ = ("capture", "flags")

    def __init__(self, context: ContextState, address: int, flags: int) -> None:
        resource = Resource(_EVENT, address, context)
        super().__init__(resource, resource.own())
        self.flags = flags
        self.capture: weakref.ref[Batch] | None = None  # the one in which it was last recorded

    def unless_finished(self, action: Callable[[], object]) -> object:
        """Return what the action does, or True for a delimited event that is known to be over."""
        try:
            return self.closed == FINISHED or action()
        except ClosedError:  # another thread may have synchronized its stream just now
            if self.closed != FINISHED:
                raise
            return True

    def ask(self, question: Callable[[int], object]) -> object:
        return self.unless_finished(lambda: self.call(question, self.resource.address))

    def record(self, stream: StreamClaim, external: bool) -> None:
        queue = stream.queue
        flags = cu.CU_EVENT_RECORD_EXTERNAL if external else cu.CU_EVENT_RECORD_DEFAULT
        arguments = cu.cuEventRecordWithFlags, self.resource.address, queue.address, flags
        self.capture = weakref.ref(capture) if (capture := queue.capture) and not external else None
        try:
            stream.submit(queue.call, arguments, (self,) if external else (), (), (self,))
        except CudaError as error:
            if self.resource.context is not queue.context:
                error.add_note("An event is recorded only on a stream of its own context.")
            _explain_external(error, external)
            raise


def _explain_external(error: CudaError, external: bool) -> None:
    if external and error.status == cu.CUDA_ERROR_ILLEGAL_STATE:
        error.add_note("external=True is only for a stream that is being captured.")


def hold_up(stream: StreamClaim, event: Claim, external: bool) -> None:
    """Make a stream's later work wait for one of our events."""
    assert isinstance(event, EventClaim)
    wait = functools.partial(wait_for, stream, event.resource.address, external, (event,))
    capture = event.capture() if event.capture and not external else None
    if isinstance(capture, Capture) and not capture.is_over and not stream.queue.capture:
        # Waiting for an event of a capture makes the stream part of that capture.
        wait = functools.partial(stream.join, capture, wait)
    event.unless_finished(wait)


def create(
    context: ContextState, *, timing: bool, blocking_sync: bool, interprocess: bool
) -> EventClaim:
    flags = (
        (0 if timing else cu.CU_EVENT_DISABLE_TIMING)
        | (cu.CU_EVENT_BLOCKING_SYNC if blocking_sync else 0)
        | (cu.CU_EVENT_INTERPROCESS if interprocess else 0)
    )
    return EventClaim(context, int(context.call(cu.cuEventCreate, flags)), flags)


def adopt(stream: StreamClaim, event: EventClaim) -> None:
    """Let a stream own a delimited event."""
    queue = stream.queue
    queue.delimited.recorded += 1
    if not queue.capture:  # there, synchronizing the stream would say nothing about it
        queue.delimited.add(event)
        if queue.is_retired:  # another thread has closed the stream meanwhile
            queue.delimited.newest.clear()


def wait_for(
    stream: StreamClaim, event: int, external: bool, claims: tuple[Claim, ...] = ()
) -> None:
    flags = cu.CU_EVENT_WAIT_EXTERNAL if external else cu.CU_EVENT_WAIT_DEFAULT
    arguments = cu.cuStreamWaitEvent, stream.queue.address, event, flags
    kept = claims if external else ()  # a graph waits for an outside event at each launch
    try:
        stream.submit(stream.queue.call, arguments, kept, (), claims)
    except CudaError as error:
        _explain_external(error, external)
        raise


def wait_for_stream(stream: StreamClaim, other: StreamClaim, external: bool = False) -> None:
    event = create(other.queue.context, timing=False, blocking_sync=False, interprocess=False)
    event.record(other, external=False)
    hold_up(stream, event, external)


def count(queue: Queue) -> tuple[int, int, int]:
    """Count a stream's delimited events: ever recorded, not yet destroyed, and not yet reached."""
    unreleased, query = queue.delimited.unreleased(), functools.partial(relaxed, cu.cuEventQuery)
    unfinished = 0
    for event in unreleased:
        with contextlib.suppress(ClosedError):  # another thread has just released it
            unfinished += not event.call(query, event.resource.address)
    return queue.delimited.recorded, len(unreleased), unfinished
