"""What a library goes on using after a call returns, by the object that uses it."""

from __future__ import annotations

from collections.abc import Hashable

_held: dict[Hashable, list[object]] = {}
FOR_GOOD = object()
"""A user that is never destroyed."""
FOR_HOST = object()
"""Held by an object that works on host memory, where others of its kind work on the device's."""


def hold(user: Hashable, *objects: object) -> None:
    if objects:
        _held.setdefault(user, []).extend(objects)


def is_for_host(user: Hashable) -> bool:
    return FOR_HOST in _held.get(user, ())


def take(user: Hashable) -> list[object]:
    """Comes before the call that destroys ``user``: after it, a new one may have its address."""
    return _held.pop(user, [])
