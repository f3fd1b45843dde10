"""Which contexts there are: finding, creating and ending them."""

from __future__ import annotations

import contextlib
import gc
import os
import sys
import time
import weakref
from types import FrameType
from typing import TypeVar

from cudajit._bindings import bare, check, driver
from cudajit._ownership.contexts import ContextState, Origin, call_within, id_of, relaxed
from cudajit._ownership.fences import fences_of
from cudajit._ownership.resources import Kind, Resource, release_postponed
from cudajit._ownership.shares import enter_weakly
from cudajit_bindings import ClosedError, CudaError, UnavailableError
from cudajit_bindings import driver as cu

C = TypeVar("C", bound="InContext")

_FORKED = (
    "it belongs to the parent process, and CUDA does not survive a fork; "
    "start workers with multiprocessing's 'spawn' method"
)
_CONTEXT = Kind("context", waits=True)

_states: dict[int, weakref.ref[ContextState]] = {}  # by the driver's id, which is never reused
_lasting: set[ContextState] = set()  # primary and borrowed contexts, which outlive our objects
_primary_devices: dict[int, int] = {}  # by address; still true after a reset
_refusal = ""


class InContext:
    """The base of the public `Context`, as the layers below it see it."""

    __slots__ = ("__weakref__", "_closed", "_state")
    _closed: bool
    _state: ContextState


def with_state(cls: type[C], state: ContextState) -> C:
    context = cls.__new__(cls)
    context._state, context._closed = state, False
    return context


class _Context(Resource):
    """A context that we may end: one that we created, or a primary one, by a reset."""

    __slots__ = ()

    def try_to_free(self) -> None:
        state = self.context
        # Only a reset closes a primary context. This record lost the race in `_register`.
        if state.origin is Origin.PRIMARY and not state.closed:
            state.end("it is a spare record")
            return
        state.closed = state.closed or "its context was collected"
        try:
            if state.is_gone():
                state.end(state.closed)
                return
            with contextlib.suppress(CudaError):  # ending a context is the cure for a faulted one
                call_within(state.address, relaxed, _wind_up, state)
            relaxed(self.free)
        finally:
            if state.has_ended:
                _states.pop(state.id, None)
                state.forget_work()

    def free(self) -> None:
        state = self.context
        is_primary = state.origin is Origin.PRIMARY
        name = "cuDevicePrimaryCtxReset" if is_primary else "cuCtxDestroy"
        function, subject = getattr(bare, name), state.device if is_primary else state.address
        state.has_ended, state.live = True, {}  # all that is in it goes with it
        check(function(subject), name)
        if is_primary:
            cu.cuDevicePrimaryCtxRelease(state.device)


def _wind_up(state: ContextState) -> None:
    """Finish the work on a context's memory, and free what its destruction would leave behind."""
    try:
        cu.cuCtxSynchronize()
        for resource in list(state.live):
            for event in fences_of(resource):  # those of other contexts
                cu.cuEventSynchronize(event)
            if resource.kind.outlives_context:
                resource.free_by(resource.kind.free)
    except CudaError:  # a capture in it forbids the wait; graphs can be freed without one
        for resource in list(state.live):
            if resource.kind.outlives_context and not resource.nbytes:
                resource.free_by(resource.kind.free)


def initialize() -> None:
    """Start the driver, unless a context shows that it is running."""
    if _refusal:
        raise ClosedError(f"CUDA cannot be used: {_refusal}")
    if not _states:
        if cu.CUDA_VERSION < 12000:
            raise UnavailableError(
                f"cudajit's classes need the bindings of CUDA 12.0 or later, not {cu.RELEASE}"
            )
        cu.cuInit(0)


def current() -> ContextState:
    """Return the thread's context. If it has none, device 0's primary context becomes current."""
    initialize()
    if handle := cu.cuCtxGetCurrent():
        return state_of(handle)
    state = primary(0)
    cu.cuCtxSetCurrent(state.handle)
    return state


def primary(device: int) -> ContextState:
    """Return a device's primary context, which stays retained as the CUDA runtime's does."""
    initialize()
    for state in _lasting.copy():
        if state.origin is Origin.PRIMARY and state.device == device and state.exists():
            return state
    handle = cu.cuDevicePrimaryCtxRetain(device)
    _primary_devices[int(handle)] = device
    return _register(handle, device, Origin.PRIMARY)


def state_of(handle: cu.CUcontext) -> ContextState:
    """Return the record of any context, whoever made it."""
    if (device := _primary_devices.get(int(handle))) is not None:
        return primary(device)
    entry = _states.get(id_of(handle))
    if entry and (state := entry()):
        state.check()
        return state
    device = call_within(int(handle), cu.cuCtxGetDevice)
    _, active = cu.cuDevicePrimaryCtxGetState(device)
    if active:  # retaining an idle primary context just to compare would start it
        is_primary = cu.cuDevicePrimaryCtxRetain(device) == handle
        cu.cuDevicePrimaryCtxRelease(device)
        if is_primary:
            return primary(device)
    return _register(handle, device, Origin.BORROWED)


def create(device: int, flags: int) -> ContextState:
    """Make a context, which is not current afterwards."""
    outer = cu.cuCtxGetCurrent()
    try:
        handle = relaxed(_create, flags, device)
        cu.cuCtxPopCurrent()
    except BaseException:
        if cu.cuCtxGetCurrent() != outer:
            cu.cuCtxPopCurrent()
        raise
    return _register(handle, device, Origin.CREATED)


def _create(flags: int, device: int) -> cu.CUcontext:
    # CUDA 13 gave this name a new signature, which drivers before 12.5 lack.
    if cu.CUDA_VERSION >= 13000 and cu.is_available("cuCtxCreate"):
        return cu.cuCtxCreate(None, flags, device)
    handle: cu.CUcontext = driver.older("cuCtxCreate")(flags, device)
    return handle


def _register(handle: cu.CUcontext, device: int, origin: Origin) -> ContextState:
    """Return the one record of a context. Several threads may be making it at once."""
    for other in _lasting.copy():  # the new one may have the address of one that other code ended
        if not other.exists():
            _lasting.discard(other)
    made = ContextState(handle, device, origin)
    if origin is not Origin.BORROWED:
        made.share = _Context(_CONTEXT, made.address, made).own()
    state = enter_weakly(_states, made.id, made)
    if origin is not Origin.CREATED:
        _lasting.add(state)
    state.check()
    return state


def reset(device: int) -> None:
    """Destroy a device's primary context, once the calls that other threads make in it return."""
    state = primary(device)
    state.close("its device was reset")
    # A signal's handler may run in the middle of such a call, which then does the reset itself.
    if _is_inside_ownership(sys._getframe(1)):
        return
    while not state.has_ended:
        time.sleep(0.001)
        gc.collect(0)  # without the GIL, this is what counts the references of idle threads
        release_postponed(may_wait=True)


def _is_inside_ownership(frame: FrameType | None) -> bool:
    """Say whether a frame, or any of its callers, runs this folder's code."""
    while frame and frame.f_globals.get("__package__") != __package__:
        frame = frame.f_back
    return frame is not None


def open_states() -> list[ContextState]:
    return [state for entry in list(_states.values()) if (state := entry()) and state.exists()]


def abandon_all(reason: str, *, refuse: bool) -> None:
    """Close everything without a driver call. `refuse` forbids starting anything new."""
    global _refusal
    _refusal = reason if refuse else _refusal
    for entry in list(_states.values()):
        if state := entry():
            state.end(reason)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: abandon_all(_FORKED, refuse=bool(_states)))
