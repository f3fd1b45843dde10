"""Events: points in a stream that other streams, the host and other processes can wait for."""

from __future__ import annotations

import functools
import os
from typing import TYPE_CHECKING, Self

from cudajit._bindings import driver
from cudajit._interop.streams import StreamLike, as_stream
from cudajit._launch.accelerator import shortcut
from cudajit._owner import Owner
from cudajit._ownership import events, registry
from cudajit._ownership.events import EventClaim
from cudajit._ownership.resources import release_postponed, with_claim
from cudajit._ownership.streams import FINISHED
from cudajit._reexport import reexport
from cudajit._types.ipc import IpcHandle, open_with
from cudajit_bindings import CudaError
from cudajit_bindings import driver as cu

if TYPE_CHECKING:
    from cudajit_bindings.driver.event import *  # noqa: F403
else:
    __all__ = ["DelimitedEvent", "Event"]
    reexport(globals(), "driver", groups=("event",))


class _EventBase(Owner):
    __slots__ = ()
    _claim: EventClaim

    def query(self) -> bool:
        """Say, without waiting, whether the work before it has ended."""
        return bool(self._claim.ask(cu.cuEventQuery))

    def synchronize(self) -> None:
        """Wait for the work before it. Other Python threads run meanwhile."""
        self._claim.ask(cu.cuEventSynchronize)
        release_postponed(may_wait=True)

    @property
    def handle(self) -> cu.CUevent:
        """The `CUevent`."""
        return cu.CUevent(self._claim.address())

    def ipc_handle(self) -> IpcHandle:
        """Return what another process gives to `Event.from_ipc`. It pickles."""
        address = self._claim.address()
        if not self._claim.flags & cu.CU_EVENT_INTERPROCESS:
            raise ValueError("only an event made with interprocess=True can be shared")
        handle = self._claim.call(cu.cuIpcGetEventHandle, address)
        return IpcHandle("event", bytes(handle), _process=os.getpid())


class Event(_EventBase):
    """A reusable event in the current context.

    `timing` allows `elapsed_ms`, at some cost. With `blocking_sync`, `synchronize` sleeps instead
    of spinning. `interprocess` allows `ipc_handle`.
    """

    __slots__ = ()

    def __init__(
        self, *, timing: bool = False, blocking_sync: bool = False, interprocess: bool = False
    ) -> None:
        if timing and interprocess:
            raise ValueError("an interprocess event cannot have timing")
        self._claim = events.create(
            registry.current(),
            timing=timing,
            blocking_sync=blocking_sync,
            interprocess=interprocess,
        )

    @classmethod
    def from_ipc(cls, handle: IpcHandle) -> Self:
        """Open another process's event in the current context."""
        context = registry.current()
        open_it = functools.partial(context.call, cu.cuIpcOpenEventHandle)
        address = int(open_with(open_it, handle, "event", cu.CUipcEventHandle))
        flags = cu.CU_EVENT_DISABLE_TIMING | cu.CU_EVENT_INTERPROCESS
        return with_claim(cls, EventClaim(context, address, flags))

    @shortcut
    def record(self, stream: StreamLike = None, *, external: bool = False) -> Self:
        """Make the event follow all the work that a stream holds now, and return the event.

        In a capture, `external` makes the graph record it each time that it runs.
        """
        event = self._claim
        event.record(as_stream(stream, event.resource.context), external)
        return self

    def elapsed_ms(self, end: Event) -> float:
        """Wait for both events, and return the milliseconds from this one to `end`."""
        if not isinstance(end, Event):
            raise TypeError(f"expected an Event, not {type(end).__name__}")
        if (self._claim.flags | end._claim.flags) & cu.CU_EVENT_DISABLE_TIMING:
            raise ValueError("both events must be made with timing=True")
        self.synchronize()
        end.synchronize()
        # CUDA 12.8 gave this name a new symbol, which older drivers lack.
        name = "cuEventElapsedTime"
        elapsed = cu.cuEventElapsedTime if cu.is_available(name) else driver.older(name)
        first, last = self._claim, end._claim
        try:
            return float(last.call(first.call, elapsed, first.address(), last.address()))
        except CudaError as error:
            if error.status == cu.CUDA_ERROR_INVALID_HANDLE:
                error.add_note("Both events must have been recorded, and in the same context.")
            raise

    def __repr__(self) -> str:
        flags = {
            "timing": ~self._claim.flags & cu.CU_EVENT_DISABLE_TIMING,
            "blocking sync": self._claim.flags & cu.CU_EVENT_BLOCKING_SYNC,
            "interprocess": self._claim.flags & cu.CU_EVENT_INTERPROCESS,
        }
        return self._repr(self._claim.resource.address, *(name for name, on in flags.items() if on))


class DelimitedEvent(_EventBase):
    """An event that is recorded once, by `Stream.record`, and owned by that stream.

    It is destroyed when it or its stream is synchronized. From then on it counts as finished:
    `query` is true, and waiting for it does nothing. `blocking_sync` and `interprocess` are as for
    an `Event`, and `external` as for `Event.record`.
    """

    __slots__ = ("_stream_address",)

    def __init__(
        self,
        stream: StreamLike = None,
        *,
        blocking_sync: bool = False,
        interprocess: bool = False,
        external: bool = False,
    ) -> None:
        target = as_stream(stream)
        self._stream_address = target.queue.address
        self._claim = events.create(
            target.queue.context,
            timing=False,
            blocking_sync=blocking_sync,
            interprocess=interprocess,
        )
        self._claim.record(target, external)
        events.adopt(target, self._claim)

    @property
    def is_released(self) -> bool:
        """Whether it was destroyed, by a synchronization or by `close`."""
        return self.closed

    def synchronize(self) -> None:
        """Wait for the work before it, then destroy it. Other Python threads run meanwhile."""
        super().synchronize()
        self._claim.close(FINISHED)

    def __repr__(self) -> str:
        if self._claim.closed == FINISHED:
            return f"<DelimitedEvent {self._claim.resource.address:#x} finished and released>"
        return self._repr(self._claim.resource.address, f"of stream {self._stream_address:#x}")
