"""What the façade needs of the bindings beyond their public names. No other module reaches in."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from cudajit_bindings import driver as cu
from cudajit_bindings._runtime import speedups
from cudajit_bindings._runtime.callbacks import Registration, in_callback, this_thread

__all__ = ["in_callback", "speedups", "this_thread"]

driver = cu._library
bare = driver.functions
"""The driver's C functions, by name. They return a status, and run no Python code."""


def library_of(package: Any) -> Any:
    """Return what loads the shared library behind a generated package."""
    return package._library


def check(status: int, name: str) -> None:
    """Raise the error that a bare function's status stands for, if any."""
    if status:
        raise driver.error(status, name)


def host_function(call: Callable[[], object]) -> Registration:
    """Return a C function and its argument, which make a call for as long as the result lives."""
    return cu.types._CUhostFn_kind.register(call, "function")
