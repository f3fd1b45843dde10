"""Compiles the accelerator for the running Python, with nothing but its headers and a compiler."""

from __future__ import annotations

import os
import shlex
import shutil
import struct
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Sequence
from pathlib import Path

from . import FOLDER, SUFFIX, path, prefix, sources

_FLAGS = ("-std=c11", "-O2", "-fPIC", "-shared", "-fvisibility=hidden", "-fno-plt", "-DNDEBUG")
_STRICT = ("-Wall", "-Wextra", "-Wno-unused-parameter", "-Werror")
# The accelerator passes every integer and pointer as a 64-bit word, which these conventions allow.
_PLATFORMS = ("linux-x86_64", "linux-aarch64")


class BuildError(Exception):
    pass


def build(folder: str = FOLDER, *, strict: bool = False, force: bool = False) -> Path:
    """Returns the extension's path. ``CC``, ``CFLAGS`` and ``LDFLAGS`` are honoured."""
    target = Path(path(folder))
    if target.exists() and not force and _failure_to_load(target) is None:
        return target
    command = [*_compiler(), *_FLAGS, *(_STRICT if strict else ()), *_includes()]
    command += [*_words("CFLAGS"), *(each for each in sources(folder) if each.endswith(".c"))]
    try:
        # Renamed into place, so that no process ever loads half of it.
        with tempfile.TemporaryDirectory(prefix=".build-", dir=FOLDER) as scratch:
            built = Path(scratch, target.name)
            failure = _failure([*command, *_words("LDFLAGS"), "-o", str(built)])
            if failure := failure or _failure_to_load(built):
                raise BuildError(failure)
            built.replace(target)
        for older in set(target.parent.glob(f"{prefix(folder)}*{SUFFIX}")) - {target}:
            older.unlink(missing_ok=True)
    except OSError as error:
        raise BuildError(str(error)) from None
    return target


def _words(variable: str) -> list[str]:
    try:
        return shlex.split(os.environ.get(variable, ""))
    except ValueError as error:
        raise BuildError(f"{variable} cannot be read: {error}") from None


def _compiler() -> list[str]:
    platform = sysconfig.get_platform()
    if platform not in _PLATFORMS or struct.calcsize("P") != 8:
        raise BuildError(f"it is for {' and '.join(_PLATFORMS)}, not {platform}")
    if sys.implementation.name != "cpython":
        raise BuildError(f"it is for CPython, not {sys.implementation.name}")
    if chosen := _words("CC"):
        if not shutil.which(chosen[0]):
            raise BuildError(f"there is no {chosen[0]}, which CC names")
        return chosen
    if found := next(filter(None, map(shutil.which, ("cc", "gcc", "clang"))), None):
        return [found]
    raise BuildError("there is no C compiler")


def _includes() -> list[str]:
    folders = [sysconfig.get_path("include"), sysconfig.get_path("platinclude")]
    if not Path(folders[0], "Python.h").exists():
        raise BuildError(f"{folders[0]} has no Python.h (on Debian, it comes with python3-dev)")
    return [f"-I{folder}" for folder in (*folders, FOLDER)]


def _failure_to_load(file: Path) -> str | None:
    """Tried in another process, which a damaged file may kill."""
    code = (
        "import importlib.util as u, sys\n"
        "spec = u.spec_from_file_location('_native', sys.argv[1])\n"
        "spec.loader.exec_module(u.module_from_spec(spec))"
    )
    return _failure([sys.executable, "-I", "-S", "-c", code, str(file)])


def _failure(command: Sequence[str]) -> str | None:
    run = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if not run.returncode:
        return None
    return f"{command[0]} ended with status {run.returncode}\n{run.stdout}{run.stderr}".rstrip()
