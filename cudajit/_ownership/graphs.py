"""Capturing a stream's work, and owning the graph that comes of it."""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from cudajit._bindings import bare, check, host_function
from cudajit._ownership import upkeep
from cudajit._ownership.captures import Capture
from cudajit._ownership.queues import BATCH_BYTES, Foreign
from cudajit._ownership.resources import (
    Claim,
    Kind,
    Resource,
    claim_new,
    queuing,
    release_postponed,
)
from cudajit._ownership.shares import locked, new_share
from cudajit._ownership.streams import StreamClaim
from cudajit_bindings import CudaError, Error
from cudajit_bindings import driver as cu

G = TypeVar("G")

_GRAPH = Kind("graph", "cuGraphExecDestroy", outlives_context=True)
_TEMPLATE = Kind("graph's template", "cuGraphDestroy", outlives_context=True)
_CALLS_BACK = ((upkeep.CALLBACK, 0),)
_RULES = "In a capture, give the stream to every launch, copy and fill, and wait for nothing."
_REFUSALS = {
    "ERROR_TOPOLOGY_CHANGED": "the new work has other steps, or another order among them",
    "ERROR_NODE_TYPE_CHANGED": "a step is of another kind now, such as a copy for a launch",
    "ERROR_PARAMETERS_CHANGED": "a copy or a fill has changed more than the driver allows",
    "ERROR_ATTRIBUTES_CHANGED": "a launch has other attributes now",
}


class Contents:
    """What a graph runs now. The graph's share holds it, and each launch holds the `operands`."""

    __slots__ = ("operands", "template")

    def __init__(self, capture: Capture, template: Claim) -> None:
        self.operands = _operands_of(capture)
        self.template = template.resource.address, template.share  # the `CUgraph`, and its keeper


def _operands_of(capture: Capture) -> tuple[Foreign, ...]:
    """Return what a launch of captured work must keep."""
    return (capture, 0), *(_CALLS_BACK if id(upkeep.CALLBACK) in capture.operands else ())


class GraphClaim(Claim):
    """A claim on a graph. `lock` keeps a launch from running other operands than it has kept."""

    __slots__ = ("is_fresh", "lock", "operand_count")
    operand_count: int

    def __init__(self, stream: StreamClaim) -> None:
        super().__init__(Resource(_GRAPH, 0, stream.queue.context), None)
        self.closed, self.lock = "its capture has not ended, or has failed", threading.RLock()
        self.is_fresh = False  # whether it has been updated, and not launched since

    def contents(self) -> Contents:
        share: Any = self.hold()
        contents: Contents = share[1]
        return contents


class _Recording:
    """One capture, from its start to its graph: a new one, or one that it updates."""

    def __init__(self, stream: StreamClaim, mode: int, graph: GraphClaim) -> None:
        # A claim of its own, since the user's may be closed before the capture ends.
        self.stream = StreamClaim(stream.resource, stream.hold())
        self.mode, self.graph = mode, graph
        self.is_update = bool(graph.resource.address)
        self.capture: Capture | None = None

    def begin(self) -> None:
        stream, address = self.stream, self.stream.queue.address
        if stream.closed:  # by `discard`, since this claim is the recording's own
            raise Error("this capture has ended: call stream.capture() again for each block")
        if not address:
            raise Error("the default stream cannot be captured: make a cudajit.Stream()")
        if stream.queue.capture or stream.call(cu.cuStreamIsCapturing, address):
            raise Error(f"the stream {address:#x} is being captured already")
        self.capture = Capture(self.graph.resource)
        begin = functools.partial(stream.call, cu.cuStreamBeginCapture, address, self.mode)
        stream.join(self.capture, begin)

    def end(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            if error is None:
                self.stream.queue.context.holding(self._finish)
            elif isinstance(error, CudaError) and "CAPTURE" in error.status.name:
                error.add_note(_RULES)
        finally:
            self.discard()

    def _finish(self) -> None:
        stream, capture, graph = self.stream, self.capture, self.graph
        assert capture
        context, resource = stream.queue.context, graph.resource
        capture.announce_end()
        address = int(stream.call(cu.cuStreamEndCapture, stream.queue.address))
        template = claim_new(_TEMPLATE, address, context)
        try:
            capture.disband()
            if self.is_update:  # letting the old operands go must not wait for the GPU
                locked(graph.lock, queuing, graph.call, _update, graph, capture, template)
            else:
                resource.address = int(upkeep.create(context, cu.cuGraphInstantiate, address, 0))
                graph.operand_count = len(capture.operands)
                graph.share, graph.closed = (resource.own(), Contents(capture, template)), ""
        finally:
            template.share = None  # or a traceback would hold it

    def discard(self) -> None:
        """Leave the streams as they were, if they are still being captured. Safe to repeat."""
        stream, capture = self.stream, self.capture
        if capture is None:
            return
        capture.announce_end()
        for _ in range(2):  # an error mostly ends it too, but not always
            with contextlib.suppress(Error):  # whatever stopped the capture says more
                if stream.queue.capture is capture:
                    stream.call(_abort, stream.queue.address)
        capture.disband()
        self.capture = None
        stream.close()
        release_postponed(may_wait=False)


def _update(graph: GraphClaim, capture: Capture, template: Claim) -> None:
    """Make a graph run what was just captured. Keep first: it holds both until the driver says."""
    contents = graph.contents()
    earlier, new = contents.operands, _operands_of(capture)
    try:
        contents.operands = earlier + new
        cu.cuGraphExecUpdate(graph.resource.address, template.resource.address)
        contents.template = template.resource.address, template.share
        graph.is_fresh, graph.operand_count = True, len(capture.operands)
        contents.operands = new
    except CudaError as error:
        if error.status != cu.CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE:
            raise
        contents.operands = earlier
        result = error.details["resultInfo"].result.name.removeprefix("CU_GRAPH_EXEC_UPDATE_")
        reason = _REFUSALS.get(result, "the driver cannot make this change in place")
        message = f"cannot update the graph, which is as it was: {reason} ({result})"
        error.args = (f"{message}. Capture without update= to make a new one.",)
        raise
    finally:
        del contents, earlier, new  # or a traceback would hold them


def _abort(stream: int) -> None:
    if cu.cuStreamIsCapturing(stream):
        cu.cuGraphDestroy(cu.cuStreamEndCapture(stream))


class Capturing(functools.partial[None], Generic[G]):
    """What ``with stream.capture()`` enters.

    A Ctrl-C can stop an ``__exit__`` before its first line. So this one is C code, which passes on
    the recording but not this object. No traceback then holds this, and dropping it ends the
    capture.
    """

    __exit__ = functools.partial.__call__
    _recording: _Recording
    _graph: G
    _guard: object

    def __new__(cls, stream: StreamClaim, mode: int, claim: GraphClaim, graph: G) -> Capturing[G]:
        recording = _Recording(stream, mode, claim)
        self = super().__new__(cls, recording.end)
        self._recording, self._graph = recording, graph
        self._guard = new_share(_Recording.discard, recording)
        return self

    def __enter__(self) -> G:
        try:
            self._recording.begin()
            return self._graph
        except BaseException:
            self._recording.discard()
            raise


def add_callback(stream: StreamClaim, call: Callable[[], object]) -> None:
    address = stream.queue.address
    if not stream.queue.capture:
        stream.submit(stream.call, (cu.cuLaunchHostFunc, address, call), (), _CALLS_BACK)
        return
    # The generated function would keep `call` for good, where the graph should own it.
    function = host_function(call)
    arguments = bare.cuLaunchHostFunc, address, function.pointer, function.user_data
    status = stream.submit(stream.call, arguments, (), [*_CALLS_BACK, (function, 0)])
    check(status, "cuLaunchHostFunc")


def launch(graph: GraphClaim, stream: StreamClaim) -> None:
    """Queue a graph. The caller holds its `lock`."""
    queue = stream.queue
    arguments = cu.cuGraphLaunch, graph.resource.address, queue.address
    stream.submit(queue.call, arguments, (graph,), graph.contents().operands)
    if graph.is_fresh:  # an update may bring any amount of memory, so a mark is due
        queue.load, graph.is_fresh = BATCH_BYTES, False
