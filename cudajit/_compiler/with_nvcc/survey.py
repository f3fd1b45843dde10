"""Learn what a compile with nvcc depends on, from a talkative run of its preprocessor."""

from __future__ import annotations

import codecs
import os
import re
import shutil
from collections.abc import Iterator

from cudajit._compiler import source
from cudajit._compiler.request import Request, Surroundings
from cudajit._compiler.with_nvcc import options

OPTIONS = ("--preprocess", "--verbose", "--compiler-options=-v,-dI")

_SEARCH_LIST = r"(?s)search starts here:\n(.*?)End of search list"
# A mark of the file that the next lines are from, or an #include with its macros expanded.
_EVENT = rb'(?m)^(?:# [0-9]+ "(.*)"( [12])?|#include(?:_next)? ([<"])(.*)[>"])'
_PROGRAMS = {
    "_HERE_": ("nvcc", "nvcc.profile", "ptxas"),
    "CICC_PATH": ("cicc",),
    "NVVMIR_LIBRARY_DIR": ("libdevice.10.bc",),
}


def read(request: Request, log: str, preprocessed: bytes, scratch: str) -> Surroundings | None:
    """Return None for a log of another shape, as an unusual host compiler would write."""
    settings = dict(re.findall(r"(?m)^#\$ (\w+)=(.*)", log))
    search_list = re.search(_SEARCH_LIST, log)
    preprocessor = re.search(r'(?m)^ "?(/.*?)"? (?:-E|-cc1) ', log)
    if not (search_list and preprocessor and "_HERE_" in settings):
        return None
    searched = re.findall(r"(?m)^ (.+)", search_list[1])
    searched += re.findall(r'ignoring nonexistent directory "(.*)"', log)
    own = [os.path.dirname(request.name), *options.folders(request.options)]
    for variable in "CPATH", "CPLUS_INCLUDE_PATH":
        own += filter(None, os.environ.get(variable, "").split(os.pathsep))
    own_places = {os.path.realpath(folder) for folder in own}

    programs = [preprocessor[1]]
    for variable, names in _PROGRAMS.items():
        programs += [os.path.join(settings[variable], it) for it in names if variable in settings]
    programs += filter(
        None, (shutil.which(it, path=settings.get("PATH")) for it in ("cicc", "ptxas"))
    )
    return Surroundings(
        own_dirs=tuple(own),
        system_dirs=tuple(
            _shortest(folder)
            for folder in searched
            if os.path.realpath(folder) not in own_places and not folder.startswith(scratch)
        ),
        programs=tuple(path for path in dict.fromkeys(programs) if os.path.exists(path)),
        searches=tuple(dict.fromkeys(_searches(preprocessed, request.name, scratch))),
    )


def _searches(preprocessed: bytes, name: str, scratch: str) -> Iterator[tuple[str, str | None]]:
    yield "cuda_runtime.h", ""  # which nvcc includes from its command line
    folders = [os.path.dirname(name)]  # of the files being read, the innermost last
    for escaped, step, bracket, included in re.findall(_EVENT, preprocessed):
        if step == b" 1":
            path = source.decode(codecs.escape_decode(escaped)[0])
            if path.startswith((scratch, "<")):
                folders.append(folders[0])
            else:
                folders.append(_shortest(os.path.dirname(path)))
                yield os.path.basename(path), folders[-1]
        elif step and len(folders) > 1:
            folders.pop()
        elif bracket:
            yield source.decode(included), folders[-1] if bracket == b'"' else None


def _shortest(folder: str) -> str:
    """nvcc writes ``bin/../include``, which gcc sometimes shortens."""
    short = os.path.normpath(folder)
    return (
        short if ".." in folder and os.path.realpath(short) == os.path.realpath(folder) else folder
    )
