"""Kernels, and launches that are checked against their signatures."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple, NoReturn, Self, SupportsIndex, TypeAlias

from cudajit._bindings import bare, check
from cudajit._interop.streams import CURRENT_STREAM, StreamLike, as_stream
from cudajit._launch.bases import Brackets, Prepared, plan
from cudajit._launch.functions import LoadedKernel
from cudajit._launch.shapes import Config, Extent, are_plain, as_count, as_dim3, launch_attributes
from cudajit._reexport import reexport
from cudajit._types import enums
from cudajit._types.signature import Signature
from cudajit_bindings import driver as cu

if TYPE_CHECKING:
    from cudajit.module import Module
    from cudajit_bindings.driver.exec import *  # noqa: F403
    from cudajit_bindings.driver.occupancy import *  # noqa: F403
else:
    __all__ = ["Kernel", "Launch", "Occupancy"]
    reexport(globals(), "driver", groups=("exec", "occupancy"))

_Key: TypeAlias = (
    "tuple[Extent, Extent] | tuple[Extent, Extent, StreamLike]"
    " | tuple[Extent, Extent, StreamLike, SupportsIndex]"
)

_ATTRIBUTE = "CU_FUNC_ATTRIBUTE_"
_MOST_CACHED = 1024


class Occupancy(NamedTuple):
    """How many blocks of one size can run at once."""

    blocks_per_multiprocessor: int
    resident_blocks: int
    fraction: float


Occupancy.blocks_per_multiprocessor.__doc__ = "On one multiprocessor."
Occupancy.resident_blocks.__doc__ = (
    "On the whole device, which is also the largest grid of a cooperative launch."
)
Occupancy.fraction.__doc__ = "The share of a multiprocessor's warps that they fill, from 0 to 1."


class Launch(Prepared):
    """A kernel with its grid, block and stream, as ``kernel[grid, block]`` returns it.

    Call it with the kernel's arguments, by position or by their names in C++. The call returns once
    the kernel is queued, and the arrays among the arguments are kept until it has ended. A launch
    can be called any number of times, from any thread.

    Each argument is checked against its parameter's type, and converted. A number goes to a number,
    an array on the GPU to a pointer or a span, and a dict, a tuple or a dataclass to a struct. A
    kernel that was loaded without source has no types to go by, so its numbers must be NumPy or
    ctypes scalars.

    :raises TypeError: For a wrong number of arguments, or one of a wrong type or dtype.
    :raises OverflowError: For a number that its parameter cannot hold.
    """

    __slots__ = ()

    def __new__(cls) -> Self:
        raise TypeError("a Launch is made by kernel[grid, block] or kernel.configure(grid, block)")

    @property
    def grid(self) -> tuple[int, int, int]:
        """The number of blocks along each axis."""
        return self._launcher.config.grid

    @property
    def block(self) -> tuple[int, int, int]:
        """The number of threads in a block along each axis."""
        return self._launcher.config.block

    @property
    def shared_bytes(self) -> int:
        """The dynamic shared memory of each block."""
        return self._launcher.config.shared_bytes

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Launch belongs to one process: pickle its Program instead")

    def __repr__(self) -> str:
        kernel, stream = self._launcher.kernel, self._launcher.stream
        place = f"stream {stream.queue.address:#x}" if stream else "the current stream"
        return (
            f"<Launch {kernel.name}: grid {self.grid}, block {self.block}, "
            f"{self.shared_bytes} shared bytes, {place}>"
        )


class Kernel(Brackets):
    """A ``__global__`` function, loaded into a context. It keeps its module alive.

    ``kernel[grid, block](*arguments)`` launches `grid` blocks of `block` threads. The brackets
    return a reusable `Launch`. They may also hold a `stream`, and then `shared_bytes`, each block's
    dynamic shared memory. For clusters and cooperative launches there is `configure`.

    :raises ValueError: If the shape is beyond the kernel's or the device's limits.
    """

    __slots__ = ("__weakref__", "_configs", "_function", "_module")
    _configs: dict[tuple[object, ...], Config]
    _function: LoadedKernel
    _module: Module

    def __init__(self) -> None:
        raise TypeError("a Kernel comes from program[name] or module[name]")

    @property
    def handle(self) -> cu.CUfunction:
        """The `CUfunction`."""
        self._function.claim.hold()
        return cu.CUfunction(self._function.handle)

    @property
    def name(self) -> str:
        """Its name in C++, or its symbol if it was loaded without source."""
        return self._function.name

    @property
    def signature(self) -> Signature | None:
        """Its parameters, or None if it was loaded without source."""
        return self._function.signature

    @property
    def module(self) -> Module:
        """The module that holds it, and its global variables."""
        return self._module

    def _launch_for(self, key: _Key, /) -> Launch:
        if type(key) is not tuple or not 2 <= len(key) <= 4:
            raise TypeError(
                f"expected {self.name}[grid, block], with a stream and shared bytes after them if "
                f"need be; got [{key!r}]"
            )
        return self.configure(*key)

    if TYPE_CHECKING:  # the base has it, in C if it can
        __getitem__ = _launch_for

    def configure(
        self,
        grid: Extent,
        block: Extent,
        stream: StreamLike = None,
        shared_bytes: SupportsIndex = 0,
        *,
        cooperative: bool = False,
        cluster: Extent | None = None,
        dependent: bool = False,
        attributes: Iterable[cu.CUlaunchAttribute] = (),
    ) -> Launch:
        """Prepare a launch of `grid` blocks of `block` threads, each a number or up to three.

        `shared_bytes` is each block's dynamic shared memory, up to all that the device has.
        `cooperative` lets the whole grid synchronize. `cluster` groups blocks into clusters of that
        shape. `dependent` lets the kernel start before the one ahead of it in the stream has ended.
        `attributes` are any other launch attributes.
        """
        function = self._function
        function.claim.hold()
        target = None if stream is CURRENT_STREAM else as_stream(stream, function.context)
        if target and (device := target.queue.context.device) != function.context.device:
            raise ValueError(
                f"the stream is on device {device} and {self.name} on device "
                f"{function.context.device}; look the kernel up while the stream's is current"
            )
        if not (type(shared_bytes) is int and are_plain(grid, block)):
            grid, block = as_dim3(grid, "grid"), as_dim3(block, "block")
            shared_bytes = as_count(shared_bytes, "shared_bytes")
        extras = []
        if cooperative or cluster is not None or dependent or attributes:
            grid = as_dim3(grid, "grid")
            extras = launch_attributes(grid, cooperative, cluster, dependent, attributes)
        shape = grid, block, shared_bytes, *extras
        if (config := self._configs.get(shape)) is None:
            axes = as_dim3(grid, "grid"), as_dim3(block, "block")
            config = function.configure(*axes, as_count(shared_bytes, "shared_bytes"), extras)
            if cooperative:
                self._check_resident(config)
            if len(self._configs) >= _MOST_CACHED:  # or changing sizes would grow it for ever
                self._configs.clear()
            self._configs[shape] = config
        launch: Launch = self._plan.prepare(config, target)
        return launch

    def _check_resident(self, config: Config) -> None:
        most = self.occupancy(config.block, config.shared_bytes).resident_blocks
        if math.prod(config.grid) > most:
            raise ValueError(
                f"a cooperative launch needs all its {math.prod(config.grid)} blocks running at "
                f"once, and the device holds {most} of them; see Kernel.occupancy"
            )

    def attribute(self, attribute: str | int) -> int:
        """Return one attribute, given as a `CUfunction_attribute` or a name like ``"num_regs"``."""
        return self._function.attribute(
            enums.member(cu.CUfunction_attribute, _ATTRIBUTE, attribute)
        )

    def attributes(self) -> dict[str, int]:
        """Return every attribute that both the bindings and the driver know, by name."""
        question = cu.CUfunction_attribute, _ATTRIBUTE, "int", "cuFuncGetAttribute"
        answers: dict[str, int] = self._function.call(
            enums.survey, *question, self._function.handle
        )
        return answers

    def set_attribute(self, attribute: str | int, value: int) -> None:
        """Set an attribute, such as ``"preferred_shared_memory_carveout"``."""
        key = enums.member(cu.CUfunction_attribute, _ATTRIBUTE, attribute)
        self._function.set_attribute(key, value)
        self._configs.clear()  # they were checked against the old value

    def occupancy(self, block: Extent, shared_bytes: SupportsIndex = 0) -> Occupancy:
        """Return how many blocks of this size, with this dynamic shared memory, run at once."""
        function = self._function
        threads = math.prod(as_dim3(block, "block"))
        shared = self._allow_shared(shared_bytes)
        query = cu.cuOccupancyMaxActiveBlocksPerMultiprocessor
        blocks = function.call(query, function.handle, threads, shared)
        warp = function.device_attribute(cu.CU_DEVICE_ATTRIBUTE_WARP_SIZE)
        room = function.device_attribute(cu.CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)
        multiprocessors = function.device_attribute(cu.CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)
        filled = blocks * math.ceil(threads / warp) * warp
        return Occupancy(blocks, blocks * multiprocessors, filled / room)

    def best_block_size(self, shared_bytes: SupportsIndex = 0, *, limit: int | None = None) -> int:
        """Return the number of threads in a block, at most `limit`, that fills the device best."""
        shared, most = self._allow_shared(shared_bytes), as_count(limit or 0, "limit")
        query = cu.cuOccupancyMaxPotentialBlockSize
        _, threads = self._function.call(query, self._function.handle, None, shared, most)
        return int(threads)

    def resident_clusters(
        self, cluster: Extent, block: Extent, shared_bytes: SupportsIndex = 0
    ) -> int:
        """Return how many clusters of this shape run at once on the whole device."""
        function, count = self._function, cu.ffi.new("int *")
        grid, shared = as_dim3(cluster, "cluster"), as_count(shared_bytes, "shared_bytes")
        attributes = launch_attributes(grid, False, cluster, False, ())
        config = function.configure(grid, as_dim3(block, "block"), shared, attributes)
        query = bare.cuOccupancyMaxActiveClusters, count, function.handle, config.on(0)
        check(function.call(*query), "cuOccupancyMaxActiveClusters")
        return int(count[0])

    def _allow_shared(self, shared_bytes: SupportsIndex) -> int:
        count = as_count(shared_bytes, "shared_bytes")
        self._function.allow_shared(count)
        return count

    if not TYPE_CHECKING:  # a type checker should refuse the call too

        def __call__(self, *arguments, **named):
            """Raise a TypeError: a kernel is launched as ``kernel[grid, block](*arguments)``."""
            raise TypeError(f"a kernel needs a grid and a block: {self.name}[grid, block](...)")

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Kernel belongs to one process: pickle its Program instead")

    def __repr__(self) -> str:
        function = self._function
        state = (
            "closed" if function.claim.why_unusable() else f"on device {function.context.device}"
        )
        return f"<Kernel {function.signature or function.name} {state}>"


def kernel_of(module: Module, function: LoadedKernel) -> Kernel:
    kernel = Kernel.__new__(Kernel)
    kernel._module, kernel._function, kernel._configs = module, function, {}
    kernel._plan = plan(function, Launch)
    return kernel
