"""PyTorch's tensors and streams. Nothing here runs unless the program has imported it."""

from __future__ import annotations

import functools
import sys
from typing import Any

from cudajit._interop.arrays import Array, ForeignStream, reach
from cudajit._ownership.queues import LEGACY
from cudajit._types.dtypes import cached_dtype, unknown


def is_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def describe(tensor: Any, *, pageable: bool = False) -> Array:
    """Describe a tensor. One in the host's ordinary memory is refused unless `pageable`."""
    # Asking the tensor costs a fraction of either protocol, and works when it requires gradients.
    if tensor.is_nested:
        raise ValueError("a nested tensor is no single array; pass its .values() or pad it")
    is_lazy = tensor.is_neg() or (tensor.is_conj() and tensor.is_complex())
    if tensor.layout is not sys.modules["torch"].strided or is_lazy:
        raise ValueError(
            "the tensor's memory does not hold its values; "
            "call .to_dense(), .resolve_conj() or .resolve_neg() first"
        )
    if not (tensor.is_cuda or (pageable and tensor.is_cpu) or tensor.is_pinned()):
        raise TypeError(f"the tensor is on the {tensor.device} device; move it with .cuda()")
    try:
        dtype = cached_dtype(tensor.dtype)
    except TypeError:
        dtype = unknown(str(tensor.dtype).removeprefix("torch."), tensor.element_size())
    address, contiguous, strides = tensor.data_ptr(), tensor.is_contiguous(), None
    nbytes = tensor.numel() * dtype.itemsize
    if not contiguous:
        strides = tuple(stride * dtype.itemsize for stride in tensor.stride())
        nbytes = nbytes and reach(tensor.shape, strides, dtype.itemsize)[1]
    # The storage, since `tensor.data = ...` and `set_` would let the memory go.
    storage = tensor.untyped_storage()
    start = storage.data_ptr() if address else 0
    if nbytes and not (start and address + nbytes <= start + storage.nbytes()):
        raise ValueError(
            "the tensor has no memory of its own: its storage was freed or shrunk, or it wraps "
            "other tensors, in which case pass one of those"
        )
    layout = address, tensor.shape, dtype, contiguous, False
    if not tensor.is_cuda:
        return Array(*layout, None, None, storage, None, strides)
    device = tensor.get_device()
    stream = _current_address(device)
    tell = functools.partial(_entrust, tensor, storage, device, stream)
    return Array(*layout, device, stream or LEGACY, storage, tell, strides)


def _entrust(tensor: Any, storage: Any, device: int, stream: int) -> bool:
    """Tell the allocator that the current stream uses a storage, which may be another stream's.

    It is told each time, since `resize_` can give a storage a new block at the same address.
    """
    if is_the_allocators := storage.resizable():  # one from DLPack or the like is not
        tensor.record_stream(stream_object(device, stream))
    return bool(is_the_allocators)


@functools.lru_cache(256)
def stream_object(device: int, address: int) -> Any:
    """Return the current stream, whose address is known. Making one takes microseconds."""
    return sys.modules["torch"].cuda.current_stream(device)


def packed(tensor: Any) -> Any:
    """Return a tensor on the host, or a copy without gaps if it has any."""
    if not tensor.is_cpu or tensor.is_nested or tensor.layout is not sys.modules["torch"].strided:
        return tensor
    return tensor.detach().resolve_conj().resolve_neg().contiguous()


def _current_address(device: int) -> int:
    torch = sys.modules["torch"]
    if quick := getattr(torch._C, "_cuda_getCurrentRawStream", None):
        return int(quick(device))
    return int(torch.cuda.current_stream(device).cuda_stream)


def current_stream(device: int) -> object:
    """Return its current stream, or None, which means the default one, if it has not started."""
    is_started = sys.modules["torch"].cuda.is_initialized()
    return stream_object(device, _current_address(device)) if is_started else None


def describe_stream(stream: Any) -> ForeignStream | None:
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(stream, torch.Stream):
        return None
    if stream.device.type != "cuda":
        raise TypeError(f"the stream is on the {stream.device} device, which is not CUDA")
    number, device = stream.stream_id, stream.device_index
    if not hasattr(stream, "cuda_stream"):  # as torch.accelerator gives
        stream = torch.cuda.Stream(
            stream_id=number, device_index=device, device_type=stream.device_type
        )
    # PyTorch never destroys its own streams, whose ids are odd. Another's id is its address.
    is_its_own = number % 2 == 1
    return ForeignStream(stream.cuda_stream, device, is_owned=is_its_own, is_lasting=is_its_own)
