"""Modules: compiled code, loaded into a context."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from cudajit._launch.functions import LoadedKernel, look_up
from cudajit._memory.spans import MemoryKind, Span, with_span
from cudajit._owner import Owner
from cudajit._ownership import registry, upkeep
from cudajit._ownership.resources import Kind, claim_new
from cudajit._reexport import reexport
from cudajit._types import enums
from cudajit._types.annotations import DTypeLike
from cudajit._types.dtypes import BY_NAME
from cudajit._types.images import check_whole
from cudajit._types.signature import Signature
from cudajit.launch import Kernel, kernel_of
from cudajit.memory import Buffer
from cudajit_bindings import CompileError, CudaError, Options, OutOfMemoryError
from cudajit_bindings import driver as cu

if TYPE_CHECKING:
    from cudajit_bindings.driver.library import *  # noqa: F403
    from cudajit_bindings.driver.module import *  # noqa: F403
else:
    __all__ = ["Module"]
    reexport(globals(), "driver", groups=("module", "library"))

_MODULE = Kind("module", "cuModuleUnload", waits=True)


class Module(Owner):
    """PTX, a cubin or a fatbin, loaded into the current context.

    `image` is bytes, PTX text, or a `pathlib.Path`. `options` maps a `CUjit_option`, or a name like
    ``"max_registers"``, to its value. If the driver's compiler refuses the image, the
    `CompileError` carries its log.
    """

    __slots__ = ("_log",)
    __iter__ = None  # or Python would look up the kernels 0, 1, 2 and so on

    def __init__(
        self,
        image: bytes | bytearray | memoryview | str | os.PathLike[str],
        options: Mapping[str | int, Any] | None = None,
    ) -> None:
        data = _read(image)
        if not isinstance(options, Mapping | None):
            raise TypeError("options must map names to values, such as {'max_registers': 32}")
        jit = Options({cu.CU_JIT_INFO_LOG_BUFFER: True, cu.CU_JIT_ERROR_LOG_BUFFER: True})
        for key, value in (options or {}).items():
            jit[enums.member(cu.CUjit_option, "CU_JIT_", key)] = value
        context = registry.current()
        try:
            address = int(upkeep.create(context, cu.cuModuleLoadDataEx, data, jit))
        except CudaError as error:
            log = _log(jit, cu.CU_JIT_ERROR_LOG_BUFFER)
            if not log or isinstance(error, OutOfMemoryError):
                raise
            raise CompileError(f"{error}\n{log}", error.status, error.function, log) from None
        self._claim = claim_new(_MODULE, address, context)
        self._log = _log(jit, cu.CU_JIT_INFO_LOG_BUFFER)

    @property
    def handle(self) -> cu.CUmodule:
        """The `CUmodule`."""
        return cu.CUmodule(self._claim.address())

    @property
    def log(self) -> str:
        """What the driver's compiler said; ``{"log_verbose": True}`` makes it say more."""
        return self._log

    def function(self, name: str, signature: Signature | None = None) -> Kernel:
        """Return a kernel by its symbol, which is mangled unless it is ``extern "C"``.

        With a `signature`, its arguments are converted and checked by type.
        """
        return kernel_of(self, LoadedKernel(self._claim, name, signature))

    def __getitem__(self, name: str) -> Kernel:
        """Return a kernel by its symbol, as `function` does."""
        return self.function(name)

    def variable(self, name: str, dtype: DTypeLike = "uint8") -> Buffer:
        """Return a ``__device__``, ``__constant__`` or ``__managed__`` global as a view.

        The view holds the module.
        """
        address, nbytes = look_up(self._claim, cu.cuModuleGetGlobal, "global variable", name)
        query = cu.cuPointerGetAttribute, cu.CU_POINTER_ATTRIBUTE_IS_MANAGED, address
        kind: MemoryKind = "managed" if self._claim.call(*query) else "device"
        span = Span(self._claim, address, (nbytes,), BY_NAME["uint8"], kind, is_view=True)
        return with_span(Buffer, span).view(dtype)

    def __repr__(self) -> str:
        return self._repr(self._claim.resource.address)


def _read(image: Any) -> bytes:
    if isinstance(image, os.PathLike):
        with open(image, "rb") as file:
            data = file.read()
    elif isinstance(image, str):
        if ".version" not in image:
            raise ValueError(
                "this text is not PTX: give a file as a pathlib.Path, and C++ to cudajit.compile"
            )
        data = image.encode()
    elif isinstance(image, bytes | bytearray | memoryview):
        data = bytes(image)
    else:
        hint = "; call program.load()" if hasattr(image, "load") else ""
        raise TypeError(f"an image is bytes, PTX text or a path, not {type(image).__name__}{hint}")
    if not data:
        raise ValueError("the image is empty")
    check_whole(data, "the image")
    return data


def _log(jit: Options, key: int) -> str:
    text = jit.results.get(key)
    return text.strip() if isinstance(text, str) else ""
