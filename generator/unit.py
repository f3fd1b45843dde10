"""The files that make up one library's declarations, and how one includes another."""

from __future__ import annotations

import bisect
import functools
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

_HEADERS = Path(__file__).parent.parent / "headers"
_INCLUDE = re.compile(r"""^[ \t]*#[ \t]*include[ \t]*["<]([^">\n]+)[">]""", re.MULTILINE)


@functools.cache
def stand_ins() -> dict[str, str]:
    """Our own small versions of headers that depend on the machine, or are nearly all C++."""
    return _files("libc") | _files("graphics") | _files("cuda")


@functools.cache
def _files(folder: str) -> dict[str, str]:
    paths = (_HEADERS / folder).rglob("*.h")
    return {
        path.relative_to(_HEADERS / folder).as_posix(): path.read_text("utf-8") for path in paths
    }


def candidates(written: str, includer: str) -> Iterator[str]:
    """The files that an ``#include`` may mean: beside the includer, or in the include folder."""
    for folder in dict.fromkeys([posixpath.dirname(includer), ""]):
        name = posixpath.normpath(posixpath.join(folder, written))
        if not name.startswith(("/", "../")):
            yield name


def with_includes(names: Iterable[str], read: Callable[[str], str | None]) -> dict[str, str]:
    """The text of these files and of all that they may include. ``read`` gives None if absent."""
    texts: dict[str, str] = {}
    pending = list(names)
    seen = set(pending)
    for name in pending:
        if (text := read(name)) is not None:
            texts[name] = text
            written = (each for each in _INCLUDE.findall(text) if each not in stand_ins())
            new = {each for include in written for each in candidates(include, name)} - seen
            seen |= new
            pending += sorted(new)
    return texts


class Unit:
    """Numbers lines on from one file to the next, so that one integer places a declaration.

    The library's ``own`` files come first. Any other gets its numbers when it is first included.
    """

    def __init__(self, texts: Mapping[str, str], own: Sequence[str]) -> None:
        self.texts = {**_files("fallback"), **texts, **stand_ins()}
        self.own = tuple(own)
        self._offsets: dict[str, int] = {}
        self._lines = 0
        for name in own:
            self.offset_of(name)
        self._own_lines = self._lines
        self.text = "\n".join(self.texts[name] for name in own)
        """The own files, end to end."""

    def offset_of(self, name: str) -> int:
        if name not in self._offsets:
            self._offsets[name] = self._lines
            self._lines += self.texts[name].count("\n") + 1
        return self._offsets[name]

    def is_own(self, line: int) -> bool:
        return line <= self._own_lines

    def place(self, line: int) -> tuple[str, int]:
        """The file, and the line in it."""
        index = max(bisect.bisect_left(list(self._offsets.values()), line) - 1, 0)
        name = list(self._offsets)[index]
        return name, line - self._offsets[name]

    def where(self, line: int) -> str:
        return "{}:{}".format(*self.place(line))
