"""Lay a request out as files in a scratch folder, since nvcc reads nothing from memory."""

from __future__ import annotations

import os
import re

from cudajit._compiler import source
from cudajit._compiler.options import OptionError, values
from cudajit._compiler.request import Request
from cudajit._compiler.with_nvcc import options

STEM = "cudajit-main"
"""Of the file that nvcc compiles, and so of the files that it makes."""

_QUOTED_INCLUDE = r'#\s*include\s*"([^"\n]+)"'


class Inputs:
    """The files of one run. `arguments` gives them to nvcc."""

    def __init__(self, request: Request, appendix: str, scratch: str) -> None:
        self._request, self._scratch = request, scratch
        beside = os.path.abspath(os.path.dirname(request.name))
        neighbours = {
            name: path
            for name in re.findall(_QUOTED_INCLUDE, request.source)
            if name not in request.headers and not os.path.isabs(name)
            if os.path.isfile(path := os.path.join(beside, name)) and '"' not in path
        }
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
        words += ["-idirafter", beside]  # for a neighbour that a macro names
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


def line_directive(name: str) -> str:
    """Return the line that makes messages and debug information use this name for what follows."""
    return '#line 1 "{}"\n'.format(re.sub(r'["\\]', r"\\\g<0>", name))


def _include(name: str) -> str:
    path = os.path.abspath(name) if os.path.isfile(name) else name
    return f"#include <{path}>\n" if '"' in path else f'#include "{path}"\n'


def _write(folder: str, name: str, text: str) -> str:
    path = os.path.join(folder, name)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "wb") as file:
        file.write(source.encode(text) + b"\n")
    return path
