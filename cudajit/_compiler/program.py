"""A compiled program, which any context or process can load."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from cudajit._compiler import targets
from cudajit._compiler.contents import Contents, Entry, decode, encode
from cudajit._compiler.messages import TILE_KERNELS
from cudajit._compiler.names import Names
from cudajit._compiler.targets import Target
from cudajit._types.signature import Signature

if TYPE_CHECKING:
    from cudajit._compiler.loading import Loader
    from cudajit._compiler.resources import Resources
    from cudajit.launch import Kernel
    from cudajit.module import Module


class Program:
    """The result of `cudajit.compile` or `cudajit.link`. It pickles, and needs no GPU until used.

    ``program["saxpy"]`` is a kernel, loaded into the current context. A kernel answers to its name
    (``"ns::scale<float>"``), to as much of it as tells it from the others (``"scale"``), to its
    signature (``"add(int*, int)"``) and to its symbol.
    """

    __module__ = "cudajit"  # pickles hold this name, so it is the public one
    __slots__ = ("__weakref__", "_compile_again", "_contents", "_index", "_loaders")
    _compile_again: Callable[[], Contents] | None  # if it is from a cache that kept no PTX
    _contents: Contents
    _index: Names | None
    _loaders: list[Loader]  # only the first is used, so threads that race need no lock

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
        return tuple(self._names().plainest.values())

    @property
    def ptx(self) -> str:
        """The PTX that the image is, or that it was assembled from.

        :raises ValueError: For LTO-IR, OptiX-IR and a linked cubin, which have none.
        """
        if self._compile_again and self.target == "cubin" and not self._contents.ptx:
            again = self._compile_again()
            if again.image == self.image:  # or else a header has changed since
                self._contents = self._contents._replace(ptx=again.ptx)
        if ptx := self.image if self.target == "ptx" else self._contents.ptx:
            return ptx.rstrip(b"\0").decode(errors="replace")
        raise ValueError(
            f"this {self.target} of {self.name} has no PTX. Compile it again with target='ptx', "
            "or link LTO-IR with target='ptx'."
        )

    def sass(self, name: str | None = None) -> str:
        """Return the machine code as text: one kernel's, or all. It needs no GPU.

        With ``-lineinfo``, it shows the source's line numbers.

        :raises ToolNotFoundError: If NVIDIA's nvdisasm is not installed.
        """
        from cudajit._compiler.disassembly import disassemble  # slow to import

        symbol = None if name is None else self._entry(name).symbol
        return disassemble(self._cubin(), symbol)

    def resources(self, name: str) -> Resources:
        """Return the registers and the memory that a kernel needs. It needs no GPU and no tool."""
        from cudajit._compiler.resources import resources_of  # slow to import

        capability = targets.capability_of(self.arch)
        return resources_of(self._cubin(), self._entry(name).symbol, capability)

    def signature(self, name: str) -> Signature | None:
        """Return a kernel's signature, or None in the rare case that it cannot be recovered."""
        return self._entry(name).signature

    def lowered_name(self, name: str) -> str:
        """Return the symbol of a kernel, or of a variable listed in ``kernels=`` as ``"&x"``."""
        listed = self._names().listed_symbol(name) if isinstance(name, str) else None
        return listed or self._entry(name).symbol

    def load(self) -> Module:
        """Return the program's module in the current context, loading it the first time."""
        return self._loader().module()

    def __getitem__(self, name: str) -> Kernel:
        """Return a kernel by its name, its signature or its symbol, in the current context."""
        if self._loaders and (kernel := self._loaders[0].known_kernel(name)) is not None:
            return kernel
        entry = self._entry(name)  # first, so that a wrong name is reported without a GPU
        return self._loader().kernel(name, entry)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and bool(self._names().fitting(name))

    def __iter__(self) -> Iterator[str]:
        return iter(self.kernels)

    def __getstate__(self) -> bytes:
        return encode(self._contents)

    def __setstate__(self, state: bytes) -> None:
        _fill(self, decode(state), None)

    def __repr__(self) -> str:
        kernels = ", ".join(self.kernels) or "no kernels"
        return f"<Program {self.name}, {self.target} for {self.arch}: {kernels}>"

    def _loader(self) -> Loader:
        if not self._loaders:
            from cudajit._compiler.loading import Loader  # slow to import

            self._loaders.append(Loader(self._contents))
        return self._loaders[0]

    def _entry(self, name: str) -> Entry:
        if not isinstance(name, str):
            raise TypeError(f"a kernel's name must be a str, not {type(name).__name__}")
        entries = self._names().fitting(name)
        if len(entries) == 1:
            return entries[0]
        if entries:
            choices = "; ".join(self._names().plainest[entry.symbol] for entry in entries)
            raise KeyError(f"{name} could be any of: {choices}")
        advice = "To make an instance of a template, list it: compile(..., kernels=['name<float>'])"
        if name.startswith("&") and "<" not in name:
            advice = f"To get the symbol of a variable, list it: compile(..., kernels=[{name!r}])"
        raise KeyError(
            f"{self.name} has no kernel {name}. It has: {', '.join(self.kernels) or 'none'}. "
            + (TILE_KERNELS if TILE_KERNELS in self.log else advice)
        )

    def _names(self) -> Names:
        if self._index is None:
            self._index = Names(self._contents)
        return self._index

    def _cubin(self) -> bytes:
        if self.target != "cubin":
            mend = "give it to cudajit.link" if self.target == "ltoir" else "ask for a cubin"
            raise ValueError(f"{self.name} is {self.target}, and has no machine code yet: {mend}")
        return self.image


def program_of(contents: Contents, compile_again: Callable[[], Contents] | None = None) -> Program:
    program = Program.__new__(Program)
    _fill(program, contents, compile_again)
    return program


def _fill(program: Program, contents: Contents, again: Callable[[], Contents] | None) -> None:
    program._contents, program._compile_again = contents, again
    program._index, program._loaders = None, []


def contents_of(program: Program) -> Contents:
    return program._contents
