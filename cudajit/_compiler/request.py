"""One run of NVRTC."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from cudajit._compiler.options import Option
from cudajit._compiler.targets import ARCH_OPTION, Target
from cudajit_bindings import nvrtc

_GETTERS = {
    "cubin": "nvrtcGetCUBIN",
    "ptx": "nvrtcGetPTX",
    "ltoir": "nvrtcGetLTOIR",
    "optixir": "nvrtcGetOptiXIR",
}


class Output(NamedTuple):
    image: bytes
    log: str
    lowered_names: dict[str, str]
    ptx: bytes = b""  # of a cubin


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

    def run(self, expressions: Iterable[str] = (), appendix: str = "") -> Output:
        """Compile the source followed by `appendix`, and lower `kernels` and `expressions`."""
        options = [
            f"{ARCH_OPTION}={self.arch}",
            *map(str, self.options),
            *(f"--include-path={folder}" for folder in self.toolkit_dirs),
        ]
        expressions = dict.fromkeys((*self.kernels, *expressions))
        texts, names = list(self.headers.values()), list(self.headers)
        program = nvrtc.nvrtcCreateProgram(self.source + appendix, self.name, texts, names)
        try:
            for expression in expressions:
                nvrtc.nvrtcAddNameExpression(program, expression)
            nvrtc.nvrtcCompileProgram(program, options)
            return Output(
                getattr(nvrtc, _GETTERS[self.target])(program),
                nvrtc.nvrtcGetProgramLog(program),
                {each: nvrtc.nvrtcGetLoweredName(program, each) for each in expressions},
                nvrtc.nvrtcGetPTX(program) if self.target == "cubin" else b"",
            )
        finally:
            nvrtc.nvrtcDestroyProgram(program)
