"""Describing an array to the tensor memory accelerator.

The driver says only "invalid argument", so each of its limits is checked here first, by name.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any

from cudajit._interop.arrays import Array, c_strides
from cudajit._ownership.contexts import ContextState
from cudajit._types.dtypes import DType
from cudajit_bindings import Error
from cudajit_bindings import driver as cu

_ALIGNMENT = 16
_MOST_AXES, _LONGEST_BOX, _LONGEST_STEP = 5, 256, 8
_LONGEST_AXIS, _STRIDE_LIMIT = 1 << 32, 1 << 40
_NAMED_TYPES = ("int32", "int64", "float16", "float32", "float64", "bfloat16")
_SWIZZLES = {0: "NONE", 32: "32B", 64: "64B", 128: "128B"}
_PROMOTIONS = {0: "NONE", 64: "L2_64B", 128: "L2_128B", 256: "L2_256B"}


def encode(
    context: ContextState,
    array: Array,
    box: Any,
    steps: Any,
    swizzle: int | None,
    l2_promotion: int | None,
    fill_nan: bool,
) -> bytes:
    """Return a tiled ``CUtensorMap``. Everything is given in the array's order of axes."""
    _check_device(context)
    shape, dtype = tuple(array.shape), array.dtype
    if not 1 <= len(shape) <= _MOST_AXES:
        raise ValueError(f"a tensor map has 1 to {_MOST_AXES} axes, and the array has {len(shape)}")
    data_type, strides = _data_type(dtype, fill_nan), _strides(array)
    box = _for_each_axis(box, "box", shape, _LONGEST_BOX)
    steps = (1,) * len(shape) if steps is None else steps
    steps = _for_each_axis(steps, "steps", shape, _LONGEST_STEP)
    swizzling = _choice(swizzle, "swizzle", _SWIZZLES)
    promotion = _choice(l2_promotion, "l2_promotion", _PROMOTIONS)
    _check_box(context, box, steps, dtype, swizzle)
    fill = "NAN_REQUEST_ZERO_FMA" if fill_nan else "NONE"
    tensor_map = context.call(
        cu.cuTensorMapEncodeTiled,
        data_type,
        array.address,
        *(axes[::-1] for axes in (shape, strides, box, steps)),
        cu.CU_TENSOR_MAP_INTERLEAVE_NONE,
        cu.CUtensorMapSwizzle[f"CU_TENSOR_MAP_SWIZZLE_{swizzling}"],
        cu.CUtensorMapL2promotion[f"CU_TENSOR_MAP_L2_PROMOTION_{promotion}"],
        cu.CUtensorMapFloatOOBfill[f"CU_TENSOR_MAP_FLOAT_OOB_FILL_{fill}"],
    )
    return bytes(tensor_map)


def _check_device(context: ContextState) -> None:
    major = cu.cuDeviceGetAttribute(cu.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, context.device)
    if major < 9:
        raise Error(f"tensor maps need compute capability 9.0, and this GPU's is {major}.x")


def _data_type(dtype: DType, fill_nan: bool) -> int:
    """Types that the hardware has no name for are moved as unsigned integers of their size."""
    name = dtype.name if dtype.name in _NAMED_TYPES else f"uint{8 * dtype.itemsize}"
    if dtype.itemsize not in (1, 2, 4, 8):
        raise TypeError(f"a tensor map's elements have 1, 2, 4 or 8 bytes, unlike {dtype}")
    if fill_nan and "float" not in name:
        raise ValueError(f"fill_nan needs floats of 16 bits or more, and the array has {dtype}")
    return cu.CUtensorMapDataType[f"CU_TENSOR_MAP_DATA_TYPE_{name.upper()}"]


def _strides(array: Array) -> list[int]:
    """Check the array's layout, and return the strides in bytes of all its axes but the last."""
    shape, itemsize = array.shape, array.dtype.itemsize
    *strides, last = array.strides or c_strides(shape, itemsize)
    for axis, length in enumerate(shape):
        if not 1 <= length <= _LONGEST_AXIS:
            raise ValueError(
                f"axis {axis} has {length} elements, and a tensor map's has 1 to 2**32"
            )
    if last != itemsize and shape[-1] > 1:
        raise ValueError(
            f"a tensor map's last axis must be contiguous, and the array's has a stride of {last} "
            f"bytes for elements of {itemsize}; transpose it back, or copy it"
        )
    if array.address % _ALIGNMENT:
        raise ValueError(
            f"the array starts at {array.address:#x}, and a tensor map's address must be a "
            f"multiple of {_ALIGNMENT}"
        )
    for axis, stride in enumerate(strides):
        if stride % _ALIGNMENT == 0 and 0 <= stride < _STRIDE_LIMIT:
            continue
        if shape[axis] > 1:
            raise ValueError(
                f"axis {axis} has a stride of {stride} bytes, and a tensor map's must be a "
                f"multiple of {_ALIGNMENT} from 0 to 2**40; pad the rows"
            )
        strides[axis] = _ALIGNMENT  # it is never used
    return strides


def _for_each_axis(given: Any, what: str, shape: Sequence[int], most: int) -> list[int]:
    try:
        numbers = list(map(operator.index, given if isinstance(given, Sequence) else (given,)))
    except TypeError:
        raise TypeError(f"{what} is a tuple with an integer for each axis, not {given!r}") from None
    if len(numbers) != len(shape):
        raise ValueError(f"{what} has {len(numbers)} axes, and the array has the shape {shape}")
    for axis, number in enumerate(numbers):
        if not 1 <= number <= most:
            raise ValueError(f"{what}[{axis}] is {number}, and must be from 1 to {most}")
    return numbers


def _choice(given: int | None, what: str, names: dict[int, str]) -> str:
    if (given or 0) not in names:
        raise ValueError(f"{what} is None or one of {tuple(names)} bytes, not {given!r}")
    return names[given or 0]


def _check_box(
    context: ContextState, box: list[int], steps: list[int], dtype: DType, swizzle: int | None
) -> None:
    row = box[-1] * dtype.itemsize
    problem = f"the box's last axis has {row} bytes ({box[-1]} of {dtype}), and must have"
    if row % _ALIGNMENT:
        raise ValueError(f"{problem} a multiple of {_ALIGNMENT}")
    if swizzle and row > swizzle:
        raise ValueError(f"{problem} no more than the swizzle's {swizzle}")
    if steps[-1] != 1:
        raise ValueError("the step along the last axis must be 1: the hardware ignores any other")
    nbytes = math.prod(-(-n // step) for n, step in zip(box, steps, strict=True)) * dtype.itemsize
    limit = cu.CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR
    if nbytes > (most := cu.cuDeviceGetAttribute(limit, context.device)):
        raise ValueError(f"the box has {nbytes} bytes, and must fit in shared memory's {most}")
