"""Small calls into the runtime API. All contenders share one stream."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import cudajit
from benchmarks.results import Report, compare
from benchmarks.rivals import optional
from benchmarks.timing import Contender, loop, race
from cudajit_bindings import driver as cu
from cudajit_bindings import runtime as rt

_SIZE = 4096
_PEER = "cuda.bindings"


def _records(stream: cudajit.Stream) -> Iterator[Contender]:
    def contender(name: str, record: Any, as_event: Any, as_stream: Any) -> Contender:
        event, probe = cudajit.Event(), cu.cuEventCreate(0)
        names = {"record": record, "s": as_stream(int(stream.handle))}

        def worked(calls: int) -> bool:
            """An event has a time only once it has been recorded. Without one, this raises."""
            loop("record(e, s)", e=as_event(int(probe)), **names)(1)
            stream.synchronize()
            return event.query() and cu.cuEventElapsedTime(probe, probe) == 0

        return Contender(name, loop("record(e, s)", e=as_event(int(event.handle)), **names), worked)

    yield contender("cudajit", rt.cudaEventRecord, cu.CUevent, cu.CUstream)
    if theirs := optional("cuda.bindings.runtime"):
        yield contender(_PEER, theirs.cudaEventRecord, theirs.cudaEvent_t, theirs.cudaStream_t)


def _copies(stream: cudajit.Stream) -> Iterator[Contender]:
    """From one pinned array of random bytes, into a buffer for each contender."""
    source = cudajit.pinned(_SIZE)
    np.asarray(source)[:] = np.random.default_rng(0).integers(1, 256, _SIZE)

    def contender(name: str, api: Any, its_stream: object) -> Contender:
        target = cudajit.zeros(_SIZE)
        run = loop(
            "copy(target, source, size, kind, s)",
            copy=api.cudaMemcpyAsync,
            target=target.handle,
            source=source.handle,
            size=_SIZE,
            kind=api.cudaMemcpyKind.cudaMemcpyHostToDevice,
            s=its_stream,
        )
        return Contender(name, run, lambda _: target.to_bytes() == np.asarray(source).tobytes())

    yield contender("cudajit", rt, stream.handle)
    if theirs := optional("cuda.bindings.runtime"):
        yield contender(_PEER, theirs, theirs.cudaStream_t(int(stream.handle)))


def _allocations(stream: cudajit.Stream) -> Iterator[Contender]:
    pool = cu.cuDeviceGetMemPool(cu.cuCtxGetDevice())
    # Otherwise each synchronize between batches would hand the pool's memory back to the system.
    cu.cuMemPoolSetAttribute(pool, cu.CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, 1 << 30)

    def uses_the_pool(run: Callable[[int], float]) -> bool:
        before = cu.cuMemPoolGetAttribute(pool, cu.CU_MEMPOOL_ATTR_USED_MEM_CURRENT)
        cu.cuMemPoolSetAttribute(pool, cu.CU_MEMPOOL_ATTR_USED_MEM_HIGH, 0)
        run(1)
        stream.synchronize()
        most = cu.cuMemPoolGetAttribute(pool, cu.CU_MEMPOOL_ATTR_USED_MEM_HIGH)
        after = cu.cuMemPoolGetAttribute(pool, cu.CU_MEMPOOL_ATTR_USED_MEM_CURRENT)
        return bool(most >= before + _SIZE and after == before)

    def contender(name: str, statement: str, api: Any, its_stream: object) -> Contender:
        functions = {"allocate": api.cudaMallocAsync, "free": api.cudaFreeAsync}
        run = loop(statement, size=_SIZE, s=its_stream, **functions)
        return Contender(name, run, lambda _: uses_the_pool(run))

    yield contender("cudajit", "free(allocate(size, s), s)", rt, stream.handle)
    if theirs := optional("cuda.bindings.runtime"):
        its_stream = theirs.cudaStream_t(int(stream.handle))
        yield contender(_PEER, "free(allocate(size, s)[1], s)", theirs, its_stream)


def small_calls(rounds: int) -> Report:
    stream = cudajit.Stream(non_blocking=True)
    fields = {
        "`cudaEventRecord`": (_records(stream), 500),
        "`cudaMemcpyAsync` of 4 KiB": (_copies(stream), 200),
        "`cudaMallocAsync` and `cudaFreeAsync`": (_allocations(stream), 200),
    }
    races = {
        work: race(contenders, calls=calls, rounds=rounds * 4, settle=cu.cuCtxSynchronize)
        for work, (contenders, calls) in fields.items()
    }
    results = [compare(work, samples, "cudajit", (_PEER,), 1) for work, samples in races.items()]
    return Report(results, races)
