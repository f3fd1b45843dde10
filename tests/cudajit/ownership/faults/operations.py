"""Every public operation that queues, waits, allocates, frees, exports or captures.

Each is a function whose parameters name the objects that it needs. Those come with unfinished work.
"""

import contextlib
import ctypes
import functools
import inspect
from types import SimpleNamespace

import numpy as np

import cudajit
from cudajit import driver as cu
from tests.cudajit.interop import pretend_cupy
from tests.cudajit.interop.producers import ForeignStream, InterfaceArray
from tests.fake import PTX

SIZE = 64
_POINTER = cudajit.CType("void*", "pointer", 8, 8, element=cudajit.CType("void", "opaque", 0, 0))
_SIGNATURE = cudajit.Signature("k", tuple(cudajit.Parameter(_POINTER, name) for name in "xy"))
_JOB = cudajit.CType("Job", "struct", 8, 8, fields=(cudajit.Field("data", 0, _POINTER),))
_MAP = cudajit.CType("CUtensorMap_st", "struct", 128, 64)


class Scene:
    """Makes each object when it is first named."""

    def __init__(self, fake):
        self.fake, self.objects, self.handles, self.pool = fake, {}, [], []

    def get(self, name):
        if name not in self.objects:
            self.objects[name] = getattr(self, f"_{name}")()
        return self.objects[name]

    def _stream(self):
        return cudajit.Stream()

    def _side(self):
        return cudajit.Stream(non_blocking=True)

    def _handle(self):
        self.handles.append(cu.cuStreamCreate(1))
        return int(self.handles[-1])

    def _borrowed(self):
        return cudajit.Stream.wrap(ForeignStream(self.get("handle")))

    def _busy(self, buffer):
        return buffer.fill(1, self.get("stream"))

    def _x(self):
        return self._busy(cudajit.empty(SIZE))

    _y = _x

    def _large(self):
        """So large that the next new operand brings a mark."""
        buffer = cudajit.empty(65 << 20)
        self._busy(buffer[:1])
        return buffer

    def _fresh(self):
        return cudajit.empty(SIZE)

    def _pinned(self):
        return self._busy(cudajit.pinned(SIZE))

    def _managed(self):
        return self._busy(cudajit.managed(SIZE))

    def _registered(self):
        return self._busy(cudajit.register(bytearray(SIZE)))

    def _ordered(self):
        return self._busy(cudajit.empty(SIZE, stream=self.get("stream")))

    def _far(self):
        with cudajit.Context.primary(1):
            return cudajit.zeros(SIZE)

    def _host(self):
        return np.zeros(SIZE, "uint8")

    def foreign(self, stream=None):
        address, owner = self.fake.foreign_memory(SIZE)
        array = InterfaceArray(address, shape=(SIZE,), typestr="|u1", stream=stream)
        array.owner = owner
        return array

    _foreign = foreign

    def _streaming(self):
        return self.foreign(self.get("handle"))

    def _pooled(self):
        """An array of a library whose pool outlasts the trial. The stream has met it before."""
        address, owner = self.fake.foreign_memory(SIZE)
        self.pool.append(owner)
        pretend_cupy.current_stream = self.get("handle")
        array = pretend_cupy.ndarray(address)
        self.get("kernel")[1, 1, self.get("side")](array, None)
        return array

    def _event(self):
        self.get("x")
        return cudajit.Event(timing=True).record(self.get("stream"))

    _later = _event

    def _delimited(self):
        self.get("x")
        return self.get("stream").record()

    def _module(self):
        return cudajit.Module(PTX)

    def _kernel(self):
        kernel = self.get("module").function("k", _SIGNATURE)
        kernel[1, 1](None, None)  # a kernel's first launch is Python's
        return kernel

    def _kernel_of(self, ctype):
        self.fake.set_parameters(ctype.size, 8)
        signature = cudajit.Signature("k", (cudajit.Parameter(ctype), _SIGNATURE.parameters[1]))
        return self.get("module").function("k", signature)

    def _by_struct(self):
        return self._kernel_of(_JOB)

    def _by_map(self):
        return self._kernel_of(_MAP)

    def _graph(self):
        stream, kernel = self.get("stream"), self.get("kernel")
        with stream.capture() as graph:
            kernel[1, 1, stream](cudajit.empty(SIZE), self.foreign())
            stream.add_callback(int)
        graph.launch(stream)
        return graph

    def _filling(self):
        with (stream := self.get("stream")).capture() as graph:
            cudajit.empty(SIZE).fill(1, stream)
        graph.launch(stream)
        return graph

    def _tiles(self):
        return cudajit.tensor_map(self.foreign(), 16)

    def _ticket(self):
        self.objects["exporter"] = [self._fresh()]  # as if in another process
        return self.objects["exporter"][0].ipc_handle()

    def _capsule(self):
        return self._x().__dlpack__()

    def _view(self):
        return self._pinned().host_view()

    def _context(self):
        with cudajit.Context() as context:
            stream = cudajit.Stream()
            self.objects["inside"] = cudajit.empty(SIZE, stream=stream).fill(1, stream)
        return context


def capture(stream, side, kernel, x):
    with stream.capture() as graph:
        side.wait(stream)
        kernel[1, 1, side](x, cudajit.empty(SIZE, stream=side))
        stream.wait(side.record())
        stream.add_callback(int)
    return graph


def capture_by_an_array(stream, side, kernel, foreign):
    foreign.__cuda_array_interface__["stream"] = int(stream.handle)
    with stream.capture() as graph:
        kernel[1, 1, side](foreign, None)
    return graph


def update(stream, filling, fresh, *, steps=1):
    try:
        with stream.capture(update=filling):
            for _ in range(steps):
                fresh.fill(2, stream)
    except cudajit.CudaError as error:  # also if another thread's work has got into the capture
        if error.status != cu.CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE:
            raise
    filling.launch(stream)


def failed_capture(stream, x):
    with contextlib.suppress(KeyError), stream.capture():
        x.fill(2, stream)
        raise KeyError


def out_of_memory(x, ordered):
    with contextlib.suppress(cudajit.OutOfMemoryError):
        cudajit.empty(1 << 40)


def by_dlpack(buffer):
    return SimpleNamespace(__dlpack__=buffer.__dlpack__, __dlpack_device__=buffer.__dlpack_device__)


_FUNCTIONS = {
    "launch": lambda kernel, stream, fresh, ordered: kernel[1, 1, stream](fresh, ordered),
    "launch again": lambda kernel, x, y: kernel[1, 1](x, y),
    "launch by name": lambda kernel, stream, x, y: kernel[1, 1, stream](y=y, x=x),
    "launch in full": lambda kernel, stream, fresh: kernel[1, 1, stream](fresh, ctypes.c_void_p()),
    "launch, marking": lambda kernel, stream, large, fresh: kernel[1, 1, stream](fresh, None),
    "launch elsewhere": lambda kernel, side, ordered: kernel[1, 1, side](ordered, None),
    "launch on a handle": lambda kernel, handle, ordered: kernel[1, 1, handle](ordered, None),
    "launch, borrowing": lambda kernel, borrowed, foreign: kernel[1, 1, borrowed](foreign, None),
    "launch, joining": lambda kernel, side, streaming: kernel[1, 1, side](streaming, None),
    "launch, joining a pool": lambda kernel, side, pooled, x: kernel[1, 1, side](pooled, x),
    "launch by DLPack": lambda kernel, side, x: kernel[1, 1, side](by_dlpack(x), None),
    "launch a struct": lambda by_struct, side, ordered, foreign: by_struct[1, 1, side](
        {"data": cudajit.strided(foreign)}, cudajit.untyped(ordered)
    ),
    "launch a struct of ours": lambda kernel, by_struct, side, ordered, fresh: by_struct[
        1, 1, side
    ]({"data": fresh}, cudajit.untyped(ordered)),
    "launch with a tensor map": lambda by_map, side, tiles: by_map[1, 1, side](tiles, None),
    "make a tensor map": lambda x: cudajit.tensor_map(x, 16),
    "opt in": lambda kernel: kernel[1, 1, None, 100 << 10],
    "occupancy": lambda kernel: kernel.occupancy(32),
    "copy": lambda stream, fresh, ordered: fresh.copy_from(ordered, stream),
    "copy now": lambda x, pinned: x.copy_to(pinned),
    "copy between devices": lambda x, far: x.copy_from(far),
    "copy from a peer": lambda stream, x, far: x.copy_from(far, stream),
    "copy, foreign": lambda side, fresh, streaming: fresh.copy_from(streaming, side),
    "upload": lambda stream, host: cudajit.to_device(host, stream=stream),
    "download": lambda stream, x: x.to_numpy(stream),
    "fill": lambda side, ordered: ordered.view("complex128").fill(1j, side),
    "fill now": lambda x: x.fill(0),
    "attach": lambda stream, managed: managed.attach(stream),
    "record": lambda stream, event: event.record(stream),
    "record once": lambda stream: stream.record(),
    "wait for an event": lambda side, event: side.wait(event),
    "wait for a delimited event": lambda side, delimited: side.wait(delimited),
    "wait for a stream": lambda side, stream: side.wait(stream),
    "callback": lambda stream: stream.add_callback(int),
    "launch a graph": lambda side, graph: graph.launch(side),
    "synchronize a stream": lambda stream, delimited, ordered: stream.synchronize(),
    "synchronize a borrowed stream": lambda borrowed, x: x.fill(1, borrowed).to_bytes(borrowed),
    "synchronize an event": lambda event: event.synchronize(),
    "synchronize a delimited event": lambda delimited: delimited.synchronize(),
    "synchronize a context": lambda stream, delimited: stream.context.synchronize(),
    "ask a stream": lambda stream, x: (stream.is_ready(), stream.event_counts(), stream.priority),
    "ask an event": lambda event, delimited: (event.query(), delimited.query()),
    "time": lambda event, later: event.elapsed_ms(later),
    "count": lambda x, ordered: cudajit.stats(),
    "allocate": lambda: (cudajit.empty(SIZE), cudajit.pinned(SIZE), cudajit.managed(SIZE)),
    "allocate on a stream": lambda stream: cudajit.zeros(SIZE, stream=stream),
    "allocate and drop": lambda stream, ordered: cudajit.Buffer(SIZE, stream=stream).closed,
    "allocate on a handle": lambda handle: cudajit.zeros(SIZE, stream=handle),
    "allocate too much": out_of_memory,
    "register": lambda host: cudajit.register(host),
    "make the others": lambda: (cudajit.Stream(), cudajit.Event(), cudajit.Module(PTX)),
    "make a context": lambda: cudajit.Context().close(),
    "look up": lambda module: (module.function("k"), module.variable("v")),
    "share": lambda x: x.ipc_handle(),
    "map": lambda ticket: cudajit.Buffer.from_ipc(ticket).closed,
    "export by DLPack": lambda x, side: x.__dlpack__(stream=int(side.handle)),
    "export to the host": lambda pinned: pinned.__dlpack__(),
    "export a copy": lambda ordered: ordered.__dlpack__(copy=True),
    "export by interface": lambda ordered: ordered.__cuda_array_interface__,
    "export a view": lambda pinned: pinned.host_view(),
    "capture": capture,
    "capture, joining by an array": capture_by_an_array,
    "capture in vain": failed_capture,
    "update a graph": lambda stream, filling, fresh: update(stream, filling, fresh),
    "update a graph in vain": lambda stream, filling: update(stream, filling, None, steps=0),
    "reset": lambda x, ordered, graph: cudajit.Device(0).reset(),
}
_OWNERS = ["x", "pinned", "registered", "ordered", "stream", "borrowed", "event", "delimited"]
_OWNERS += ["module", "graph", "context"]


def _prepare(function, scene):
    return functools.partial(function, *map(scene.get, inspect.signature(function).parameters))


def _prepare_close(name, scene):
    scene.get("x")
    return scene.get(name).close


def _prepare_drop(name, scene):
    scene.get(name)
    if name == "context":  # which only the collector frees
        return scene.objects.clear
    return functools.partial(scene.objects.__delitem__, name)


OPERATIONS = {
    **{name: functools.partial(_prepare, function) for name, function in _FUNCTIONS.items()},
    **{f"close {name}": functools.partial(_prepare_close, name) for name in _OWNERS},
    **{
        f"drop {name}": functools.partial(_prepare_drop, name)
        for name in (*_OWNERS[:-1], "capsule", "view")
    },
}
"""Each takes a scene, and returns the operation with its arguments bound."""
