"""Queuing work on other libraries' arrays, in order with those libraries' own."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from cudajit._interop.arrays import Array
from cudajit._ownership import registry
from cudajit._ownership.contexts import ContextState, Origin
from cudajit._ownership.queues import LEGACY, PER_THREAD, is_out_of_use
from cudajit._ownership.resources import Claim
from cudajit._ownership.streams import StreamClaim, capture_of, order
from cudajit_bindings import Error
from cudajit_bindings import driver as cu

Place = tuple[ContextState, int]  # a stream: handle 1 in two contexts is two streams


def submit(
    stream: StreamClaim,
    function: Callable[..., object],
    arguments: Sequence[Any],
    claims: Sequence[Claim],
    arrays: Sequence[Array],
    is_current: bool,
) -> None:
    """Queue work after what the arrays' producers have queued, and before what they queue next.

    `is_current` says that the stream was given as ``CURRENT_STREAM``. An array with an allocator of
    its own is then left wholly to that, as in the library's own operations.
    """
    queue = stream.queue
    producers = _streams_to_join(stream, arrays)
    if producers and not queue.capture and _join_their_capture(stream, producers):
        producers = _streams_to_join(stream, arrays)  # a graph waits for nothing outside itself
    held = [
        (array.owner, array.nbytes)
        for array in arrays
        if queue.capture or not (array.entrust and (is_current or array.entrust()))
    ]
    if not producers:
        stream.submit(function, arguments, claims, held)
        return
    ours, share = (queue.context, queue.address), stream.hold()
    try:
        stream.submit(_between_joins, (ours, producers, function, arguments), claims, held)
    except BaseException:  # the work may be queued, with no producer waiting for it
        queue.keep((), (), [(array.owner, array.nbytes) for array in arrays])
        raise
    finally:
        del share  # only now may the stream get its last mark


def _join_their_capture(stream: StreamClaim, producers: Sequence[Place]) -> bool:
    """Waiting for a stream that we capture puts the work in that graph, which must then own it."""
    ours = stream.queue.context, stream.queue.address
    for producer in producers:
        if capture := capture_of(*producer):
            stream.join(capture, functools.partial(order, ours, producer))
            return True
    return False


def _between_joins(
    ours: Place,
    producers: Sequence[Place],
    function: Callable[..., object],
    arguments: Sequence[Any],
) -> None:
    for producer in producers:
        order(ours, producer)
    function(*arguments)
    for producer in producers:
        order(producer, ours)


def context_of(array: Array, ours: ContextState) -> ContextState:
    """Return the context of another library's array, which is nearly always a primary one."""
    if array.device is None or (array.device == ours.device and ours.origin is Origin.PRIMARY):
        return ours
    handle = ours.call(cu.cuPointerGetAttribute, cu.CU_POINTER_ATTRIBUTE_CONTEXT, array.address)
    return registry.state_of(handle) if handle else registry.primary(array.device)


def _streams_to_join(stream: StreamClaim, arrays: Sequence[Array]) -> list[Place]:
    ours = stream.queue.context, stream.queue.address or LEGACY
    producers: list[Place] = []
    for array in arrays:
        if not (array.stream and array.address):
            continue
        producer = context_of(array, ours[0]), array.stream
        if producer != ours and array.stream > PER_THREAD:
            producer = (
                registry.state_of(ours[0].call(cu.cuStreamGetCtx, array.stream)),
                array.stream,
            )
        if producer not in (ours, *producers) and _needs_events(stream, producer):
            producers.append(producer)
    return producers


def _needs_events(stream: StreamClaim, producer: Place) -> bool:
    queue, (context, address) = stream.queue, producer
    # The default stream and a blocking one wait for each other unasked. An event on the default
    # stream would also make all blocking streams wait for one another.
    is_the_default = producer == (queue.context, LEGACY)
    if is_the_default and queue.is_blocking:
        return False
    is_theirs_captured = address != LEGACY and context.call(is_out_of_use, address)
    if queue.address and stream.call(queue.is_capturing):
        return is_theirs_captured  # a graph cannot wait for work outside itself
    if is_theirs_captured and not queue.address:
        raise Error(
            f"an array's stream ({address:#x}) is being captured, and the default stream cannot "
            "join a capture; launch on that stream: kernel[grid, block, cudajit.CURRENT_STREAM]"
        )
    return not (is_the_default and stream.is_blocking())
