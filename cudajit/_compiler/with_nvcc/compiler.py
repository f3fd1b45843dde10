"""Run nvcc on the device code of a whole program."""

from __future__ import annotations

import functools
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterable, Sequence

from cudajit._compiler import source, tools
from cudajit._compiler.options import Option, OptionError, values
from cudajit._compiler.request import Output, Request, Surroundings
from cudajit._compiler.signatures import demangle
from cudajit._compiler.targets import ARCH_OPTION, virtual
from cudajit._compiler.with_nvcc import errors, names, options, survey
from cudajit._compiler.with_nvcc.inputs import STEM, Inputs, neighbours_of
from cudajit_bindings import CompileError

_MODES = {"cubin": "--cubin", "ptx": "--ptx", "ltoir": "--ltoir", "optixir": "--optix-ir"}
_FLAG_VARIABLES = "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"
_VARIABLES = (
    *_FLAG_VARIABLES,
    *("NVCC_CCBIN", "INCLUDES", "SYSTEM_INCLUDES", "CUDAFE_FLAGS", "PTXAS_FLAGS"),
    *("CPATH", "CPLUS_INCLUDE_PATH", "GCC_EXEC_PREFIX", "COMPILER_PATH"),
)
# A compile with one of these reads or writes files that the cache cannot follow.
_UNCACHED = r"@|-(optf|options-file|apply-controls|time|fdevice-time-trace|specs|imacros|fplugin)\b"


class Nvcc:
    name = title = "nvcc"
    lowers_while_compiling = False

    def __init__(self) -> None:
        if sys.platform == "win32":
            raise OptionError("compiler='nvcc' needs Linux or WSL2: it cannot drive MSVC")

    def release(self) -> str:
        return _reported(r"release ([0-9]+\.[0-9]+)", "--version")[0]

    def architectures(self) -> list[int]:
        return sorted(map(int, _reported("compute_([0-9]+)", "--list-gpu-arch")))

    def parse(self, given: str | Iterable[str] | None) -> list[Option]:
        return options.parse(given)

    def toolkit_dirs(self) -> tuple[str, ...]:
        return ()

    def identity(self, request: Request) -> object:
        settings = {name: os.environ.get(name, "") for name in _VARIABLES}
        words = [*options.for_nvcc(request.options), *map(settings.get, _FLAG_VARIABLES)]
        if any(re.search(_UNCACHED, word or "") for word in words):
            return None
        # These only choose the programs. The cache's entry watches the programs themselves.
        named = values(request.options, "--compiler-bindir")
        named += re.findall(r"(?:ccbin|bindir)[= ]+(\S+)", " ".join(settings.values()))
        hosts = [shutil.which(name) for name in ("gcc", settings["NVCC_CCBIN"], *named) if name]
        programs = [_stamp(path) for path in (tools.find("nvcc"), *hosts) if path]
        # Some headers are included by their full paths, which __FILE__ puts in the image.
        has_full_paths = neighbours_of(request) or values(request.options, "--pre-include")
        return self.name, programs, settings, has_full_paths and os.getcwd()

    def surroundings(self, request: Request) -> Surroundings | None:
        with tempfile.TemporaryDirectory(prefix="cudajit-") as scratch:
            plain = request._replace(options=_without(request.options, "--optix-ir"))
            try:
                preprocessed, log = _run(plain, "", survey.OPTIONS, scratch, tidy=False)
            except CompileError:
                return None  # the compile will say why
            return survey.read(request, log, preprocessed, scratch)

    def run(self, request: Request, expressions: Sequence[str], appendix: str) -> Output:
        with tempfile.TemporaryDirectory(prefix="cudajit-") as scratch:
            mode = _MODES[request.target], "--keep", f"--keep-dir={scratch}"
            image, log = _run(
                request, appendix + names.instantiation(request.kernels), mode, scratch
            )
            kept = os.path.join(scratch, f"{STEM}.ptx")
            ptx = source.read(kept) if request.target == "cubin" and os.path.exists(kept) else b""
        lowered = self.lower(request, expressions, appendix) if expressions else {}
        return Output(image, log, demangle.as_in_image(lowered, image), ptx)

    def lower(self, request: Request, expressions: Sequence[str], appendix: str) -> dict[str, str]:
        kept = _without(request.options, "--optix-ir", "--dlink-time-opt", "--warning-as-error")
        if request.target == "ltoir":  # which is relocatable, and so renames what is static
            kept = (*kept, Option("--device-c"))
        request = request._replace(options=kept, arch=virtual(request.arch))
        with tempfile.TemporaryDirectory(prefix="cudajit-") as scratch:
            ptx, _ = _run(
                request, appendix + names.questions(expressions), ("--ptx", "-w"), scratch
            )
        lowered = names.answers(ptx, expressions)
        if unanswered := [each for each in expressions if each not in lowered]:
            log = f"error: {unanswered[0]} names neither a kernel nor a variable"
            raise CompileError(log, log=log)
        return lowered

    def refused(self, log: str, expressions: Sequence[str]) -> set[str]:
        return names.refused(log, expressions)

    def completed(self, request: Request) -> Request:
        return request

    def amended(self, request: Request, log: str) -> None:
        return None

    def explained(self, error: CompileError, request: Request) -> CompileError:
        return errors.explained(error, request)


def _run(
    request: Request, appendix: str, mode: Sequence[str], scratch: str, *, tidy: bool = True
) -> tuple[bytes, str]:
    """Return what nvcc made, and its log, which if `tidy` does not mention `scratch`."""
    inputs, output = Inputs(request, appendix, scratch), os.path.join(scratch, "output")
    command = [tools.find("nvcc"), *mode, f"{ARCH_OPTION}={request.arch}", "-o", output]
    result = tools.run([*command, *inputs.arguments, *options.for_nvcc(request.options)], scratch)
    log = result.stderr + result.stdout
    if result.returncode:
        raise errors.of_failure(inputs.in_users_terms(log), result.returncode, request)
    made = source.read(output) if os.path.exists(output) else b""
    return made, inputs.in_users_terms(log) if tidy else log


def _without(given: Iterable[Option], *unwanted: str) -> tuple[Option, ...]:
    return tuple(option for option in given if option.name not in unwanted)


def _reported(pattern: str, option: str) -> list[str]:
    path = tools.find("nvcc")
    report = _report(path, option, _stamp(path))
    if found := re.findall(pattern, report):
        return found
    raise tools.ToolNotFoundError(f"{path} does not work as nvcc. To {option} it said: {report}")


@functools.lru_cache(maxsize=8)
def _report(path: str, option: str, stamp: object) -> str:
    """The stamp is only a part of the key, so that an upgraded nvcc is asked again."""
    result = tools.run([path, option])
    return (result.stdout + result.stderr).strip()


def _stamp(path: str) -> tuple[str, int, int]:
    status = os.stat(path)
    return os.path.realpath(path), status.st_size, status.st_mtime_ns
