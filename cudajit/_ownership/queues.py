"""Keeps the operands of queued work alive until that work has ended.

Each stream has a `Queue`: a list of batches of operands. Only the last batch is open, and appending
a new one seals it. A mark is an event that is recorded after a batch was sealed; once it has
passed, that batch and all before it are dropped. Nothing here takes a lock.
"""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Callable, Collection, Sequence
from threading import get_ident
from typing import Any, TypeVar

from cudajit._bindings import bare, check
from cudajit._ownership.contexts import ContextState, says_no_context
from cudajit._ownership.delimited import DelimitedEvents
from cudajit._ownership.resources import Claim, Resource, queuing
from cudajit_bindings import CudaError
from cudajit_bindings import driver as cu

T = TypeVar("T")
Foreign = tuple[object, int]  # an operand that is not ours, and its size in bytes

LEGACY, PER_THREAD = int(cu.CU_STREAM_LEGACY), int(cu.CU_STREAM_PER_THREAD)

# A mark is due after about 256 new operands or 64 MiB of them, whichever comes first.
BATCH_BYTES = 64 << 20
_OPERAND_BYTES = BATCH_BYTES // 256
_NOTHING_RAN = 0  # in place of a mark's event, for work that went into another library's graph


class Batch:
    """The operands of some work: for each resource, or each foreign object's id, what keeps it."""

    __slots__ = ("__weakref__", "events", "extras", "key", "operands", "queue")

    def __init__(self, queue: Queue | None) -> None:
        self.queue, self.key = queue, object()
        self.operands: dict[object, object] = {}
        self.extras: list[object] = []  # held like the operands, but not looked up
        self.events: list[int] = []  # one mark, or more if threads marked it at once

    def add(self, resource: Resource, keeper: object) -> None:
        resource.users.add(weakref.ref(self, resource.users.discard))
        self.operands[resource] = keeper
        resource.last_batch = self.key

    def has_all(self, claims: Sequence[Claim], foreign: Sequence[Foreign]) -> bool:
        operands = self.operands
        for claim in claims:
            if claim.resource not in operands:
                return False
        for operand, _ in foreign:  # noqa: SIM110 - `all` takes three times as long
            if id(operand) not in operands:
                return False
        return True


class Queue:
    """What the unfinished work of one stream uses. It outlives the stream while it has any.

    `handle_share` returns what keeps the stream's handle good, or None once that is gone. The
    handle of a transient stream is known to be good only during a call, so each ends in a mark.
    """

    # The C reads these.
    __slots__ = (
        "__dict__", "__weakref__", "address", "barred_by", "batches", "capture", "handle_share",
        "is_blocking", "is_transient", "visitors",
    )  # fmt: skip

    def __init__(
        self,
        address: int,
        context: ContextState,
        handle_share: Callable[[], object],
        is_transient: bool,
    ) -> None:
        self.address, self.context = address, context
        self.handle_share, self.is_transient = handle_share, is_transient
        self.is_blocking: bool | None = None  # known for our own; others are asked when it matters
        self.is_retired = False  # whether its stream can get no more work from us
        self.batches = [Batch(self)]
        self.load = 0  # the weight of the operands that have come since the last mark
        self.capture: Batch | None = None  # the `Capture` that takes its operands, if any
        self.is_recording = False  # whether its work is certain to go to that capture
        self.barred_by: set[Batch] = set()  # the captures that keep visitors off the stream
        self.visitors: dict[object, None] = {}
        self.delimited = DelimitedEvents()
        self._thread = get_ident() if address > PER_THREAD else None
        context.queues.add(self)

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        """Make a driver call about this stream. The caller holds the stream and its context.

        A stream names its own context, so the driver only wants some context to be current. The
        thread that brought the stream nearly always has one, and is spared the question.
        """
        if self._thread == get_ident():
            try:
                return function(*arguments)
            except CudaError as error:
                if not says_no_context(error.status):
                    raise
            self._thread = None
        return self.context.call(function, *arguments)

    def keep(
        self, claims: Sequence[Claim], shares: Sequence[object], foreign: Sequence[Foreign] = ()
    ) -> Batch:
        """Keep the operands of some work. Return the batch that was open, even in a capture."""
        batch = self.batches[-1]
        if capture := self.capture:
            for claim, share in zip(claims, shares, strict=False):
                if claim.resource not in capture.operands:
                    capture.add(claim.resource, share)
            for operand, _ in foreign:
                capture.operands[id(operand)] = operand
            if self.is_recording:
                return batch
        elif batch.has_all(claims, foreign):
            return batch
        if self.load >= BATCH_BYTES:
            self.mark_and_poll()
            return self.keep(claims, shares, foreign)
        for claim, share in zip(claims, shares, strict=False):
            if (resource := claim.resource) in batch.operands:
                continue
            if resource.home is self:  # this stream orders the free after the work
                batch.add(resource, None)
                continue
            # If the free itself waits for the work, `close` need not: the claim is enough.
            is_awaited = resource.kind.waits and resource.context is self.context
            batch.add(resource, claim if is_awaited else share)
            self.load += _OPERAND_BYTES + resource.nbytes
        for operand, nbytes in foreign:
            if id(operand) not in batch.operands:
                batch.operands[id(operand)] = operand
                self.load += _OPERAND_BYTES + nbytes
        return batch

    def seal(self) -> Batch | None:
        """Return the newest batch that has anything, once no more work can be added to it."""
        batches = self.batches.copy()
        if batches[-1].operands or batches[-1].extras:
            self.batches.append(Batch(self))
            self.load += _OPERAND_BYTES  # or batches without weight could pile up unmarked
            return batches[-1]
        return batches[-2] if len(batches) > 1 else None

    def drop_through(self, last: Batch | None) -> None:
        """Let go of a sealed batch whose work has ended, and of all before it."""
        batches = self.batches.copy()
        for batch in batches[: batches.index(last) + 1] if last in batches else ():
            with contextlib.suppress(ValueError):  # another thread is doing the same
                self.batches.remove(batch)
                self.context.mark_events.extend(filter(None, batch.events))
                batch.operands.clear()
                batch.extras.clear()

    def drop_all(self) -> None:
        self.drop_through(self.seal())

    def is_capturing(self) -> bool:
        """Ask the driver as well, since another library may be capturing this stream."""
        return self.capture is not None or self.call(is_out_of_use, self.address)

    def visit(self, action: Callable[[], object], is_vouched: bool = False) -> bool:
        """Use the stream's handle from any thread, unless it is gone or being captured.

        Meanwhile it is not destroyed, and no capture of ours begins. Says whether the action ran.
        A transient stream is visited only if `is_vouched`: the caller knows its handle to be good.
        """
        visitor, context = object(), self.context
        try:
            self.visitors[visitor] = None
            shares = (
                (self.handle_share() if is_vouched or not self.is_transient else None),
                context.share,
            )
            if None in shares or self.barred_by or self.is_capturing():
                return False
            action()
            return True
        finally:
            del self.visitors[visitor]
            shares = None, None  # or a traceback would hold them

    def mark(self, *, is_vouched: bool = False) -> None:
        """Put a mark behind all the work so far, if it has none and the stream can be reached."""
        batch = self.seal()
        if batch is None or batch.events:
            return

        def record() -> None:
            event = self.context.spare_event(self.context.mark_events)
            self.call(cu.cuEventRecord, event, self.address)
            batch.events.append(event)
            self.load = 0

        is_marked = self.visit(record, is_vouched=is_vouched)
        if not is_marked and is_vouched and self.is_transient and not self.barred_by:
            batch.events.append(_NOTHING_RAN)
        if batch.events:
            self.context.marked.add(self)

    def mark_and_poll(self) -> None:
        """Do both, for a caller who was given the stream and so knows its handle to be good."""
        self.load = 0
        self.mark(is_vouched=True)
        self.poll()

    def poll(self) -> None:
        """Drop the operands behind every mark that has passed."""
        self.context.marked.discard(self)  # first, since another thread may be marking
        try:
            if self._is_marked():
                self.drop_through(self.context.call_relaxed(self._last_finished))
        finally:
            if self._is_marked():
                self.context.marked.add(self)
            elif self.is_retired and len(self.batches) == 1:
                self.context.queues.discard(self)

    def _is_marked(self) -> bool:
        return any(batch.events for batch in self.batches.copy())

    def _last_finished(self) -> Batch | None:
        finished = None
        for batch in self.batches.copy():
            if batch.events:
                if batch.events[0] != _NOTHING_RAN and not cu.cuEventQuery(batch.events[0]):
                    break
                finished = batch
        return finished

    def fence(self) -> int | None:
        """Mark the unfinished work if that can be done, and return the newest mark's event."""
        queuing(self.poll)
        self.mark()
        events = [event for batch in self.batches.copy() for event in batch.events if event]
        return events[-1] if events else None

    def has_unmarkable_work(self, resource: Resource) -> bool:
        """Say whether work on a resource lies beyond the last mark, where none can be put."""
        if not self.is_transient and self.handle_share() is not None:
            return False
        for batch in reversed(self.batches.copy()):
            if batch.events or resource in batch.operands:
                return not batch.events
        return False

    def finish(self) -> None:
        """Wait for the unfinished work, without disturbing a capture."""
        if event := self.fence():
            self.context.call_relaxed(cu.cuEventSynchronize, event)

    def sweep(self) -> None:
        """Drop all the operands if the stream is idle, without waiting."""
        batch = self.seal()

        def look() -> None:
            if self.context.call_relaxed(cu.cuStreamQuery, self.address):
                self.drop_through(batch)

        if batch:
            self.visit(look)


def is_out_of_use(stream: int) -> bool:
    """Say whether a stream is being captured, or is the default one while a blocking one is."""
    if stream > LEGACY:
        return bool(cu.cuStreamIsCapturing(stream))
    status = cu.ffi.new("CUstreamCaptureStatus *")  # for the bare call, which raises nothing
    failure = bare.cuStreamIsCapturing(stream, status)
    if failure != cu.CUDA_ERROR_STREAM_CAPTURE_IMPLICIT:
        check(failure, "cuStreamIsCapturing")
    return bool(failure or status[0])


def settle(queues: Collection[Queue], wait: Callable[[], bool | None]) -> bool:
    """Wait for, or ask about, all work in some queues, and drop its operands if it has ended."""
    sealed = [(queue, queue.seal()) for queue in queues]
    if wait() is False:
        return False
    for queue, batch in sealed:
        queue.drop_through(batch)
        queue.load = 0
        queue.poll()
    return True
