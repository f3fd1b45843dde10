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

# With nvcc, a source has the names in these headers without including them. We copy only the
# definitions that it lacks, since it may have its own of the others.
_UNASKED = (
    "stdint.h",
    "stddef.h",
    "stdlib.h",
    "limits.h",
    "float.h",
    "math.h",
    "_infinity.h",
    "sys/types.h",
)
_DEFINITION = r"(?m)^(?:#define (\w+).*|typedef .* (\w+);)$"
_DEVICE_RUNTIME = """\
#define __CUDA_INCLUDE_COMPILER_INTERNAL_HEADERS__
#include <cuda_device_runtime_api.h>
#undef __CUDA_INCLUDE_COMPILER_INTERNAL_HEADERS__"""
# What else nvcc supplies unasked, by the complaint that shows that it is needed.
_REMEDIES = {
    r'identifier "cuda(GridDependency|TriggerProgrammatic)\w+" is undefined': _DEVICE_RUNTIME,
    r'overloaded function "(?!abs|is)[a-z0-9]+" .*\n.*declared implicitly': (
        "#include <_mixed_math.h>"
    ),
}
_HOMES_IN_STD = {
    r"u?int[0-9ptr]+_t": "cstdint",
    r"(size|ptrdiff)_t": "cstddef",
    r"(is|enable|remove|make)_\w+|(conditional|decay)(_t)?|(true|false)_type": "type_traits",
    r"numeric_limits": "limits",
    r"min|max": "algorithm",
    r"pair|swap|declval": "utility",
}


def completed(request: Request) -> Request:
    """Add the stand-ins if the source is sure to include a header that only we have."""
    own = os.path.dirname(request.name), *values(request.options, "--include-path")
    for name in filter(_exists, scan.sure_includes(request.source)):
        paths = (os.path.join(folder, name) for folder in (*own, *request.toolkit_dirs))
        if name not in request.headers and not any(os.access(path, os.F_OK) for path in paths):
            return _with_folder(request)
    return request


def amended(request: Request, log: str) -> Request | None:
    """Add what the log shows the source to lack. Returns None if we have nothing to add."""
    prelude = request.headers.get(_PRELUDE, "#include <_bits.h>\n")
    lines = [f"{line}\n" for line in _prelude_lines(log) if f"{line}\n" not in prelude]
    if FOLDER not in request.toolkit_dirs and (lines or _lacks_a_header(request, log)):
        request = _with_folder(request)
    elif not lines:
        return None
    if lines:
        first = () if _PRELUDE in request.headers else (Option("--pre-include", _PRELUDE),)
        request = request._replace(
            headers={**request.headers, _PRELUDE: prelude + "".join(lines)},
            options=(*first, *request.options),
        )
    return request


def _with_folder(request: Request) -> Request:
    """Ours come before NVIDIA's folders, even those that the user names: some replace a header."""
    named = [it for it in request.options if _names_nvidias_folder(it)]
    return request._replace(
        options=tuple(option for option in request.options if option not in named),
        toolkit_dirs=(FOLDER, *values(named, "--include-path"), *request.toolkit_dirs),
    )


def _names_nvidias_folder(option: Option) -> bool:
    return option.name == "--include-path" and any(
        os.access(os.path.join(option.value or "", witness), os.F_OK)
        for witness in ("cuda_runtime_api.h", "cub/config.cuh")
    )


def _lacks_a_header(request: Request, log: str) -> bool:
    names = re.findall(r'open source file "([^"]+)"', log)
    named = values(filter(_names_nvidias_folder, request.options), "--include-path")
    for folder in (*named, *request.toolkit_dirs):  # a header for the host, such as cub/cub.cuh
        names += re.findall(rf"(?m)^{re.escape(folder)}[/\\]*(.+?)\([0-9]+\): [a-z ]*error", log)
    return any(map(_exists, names))


def _exists(name: str) -> bool:
    return name.replace("\\", "/") in _names()


def _prelude_lines(log: str) -> list[str]:
    undefined = re.findall(r'identifier "(\w+)" is undefined|scope has no "(\w+)"', log)
    lines = [_definitions().get("".join(name)) for name in undefined]
    lines += [text for complaint, text in _REMEDIES.items() if re.search(complaint, log)]
    members = re.findall(r'namespace "std" has no member (?:\w+ )?"(\w+)"', log)
    lines += [f"#include <{home}>" for home in map(_home_in_std, members) if home]
    return [*dict.fromkeys(filter(None, lines))]


def _home_in_std(name: str) -> str | None:
    for pattern, home in _HOMES_IN_STD.items():
        if re.fullmatch(pattern, name):
            return home
    # Our cmath lists sqrt, and through a macro also gives sqrtf.
    listed = re.findall(r"(?:using ::|__CUDAJIT_USE\()(\w+)", _text("cmath"))
    return "cmath" if name in listed or name.removesuffix("f") in listed else None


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
