"""Small calls into the driver, and copies. All contenders share one stream."""

from __future__ import annotations

import ctypes
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import cudajit
from benchmarks.results import PEERS, PLAIN_C, Report, compare
from benchmarks.rivals import core_stream, cupy_stream, optional, plain_c
from benchmarks.timing import Contender, loop, race
from cudajit_bindings import driver as cu

SMALL, LARGE = 4096, 1 << 30
_HOST_TO_DEVICE = 1  # cudaMemcpyHostToDevice
_ENDINGS = {"": "", ", closed": ".close()"}
_THROUGH_CLASSES = (
    ("`Event.record`", "Event.record", 1.25),
    ("a stream-ordered `Buffer`, made and dropped", "Buffer", 1.5),
    ("`Buffer.copy_from` of 4 KiB, pinned", "Buffer", 1.25),
)


def _call(name: str, function: Any, *arguments: object, worked: Callable[[int], bool]) -> Contender:
    names = {f"argument{index}": each for index, each in enumerate(arguments)}
    return Contender(name, loop(f"call({', '.join(names)})", call=function, **names), worked)


def _records(stream: cudajit.Stream) -> Iterator[Contender]:
    """An event leaves no trace, so these only ask whether it is sound and has been reached."""
    event, address = cudajit.Event(), int(stream.handle)
    handle = int(event.handle)

    def worked(calls: int) -> bool:
        return event.query()

    yield _call("cudajit", cu.cuEventRecord, event.handle, stream.handle, worked=worked)
    run = loop("event.record(stream)", event=event, stream=stream)
    yield Contender("cudajit, Event.record", run, worked)
    record = cu._library.address("cuEventRecord")
    yield from plain_c("record", record, handle, address, worked=worked)
    if driver := optional("cuda.bindings.driver"):
        arguments = driver.CUevent(handle), driver.CUstream(address)
        yield _call(
            "cuda.bindings",
            driver.cuEventRecord,
            *arguments,
            worked=lambda _: driver.cuEventRecord(*arguments) == (0,),
        )
    if core := optional("cuda.core"):
        theirs, own = core_stream(address), core.Device().create_event()
        run = loop("stream.record(event)", event=own, stream=theirs)
        yield Contender("cuda.core", run, lambda _: own.is_done)
    if cupy := optional("cupy"):
        yield _call("CuPy, runtime", cupy.cuda.runtime.eventRecord, handle, address, worked=worked)
        made = cupy.cuda.Event(disable_timing=True)
        yield _call("CuPy, Event", made.record, cupy_stream(address), worked=lambda _: made.done)


def _allocations(stream: cudajit.Stream) -> Iterator[Contender]:
    address, pool = int(stream.handle), cu.cuDeviceGetMemPool(cu.cuCtxGetDevice())
    # Otherwise each synchronize between batches would hand the pool's memory back to the system.
    cu.cuMemPoolSetAttribute(pool, cu.CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, LARGE)

    def contender(name: str, statement: str, **names: object) -> Contender:
        run = loop(statement, size=SMALL, **names)
        return Contender(name, run, lambda _: uses_the_pool(run))

    def uses_the_pool(run: Callable[[int], float]) -> bool:
        cu.cuMemPoolSetAttribute(pool, cu.CU_MEMPOOL_ATTR_USED_MEM_HIGH, 0)
        run(1)
        stream.synchronize()
        most = cu.cuMemPoolGetAttribute(pool, cu.CU_MEMPOOL_ATTR_USED_MEM_HIGH)
        now = cu.cuMemPoolGetAttribute(pool, cu.CU_MEMPOOL_ATTR_USED_MEM_CURRENT)
        return bool(most >= SMALL and not now)

    pair, names = "free(allocate(size, s), s)", ("cuMemAllocAsync", "cuMemFreeAsync")
    yield contender(
        "cudajit", pair, allocate=cu.cuMemAllocAsync, free=cu.cuMemFreeAsync, s=stream.handle
    )
    for name, ending in _ENDINGS.items():
        owned = f"empty(size, stream=s){ending}"
        yield contender(f"cudajit, Buffer{name}", owned, empty=cudajit.empty, s=stream)
    functions = map(cu._library.address, names)
    for each in plain_c("allocate_and_free", *functions, SMALL, address, worked=bool):
        yield each._replace(worked=lambda _, run=each.run: uses_the_pool(run))  # type: ignore[misc]
    if driver := optional("cuda.bindings.driver"):
        allocate, free = (getattr(driver, name) for name in names)
        statement, theirs = "free(allocate(size, s)[1], s)", driver.CUstream(address)
        yield contender("cuda.bindings", statement, allocate=allocate, free=free, s=theirs)
    if core := optional("cuda.core"):
        theirs, allocate = core_stream(address), core.Device().memory_resource.allocate
        for name, ending in _ENDINGS.items():
            statement = f"allocate(size, stream=s){ending}"
            yield contender(f"cuda.core{name}", statement, allocate=allocate, s=theirs)
    if cupy := optional("cupy"):
        runtime = cupy.cuda.runtime
        allocate, free = runtime.mallocAsync, runtime.freeAsync
        yield contender("CuPy, runtime", pair, allocate=allocate, free=free, s=address)


def _attributes() -> Iterator[Contender]:
    """cuda.core is absent, as it has no call for this, only properties that it may remember."""
    key, device = cu.CU_DEVICE_ATTRIBUTE_WARP_SIZE, cu.cuCtxGetDevice()

    def contender(name: str, call: Any, *arguments: object, answer: object = 32) -> Contender:
        return _call(name, call, *arguments, worked=lambda _: call(*arguments) == answer)

    yield contender("cudajit", cu.cuDeviceGetAttribute, key, device)
    value, function = ctypes.c_int(), cu._library.address("cuDeviceGetAttribute")
    arguments = function, ctypes.addressof(value), key, device
    yield from plain_c("attribute", *arguments, worked=lambda _: value.value == 32)
    release_and_take = ctypes.pythonapi.PyEval_SaveThread, ctypes.pythonapi.PyEval_RestoreThread
    yield from plain_c(
        "attribute_without_gil",
        *arguments,
        *(ctypes.cast(each, ctypes.c_void_p).value or 0 for each in release_and_take),
        worked=lambda _: value.value == 32,
        name="plain C, releasing the GIL",
    )
    if driver := optional("cuda.bindings.driver"):
        theirs = driver.CUdevice_attribute(int(key)), driver.CUdevice(device)
        yield contender("cuda.bindings", driver.cuDeviceGetAttribute, *theirs, answer=(0, 32))
    if cupy := optional("cupy"):
        yield contender("CuPy, runtime", cupy.cuda.runtime.deviceGetAttribute, int(key), device)


class _Copies:
    """From one pinned array of random bytes, into a buffer for each contender."""

    def __init__(self, stream: cudajit.Stream, size: int) -> None:
        self.stream, self.address, self.size = stream, int(stream.handle), size
        self.pinned = cudajit.pinned(size)
        self.array = np.asarray(self.pinned)
        self.array.reshape(-1, SMALL)[:] = np.random.default_rng(0).integers(1, 256, SMALL)

    def _target(self) -> tuple[cudajit.Buffer, Callable[[int], bool]]:
        target, expected = cudajit.zeros(self.size), self.array[:SMALL].tobytes()
        ends = target[:SMALL], target[-SMALL:]
        return target, lambda _: all(end.to_bytes() == expected for end in ends)

    def ours(self) -> Iterator[Contender]:
        for name, source in (("cudajit", self.pinned.handle), ("cudajit, NumPy", self.array)):
            target, worked = self._target()
            arguments = target.handle, source, self.size, self.stream.handle
            yield _call(name, cu.cuMemcpyHtoDAsync, *arguments, worked=worked)
        target, worked = self._target()
        yield _call("cudajit, Buffer", target.copy_from, self.pinned, self.stream, worked=worked)

    def plain(self) -> Iterator[Contender]:
        (target, worked), copy = self._target(), cu._library.address("cuMemcpyHtoDAsync")
        arguments = target.handle, self.pinned.handle, self.size, self.address
        yield from plain_c("copy", copy, *arguments, worked=worked)

    def peers(self) -> Iterator[Contender]:
        source, size, address = self.pinned.handle, self.size, self.address
        if driver := optional("cuda.bindings.driver"):
            target, worked = self._target()
            arguments = driver.CUdeviceptr(target.handle), source, size, driver.CUstream(address)
            yield _call("cuda.bindings", driver.cuMemcpyHtoDAsync, *arguments, worked=worked)
        if core := optional("cuda.core"):
            (target, worked), stream = self._target(), core_stream(address)
            to, of = (core.Buffer.from_handle(each, size) for each in (target.handle, source))
            run = loop("copy(source, stream=stream)", copy=to.copy_from, source=of, stream=stream)
            yield Contender("cuda.core", run, worked)
        if cupy := optional("cupy"):
            (target, worked), copy = self._target(), cupy.cuda.runtime.memcpyAsync
            words = target.handle, source, size, _HOST_TO_DEVICE, address
            yield _call("CuPy, runtime", copy, *words, worked=worked)


def small_calls(rounds: int) -> Report:
    stream = cudajit.Stream(non_blocking=True)
    copies = _Copies(stream, SMALL)
    copiers = itertools.chain(copies.ours(), copies.plain(), copies.peers())
    fields = {
        "`cuEventRecord`": (_records(stream), 500),
        "`cuMemAllocAsync` and `cuMemFreeAsync`": (_allocations(stream), 200),
        "`cuMemcpyHtoDAsync` of 4 KiB": (copiers, 200),
        "`cuDeviceGetAttribute`": (_attributes(), 2000),
    }
    races = {
        work: race(contenders, calls=calls, rounds=rounds * 4, settle=cu.cuCtxSynchronize)
        for work, (contenders, calls) in fields.items()
    }
    *queuing, (asking, answers) = races.items()
    results = [compare(work, samples, "cudajit", PEERS, 1) for work, samples in queuing]
    # CuPy keeps the GIL for this one call, which cudajit never does.
    results.append(compare(asking, answers, "cudajit", ("cuda.bindings",), 1))
    for (_, samples), (work, ours, at_most) in zip(queuing, _THROUGH_CLASSES, strict=True):
        results.append(compare(work, samples, f"cudajit, {ours}", ("cuda.core",), at_most))
    return Report(results, races)


def large_copy(rounds: int) -> Report:
    stream = cudajit.Stream(non_blocking=True)
    copies, handle = _Copies(stream, LARGE), stream.handle
    wait = loop("synchronize(handle)", synchronize=cu.cuStreamSynchronize, handle=handle)

    def until_done(contender: Contender) -> Contender:
        return contender._replace(run=lambda calls: contender.run(calls) + wait(1))

    contenders = map(until_done, (*copies.ours(), *copies.plain()))
    samples = race(contenders, calls=1, rounds=max(rounds // 8, 3), settle=cu.cuCtxSynchronize)
    work = "`Buffer.copy_from` of 1 GiB, pinned"
    return Report([compare(work, samples, "cudajit, Buffer", PLAIN_C, 1.02)], {work: samples})
