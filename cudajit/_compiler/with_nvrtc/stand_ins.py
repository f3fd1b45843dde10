"""Give a source the standard headers and names that nvcc would have found on the host.

Only a source that cannot compile without them gets any, so no other can tell that they exist.
"""

from __future__ import annotations

import functools
import os
import re

from cudajit._compiler.options import Option, values
from cudajit._compiler.request import Request
from cudajit._compiler.signatures import scan

FOLDER = os.path.join(os.path.dirname(os.path.abspath(__file__)), "include")
_PRELUDE = "<cudajit prelude>"

# nvcc supplies the names in these unasked. Each is defined alone, since a source may have its own
# definitions of the others.
_UNASKED = ("stdint.h", "stddef.h", "limits.h", "float.h", "math.h", "_infinity.h", "sys/types.h")
_DEFINITION = r"(?m)^(?:#define (\w+).*|typedef .* (\w+);)$"
_DEVICE_RUNTIME = """\
#define __CUDA_INCLUDE_COMPILER_INTERNAL_HEADERS__
#include <cuda_device_runtime_api.h>
#undef __CUDA_INCLUDE_COMPILER_INTERNAL_HEADERS__"""
# What else nvcc supplies unasked, by the complaint that shows that it is needed.
_REMEDIES = {
    r'identifier "cuda(GridDependency|TriggerProgrammatic)\w+" is undefined': _DEVICE_RUNTIME,
    r'overloaded function "(?!abs|min|max|is)[a-z0-9]+" .*\n.*declared implicitly': (
        "#include <_mixed_math.h>"
    ),
}
_HOMES_IN_STD = {
    r"u?int[0-9ptr]+_t": "cstdint",
    r"(size|ptrdiff)_t": "cstddef",
    r"(is|enable|remove|make)_\w+|(conditional|decay)(_t)?|(true|false)_type": "type_traits",
    r"min|max": "algorithm",
    r"pair|swap|declval": "utility",
}


def supplied(request: Request, log: str) -> Request | None:
    """Return the request with what the log shows it to lack, or None if we have nothing to add."""
    prelude = request.headers.get(_PRELUDE, "")
    lines = [f"{line}\n" for line in _prelude_lines(log) if f"{line}\n" not in prelude]
    has_folder = FOLDER in request.toolkit_dirs
    if not lines and (has_folder or not _lacks_a_header(request, log)):
        return None
    if not has_folder:  # before NVIDIA's folders, since some stand for headers that are there
        request = request._replace(toolkit_dirs=(FOLDER, *request.toolkit_dirs))
    if lines:
        first = () if prelude else (Option("--pre-include", _PRELUDE),)
        request = request._replace(
            headers={**request.headers, _PRELUDE: prelude + "".join(lines)},
            options=(*first, *request.options),
        )
    return request


def _lacks_a_header(request: Request, log: str) -> bool:
    if not log:
        return any(_is_only_ours(name, request) for name in scan.sure_includes(request.source))
    names = re.findall(r'open source file "([^"]+)"', log)
    for folder in request.toolkit_dirs:  # a header for the host, such as cub/cub.cuh
        names += re.findall(rf"(?m)^{re.escape(folder)}[/\\](.+?)\([0-9]+\): [a-z ]*error", log)
    return any(map(_exists, names))


def _is_only_ours(name: str, request: Request) -> bool:
    folders = os.path.dirname(request.name), *values(request.options, "--include-path")
    return (
        _exists(name)
        and name not in request.headers
        and not any(
            os.access(os.path.join(folder, name), os.F_OK)
            for folder in (*folders, *request.toolkit_dirs)
        )
    )


def _exists(name: str) -> bool:
    return name.replace("\\", "/") in _names()


def _prelude_lines(log: str) -> list[str]:
    if not log:
        return []
    undefined = re.findall(r'identifier "(\w+)" is undefined|scope has no "(\w+)"', log)
    lines = [_definitions().get("".join(name)) for name in undefined]
    lines += [text for complaint, text in _REMEDIES.items() if re.search(complaint, log)]
    for name in re.findall(r'namespace "std" has no member (?:\w+ )?"(\w+)"', log):
        homes = (home for pattern, home in _HOMES_IN_STD.items() if re.fullmatch(pattern, name))
        is_math = re.search(rf"\({name.removesuffix('f')}f?\)|::{name};", _text("cmath"))
        if home := next(homes, is_math and "cmath"):
            lines.append(f"#include <{home}>")
    return [*dict.fromkeys(filter(None, lines))]


@functools.cache
def _definitions() -> dict[str, str]:
    matches = (match for name in _UNASKED for match in re.finditer(_DEFINITION, _text(name)))
    return {match[1] or match[2]: match[0] for match in matches}


@functools.cache
def _names() -> frozenset[str]:
    return frozenset(
        os.path.relpath(os.path.join(folder, name), FOLDER).replace("\\", "/")
        for folder, _, names in os.walk(FOLDER)
        for name in names
    )


def _text(name: str) -> str:
    with open(os.path.join(FOLDER, name), encoding="ascii") as file:
        return file.read()
