"""Repeating one value over a buffer."""

from __future__ import annotations

import sys
from typing import Any

from cudajit._memory.spans import Span
from cudajit._ownership.streams import StreamClaim
from cudajit._types.dtypes import BY_NAME, DType, record_of
from cudajit._types.floats import FORMATS
from cudajit._types.signature import CType
from cudajit._types.values import encode
from cudajit_bindings import driver as cu


def fill(span: Span, value: object, stream: StreamClaim) -> None:
    pattern, queue = _encode(value, span.dtype), stream.queue
    if span.nbytes:
        arguments = _repeat, pattern, span.address, span.nbytes, queue.address
        stream.submit(queue.context.call, arguments, (span.claim,))


def _repeat(pattern: bytes, address: int, nbytes: int, stream: int) -> None:
    size = len(pattern)
    width = next(width for width in (4, 2, 1) if not (size % width or address % width))
    memset = {4: cu.cuMemsetD32Async, 2: cu.cuMemsetD16Async, 1: cu.cuMemsetD8Async}[width]
    words = [int.from_bytes(pattern[i : i + width], "little") for i in range(0, size, width)]
    if len(set(words)) == 1:
        memset(address, words[0], nbytes // width, stream)
        return
    # The driver has no wider fill: write one element, and keep doubling it.
    for index, word in enumerate(words):
        memset(address + index * width, word, 1, stream)
    while size < nbytes:
        cu.cuMemcpyAsync(address + size, address, min(size, nbytes - size), stream)
        size *= 2


def _encode(value: Any, dtype: DType) -> bytes:
    if isinstance(value, bytes | bytearray):
        if len(value) != dtype.itemsize:
            raise ValueError(f"one {dtype} is {dtype.itemsize} bytes, not {len(value)}")
        return bytes(value)
    if getattr(value, "ndim", 0):
        raise TypeError("fill takes one value: copy an array with copy_from")
    if dtype.name not in BY_NAME:
        return _encode(_record_bytes(value, dtype), dtype)
    if dtype.name.startswith("float8") and dtype.name not in (*FORMATS, "float8_e8m0fnu"):
        raise TypeError(f"fill a buffer of {dtype} with the byte of one item")
    return encode(value, CType(dtype.name, "opaque", dtype.itemsize, dtype.itemsize, dtype.name))


def _record_bytes(value: Any, dtype: DType) -> bytes:
    """Return the bytes of one item of a buffer of records, or of raw bytes such as ``V8``."""
    numpy, record = sys.modules.get("numpy"), record_of(dtype)
    if numpy and isinstance(value, numpy.void):
        if record is None or value.dtype.names is None or value.dtype == record:
            return bytes(value.tobytes())
        value = value.item()  # NumPy checks that a tuple's numbers fit, but not another record's
    if not numpy or record is None:
        raise TypeError(f"fill a buffer of {dtype} with the bytes of one item")
    if not isinstance(value, tuple):
        raise TypeError(f"fill a buffer of {dtype} with a tuple, or with the bytes of one item")
    item = numpy.zeros((), record)  # or its padding could hold anything
    item[()] = value
    return bytes(item.tobytes())
