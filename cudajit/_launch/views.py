"""Arrays passed as ``cuda::std::span`` or ``mdspan``, with their extents and strides."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from typing import Any

from cudajit._interop import consume
from cudajit._interop.arrays import Array, c_strides, is_contiguous
from cudajit._launch import pointers
from cudajit._launch.operands import Operands, by_name, unwrap
from cudajit._launch.slots import Slot, ViewLayout, slot_for
from cudajit._types import records, views, wording
from cudajit._types.signature import POINTER_SIZE, CType

_Convert = Callable[[Any, Operands], bytes]

_COPY = "copy it, or declare a cuda::std::mdspan with layout_stride"


def converter_for(slot: Slot, as_struct: _Convert) -> View | None:
    """Return None unless the slot's type is a view whose layout is known."""
    return View(slot, view, as_struct) if (view := views.of(slot.ctype)) else None


def advice(ctype: CType) -> str:
    """Say why a struct that looks like a view takes no array."""
    if views.of(ctype) or not re.match(r"cuda::[\w:]*mdspan<", ctype.spelling):
        return ""
    return "; an mdspan takes an array only with one of the standard layouts and accessors"


class View:
    """Converts an array. Anything else is converted `as_struct`."""

    def __init__(self, slot: Slot, view: views.View, as_struct: _Convert) -> None:
        data, *numbers = slot.ctype.fields or ()
        assert data.type.element
        self._slot, self._size, self._view, self._as_struct = slot, slot.size, view, as_struct
        self._data, self._itemsize = slot_for(data.type, data.offset), data.type.element.size
        # The offset of each dynamic extent, and then of each stride.
        index = numbers[0].type.element or numbers[0].type if numbers else None
        self._width = index.size if index else POINTER_SIZE
        self._offsets = [
            it.offset + axis * self._width for it in numbers for axis in range(it.type.count)
        ]
        self._index, is_signed = index, bool(index and str(index.dtype).startswith("int"))
        self._largest = (1 << 8 * self._width - is_signed) - 1

    def convert(self, value: Any, operands: Operands) -> bytes:
        if value is None and None in self._view.extents:
            return bytes(self._size)  # an empty view
        bare, is_strided, is_untyped = unwrap(value)
        if self._is_mirror(value):
            return self._as_struct(
                value.reshape(-1)[0] if value.dtype.names else value.tobytes(), operands
            )
        if (array := operands.take(bare)) is None:
            if by_name(value) is not None or isinstance(value, tuple) or records.sized_bytes(value):
                return self._as_struct(value, operands)
            raise TypeError(f"expected a GPU array, got {wording.describe(bare)}")
        if not is_untyped:
            pointers.check_dtype(array, self._data)
        pointers.check_access(array, self._data, self._view.alignment)
        shape, strides = self._axes(array, is_strided)
        self._check_extents(shape)
        numbers = [n for n, static in zip(shape, self._view.extents, strict=True) if static is None]
        if self._view.layout == "stride":
            numbers += (strides := self._in_elements(shape, strides))
            self._check_range(1 + sum((n - 1) * s for n, s in zip(shape, strides, strict=True)))
        elif not is_strided:
            self._check_layout(shape, strides)
        self._check_range(max(math.prod(shape), *numbers, 0))

        data, start = bytearray(self._size), self._data.offset
        data[start : start + POINTER_SIZE] = array.address.to_bytes(POINTER_SIZE, "little")
        for offset, number in zip(self._offsets, numbers, strict=True):
            data[offset : offset + self._width] = number.to_bytes(self._width, "little")
        return bytes(data)

    def native_slot(self) -> Slot:
        view = self._view
        data = self._data._replace(alignment=max(self._data.alignment, view.alignment))
        extents = tuple(-1 if it is None else it for it in view.extents)
        numbers = tuple(self._offsets), self._itemsize, self._width, self._largest
        layout = ViewLayout(view.layout, extents, *numbers)
        return self._slot._replace(kind="view", members=(data,), view=layout)

    def _is_mirror(self, value: Any) -> bool:
        """Whether NumPy holds the view's own bytes, as in ``array([address, size], "uint64")``."""
        if (
            not records.is_numpy(value)
            or value.nbytes != self._size
            or value.dtype.kind not in "iuV"
        ):
            return False
        if consume.is_known_to_the_driver(value.__array_interface__["data"][0]):
            return False
        if value.dtype.kind == "V":
            return bool(value.size == 1)
        start = self._data.offset
        if address := int.from_bytes(value.tobytes()[start : start + POINTER_SIZE], "little"):
            return consume.is_known_to_the_driver(address)
        return bool(self._data.dtype != value.dtype)  # or else it is a host array of zeros

    def _axes(self, array: Array, is_strided: bool) -> tuple[list[int], list[int]]:
        """Return the extents in the view's elements, and the strides in bytes."""
        size, itemsize, rank = self._itemsize, array.dtype.itemsize, len(self._view.extents)
        shape = list(array.shape)
        strides = list(array.strides or c_strides(shape, itemsize))
        if self._view.layout == "span":  # which has no axes to keep apart
            if not (array.contiguous or is_strided):
                raise ValueError(f"the array is not C-contiguous, as a span must be; {_COPY}")
            shape, strides = [math.prod(shape)], [itemsize]
        if itemsize != size:  # the last axis holds the parts of each element
            count, rest = divmod(shape[-1] * itemsize, size) if shape else (0, 1)
            if rest or (strides[-1] != itemsize and shape[-1] > 1):
                raise ValueError(
                    f"the last axis of the array, which has the shape {tuple(array.shape)}, is no "
                    f"contiguous run of whole elements of {size} bytes"
                )
            shape[-1], strides[-1] = count, size
            if count == 1 and len(shape) == rank + 1:
                del shape[-1], strides[-1]
        if len(shape) != rank:
            raise ValueError(
                f"expected an array of rank {rank}, got one of the shape {tuple(array.shape)}"
            )
        return shape, strides

    def _check_extents(self, shape: Sequence[int]) -> None:
        for axis, (length, static) in enumerate(zip(shape, self._view.extents, strict=True)):
            if static not in (None, length):
                raise ValueError(f"the extent of axis {axis} is fixed at {static}, got {length}")

    def _check_layout(self, shape: Sequence[int], strides: Sequence[int]) -> None:
        is_left = self._view.layout == "left"
        step = -1 if is_left else 1
        if not is_contiguous(shape[::step], strides[::step], self._itemsize):
            order = (
                "in Fortran order, as layout_left" if is_left else "C-contiguous, as layout_right"
            )
            raise ValueError(f"the array is not {order} needs; {_COPY}")

    def _in_elements(self, shape: Sequence[int], strides: Sequence[int]) -> list[int]:
        steps = []
        for axis, (length, stride) in enumerate(zip(shape, strides, strict=True)):
            step, rest = divmod(stride, self._itemsize)
            if length == 1 or 0 in shape:  # the stride is never used, and may be anything
                step = step if 0 < step <= self._largest and not rest else 1
            elif rest or step < 0:
                raise ValueError(
                    f"axis {axis} has a stride of {stride} bytes, and an mdspan steps forward by "
                    f"whole elements of {self._itemsize}; copy the array"
                )
            elif not step and self._data.writable:
                raise ValueError(
                    f"axis {axis} is broadcast, so its elements would overwrite one another; "
                    "declare them const, or copy the array"
                )
            steps.append(step)
        return steps

    def _check_range(self, count: int) -> None:
        if count > self._largest:
            raise OverflowError(
                f"the array spans {count} elements, and the index type, {self._index}, ends at "
                f"{self._largest}; declare a wider one"
            )
