"""Copies between a buffer and any array, ours or not, on the host or on a device."""

from __future__ import annotations

from typing import Any

from cudajit._interop import consume, dlpack, ordering, pytorch
from cudajit._interop.arrays import Array
from cudajit._interop.streams import CURRENT_STREAM, as_stream
from cudajit._memory import copies, host
from cudajit._memory.spans import Span, Spanning, span_of
from cudajit._ownership import events, registry
from cudajit._ownership.resources import Claimant
from cudajit._ownership.streams import StreamClaim, default_stream
from cudajit._types.dtypes import DType, is_unknown, raw, record_of


def copy(span: Span, other: Any, given: object, *, inward: bool, wait: bool = False) -> None:
    """Queue a copy on the stream that was given. Without one, wait for it on the default stream."""
    span.claim.hold()
    context = span.claim.resource.context
    stream = as_stream(given, context, (other,))
    if isinstance(other, Spanning):
        theirs = span_of(other)
        if given is None and theirs.claim.resource.context is not context:
            theirs.claim.hold()
            # As cuMemcpyPeer would.
            events.wait_for_stream(stream, default_stream(theirs.claim.resource.context))
        copies.between_buffers(*((span, theirs) if inward else (theirs, span)), stream)
    elif isinstance(other, Claimant):
        raise TypeError(f"cannot copy between a Buffer and a {type(other).__name__}")
    elif _is_plain_host_array(other):
        copies.with_host(span, other, stream, inward)
    else:
        array = stream.call(_describe, other, stream.queue.address)
        _with_foreign(span, array, stream, inward, given is CURRENT_STREAM)
    if wait or given is None:
        stream.synchronize()


def _with_foreign(
    span: Span, array: Array, stream: StreamClaim, inward: bool, is_current: bool
) -> None:
    if not array.contiguous:
        raise ValueError("the array is not contiguous: make a copy of it in C order first")
    if array.readonly and not inward:
        raise ValueError("cannot copy to a read-only array")
    copies.check_match(span, array.dtype, array.nbytes, inward)
    if not copies.moves_anything(span.address, array.address, array.nbytes):
        return
    home = ordering.context_of(array, span.claim.resource.context)
    theirs = array.address, None if array.device is None else home
    target, source = (copies.end_of(span), theirs)[:: 1 if inward else -1]
    call = copies.driver_call(target, source, array.nbytes, stream)
    ordering.submit(stream, *call, (span.claim,), (array,), is_current)


def _is_plain_host_array(array: Any) -> bool:
    if host.is_host_type(type(array)):
        return True
    if pytorch.is_tensor(array):  # NumPy cannot take all of those on the host
        return False
    if hasattr(array, "__dlpack_device__"):
        return bool(array.__dlpack_device__()[0] == dlpack.CPU)
    return not hasattr(array, "__cuda_array_interface__")


def _describe(array: object, stream: int) -> Array:
    if pytorch.is_tensor(array):
        return pytorch.describe(array, pageable=True)
    if (described := consume.describe(array, stream)) is None:
        raise TypeError(f"a {type(array).__name__} is on a device, but does not give its memory")
    if record_of(described.dtype) is not None:  # to a copy, they are bytes of the right size
        return described._replace(dtype=raw(described.dtype.itemsize))
    return described


def packed(array: Any) -> tuple[Any, tuple[int, ...], DType]:
    """Return an array, packed if it is on the host with gaps, and its shape and dtype."""
    if isinstance(array, Spanning):
        span = span_of(array)
        span.claim.hold()
        return array, span.shape, span.dtype
    if _is_plain_host_array(array):
        return host.packed(array)
    array = pytorch.packed(array) if pytorch.is_tensor(array) else array
    described = registry.current().call(_describe, array, 0)
    if is_unknown(described.dtype):
        raise TypeError(f"unsupported dtype {described.dtype}: view the array as uint8 first")
    return array, tuple(described.shape), described.dtype
