"""What the public classes that own a resource have in common."""

from __future__ import annotations

from typing import NoReturn, Self

from cudajit._ownership.registry import with_state
from cudajit._ownership.resources import Claimant
from cudajit.device import Context, Device


class Owner(Claimant):
    __slots__ = ()

    @property
    def closed(self) -> bool:
        """Whether it was closed, or its context is gone."""
        return bool(self._claim.why_unusable())

    @property
    def context(self) -> Context:
        """The context that it lives in."""
        self._claim.hold()
        return with_state(Context, self._claim.resource.context)

    @property
    def device(self) -> Device:
        """The GPU of its context."""
        return self.context.device

    def close(self) -> None:
        """Release it now instead of when it is collected. Closing twice is harmless."""
        self._claim.close()

    def __enter__(self) -> Self:
        self._claim.hold()
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"{type(self).__name__} objects belong to one process: cannot pickle one")

    def _repr(self, address: int, *details: object) -> str:
        state = "closed" if self.closed else f"on device {self._claim.resource.context.device}"
        return f"<{type(self).__name__} {address:#x} {', '.join(map(str, (state, *details)))}>"
