"""One function that sees every call. While there is none, calls go straight to the library."""

from __future__ import annotations

import os
import sys
import warnings
from _thread import _local  # threading.local, without the time that threading takes to import
from collections.abc import Callable
from typing import Any, TypeAlias

CallHook: TypeAlias = Callable[[str, Any], object]
"""A function of a C function's name and of what it returned, which is mostly a status."""


def _trace(name: str, status: Any) -> None:
    sys.stderr.write(f"cudajit: {name} -> {getattr(status, 'name', status)}\n")


current: CallHook | None = _trace if os.environ.get("CUDAJIT_TRACE", "0") not in ("", "0") else None
watchers: list[Callable[[], None]] = []
"""Called when the hook changes, to drop the functions that were resolved under the old one."""


class _Thread(_local):
    is_in_hook = False


_thread = _Thread()


def set_call_hook(hook: CallHook | None) -> CallHook | None:
    """Have ``hook(name, status)`` called after every call into a library, or with None, stop that.

    The hook runs on the calling thread, before a bad status raises. It does not see its own
    calls. An exception in it becomes a warning, since the call's results would be lost otherwise.

    Returns the previous hook.
    """
    global current
    if hook is not None and not callable(hook):
        raise TypeError(f"hook must be callable or None, not {type(hook).__name__}")
    previous, current = current, hook
    for watcher in watchers:
        watcher()
    return previous


def observed(function: Callable[..., Any], name: str, status: Callable[[Any], Any]) -> Any:
    def call(*arguments: Any) -> Any:
        result = function(*arguments)
        if (hook := current) is not None and not _thread.is_in_hook:
            _thread.is_in_hook = True
            try:
                hook(name, status(result))
            except Exception as error:
                warnings.warn(f"the call hook raised {error!r}", RuntimeWarning, stacklevel=3)
            finally:
                _thread.is_in_hook = False
        return result

    return call
