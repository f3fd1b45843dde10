"""Stream-ordered memory, which is allocated and freed in the order of one stream."""

from __future__ import annotations

from cudajit._ownership import upkeep
from cudajit._ownership.contexts import relaxed
from cudajit._ownership.queues import PER_THREAD, Queue
from cudajit._ownership.resources import Claim, Kind, Resource, postponed, release_postponed
from cudajit._ownership.shares import thread
from cudajit._ownership.streams import Lender, StreamClaim
from cudajit_bindings import driver as cu

_POOLED = Kind("buffer", "cuMemFree", outlives_context=True)


class _PoolMemory(Resource):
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
    if not queue.context.has_pools or queue.address == PER_THREAD or queue.capture:
        return None
    if postponed[False]:
        release_postponed(may_wait=False)
    parent = stream.hold() if queue.is_transient else queue.handle_share()
    memory = _PoolMemory(_POOLED, 0, queue.context, nbytes, parent)
    memory.home = queue
    claim = Claim(memory, object())

    def make() -> None:
        memory.address = relaxed(queue.call, cu.cuMemAllocAsync, nbytes, queue.address)
        claim.share = memory.own()

    def unless_captured() -> bool:  # what a graph allocates exists only while it runs
        return queue.context.holding(lambda: queue.visit(make, is_vouched=True))

    # The allocation is work on the memory, which an export must wait for.
    is_made = upkeep.with_room(stream.submit, unless_captured, (), (claim,))
    return claim if is_made else None
