"""``void *`` values whose type depends on an enum that is passed beside them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .kinds import UINT64, Fixed
from .storage import VOID_POINTER, Array, Kind, Storage, as_list, ffi


class Padded(Fixed):
    """An array whose unused places the library fills with ``padding``."""

    def __init__(self, element: Kind, length: int, padding: int) -> None:
        super().__init__(element, length)
        self._padding = padding

    def read(self, storage: Storage, offset: int) -> Any:
        return [item for item in super().read(storage, offset) if item != self._padding]


class Slot:
    """Room for one value."""

    def __init__(self, kind: Kind) -> None:
        self._kind = kind
        # The header calls some values only "a boolean". Any width fits, and reads right.
        self._storage = Storage.allocate(max(kind.size, 8), 8)
        self.size = kind.size
        self.address = self._storage.address
        self.pointer = ffi.cast(VOID_POINTER, self.address)

    def get(self, written: int | None = None) -> Any:
        """``written`` is how many bytes the library has filled, at which an array ends."""
        value = self._kind.read(self._storage, 0)
        if written is not None and isinstance(value, Array):
            return value.first(written * len(value) // self.size)
        return value

    def set(self, value: Any, name: str) -> Slot:
        self._kind.write(self._storage, 0, value, name)
        return self

    def as_argument(self) -> Any:
        """For functions that take a number in the place of the pointer, but a struct by address."""
        is_number = self.size <= UINT64.size
        return ffi.cast(VOID_POINTER, self._storage.pointer_at(0)) if is_number else self.pointer


class Slots:
    """Room for one value of each of several attributes."""

    def __init__(self, slots: list[Slot]) -> None:
        self._slots = slots
        self.pointers = Array.of(UINT64, [slot.address for slot in slots], "values")
        self.sizes = Array.of(UINT64, [slot.size for slot in slots], "sizes")

    def get(self) -> list[Any]:
        return [slot.get() for slot in self._slots]


class ValueTypes:
    def __init__(self, enum: type[int], kinds: Mapping[int, Kind]) -> None:
        self._enum, self._kinds = enum, kinds

    def slot(self, attribute: int) -> Slot:
        if attribute not in self._kinds:
            raise ValueError(
                f"no type is known for the value of {self._enum(attribute)!r}. If it has one, add "
                "it to [values] in the library's TOML file and generate again, or call through lib."
            )
        return Slot(self._kinds[attribute])

    def slots(self, attributes: Array) -> Slots:
        return Slots([self.slot(attribute) for attribute in as_list(attributes, "attributes")])
