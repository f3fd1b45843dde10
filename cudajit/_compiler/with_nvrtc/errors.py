"""Turn NVRTC's log of a failed compile into an error that shows the user what to mend."""

from __future__ import annotations

import re

from cudajit._compiler import headers, messages, options
from cudajit._compiler.request import Request
from cudajit._compiler.with_nvrtc import stand_ins
from cudajit_bindings import CompileError, nvrtc

# A diagnostic without the line that it is about, which early releases of CUDA 12 do not show.
_BARE = r"(?m)^(.+)\(([0-9]+)\): .*(?:\n(?! |$)|\n*\Z|\n(?=\n))"
_HOST_FUNCTION = r"A function .*not allowed in JIT mode"
_HOST_VARIABLE = r"host variable.*not allowed in JIT mode"
_HOST_HEADER = (
    r"thread|mutex|future|filesystem|regex|list|deque|queue|stack|set|unordered_set|[io]stream"
    r"|exception|any|locale|c(errno|signal|stdarg)|(sys|bits|torch|ATen|c10|pybind11)/.*"
    r"|(errno|fcntl|omp|mpi|pthread|signal|stdarg|nccl|cu(blas|fft|sparse|solver|dnn)\w*)\.h"
)
_HOST_LIBRARY = (
    r'namespace "std" has no member (\w+ )?"(vector|string|cout|cerr|chrono|\w*map|\w+_error)"'
    r'|namespace "cub" has no member "Device|name followed by "::".*\n.*\bcub::Device'
    r'|identifier "cuda(Malloc|Free|Mem|DeviceSync)\w*" is undefined'
)
_USE_NVCC = "NVRTC compiles device code only. For a file with host code, pass compiler='nvcc'."


def explained(error: CompileError, request: Request) -> CompileError:
    """Return an error with the same facts as NVRTC's, and a better message."""
    if error.status == nvrtc.NVRTC_ERROR_INVALID_OPTION:
        message = options.explain(error.log, request.compiler.release(), request.options)
        return options.OptionError(message, error.status, error.function, error.log)
    log = re.sub(_BARE, lambda match: _with_source_line(match, request), error.log.strip("\0\n"))
    hints = _hints(log, request)
    if error.status == nvrtc.NVRTC_ERROR_BUILTIN_OPERATION_FAILURE:
        hints.append(
            "NVRTC cannot load libnvrtc-builtins, which comes with it and belongs in its folder: "
            "install NVRTC again, or add that folder to LD_LIBRARY_PATH."
        )
    return messages.failure(error, request, log, hints)


def _with_source_line(match: re.Match[str], request: Request) -> str:
    line = messages.source_line(request, match[1], int(match[2]))
    return match[0] if line is None else f"{match[0].rstrip()}\n  {line}\n"


def _hints(log: str, request: Request) -> list[str]:
    hints = []
    if missing := re.search(r'open source file "([^"]+)"', log):
        hints.append(_where_to_get(missing[1], request))
    if messages.TILES_IGNORED in log or '"__tile_global__" is undefined' in log:
        hints.append(messages.TILE_KERNELS)
    elif _has_host_code(log):
        hints.append(_USE_NVCC)
    if re.search(r'redeclaration of type name "u?int64_t"|type "u?int64_t \*"', log):
        hints.append("With NVRTC, int64_t is long long. With compiler='nvcc' it is long.")
    if re.search("incomplete type.*CUtensorMap", log):
        hints.append("The type CUtensorMap needs #include <cuda.h>.")
    if "\ufeff" in log:
        hints.append("NVRTC cannot include a file that has a byte-order mark: save it without.")
    if re.search(r"(?m)^__nv_nvrtc_builtin_header\.h\([0-9]+\): error", log):
        hints.append("A macro from -D, such as T, can break NVRTC's own header: rename it.")
    if stand_ins.FOLDER in log:
        hints.append(
            f"The headers in {stand_ins.FOLDER} stand in for the host's. To use the real ones, "
            "pass compiler='nvcc'."
        )
    return hints


def _has_host_code(log: str) -> bool:
    # A kernel whose parameter has a misspelt type is taken for a host variable.
    has_variable = re.search(_HOST_VARIABLE, log) and "is undefined" not in log
    return bool(has_variable or re.search(f"{_HOST_FUNCTION}|{_HOST_LIBRARY}", log))


def _where_to_get(header: str, request: Request) -> str:
    if re.fullmatch(_HOST_HEADER, header):
        return f"<{header}> is a header of the host. {_USE_NVCC}"
    return headers.advice(header) or messages.where_to_get(header, request)
