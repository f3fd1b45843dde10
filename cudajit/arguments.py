"""Arrays as a kernel's arguments, where a plain pointer is not enough."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NoReturn, Self, SupportsIndex

from cudajit._launch import operands, tensor_maps
from cudajit._launch.operands import Mapped, WrappedArray, unwrap
from cudajit._ownership import registry
from cudajit._types import wording
from cudajit._types.annotations import GpuArray, Shape

__all__ = ["TensorMap", "strided", "tensor_map", "untyped"]


def strided(array: GpuArray) -> GpuArray:
    """Let an array that is not contiguous go to a pointer, as the address of its first element.

    The kernel must know the strides. All other checks stay, and the array is ordered and kept.
    """
    return WrappedArray(array, True, False)


def untyped(array: GpuArray) -> GpuArray:
    """Let an array of any dtype go to a pointer, a span or an mdspan, with its bytes as they are.

    All other checks stay, and the array is ordered and kept.
    """
    return WrappedArray(array, False, True)


class TensorMap(Mapped):
    """A ``CUtensorMap`` with its array, which each launch checks, orders and keeps.

    ``bytes(tensor_map)`` is the descriptor alone.
    """

    __slots__ = ()

    def __init__(self) -> None:
        raise TypeError("a TensorMap is made by cudajit.tensor_map(array, box=...)")

    def __copy__(self) -> Self:
        return self

    def __reduce__(self) -> NoReturn:
        raise TypeError("a TensorMap holds an address of this process: cannot pickle one")

    def __repr__(self) -> str:
        return f"<TensorMap of a {type(self.array).__name__}>"


def tensor_map(
    array: GpuArray,
    box: Shape,
    *,
    swizzle: int | None = None,
    steps: Sequence[SupportsIndex] | None = None,
    l2_promotion: int | None = None,
    fill_nan: bool = False,
) -> TensorMap:
    """Describe an array to the tensor memory accelerator (TMA), for a ``CUtensorMap`` parameter.

    :param array: Any GPU array whose last axis is contiguous.
    :param box: The shape of the tile that one copy moves, in the array's own order of axes. The
        kernel's coordinates run the other way, from the last axis to the first.
    :param swizzle: The span of the swizzle in shared memory: 32, 64 or 128 bytes.
    :param steps: Take every n-th element of the box along each axis.
    :param l2_promotion: The size of a fetch into the L2 cache: 64, 128 or 256 bytes.
    :param fill_nan: Read what lies outside the array as NaN instead of zero.
    :raises ValueError: If a limit of the hardware is broken. It says which.
    """
    bare, context = unwrap(array)[0], registry.current()
    described = context.call(operands.describe, bare, 0)
    if described is None:
        raise TypeError(f"expected a GPU array, got {wording.describe(bare)}")
    data = tensor_maps.encode(context, described, box, steps, swizzle, l2_promotion, fill_nan)
    made = TensorMap.__new__(TensorMap)
    Mapped.__init__(made, data, bare, described)
    return made
