"""Turn nvcc's log of a failed compile into an error that shows the user what to mend."""

from __future__ import annotations

import re

from cudajit._compiler import messages
from cudajit._compiler.options import OptionError
from cudajit._compiler.request import Request
from cudajit._compiler.tools import ToolNotFoundError
from cudajit_bindings import CompileError, Diagnostic

_OF_THE_PREPROCESSOR = r"(?m)^(\S.*?):([0-9]+):(?:([0-9]+):)? (?:fatal )?(error|warning): (.*)"
# The front end quotes a line as the preprocessor left it, with a caret below.
_QUOTING = r"(?m)^(\S.*?)\(([0-9]+)\): .*\n(?: {6,}\S.*\n)*?(  .*)\n( *\^)\n"
_NO_HOST_COMPILER = "Failed to preprocess host compiler properties|cannot execute .cc1plus"
_STOPPED = r"died due to signal (1|2|9|15)\b|(?m:^(Killed|Terminated|Hangup)$)"
_EXTRAS = {
    r"(thrust|cub|cuda|nv)/": "cccl",
    r"cublas": "cublas",
    r"cufft": "cufft",
    r"curand": "curand",
    r"cusparse": "cusparse",
    r"cusolver": "cusolver",
    r"nvtx3/": "nvtx",
    r"cuda_profiler_api": "profiler",
}


def of_failure(log: str, status: int, request: Request) -> Exception:
    """Return the error for a run of nvcc that ended with a bad status."""
    if status < 0 or re.search(_STOPPED, log):  # not the source's fault, so no CompileError
        return ChildProcessError(f"nvcc was stopped, with status {status}. {log.strip()}")
    if re.search(_NO_HOST_COMPILER, log) and "unrecognized command-line option" not in log:
        return ToolNotFoundError(
            "nvcc cannot run the host's C++ compiler. Install g++ (on Debian or Ubuntu: apt "
            f"install g++), or name another with the option -ccbin.\n{log.strip()}"
        )
    if refusal := re.search(
        r"(?m)^nvcc fatal *: (.*)|^\S+ error: (unrecognized command-line .*)", log
    ):
        return OptionError(f"nvcc refused the options: {refusal[1] or refusal[2]}", log=log)
    log = log if log.strip() else f"nvcc ended with status {status}, and gave no reason"
    as_written = re.sub(_QUOTING, lambda match: _as_written(match, request), log)
    diagnostics = [
        Diagnostic(file, int(line), severity, message, int(column) if column else None)
        for file, line, column, severity, message in re.findall(_OF_THE_PREPROCESSOR, log)
    ]
    diagnostics += CompileError("", log=as_written).diagnostics
    return CompileError(as_written, log=log, diagnostics=diagnostics)


def explained(error: CompileError, request: Request) -> CompileError:
    """Return an error with the same facts as `of_failure`'s, and with hints."""
    if isinstance(error, OptionError):
        return error
    hints = []
    if missing := re.search("fatal error: '?(.+?)(?:: No such file|' file not found)", error.log):
        hints.append(_where_to_get(missing[1], request))
    if "unsupported GNU version" in error.log:
        hints.append("To use an older g++, name it: options=['-ccbin', 'g++-13'].")
    if messages.TILES_IGNORED in error.log:
        hints.append(messages.TILE_KERNELS)
    return messages.failure(error, request, str(error), hints)


def _as_written(match: re.Match[str], request: Request) -> str:
    """Show the user's own line. If macros were expanded in it, the caret would be misplaced."""
    line = messages.source_line(request, match[1], int(match[2]))
    if line is None:
        return match[0]
    heading, quoted = match[0][: match.start(3) - match.start()], match[3]
    if quoted.strip() != line.strip() or "\t" in line:
        return f"{heading}  {line}\n"
    column = len(match[4]) - quoted.index(line.strip()) + line.index(line.strip())
    return f"{heading}  {line}\n  {'^':>{column}}\n"


def _where_to_get(header: str, request: Request) -> str:
    advice = messages.where_to_get(header, request)
    for pattern, extra in _EXTRAS.items():
        if re.match(pattern, header):  # a user's own cublas_utils.h matches too
            package = f"cuda-toolkit[{extra}]=={request.compiler.release()}.*"
            return f'{advice} If it is part of CUDA: pip install "{package}"'
    return advice
