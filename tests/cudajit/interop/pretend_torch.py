"""As much of PyTorch as a launch touches, with DLPack's C exchange table packed by hand.

tests/gpu/test_interop.py has the same checks with the real one.
"""

import ctypes
import math
import struct
from types import SimpleNamespace

from tests.cudajit.interop.producers import TENSOR, new_capsule

strided = object()
current_stream, is_external = 0, False
_C = SimpleNamespace(_cuda_getCurrentRawStream=lambda device: current_stream)


class dtype:
    __module__ = "torch"

    def __init__(self, name, code, bits):
        self.name, self.code, self.bits = name, code, bits

    def __str__(self):
        return f"torch.{self.name}"


float32, float64 = dtype("float32", 2, 32), dtype("float64", 2, 64)
complex64, complex32 = dtype("complex64", 5, 64), dtype("complex32", 5, 32)
float4_e2m1fn_x2 = dtype("float4_e2m1fn_x2", 17, 8)


class Stream:
    """As torch.accelerator gives it. An odd id is of a stream that PyTorch made."""

    device, device_type = SimpleNamespace(type="cuda"), 1

    def __init__(self, stream_id, device_index=0, device_type=1):
        self.stream_id, self.device_index = stream_id, device_index


class CudaStream(Stream):
    @property
    def cuda_stream(self):
        return self.stream_id & ~1


def _current(device):
    is_pooled = current_stream and not is_external
    return CudaStream(current_stream | bool(is_pooled), device)


cuda = SimpleNamespace(Stream=CudaStream, current_stream=_current, is_initialized=lambda: True)


class UntypedStorage:
    __slots__ = ("__dict__", "__weakref__", "impl")  # which follows the head, as in PyTorch

    def __setattr__(self, name, value):
        vars(self)[name] = value
        fields = (vars(self).get(it, 0) for it in ("address", "size", "is_the_allocators"))
        object.__setattr__(self, "impl", struct.pack("QQ?", *fields))

    def __init__(self, address=0, size=0, is_the_allocators=True):
        self.address, self.size, self.is_the_allocators = address, size, is_the_allocators
        self.streams = []  # what the allocator was told

    def data_ptr(self):
        return self.address

    def nbytes(self):
        return self.size

    def resizable(self):
        return self.is_the_allocators


@ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_void_p)
def _describe(tensor, out):
    if tensor.layout is not strided or tensor.is_nested:
        return -1
    axes = ctypes.addressof(tensor.axes)
    rank, kind = len(tensor.shape), tensor.dtype
    device = 2 if tensor.is_cuda else 1, tensor.ordinal
    fields = *device, rank, kind.code, kind.bits, 1, axes, axes + 8 * rank, 0
    packed = struct.pack(TENSOR, tensor.address, *fields)
    ctypes.memmove(out, packed, len(packed))
    return 0


@ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_int32, ctypes.c_int32, ctypes.POINTER(ctypes.c_size_t))
def _current_stream(device_type, device, out):
    out[0] = current_stream
    return 0


_functions = [ctypes.cast(it, ctypes.c_void_p).value for it in (_describe, _current_stream)]
_TABLE = ctypes.create_string_buffer(struct.pack("II6Q", 1, 3, 0, 0, 0, 0, *_functions))
_NAME = b"dlpack_exchange_api"


class Tensor:
    __module__ = "torch"
    __dlpack_c_exchange_api__ = new_capsule(ctypes.addressof(_TABLE), _NAME, None)
    layout, dtype, device, ordinal = strided, float32, "cpu", 0
    is_cuda, is_nested, negated, conjugated = True, False, False, False

    def __init__(self, address, shape=(4,), strides=(1,), **changes):
        self.address, self.shape, self.strides = address, shape, strides
        self.storage = UntypedStorage(address, 256)
        self.axes = (ctypes.c_int64 * (2 * len(shape)))(*shape, *strides)
        vars(self).update(changes)

    def __dlpack__(self):
        raise AssertionError("a tensor is read through its own methods")

    def is_contiguous(self):
        return 0 in self.shape or all(
            length == 1 or stride == math.prod(self.shape[axis + 1 :])
            for axis, (length, stride) in enumerate(zip(self.shape, self.strides, strict=True))
        )

    def is_complex(self):
        return self.dtype.code == 5

    def is_neg(self):
        return self.negated

    def is_conj(self):
        return self.conjugated

    def is_pinned(self):
        return False

    def get_device(self):
        return self.ordinal

    def stride(self):
        return self.strides

    def element_size(self):
        return self.dtype.bits // 8

    def numel(self):
        return math.prod(self.shape)

    def data_ptr(self):
        return self.address

    def untyped_storage(self):
        return self.storage

    def record_stream(self, stream):
        self.storage.streams.append(stream.cuda_stream)

    @property
    def is_cpu(self):
        return not self.is_cuda


class Parameter(Tensor):
    """Like a tensor of a PyTorch that has no exchange table."""

    __dlpack_c_exchange_api__ = None


nn = SimpleNamespace(Parameter=Parameter)


def _around(payload):
    """C++ is given the address of what follows an object's head."""
    return ctypes.cast(payload - object.__basicsize__, ctypes.py_object).value


@ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_size_t)
def _is_neg(payload):
    return _around(payload).negated


@ctypes.CFUNCTYPE(None, ctypes.c_size_t, ctypes.c_uint16, ctypes.c_int64)
def _record_stream(payload, device, stream_id):
    """A c10::Stream comes in two registers: the device's type and index, and then its id."""
    assert device == 1
    _around(payload).record_stream(CudaStream(stream_id))


def internals(torch):
    functions = (ctypes.cast(it, ctypes.c_void_p).value for it in (_is_neg, _record_stream))
    start = bytes.__basicsize__ - 1  # of the data in a bytes object
    return *functions, start, start + 8, start + 16
