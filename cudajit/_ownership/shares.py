"""Shares: objects whose last reference sets off an action, which no Ctrl-C can cut short."""

from __future__ import annotations

import ctypes
import functools
import threading
import weakref
from collections.abc import Callable, Generator
from typing import Any, TypeVar

T = TypeVar("T")

CLOSED = "it was closed"

# Not a second signal, which would run the user's handler twice, or be ignored in a background job.
_raise_in_thread = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_ulong, ctypes.py_object)(
    ("PyThreadState_SetAsyncExc", ctypes.pythonapi)
)


class _Thread(threading.local):
    is_queuing = False
    failures: list[Exception] | None = None  # while `close` lets go: what the releases raised


thread = _Thread()


class Holder:
    """Has a `share` until it is closed. From then on, `closed` says why."""

    __slots__ = ("__weakref__", "closed", "share")

    def __init__(self, share: object) -> None:
        self.share, self.closed = share, ""

    def close(self, reason: str = CLOSED) -> None:
        """Give up the share. If it was the last, raise whatever freeing raises."""
        failures: list[Exception] = []
        outer = thread.failures
        try:
            thread.failures = failures
            self.closed = self.closed or reason
            self.share = None
        finally:
            thread.failures = outer
        if failures:
            raise failures.pop(0)


def new_share(action: Callable[[T], object], subject: T) -> object:
    """Return an object that calls ``action(subject)`` when its last reference goes.

    An action that is interrupted is called once more, so it must be safe to repeat.
    """
    share = _wait_for_the_end(action, subject)
    next(share)
    return share


def _wait_for_the_end(action: Callable[[T], object], subject: T) -> Generator[None]:
    # Not a `__del__`: Python can interrupt that before its first line, and then skips it and
    # swallows the interrupt. A generator that is dropped wakes up inside its `try`.
    try:
        try:  # noqa: SIM105 - `suppress` is Python code, too
            yield
        except GeneratorExit:
            pass
        action(subject)
    except BaseException as error:
        action(subject)
        if not isinstance(error, KeyboardInterrupt):
            raise
        _CalledWhenDropped(_raise_in_thread, threading.get_ident(), KeyboardInterrupt)


class _CalledWhenDropped(functools.partial[object]):
    """Sends an interrupt on. After a plain call, it would arrive inside the finalizer again."""

    __del__ = functools.partial.__call__


def locked(lock: threading.RLock, function: Callable[..., T], *arguments: Any) -> T:
    """Make a call under a lock. In Python 3.14, a Ctrl-C can make `with lock:` keep it for ever."""
    try:
        lock.acquire()
        return function(*arguments)
    finally:
        try:  # noqa: SIM105 - `suppress` is Python code, which a Ctrl-C could stop
            lock.release()
        except RuntimeError:  # the wait for it was interrupted
            pass


def enter_weakly(table: dict[Any, weakref.ref[T]], key: object, value: T) -> T:
    """Enter a value for as long as it lives, unless the key has one. Return the key's value.

    A `WeakValueDictionary` removes its entries by Python code, which would swallow a Ctrl-C.
    """
    entry = weakref.ref(value, functools.partial(table.pop, key))
    return table.setdefault(key, entry)() or value
