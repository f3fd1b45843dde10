"""The bases of `Kernel` and `Launch`: in C where the accelerator is built, or else in Python."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from cudajit._bindings import driver
from cudajit._interop import pytorch
from cudajit._interop.streams import CURRENT_STREAM
from cudajit._launch import quick_types
from cudajit._launch.functions import LoadedKernel
from cudajit._launch.launching import Launcher
from cudajit._launch.native import extension
from cudajit._launch.shapes import Config
from cudajit._memory.spans import Span, Spanning
from cudajit._ownership.contexts import ContextState
from cudajit._ownership.queues import Batch, Queue
from cudajit._ownership.resources import Claim, Claimant, Resource, queuing
from cudajit._ownership.streams import StreamClaim, default_stream
from cudajit._types.dtypes import DType


class Prepared:
    # `__call__` is a slot, so that calling a launch enters the launcher directly.
    __slots__ = ("__call__", "_launcher")
    __call__: Callable[..., None]
    _launcher: Launcher


class Brackets:
    __slots__ = ("_plan",)
    _plan: Any

    if not TYPE_CHECKING:  # `Kernel` declares it, with its documentation

        def __getitem__(self, key):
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
    facts = kernel.slots, kernel.handle, kernel.shared_device, kernel.limits
    return extension.Plan(launch_type, *owners, *facts)


def _keep(queue: Queue, claims: list[Claim], shares: list[object]) -> Batch:
    """`StreamClaim.submit`'s steps that the C takes only now and then."""

    def keep_and_let_go() -> Batch:
        batch = queue.keep(claims, shares)
        shares.clear()
        return batch

    return queuing(keep_and_let_go)


if extension and not TYPE_CHECKING:
    Prepared, Brackets = extension.Prepared, extension.Brackets
    extension.connect(
        entry=driver.entry(driver.symbol("cuLaunchKernelEx")),
        batch_type=Batch,
        buffer_type=Spanning,
        claim_type=Claim,
        config_type=Config,
        context_type=ContextState,
        dtype_type=DType,
        launcher_type=Launcher,
        owner_type=Claimant,
        queue_type=Queue,
        resource_type=Resource,
        span_type=Span,
        stream_type=StreamClaim,
        current_stream=CURRENT_STREAM,
        torch_stream=pytorch.stream_object,
        keep=_keep,
        integers=quick_types.INTEGERS,
        reals=quick_types.REALS,
        sizes=quick_types.SIZES,
        tensor_dtypes=quick_types.TENSOR_DTYPES,
    )
