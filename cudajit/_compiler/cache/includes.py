"""List every file that a compile could read, and tell later whether any has changed.

NVRTC does not say what it read, and neither compiler says where it looked. So we follow every
#include, whatever #if it stands under, to every place where it could lead, and note the empty
places too: a new file there would matter.
"""

from __future__ import annotations

import os
import re
import stat
import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from cudajit._compiler import directives, source
from cudajit._compiler.cache.digests import sha256
from cudajit._compiler.options import values
from cudajit._compiler.request import Request, Surroundings

_CLOCK_OR_TRIGRAPH = re.compile(rb"__(?:DATE|TIME|TIMESTAMP)__|\?\?[=/]")
# Thrust includes through macros. They name a back end in one tree, or what it has just looked for.
_THRUST_MACRO = re.compile(rb"__THRUST_|THRUST_MR_STD_MR_HEADER")

# File times are coarse, so a file this new could change again and keep the same ones.
_SETTLING_NS = 2 * 10**9
_MAX_FILES = 20_000  # a loop of symbolic links gives a file endless names


class Snapshot(NamedTuple):
    """The state of the files that one compile could read.

    A digest is a hash of files' contents. A stamp is a hash of their inodes, sizes and times.
    """

    absent: list[str]
    own: list[str]
    own_digest: str
    toolkit: list[str]
    toolkit_digest: str
    toolkit_stamp: str  # while this holds, we need not read NVIDIA's many headers again
    programs: Sequence[str] = ()
    programs_stamp: str = ""  # the first release stored none
    folders: Sequence[str] = ()  # those with a header's name, which compilers pass over

    def holds(self) -> bool:
        """Say whether a compile would find the same content in the same places."""
        try:
            return (
                not any(os.access(path, os.F_OK) for path in self.absent)
                and all(map(os.path.isdir, self.folders))
                and _stamp(map(os.stat, self.programs)) == (self.programs_stamp or _stamp(()))
                and _digest(map(source.read, self.own)) == self.own_digest
                and (
                    _stamp(map(os.stat, self.toolkit)) == self.toolkit_stamp
                    or _digest(map(source.read, self.toolkit)) == self.toolkit_digest
                )
            )
        except OSError:
            return False


class _File(NamedTuple):
    status: os.stat_result
    content: bytes


class Includes:
    """What a request includes, directly or not. Made before the compile starts."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._started = time.time_ns()
        around = request.compiler.surroundings(request)
        self._is_complete = around is not None
        self._around = around = around or Surroundings((), ())
        self._programs_stamp = _stamp(map(os.stat, around.programs))
        self._search_path = [*around.own_dirs, *around.system_dirs]
        self._toolkit_prefixes = tuple(os.path.join(path, "") for path in around.system_dirs)
        self._has_thrust_systems = False
        self._absent: set[str] = set()
        self._folders: set[str] = set()
        self._files: dict[str, _File] = {}
        self._searched: set[tuple[str, str | None]] = set()
        self._scanned: set[tuple[str, int]] = set()
        self._pending = [(request.name, source.encode(request.source))]
        for name, text in request.headers.items():
            self._pending.append((name, source.encode(text)))
        for macro in values(request.options, "--define-macro"):
            self._pending.append((request.name, source.encode(macro)))
        for name in values(request.options, "--pre-include"):
            self._search(name, beside="")
        for name, beside in around.searches:
            self._search(name, beside)
        while self._pending:
            self._scan(*self._pending.pop())

    def own_texts(self) -> list[str]:
        """Return the text of each header that is not NVIDIA's."""
        own = (file for path, file in self._files.items() if not self._in_toolkit(path))
        texts = [file.content.decode(errors="replace") for file in own]
        return [*self._request.headers.values(), *texts]

    def snapshot(self) -> Snapshot | None:
        """Call after the compile. Returns None unless we are sure of what it could have read."""
        before = [file.status for file in self._files.values()]
        try:
            if not self._is_complete or _stamp(map(os.stat, self._files)) != _stamp(before):
                return None
        except OSError:
            return None
        own = [path for path in self._files if not self._in_toolkit(path)]
        toolkit = [path for path in self._files if self._in_toolkit(path)]
        statuses = [self._files[path].status for path in toolkit]
        settled = all(status.st_ctime_ns < self._started - _SETTLING_NS for status in statuses)
        snapshot = Snapshot(
            absent=sorted(self._absent),
            own=own,
            own_digest=_digest(self._files[path].content for path in own),
            toolkit=toolkit,
            toolkit_digest=_digest(self._files[path].content for path in toolkit),
            toolkit_stamp=_stamp(statuses) if settled else "",
            programs=self._around.programs,
            programs_stamp=self._programs_stamp,
            folders=sorted(self._folders),
        )
        return snapshot if snapshot.holds() else None

    def _in_toolkit(self, path: str) -> bool:
        return path.startswith(self._toolkit_prefixes)

    def _scan(self, path: str, text: bytes) -> None:
        text = directives.spliced(text)
        is_own = not self._in_toolkit(path)
        if is_own and _CLOCK_OR_TRIGRAPH.search(text):
            self._is_complete = False
        # What the compiler has told is whole, unless the user has edited a file since.
        is_told = bool(self._around.searches)
        for match in directives.includes(text) if is_own or not is_told else ():
            if match["macro"] is None:
                self._follow(match, path)
            elif is_told:
                continue
            elif not is_own and _THRUST_MACRO.match(match["macro"]):
                self._search_thrust_systems()
            elif directives.starts_its_line(match):
                self._is_complete = False
        for match in directives.queries(text):
            if match["macro"] is None:
                self._follow(match, path)
            if is_own and not _is_plain_query(match):
                self._is_complete = False

    def _follow(self, match: re.Match[bytes], includer: str) -> None:
        name = os.fsdecode(match["quoted"] or match["angled"] or b"")
        self._search(name, os.path.dirname(includer) if match["quoted"] else None)

    def _search_thrust_systems(self) -> None:
        if not self._has_thrust_systems:
            self._has_thrust_systems = True
            for root in self._around.system_dirs:
                for name in _names_below(root, "thrust/system"):
                    self._search(name)

    def _search(self, name: str, beside: str | None = None) -> None:
        """Look for a header beside its includer and on the whole search path."""
        if (name, beside) in self._searched:
            return
        self._searched.add((name, beside))
        for folder in self._search_path if beside is None else [beside, *self._search_path]:
            self._visit(path := os.path.join(folder, name))
            if "." not in os.path.basename(name):
                self._visit(f"{path}.stdh")  # NVRTC tries this suffix on a name that has none

    def _visit(self, path: str) -> None:
        """Note what is at a path."""
        if path in self._files:
            return
        if not os.access(path, os.F_OK):
            # One missing folder stands for everything below it.
            while (parent := os.path.dirname(path)) and not os.access(parent, os.F_OK):
                path = parent
            self._absent.add(path)
            return
        try:
            status = os.stat(path)
            if stat.S_ISDIR(status.st_mode):
                self._folders.add(path)
                return
            if not stat.S_ISREG(status.st_mode) or len(self._files) > _MAX_FILES:
                self._is_complete = False
                return
            self._files[path] = _File(status, source.read(path))
        except OSError:
            self._is_complete = False
            return
        # Headers that include each other through ".." have ever longer paths.
        identity = os.path.normpath(path), status.st_ino
        if identity not in self._scanned:
            self._scanned.add(identity)
            self._pending.append((path, self._files[path].content))


def _names_below(root: str, tree: str) -> list[str]:
    top = os.path.join(root, tree)
    walk = os.walk(top) if os.access(top, os.R_OK) else ()
    return [
        os.path.relpath(f"{folder}/{name}", root) for folder, _, names in walk for name in names
    ]


def _is_plain_query(match: re.Match[bytes]) -> bool:
    """Say whether we can tell from a ``__has_include`` where it looks."""
    before = directives.line_before(match)
    if match["macro"] is None:  # in a macro, a quoted name is looked for beside whoever uses it
        return match["quoted"] is None or b"define" not in before
    # After `#define MY_HAS_INCLUDE(x) __has_include(x)`, we know the macro's uses by its name.
    line = before + match.string[match.start() : match.end("macro") + 1]
    return bool(re.search(rb"define\s+\w*(has_include|HAS_INCLUDE)\(%b\)" % match["macro"], line))


def _digest(contents: Iterable[bytes]) -> str:
    return sha256(b"".join(len(each).to_bytes(8) + each for each in contents)).hex()


def _stamp(statuses: Iterable[os.stat_result]) -> str:
    # A program can set a file's modification time, but not its change time.
    facts = [(each.st_ino, each.st_size, each.st_mtime_ns, each.st_ctime_ns) for each in statuses]
    return _digest([repr(facts).encode()])
