"""The ticket by which another process opens a buffer or an event."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from cudajit._types.dtypes import DType, as_dtype
from cudajit_bindings import CudaError, Struct

T = TypeVar("T")
S = TypeVar("S", bound=Struct)


@dataclass(frozen=True, repr=False)
class IpcHandle:
    """Names a buffer or an event to other processes on this machine, while its owner keeps it."""

    _kind: str
    _opaque: bytes
    _offset: int = 0
    _shape: tuple[int, ...] = ()
    _dtype: DType | None = None
    _process: int = field(default=0, compare=False)  # the first pickles have none

    def __repr__(self) -> str:
        contents = f", {self._dtype}{list(self._shape)}" if self._dtype else ""
        return f"<IpcHandle {self._kind}{contents}>"


IpcHandle.__module__ = "cudajit.memory"  # pickles hold this name, so it is the public one


def open_with(function: Callable[[S], T], handle: object, kind: str, struct: type[S]) -> T:
    """Give a handle's bytes to the function that opens it."""
    if not isinstance(handle, IpcHandle) or handle._kind != kind:
        raise TypeError(f"expected the ipc_handle() of a CUDA {kind}, not {handle!r}")
    try:
        return function(struct.from_bytes(handle._opaque))
    except CudaError as error:
        if handle._process == os.getpid():  # the driver blames the context
            cause = f"an IpcHandle opens only in another process: here, use the {kind} itself"
            error.args = (f"{cause} ({error.function} failed with {error.status.name})",)
        raise


def layout_of(handle: IpcHandle) -> tuple[int, tuple[int, ...], DType]:
    """Return where a buffer starts in its allocation, its shape and its dtype."""
    return handle._offset, handle._shape, as_dtype(handle._dtype)
