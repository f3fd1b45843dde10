"""What is to be compiled, and what a compiler must be able to do with it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

from cudajit._compiler.options import Option
from cudajit._compiler.targets import Target
from cudajit_bindings import CompileError

NAMES_FILE = "__nv_name_map"
"""In a log, the file that holds the name expressions."""


class Output(NamedTuple):
    image: bytes
    log: str
    lowered_names: dict[str, str]
    ptx: bytes = b""  # of a cubin


class Surroundings(NamedTuple):
    """What a compile depends on beside its request."""

    own_dirs: tuple[str, ...]  # searched for the user's headers
    system_dirs: tuple[str, ...]  # searched for the compiler's headers
    programs: tuple[str, ...] = ()  # files that are run, or too large to read at each hit
    searches: tuple[tuple[str, str | None], ...] = ()
    """If the compiler can tell: each header's name, and the folder that is tried first, if any."""


class Request(NamedTuple):
    """Everything that decides the result of a compile, apart from the files that it includes."""

    name: str
    source: str
    headers: dict[str, str]
    options: tuple[Option, ...]  # without the architecture, and without the toolkit's folders
    toolkit_dirs: tuple[str, ...]
    kernels: tuple[str, ...]
    arch: str
    target: Target
    compiler: Compiler

    def run(self, expressions: Iterable[str] = (), appendix: str = "") -> Output:
        """Compile the source followed by `appendix`, and lower `kernels` and `expressions`."""
        return self.compiler.run(self, [*dict.fromkeys((*self.kernels, *expressions))], appendix)

    def lower(self, expressions: Iterable[str], appendix: str = "") -> dict[str, str]:
        """Return the symbol of each expression, and make no image."""
        return self.compiler.lower(self, [*dict.fromkeys(expressions)], appendix)


class Compiler(Protocol):
    """NVRTC or nvcc. A name expression is C++ that names a kernel or a variable: ``&k<float>``."""

    name: str
    """As `cudajit.compile` takes it."""

    title: str
    lowers_while_compiling: bool
    """Whether `run` costs no more with name expressions than without."""

    def release(self) -> str:
        """Return its version, such as ``13.0``."""

    def architectures(self) -> list[int]: ...

    def parse(self, options: str | Iterable[str] | None) -> list[Option]: ...

    def toolkit_dirs(self) -> tuple[str, ...]:
        """Return the folders of NVIDIA's headers, if the compiler has to be told."""

    def identity(self, request: Request) -> object:
        """Return facts for the cache's key that tell this compiler from others. None: no cache."""

    def surroundings(self, request: Request) -> Surroundings | None:
        """Return None if they cannot be told."""

    def run(self, request: Request, expressions: Sequence[str], appendix: str) -> Output: ...

    def lower(
        self, request: Request, expressions: Sequence[str], appendix: str
    ) -> dict[str, str]: ...

    def refused(self, log: str, expressions: Sequence[str]) -> set[str]:
        """Return the expressions that the log of a failure blames."""

    def completed(self, request: Request) -> Request:
        """Supply what the source plainly lacks, before any compile."""

    def amended(self, request: Request, log: str) -> Request | None:
        """Supply what the log of a failure shows it to lack. None: nothing would help."""

    def explained(self, error: CompileError, request: Request) -> CompileError:
        """Return an error with the same facts, and a better message."""
