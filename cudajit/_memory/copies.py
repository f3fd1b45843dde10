"""Copies between buffers, and to and from the host."""

from __future__ import annotations

from typing import Any

from cudajit._memory import host
from cudajit._memory.spans import Span
from cudajit._ownership.contexts import ContextState
from cudajit._ownership.streams import StreamClaim
from cudajit._types.dtypes import BY_NAME, DType
from cudajit_bindings import driver as cu

_BYTE = BY_NAME["uint8"]

End = tuple[int, ContextState | None]  # an address, and its context if it is a device's memory


def between_buffers(target: Span, source: Span, stream: StreamClaim) -> None:
    target.claim.hold()
    source.claim.hold()
    if target.nbytes != source.nbytes or target.dtype is not source.dtype:
        check_match(target, source.dtype, source.nbytes, inward=True)
    if moves_anything(target.address, source.address, target.nbytes):
        call = driver_call(end_of(target), end_of(source), target.nbytes, stream)
        stream.submit(*call, (target.claim, source.claim))


def end_of(span: Span) -> End:
    return span.address, span.claim.resource.context if span.kind == "device" else None


def driver_call(
    target: End, source: End, nbytes: int, stream: StreamClaim
) -> tuple[Any, tuple[Any, ...]]:
    """Return the function that queues a copy, and its arguments."""
    (to, to_context), (origin, origin_context), queue = target, source, stream.queue
    if to_context and origin_context and to_context is not origin_context:
        ends = to, to_context.address, origin, origin_context.address
        return queue.context.call, (cu.cuMemcpyPeerAsync, *ends, nbytes, queue.address)
    return queue.call, (cu.cuMemcpyAsync, to, origin, nbytes, queue.address)


def with_host(span: Span, array: Any, stream: StreamClaim, inward: bool) -> None:
    memory, dtype = host.memory_of(array, not inward)
    nbytes, queue = span.nbytes, stream.queue
    if memory.nbytes != nbytes or dtype is not span.dtype:
        check_match(span, dtype, memory.nbytes, inward)
    if not nbytes:
        return
    # The array may be a view of this very buffer, if the host can reach that.
    if span.kind != "device" and not moves_anything(span.address, host.address_of(memory), nbytes):
        return
    arguments: tuple[Any, ...]
    if inward:
        arguments = cu.cuMemcpyHtoDAsync, span.address, memory, nbytes, queue.address
    else:
        arguments = cu.cuMemcpyDtoHAsync, memory, span.address, nbytes, queue.address
    # Holding a NumPy array fixes its memory. Others can be resized or closed unless we hold a view.
    is_fixed = type(array) is bytes or hasattr(type(array), "ctypes")
    stream.submit(queue.call, arguments, (span.claim,), ((array if is_fixed else memory, nbytes),))


def check_match(span: Span, dtype: DType, nbytes: int, inward: bool) -> None:
    step = 1 if inward else -1
    source, target = (dtype, span.dtype)[::step]
    is_taken = target is source or _is_raw(source, target) or _is_raw(target, source)
    if not is_taken and target != source:
        raise TypeError(f"cannot copy {source} to {target}: convert it first, or use view()")
    size, room = (nbytes, span.nbytes)[::step]
    if size != room:
        raise ValueError(f"cannot copy {size} bytes to {room} bytes: slice the larger side")


def _is_raw(dtype: DType, other: DType) -> bool:
    """Say whether a dtype is bytes, or the other's records without their fields, as CuPy's are."""
    return dtype is _BYTE or (other.name not in BY_NAME and dtype.name == f"V{other.itemsize}")


def moves_anything(first: int, second: int, nbytes: int) -> bool:
    """Say whether a copy between two addresses has an effect. Refuse one whose sides overlap."""
    if 0 < abs(first - second) < nbytes:
        raise ValueError("the source and the target overlap: copy through another buffer")
    return nbytes > 0 and first != second
