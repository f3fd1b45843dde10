"""C memory, the objects that its pointers keep alive, and typed arrays in it."""

# Annotations are not postponed here: NamedTuple would compile each of them at every import.

import operator
from collections.abc import Iterator, Mapping, Sequence, Set
from typing import Any, NamedTuple, Self

import _cffi_backend

ffi: Any = _cffi_backend.FFI()
"""Knows C's own types only. Its ``void *`` is accepted for a pointer of any library."""
VOID_POINTER = ffi.typeof("void *")
_BYTES, _ADDRESS = ffi.typeof("char[]"), ffi.typeof("uintptr_t")
POINTER_SIZE = 8


def address_of(pointer: Any) -> int:
    return int(ffi.cast(_ADDRESS, pointer))


class Kind:
    """How the values of one C type are read and written."""

    size: int
    alignment: int

    def read(self, storage: "Storage", offset: int) -> Any:
        raise NotImplementedError

    def write(self, storage: "Storage", offset: int, value: Any, name: str) -> None:
        raise NotImplementedError

    def peek(self, storage: "Storage", offset: int) -> Any:
        """The value for a ``repr``, which must not follow a pointer that may be stale."""
        return self.read(storage, offset)


class Pointee(NamedTuple):
    """What a pointer in a storage was set to."""

    address: int
    value: Any
    """What reading the pointer gives back."""
    anchor: Any = None
    """Whatever else must live for the address to stay valid."""
    counted_by: tuple[int, Kind, str] | None = None
    """For an array: its count's distance from the pointer, its kind, and its name."""


class Storage:
    __slots__ = ("address", "data", "pointees")

    def __init__(self, data: memoryview, address: int) -> None:
        self.data = data
        self.address = address
        self.pointees: dict[int, Pointee] = {}

    @classmethod
    def allocate(cls, size: int, alignment: int) -> Self:
        block = ffi.new(_BYTES, size + alignment)
        address = address_of(block)
        start = -address % alignment
        return cls(memoryview(ffi.buffer(block))[start : start + size], address + start)

    @classmethod
    def borrow(cls, address: int, size: int) -> Self:
        return cls(memoryview(ffi.buffer(ffi.cast(VOID_POINTER, address), size)), address)

    def pointer_at(self, offset: int) -> int:
        return int.from_bytes(self.data[offset : offset + POINTER_SIZE], "little")

    def point(self, offset: int, pointee: Pointee) -> None:
        self.data[offset : offset + POINTER_SIZE] = pointee.address.to_bytes(POINTER_SIZE, "little")
        self.pointees[offset] = pointee

    def pointee_at(self, offset: int) -> Pointee | None:
        """None if the library, or another member of a union, has changed the pointer since."""
        pointee = self.pointees.get(offset)
        return pointee if pointee and pointee.address == self.pointer_at(offset) else None

    def pointees_in(self, start: int, size: int) -> dict[int, Pointee]:
        # In a packed struct, a pointer may start at any byte.
        slots = self.pointees.keys() & range(start, start + size) if self.pointees else ()
        return {slot: pointee for slot in slots if (pointee := self.pointee_at(slot))}

    def copy_from(self, offset: int, source: "Storage", start: int, size: int) -> None:
        pointees = source.pointees_in(start, size)
        for slot in self.pointees_in(offset, size):
            del self.pointees[slot]
        self.data[offset : offset + size] = source.data[start : start + size]
        self.pointees.update({slot - start + offset: each for slot, each in pointees.items()})

    def check_counts(self) -> None:
        """Refuses a count that would make the library read past an array of ours."""
        for offset, pointee in self.pointees.items():
            if pointee.counted_by and self.pointee_at(offset):
                distance, kind, name = pointee.counted_by
                count, length = kind.read(self, offset + distance), len(pointee.value)
                if count > length:
                    raise ValueError(f"{name} is {count}, but an array that it counts has {length}")
                if (inner := pointee.value._storage).pointees:
                    inner.check_counts()

    def lengths_counted_at(self, count_offset: int) -> dict[int, int]:
        """The length of each array that a count applies to, by the offset of its pointer."""
        return {
            offset: len(pointee.value)
            for offset, pointee in self.pointees.items()
            if pointee.counted_by
            and offset + pointee.counted_by[0] == count_offset
            and self.pointee_at(offset)
        }


def as_list(values: Any, name: str) -> list[Any]:
    """Text and unordered collections can be iterated too, but are never what was meant."""
    if values is None:
        return []
    if isinstance(values, str | bytes | Mapping | Set) or not hasattr(values, "__iter__"):
        raise TypeError(f"{name} must be a sequence, not {type(values).__name__}")
    return list(values)


class Array(Sequence[Any]):
    """A C array. Assigning to an item changes the memory."""

    __slots__ = ("_kind", "_offset", "_storage", "length")

    def __init__(
        self, kind: Kind, length: int, storage: Storage | None = None, offset: int = 0
    ) -> None:
        self.length = length
        self._kind = kind
        self._storage = storage or Storage.allocate(kind.size * length, kind.alignment)
        self._offset = offset

    @classmethod
    def of(cls, kind: Kind, values: Any, name: str, length: int | None = None) -> Self:
        items = as_list(values, name)
        if length is not None and len(items) != length:
            raise ValueError(f"the length of {name} must be {length}, not {len(items)}")
        array = cls(kind, len(items))
        for index, item in enumerate(items):
            kind.write(array._storage, index * kind.size, item, f"{name}[{index}]")
        array._storage.check_counts()
        return array

    @classmethod
    def at(cls, kind: Kind, address: int, length: int) -> Self:
        """A view of the library's memory."""
        length = length if address else 0
        return cls(kind, length, Storage.borrow(address, kind.size * length) if length else None)

    @property
    def address(self) -> int:
        """Null if the array is empty."""
        return self._storage.address + self._offset if self.length else 0

    @property
    def pointer(self) -> Any:
        return ffi.cast(VOID_POINTER, self.address)

    @property
    def start(self) -> Any:
        """As ``pointer``, but never null."""
        return ffi.cast(VOID_POINTER, self._storage.address + self._offset)

    def first(self, count: int) -> list[Any]:
        return [self[index] for index in range(min(count, self.length))]

    def before(self, padding: object) -> int:
        """How many items precede the first that is ``padding``."""
        return next((index for index, item in enumerate(self) if item == padding), self.length)

    def copy(self) -> Self:
        twin = type(self)(self._kind, self.length)
        twin._storage.copy_from(0, self._storage, self._offset, self._kind.size * self.length)
        return twin

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(self.length))

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return list(self)[index]
        return self._kind.read(self._storage, self._offset_of(index))

    def __setitem__(self, index: int, value: Any) -> None:
        self._kind.write(self._storage, self._offset_of(index), value, f"item {index}")

    def _offset_of(self, index: int) -> int:
        if not -self.length <= operator.index(index) < self.length:
            raise IndexError(f"index {index} is outside an array of {self.length}")
        return self._offset + index % self.length * self._kind.size

    def __eq__(self, other: object) -> bool:
        return list(self) == list(other) if isinstance(other, Array | list | tuple) else False

    def __repr__(self) -> str:
        return repr(list(self))
