"""The kinds of value other than pointers and structs: numbers, enums, handles and fixed arrays."""

from __future__ import annotations

import functools
import struct
from collections.abc import Callable
from typing import Any

from . import check
from .handles import Handle
from .storage import Array, Kind, Pointee, Storage, as_list


class Number(Kind):
    def __init__(
        self,
        code: str,
        convert: Callable[[Any, str], Any],
        wrap: Callable[[Any], Any] | None = None,
    ) -> None:
        self.code, self.convert, self.wrap = code, convert, wrap
        self._format = struct.Struct(code)
        self.size = self.alignment = self._format.size

    def read(self, storage: Storage, offset: int) -> Any:
        (number,) = self._format.unpack_from(storage.data, offset)
        return self.wrap(number) if self.wrap else number

    def write(self, storage: Storage, offset: int, value: Any, name: str) -> None:
        self._format.pack_into(storage.data, offset, self.convert(value, name))


class _Reference(Number):
    """Keeps the owner of a handle or a device pointer alive, as other pointers do."""

    def write(self, storage: Storage, offset: int, value: Any, name: str) -> None:
        super().write(storage, offset, value, name)
        if self.size == 8 and hasattr(value, "handle"):
            storage.pointees[offset] = Pointee(storage.pointer_at(offset), value)
        elif not value:  # Another address may lie within the same owner, as after `+=`.
            storage.pointees.pop(offset, None)


INT8, UINT8 = Number("b", check.int8), Number("B", check.uint8)
INT16, UINT16 = Number("h", check.int16), Number("H", check.uint16)
INT32, UINT32 = Number("i", check.int32), Number("I", check.uint32)
INT64, UINT64 = Number("q", check.int64), Number("Q", check.uint64)
FLOAT32, FLOAT64 = Number("f", check.real), Number("d", check.real)
BOOLEAN = Number("?", check.boolean, bool)
WIDE_BOOLEAN = Number("I", check.boolean, bool)


# Many fields share each of these.
@functools.cache
def enum(kind: type[int], stored: Number = UINT32) -> Number:
    return Number(stored.code, lambda v, name: check.enum(v, kind, name, stored.convert), kind)


@functools.cache
def handle(kind: type[Handle]) -> Number:
    return _Reference("Q", lambda value, name: check.handle(value, kind, name), kind)


@functools.cache
def identifier(stored: Number = UINT64) -> Number:
    return _Reference(stored.code, lambda v, name: check.identifier(v, name, stored.convert))


class Bits(Kind):
    """A bit-field, which starts ``shift`` bits into its byte."""

    alignment = 1

    def __init__(self, number: Number, shift: int, width: int) -> None:
        self.size = (shift + width + 7) // 8
        self._number, self._shift, self._mask = number, shift, (1 << width) - 1
        self._lowest = -(1 << (width - 1)) if number.code.islower() else 0
        self._fits = check.integer(self._lowest, self._lowest + self._mask)

    def _unit(self, storage: Storage, offset: int) -> int:
        return int.from_bytes(storage.data[offset : offset + self.size], "little")

    def read(self, storage: Storage, offset: int) -> Any:
        bits = self._unit(storage, offset) >> self._shift
        number = ((bits - self._lowest) & self._mask) + self._lowest
        return self._number.wrap(number) if self._number.wrap else number

    def write(self, storage: Storage, offset: int, value: Any, name: str) -> None:
        bits = self._fits(self._number.convert(value, name), name) & self._mask
        unit = self._unit(storage, offset) & ~(self._mask << self._shift) | bits << self._shift
        storage.data[offset : offset + self.size] = unit.to_bytes(self.size, "little")


class Bytes(Kind):
    """An array of characters. A shorter value is filled up with zeros."""

    alignment = 1

    def __init__(self, size: int) -> None:
        self.size = size

    def read(self, storage: Storage, offset: int) -> Any:
        return bytes(storage.data[offset : offset + self.size])

    def write(self, storage: Storage, offset: int, value: Any, name: str) -> None:
        try:
            data = bytes(value if isinstance(value, list | tuple) else memoryview(value))
        except TypeError:
            raise TypeError(f"{name} must be bytes, not {type(value).__name__}") from None
        except ValueError as error:
            raise ValueError(f"{name} cannot take this value: {error}") from None
        if len(data) > self.size:
            raise ValueError(f"{name} holds {self.size} bytes, not {len(data)}")
        storage.data[offset : offset + self.size] = data.ljust(self.size, b"\0")


class Fixed(Kind):
    """An array of anything else. A shorter value is filled up with zeros."""

    def __init__(self, element: Kind, length: int) -> None:
        self.size, self.alignment = element.size * length, element.alignment
        self._element, self._length = element, length

    def read(self, storage: Storage, offset: int) -> Any:
        return Array(self._element, self._length, storage, offset)

    def write(self, storage: Storage, offset: int, value: Any, name: str) -> None:
        items = as_list(value, name)
        if len(items) > self._length:
            raise ValueError(f"{name} holds {self._length} items, not {len(items)}")
        # Converted aside, so that a bad item changes nothing.
        whole = Storage.allocate(self.size, self.alignment)
        for index, item in enumerate(items):
            self._element.write(whole, index * self._element.size, item, f"{name}[{index}]")
        storage.copy_from(offset, whole, 0, self.size)
