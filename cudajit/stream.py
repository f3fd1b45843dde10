"""Streams: queues of GPU work that run in order, and beside one another."""

from __future__ import annotations

import functools
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self, cast

from cudajit._interop.streams import StreamLike, as_stream
from cudajit._owner import Owner
from cudajit._ownership import events, graphs, registry, streams
from cudajit._ownership.resources import claim_of, with_claim
from cudajit._ownership.streams import StreamClaim
from cudajit._reexport import reexport
from cudajit._types import enums
from cudajit.event import DelimitedEvent, Event
from cudajit.graph import Graph
from cudajit_bindings import driver as cu

if TYPE_CHECKING:
    from cudajit_bindings.driver.memop import *  # noqa: F403
    from cudajit_bindings.driver.stream import *  # noqa: F403
else:
    __all__ = ["EventCounts", "Stream"]
    reexport(globals(), "driver", groups=("stream", "memop"))


class EventCounts(NamedTuple):
    """The numbers of a stream's `DelimitedEvent` objects."""

    total: int
    unreleased: int
    unfinished: int


EventCounts.total.__doc__ = "How many were ever recorded."
EventCounts.unreleased.__doc__ = "How many are not yet destroyed."
EventCounts.unfinished.__doc__ = "How many the stream has not yet reached."


class Stream(Owner):
    """A new stream in the current context.

    Unless `non_blocking`, it and the default stream wait for each other. A lower `priority` runs
    sooner, and is clamped to `priority_range`. Closing a stream neither waits for its work nor
    cancels it.
    """

    __slots__ = ()
    _claim: StreamClaim

    def __init__(self, *, non_blocking: bool = False, priority: int = 0) -> None:
        self._claim = streams.create(
            registry.current(), non_blocking=non_blocking, priority=priority
        )

    @classmethod
    def wrap(cls, stream: StreamLike) -> Self:
        """Borrow an object with ``__cuda_stream__``, a `CUstream` or an address.

        The object is kept alive, and the stream is never destroyed by cudajit.
        """
        base = as_stream(stream)
        return with_claim(cls, StreamClaim(base.resource, base.hold(), is_borrowed=True))

    @classmethod
    def default(cls) -> Self:
        """Return the current context's default stream, which is what ``stream=None`` means."""
        return cls.wrap(None)

    @staticmethod
    def priority_range() -> tuple[int, int]:
        """Return the least and the greatest priority of the current context, such as (0, -5)."""
        return registry.current().call(cu.cuCtxGetStreamPriorityRange)

    def _call(self, function: Callable[[int], Any]) -> Any:
        return self._claim.call(function, self._claim.queue.address)

    @property
    def handle(self) -> cu.CUstream:
        """The `CUstream`."""
        return cu.CUstream(self._claim.address())

    @property
    def flags(self) -> cu.CUstream_flags:
        """`CU_STREAM_NON_BLOCKING` or `CU_STREAM_DEFAULT`."""
        return cu.CUstream_flags(self._call(cu.cuStreamGetFlags))

    @property
    def priority(self) -> int:
        """The priority that the driver gave it."""
        return int(self._call(cu.cuStreamGetPriority))

    @property
    def id(self) -> int:
        """A number that no other stream of this process ever has."""
        return int(self._call(cu.cuStreamGetId))

    @property
    def is_capturing(self) -> bool:
        """Whether its work is going into a graph instead of running."""
        return bool(self._call(cu.cuStreamIsCapturing))

    def is_ready(self) -> bool:
        """Say, without waiting, whether all its work has ended."""
        return self._claim.is_ready()

    def synchronize(self) -> None:
        """Wait until all its work has ended. Other Python threads run meanwhile."""
        self._claim.synchronize()

    def record(
        self, *, blocking_sync: bool = False, interprocess: bool = False, external: bool = False
    ) -> DelimitedEvent:
        """Return an event, owned by this stream, that follows all the work that it holds now."""
        return DelimitedEvent(
            self, blocking_sync=blocking_sync, interprocess=interprocess, external=external
        )

    def wait(
        self,
        other: Event | DelimitedEvent | cu.CUevent | StreamLike,
        *,
        external: bool = False,
    ) -> None:
        """Make later work wait for an event, or for all that another stream holds now.

        The host does not wait. In a capture, `external` makes the graph wait, each time that it
        runs, for an event that is recorded outside it.
        """
        stream = self._claim
        stream.hold()
        if isinstance(other, Event | DelimitedEvent):
            events.hold_up(stream, claim_of(other), external)
        elif isinstance(other, cu.CUevent):
            events.wait_for(stream, int(other), external)
        else:
            try:
                source = as_stream(other, stream.queue.context)
            except TypeError as error:
                error.add_note("Or an event: cudajit's, or another library's as CUevent(address).")
                raise
            events.wait_for_stream(stream, source, external)

    def add_callback(self, function: Callable[..., object], /, *arguments: object) -> None:
        """Call ``function(*arguments)`` on a driver thread once the work queued so far has ended.

        Later work waits for it. It must not use CUDA, and what it raises goes to
        `sys.unraisablehook`.
        """
        graphs.add_callback(self._claim, functools.partial(function, *arguments))

    def capture(
        self,
        mode: Literal["thread_local", "global", "relaxed"] | int = "thread_local",
        *,
        update: Graph | None = None,
    ) -> AbstractContextManager[Graph]:
        """Record the work of a ``with`` block in a `Graph`, without running it.

        `mode` says which threads may not make calls that are unsafe during a capture. With
        `update`, the block must hold the same steps as that graph, which takes their new arguments
        in place. Launches that are queued already keep the old ones.
        """
        number = enums.member(cu.CUstreamCaptureMode, "CU_STREAM_CAPTURE_MODE_", mode)
        if update is None:
            claim = graphs.GraphClaim(self._claim)
            return graphs.Capturing(self._claim, number, claim, with_claim(Graph, claim))
        if not isinstance(update, Graph):
            raise TypeError(f"update takes a Graph, not {type(update).__name__}")
        if update.context != self.context:
            raise ValueError("the graph to update belongs to another context than the stream")
        return graphs.Capturing(
            self._claim, number, cast(graphs.GraphClaim, claim_of(update)), update
        )

    def event_counts(self) -> EventCounts:
        """Count its delimited events."""
        self._claim.hold()
        return EventCounts(*events.count(self._claim.queue))

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self._claim.address()

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Stream):
            return NotImplemented
        return self._claim.queue is other._claim.queue

    def __hash__(self) -> int:
        return hash(self._claim.queue)

    def __repr__(self) -> str:
        queue = self._claim.queue
        notes = {
            "default": not queue.address,
            "borrowed": queue.address and self._claim.is_borrowed,
            "capturing": queue.capture,
        }
        return self._repr(queue.address, *(note for note, holds in notes.items() if holds))
