"""Option lists: one mapping in Python, and in C an array of keys and one of ``void *`` values."""

from __future__ import annotations

import operator
import struct
from collections.abc import Mapping
from typing import Any

from . import check, kinds, pointers
from .storage import Array, Kind, address_of
from .structs import Struct


class Options(dict[Any, Any]):
    """Options for the driver's JIT compiler, with what the driver writes back into them.

    A plain ``dict`` will do where the results are of no interest. A log option takes a
    ``bytearray``, or True for a buffer of 64 KiB. Sizes and counts are added as needed.
    """

    _packed: Packed | None = None

    @property
    def results(self) -> dict[Any, Any]:
        """Each option's value since the last call: logs as text, the wall time as a float."""
        return self._packed.read() if self._packed else {}


class Option:
    """A number, which stands in the place of the pointer."""

    count_key: int | None = None

    def pack(self, value: Any, name: str) -> tuple[int, Any]:
        """The slot's content, and what it points to."""
        return check.uint64(0 if value is None else value, name), None

    def unpack(self, slot: int, target: Any) -> Any:
        return slot if target is None else target


class Float(Option):
    def pack(self, value: Any, name: str) -> tuple[int, Any]:
        return int.from_bytes(struct.pack("<f", check.real(value or 0, name)), "little"), None

    def unpack(self, slot: int, target: Any) -> Any:
        return struct.unpack_from("<f", slot.to_bytes(8, "little"))[0]


class Log(Option):
    _DEFAULT_SIZE = 1 << 16

    def __init__(self, size_key: int) -> None:
        self.count_key = size_key

    def pack(self, value: Any, name: str) -> tuple[int, Any]:
        buffer = bytearray(self._DEFAULT_SIZE) if value is True else value
        if buffer is None or isinstance(buffer, int):
            return super().pack(buffer, name)
        try:
            view = memoryview(buffer)
        except TypeError:
            raise TypeError(
                f"{name} must be True or a buffer such as a bytearray, not {type(buffer).__name__}"
            ) from None
        return address_of(pointers.memory(view, name, 1, writable=True)), view.cast("B")

    def unpack(self, slot: int, target: Any) -> Any:
        if target is None:
            return slot
        return str(bytes(target).partition(b"\0")[0], "utf-8", "replace")


class Items(Option):
    def __init__(self, element: Kind, count_key: int) -> None:
        self._element, self.count_key = element, count_key

    def pack(self, value: Any, name: str) -> tuple[int, Any]:
        array = Array.of(self._element, value, name)
        return array.address, array


class OneStruct(Option):
    def __init__(self, kind: type[Struct]) -> None:
        self._kind = kind

    def pack(self, value: Any, name: str) -> tuple[int, Any]:
        array = Array.of(self._kind._kind, [value], name)
        return array.address, array[0]


_NUMBER = Option()


class OptionTypes:
    def __init__(self, enum: type[int], options: Mapping[int, Option]) -> None:
        self.enum, self._options = enum, options

    def __getitem__(self, key: int) -> Option:
        return self._options.get(key, _NUMBER)

    def pack(self, options: Mapping[Any, Any] | None, name: str) -> Packed:
        if not isinstance(options, Mapping | None):
            raise TypeError(
                f"{name} must map each {self.enum.__name__} to its value, "
                f"not be a {type(options).__name__}"
            )
        packed = Packed(self, options or {}, name)
        if isinstance(options, Options):
            options._packed = packed
        return packed


class Packed:
    def __init__(self, types: OptionTypes, options: Mapping[Any, Any], name: str) -> None:
        given = {
            types.enum(check.enum(key, types.enum, f"a key of {name}")): value
            for key, value in options.items()
        }
        slots = {key: types[key].pack(value, _name(key)) for key, value in given.items()}
        counted = [
            (key, count_key, len(target))
            for key, (_, target) in slots.items()
            if (count_key := types[key].count_key) is not None and target is not None
        ]
        for key, count_key, length in counted:
            # Of arrays that share a count, the longest sets it, so that no item is left out.
            longest = max(each for _, its_count, each in counted if its_count == count_key)
            count, _ = slots.setdefault(count_key, (longest, None))
            if count > length:
                raise ValueError(f"{_name(count_key)} is {count}, but {_name(key)} holds {length}")
        self._types = types
        self._targets = {key: target for key, (_, target) in slots.items()}
        self.length = len(slots)
        self.keys = Array.of(kinds.UINT32, list(slots), name)
        self.values = Array.of(kinds.UINT64, [slot for slot, _ in slots.values()], name)

    def read(self) -> dict[Any, Any]:
        return {
            key: self._types[key].unpack(slot, target)
            for (key, target), slot in zip(self._targets.items(), self.values, strict=True)
        }


_name = operator.attrgetter("name")
