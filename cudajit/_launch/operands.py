"""The arrays among a launch's arguments, bare or wrapped, at any depth."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NoReturn

from cudajit._bindings import bare
from cudajit._interop import consume
from cudajit._interop.arrays import Array
from cudajit._memory.spans import Span, Spanning, span_of
from cudajit._ownership.contexts import ContextState, Origin
from cudajit._ownership.resources import Claim
from cudajit_bindings import driver as cu


class WrappedArray:
    """An array with the checks that are lifted for it. It never changes."""

    __slots__ = ("array", "is_strided", "is_untyped")
    array: Any
    is_strided: bool
    is_untyped: bool

    def __init__(self, array: Any, is_strided: bool, is_untyped: bool) -> None:
        if type(array) is WrappedArray:
            is_strided, is_untyped = is_strided or array.is_strided, is_untyped or array.is_untyped
            array = array.array
        self.array, self.is_strided, self.is_untyped = array, is_strided, is_untyped

    def __repr__(self) -> str:
        text = f"<{type(self.array).__name__}>"  # its own repr would wait for the GPU
        text = f"cudajit.strided({text})" if self.is_strided else text
        return f"cudajit.untyped({text})" if self.is_untyped else text


def unwrap(value: Any) -> tuple[Any, bool, bool]:
    """Return an argument's array, whether it may be strided, and whether it may be untyped."""
    if type(value) is WrappedArray:
        return value.array, value.is_strided, value.is_untyped
    return value, False, False


class Mapped:
    """The base of `TensorMap`, as a launch sees it."""

    __slots__ = ("__weakref__", "_array", "_data", "_place")

    def __init__(self, data: bytes, array: Any, described: Array) -> None:
        self._data, self._array, self._place = data, array, _place_of(described)

    def __bytes__(self) -> bytes:
        return self._data

    @property
    def array(self) -> Any:
        """The array that it describes, and keeps alive."""
        return self._array


class Operands:
    """Gathers the arrays of one launch, for it to order and keep."""

    def __init__(self, context: ContextState, stream: int) -> None:
        self._context, self._stream = context, stream
        self.claims: list[Claim] = []
        self.arrays: list[Array] = []  # those of other libraries

    def take(self, value: Any) -> Array | None:
        """Describe an array that the kernel can reach. Return None if the value is no array."""
        array = describe(value, self._stream)
        if array is None:
            return None
        if isinstance(array.owner, Span):
            self.claims.append(array.owner.claim)
        else:
            self.arrays.append(array)
        if array.device is not None and array.address:
            _check_device(array, self._context)
        return array

    def take_map(self, tensor_map: Mapped) -> bytes:
        array = self.take(tensor_map.array)
        if array is None or _place_of(array) != tensor_map._place:
            raise ValueError(
                "the tensor map's array has moved or changed its shape; make the map again"
            )
        return bytes(tensor_map)


class _NoArrays(Operands):
    """For a conversion that can hold nothing, and so leaves arrays to the full check."""

    def __init__(self) -> None:
        pass

    def take(self, value: Any) -> NoReturn:
        raise TypeError("only the full check takes this array")


NO_ARRAYS = _NoArrays()


def describe(value: Any, stream: int) -> Array | None:
    """Describe a buffer or another library's array, for work on a stream."""
    if not isinstance(value, Spanning):
        return consume.describe(value, stream)
    span = span_of(value)
    span.claim.hold()
    device = span.claim.resource.context.device if span.kind == "device" else None
    return Array(span.address, span.shape, span.dtype, True, False, device, None, span)


def candidates(arguments: Sequence[Any]) -> Iterator[Any]:
    """Yield whatever could be an array in the arguments, before any has been checked."""
    rest, seen = list(reversed(arguments)), set()
    while rest:
        value = rest.pop()
        if type(value) in (int, float):
            continue
        if isinstance(value, WrappedArray | Mapped):
            rest.append(value.array)
        elif (parts := _parts(value)) is None:
            yield value
        elif id(value) not in seen:  # a dict can hold itself
            seen.add(id(value))
            rest.extend(parts)


def by_name(value: Any) -> Mapping[str, Any] | None:
    """Return the fields of a dict or a dataclass, or None for any other value."""
    if isinstance(value, Mapping):
        return value
    if not hasattr(type(value), "__dataclass_fields__"):
        return None
    fields = sys.modules["dataclasses"].fields(value)  # whoever made the class has imported it
    return {field.name: getattr(value, field.name) for field in fields}


def _parts(value: Any) -> Sequence[Any] | None:
    if isinstance(value, tuple | list):
        return value
    if hasattr(type(value), "__cuda_array_interface__") or (fields := by_name(value)) is None:
        return None
    return list(fields.values())


def _place_of(array: Array) -> tuple[object, ...]:
    return array.address, tuple(array.shape), array.strides


def _check_device(array: Array, context: ContextState) -> None:
    if isinstance(array.owner, Span):
        if array.owner.claim.resource.context is context:
            return
    elif array.device == context.device and context.origin is Origin.PRIMARY:
        return
    # Only the driver knows whether peer access, or a pool's access list, has opened the way.
    query, answer = bare.cuPointerGetAttribute, cu.ffi.new("CUdeviceptr *")
    if not context.call(query, answer, cu.CU_POINTER_ATTRIBUTE_DEVICE_POINTER, array.address):
        return
    if array.device == context.device:
        raise ValueError("the array belongs to another context than the kernel; copy it over")
    raise ValueError(
        f"the array is on device {array.device} and the kernel on device {context.device}; "
        "copy it over, enable peer access, or look the kernel up while that device is current"
    )
