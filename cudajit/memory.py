"""Memory: typed, contiguous arrays on a device, or on the host where a device can reach them."""

from __future__ import annotations

import functools
import math
import operator
import os
import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal, Self, SupportsIndex

from cudajit._interop import copies, export
from cudajit._interop.streams import StreamLike, as_stream
from cudajit._launch.accelerator import shortcut, shortcut_to
from cudajit._memory import allocation, fills, host
from cudajit._memory.spans import MemoryKind, Span, Spanning, with_span
from cudajit._owner import Owner
from cudajit._ownership import registry
from cudajit._ownership.resources import Claim
from cudajit._ownership.shares import CLOSED
from cudajit._reexport import reexport
from cudajit._types import enums
from cudajit._types.annotations import ArrayLike, DTypeLike, Element, HostArray, NumPyArray, Shape
from cudajit._types.dtypes import BY_NAME, DType, as_dtype
from cudajit._types.ipc import IpcHandle, layout_of, open_with
from cudajit_bindings import driver as cu

if TYPE_CHECKING:
    from cudajit_bindings.driver.malloc_async import *  # noqa: F403
    from cudajit_bindings.driver.mem import *  # noqa: F403
    from cudajit_bindings.driver.unified import *  # noqa: F403
    from cudajit_bindings.driver.va import *  # noqa: F403
else:
    __all__ = ["Buffer", "DType", "IpcHandle"]
    __all__ += ["empty", "managed", "pinned", "register", "to_device", "zeros"]
    reexport(globals(), "driver", groups=("mem", "malloc_async", "unified", "va"))


class Buffer(Owner, Spanning):
    """A C-contiguous array in new, uninitialized memory of the current context.

    With a `stream`, device memory is allocated and freed in that stream's order. Indexing,
    `reshape` and `view` give views, which share the memory and keep it alive.

    A copy or a fill that is given a stream is queued there, and its operands are kept until it has
    ended. One without a stream has ended when the call returns.
    """

    __slots__ = ()

    @shortcut
    def __init__(
        self,
        shape: Shape,
        dtype: DTypeLike = "uint8",
        *,
        kind: MemoryKind = "device",
        stream: StreamLike = None,
    ) -> None:
        layout = _as_shape(shape), as_dtype(dtype)
        if kind not in ("device", "pinned", "managed"):
            raise ValueError(f"kind must be 'device', 'pinned' or 'managed', not {kind!r}")
        if stream is not None and kind != "device":
            raise ValueError(f"only device memory can be allocated on a stream, not {kind!r}")
        target = None if stream is None else as_stream(stream)
        context = target.queue.context if target else registry.current()
        self._span = allocation.allocate(context, *layout, kind, target)
        self._claim = self._span.claim

    def _view(self, offset: int, shape: Sequence[int], dtype: DType) -> Self:
        span = Span(self._claim, self.handle + offset, tuple(shape), dtype, self.kind, is_view=True)
        return with_span(type(self), span)

    @property
    def handle(self) -> int:
        """The address of its first element, as a `CUdeviceptr`."""
        self._claim.hold()
        return self._span.address

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis."""
        return self._span.shape

    @property
    def dtype(self) -> DType:
        """The type of its elements, which equals the matching name or NumPy dtype."""
        return self._span.dtype

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self._span.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self._span.shape)

    @property
    def nbytes(self) -> int:
        """The number of bytes."""
        return self._span.nbytes

    @property
    def kind(self) -> MemoryKind:
        """Where the memory is: ``"device"``, ``"pinned"`` or ``"managed"``."""
        return self._span.kind

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a buffer without axes has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Self]:
        """Yield a view for each position along the first axis."""
        return (self[index] for index in range(len(self)))

    def __bool__(self) -> bool:
        return self.nbytes > 0

    def __getitem__(self, key: SupportsIndex | slice | tuple[SupportsIndex | slice, ...]) -> Self:
        """Return a contiguous view. A bound outside the buffer is an error: none is clipped."""
        keys = key if isinstance(key, tuple) else (key,)
        if len(keys) > len(self.shape):
            raise IndexError(f"{len(keys)} indices for a buffer of shape {self.shape}")
        first, is_contiguous = 0, True
        shape: list[int] = []
        for index, length in zip((*keys, *[slice(None)] * self.ndim), self.shape, strict=False):
            start, count = _select(index, length)
            is_contiguous &= count == length or math.prod(shape) <= 1
            first = first * length + start
            if isinstance(index, slice):
                shape.append(count)
        if 0 in shape:
            first = min(first, self.size)
        elif not is_contiguous:
            raise ValueError("a view must be contiguous: slice one axis, take the rest whole")
        return self._view(first * self.dtype.itemsize, shape, self.dtype)

    def reshape(self, *shape: Shape) -> Self:
        """Return a view with another shape, in which one length may be -1."""
        lengths = list(_integers(shape[0] if len(shape) == 1 else shape))
        if lengths.count(-1) == 1 and (others := -math.prod(lengths)) > 0:
            lengths[lengths.index(-1)] = self.size // others
        if math.prod(_as_shape(lengths)) != self.size:
            raise ValueError(f"cannot reshape {self.shape} to {tuple(lengths)}")
        return self._view(0, lengths, self.dtype)

    def view(self, dtype: DTypeLike) -> Self:
        """Return a view of the same bytes as another type. The last axis changes length to suit."""
        element = as_dtype(dtype)
        if element.itemsize == self.dtype.itemsize:
            shape = self.shape
        else:
            *outer, last = self.shape or (1,)
            count, rest = divmod(last * self.dtype.itemsize, element.itemsize)
            if rest:
                raise ValueError(f"a row of {last} {self.dtype} is no whole number of {element}")
            shape = (*outer, count)
        _check_alignment(self._span.address, element)
        return self._view(0, shape, element)

    @shortcut
    def copy_from(self, source: ArrayLike, stream: StreamLike = None) -> Self:
        """Copy in a contiguous array, from the host or from any device, and return this buffer.

        The sizes must match, and so must the dtypes unless one side is plain bytes.
        """
        copies.copy(self._span, source, stream, inward=True)
        return self

    @shortcut
    def copy_to(self, target: ArrayLike, stream: StreamLike = None) -> None:
        """Copy out to a contiguous, writable array, on the host or on any device."""
        copies.copy(self._span, target, stream, inward=False)

    def fill(self, value: Element, stream: StreamLike = None) -> Self:
        """Set every element to a number, or to the given bytes of one, and return this buffer."""
        self._claim.hold()
        target = as_stream(stream, self._claim.resource.context)
        fills.fill(self._span, value, target)
        if stream is None:
            target.synchronize()
        return self

    def to_numpy(self, stream: StreamLike = None) -> NumPyArray:
        """Return a copy as a NumPy array, once the work queued on `stream` so far has ended."""
        import numpy

        self._claim.hold()
        array = numpy.empty(self.shape, self.dtype.dtype)
        copies.copy(self._span, array, stream, inward=False, wait=True)
        return array

    def to_bytes(self, stream: StreamLike = None) -> bytes:
        """Return a copy of its bytes, once the work queued on `stream` so far has ended."""
        data = bytearray(self.nbytes)
        copies.copy(self._span, data, stream, inward=False, wait=True)
        return bytes(data)

    def host_view(self) -> memoryview:
        """Return the bytes of pinned or managed memory themselves, without copying or waiting.

        The memory stays allocated while the view lives. ``numpy.asarray(buffer)`` is the same with
        shape and dtype.
        """
        if self.kind == "device":
            raise TypeError("the host cannot reach device memory: copy it with to_numpy()")
        share = self._claim.hold()
        # The destructor does nothing, and only holds the share. Python code would swallow a Ctrl-C.
        pointer = cu.ffi.gc(
            cu.ffi.cast("char *", self.handle), functools.partial(operator.is_, share)
        )
        return memoryview(cu.ffi.buffer(pointer, self.nbytes))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        import numpy

        array = numpy.frombuffer(self.host_view(), self.dtype.dtype).reshape(self.shape)
        return numpy.asarray(array, dtype) if copy is None else numpy.array(array, dtype, copy=copy)

    def attach(
        self, stream: StreamLike = None, scope: Literal["single", "global", "host"] = "single"
    ) -> None:
        """Say who uses managed memory from here on: one stream, any stream, or the host alone."""
        address, resource = self.handle, self._claim.resource
        if self.kind != "managed" or self.nbytes != resource.nbytes:
            raise ValueError("only the whole of a managed buffer can be attached")
        flags = enums.member(cu.CUmemAttach_flags, "CU_MEM_ATTACH_", scope)
        target = as_stream(stream, resource.context)
        if flags == cu.CU_MEM_ATTACH_SINGLE and not target.queue.address:
            raise ValueError("memory cannot be attached to the default stream alone: give a stream")
        arguments = cu.cuStreamAttachMemAsync, target.queue.address, address, 0, flags
        target.submit(target.call, arguments, (self._claim,))

    def ipc_handle(self) -> IpcHandle:
        """Return what another process gives to `Buffer.from_ipc`. It pickles.

        Keep this buffer until the other process has closed its own.
        """
        resource, address = self._claim.resource, self.handle
        if self.kind != "device" or resource.home:
            raise ValueError("only device memory that was allocated without a stream can be shared")
        if not resource.nbytes:
            raise ValueError(
                "this buffer has no allocation to share: it is empty, a module's variable, "
                "or another process's"
            )
        opaque = self._claim.call(cu.cuIpcGetMemHandle, resource.address)
        layout = address - resource.address, self.shape, self.dtype
        return IpcHandle("buffer", bytes(opaque), *layout, os.getpid())

    @classmethod
    def from_ipc(cls, handle: IpcHandle) -> Self:
        """Map another process's buffer into the current context."""
        map_it = functools.partial(allocation.map_from_another_process, registry.current())
        claim = open_with(map_it, handle, "buffer", cu.CUipcMemHandle)
        offset, shape, dtype = layout_of(handle)
        return with_span(cls, Span(claim, claim.resource.address + offset, shape, dtype))

    def close(self) -> None:
        """Free the memory, which closes its views too. Closing a view closes only that view."""
        span = self._span
        if span.is_view:
            claim = Claim(self._claim.resource, None)
            claim.closed = self._claim.why_unusable() or CLOSED
            closed = Span(claim, span.address, span.shape, span.dtype, span.kind, is_view=True)
            self._claim, self._span = claim, closed
        super().close()

    def __dlpack__(self, **options: Any) -> Any:
        return export.dlpack(self._span, **options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return export.dlpack_device(self._span)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return export.array_interface(self._span)

    def __jax_array__(self) -> Any:
        # JAX would take the array interface, and then let go of the buffer behind it.
        return sys.modules["jax"].dlpack.from_dlpack(self)

    def __eq__(self, other: object) -> bool:
        """Buffers are equal if they are the same memory with the same shape and dtype."""
        if not isinstance(other, Buffer):
            return NotImplemented
        return self._claim is other._claim and self._layout() == other._layout()

    def __hash__(self) -> int:
        return hash((self._span.address, self.shape))  # a dtype's hash would import NumPy

    def _layout(self) -> tuple[object, ...]:
        return self._span.address, self.shape, self.dtype

    def __repr__(self) -> str:
        kind = "stream-ordered" if self._claim.resource.home else self.kind
        memory = f"{kind} {'view' if self._span.is_view else 'memory'}"
        return self._repr(self._span.address, f"{self.dtype}{list(self.shape)}", memory)


@shortcut_to(Buffer)
def empty(shape: Shape, dtype: DTypeLike = "uint8", *, stream: StreamLike = None) -> Buffer:
    """Allocate uninitialized device memory, in the order of `stream` if one is given."""
    return Buffer(shape, dtype, stream=stream)


def zeros(shape: Shape, dtype: DTypeLike = "uint8", *, stream: StreamLike = None) -> Buffer:
    """Like `empty`, with every byte zero."""
    buffer = Buffer(shape, dtype, stream=stream)
    return buffer.fill(bytes(buffer.dtype.itemsize), stream)


def pinned(shape: Shape, dtype: DTypeLike = "uint8") -> Buffer:
    """Allocate page-locked host memory, which copies without blocking and which kernels can use."""
    return Buffer(shape, dtype, kind="pinned")


def managed(shape: Shape, dtype: DTypeLike = "uint8") -> Buffer:
    """Allocate memory that moves between the host and the devices as each touches it."""
    return Buffer(shape, dtype, kind="managed")


def to_device(array: ArrayLike, *, stream: StreamLike = None) -> Buffer:
    """Copy an array from the host or any device into new device memory of its shape and dtype."""
    array, shape, dtype = copies.packed(array)
    home = None if stream is None else as_stream(stream, None, (array,))
    context = home.queue.context if home else registry.current()
    span = allocation.allocate(context, shape, dtype, "device", home)
    return with_span(Buffer, span).copy_from(array, stream)


def register(array: HostArray, flags: int = 0) -> Buffer:
    """Page-lock an existing host array, and return it as a pinned buffer that keeps it alive.

    `flags` are the ``CU_MEMHOSTREGISTER_`` constants. Closing the buffer unlocks the array.
    """
    memory, _ = host.memory_of(array, writable=True)
    if not memory.nbytes:
        raise ValueError("cannot register an empty array")
    _, shape, dtype = host.packed(array)
    _check_alignment(host.address_of(memory), dtype)
    claim = allocation.register(registry.current(), memory, flags)
    return with_span(Buffer, Span(claim, claim.resource.address, shape, dtype, "pinned"))


def _check_alignment(address: int, dtype: DType) -> None:
    if dtype.name in BY_NAME and address % dtype.itemsize:
        raise ValueError(f"address {address:#x} is not aligned for {dtype}")


def _as_shape(shape: Any) -> tuple[int, ...]:
    if type(shape) is int and shape >= 0:
        return (shape,)
    lengths = _integers(shape)
    if min(lengths, default=0) < 0:
        raise ValueError(f"a shape cannot have a negative length: {shape!r}")
    return lengths


def _integers(shape: Any) -> tuple[int, ...]:
    is_many = isinstance(shape, tuple | list | range) or getattr(shape, "ndim", 0) == 1
    try:
        return tuple(map(operator.index, shape if is_many else (shape,)))
    except TypeError:
        raise TypeError(f"a shape is an integer or a tuple of integers, not {shape!r}") from None


def _select(index: SupportsIndex | slice, length: int) -> tuple[int, int]:
    """Return the first position and the count that an index takes from one axis."""

    def position(given: SupportsIndex | None, default: int, last: int) -> int:
        value = default if given is None else operator.index(given)
        if not -length <= value <= last:
            raise IndexError(f"index {value} is outside an axis of length {length}")
        return value + length if value < 0 else value

    if not isinstance(index, slice):
        if isinstance(index, bool) or not hasattr(index, "__index__"):
            raise TypeError(f"a buffer's indices are integers and slices, not {index!r}")
        return position(index, 0, length - 1), 1
    if index.step not in (None, 1):
        raise ValueError("a view must be contiguous: its step can only be 1")
    start, stop = position(index.start, 0, length), position(index.stop, length, length)
    return start, max(stop - start, 0)
