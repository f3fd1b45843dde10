"""PyTorch's tensors and streams. Nothing here runs unless the program has imported it."""

from __future__ import annotations

import functools
import sys
import weakref
from typing import Any

from cudajit._interop.arrays import Array, ForeignStream
from cudajit._ownership.queues import LEGACY
from cudajit._types.dtypes import as_dtype

told: dict[int, tuple[int, int, object]] = {}
"""By a storage's id: its address, and the stream that its allocator last heard of. C reads it."""

_dtype = functools.cache(as_dtype)
_stream_objects: dict[tuple[int, int], Any] = {}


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
    address, dtype, contiguous = tensor.data_ptr(), _dtype(tensor.dtype), tensor.is_contiguous()
    nbytes = tensor.numel() * dtype.itemsize
    # The storage, since `tensor.data = ...` and `set_` would let the memory go.
    storage = tensor.untyped_storage()
    start = storage.data_ptr() if address else 0
    if nbytes and not (start and (not contiguous or address + nbytes <= start + storage.nbytes())):
        raise ValueError(
            "the tensor has no memory of its own: its storage was freed or shrunk, or it wraps "
            "other tensors, in which case pass one of those"
        )
    layout = address, tensor.shape, dtype, contiguous, False
    if not tensor.is_cuda:
        return Array(*layout, None, None, storage)
    device = tensor.get_device()
    stream = current_address(device)
    tell = functools.partial(entrust, tensor, storage, start, device, stream)
    return Array(*layout, device, stream or LEGACY, storage, tell)


def entrust(tensor: Any, storage: Any, start: int, device: int, stream: int) -> bool:
    """Tell the allocator that the current stream uses a storage, which may be another stream's."""
    key = id(storage)
    if told.get(key, ())[:2] == (start, stream):
        return True
    if not storage.resizable():  # from DLPack or the like: the allocator would ignore it
        return False
    current = _stream_objects.get((device, stream))
    if current is None:
        current = _stream_objects[device, stream] = sys.modules["torch"].cuda.current_stream(device)
    tensor.record_stream(current)
    told[key] = start, stream, weakref.ref(storage, functools.partial(told.pop, key))
    return True


def packed(tensor: Any) -> Any:
    """Return a tensor on the host, or a copy without gaps if it has any."""
    if not tensor.is_cpu or tensor.is_nested or tensor.layout is not sys.modules["torch"].strided:
        return tensor
    return tensor.detach().resolve_conj().resolve_neg().contiguous()


def current_address(device: int) -> int:
    torch = sys.modules["torch"]
    # The private function spares building a Stream object, which takes microseconds.
    if quick := getattr(torch._C, "_cuda_getCurrentRawStream", None):
        return int(quick(device))
    return int(torch.cuda.current_stream(device).cuda_stream)


def current_stream(device: int) -> object:
    cuda = sys.modules["torch"].cuda
    return cuda.current_stream(device) if cuda.is_initialized() else None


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
    return ForeignStream(stream.cuda_stream, device, is_owned=number % 2 == 1)
