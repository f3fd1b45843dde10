"""Replaces the previous output, only once the new one is whole, and touches nothing else."""

from __future__ import annotations

import os
import signal
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from generator.errors import GeneratorError

PACKAGE = "cudajit_bindings"
STUBS = "cudajit-stubs"
"""Adds to `cudajit`, for type checkers, the libraries that have no file in it."""
LISTING = "api"
MANIFEST = f"{PACKAGE}/_files.txt"

_MANIFEST_HEADING = "# The files that cudajit's generator wrote here and may replace (format 1)."
_STAGED = ".cudajit-new"


def write(files: Mapping[str, str], dest: Path, *, listing: bool = True) -> None:
    """Writes `files`, given by relative path, and removes what is left of an earlier run.

    With `listing` false, the api folder is neither written nor cleared.
    """
    package = sorted(name for name in files if name.startswith((f"{PACKAGE}/", f"{STUBS}/")))
    contents = {dest / name: files[name].encode() for name in (files if listing else package)}
    contents[dest / MANIFEST] = "\n".join([_MANIFEST_HEADING, *package, ""]).encode()
    try:
        with ExitStack() as remove_if_empty:
            _make_folder(dest, remove_if_empty)
            # Undone before the lock is released, as a waiting run stages under the same names.
            with _locked(dest), ExitStack() as undo:
                ours = _our_package(dest) | (_our_listing(dest) if listing else set())
                _refuse_to_overwrite(contents, ours)
                _stage(contents, undo)
                with _uninterrupted():
                    _swap_in(contents, ours, dest)
                    undo.pop_all()
    except OSError as error:
        raise GeneratorError(
            f"cannot write {error.filename or dest}: {error.strerror or error}."
        ) from None


def is_listing(name: str, text: str) -> bool:
    """Whether `text` is our listing for the file of this name. Any other in api/ is the user's."""
    return name.endswith(".txt") and f"\nrelease {name.removesuffix('.txt')}:" in f"\n{text}"


def _our_listing(dest: Path) -> set[Path]:
    # A fresh checkout has the listing but no manifest, so these are known by what they hold.
    paths = filter(Path.is_file, (dest / LISTING).glob("*.txt"))
    return {path for path in paths if is_listing(path.name, path.read_text("utf-8", "replace"))}


def _our_package(dest: Path) -> set[Path]:
    manifest = dest / MANIFEST
    lines = manifest.read_text("utf-8", "replace").splitlines() if manifest.is_file() else []
    if lines[:1] != [_MANIFEST_HEADING]:
        return set()
    # Going by what is there means that a damaged manifest cannot point outside the package.
    present = {path for folder in (PACKAGE, STUBS) for path in (dest / folder).rglob("*")}
    return {manifest} | ({dest / name for name in lines[1:]} & present)


def _refuse_to_overwrite(contents: Mapping[Path, bytes], ours: set[Path]) -> None:
    for path, data in contents.items():
        replaceable = path.is_file() and (path in ours or path.read_bytes() == data)
        if os.path.lexists(path) and not replaceable:
            raise _in_the_way(path)


def _in_the_way(path: Path) -> GeneratorError:
    return GeneratorError(
        f"{path} is in the way, and the generator did not write it. "
        "Move it, or choose another DEST."
    )


def _stage(contents: Mapping[Path, bytes], undo: ExitStack) -> None:
    """Writes each file beside its place, where a full or read-only disk can do no harm."""
    for path, data in contents.items():
        _make_folder(path.parent, undo)
        undo.callback(_discard, _staged(path))
        _staged(path).write_bytes(data)


def _swap_in(contents: Mapping[Path, bytes], ours: set[Path], dest: Path) -> None:
    for path in contents:
        _staged(path).replace(path)
    for path in ours:
        # Bytecode would outlive its source, and keep a dropped subpackage's folder importable.
        for bytecode in path.parent.glob(f"__pycache__/{path.stem}.*.pyc"):
            _discard(bytecode)
    for path in ours - contents.keys():
        _discard(path)
        _discard(path.parent / "__pycache__")
        for folder in path.relative_to(dest).parents[:-1]:
            _discard(dest / folder)


def _staged(path: Path) -> Path:
    return path.with_name(path.name + _STAGED)


def _make_folder(folder: Path, undo: ExitStack) -> None:
    if folder.is_dir():
        return
    if os.path.lexists(folder):
        raise _in_the_way(folder)
    _make_folder(folder.parent, undo)
    undo.callback(_discard, folder)
    folder.mkdir(exist_ok=True)


def _discard(path: Path) -> None:
    """Removes a file, or a folder if it is empty."""
    with suppress(OSError):
        path.rmdir() if path.is_dir() else path.unlink()


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Makes two runs into one folder take turns, where the file system can."""
    with ExitStack() as stack:
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):
                descriptor = os.open(folder, os.O_RDONLY)
                stack.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Ignores Ctrl-C for the moment in which stopping would leave half of each output."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                stack.callback(signal.signal, number, signal.signal(number, signal.SIG_IGN))
        yield
