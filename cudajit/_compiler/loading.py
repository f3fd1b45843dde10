"""Load a program into each context that uses it, once."""

from __future__ import annotations

import threading
from typing import NamedTuple

from cudajit._compiler.contents import Contents, Entry
from cudajit._launch.functions import LoadedKernel
from cudajit._ownership import registry
from cudajit._ownership.contexts import ContextState
from cudajit._ownership.resources import claim_of
from cudajit._ownership.shares import locked
from cudajit.device import Device
from cudajit.launch import Kernel, kernel_of
from cudajit.module import Module
from cudajit_bindings import CudaError, Error

_loading = threading.RLock()

_ADVICE = {
    "CUDA_ERROR_NO_BINARY_FOR_GPU": "Compile for this GPU, or to PTX for one that is no newer.",
    "CUDA_ERROR_UNSUPPORTED_PTX_VERSION": "Its compiler is newer than the driver: compile a cubin.",
}


class _Loaded(NamedTuple):
    module: Module
    kernels: dict[str, Kernel]  # by symbol, and by each name that has been asked for


class Loader:
    """The modules of one program. Each method answers for the current context."""

    def __init__(self, contents: Contents) -> None:
        if contents.target not in ("cubin", "ptx"):
            mend = "cudajit.link(program)" if contents.target == "ltoir" else "OptiX"
            raise ValueError(f"the driver cannot load {contents.target}: it is input for {mend}")
        self._contents = contents
        self._by_context: dict[ContextState, _Loaded] = {}

    def module(self) -> Module:
        return self._here().module

    def known_kernel(self, name: str) -> Kernel | None:
        """Return the kernel that `kernel` has given for this name before, if any."""
        return self._here().kernels.get(name) if self._by_context else None

    def kernel(self, name: str, entry: Entry) -> Kernel:
        module, kernels = self._here()
        if entry.symbol not in kernels:  # of threads that look at once, all get the first one's
            kernels.setdefault(entry.symbol, self._new_kernel(module, entry))
        return kernels.setdefault(name, kernels[entry.symbol])

    def _here(self) -> _Loaded:
        context = registry.current()
        loaded = self._by_context.get(context)
        if loaded and not loaded.module.closed:
            return loaded
        return locked(_loading, self._load_once, context)

    def _load_once(self, context: ContextState) -> _Loaded:
        still_open = {key: it for key, it in self._by_context.items() if not it.module.closed}
        if context not in still_open:
            still_open[context] = _Loaded(self._new_module(), {})
        self._by_context = still_open
        return still_open[context]

    def _new_module(self) -> Module:
        contents = self._contents
        try:
            return Module(contents.image)
        except CudaError as error:
            if advice := _ADVICE.get(error.status.name):
                what = f"{contents.name} is {contents.target} for {contents.arch}"
                error.add_note(f"{what}, and the GPU is {Device.current()!r}. {advice}")
            raise

    def _new_kernel(self, module: Module, entry: Entry) -> Kernel:
        try:
            loaded = LoadedKernel(claim_of(module), entry.symbol, entry.signature, is_own=True)
            return kernel_of(module, loaded)
        except KeyError as error:  # it is in the image, but the driver hides what it cannot link
            raise Error(
                f"{entry.name} uses code that is not in {self._contents.name}: give cudajit.link "
                "both. A kernel that launches kernels needs cudajit.link too, even alone."
            ) from error.__cause__
        except ValueError as error:  # the compiler's own sizes disagree
            error.add_note("A struct with a long double has two sizes in CUDA: use a double.")
            raise
