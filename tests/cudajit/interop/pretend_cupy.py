"""As much of CuPy 13 as a launch touches. tests/gpu/test_interop.py has the real one."""

import math
from types import SimpleNamespace

import numpy as np

from cudajit._interop.arrays import c_strides, is_contiguous

__version__ = "13.6.0"
dtype = np.dtype
current_stream = 0


class Stream:
    def __init__(self, ptr):
        self.ptr = ptr


class ExternalStream(Stream):
    pass


class Pool:
    __slots__ = ("in_use",)


class PooledMemory:
    def __init__(self, ptr, stream):
        self.ptr, self._pool = ptr, Pool()
        self._pool.in_use = {ptr: SimpleNamespace(stream_ident=stream)}

    def pool(self):
        return self._pool


cuda = SimpleNamespace(
    Stream=Stream,
    ExternalStream=ExternalStream,
    get_current_stream=lambda device: Stream(current_stream),
    memory=SimpleNamespace(PooledMemory=PooledMemory),
)


class ndarray:
    """It comes from the pool of the stream that is current when it is made."""

    __module__ = "cupy"

    def __init__(self, address, shape=(4,), steps=None, dtype="float32", device=0):
        self.shape, self.size, self.dtype = shape, math.prod(shape), np.dtype(dtype)
        itemsize = self.dtype.itemsize
        self.strides = tuple(it * itemsize for it in steps or c_strides(shape, 1))
        self._c_contiguous = is_contiguous(shape, self.strides, itemsize)
        self.flags = SimpleNamespace(c_contiguous=self._c_contiguous)
        memory = PooledMemory(address, current_stream)
        self.data = SimpleNamespace(ptr=address, device_id=device, mem=memory)

    @property
    def __cuda_array_interface__(self):
        layout = {"shape": self.shape, "strides": self.strides, "typestr": self.dtype.str}
        return layout | {"data": (self.data.ptr, False), "version": 3}
