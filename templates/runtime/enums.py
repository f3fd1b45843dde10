"""Bases for enums that keep a value which the header does not list."""

from __future__ import annotations

import enum
from typing import Any, TypeVar

_E = TypeVar("_E", bound=enum.Enum)


def _unlisted(kind: type[_E], value: object) -> _E | None:
    if not isinstance(value, int):
        return None
    member: Any = int.__new__(kind, value)  # type: ignore[type-var]
    member._name_, member._value_ = f"UNKNOWN_{int(value)}", int(value)
    return kind._value2member_map_.setdefault(value, member)  # type: ignore[return-value]


class Enum(enum.IntEnum):
    @classmethod
    def _missing_(cls, value: object) -> Any:
        return _unlisted(cls, value)

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        """By value, since the name may be unknown to the release that reads it."""
        return type(self), (int(self),)


class Status(Enum):
    @property
    def is_success(self) -> bool:
        return self == 0


class Flags(enum.IntFlag):
    @classmethod
    def _missing_(cls, value: object) -> Any:
        # Python would read a negative value as a complement. In C it is a set sign bit.
        if isinstance(value, int) and value < 0 and min(cls._value2member_map_) < 0:
            return _unlisted(cls, value)
        return super()._missing_(value)

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return type(self), (int(self),)
