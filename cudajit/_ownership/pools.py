"""Stream-ordered memory, which is allocated and freed in the order of one stream."""

from __future__ import annotations

from cudajit._ownership import upkeep
from cudajit._ownership.contexts import relaxed
from cudajit._ownership.queues import PER_THREAD, Queue
from cudajit._ownership.resources import (
    Claim,
    Kind,
    Resource,
    postponed,
    queuing,
    release_postponed,
)
from cudajit._ownership.shares import thread
from cudajit._ownership.streams import Lender, StreamClaim
from cudajit_bindings import driver as cu

POOLED = Kind("buffer", "cuMemFree", outlives_context=True)


class PoolMemory(Resource):
    """Its parent keeps its stream's handle good."""

    __slots__ = ("home",)
    home: Queue

    def free(self) -> None:
        # Whoever gave us a transient stream has promised to keep it open for as long as this.
        is_open = not isinstance(self.parent, Lender) or self.parent.is_open()
        if is_open and self.home.handle_share() is not None:
            self.home.visit(self._free_in_order, is_vouched=True)  # or it would join a capture
        elif not thread.is_queuing:  # its owner has closed it all the same
            cu.cuCtxSynchronize()
            self.free_by(self.kind.free)

    def _free_in_order(self) -> None:
        self.free_by("cuMemFreeAsync", self.home.address)


def allocate(stream: StreamClaim, nbytes: int) -> Claim | None:
    """Return None where plain memory must do instead."""
    queue = stream.queue
    # A finalizer on another thread could not name this thread's stream.
    if not queue.context.has_pools or queue.address == PER_THREAD:
        return None
    if postponed[False]:
        release_postponed(may_wait=False)
    share = stream.hold()
    parent = share if queue.is_transient else queue.handle_share()
    memory = PoolMemory(POOLED, 0, queue.context, nbytes, parent)
    memory.home = queue
    claim = Claim(memory, None)

    def make() -> None:
        memory.address = relaxed(queue.call, cu.cuMemAllocAsync, nbytes, queue.address)
        claim.share = memory.own()
        queue.batches[-1].add(memory, None)  # the allocation is work that an export must wait for
        if queue.is_transient:
            queuing(queue.mark_and_poll)

    # As a visitor, since what a graph allocates exists only while it runs.
    is_made = upkeep.with_room(queue.context.holding, queue.visit, make, True)
    return claim if is_made else None
