"""Run NVRTC."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence

from cudajit._bindings import library_of
from cudajit._compiler import headers, options
from cudajit._compiler.options import Option, values
from cudajit._compiler.request import Output, Request, Surroundings
from cudajit._compiler.targets import ARCH_OPTION
from cudajit._compiler.with_nvrtc import errors, stand_ins
from cudajit_bindings import CompileError, nvrtc

_GETTERS = {
    "cubin": "nvrtcGetCUBIN",
    "ptx": "nvrtcGetPTX",
    "ltoir": "nvrtcGetLTOIR",
    "optixir": "nvrtcGetOptiXIR",
}
# A compile with one of these reads or writes files that the cache cannot follow, or shuns caches.
_UNCACHED = (
    r"--(.*pch.*|time|fdevice-time-trace|use-bundled-headers|no-cache)(=|$)"
    r"|--ptxas-options=.*(-optf|-file|-apply-controls)"
)
_REFUSED_NAME = r": error.*\n *#pragma nv_mangled_name (.*)"


class Nvrtc:
    name, title = "nvrtc", "NVRTC"
    lowers_while_compiling = True

    def release(self) -> str:
        return ".".join(map(str, nvrtc.nvrtcVersion()))

    def architectures(self) -> list[int]:
        return nvrtc.nvrtcGetSupportedArchs()

    def parse(self, given: str | Iterable[str] | None) -> list[Option]:
        return options.parse(given)

    def toolkit_dirs(self) -> tuple[str, ...]:
        return headers.find().include_dirs

    def identity(self, request: Request) -> object:
        for option in request.options:
            if option.name not in options.KNOWN or re.match(_UNCACHED, str(option)):
                return None
        library = os.stat(library_of(nvrtc).path)  # NVRTC does not tell its patch level
        return nvrtc.nvrtcVersion(), library.st_size, library.st_mtime_ns

    def surroundings(self, request: Request) -> Surroundings:
        return Surroundings(tuple(values(request.options, "--include-path")), request.toolkit_dirs)

    def run(self, request: Request, expressions: Sequence[str], appendix: str) -> Output:
        texts, names = list(request.headers.values()), list(request.headers)
        program = nvrtc.nvrtcCreateProgram(request.source + appendix, request.name, texts, names)
        try:
            for expression in expressions:
                nvrtc.nvrtcAddNameExpression(program, expression)
            nvrtc.nvrtcCompileProgram(program, _command_line(request))
            return Output(
                getattr(nvrtc, _GETTERS[request.target])(program),
                nvrtc.nvrtcGetProgramLog(program),
                {each: nvrtc.nvrtcGetLoweredName(program, each) for each in expressions},
                nvrtc.nvrtcGetPTX(program) if request.target == "cubin" else b"",
            )
        finally:
            nvrtc.nvrtcDestroyProgram(program)

    def lower(self, request: Request, expressions: Sequence[str], appendix: str) -> dict[str, str]:
        if nvrtc.nvrtcVersion() >= (12, 4):  # the first that can stop after the front end
            request = request._replace(options=(*request.options, Option("--fdevice-syntax-only")))
        return self.run(request, expressions, appendix).lowered_names

    def refused(self, log: str, expressions: Sequence[str]) -> set[str]:
        blamed = {name.replace(" ", "") for name in re.findall(_REFUSED_NAME, log)}
        return {each for each in expressions if each.replace(" ", "") in blamed}

    def completed(self, request: Request) -> Request:
        return stand_ins.completed(request)

    def amended(self, request: Request, log: str) -> Request | None:
        return stand_ins.amended(request, log)

    def explained(self, error: CompileError, request: Request) -> CompileError:
        return errors.explained(error, request)


def _command_line(request: Request) -> list[str]:
    words = [
        f"{ARCH_OPTION}={request.arch}",
        *map(str, request.options),
        *(f"--include-path={folder}" for folder in request.toolkit_dirs),
    ]
    # NVRTC's own cache starts the driver, which a forked child then cannot use, and keeps no log.
    if nvrtc.nvrtcVersion() >= (12, 9) and "--no-cache" not in words:
        words.append("--no-cache")
    return words
