"""Resources, the claims that own them, and the one path by which they are released."""

from __future__ import annotations

import operator
import os
import warnings
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from cudajit._bindings import bare, check, driver, in_callback
from cudajit._ownership.contexts import ContextState
from cudajit._ownership.shares import CLOSED, Holder, new_share, thread
from cudajit_bindings import ClosedError, CudaError, Error
from cudajit_bindings import driver as cu

T = TypeVar("T")
C = TypeVar("C", bound="Claimant")


class Kind(NamedTuple):
    """A sort of thing that the driver makes."""

    name: str
    free: str = ""
    """The driver's function that frees it, if it has one."""
    waits: bool = False
    """Whether that function first waits for all work in the context."""
    outlives_context: bool = False
    """Whether it must be freed even if its context is about to be destroyed."""
    is_on_the_host: bool = False


class Resource:
    """One thing that the driver made. Holding this record does not keep it: holding a share does.

    `parent` is whatever must outlive it. `users` refer weakly to the batches that have it.
    """

    __slots__ = (
        "address",
        "context",
        "is_released",
        "kind",
        "last_batch",
        "nbytes",
        "parent",
        "users",
    )
    home: object = None  # the queue in whose order it is freed, if it has one

    def __init__(
        self,
        kind: Kind,
        address: int,
        context: ContextState,
        nbytes: int = 0,
        parent: object = None,
    ) -> None:
        self.kind, self.address, self.context = kind, address, context
        self.nbytes, self.parent = nbytes, parent
        self.is_released = False
        self.last_batch: object = None  # the key of one of its users, which spares the C a look-up
        self.users: set[weakref.ref[Any]] = set()

    def own(self) -> object:
        """Return its first share. It is released when the last reference to that goes."""
        share = new_share(release, self)
        self.context.live[self] = None
        if self.context.has_ended:  # since the driver made it
            self.context.live.pop(self, None)
        return share

    def try_to_free(self) -> None:
        """Free it, unless its context is gone. If it stays live, it is tried again later."""
        self.context.call_relaxed(self.free)

    def free(self) -> None:
        """Run in its context, with no care for captures. Subclasses free in other ways."""
        self.free_by(self.kind.free)

    def free_by(self, name: str, *arguments: int) -> None:
        function = getattr(bare, name)
        handle = cu.ffi.cast("void *", self.address) if self.kind.is_on_the_host else self.address
        # No Ctrl-C can come between these two lines, so it is freed exactly once.
        del self.context.live[self]
        check(function(handle, *arguments), name)


# What could not be freed when its last share went, by whether freeing it waits.
postponed: dict[bool, dict[Resource, None]] = {False: {}, True: {}}
_still_registered: list[object] = []  # arrays that a failure has left in the driver's hands


def release(resource: Resource) -> None:
    """Free a resource that has lost its last share, or put that off. Runs on any thread."""
    resource.is_released = True
    if resource in resource.context.live and _may_free(resource):
        try:
            resource.try_to_free()
        except (ClosedError, KeyError):  # its context has just ended
            pass
        except Error as error:
            report_failure(resource, error)
    if resource in resource.context.live:
        postponed[resource.kind.waits][resource] = None
        return
    for user in resource.users.copy():
        if batch := user():
            batch.operands.pop(resource, None)
    resource.users.clear()  # each refers back to the set, which only the collector would undo
    resource.parent = None


def _may_free(resource: Resource) -> bool:
    if in_callback() or (resource.kind.waits and thread.is_queuing):
        return False
    # A forked child drops what the other threads held before anything is told of the fork.
    return resource.context.process == os.getpid()


def report_failure(resource: Resource, error: Error) -> None:
    """Tell the `close` that is letting go of a resource, or else warn, that its free failed."""
    # After a kernel fault every release fails, and the fault has been reported already.
    is_fatal = isinstance(error, CudaError) and driver.is_fatal(error.status)
    if is_fatal:
        resource.context.live.pop(resource, None)
    if resource.kind.is_on_the_host and resource not in resource.context.live:
        _still_registered.append(resource.parent)
    if thread.failures is not None:
        thread.failures.append(error)
    elif not is_fatal:
        warnings.warn(f"cudajit could not release a resource: {error}", RuntimeWarning, 4)


def release_postponed(*, may_wait: bool) -> None:
    """Try each postponed release once."""
    for table in postponed.values() if may_wait else (postponed[False],):
        for resource in list(table):
            try:
                del table[resource]
                release(resource)
            except KeyError:  # another thread has taken it
                pass
            except BaseException:
                table[resource] = None
                raise


def queuing(function: Callable[..., T], *arguments: Any) -> T:
    """Make a call that queues work. Frees that would wait for the GPU are put off meanwhile."""
    was_queuing = thread.is_queuing
    try:
        thread.is_queuing = True
        return function(*arguments)
    finally:
        thread.is_queuing = was_queuing


class Claim(Holder):
    """An owner's share of a resource, which `close` gives up. Views use their owner's claim."""

    __slots__ = ("resource",)

    def __init__(self, resource: Resource, share: object) -> None:
        self.resource, self.share, self.closed = resource, share, ""

    def why_unusable(self) -> str:
        # The collector may have released it while a finalizer elsewhere still has its owner.
        released = CLOSED if self.resource.is_released else ""
        return self.closed or self.resource.context.closed or released

    def hold(self) -> object:
        """Return a share, or raise `ClosedError`."""
        share, resource = self.share, self.resource
        if share is None or resource.is_released or resource.context.closed:
            del share
            raise ClosedError(f"this {resource.kind.name} cannot be used: {self.why_unusable()}")
        return share

    def address(self) -> int:
        """Return the handle, for a user who will see to its lifetime. Or raise `ClosedError`."""
        self.hold()
        return self.resource.address

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        """Call a function in the resource's context. Both stay alive until it returns."""
        share = self.hold()
        try:
            return self.resource.context.call(function, *arguments)
        finally:
            del share  # or a traceback would hold it


def claim_new(
    kind: Kind, address: int, context: ContextState, nbytes: int = 0, parent: object = None
) -> Claim:
    """Take ownership of what the driver has just made."""
    resource = Resource(kind, address, context, nbytes, parent)
    return Claim(resource, resource.own() if kind.free else object())


class Claimant:
    """The base of the public classes that own a resource, as the layers below them see it."""

    __slots__ = ("__weakref__", "_claim")
    _claim: Claim


claim_of: Callable[[Claimant], Claim] = operator.attrgetter("_claim")


def with_claim(cls: type[C], claim: Claim) -> C:
    """Make an instance of a public class around a claim, without its constructor."""
    owner = cls.__new__(cls)
    owner._claim = claim
    return owner
