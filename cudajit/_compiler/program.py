"""A compiled program, which any context or process can load."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from cudajit._compiler.contents import Contents, Entry, decode, encode
from cudajit._compiler.targets import Target
from cudajit._launch.functions import LoadedKernel
from cudajit._ownership import registry
from cudajit._ownership.contexts import ContextState
from cudajit._ownership.resources import claim_of
from cudajit._ownership.shares import locked
from cudajit._types.signature import Signature
from cudajit.device import Device
from cudajit.launch import Kernel, kernel_of
from cudajit.module import Module
from cudajit_bindings import CudaError, Error

_loading = threading.RLock()

_ADVICE = {
    "CUDA_ERROR_NO_BINARY_FOR_GPU": "Compile for this GPU, or to PTX for one that is no newer.",
    "CUDA_ERROR_UNSUPPORTED_PTX_VERSION": "Its NVRTC is newer than the driver: compile a cubin.",
}


class _Loaded(NamedTuple):
    module: Module
    kernels: dict[str, Kernel]  # by symbol, and by each name that has been asked for


class Program:
    """The result of `cudajit.compile` or `cudajit.link`. It pickles, and needs no GPU until used.

    ``program["saxpy"]`` is a kernel, loaded into the current context. A kernel answers to its name
    (``"ns::scale<float>"``), to as much of it as tells it from the others (``"scale"``), to its
    signature (``"add(int*, int)"``) and to its symbol.
    """

    __module__ = "cudajit"  # pickles hold this name, so it is the public one
    __slots__ = ("__weakref__", "_contents", "_loaded")
    _contents: Contents
    _loaded: dict[ContextState, _Loaded]

    def __init__(self) -> None:
        raise TypeError("a Program comes from cudajit.compile or cudajit.link")

    @property
    def name(self) -> str:
        """The file name that the program has in messages."""
        return self._contents.name

    @property
    def image(self) -> bytes:
        """The compiled code. It is never empty."""
        return self._contents.image

    @property
    def target(self) -> Target:
        """What the image is: ``"cubin"``, ``"ptx"``, ``"ltoir"`` or ``"optixir"``."""
        return self._contents.target

    @property
    def arch(self) -> str:
        """The architecture that it is for, such as ``"sm_90"`` or ``"compute_90"``."""
        return self._contents.arch

    @property
    def log(self) -> str:
        """The compiler's warnings and remarks."""
        return self._contents.log

    @property
    def kernels(self) -> tuple[str, ...]:
        """A name for each kernel, sorted. An overload's is its signature, or else its symbol."""
        entries = self._contents.kernels
        choices = [(each.name, str(each.signature or each.name), each.symbol) for each in entries]
        uses = Counter(text for name, signature, _ in choices for text in {name, signature})
        return tuple(next((text for text in row if uses[text] == 1), row[-1]) for row in choices)

    def signature(self, name: str) -> Signature | None:
        """Return a kernel's signature, or None in the rare case that it cannot be recovered."""
        return self._entry(name).signature

    def lowered_name(self, name: str) -> str:
        """Return the symbol of a kernel, or of a variable listed in ``kernels=`` as ``"&x"``."""
        return self._contents.lowered_names.get(name) or self._entry(name).symbol

    def load(self) -> Module:
        """Return the program's module in the current context, loading it the first time."""
        return self._here().module

    def __getitem__(self, name: str) -> Kernel:
        loaded = self._here() if self._loaded else None
        if loaded and name in loaded.kernels:
            return loaded.kernels[name]
        entry = self._entry(name)
        module, kernels = loaded or self._here()
        if entry.symbol not in kernels:  # of threads that look at once, all get the first one's
            kernels.setdefault(entry.symbol, self._kernel(module, entry))
        return kernels.setdefault(name, kernels[entry.symbol])

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and bool(self._entries(name))

    def __iter__(self) -> Iterator[str]:
        return iter(self.kernels)

    def __getstate__(self) -> bytes:
        return encode(self._contents)

    def __setstate__(self, state: bytes) -> None:
        self._contents, self._loaded = decode(state), {}

    def __repr__(self) -> str:
        kernels = ", ".join(self.kernels) or "no kernels"
        return f"<Program {self.name}, {self.target} for {self.arch}: {kernels}>"

    def _here(self) -> _Loaded:
        if self.target not in ("cubin", "ptx"):
            mend = "cudajit.link(program)" if self.target == "ltoir" else "OptiX"
            raise ValueError(f"the driver cannot load {self.target}: it is input for {mend}")
        context = registry.current()
        loaded = self._loaded.get(context)
        if loaded and not loaded.module.closed:
            return loaded
        return locked(_loading, self._load_once, context)

    def _load_once(self, context: ContextState) -> _Loaded:
        still_open = {key: it for key, it in self._loaded.items() if not it.module.closed}
        if context not in still_open:
            still_open[context] = _Loaded(self._module(), {})
        self._loaded = still_open
        return still_open[context]

    def _module(self) -> Module:
        try:
            return Module(self.image)
        except CudaError as error:
            if advice := _ADVICE.get(error.status.name):
                what = f"{self.name} is {self.target} for {self.arch}"
                error.add_note(f"{what}, and the GPU is {Device.current()!r}. {advice}")
            raise

    def _kernel(self, module: Module, entry: Entry) -> Kernel:
        try:
            loaded = LoadedKernel(claim_of(module), entry.symbol, entry.signature, is_own=True)
            return kernel_of(module, loaded)
        except KeyError as error:  # it is in the image, but the driver hides what it cannot link
            raise Error(
                f"{entry.name} uses code that is not in {self.name}: give cudajit.link both. "
                "A kernel that launches kernels needs NVIDIA's libcudadevrt.a"
            ) from error.__cause__

    def _entry(self, name: str) -> Entry:
        if not isinstance(name, str):
            raise TypeError(f"a kernel's name must be a str, not {type(name).__name__}")
        entries = self._entries(name)
        if len(entries) == 1:
            return entries[0]
        if entries:
            names = dict(zip(self._contents.kernels, self.kernels, strict=True))
            choices = "; ".join(names[entry] for entry in entries)
            raise KeyError(f"{name} could be any of: {choices}")
        raise KeyError(
            f"{self.name} has no kernel {name}. It has: {', '.join(self.kernels) or 'none'}. "
            "To make an instance of a template, list it: compile(..., kernels=['name<float>'])"
        )

    def _entries(self, name: str) -> list[Entry]:
        """Return the kernels that a name fits best."""
        wanted = _squeezed(name)
        listed = {_squeezed(text): symbol for text, symbol in self._contents.lowered_names.items()}
        entries = self._contents.kernels
        return (
            [entry for entry in entries if entry.symbol == listed.get(wanted, name)]
            or [entry for entry in entries if wanted in _spellings(entry)[:2]]
            or [
                entry
                for entry in entries
                if any(f"::{text}".endswith(f"::{wanted}") for text in _spellings(entry))
            ]
        )


def program_of(contents: Contents) -> Program:
    program = Program.__new__(Program)
    program._contents, program._loaded = contents, {}
    return program


def contents_of(program: Program) -> Contents:
    return program._contents


def _spellings(entry: Entry) -> list[str]:
    name = _squeezed(entry.name)
    return [name, _squeezed(str(entry.signature or name)), name.partition("<")[0]]


def _squeezed(name: str) -> str:
    return "".join(name.split()).removeprefix("&").removeprefix("::")
