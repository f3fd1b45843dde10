"""Sends the operands of captured work to its graph, instead of to its streams' queues."""

from __future__ import annotations

import time

from cudajit._ownership.queues import Batch, Queue
from cudajit._ownership.resources import Resource


class Capture(Batch):
    """The operands of a graph, and while it is being captured, the streams that feed it."""

    __slots__ = ("barred", "graph", "is_over", "members")

    def __init__(self, graph: Resource) -> None:
        super().__init__(None)
        self.graph, self.is_over = graph, False
        self.members: dict[Queue, object] = {}  # with a share of each one's stream
        self.barred: list[Queue] = []

    def bar(self, queue: Queue) -> None:
        """Keep visitors off a stream that the capture is about to put out of use."""
        queue.mark(is_vouched=True)
        self.barred.append(queue)
        queue.barred_by.add(self)
        while queue.visitors:
            time.sleep(0)

    def admit(self, queue: Queue, share: object) -> None:
        """From now on, take a stream's operands. Call it before the driver starts capturing."""
        self.bar(queue)
        self.members[queue] = share
        queue.capture = self
        queue.batches.append(Batch(queue))  # or the graph's operands could pass for kept ones
        if self.is_over:  # another thread has ended it meanwhile
            self.disband()

    def announce_end(self) -> None:
        """From now on another thread's work may really run, so the streams keep operands too."""
        for queue in list(self.members):
            queue.is_recording = False
            queue.batches.append(Batch(queue))

    def dismiss(self, queue: Queue) -> None:
        if queue.capture is self:
            queue.capture, queue.is_recording = None, False
            queue.batches.append(Batch(queue))
        queue.barred_by.discard(self)

    def disband(self) -> None:
        """Give all the streams back. Safe to repeat."""
        self.is_over = True
        for queue in self.barred:
            self.dismiss(queue)
        self.members.clear()
