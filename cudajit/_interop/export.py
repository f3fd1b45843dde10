"""Lending a buffer to another library, after the work that we have queued on it."""

from __future__ import annotations

import ctypes
import itertools
from typing import Any

from cudajit._interop import cupy
from cudajit._interop import dlpack as capsules
from cudajit._interop.arrays import c_strides
from cudajit._interop.streams import as_stream
from cudajit._memory import copies
from cudajit._memory.allocation import allocate
from cudajit._memory.spans import MemoryKind, Span
from cudajit._ownership import events, streams
from cudajit._ownership.fences import fences_of
from cudajit._ownership.queues import LEGACY
from cudajit._ownership.streams import StreamClaim
from cudajit._types.dtypes import dlpack_code_of, record_of
from cudajit_bindings import driver as cu

_NO_ORDERING = -1
_HOST = (capsules.CPU, 0)


def dlpack_device(span: Span) -> tuple[int, int]:
    """``__dlpack_device__``. DLPack gives pinned and managed memory the device number 0."""
    span.claim.hold()
    if span.kind == "device":
        return capsules.CUDA, span.claim.resource.context.device
    return capsules.CUDA_HOST if span.kind == "pinned" else capsules.CUDA_MANAGED, 0


def dlpack(
    span: Span,
    *,
    stream: int | None = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> object:
    """``__dlpack__``, as the Python array API standard describes it."""
    home, context = dlpack_device(span), span.claim.resource.context
    device = home if dl_device is None else (int(dl_device[0]), int(dl_device[1]))
    if (code := dlpack_code_of(span.dtype)) is None:
        raise BufferError(f"DLPack has no type for {span.dtype}: export .view('uint8') instead")
    if device not in (home, _HOST, (capsules.CUDA, context.device)):
        raise BufferError(f"a buffer on DLPack device {home} cannot be exported to {device}")
    if stream is not None and (not isinstance(stream, int) or isinstance(stream, bool)):
        raise TypeError(f"stream must be an int or None, not {type(stream).__name__}")
    if stream is not None and (stream == 0 or stream < _NO_ORDERING):
        raise ValueError(f"DLPack forbids stream {stream}; the default stream is 1 or None")
    must_copy = device == _HOST and span.kind == "device"
    if must_copy and copy is False:
        raise BufferError("device memory cannot reach the host without a copy")

    copied = bool(copy or must_copy)
    if copied:
        span = _copy(span, "pinned" if device == _HOST else span.kind)
    elif stream is None and device[0] != capsules.CUDA:  # the consumer may be the host
        for event in fences_of(span.claim.resource):
            context.call_relaxed(cu.cuEventSynchronize, event)
    elif stream != _NO_ORDERING:
        _order_before(span, as_stream(stream or LEGACY, context))

    shape = span.shape
    axes = ctypes.c_int64 * len(shape)
    tensor = capsules.Tensor(span.address, *device, len(shape), code, 8 * span.dtype.itemsize, 1)
    tensor.shape, tensor.strides = axes(*shape), axes(*c_strides(shape, 1))
    return capsules.lend(
        tensor,
        (tensor, span.claim.hold()),
        versioned=max_version is not None and max_version[0] >= capsules.VERSION[0],
        flags=capsules.IS_COPIED if copied else 0,
    )


def array_interface(span: Span) -> dict[str, Any]:
    """``__cuda_array_interface__``, version 3."""
    span.claim.hold()
    # The protocol names one stream. The default one outlives any consumer, as it must.
    is_ordered = _order_before(span, streams.default_stream(span.claim.resource.context))
    interface = {
        "version": 3,
        "shape": span.shape,
        "typestr": span.dtype.typestr,
        "data": (span.address if span.nbytes else 0, False),
        "strides": None,
        "stream": LEGACY if is_ordered else None,
    }
    record = record_of(span.dtype)
    if record is not None and (fields := _fields_of(record)) and not cupy.chokes_on(fields):
        interface["descr"] = fields
    return interface


def _fields_of(record: Any) -> list[Any] | None:
    """Return a record's ``descr``, or None if the protocol cannot describe it."""
    try:
        *fields, (name, *last) = record.descr
    except ValueError:  # its fields overlap, as a union's do, or are out of order
        return None
    # CuPy takes a record to end with its last named field.
    padding = next(it for n in itertools.count() if (it := f"padding{n}") not in record.names)
    return [*fields, (name or padding, *last)]


def _order_before(span: Span, consumer: StreamClaim) -> bool:
    """Make a stream wait for our work on the memory, unless that would ruin a capture."""
    if consumer.call(consumer.queue.is_capturing):
        return False
    for event in fences_of(span.claim.resource, exempt=consumer.queue):
        events.wait_for(consumer, event, external=False)
    return True


def _copy(span: Span, kind: MemoryKind) -> Span:
    context = span.claim.resource.context
    target = allocate(context, span.shape, span.dtype, kind)
    stream = streams.create(context, non_blocking=True, priority=0)  # it waits for nothing else
    _order_before(span, stream)
    copies.between_buffers(target, span, stream)
    stream.synchronize()
    return target
