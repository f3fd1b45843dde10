"""NVIDIA's static library through which kernels launch kernels."""

from __future__ import annotations

import os
import re

from cudajit._bindings import library_of
from cudajit._compiler import headers
from cudajit_bindings import CompileError, nvjitlink

_UNRESOLVED = r"(Undefined reference to|Unresolved extern function) '(__)?cuda[A-Z]"
_PLACES = (
    "lib/libcudadevrt.a",
    "lib64/libcudadevrt.a",
    "../cuda_runtime/lib/libcudadevrt.a",  # the wheels of CUDA 12
    "lib/x64/cudadevrt.lib",
)


def needed_for(error: CompileError) -> str | None:
    """Return its path, if a link failed for want of it. If it is missing, say so in the error."""
    if not re.search(_UNRESOLVED, error.log):
        return None
    folder = os.path.dirname(os.path.realpath(library_of(nvjitlink).path))
    roots = os.path.dirname(folder), *headers.named_roots(), *headers.usual_roots()
    paths = [os.path.join(root, place) for root in roots for place in _PLACES]
    path = next(filter(os.path.isfile, (os.path.join(folder, "libcudadevrt.a"), *paths)), None)
    if path is None:
        error.add_note(
            "A kernel that launches kernels needs libcudadevrt.a, which was not found. It comes "
            "with cudajit[cu13] and with the toolkit. Its path may be given among the inputs."
        )
    return path


def owns(symbol: str) -> bool:
    """Say whether a kernel is one of its own, which users have no reason to launch."""
    return bool(re.match("__nv_static_.*_cuda_device_runtime_c", symbol))
