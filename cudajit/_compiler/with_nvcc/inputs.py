"""Lay a request out as files in a scratch folder, since nvcc reads nothing from memory."""

from __future__ import annotations

import os
import re

from cudajit._compiler import directives, source
from cudajit._compiler.options import OptionError, values
from cudajit._compiler.request import Request
from cudajit._compiler.with_nvcc import options

STEM = "cudajit-main"
"""Of the file that nvcc compiles, and so of the files that it makes."""


class Inputs:
    """The files of one run. `arguments` gives them to nvcc."""

    def __init__(self, request: Request, appendix: str, scratch: str) -> None:
        self._request, self._scratch = request, scratch
        if re.search(options.SHELL_CHARACTER, scratch):
            raise OptionError(f"nvcc would give the folder {scratch} to a shell: set TMPDIR")
        neighbours = neighbours_of(request)
        # Deep enough that no name with ".." leads out of the scratch folder.
        depth = max((name.count("..") for name in (*request.headers, *neighbours)), default=0)
        self._headers = os.path.join(scratch, "headers", *"_" * depth)
        self._sources = os.path.join(scratch, "source", *"_" * depth)

        os.makedirs(self._headers)
        for name, text in request.headers.items():
            if os.path.isabs(name):
                raise OptionError(f"with nvcc, a name in headers= must be relative: {name!r}")
            _write(self._headers, name, line_directive(name) + text)
        # gcc looks beside the source first, but the source is a copy. These lead back.
        for name, path in neighbours.items():
            _write(self._sources, name, f'#include "{path}"\n')
        first = "".join(map(_include, values(request.options, "--pre-include")))
        text = f"{first}{line_directive(request.name)}{request.source}{appendix}"
        self._main = _write(self._sources, f"{STEM}.cu", text)

        words = ["-I", self._headers, *options.for_the_preprocessor(request.options)]
        _, has_macro = directives.sought_beside(request.source)
        if has_macro and not _named_in_macros(request):
            # It could mean any neighbour. Unlike the above, this shows them to all headers.
            words += ["-iquote", self._headers, "-iquote", _folder_of(request)]
        escaped = (re.sub(r"""[\s'"\\]""", r"\\\g<0>", word) for word in words)
        flags = _write(scratch, "preprocessor-options", "\n".join(escaped))
        self.arguments = [f'--compiler-options="@{flags}"', self._main]

    def in_users_terms(self, log: str) -> str:
        """Take the scratch folder's names out of a log."""
        log = log.replace(self._main, self._request.name)
        log = log.replace(os.path.join(self._headers, ""), "")
        beside = os.path.join(os.path.dirname(self._request.name), "")
        log = re.sub(rf"(?m)^ +from {re.escape(self._sources)}.*\n", "", log)
        log = log.replace(os.path.join(self._sources, ""), beside)
        log = log.replace(os.path.join(self._scratch, f"{STEM}.ptx"), "ptx input")
        return log.replace(os.path.join(self._scratch, ""), "")


def neighbours_of(request: Request) -> dict[str, str]:
    """Return the full path of each header that the source includes from its own folder."""
    names, has_macro = directives.sought_beside(request.source)
    if has_macro:
        names += _named_in_macros(request)
    return {
        name: path
        for name in names
        if name not in request.headers and not os.path.isabs(name)
        if os.path.isfile(path := os.path.join(_folder_of(request), name)) and '"' not in path
    }


def _named_in_macros(request: Request) -> list[str]:
    """Return the files beside the source whose names stand, in quotes, in some macro's text."""
    macros = re.findall(r"#\s*define.*", request.source) + values(request.options, "--define-macro")
    names = (name for macro in macros for name in re.findall(r'"([^"]+)"', macro))
    return [name for name in names if os.path.isfile(os.path.join(_folder_of(request), name))]


def _folder_of(request: Request) -> str:
    return _full(os.path.dirname(request.name))


def _full(path: str) -> str:
    """Unlike `os.path.abspath`, this keeps each "..", which may follow a symbolic link."""
    return os.path.join(os.getcwd(), path)


def line_directive(name: str) -> str:
    """Return the line that makes messages and debug information use this name for what follows."""
    return '#line 1 "{}"\n'.format(re.sub(r'["\\]', r"\\\g<0>", name))


def _include(name: str) -> str:
    path = _full(name) if os.path.isfile(name) else name
    return f"#include <{path}>\n" if '"' in path else f'#include "{path}"\n'


def _write(folder: str, name: str, text: str) -> str:
    path = os.path.join(folder, name)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "wb") as file:
        file.write(source.encode(text) + b"\n")
    return path
