"""Reading another library's array: where it is, what it holds and which stream is using it."""

from __future__ import annotations

import math
import sys
from typing import Any

from cudajit._interop import cupy, dlpack, jax, pytorch
from cudajit._interop.arrays import Array, is_contiguous, reach
from cudajit._ownership.queues import LEGACY, is_out_of_use
from cudajit._types import dtypes, records
from cudajit_bindings import CudaError
from cudajit_bindings import driver as cu

_ON_THE_HOST = "the array is in host memory; copy it to the GPU first, as cudajit.to_device does"


def describe(array: Any, stream: int) -> Array | None:
    """Describe `array` for work that will be queued on `stream`. Return None if it is no array."""
    if pytorch.is_tensor(array):
        return pytorch.describe(array)
    if cupy.is_array(array) and (described := cupy.describe(array)):
        return described
    if "numpy" in sys.modules and isinstance(array, sys.modules["numpy"].ndarray):
        return _from_numpy(array)
    interface = None if jax.is_array(array) else getattr(array, "__cuda_array_interface__", None)
    if hasattr(array, "__dlpack__") and not _says_enough(interface):
        return _from_dlpack(array, stream or LEGACY)
    return None if interface is None else _from_interface(interface, array)


def _says_enough(interface: Any) -> bool:
    """Whether to prefer the array interface, which unlike DLPack names the producer's stream.

    It does so from version 3. But it calls bfloat16 and the 8-bit floats raw bytes.
    """
    if not isinstance(interface, dict) or interface.get("version", 0) < 3:
        return False
    return interface.get("typestr") not in ("<V2", "|V2", "<V1", "|V1", "<f1", "|f1")


def _from_numpy(array: Any) -> Array:
    """NumPy does not know whether its memory is pinned or managed, but the driver does."""
    address, contiguous = array.ctypes.data, array.flags.c_contiguous
    start, end = reach(array.shape, array.strides, array.itemsize)
    if not array.size or not all(map(is_known_to_the_driver, (address + start, address + end - 1))):
        raise TypeError(_ON_THE_HOST)
    records.refuse_masked(array)
    layout = address, array.shape, dtypes.of_foreign_array(array.dtype), contiguous
    strides = None if contiguous else array.strides
    return Array(*layout, not array.flags.writeable, None, None, array, None, strides)


def is_known_to_the_driver(address: int) -> bool:
    try:
        cu.cuPointerGetAttribute(cu.CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address)
    except CudaError as error:
        if error.status != cu.CUDA_ERROR_INVALID_VALUE:
            raise
        return False
    return True


def _from_dlpack(array: Any, stream: int) -> Array:
    device_type, _ = array.__dlpack_device__()
    _check_device_type(device_type)
    consumer: int | None = stream
    if device_type == dlpack.CUDA_HOST:
        consumer = None  # host memory has no streams
    elif stream != LEGACY and is_out_of_use(stream):
        # A graph cannot wait for work outside itself. JAX would take -1 for a stream's address.
        consumer = None if jax.is_array(array) else -1
    try:
        capsule = array.__dlpack__(stream=consumer, max_version=dlpack.VERSION)
    except TypeError:  # a producer from before DLPack 1.0
        capsule = array.__dlpack__(stream=consumer)

    managed, share = dlpack.take(capsule)
    readonly = jax.is_array(array)  # JAX's arrays are immutable, though its capsules do not say so
    if isinstance(managed, dlpack.Versioned):
        if managed.major != dlpack.VERSION[0]:
            raise BufferError(f"DLPack version {managed.major}.{managed.minor} is not supported")
        # What a kernel wrote to a copy would be lost.
        readonly |= bool(managed.flags & (dlpack.READ_ONLY | dlpack.IS_COPIED))

    tensor = managed.tensor
    _check_device_type(tensor.device_type)
    device = tensor.device_id if tensor.device_type == dlpack.CUDA else None
    shape, dtype, strides = _elements(tensor)
    layout = (tensor.data or 0) + tensor.byte_offset, shape, dtype, strides is None
    return Array(*layout, readonly, device, None, (array, share), None, strides)


def _elements(
    tensor: dlpack.Tensor,
) -> tuple[tuple[int, ...], dtypes.DType, tuple[int, ...] | None]:
    """Return a tensor's shape, its dtype, and its strides in bytes unless it is contiguous."""
    shape, bits = tuple(tensor.shape[: tensor.ndim]), tensor.bits * tensor.lanes
    steps = tensor.strides[: tensor.ndim] if tensor.strides else None
    is_dense = steps is None or is_contiguous(shape, steps, 1)
    strides = None if is_dense else tuple(step * bits // 8 for step in steps or ())
    dtype = dtypes.from_dlpack_code(tensor.code, tensor.bits)
    if dtype and tensor.lanes > 1:
        return (*shape, tensor.lanes), dtype, strides and (*strides, dtype.itemsize)
    if dtype:
        return shape, dtype, strides
    name = f"DLPack type code {tensor.code} with {bits} bits"
    if bits % 8 == 0 and bits:
        return shape, dtypes.unknown(name, bits // 8), strides
    if not is_dense:
        raise ValueError(f"an array of {name} must be contiguous")
    return (-(-math.prod(shape) * bits // 8),), dtypes.unknown(name, 1), None  # as its bytes


def _check_device_type(device_type: int) -> None:
    if device_type == dlpack.CPU:
        raise TypeError(_ON_THE_HOST)
    if device_type not in (dlpack.CUDA, dlpack.CUDA_HOST, dlpack.CUDA_MANAGED):
        raise TypeError(f"the array is on DLPack device type {int(device_type)}, which is not CUDA")


def _from_interface(interface: Any, array: Any) -> Array:
    try:
        address, readonly = interface["data"]
        shape, typestr = tuple(interface["shape"]), interface["typestr"]
    except (KeyError, TypeError, ValueError):
        raise TypeError(
            "its __cuda_array_interface__ must be a dict with shape, typestr, "
            f"and data as (address, read-only); it is {interface!r}"
        ) from None
    if interface.get("mask") is not None:
        raise ValueError("the array has a mask, which a pointer cannot carry; pass the two apart")
    strides, stream = interface.get("strides"), interface.get("stream")
    if stream == 0:
        raise ValueError("its __cuda_array_interface__ names stream 0, which the protocol forbids")
    dtype = dtypes.of_foreign_array(typestr)
    if getattr(getattr(array, "dtype", None), "names", None):  # the typestr has only their size
        dtype = dtypes.as_dtype(array.dtype)
    if 0 in shape:  # before version 2, the address of an empty array could be anything
        return Array(0, shape, dtype, True, readonly, None, None, array)
    contiguous = strides is None or is_contiguous(shape, strides, dtype.itemsize)
    layout = address, shape, dtype, contiguous, readonly, _device_of(address)
    return Array(*layout, stream, array, None, None if contiguous else tuple(strides))


def _device_of(address: int) -> int | None:
    """Ask the driver where memory is, which the array interface does not tell."""
    if not is_known_to_the_driver(address):
        raise TypeError(f"the driver knows no memory at {address:#x}: {_ON_THE_HOST}")
    memory_type = cu.cuPointerGetAttribute(cu.CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address)
    if memory_type == cu.CU_MEMORYTYPE_HOST:
        return None
    if cu.cuPointerGetAttribute(cu.CU_POINTER_ATTRIBUTE_IS_MANAGED, address):
        return None
    return int(cu.cuPointerGetAttribute(cu.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address))
