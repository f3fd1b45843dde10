"""The types of other libraries that the quick paths know.

No library is imported for this. The full check of a launch calls `learn`, so a type is quick from
the second launch that it appears in. The tables only grow, and the C shares them.
"""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Callable
from typing import Any

from cudajit._interop import cupy, pytorch, pytorch_cpp
from cudajit._interop.arrays import Array
from cudajit._launch.native import extension
from cudajit._types.dtypes import BY_NAME, DType, as_dtype

# The types that `struct` converts as `values.encode` would.
INTEGERS: set[type] = {int}
REALS: set[type] = {int, float}

SIZES: dict[type, int] = {
    kind: ctypes.sizeof(kind)
    for kind in (
        *(getattr(ctypes, f"c_{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)),
        *(ctypes.c_bool, ctypes.c_float, ctypes.c_double, ctypes.c_void_p),
    )
}
"""The scalars that have a width of their own, and show their bytes as a buffer."""

READERS: dict[type, Callable[[Any], Array | None]] = {}
ARRAY_DTYPES: dict[object, DType] = {}
"""Ours, by the dtypes of PyTorch's and CuPy's arrays."""
STREAM_CLASSES: set[type] = set()
"""Those whose instances have PyTorch's ``cuda_stream`` and ``device_index``."""


def learn(value: object) -> None:
    """If the value is of a library that we have a quick way with, take in that library's types."""
    kind = type(value)
    if kind not in READERS and kind not in SIZES:
        library = str(kind.__module__).partition(".")[0]
        if (teach := _UNLEARNT.get(library)) and library in sys.modules:
            teach(sys.modules[library])
            _UNLEARNT.pop(library, None)


def _learn_numpy(numpy: Any) -> None:
    integers = {numpy.dtype(code).type for code in numpy.typecodes["AllInteger"]}
    INTEGERS.update(integers)
    REALS.update(integers, (numpy.float16, numpy.float32, numpy.float64))
    for kind in *integers, numpy.float16, numpy.float32, numpy.float64, numpy.bool_:
        SIZES[kind] = numpy.dtype(kind).itemsize


def _learn_torch(torch: Any) -> None:
    ARRAY_DTYPES.update(
        {getattr(torch, name): dtype for name, dtype in BY_NAME.items() if hasattr(torch, name)}
    )
    STREAM_CLASSES.add(torch.cuda.Stream)
    storage = torch.UntypedStorage
    of_storages = storage, storage.data_ptr, storage.nbytes, storage.resizable
    for kind in torch.Tensor, torch.nn.Parameter:  # other subclasses may redefine anything
        READERS[kind] = pytorch.describe
        if extension:
            table = getattr(kind, "__dlpack_c_exchange_api__", None)
            methods = kind.is_neg, kind.is_conj, kind.untyped_storage
            extension.add_tensor_class(kind, table, pytorch_cpp.find(torch), methods, of_storages)


def _learn_cupy(library: Any) -> None:
    ARRAY_DTYPES.update({(it := library.dtype(code)): as_dtype(it) for code in "?bBhHiIlLefdFD"})
    READERS[library.ndarray] = cupy.describe
    if extension:
        of_the_pool = library.cuda.memory.PooledMemory, library.cuda.get_current_stream
        extension.add_cupy_class(library.ndarray, *of_the_pool, cupy.is_reused_on)


_UNLEARNT = {"numpy": _learn_numpy, "torch": _learn_torch, "cupy": _learn_cupy}
