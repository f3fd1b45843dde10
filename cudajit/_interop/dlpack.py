"""DLPack's structures, and the capsules that carry them between libraries."""

from __future__ import annotations

import atexit
import ctypes
from ctypes import POINTER, c_char_p, c_int, c_int32, c_int64, c_uint64, c_void_p, py_object
from typing import Any

from cudajit._ownership.shares import new_share
from cudajit_bindings import driver as cu

VERSION = (1, 1)  # 1.1 added the 8-bit floats
CPU, CUDA, CUDA_HOST, CUDA_MANAGED = 1, 2, 3, 13
READ_ONLY, IS_COPIED = 1, 2


class Tensor(ctypes.Structure):
    """``DLTensor``, with its device and data type written out flat."""

    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class Unversioned(ctypes.Structure):
    """``DLManagedTensor``."""

    _fields_ = (("tensor", Tensor), ("manager_ctx", c_void_p), ("deleter", c_void_p))


class Versioned(ctypes.Structure):
    """``DLManagedTensorVersioned``."""

    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("manager_ctx", c_void_p),
        ("deleter", c_void_p),
        ("flags", c_uint64),
        ("tensor", Tensor),
    )


Managed = Unversioned | Versioned

# A capsule's name before and after a consumer takes it. A capsule only points to its name.
_NAMES: dict[type[Managed], tuple[bytes, bytes]] = {
    Versioned: (b"dltensor_versioned", b"used_dltensor_versioned"),
    Unversioned: (b"dltensor", b"used_dltensor"),
}


def _python_function(name: str, result: Any, *parameters: Any) -> Any:
    # A prototype of our own: those of ctypes.pythonapi are shared with every other library.
    return ctypes.PYFUNCTYPE(result, *parameters)((name, ctypes.pythonapi))


# These take a capsule's address, since one that is being destroyed must gain no reference.
_has_name = _python_function("PyCapsule_IsValid", c_int, c_void_p, c_char_p)
_get_pointer = _python_function("PyCapsule_GetPointer", c_void_p, c_void_p, c_char_p)
_set_name = _python_function("PyCapsule_SetName", c_int, c_void_p, c_char_p)
_new_capsule = _python_function("PyCapsule_New", py_object, c_void_p, c_char_p, c_void_p)
_keep_for_ever = _python_function("Py_IncRef", None, py_object)
_Deleter = ctypes.PYFUNCTYPE(None, c_void_p)

_keep_for_ever(_NAMES)


def take(capsule: object) -> tuple[Managed, object]:
    """Take the tensor out of another library's capsule, with a share that ends in its deleter."""
    for layout, (name, used_name) in _NAMES.items():
        if _has_name(id(capsule), name):
            managed = layout.from_address(_get_pointer(id(capsule), name))
            taken: list[Managed] = []
            share, address = new_share(_give_back, taken), id(capsule)
            try:
                _set_name(address, used_name)
            finally:  # from here on, the capsule will not call the deleter
                taken.append(managed)
            return managed, share
    raise BufferError(f"its __dlpack__ returned {capsule!r}, not an unused DLPack capsule")


def _give_back(taken: list[Managed]) -> None:
    if taken and taken[0].deleter:
        deleter, address = _Deleter(taken[0].deleter), ctypes.addressof(taken[0])
        del taken[0]
        deleter(address)


class _Export(int):
    """The address of a tensor that we exported, holding all that the tensor points to."""

    managed: Managed
    owner: object


class _Offer(int):
    """The address of a capsule that we made. If nobody took its tensor, the export ends with it."""

    share: object


def _withdraw(offer: tuple[int, bytes, int]) -> None:
    capsule, name, tensor = offer
    if tensor in _exports and _has_name(capsule, name):
        _exports.discard(tensor)


_exports: set[Any] = set()
_offers: set[_Offer] = set()


def _discarder(addresses: set[Any]) -> int:
    """Return a C function that removes its argument from `addresses`.

    A deleter may be called while an exception is on its way up, which Python code would clobber.
    So none runs here: cffi calls the set's built-in method, and whatever is dropped is finalized
    in the usual way, with the exception put aside.
    """
    callback = cu.ffi.callback("void(uintptr_t)", addresses.discard)
    _keep_for_ever(callback)
    return int(cu.ffi.cast("uintptr_t", callback))


_DELETER = _discarder(_exports)
_CAPSULE_DESTRUCTOR = _discarder(_offers)


def lend(tensor: Tensor, owner: object, *, versioned: bool, flags: int) -> object:
    """Return a capsule for `tensor`, keeping `owner` alive until the consumer is done with it."""
    managed: Managed
    if versioned:
        managed = Versioned(*VERSION, deleter=_DELETER, flags=flags, tensor=tensor)
    else:
        managed = Unversioned(tensor, deleter=_DELETER)
    export = _Export(ctypes.addressof(managed))
    export.managed, export.owner = managed, owner
    name, _ = _NAMES[type(managed)]
    capsule = _new_capsule(export, name, _CAPSULE_DESTRUCTOR)
    offer = _Offer(id(capsule))
    offer.share = new_share(_withdraw, (int(offer), name, int(export)))
    _offers.add(offer)
    del offer  # it must go with the capsule, and not later with a traceback
    _exports.add(export)
    return capsule


@atexit.register
def _disarm_deleters() -> None:
    """Let tensors outlive the interpreter: from now on their deleter does nothing."""
    harmless = ctypes.cast(ctypes.pythonapi.Py_IsInitialized, c_void_p).value
    for export in _exports.copy():
        export.managed.deleter = harmless
    for offer in _offers.copy():
        _keep_for_ever(offer)  # its finalizer could run after this module has been cleared
