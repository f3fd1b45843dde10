"""Another library's array, as plain data."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from cudajit._types.dtypes import DType


class Array(NamedTuple):
    """What a consumer needs to know about an array."""

    address: int
    shape: tuple[int, ...]
    dtype: DType
    contiguous: bool
    readonly: bool
    device: int | None
    """Its device's ordinal, or None for pinned and managed memory, which all devices reach."""
    stream: int | None
    """The producer's stream, if the consumer must order its work with it, before and after."""
    owner: object
    """What keeps the memory alive."""
    entrust: Callable[[], bool] | None = None
    """For memory of an allocator that reuses it in stream order: sees to it that reuse follows the
    work on `stream`. Returns False if it cannot, and then the owner must be held."""
    strides: tuple[int, ...] | None = None
    """In bytes, if it is not contiguous."""

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


class ForeignStream(NamedTuple):
    """What another library's stream object says of itself."""

    address: int
    device: int | None = None
    """Whose default stream is meant, if the object knows."""
    is_owned: bool = False
    """Whether the handle is certain to be good for as long as the object lives."""
    is_lasting: bool = False
    """Whether it is good even after that, since the stream is never destroyed."""


def is_contiguous(shape: Sequence[int], strides: Sequence[int], itemsize: int) -> bool:
    """Whether the elements lie side by side in C order. The stride of a unit axis is free."""
    expected = itemsize
    for extent, stride in zip(reversed(shape), reversed(strides), strict=True):
        if extent != 1 and stride != expected:
            return 0 in shape
        expected *= extent
    return True


def c_strides(shape: Sequence[int], itemsize: int) -> list[int]:
    """Return the strides of a contiguous array."""
    return [itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def reach(shape: Sequence[int], strides: Sequence[int], itemsize: int) -> tuple[int, int]:
    """Return where the bytes of a strided array start and end, from its first element."""
    moves = [(extent - 1) * stride for extent, stride in zip(shape, strides, strict=True)]
    return sum(min(move, 0) for move in moves), sum(max(move, 0) for move in moves) + itemsize
