"""The kinds of memory that a `Buffer` can own, and how each is made."""

from __future__ import annotations

import math

from cudajit._bindings import bare, check
from cudajit._memory.host import address_of
from cudajit._memory.spans import MemoryKind, Span
from cudajit._ownership import pools, upkeep
from cudajit._ownership.contexts import ContextState
from cudajit._ownership.resources import Claim, Kind, claim_new
from cudajit._ownership.streams import StreamClaim
from cudajit._types.dtypes import DType
from cudajit_bindings import driver as cu

_NOTHING = Kind("buffer")
_PLAIN = Kind("buffer", "cuMemFree", waits=True)
_PINNED = Kind("buffer", "cuMemFreeHost", waits=True, is_on_the_host=True)
_REGISTERED = Kind("buffer", "cuMemHostUnregister", waits=True, is_on_the_host=True)
_MAPPED = Kind("buffer", "cuIpcCloseMemHandle", waits=True)


def allocate(
    context: ContextState,
    shape: tuple[int, ...],
    dtype: DType,
    kind: MemoryKind,
    stream: StreamClaim | None = None,
) -> Span:
    """Allocate memory in a context: device memory in a stream's order, if that can be done."""
    nbytes = math.prod(shape) * dtype.itemsize
    claim = (nbytes and stream and pools.allocate(stream, nbytes)) or _plain(context, nbytes, kind)
    return Span(claim, claim.resource.address, shape, dtype, kind)


def _plain(context: ContextState, nbytes: int, kind: MemoryKind) -> Claim:
    if not nbytes:  # the driver refuses to allocate nothing
        return claim_new(_NOTHING, 0, context)
    if kind == "pinned":
        address = upkeep.create(context, cu.cuMemHostAlloc, nbytes, cu.CU_MEMHOSTALLOC_PORTABLE)
    elif kind == "managed":
        address = upkeep.create(context, cu.cuMemAllocManaged, nbytes, cu.CU_MEM_ATTACH_GLOBAL)
    else:
        address = upkeep.create(context, cu.cuMemAlloc, nbytes)
    return claim_new(_PINNED if kind == "pinned" else _PLAIN, address, context, nbytes)


def register(context: ContextState, memory: memoryview, flags: int) -> Claim:
    """Page-lock host memory. The view keeps its owner from moving it."""
    address, name = address_of(memory), "cuMemHostRegister"
    # The generated function would hold the memory too, and only its twin would let go.
    arguments = (
        cu.ffi.cast("void *", address),
        memory.nbytes,
        flags | cu.CU_MEMHOSTREGISTER_PORTABLE,
    )
    upkeep.create(context, lambda: check(bare.cuMemHostRegister(*arguments), name))
    return claim_new(_REGISTERED, address, context, memory.nbytes, parent=memory)


def map_from_another_process(context: ContextState, handle: cu.CUipcMemHandle) -> Claim:
    flags = cu.CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS
    return claim_new(_MAPPED, upkeep.create(context, cu.cuIpcOpenMemHandle, handle, flags), context)
