"""A `Buffer` as plain data."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Literal, TypeAlias, TypeVar

from cudajit._ownership.resources import Claim, Claimant, with_claim
from cudajit._types.dtypes import DType

MemoryKind: TypeAlias = Literal["device", "pinned", "managed"]
"""On the GPU, page-locked on the host, or moving between the two as each touches it."""
B = TypeVar("B", bound="Spanning")


class Span:
    """Contiguous elements in the memory of a claim. It never changes."""

    __slots__ = ("address", "claim", "dtype", "is_view", "kind", "nbytes", "shape")

    def __init__(
        self,
        claim: Claim,
        address: int,
        shape: tuple[int, ...],
        dtype: DType,
        kind: MemoryKind = "device",
        is_view: bool = False,
    ) -> None:
        self.claim, self.address, self.kind, self.is_view = claim, address, kind, is_view
        self.shape, self.dtype, self.nbytes = shape, dtype, math.prod(shape) * dtype.itemsize


class Spanning(Claimant):
    """The base of `Buffer`, as the layers below it see it."""

    __slots__ = ("_span",)
    _span: Span


span_of: Callable[[Spanning], Span] = operator.attrgetter("_span")


def with_span(cls: type[B], span: Span) -> B:
    buffer = with_claim(cls, span.claim)
    buffer._span = span
    return buffer
