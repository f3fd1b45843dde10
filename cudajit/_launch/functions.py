"""A loaded kernel as the launch path sees it: its parameters, its limits, and the driver's call.

Launches hold this record instead of the `Kernel` that caches them, so that no cycle delays the
unloading of a module.
"""

from __future__ import annotations

import functools
import math
import sys
import threading
from collections.abc import Callable, Sequence
from typing import Any

from cudajit._bindings import bare, driver
from cudajit._launch import quick, slots
from cudajit._launch.converters import Converter, converter_for
from cudajit._launch.shapes import Config, Dim3
from cudajit._ownership import registry
from cudajit._ownership.contexts import Origin, relaxed, says_no_context
from cudajit._ownership.resources import Claim
from cudajit._ownership.shares import locked
from cudajit._types.signature import Signature
from cudajit_bindings import CudaError
from cudajit_bindings import driver as cu

_NULL = cu.ffi.NULL
_opting_in = threading.RLock()


def look_up(module: Claim, find: Callable[..., Any], what: str, name: str) -> Any:
    try:
        return module.call(relaxed, find, module.resource.address, name)
    except CudaError as error:
        if error.status != cu.CUDA_ERROR_NOT_FOUND:
            raise
        raise KeyError(
            f'the module has no {what} {name!r} (C++ names are mangled unless extern "C")'
        ) from error


class LoadedKernel:
    """One ``CUfunction``. `claim` is its module's, and `slots` is None if nothing is known."""

    def __init__(
        self, claim: Claim, name: str, signature: Signature | None, *, is_own: bool = False
    ) -> None:
        """`is_own` says that the signature came from the compile that made the kernel."""
        if not isinstance(signature, Signature | None):
            raise TypeError(f"expected what Program.signature returns, not {signature!r}")
        self.claim, self.context = claim, claim.resource.context
        handle = int(look_up(claim, cu.cuModuleGetFunction, "kernel", name))
        self.name = signature.name if signature else name
        self.handle, self.signature = handle, signature
        count = len(signature.parameters) if signature and is_own else None
        self.sizes = self.call(_parameter_sizes, handle, count)
        self.slots = None if self.sizes is None else slots.describe_untyped(self.sizes)
        if signature is not None:
            self.slots = slots.describe([parameter.type for parameter in signature.parameters])
            if self.sizes and self.sizes != [slot.size for slot in self.slots]:
                raise ValueError(
                    f"{signature} is not the signature of {name}, "
                    f"whose parameters have {', '.join(map(str, self.sizes))} bytes"
                )
        # Other libraries keep their arrays in the primary context.
        self.shared_device = self.context.device if self.context.origin is Origin.PRIMARY else -1
        self.limits = self._find_limits()
        self.allowed_shared = 0  # at least this much needs no opting in
        self.spare_frames: list[slots.Frame] = []

    @functools.cached_property
    def pack(self) -> quick.Packer:
        return quick.packer(self.slots, self.context, self.shared_device)

    @functools.cached_property
    def converters(self) -> list[Converter]:
        return [converter_for(slot) for slot in self.slots or ()]

    def native_slots(self) -> tuple[slots.Slot, ...] | None:
        if self.signature is None:
            return self.slots
        return tuple(
            converter.native_slot()._replace(name=sys.intern(parameter.name or ""))
            for converter, parameter in zip(self.converters, self.signature.parameters, strict=True)
        )

    def new_frame(self) -> slots.Frame:
        *starts, end = slots.offsets(slot.size for slot in self.slots or ())
        return slots.new_frame(starts, end)

    def call(self, driver_function: Any, *arguments: object) -> Any:
        """Make a driver call about this kernel, in its context."""
        return self.claim.call(relaxed, driver_function, *arguments)

    def attribute(self, key: int) -> int:
        return int(self.call(cu.cuFuncGetAttribute, key, self.handle))

    def device_attribute(self, key: int) -> int:
        return cu.cuDeviceGetAttribute(key, self.context.device)

    def _find_limits(self) -> tuple[int, tuple[int, ...], tuple[int, ...]]:
        """The most threads in a block, and the largest block and grid along each axis."""
        block, grid = (
            tuple(self.device_attribute(cu.CUdevice_attribute[prefix + axis]) for axis in "XYZ")
            for prefix in (
                "CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_",
                "CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_",
            )
        )
        return self.attribute(cu.CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK), block, grid

    def configure(
        self, grid: Dim3, block: Dim3, shared_bytes: int, attributes: Sequence[bytes]
    ) -> Config:
        """Check a launch's shape against the kernel and the device, and lay it out for C."""
        most_threads, largest_block, largest_grid = self.limits
        if block[0] * block[1] * block[2] > most_threads:
            raise ValueError(
                f"a block of {math.prod(block)} threads is too large: {self.name} can have "
                f"{most_threads}, given the device, its registers and its __launch_bounds__"
            )
        for what, shape, largest in ("block", block, largest_block), ("grid", grid, largest_grid):
            if shape[0] > largest[0] or shape[1] > largest[1] or shape[2] > largest[2]:
                raise ValueError(f"the {what} {shape} exceeds the device's {largest}")
        if shared_bytes > self.allowed_shared:
            self.allow_shared(shared_bytes)
        return Config(grid, block, shared_bytes, attributes)

    def set_attribute(self, key: int, value: int) -> None:
        def change() -> None:
            self.allowed_shared = 0
            self.call(cu.cuFuncSetAttribute, self.handle, key, value)

        locked(_opting_in, change)

    def allow_shared(self, shared_bytes: int) -> None:
        """Opt in to this much dynamic shared memory, if it is more than the kernel may have now."""
        if shared_bytes:  # under a lock, or a smaller request could undo a larger one
            locked(_opting_in, self._opt_in, shared_bytes)

    def _opt_in(self, shared_bytes: int) -> None:
        key = cu.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        self.allowed_shared = self.attribute(key)
        if shared_bytes <= self.allowed_shared:
            return
        static = self.attribute(cu.CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)
        most = self.device_attribute(cu.CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)
        if shared_bytes > most - static:
            raise ValueError(
                f"{shared_bytes} bytes of dynamic shared memory are too many: a block can have "
                f"{most} on this device, of which {self.name} declares {static}"
            )
        self.call(cu.cuFuncSetAttribute, self.handle, key, shared_bytes)
        self.allowed_shared = shared_bytes

    def launch(self, config: Any, parameters: Any) -> None:
        """Make the driver's call. Nobody asks which context is current: it refuses a wrong one."""
        if status := bare.cuLaunchKernelEx(config, self.handle, parameters, _NULL):
            self.raise_unless_misplaced(status)
            self.context.call(self.launch, config, parameters)

    def raise_unless_misplaced(self, status: int) -> None:
        """Raise a failed launch's error, unless the thread was only in the wrong context."""
        if not self.context.exists():
            self.claim.hold()  # which raises, and says why
        current = cu.cuCtxGetCurrent()
        could_be_misplaced = says_no_context(status) or status == cu.CUDA_ERROR_INVALID_HANDLE
        if current == self.context.handle or not could_be_misplaced:
            raise self._failure(status)
        if not current and self.shared_device == 0:
            registry.current()  # as any other first call would, which makes the next launch quick

    def _failure(self, status: int) -> Exception:
        error: Exception = driver.error(status, "cuLaunchKernelEx")
        error.add_note(f"while launching {self.signature or self.name}")
        return error


def _parameter_sizes(handle: int, count: int | None) -> list[int] | None:
    """Return the size of each parameter, or None before CUDA 12.4, whose drivers cannot tell."""
    answer = cu.ffi.new("size_t[2]")
    if not driver.has("cuFuncGetParamInfo"):
        return None
    # Short of a count, the only sign of the last parameter is an error for the one after it. That
    # is the last resort, since compute-sanitizer and the driver's log report each failed call.
    can_count = count is None and driver.has("cuFuncGetParamCount")
    if can_count and not bare.cuFuncGetParamCount(handle, answer):
        count = answer[0]
    sizes: list[int] = []
    while len(sizes) != count:
        if status := bare.cuFuncGetParamInfo(handle, len(sizes), answer, answer + 1):
            return sizes if status == cu.CUDA_ERROR_INVALID_VALUE else None
        sizes.append(answer[1])
    return sizes
