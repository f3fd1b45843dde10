"""Asks any package's array where it is and what it holds. Nothing is kept or ordered."""

from __future__ import annotations

import functools
import math
import re
import struct
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

from .storage import VOID_POINTER, address_of, ffi

_KINDS = {"i": "int", "u": "uint", "f": "float", "c": "complex"}
_FORMATS = {
    **dict.fromkeys("bhilqn", "i"),
    **dict.fromkeys("BHILQN", "u"),
    **dict.fromkeys("efd", "f"),
    **dict.fromkeys(("Zf", "Zd"), "c"),
    "?": "b",
}


class Described(NamedTuple):
    address: int
    dtype: str
    nbytes: int
    is_contiguous: bool
    is_read_only: bool
    on_device: bool | None
    """Whether a GPU can reach it. None for host memory, which the driver may have pinned."""
    on_host: bool


def describe(value: Any, name: str) -> Described | None:
    """None if the value is no array."""
    torch = sys.modules.get("torch")
    if torch and isinstance(value, torch.Tensor):
        return _of_tensor(value, name)
    # An owner's protocols would make streams wait for each other, and its attributes tell enough.
    if hasattr(type(value), "handle"):
        return _of_owner(value) if hasattr(value, "dtype") else None
    if (interface := getattr(value, "__cuda_array_interface__", None)) is not None:
        return _of_interface(value, name, interface, on_device=True)
    if hasattr(value, "__len__") and (interface := getattr(value, "__array_interface__", None)):
        _refuse_masked(value, name)
        return _of_interface(value, name, interface, on_device=None)
    if hasattr(value, "__dlpack__"):
        return _of_dlpack(value, name)
    try:
        view = memoryview(value)
    except TypeError:
        return None
    dtype = _named(_FORMATS.get(view.format.lstrip("@=<"), view.format), view.itemsize)
    if not view.c_contiguous:
        raise ValueError(f"{name} is not contiguous. Pass a copy in C order.")
    address = address_of(ffi.from_buffer(view))
    return Described(address, dtype, view.nbytes, True, view.readonly, None, True)


@functools.cache
def itemsize(dtype: str) -> int:
    bits = re.search(r"\d+", dtype)
    return max(int(bits[0]) // 8, 1) if bits else 1


@functools.lru_cache(256, typed=True)
def _name_of(dtype: object) -> str:
    """NumPy takes microseconds to spell one."""
    return str(dtype).removeprefix("torch.")


def _named(kind: str, size: int) -> str:
    return "bool" if kind == "b" else f"{_KINDS[kind]}{8 * size}" if kind in _KINDS else kind


def _of_tensor(tensor: Any, name: str) -> Described:
    is_plain = tensor.layout is sys.modules["torch"].strided and not tensor.is_nested
    if not is_plain or tensor.is_conj() or tensor.is_neg():
        raise ValueError(
            f"the memory of {name} does not hold its values. "
            "Call .to_dense(), .resolve_conj() or .resolve_neg() first."
        )
    address, size, is_contiguous = tensor.data_ptr(), tensor.element_size(), tensor.is_contiguous()
    count = spanned = tensor.numel()
    if count and not is_contiguous:
        axes = zip(tensor.shape, tensor.stride(), strict=True)
        spanned = 1 + sum((length - 1) * stride for length, stride in axes)
    if count and not (address and _holds(tensor.untyped_storage(), address + spanned * size)):
        raise ValueError(
            f"{name} is a tensor with no memory of its own: its storage was freed or shrunk, or "
            "it wraps other tensors"
        )
    layout = address, _name_of(tensor.dtype), count * size, is_contiguous, False
    return Described(*layout, tensor.is_cuda or tensor.is_pinned(), tensor.is_cpu)


def _holds(storage: Any, end: int) -> bool:
    start = storage.data_ptr()
    return bool(start and end <= start + storage.nbytes())


def _of_owner(buffer: Any) -> Described:
    on_host = getattr(buffer, "kind", None) in ("pinned", "managed")
    dtype = _name_of(buffer.dtype)
    return Described(int(buffer.handle), dtype, buffer.nbytes, True, False, True, on_host)


def _refuse_masked(array: Any, name: str) -> None:
    masked = sys.modules.get("numpy.ma")
    if masked and isinstance(array, masked.MaskedArray) and 1 in masked.getmask(array).tobytes():
        raise ValueError(f"{name} has masked items, and C knows no mask. Pass its .filled(value).")


def _of_interface(value: Any, name: str, interface: Any, *, on_device: bool | None) -> Described:
    try:
        address, is_read_only = interface["data"]
        shape, typestr, strides = interface["shape"], interface["typestr"], interface.get("strides")
    except (KeyError, TypeError, ValueError):
        raise TypeError(
            f"the array interface of {name} must be a dict with shape, typestr, and data as "
            f"(address, read-only), not {interface!r}"
        ) from None
    if interface.get("mask") is not None:
        raise ValueError(f"{name} has a mask, which a pointer cannot carry")
    size = int(typestr[2:]) if typestr[2:].isdigit() else 1
    # The interface calls bfloat16 and the 8-bit floats raw bytes.
    if typestr[1] == "V" or typestr[1:] == "f1":
        dtype = _name_of(getattr(value, "dtype", typestr))
    else:
        dtype = typestr if typestr[0] == ">" else _named(typestr[1], size)
    is_contiguous = strides is None or _is_contiguous(shape, strides, size)
    nbytes = math.prod(shape) * size
    return Described(address, dtype, nbytes, is_contiguous, is_read_only, on_device, not on_device)


def _is_contiguous(shape: Sequence[int], strides: Sequence[int], step: int) -> bool:
    steps = (step * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
    axes = zip(shape, strides, steps, strict=True)
    return 0 in shape or all(length == 1 or stride == due for length, stride, due in axes)


# DLPack's DLTensor: data, device type and id, rank, type code, bits, lanes, shape, strides, offset.
_DL_TENSOR = struct.Struct("QiiiBBHQQQ")
# What precedes it from DLPack 1.0 on: major and minor version, context, deleter, flags.
_DL_HEAD = struct.Struct("IIQQQ")
_DL_VERSION = (1, 1)
_DL_READ_ONLY, _DL_IS_COPIED = 1, 2
_DL_CPU, _DL_CUDA, _DL_PINNED, _DL_MANAGED = 1, 2, 3, 13
_DL_KINDS = {0: "i", 1: "u", 2: "f", 4: "bfloat16", 5: "c", 6: "b"}
_FLOAT8 = "e3m4", "e4m3", "e4m3b11fnuz", "e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu"
_DL_KINDS |= {code: f"float8_{form}" for code, form in enumerate(_FLOAT8, 7)}


@functools.cache
def _capsule_reader() -> Any:
    import ctypes  # here, since few arrays have no quicker way

    signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    return signature(("PyCapsule_GetPointer", ctypes.pythonapi))


def _unpack(layout: struct.Struct, address: int) -> tuple[Any, ...]:
    return layout.unpack(ffi.buffer(ffi.cast(VOID_POINTER, address), layout.size))


def _tensor_in(capsule: object, name: str) -> tuple[int, int]:
    """The address of a capsule's DLTensor, and its flags."""
    try:
        managed = _capsule_reader()(capsule, b"dltensor_versioned")
    except ValueError:
        try:
            return _capsule_reader()(capsule, b"dltensor"), 0
        except ValueError:
            raise BufferError(f"{name} exports {capsule!r}, not an unused DLPack capsule") from None
    major, minor, _, _, flags = _unpack(_DL_HEAD, managed)
    if major != _DL_VERSION[0]:
        raise BufferError(f"{name} is of DLPack version {major}.{minor}, which is not supported")
    return managed + _DL_HEAD.size, flags


def _of_dlpack(value: Any, name: str) -> Described:
    """The capsule is only read, so the array remains the one owner of its memory."""
    try:
        capsule = value.__dlpack__(max_version=_DL_VERSION)
    except TypeError:  # a producer from before DLPack 1.0
        capsule = value.__dlpack__()
    tensor, flags = _tensor_in(capsule, name)
    if flags & _DL_IS_COPIED:
        raise BufferError(f"{name} exports only a copy, which would be freed before it is used")
    fields = _unpack(_DL_TENSOR, tensor)
    data, device, _, rank, code, bits, lanes, shape_at, strides_at, offset = fields
    if device not in (_DL_CPU, _DL_CUDA, _DL_PINNED, _DL_MANAGED):
        raise TypeError(f"{name} is on DLPack device type {device}, which is not CUDA")
    shape = ffi.cast("int64_t *", shape_at)[0:rank] if rank else ()
    strides = ffi.cast("int64_t *", strides_at)[0:rank] if rank and strides_at else None
    return Described(
        data + offset,
        _named(_DL_KINDS.get(code, f"DLPack's type {code}"), bits // 8),
        math.prod(shape) * lanes * bits // 8,
        strides is None or _is_contiguous(list(shape), list(strides), 1),
        # JAX's arrays are immutable, though its capsules do not say so.
        bool(flags & _DL_READ_ONLY) or type(value).__module__.startswith("jax"),
        device != _DL_CPU,
        device != _DL_CUDA,
    )
