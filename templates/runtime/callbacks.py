"""Lets a library call Python, and keeps each callable alive for as long as it may."""

from __future__ import annotations

import atexit
import functools
import itertools
import os
import sys
import time

# These are threading.local and weakref.ref, without the time that their modules take to import.
from _thread import _local
from _weakref import ReferenceType, ref
from collections.abc import Callable, Sequence
from typing import Any

from . import pointers
from .storage import VOID_POINTER, Kind, Pointee, address_of, ffi

Reader = Callable[[Any], Any]

_EXIT_PATIENCE = 2.0
"""How many seconds an exit waits for the next queued callback."""
_FAILED = 1
"""What a callback that raised returns. It cancels a compile, and is not a success status."""

_tokens = itertools.count(1)
# Not a WeakValueDictionary, whose Python code would swallow a Ctrl-C while it removes an entry.
_registered: dict[int, ReferenceType[Registration]] = {}
_awaited: dict[int, Registration] = {}
_queued: set[int] = set()
_for_good: list[object] = []


class _Thread(_local):
    depth = 0
    """How many callbacks the thread is inside."""


this_thread = _Thread()


def in_callback() -> bool:
    """Whether a library is waiting for this thread, which then must not call it."""
    return this_thread.depth > 0


def _notice_foreign_thread() -> None:
    """One with no Python caller is the library's for good, also while a callable is let go."""
    if sys._getframe(1).f_back is None:
        this_thread.depth = 1


def struct_copy(kind: Callable[[], Kind]) -> Reader:
    """Reads a pointer to a struct that is only valid during the callback."""
    return lambda pointer: next(iter(pointers.read_array(kind(), pointer, 1)), None)


class CallbackType(pointers.Pointer):
    """``readers`` has one entry for each C parameter: None for those that Python does not get."""

    def __init__(self, library_ffi: Any, name: str, readers: Sequence[Reader | None]) -> None:
        self._ffi, self._name, self._readers = library_ffi, name, readers
        self._entry: dict[None, Any] = {}

    def _invoke(self, function: Callable[..., Any], *arguments: Any) -> Any:
        _notice_foreign_thread()
        values = [read(each) for read, each in zip(self._readers, arguments, strict=True) if read]
        this_thread.depth += 1
        try:
            result = function(*values)
        finally:
            this_thread.depth -= 1
        return (0 if result is None else result) if self._returns else None

    @functools.cached_property
    def _returns(self) -> bool:
        return bool(self._ffi.typeof(self._name).result.kind != "void")

    def _function_pointer(self, function: Callable[..., Any], **options: Any) -> Any:
        error = _FAILED if self._returns else None
        return self._ffi.callback(self._name, function, error=error, **options)

    def _dispatch(self, *arguments: Any) -> Any:
        _notice_foreign_thread()
        token = address_of(arguments[self._readers.index(None)])
        entry = _registered.get(token)
        if (registration := entry() if entry else None) is None:
            return 0 if self._returns else None
        try:
            return self._invoke(registration.function, *arguments)
        finally:
            registration.done()

    def register(self, function: Any, name: str, *, optional: bool = False) -> Registration:
        """All callables share one C function, so that none is freed while it runs."""
        if optional and function is None:
            return Registration(function, ffi.NULL)
        _require_callable(function, name)
        entry = self._entry.get(None)
        entry = entry or self._entry.setdefault(None, self._function_pointer(self._dispatch))
        return Registration(function, entry)

    def for_one_call(self, function: Any, name: str, *, optional: bool = False) -> Closure:
        closure = Closure()
        if not (optional and function is None):
            _require_callable(function, name)
            errors = closure.errors
            closure.pointer = self._function_pointer(
                functools.partial(self._invoke, function),
                onerror=lambda kind, error, traceback: errors.append(error),
            )
        return closure

    def pointee(self, value: Any, name: str) -> Pointee:
        """Nothing says when the last copy of a struct is gone, so the callable stays for good."""
        if isinstance(value, ffi.CData):
            return Pointee(address_of(value), value)
        _require_callable(value, name)
        pointer = self._function_pointer(functools.partial(self._invoke, value))
        _for_good.append(pointer)
        return Pointee(address_of(pointer), value)


def _require_callable(function: Any, name: str) -> None:
    if not callable(function):
        raise TypeError(f"{name} must be callable, not {type(function).__name__}")


class Closure:
    """A callback that runs within the call which it is passed to."""

    def __init__(self) -> None:
        self.pointer = ffi.NULL
        self.errors: list[BaseException] = []

    def reraise(self) -> None:
        if self.errors:
            raise self.errors[0]


class Registration:
    """A callable that the library can reach through ``user_data``, while this object lives."""

    __slots__ = ("__weakref__", "_is_done", "_token", "function", "pointer")

    def __init__(self, function: Any, pointer: Any) -> None:
        self.function, self.pointer = function, pointer
        self._token = next(_tokens)
        self._is_done = False
        _registered[self._token] = ref(self, functools.partial(_registered.pop, self._token))

    @property
    def user_data(self) -> Any:
        return ffi.cast(VOID_POINTER, self._token)

    def keep_for_good(self) -> None:
        _for_good.append(self)

    def keep_until_called(self) -> None:
        _awaited[self._token] = self
        # It may have run already. In this order, no lock is needed.
        if self._is_done:
            self.done()

    def keep_while_queued(self, *, repeats: object) -> None:
        if repeats:
            self.keep_for_good()
        else:
            _queued.add(self._token)
            self.keep_until_called()

    def done(self) -> None:
        self._is_done = True
        _queued.discard(self._token)
        _awaited.pop(self._token, None)


@atexit.register
def _let_queued_callbacks_run() -> None:
    """One that starts after the interpreter has gone would crash the process."""
    waiting, deadline = 0, 0.0
    while _queued and (len(_queued) != waiting or time.monotonic() < deadline):
        if len(_queued) != waiting:
            waiting, deadline = len(_queued), time.monotonic() + _EXIT_PATIENCE
        time.sleep(0.001)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_queued.clear)
