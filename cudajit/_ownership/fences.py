"""Finds the unfinished work that uses a resource, on whichever stream it is."""

from __future__ import annotations

from cudajit._ownership.captures import Capture
from cudajit._ownership.queues import Queue
from cudajit._ownership.resources import Resource
from cudajit_bindings import driver as cu


def queues_using(resource: Resource) -> dict[Queue, Resource]:
    """Return the queues whose unfinished work uses a resource, or a graph that holds it."""
    found: dict[Queue, Resource] = {}
    for user in resource.users.copy():
        batch = user()
        if isinstance(batch, Capture):
            found |= queues_using(batch.graph)
        elif batch and resource in batch.operands:
            found[batch.queue] = resource
    return found


def fences_of(resource: Resource, exempt: Queue | None = None) -> list[int]:
    """Return events that follow all our unfinished work on a resource, but for one queue's."""
    events = []
    for queue, operand in queues_using(resource).items():
        if queue is not exempt and queue.context.exists():
            if event := queue.fence():
                events.append(event)
            # A Ctrl-C or a failure may have kept it from being marked.
            if queue.has_unmarkable_work(operand):
                queue.context.call(cu.cuCtxSynchronize)
    return events
