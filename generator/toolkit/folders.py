"""Finds the headers in a toolkit, a conda prefix or an environment with NVIDIA's wheels."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from generator.errors import GeneratorError
from generator.library import Library
from generator.toolkit.text import read_header
from generator.unit import with_includes

# Where the headers may lie below the folder that the user names, the likeliest first.
_LAYOUTS = (
    "",
    "include/",
    "targets/*/include/",  # a toolkit or a conda prefix
    "Library/include/",  # conda on Windows
    "*/include/",  # targets/, or site-packages/nvidia/
    "nvidia/*/include/",  # site-packages/
    "lib/python*/site-packages/nvidia/*/include/",  # a virtual environment
    "Lib/site-packages/nvidia/*/include/",
)
_KERNEL_GUARD = "_LINUX_CUDA_H"
_ADVICE = "Name a CUDA toolkit's root or its include folder, or a conda prefix."


def file_names(library: Library) -> tuple[str, ...]:
    return (*library.headers, *library.companions)


def find_include(root: Path, driver_header: str) -> Path:
    """The folder at or below `root` that holds the driver's header."""
    if root.is_file() and root.name == driver_header:
        root = root.parent
    if not root.is_dir():
        problem = "is not a folder" if root.exists() else "does not exist"
        raise GeneratorError(f"{root} {problem}. {_ADVICE}")
    if not os.access(root, os.R_OK | os.X_OK):
        raise GeneratorError(f"cannot read {root}: Permission denied.")

    namesake = None
    for layout in (*_LAYOUTS, "linux/", "include/linux/"):
        by_text: dict[str, Path] = {}
        for path in sorted(filter(Path.is_file, root.glob(layout + driver_header))):
            text = read_header(path)
            if _KERNEL_GUARD in text or (layout.endswith("linux/") and "CUresult" not in text):
                namesake = path
            else:
                by_text.setdefault(text, path.parent)
        if len(by_text) > 1:
            choices = ", ".join(map(str, by_text.values()))
            raise GeneratorError(f"{root} holds several CUDA releases. Name one of: {choices}")
        if by_text:
            return by_text.popitem()[1]
    if namesake:
        raise GeneratorError(
            f"no {driver_header} of NVIDIA's in {root}: {namesake} belongs to the Linux kernel "
            f"and has nothing to do with GPUs. {_ADVICE}"
        )
    raise GeneratorError(f"no {driver_header} in {root} or its include folder. {_ADVICE}")


def read_headers(include: Path, libraries: Iterable[Library]) -> dict[str, str]:
    """The text of each library's files that is present and of what they include, by file name."""
    usual = [include, *_sibling_wheels(include)]
    texts: dict[str, str] = {}
    for library in libraries:
        folders = [*usual, *(include / each for each in library.folders)]
        texts |= with_includes(file_names(library), functools.partial(_read, folders, texts))
    return texts


def local_folders(library: Library) -> list[Path]:
    """Where the headers of a user's own library may be."""
    home = library.path.parent
    return [home, *(home / os.path.expanduser(each) for each in library.folders)]


def read_local(library: Library) -> dict[str, str]:
    """As `read_headers`, from those folders. It is empty unless the main header is there."""
    names = (*file_names(library), *library.include_first)
    texts = with_includes(names, functools.partial(_read, local_folders(library), {}))
    return texts if library.header in texts else {}


def _read(folders: Iterable[Path], known: Mapping[str, str], name: str) -> str | None:
    if name in known:
        return known[name]
    # A link to nowhere counts as present, so that it is reported and not passed over.
    path = next(filter(os.path.lexists, (folder / name for folder in folders)), None)
    return read_header(path) if path else None


def _sibling_wheels(include: Path) -> list[Path]:
    """Before CUDA 13 each wheel has an include folder of its own; since, they share cu13/."""
    wheel = include.absolute().parent
    if (wheel.parent.name, wheel.name) != ("nvidia", "cuda_runtime"):
        return []
    return [
        folder
        for folder in sorted(wheel.parent.glob("*/include"))
        if not folder.parent.name.removeprefix("cu").isdigit()
    ]
