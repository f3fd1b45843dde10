"""Tells the C in `native` about the façade, and lets it stand in for some of its functions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, cast

from cudajit._bindings import check, driver, this_thread
from cudajit._interop import pytorch
from cudajit._interop.streams import CURRENT_STREAM
from cudajit._launch import quick_types
from cudajit._launch.converters import REFUSALS, FieldError
from cudajit._launch.launching import Launcher
from cudajit._launch.native import extension
from cudajit._launch.operands import Mapped, WrappedArray
from cudajit._launch.shapes import Config
from cudajit._memory.spans import Span, Spanning
from cudajit._ownership import pools, resources, streams
from cudajit._ownership.contexts import ContextState, says_no_context
from cudajit._ownership.events import EventClaim
from cudajit._ownership.queues import Batch, Queue
from cudajit._ownership.resources import Claim, Claimant, Resource, queuing
from cudajit._types.dtypes import BY_NAME, DType, as_dtype
from cudajit_bindings import Error

__all__ = ["extension", "shortcut", "shortcut_to"]

F = TypeVar("F", bound=Callable[..., Any])


def shortcut_to(made: type | None) -> Callable[[F], F]:
    """Like `shortcut`, for a function that makes an instance of a class."""

    def decorate(function: Any) -> Any:
        if not extension:
            return function
        code = function.__code__
        names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        defaults = *(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()
        described = function.__qualname__, names, code.co_argcount, defaults
        return extension.Shortcut(function, *described, made)

    return cast(Callable[[F], F], decorate)


def shortcut(function: F) -> F:
    """Let the C make a function's plainest calls. native/shortcut.c lists those that it knows."""
    return shortcut_to(None)(function)


def _keep(queue: Queue, claims: list[Claim], shares: list[object]) -> Batch:
    """`StreamClaim.submit`'s steps that the C takes only now and then."""

    def keep_and_let_go() -> Batch:
        batch = queue.keep(claims, shares)
        shares.clear()
        return batch

    return queuing(keep_and_let_go)


def _check_unless_misplaced(status: int, name: str) -> None:
    if not says_no_context(status):
        check(status, name)


def _report_failed_free(resource: Resource, status: int, name: str) -> None:
    resources.report_failure(resource, driver.error(status, name))


if extension:
    extension.connect(
        entry_of=driver.entry_of,
        batch_type=Batch,
        buffer_type=Spanning,
        claim_type=Claim,
        config_type=Config,
        context_type=ContextState,
        dtype_type=DType,
        event_type=EventClaim,
        launcher_type=Launcher,
        mapped_type=Mapped,
        owner_type=Claimant,
        pooled_type=pools.PoolMemory,
        queue_type=Queue,
        resource_type=Resource,
        span_type=Span,
        stream_type=streams.StreamClaim,
        use_type=streams.StreamUse,
        wrapped_type=WrappedArray,
        integers=quick_types.INTEGERS,
        reals=quick_types.REALS,
        stream_classes=quick_types.STREAM_CLASSES,
        sizes=quick_types.SIZES,
        array_dtypes=quick_types.ARRAY_DTYPES,
        named_dtypes=BY_NAME,
        known_streams=streams.known,
        postponed=resources.postponed[False],
        as_dtype=as_dtype,
        check=check,
        check_unless_misplaced=_check_unless_misplaced,
        callback_thread=this_thread,
        current_stream=CURRENT_STREAM,
        keep=_keep,
        not_closed="",  # what `closed` is while a claim or a context is open
        pooled_kind=pools.POOLED,
        refusals=(*REFUSALS, FieldError, Error, AttributeError, LookupError),
        release=resources.release,
        report_failed_free=_report_failed_free,
        torch_stream=pytorch.stream_object,
    )
