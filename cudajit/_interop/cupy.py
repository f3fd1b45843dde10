"""CuPy's arrays and streams. Nothing here runs unless the program has imported it."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import gc
import sys
from typing import Any

from cudajit._interop.arrays import Array, ForeignStream
from cudajit._ownership.queues import LEGACY
from cudajit._types.dtypes import cached_dtype

_WORD = ctypes.sizeof(ctypes.c_void_p)


def is_array(value: object) -> bool:
    cupy = sys.modules.get("cupy")
    return cupy is not None and isinstance(value, cupy.ndarray)


def describe(array: Any) -> Array | None:
    """Describe an array from CuPy's pool. About any other, only the driver can be believed."""
    cuda, data = sys.modules["cupy"].cuda, array.data
    is_pooled = type(data.mem) is cuda.memory.PooledMemory
    if not is_pooled or not array.size or array.dtype.kind not in "biufc":
        return None
    device = data.device_id
    stream = cuda.get_current_stream(device).ptr
    contiguous = array.flags.c_contiguous
    layout = data.ptr, array.shape, cached_dtype(array.dtype), contiguous, False
    is_ordered = functools.partial(is_reused_on, data.mem, stream)
    strides = None if contiguous else array.strides
    return Array(*layout, device, stream or LEGACY, data.mem, is_ordered, strides)


def is_reused_on(memory: Any, stream: int) -> bool:
    """Say whether memory is known to go back to a stream: the one that allocated it.

    That never changes, so a yes is noted on the memory, where the C finds it too.
    """
    if getattr(memory, "_cudajit_home", None) == stream:
        return True
    if is_home := _was_allocated_on(memory, stream):
        with contextlib.suppress(AttributeError):  # a release whose memory takes no attributes
            memory._cudajit_home = stream
    return is_home


def _was_allocated_on(memory: Any, stream: int) -> bool:
    """CuPy cannot be told of another stream, and has no public way to ask for this one.

    So we look, in the releases whose pools we know. In any other, the answer is no.
    """
    cupy, pool = sys.modules["cupy"], memory.pool()
    tables = [it for it in gc.get_referents(pool) if type(it) is dict]
    for table in tables:  # CuPy 13 lists the chunks in use, by address
        if (home := getattr(table.get(memory.ptr), "stream_ident", None)) is not None:
            return bool(home == stream)
    if not cupy.__version__.startswith("14."):
        return False
    # In CuPy 14, the memory's last three fields are its identity, its chunk and its dictionary.
    end = id(memory) + type(memory).__dictoffset__
    if ctypes.c_void_p.from_address(end - 2 * _WORD).value != id(memory.identity):
        return False
    arena = getattr(ctypes.py_object.from_address(end - _WORD).value, "arena", None)
    arenas = [entry() for table in tables if callable(entry := table.get(stream))]
    return arena is not None and arena in arenas


def chokes_on(fields: list[Any]) -> bool:
    """Whether CuPy is in use, and cannot read a ``descr``: one with an array or a record inside."""
    return "cupy" in sys.modules and any(len(it) > 2 or type(it[1]) is list for it in fields)


def current_stream(device: int) -> object:
    return sys.modules["cupy"].cuda.get_current_stream(device)


def describe_stream(stream: Any) -> ForeignStream | None:
    cupy = sys.modules.get("cupy")
    if cupy is None or not isinstance(stream, cupy.cuda.Stream | cupy.cuda.ExternalStream):
        return None
    is_own = type(stream) is cupy.cuda.Stream and not getattr(stream, "_foreign_stream_ref", None)
    return ForeignStream(stream.ptr, is_owned=is_own)
