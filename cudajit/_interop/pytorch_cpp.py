"""What the accelerator may use of PyTorch's C++ objects, in place of their slower Python methods.

This holds only in the releases whose headers we have read. Any other gets the methods.
"""

from __future__ import annotations

import ctypes
import os
from typing import Any, NamedTuple

_KNOWN_RELEASES = ("2.11.", "2.12.", "2.13.", "2.14.")
_IS_NEG = "_ZN2at6native6is_negERKNS_6TensorE"
_RECORD_STREAM = "_ZN2at6native18record_stream_cudaERNS_6TensorEN3c106StreamE"


class Internals(NamedTuple):
    """The accelerator reads these in this order. It uses none that is 0."""

    is_neg: int = 0
    """The address of ``at::native::is_neg``."""
    record_stream: int = 0
    """The address of ``at::native::record_stream_cuda``."""
    data_offset: int = 0
    """Where a ``c10::StorageImpl`` holds its address. The next two are in that class too."""
    nbytes_offset: int = 0
    resizable_offset: int = 0


def find(torch: Any) -> Internals:
    if not str(getattr(torch, "__version__", "")).startswith(_KNOWN_RELEASES):
        return Internals()
    found = Internals(_address("libtorch_cpu.so", _IS_NEG), 0, 16, 48, 57)
    if not _is_true_of(found, torch):
        return Internals()
    record_stream = _address("libtorch_cuda.so", _RECORD_STREAM)
    # C cannot catch what C++ throws, and only PyTorch's own allocator is known to throw nothing.
    is_safe = record_stream and torch.cuda.get_allocator_backend() == "native"
    return found._replace(record_stream=record_stream) if is_safe else found


def _address(library: str, symbol: str) -> int:
    try:
        return ctypes.cast(ctypes.CDLL(library, os.RTLD_NOLOAD)[symbol], ctypes.c_void_p).value or 0
    except (AttributeError, OSError):
        return 0


def _is_true_of(internals: Internals, torch: Any) -> bool:
    """Try the layout, since a vendor's build may differ from its release.

    This runs no operator, which a tracer might record or refuse.
    """
    tensor = torch.frombuffer(bytearray(24), dtype=torch.uint8)
    for storage in tensor.untyped_storage(), torch.UntypedStorage(40):
        # The pointer to the C++ object follows the Python object's head.
        if any(_word(id(it) + object.__basicsize__) != it._cdata for it in (tensor, storage)):
            return False
        facts = (
            _word(storage._cdata + internals.data_offset),
            _word(storage._cdata + internals.nbytes_offset),
            ctypes.c_uint8.from_address(storage._cdata + internals.resizable_offset).value,
        )
        if facts != (storage.data_ptr(), storage.nbytes(), storage.resizable()):
            return False
    return True


def _word(address: int) -> int:
    return ctypes.c_uint64.from_address(address).value
