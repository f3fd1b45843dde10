"""Capturing a stream's work, and owning the graph that comes of it."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from typing import Generic, TypeVar

from cudajit._bindings import bare, check, host_function
from cudajit._ownership import upkeep
from cudajit._ownership.queues import Capture
from cudajit._ownership.resources import Claim, Kind, Resource, release_postponed
from cudajit._ownership.shares import new_share
from cudajit._ownership.streams import StreamClaim
from cudajit_bindings import CudaError, Error
from cudajit_bindings import driver as cu

G = TypeVar("G")

_GRAPH = Kind("graph", "cuGraphExecDestroy", outlives_context=True)
_TEMPLATE = Kind("graph's template", "cuGraphDestroy", outlives_context=True)
_CALLS_BACK = ((upkeep.CALLBACK, 0),)
_RULES = "In a capture, give the stream to every launch, copy and fill, and wait for nothing."


class GraphClaim(Claim):
    """A claim on a graph. Its share holds the graph's operands too."""

    __slots__ = ("calls_back", "operand_count", "template")
    calls_back: bool
    operand_count: int
    template: int

    def __init__(self, stream: StreamClaim) -> None:
        super().__init__(Resource(_GRAPH, 0, stream.queue.context), None)
        self.closed = "its capture has not ended, or has failed"


class _Recording:
    """One capture, from its start to its graph."""

    def __init__(self, stream: StreamClaim, mode: int, graph: GraphClaim) -> None:
        # A claim of its own, since the user's may be closed before the capture ends.
        self.stream = StreamClaim(stream.resource, stream.hold())
        self.mode, self.graph = mode, graph
        self.capture: Capture | None = None

    def begin(self) -> None:
        stream, address = self.stream, self.stream.queue.address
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
                self.stream.queue.context.holding(self._instantiate)
            elif isinstance(error, CudaError) and "CAPTURE" in error.status.name:
                error.add_note(_RULES)
        finally:
            self.discard()

    def _instantiate(self) -> None:
        stream, capture, graph = self.stream, self.capture, self.graph
        assert capture
        context, resource = stream.queue.context, graph.resource
        capture.announce_end()
        graph.template = int(stream.call(cu.cuStreamEndCapture, stream.queue.address))
        resource.parent = Resource(_TEMPLATE, graph.template, context).own()
        capture.disband()
        try:
            resource.address = int(upkeep.create(context, cu.cuGraphInstantiate, graph.template, 0))
            share = resource.own(), capture
        finally:
            if resource not in context.live:
                resource.parent = None
        graph.operand_count = len(capture.operands)
        graph.calls_back = id(upkeep.CALLBACK) in capture.operands
        graph.share, graph.closed = share, ""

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
    arguments = cu.cuGraphLaunch, graph.address(), stream.queue.address
    stream.submit(stream.queue.call, arguments, (graph,), _CALLS_BACK if graph.calls_back else ())
