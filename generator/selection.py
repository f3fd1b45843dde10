"""Which libraries to generate: the default ones, and those that LIBRARIES names."""

from __future__ import annotations

import ast
import os
import shlex
from collections.abc import Iterator
from pathlib import Path

from generator.errors import GeneratorError
from generator.library import FOLDER, Library, Origin, in_order, load_libraries, load_library

_OPTIONAL = FOLDER / "optional"
_FACADE = FOLDER.parents[1] / "cudajit"
_ALL = "all"


def optional_names() -> list[str]:
    return sorted(path.stem for path in _OPTIONAL.glob("*.toml"))


def select(request: str | None) -> tuple[Library, ...]:
    """``request`` has names and paths, as LIBRARIES does."""
    default = load_libraries()
    if not (words := list(_words(request or ""))):
        return default
    optional = {n: load_library(_OPTIONAL / f"{n}.toml", Origin.OPTIONAL) for n in optional_names()}
    named = {word.lower() for word in words if not _is_path(word)}
    if unknown := named - {_ALL, *optional, *(each.name for each in default)}:
        raise GeneratorError(
            f"unknown library {min(unknown)!r}. Name any of {', '.join(optional)}, or {_ALL}, or "
            "the path of a .toml file. A path with a space needs quotes of its own."
        )
    # A user's file may take the place of an optional one.
    chosen = {name: each for name, each in optional.items() if named & {name, _ALL}}
    for word in filter(_is_path, words):
        path = _locate(os.path.expanduser(word))
        library = load_library(path, Origin.USER)
        earlier = chosen.get(library.name)
        if earlier and earlier.origin is Origin.USER and earlier.path != path:
            raise GeneratorError(f"{earlier.path} and {path} would both be cudajit.{library.name}.")
        if library.name in _names_in_facade():
            raise GeneratorError(f"{path}: cudajit.{library.name} exists already. Rename the file.")
        chosen[library.name] = library
    return in_order([*default, *(chosen[name] for name in sorted(chosen))], optional.values())


def _words(request: str) -> Iterator[str]:
    reader = shlex.shlex(request, posix=True)
    # A backslash is part of a path on Windows.
    reader.whitespace_split, reader.escape, reader.commenters = True, "", ""
    reader.whitespace += ","
    try:
        yield from filter(None, reader)
    except ValueError:
        raise GeneratorError(f"a quote is not closed in the libraries: {request}") from None


def _is_path(word: str) -> bool:
    return word.lower().endswith(".toml")


def _locate(path: str) -> Path:
    """An installer builds in a folder of its own, but leaves PWD as the user's shell had it."""
    from_shell = os.path.join(os.environ.get("PWD", ""), path)
    return Path(os.path.abspath(path if os.path.exists(path) else from_shell))


def _names_in_facade() -> set[str]:
    """Read from its source, since importing it would take the bindings that are yet to be made."""
    tree = ast.parse((_FACADE / "__init__.py").read_text("utf-8"))
    imports = (node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom))
    offered = {alias.name for node in imports for alias in node.names}
    return offered | {path.stem for path in _FACADE.glob("*.py")}
