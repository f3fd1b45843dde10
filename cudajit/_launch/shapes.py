"""The shape of a launch: its grid, its block, its shared memory and its attributes."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from typing import Any, SupportsIndex, TypeAlias

from cudajit_bindings import driver as cu

Dim3 = tuple[int, int, int]
Extent: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
"""The size of a grid, a block or a cluster: one integer, or up to three as ``(x, y, z)``."""


class Config:
    """A checked shape, for any stream. It never changes."""

    __slots__ = ("_attributes", "_pointer", "address", "block", "grid", "shared_bytes")

    def __init__(
        self, grid: Dim3, block: Dim3, shared_bytes: int, attributes: Sequence[bytes] = ()
    ) -> None:
        self.grid, self.block, self.shared_bytes = grid, block, shared_bytes
        ffi = cu.ffi
        # By position, which takes a third of the time.
        self._pointer = ffi.new("CUlaunchConfig *", (*grid, *block, shared_bytes))
        self.address = int(ffi.cast("uintptr_t", self._pointer))
        if attributes:
            self._attributes = ffi.new("CUlaunchAttribute[]", len(attributes))
            ffi.buffer(self._attributes)[:] = b"".join(attributes)
            self._pointer.attrs, self._pointer.numAttrs = self._attributes, len(attributes)

    def on(self, stream: int) -> Any:
        """Return a ``CUlaunchConfig *`` for a stream. It is good while this object lives."""
        pointer = cu.ffi.new("CUlaunchConfig *", self._pointer[0])
        pointer.hStream = stream
        return pointer


def are_plain(*extents: object) -> bool:
    """Whether these can be a cache's key. The types matter: 4.0 equals 4, but is no grid."""
    for extent in extents:
        if type(extent) is tuple:
            for length in extent:
                if type(length) is not int:
                    return False
        elif type(extent) is not int:
            return False
    return True


def as_dim3(extent: Any, what: str) -> Dim3:
    if type(extent) is int and extent > 0:
        return extent, 1, 1
    axes = extent if isinstance(extent, tuple | list) else (extent,)
    if not 1 <= len(axes) <= 3:
        raise ValueError(f"the {what} has one to three axes, not {len(axes)}")
    try:
        x, y, z = map(operator.index, (*axes, 1, 1)[:3])
    except TypeError:
        raise TypeError(
            f"the {what} is an integer or a tuple of up to three, not {extent!r}"
        ) from None
    if x < 1 or y < 1 or z < 1:
        raise ValueError(f"the {what} must be at least 1 along each axis, not {extent!r}")
    return x, y, z


def as_count(value: Any, what: str) -> int:
    if not hasattr(value, "__index__"):
        raise TypeError(f"{what} is an integer, not {value!r}")
    count = operator.index(value)
    if count < 0:
        raise ValueError(f"{what} cannot be negative: {count}")
    return count


def launch_attributes(
    grid: Dim3,
    cooperative: bool,
    cluster: Extent | None,
    dependent: bool,
    others: Iterable[cu.CUlaunchAttribute],
) -> list[bytes]:
    chosen: dict[int, dict[str, Any]] = {}
    if cooperative:
        chosen[cu.CU_LAUNCH_ATTRIBUTE_COOPERATIVE] = {"cooperative": 1}
    if cluster is not None:
        shape = as_dim3(cluster, "cluster")
        if any(map(operator.mod, grid, shape)):
            raise ValueError(f"the grid {grid} is not a whole number of clusters of {shape}")
        chosen[cu.CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION] = {"clusterDim": shape}
    if dependent:
        serialization = cu.CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
        chosen[serialization] = {"programmaticStreamSerializationAllowed": 1}
    attributes = [
        bytes(cu.ffi.buffer(cu.ffi.new("CUlaunchAttribute *", {"id": key, "value": value})))
        for key, value in chosen.items()
    ]
    for other in others:
        if not isinstance(other, cu.CUlaunchAttribute):
            raise TypeError(f"attributes must be CUlaunchAttribute structs, not {other!r}")
        attributes.append(bytes(other))
    return attributes
