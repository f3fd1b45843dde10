"""Names for what public functions take. Each docstring is an entry of the reference."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, SupportsIndex, TypeAlias

Shape: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
"""The length of each axis, such as ``(3, 4)``, or one integer for one axis."""

DTypeLike: TypeAlias = object
"""The type of an array's elements.

A name such as ``"float32"`` or ``"bfloat16"``, a NumPy or PyTorch dtype, a `DType`, or one of
``bool``, ``int``, ``float`` and ``complex``.
"""

ArrayLike: TypeAlias = object
"""An array on the host or on a GPU.

A `Buffer`, a NumPy, PyTorch, CuPy or JAX array, or any other object with ``__dlpack__``,
``__cuda_array_interface__`` or the buffer protocol, such as ``bytes``.
"""

GpuArray: TypeAlias = object
"""An array that a kernel can reach.

A `Buffer`, a PyTorch, CuPy or JAX array on a GPU, or any other such object with ``__dlpack__`` or
``__cuda_array_interface__``. What `strided` and `untyped` return counts too.
"""

HostArray: TypeAlias = object
"""A contiguous, writable array in the host's memory, such as a NumPy array or a ``bytearray``."""

Element: TypeAlias = object
"""One item of an array: a number that fits its dtype, a tuple for a record, or the item's bytes."""

NumPyArray: TypeAlias = Any
"""A ``numpy.ndarray``. NumPy is optional, so type checkers are not told."""
