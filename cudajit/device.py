"""GPUs: what they are, what they can do, how much memory they have, and their contexts."""

from __future__ import annotations

import operator
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, NoReturn, Self
from uuid import UUID

from cudajit._ownership import registry, streams, upkeep
from cudajit._ownership.contexts import ContextState, Origin
from cudajit._ownership.registry import InContext, with_state
from cudajit._ownership.shares import CLOSED
from cudajit._reexport import reexport
from cudajit._types import enums
from cudajit_bindings import ClosedError, CudaError, Error
from cudajit_bindings import driver as cu

if TYPE_CHECKING:
    from cudajit_bindings.driver.device import *  # noqa: F403
    from cudajit_bindings.driver.initialize import *  # noqa: F403
    from cudajit_bindings.driver.peer_access import *  # noqa: F403
    from cudajit_bindings.driver.primary_ctx import *  # noqa: F403
    from cudajit_bindings.driver.version import *  # noqa: F403
else:
    __all__ = ["Device", "MemoryInfo"]
    reexport(globals(), "driver", ("device", "initialize", "peer_access", "primary_ctx", "version"))

_ATTRIBUTE, _P2P = "CU_DEVICE_ATTRIBUTE_", "CU_DEVICE_P2P_ATTRIBUTE_"
_LIMIT = "CU_LIMIT_"


class MemoryInfo(NamedTuple):
    """A device's memory, in bytes."""

    free: int
    total: int


MemoryInfo.free.__doc__ = "What no process has allocated."
MemoryInfo.total.__doc__ = "All that can be allocated."


class Device:
    """One GPU, by its ordinal. It owns nothing, and is accepted wherever a `CUdevice` is."""

    __slots__ = ("_ordinal",)

    def __init__(self, ordinal: int | Device = 0) -> None:
        self._ordinal = operator.index(ordinal)
        registry.initialize()
        count = cu.cuDeviceGetCount()
        if not 0 <= self._ordinal < count:
            message = f"there is no device {self._ordinal}: this process sees {count}"
            raise CudaError(message, cu.CUDA_ERROR_INVALID_DEVICE, "cuDeviceGet")

    @staticmethod
    def count() -> int:
        """Return the number of GPUs that this process sees, which is 0 if the driver finds none."""
        try:
            registry.initialize()
        except CudaError as error:
            if error.status == cu.CUDA_ERROR_NO_DEVICE:
                return 0
            raise
        return cu.cuDeviceGetCount()

    @staticmethod
    def all() -> list[Device]:
        """Return every GPU that this process sees."""
        return [Device(ordinal) for ordinal in range(Device.count())]

    @staticmethod
    def current() -> Device:
        """Return the device of the thread's context, or device 0 if it has none."""
        registry.initialize()
        return Device(cu.cuCtxGetDevice() if cu.cuCtxGetCurrent() else 0)

    @property
    def handle(self) -> int:
        """The `CUdevice`, which is the ordinal."""
        return self._ordinal

    @property
    def name(self) -> str:
        """The product's name."""
        return cu.cuDeviceGetName(self._ordinal)

    @property
    def uuid(self) -> UUID:
        """The identifier that ``nvidia-smi -L`` shows."""
        return UUID(bytes=bytes(cu.cuDeviceGetUuid(self._ordinal)))

    @property
    def compute_capability(self) -> tuple[int, int]:
        """The major and minor number: ``(9, 0)`` is ``sm_90``."""
        major, minor = (self.attribute(f"compute_capability_{it}") for it in ("major", "minor"))
        return major, minor

    @property
    def total_memory(self) -> int:
        """The size of its memory in bytes."""
        return cu.cuDeviceTotalMem(self._ordinal)

    def memory_info(self) -> MemoryInfo:
        """Return the free and total bytes. This starts the primary context if need be."""
        return MemoryInfo(*registry.primary(self._ordinal).call(cu.cuMemGetInfo))

    def attribute(self, attribute: str | int) -> int:
        """Return one attribute, given as a `CUdevice_attribute` or a name like ``"warp_size"``."""
        key = enums.member(cu.CUdevice_attribute, _ATTRIBUTE, attribute)
        return cu.cuDeviceGetAttribute(key, self._ordinal)

    def attributes(self) -> dict[str, int]:
        """Return every attribute that both the bindings and the driver know, by name."""
        query = "cuDeviceGetAttribute"
        return enums.survey(cu.CUdevice_attribute, _ATTRIBUTE, "int", query, self._ordinal)

    def can_access_peer(self, peer: Device | int) -> bool:
        """Say whether this device could read and write another's memory directly."""
        return bool(cu.cuDeviceCanAccessPeer(self._ordinal, Device(peer).handle))

    def p2p_attributes(self, peer: Device | int) -> dict[str, int]:
        """Return the attributes of the link from this device to another, by name."""
        source, target = self._ordinal, Device(peer).handle
        if source == target:
            raise ValueError(f"device {source} is not its own peer")
        query = "cuDeviceGetP2PAttribute"
        return enums.survey(cu.CUdevice_P2PAttribute, _P2P, "int", query, source, target)

    def primary_context(self) -> Context:
        """Return the context that the CUDA runtime, and so PyTorch, CuPy and JAX, use here."""
        return Context.primary(self)

    def set_current(self) -> None:
        """Make its primary context the thread's, so that new objects are made on this device."""
        self.primary_context().set_current()

    def synchronize(self) -> None:
        """Wait for all work in its primary context."""
        self.primary_context().synchronize()

    def reset(self) -> None:
        """Destroy its primary context and all that is in it, other libraries' memory included."""
        registry.reset(self._ordinal)

    def __index__(self) -> int:
        return self._ordinal

    def __eq__(self, other: object) -> bool:
        return self._ordinal == other._ordinal if isinstance(other, Device) else NotImplemented

    def __hash__(self) -> int:
        return hash((Device, self._ordinal))

    def __reduce__(self) -> tuple[type[Device], tuple[int]]:
        return Device, (self._ordinal,)

    def __repr__(self) -> str:
        try:
            return "<Device {} {}, sm_{}{}>".format(
                self._ordinal, self.name, *self.compute_capability
            )
        except Error:  # in a forked child, say
            return f"<Device {self._ordinal}>"


class _Thread(threading.local):
    def __init__(self) -> None:
        self.stack: list[ContextState] = []  # a context lives while it is on a thread's stack


_thread = _Thread()


class Context(InContext):
    """A new context on a device; most programs want `Context.primary` instead.

    `flags` are `CUctx_flags`. The new context is not current: ``with context:`` makes it so for a
    block, and leaves it open. It is destroyed by `close`, or once nothing uses it.
    """

    __slots__ = ()

    def __init__(self, device: Device | int = 0, flags: int = 0) -> None:
        self._state = upkeep.with_room(registry.create, Device(device).handle, flags)
        self._closed = False

    @classmethod
    def primary(cls, device: Device | int = 0) -> Self:
        """Return the context that the CUDA runtime, and so PyTorch, CuPy and JAX, use."""
        return with_state(cls, registry.primary(Device(device).handle))

    @classmethod
    def current(cls) -> Self:
        """Return the thread's context. If it has none, device 0's primary becomes current."""
        return with_state(cls, registry.current())

    def _open(self) -> ContextState:
        if self._closed:
            raise ClosedError(f"this context cannot be used: {CLOSED}")
        self._state.check()
        return self._state

    @property
    def handle(self) -> cu.CUcontext:
        """The `CUcontext`."""
        return self._open().handle

    @property
    def closed(self) -> bool:
        """Whether it was closed or reset."""
        return self._closed or bool(self._state.closed)

    @property
    def device(self) -> Device:
        """The GPU that it is on."""
        return Device(self._open().device)

    @property
    def is_primary(self) -> bool:
        """Whether it is its device's primary context."""
        return self._state.origin is Origin.PRIMARY

    @property
    def flags(self) -> cu.CUctx_flags:
        """The flags that it was made with."""
        return cu.CUctx_flags(self._open().call(cu.cuCtxGetFlags))

    def push(self) -> None:
        """Make it current on this thread, until `pop`."""
        self._open().holding(cu.cuCtxPushCurrent, self._state.handle)
        _thread.stack.append(self._state)

    def pop(self) -> None:
        """Undo `push`: the context that was current before is current again."""
        if cu.cuCtxGetCurrent() == self._state.handle:
            cu.cuCtxPopCurrent()
        elif not self._state.closed:  # destroying a context pops it
            raise Error(f"cannot pop {self!r}: it is not this thread's current context")
        del _thread.stack[-1:]

    def set_current(self) -> None:
        """Make it current on this thread, in place of the current one."""
        self._open().holding(cu.cuCtxSetCurrent, self._state.handle)
        _thread.stack[-1:] = [self._state]

    def synchronize(self) -> None:
        """Wait for all its streams."""
        streams.synchronize_context(self._open())

    def limit(self, limit: str | int) -> int:
        """Return one limit, given as a `CUlimit` or a name like ``"stack_size"``."""
        return self._open().call(cu.cuCtxGetLimit, enums.member(cu.CUlimit, _LIMIT, limit))

    def set_limit(self, limit: str | int, value: int) -> None:
        """Ask for a new limit. The driver may round it."""
        self._open().call(cu.cuCtxSetLimit, enums.member(cu.CUlimit, _LIMIT, limit), value)

    def limits(self) -> dict[str, int]:
        """Return every limit that applies to this device, by name."""
        query = "cuCtxGetLimit"
        return self._open().call(enums.survey, cu.CUlimit, _LIMIT, "size_t", query)

    def enable_peer_access(self, peer: Context | Device | int) -> None:
        """Let its kernels use the memory of another context. Enabling twice is harmless."""
        try:
            self._with_peer(peer, cu.cuCtxEnablePeerAccess, 0)
        except CudaError as error:
            if error.status != cu.CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED:
                raise

    def disable_peer_access(self, peer: Context | Device | int) -> None:
        """Undo `enable_peer_access`."""
        self._with_peer(peer, cu.cuCtxDisablePeerAccess)

    def _with_peer(
        self, peer: Context | Device | int, function: Callable[..., None], *flags: int
    ) -> None:
        other = (peer if isinstance(peer, Context) else Context.primary(peer))._open()
        other.holding(self._open().call, function, other.handle, *flags)

    def close(self) -> None:
        """Destroy a context that cudajit created, with all that is in it.

        A primary context, or another library's, is shared: only this object is closed.
        """
        self._closed = True
        if self._state.origin is Origin.CREATED:
            self._state.close("its context was closed")

    def __enter__(self) -> Self:
        self.push()
        return self

    def __exit__(self, *exception: object) -> None:
        self.pop()

    def __eq__(self, other: object) -> bool:
        return self._state is other._state if isinstance(other, Context) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._state)

    def __reduce__(self) -> NoReturn:
        raise TypeError("Context objects belong to one process: cannot pickle one")

    def __repr__(self) -> str:
        state = self._state
        place = "closed" if self.closed else f"on device {state.device}"
        return f"<Context {int(state.handle):#x} {place}, {state.origin}>"
