"""What the errors of both compilers share: the user's own lines, and hints on common causes."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from cudajit._compiler import source
from cudajit._compiler.request import NAMES_FILE, Request
from cudajit_bindings import CompileError

TILE_KERNELS = (
    "cudajit cannot launch a __tile_global__ kernel, which is compiled to Tile IR and not to a "
    "cubin. cudajit.nvrtc can compile one."
)
TILES_IGNORED = "Tile constructs is not enabled"  # in a warning, without --enable-tile
_ODD_CHARACTER = r"unrecognized token\n.*?([^\0-~])"
_WRONG_TARGET = r"'([^']+)' (?:not supported|cannot be compiled) .*'sm_([0-9]+)'"
# Instructions that only the architectures with an "a" in their name have.
_SPECIFIC_TO = {"wgmma|setmaxnreg": "sm_90a", "tcgen05": "sm_100a"}
# Types that CuPy or a project's common header would have brought.
_HOMES_OF_TYPES = {
    r"(__)?half2?": "cuda_fp16.h",
    r"(__)?nv_bfloat162?": "cuda_bf16.h",
    r"__nv_fp8\w+": "cuda_fp8.h",
    r"CUtensorMap": "cuda.h",
}


def failure(error: CompileError, request: Request, log: str, hints: Iterable[str]) -> CompileError:
    """Return the error with a message made of a log, the given hints, and the common ones."""
    lines = [f"cannot compile {request.name}:", log.rstrip(), *hints, *_hints(log, request)]
    # What was not UTF-8 in the source must not stop the message from being printed.
    message = source.encode("\n".join(lines)).decode(errors="replace")
    return CompileError(message, error.status, error.function, error.log, error.diagnostics)


def source_line(request: Request, file: str, number: int) -> str | None:
    """Return the line that a diagnostic is about, if we can be sure of it."""
    text = request.source if file == request.name else request.headers.get(file)
    if text is None and os.access(file, os.R_OK) and os.path.isfile(file):
        text = source.read(file).decode(errors="replace")
    lines = (text or "").split("\n")
    if not text or not 0 < number <= len(lines) or re.search(r"#\s*line\b", text):
        return None
    return lines[number - 1].rstrip()


def where_to_get(header: str, request: Request) -> str:
    """Say how to supply a header that is neither NVIDIA's nor a standard one."""
    for name in request.headers:
        if os.path.basename(name) == os.path.basename(header):
            return f"headers= has {name!r}, but a name there must be just as included: {header!r}."
    return f"Give the folder that holds {header} in include_dirs=, or its text in headers=."


def _hints(log: str, request: Request) -> list[str]:
    hints = []
    for pattern, header in _HOMES_OF_TYPES.items():
        if undefined := re.search(f'identifier "({pattern})" is undefined', log):
            hints.append(f"The type {undefined[1]} needs #include <{header}>.")
    if f"{NAMES_FILE}(" in log:
        hints.append(f"{NAMES_FILE} stands for the names in kernels=[...].")
    if "\ufeff" not in log and (odd := re.search(_ODD_CHARACTER, log)):
        import unicodedata  # slow to import

        name = unicodedata.name(odd[1], "not text in UTF-8").lower()  # it may look like a space
        hints.append(f"The code has U+{ord(odd[1]):04X} ({name}) where C++ takes only ASCII.")
    if refused := re.search(_WRONG_TARGET, log):
        for pattern, arch in _SPECIFIC_TO.items():
            if found := re.search(pattern, refused[1]):
                hints.append(f"{found[0]} needs arch={arch!r}, and this is for {request.arch}.")
    if "Unresolved extern" in log:
        hints.append("To use another program's code, compile both with -rdc=true and link them.")
    if re.search("device-side kernel launch could not|requires separate compilation", log):
        hints.append("A kernel that launches kernels needs -rdc=true, and then cudajit.link.")
    return hints
