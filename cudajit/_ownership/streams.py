"""Streams, ours and borrowed, and the one way by which work is queued on them."""

from __future__ import annotations

import functools
import threading
import weakref
from collections.abc import Callable, Collection, Sequence
from typing import Any, TypeVar

from cudajit._ownership import registry, upkeep
from cudajit._ownership.captures import Capture
from cudajit._ownership.contexts import ContextState
from cudajit._ownership.queues import LEGACY, PER_THREAD, Foreign, Queue, settle
from cudajit._ownership.resources import Claim, Kind, Resource, queuing
from cudajit._ownership.shares import thread
from cudajit_bindings import driver as cu

T = TypeVar("T")

FINISHED = "it has finished, and was released"

_STREAM = Kind("stream", "cuStreamDestroy")
_USE = Kind("stream")

# One use for each handle, however it is spelt, so that a capture sees all its operands.
known: dict[object, weakref.ref[StreamUse]] = {}


class Lender:
    """Keeps a borrowed stream's `owner`, which is the other library's object, alive.

    `is_open` asks whether that library has not closed it. For a transient stream a lender is also
    the share of a claim, and then its `use` is a share of the `StreamUse`.
    """

    def __init__(self, owner: object, is_open: Callable[[], bool], use: object = None) -> None:
        self.owner, self.is_open, self.use = owner, is_open, use


class StreamUse(Resource):
    """The right to queue work on a stream. Its `parent` keeps the handle good.

    The two differ because the handle must outlive the last use: that is when the final mark is
    recorded, and memory that was allocated on the stream is freed on it later still.
    """

    __slots__ = ("__weakref__", "queue", "share")
    share: Callable[[], object]

    def __init__(self, queue: Queue, parent: object) -> None:
        super().__init__(_USE, queue.address, queue.context, parent=parent)
        self.queue = queue

    def begin(self, key: object) -> StreamClaim:
        share = self.own()
        self.share = weakref.ref(share)
        known[key] = weakref.ref(self, functools.partial(known.pop, key))
        return StreamClaim(self, share)

    def free(self) -> None:
        queue = self.queue
        queue.mark()
        if isinstance(self.parent, Lender) and (last := queue.seal()):
            last.extras.append(self.parent)  # its owner lives until our work has ended
        queue.is_retired = True
        queue.delimited.newest.clear()
        queue.poll()
        del self.context.live[self]


class StreamClaim(Claim):
    """A claim on the use of a stream."""

    __slots__ = ("is_borrowed", "queue")
    resource: StreamUse

    def __init__(self, use: StreamUse, share: object, is_borrowed: bool = False) -> None:
        super().__init__(use, share)
        self.queue, self.is_borrowed = use.queue, is_borrowed

    def submit(
        self,
        function: Callable[..., T],
        arguments: Sequence[Any],
        kept: Sequence[Claim] = (),
        foreign: Sequence[Foreign] = (),
        used: Sequence[Claim] = (),
    ) -> T:
        """Queue work by ``function(*arguments)``, which sees to the context itself.

        What is `kept` or `foreign` lives until the work has ended, and what is `used` until the
        call returns. One of them that is closed is a `ClosedError`, and nothing is queued.
        """
        queue, context, was_queuing = self.queue, self.queue.context, thread.is_queuing
        shares, contexts = [], [context.share]
        try:
            thread.is_queuing = True
            # Python may leave a loop's last jump outside the `try` if the body ends in an `if`.
            for claim in (*kept, *used, self):
                if claim.resource.context is not context:
                    contexts.append(claim.resource.context.share)
                shares.append(claim.hold())
            if queue.is_transient and kept and isinstance(lender := shares[-1], Lender):
                foreign = (*foreign, (lender.owner, 0))
            batch = queue.keep(kept, shares, foreign) if kept or foreign else None
            try:
                return function(*arguments)
            finally:
                if batch is not None and batch is not queue.batches[-1]:
                    # Another thread has sealed the batch, and its mark may be ahead of this work.
                    # `append` holds the operands even if a Ctrl-C stops `keep`.
                    queue.batches[-1].extras.append(operands := [shares, foreign])
                    queue.keep(kept, shares, foreign)
                    operands.clear()
                if batch is not None and queue.is_transient:
                    queue.mark_and_poll()
        finally:
            del shares, contexts  # or a traceback would hold them
            thread.is_queuing = was_queuing

    def is_blocking(self) -> bool:
        """Say whether it and the default stream wait for each other. Not during a capture."""
        queue = self.queue
        if (answer := queue.is_blocking) is None:
            flags = self.call(cu.cuStreamGetFlags, queue.address)
            answer = not flags & cu.CU_STREAM_NON_BLOCKING
            queue.is_blocking = None if queue.is_transient else answer
        return answer

    def is_ready(self) -> bool:
        if is_ready := self._settle(cu.cuStreamQuery):
            upkeep.tidy(self.queue.context)
        return is_ready

    def synchronize(self) -> None:
        _finish_events([self.queue], lambda: self._settle(cu.cuStreamSynchronize))
        upkeep.tidy(self.queue.context)

    def _settle(self, wait: Callable[[int], bool | None]) -> bool:
        queue = self.queue
        # A transient handle may be another stream's by now, so only its marks can be believed.
        queues = [] if queue.is_transient else [queue]
        has_ended = settle(queues, functools.partial(self.call, wait, queue.address))
        if queue.is_transient:
            self.call(queue.mark_and_poll)
        return has_ended

    def join(self, capture: Capture, begin: Callable[[], object]) -> None:
        """Give its operands to a capture. `begin` makes the driver start capturing the stream."""
        queue = self.queue
        try:
            if queue.address and self.is_blocking():
                capture.bar(default_stream(queue.context).queue)
            capture.admit(queue, self.hold())
            begin()
            queue.is_recording = queue.capture is capture
        except BaseException:
            if not self.call(cu.cuStreamIsCapturing, queue.address):
                capture.dismiss(queue)
            raise


def synchronize_context(context: ContextState) -> None:
    queues = context.queues.copy()
    wait = functools.partial(context.call, cu.cuCtxSynchronize)
    _finish_events(queues, lambda: settle(queues, wait))
    context.recent_streams.clear()
    upkeep.tidy(context)


def _finish_events(queues: Collection[Queue], wait: Callable[[], object]) -> None:
    """Wait for some streams, and release the delimited events that they had before."""
    owners = [queue.delimited for queue in queues if queue.delimited.by_id]
    events = [(owner, event) for owner in owners for event in owner.unreleased()]
    wait()
    for owner, event in events:
        event.close(FINISHED)
        owner.by_id.pop(id(event), None)


def create(context: ContextState, *, non_blocking: bool, priority: int) -> StreamClaim:
    flags = cu.CU_STREAM_NON_BLOCKING if non_blocking else cu.CU_STREAM_DEFAULT
    address = int(upkeep.create(context, cu.cuStreamCreateWithPriority, flags, priority))
    handle = Resource(_STREAM, address, context).own()
    queue = Queue(address, context, weakref.ref(handle), is_transient=False)
    queue.is_blocking = not non_blocking
    return StreamUse(queue, handle).begin(address)


def default_stream(context: ContextState) -> StreamClaim:
    """Return a context's default stream. Nobody closes this claim."""
    context.check()
    stream: StreamClaim | None = context.lasting_streams.get(0)
    if stream is None:
        use = StreamUse(Queue(0, context, lambda: True, is_transient=False), None)
        stream = context.lasting_streams.setdefault(0, StreamClaim(use, object()))
    return stream


def borrow(
    address: int, context: ContextState | None, lender: Lender, *, is_owned: bool
) -> StreamClaim:
    """Return a claim on the stream with a handle. Nobody closes it.

    `context`, or else the current one, says whose default streams are meant. `is_owned` says that
    the handle is good for as long as the lender lives.
    """
    if address in (0, LEGACY):
        return default_stream(context or registry.current())
    key: object = address
    if address == PER_THREAD:
        context = context or registry.current()
        key, is_owned = _per_thread_key(context), False
    stream = _known_stream(key) or _new_borrowed(address, context, key)
    use = stream.resource
    if not use.queue.is_transient:
        return stream
    if is_owned:
        assert isinstance(use.parent, Lender)
        use.parent.owner, use.queue.is_transient = lender.owner, False
        return stream
    return StreamClaim(use, Lender(lender.owner, lender.is_open, stream.share))


def capture_of(context: ContextState, address: int) -> Capture | None:
    """Return the capture of ours that the stream with a handle is in, if any."""
    use = _known_use(_per_thread_key(context) if address == PER_THREAD else address)
    capture = use.queue.capture if use else None
    return capture if isinstance(capture, Capture) else None


def _per_thread_key(context: ContextState) -> object:
    """One handle names another stream in each context and on each thread."""
    return context.id, threading.get_ident()


def _known_use(key: object) -> StreamUse | None:
    return entry() if (entry := known.get(key)) else None


def _known_stream(key: object) -> StreamClaim | None:
    use = _known_use(key)
    if not use or not (share := use.share()) or use.context.closed:
        return None
    queue, context = use.queue, use.context
    # The handle may have been destroyed, and its address given to a stream of another context.
    is_in_doubt = queue.is_transient and not queue.capture and queue.address != PER_THREAD
    if is_in_doubt and context.call(cu.cuStreamGetCtx, queue.address) != context.handle:
        return None
    return StreamClaim(use, share)


def _new_borrowed(address: int, context: ContextState | None, key: object) -> StreamClaim:
    context = context or registry.current()
    if address != PER_THREAD:
        context = registry.state_of(context.call(cu.cuStreamGetCtx, address))
    lender = Lender(None, lambda: True)
    queue = Queue(address, context, weakref.ref(lender), is_transient=True)
    stream = StreamUse(queue, lender).begin(key)
    queuing(context.recent_streams.append, stream)  # which may let the oldest go
    return stream


def order(stream: tuple[ContextState, int], other: tuple[ContextState, int]) -> None:
    """Make a stream wait for all that another holds now. Each is a context and a handle."""
    (context, address), (other_context, other_address) = stream, other
    event = other_context.spare_event(other_context.join_events)
    other_context.call(cu.cuEventRecordWithFlags, event, other_address, 0)
    context.call(cu.cuStreamWaitEvent, address, event, 0)
    other_context.join_events.append(event)  # recording it again does not change this wait
