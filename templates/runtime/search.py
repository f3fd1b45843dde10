"""Finds and opens a shared library."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from .errors import LibraryNotFoundError


class Search(NamedTuple):
    variable: str
    """An environment variable whose path wins over any search."""
    install: str
    """A sentence on how to get the library."""
    linux: Sequence[str] = ()
    windows: Sequence[str] = ()
    wheel: str | None = None
    """A pattern for the file in a folder of `sys.path`. cuda-pathfinder would find that too, but
    prefers any release that another package has loaded already."""
    pathfinder: str | None = None
    """The library's name in cuda-pathfinder, which is asked after the files above."""
    stub_probe: str | None = None
    """A function with one ``int *`` that returns ``stub_status`` in a stub for linking."""
    stub_status: int = 0

    def open(
        self,
        ffi: Any,
        title: str,
        path: str | None = None,
        *,
        objection: Callable[[Any], str | None] = lambda library: None,
    ) -> tuple[Any, str]:
        """``objection`` says why a library will not do."""
        if chosen := path or os.environ.get(self.variable):
            try:
                library = ffi.dlopen(chosen)
                if not path and (reason := objection(library)):
                    raise OSError(reason)
                return library, chosen
            except OSError as error:
                origin = "" if path else f", which {self.variable} names"
                raise LibraryNotFoundError(
                    f"cannot load {title} from {chosen}{origin}: {_reason(error)}"
                ) from None
        tried: list[str] = []
        for candidate in self._candidates(tried):
            try:
                library = ffi.dlopen(candidate)
            except OSError as error:
                tried.append(f"{candidate}: {_reason(error)}")
                continue
            if self._is_stub(ffi, library):
                tried.append(
                    f"{_loaded_from(candidate)}: the toolkit's stub, which is only for linking"
                )
                ffi.dlclose(library)
            elif reason := objection(library):
                tried.append(f"{_loaded_from(candidate)}: {reason}")
            else:
                return library, _loaded_from(candidate)
        attempts = "".join(f"\n  {attempt}" for attempt in tried)
        raise LibraryNotFoundError(
            f"cannot find {title}. Tried:{attempts}\n"
            f"{self.install} To use a particular file, set {self.variable} to its path."
        )

    def _candidates(self, tried: list[str]) -> Iterator[str]:
        for name in self.windows if sys.platform == "win32" else self.linux:
            if not os.path.isabs(name) or os.path.exists(name):
                yield name
            else:
                tried.append(f"{name}: no such file")
        for folder in sys.path if self.wheel else ():
            yield from sorted(_matches(folder, self.wheel or ""), reverse=True)
        if self.pathfinder:
            try:
                from cuda.pathfinder import load_nvidia_dynamic_lib

                found = load_nvidia_dynamic_lib(self.pathfinder).abs_path
            except (ImportError, OSError, RuntimeError, ValueError) as error:
                summary = str(error).partition("\n")[0]
                tried.append(f"wheels, conda and toolkits, through cuda-pathfinder: {summary}")
            else:
                yield from filter(None, [found])

    def _is_stub(self, ffi: Any, library: Any) -> bool:
        probe = find(ffi, library, self.stub_probe)
        return probe is not None and probe(ffi.new("int *")) == self.stub_status


def find(ffi: Any, library: Any, symbol: str | None) -> Any:
    """A function, or None if either the declarations or the library lack it."""
    try:
        return getattr(library, symbol) if symbol else None
    except (AttributeError, ffi.error):
        return None


def _matches(folder: str, pattern: str) -> list[str]:
    import glob  # here, since the driver and most other libraries are found without it

    # Only a match is made absolute, since the working folder may have been deleted.
    return list(map(os.path.abspath, glob.glob(os.path.join(glob.escape(folder), pattern))))


def _reason(error: OSError) -> str:
    return str(error).partition("': ")[2] or str(error)


def _loaded_from(name: str) -> str:
    """The file that the system's loader took for a bare name, where it can be told."""
    if os.path.isabs(name) or not os.path.exists("/proc/self/maps"):
        return name
    stem = name.partition(".so")[0] + ".so"
    with open("/proc/self/maps", encoding="utf-8", errors="surrogateescape") as maps:
        paths = {line[line.find("/") :].rstrip("\n") for line in maps if f"/{stem}" in line}
    return paths.pop() if len(paths) == 1 else name
