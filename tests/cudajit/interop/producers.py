"""Stand-ins for other libraries' arrays and streams.

The DLPack producer packs its structures by hand, so that it checks our layouts too.
"""

import ctypes
import struct

new_capsule = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
)(("PyCapsule_New", ctypes.pythonapi))
_get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
TENSOR = "QiiiBBHQQQ"
NAMES = {True: b"dltensor_versioned", False: b"dltensor"}


class DLPackArray:
    """A float32 array that speaks DLPack 1, and counts the calls of its deleter."""

    def __init__(self, address, shape=(4,), strides=None, device=(2, 0), flags=0, major=1):
        self.address, self.device, self.flags, self.major = address, device, flags, major
        self.element = (2, 32, 1)
        self.streams, self.deleted = [], 0
        self._shape = (ctypes.c_int64 * len(shape))(*shape)
        self._strides = strides and (ctypes.c_int64 * len(strides))(*strides)
        self._deleter = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(self._delete)
        self._exported = []

    def _delete(self, _):
        self.deleted += 1

    def __dlpack_device__(self):
        return self.device

    def __dlpack__(self, *, stream=None, max_version=None):
        self.streams.append(stream)
        strides = ctypes.addressof(self._strides) if self._strides else 0
        shape = ctypes.addressof(self._shape)
        layout = len(self._shape), *self.element, shape, strides
        tensor = struct.pack(TENSOR, self.address - 16, *self.device, *layout, 16)
        deleter = ctypes.cast(self._deleter, ctypes.c_void_p).value
        if max_version:
            managed = struct.pack("IIQQQ", self.major, 0, 0, deleter, self.flags) + tensor
        else:
            managed = tensor + struct.pack("QQ", 0, deleter)
        self._exported.append(ctypes.create_string_buffer(managed))
        return new_capsule(ctypes.addressof(self._exported[-1]), NAMES[bool(max_version)], None)


class OldDLPackArray(DLPackArray):
    """A producer from before DLPack 1.0."""

    def __dlpack__(self, stream=None):
        return super().__dlpack__(stream=stream)


class InterfaceArray:
    """A float32 array that has only ``__cuda_array_interface__``."""

    def __init__(self, address, **changes):
        plain = {"version": 3, "shape": (4,), "typestr": "<f4", "data": (address, False)}
        self.__cuda_array_interface__ = plain | changes


class ForeignStream:
    def __init__(self, handle):
        self.address = int(handle)

    def __cuda_stream__(self):
        return 0, self.address


def read_versioned(capsule):
    """Return the flags, address, device and strides in a versioned capsule."""
    layout = struct.Struct("IIQQQ" + TENSOR)
    fields = layout.unpack(ctypes.string_at(_get_pointer(capsule, NAMES[True]), layout.size))
    flags, address, device_type, device_id, ndim = fields[4:9]
    strides = tuple((ctypes.c_int64 * ndim).from_address(fields[-2]))
    return flags, address + fields[-1], (device_type, device_id), strides
