"""The events that a stream owns: each is recorded once, and released once it is over."""

from __future__ import annotations

import weakref
from collections import deque

from cudajit._ownership.resources import Claim
from cudajit._ownership.shares import enter_weakly

_MOST_OWNED = 1024


class DelimitedEvents:
    """One stream's. It owns the `newest`; an older one lives only as long as its user holds it."""

    __slots__ = ("by_id", "newest", "recorded")

    def __init__(self) -> None:
        self.recorded = 0  # how many there have ever been
        self.by_id: dict[int, weakref.ref[Claim]] = {}
        self.newest: deque[Claim] = deque(maxlen=_MOST_OWNED)

    def add(self, event: Claim) -> None:
        enter_weakly(self.by_id, id(event), event)
        self.newest.append(event)

    def unreleased(self) -> list[Claim]:
        return [it for entry in list(self.by_id.values()) if (it := entry()) and not it.closed]
