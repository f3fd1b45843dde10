"""The bases of `Kernel` and `Launch`: in C where the accelerator is built, or else in Python."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from cudajit._launch.accelerator import extension
from cudajit._launch.functions import LoadedKernel
from cudajit._launch.launching import Launcher
from cudajit._launch.shapes import Config
from cudajit._ownership.streams import StreamClaim, default_stream


class Prepared:
    """The base of `Launch`."""

    # `__call__` is a slot, so that calling a launch enters the launcher directly.
    __slots__ = {"__call__": "Queue the kernel with these arguments.", "_launcher": None}
    __call__: Callable[..., None]
    _launcher: Launcher


class Brackets:
    """The base of `Kernel`, which gives it ``kernel[grid, block]``."""

    __slots__ = ("_plan",)
    _plan: Any

    if not TYPE_CHECKING:  # `Kernel` declares it, with its documentation

        def __getitem__(self, key):
            """Return a launch: ``kernel[grid, block]``."""
            return self._launch_for(key)


class _Plan:
    """Makes the launches of one kernel."""

    def __init__(self, kernel: LoadedKernel, launch_type: type[Prepared]) -> None:
        self.kernel, self.launch_type = kernel, launch_type

    def prepare(self, config: Config, stream: StreamClaim | None) -> Prepared:
        launch = object.__new__(self.launch_type)
        launch._launcher = launcher = Launcher(self.kernel, config, stream)
        launch.__call__ = launcher.launch
        return launch


def plan(kernel: LoadedKernel, launch_type: type[Prepared]) -> Any:
    """Return an object whose ``prepare(config, stream)`` makes a launch."""
    if not extension:
        return _Plan(kernel, launch_type)
    owners = kernel, kernel.claim, kernel.context, default_stream(kernel.context)
    facts = kernel.native_slots(), kernel.handle, kernel.shared_device, kernel.limits
    return extension.Plan(launch_type, *owners, *facts)


if extension and not TYPE_CHECKING:
    Prepared, Brackets = extension.Prepared, extension.Brackets
