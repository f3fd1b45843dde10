"""Loads the C accelerator, if it has been built from these sources for this Python.

Everything works without it. ``python -m cudajit_bindings._runtime.speedups`` builds it. Another
package may have a folder of C that includes speedups.h, and build and find that in the same way.
"""

from __future__ import annotations

import os
import zlib
from importlib.machinery import EXTENSION_SUFFIXES, ExtensionFileLoader, ModuleSpec
from typing import Any

FOLDER = os.path.dirname(os.path.abspath(__file__))
SUFFIX = EXTENSION_SUFFIXES[0]
_SHARED_HEADERS = ("speedups.h", "stand_in.h")


def sources(folder: str) -> list[str]:
    names = sorted(name for name in os.listdir(folder) if name.endswith((".c", ".h")))
    return [os.path.join(folder, name) for name in names]


def prefix(folder: str) -> str:
    """How the names of a folder's builds start. Another package's are named after its parent."""
    owner = "native" if folder == FOLDER else os.path.basename(os.path.dirname(folder))
    return f"_{owner.lstrip('_')}-"


def path(folder: str) -> str:
    """Named after the sources, the Python and the platform, so no other build is taken for it."""
    digest = 0
    for source in [*sources(folder), *(os.path.join(FOLDER, it) for it in _SHARED_HEADERS)]:
        with open(source, "rb", buffering=0) as file:
            digest = zlib.crc32(file.read(), digest)
    return os.path.join(FOLDER, f"{prefix(folder)}{digest:08x}{SUFFIX}")


def load(file: str) -> Any:
    loader = ExtensionFileLoader(f"{__name__}._native", file)
    module = loader.create_module(ModuleSpec(loader.name, loader, origin=file))
    loader.exec_module(module)
    return module


def find(folder: str) -> tuple[Any, str]:
    """The extension that was built from a folder, or None; and which path calls take, and why."""
    if os.environ.get("CUDAJIT_NO_SPEEDUPS", "0") not in ("", "0"):
        return None, "cffi alone, as CUDAJIT_NO_SPEEDUPS is set"
    try:
        if os.path.exists(file := path(folder)) and (folder == FOLDER or native):
            return load(file), f"the C accelerator, {file}"
    except (ImportError, OSError) as error:
        return None, f"cffi alone, as the C accelerator does not load: {error}"
    argument = "" if folder == FOLDER else f' "{folder}"'
    return None, (
        f"cffi alone, as the C accelerator is not built. `python -m {__name__}{argument}` builds "
        "it, given a C compiler and Python's headers"
    )


native: Any
native, _description = find(FOLDER)


def describe() -> str:
    """Which path calls take, and why."""
    return _description
