"""Reading another library's array: where it is, what it holds and which stream is using it."""

from __future__ import annotations

import sys
from typing import Any

from cudajit._interop import cupy, dlpack, pytorch
from cudajit._interop.arrays import Array, is_contiguous
from cudajit._ownership.queues import LEGACY, is_out_of_use
from cudajit._types import dtypes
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
    interface = None if _is_jax(array) else getattr(array, "__cuda_array_interface__", None)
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


def _is_jax(array: object) -> bool:
    jax = sys.modules.get("jax")
    return jax is not None and isinstance(array, jax.Array)


def _from_numpy(array: Any) -> Array:
    """NumPy does not know whether its memory is pinned or managed, but the driver does."""
    address, contiguous = array.ctypes.data, array.flags.c_contiguous
    ends = address, address + (array.nbytes - 1 if contiguous else 0)
    if not array.size or not all(map(_is_known_to_the_driver, ends)):
        raise TypeError(_ON_THE_HOST)
    dtype = dtypes.as_dtype(array.dtype)
    return Array(
        address, array.shape, dtype, contiguous, not array.flags.writeable, None, None, array
    )


def _is_known_to_the_driver(address: int) -> bool:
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
        consumer = None if _is_jax(array) else -1
    try:
        capsule = array.__dlpack__(stream=consumer, max_version=dlpack.VERSION)
    except TypeError:  # a producer from before DLPack 1.0
        capsule = array.__dlpack__(stream=consumer)

    managed, share = dlpack.take(capsule)
    readonly = _is_jax(array)  # JAX's arrays are immutable, though its capsules do not say so
    if isinstance(managed, dlpack.Versioned):
        if managed.major != dlpack.VERSION[0]:
            raise BufferError(f"DLPack version {managed.major}.{managed.minor} is not supported")
        # What a kernel wrote to a copy would be lost.
        readonly |= bool(managed.flags & (dlpack.READ_ONLY | dlpack.IS_COPIED))

    tensor = managed.tensor
    _check_device_type(tensor.device_type)
    dtype = dtypes.from_dlpack_code(tensor.code, tensor.bits)
    if dtype is None:
        raise TypeError(f"DLPack type code {tensor.code} with {tensor.bits} bits is not supported")
    shape = tuple(tensor.shape[: tensor.ndim])
    return Array(
        (tensor.data or 0) + tensor.byte_offset,
        shape if tensor.lanes == 1 else (*shape, tensor.lanes),
        dtype,
        not tensor.strides or is_contiguous(shape, tensor.strides[: tensor.ndim], 1),
        readonly,
        tensor.device_id if tensor.device_type == dlpack.CUDA else None,
        None,
        (array, share),
    )


def _check_device_type(device_type: int) -> None:
    if device_type == dlpack.CPU:
        raise TypeError(_ON_THE_HOST)
    if device_type not in (dlpack.CUDA, dlpack.CUDA_HOST, dlpack.CUDA_MANAGED):
        raise TypeError(f"the array is on DLPack device type {int(device_type)}, which is not CUDA")


def _from_interface(interface: Any, array: object) -> Array:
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
    dtype = dtypes.as_dtype(typestr)
    if 0 in shape:  # before version 2, the address of an empty array could be anything
        return Array(0, shape, dtype, True, readonly, None, None, array)
    contiguous = strides is None or is_contiguous(shape, strides, dtype.itemsize)
    return Array(address, shape, dtype, contiguous, readonly, _device_of(address), stream, array)


def _device_of(address: int) -> int | None:
    """Ask the driver where memory is, which the array interface does not tell."""
    if not _is_known_to_the_driver(address):
        raise TypeError(f"the driver knows no memory at {address:#x}: {_ON_THE_HOST}")
    memory_type = cu.cuPointerGetAttribute(cu.CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address)
    if memory_type == cu.CU_MEMORYTYPE_HOST:
        return None
    if cu.cuPointerGetAttribute(cu.CU_POINTER_ATTRIBUTE_IS_MANAGED, address):
        return None
    return int(cu.cuPointerGetAttribute(cu.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address))
