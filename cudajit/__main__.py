"""``python -m cudajit``: say what was found and where, what is missing, and what each GPU has."""

from __future__ import annotations

import argparse
import json
import os
import platform
import sys
from collections.abc import Callable, Iterator
from typing import Any

import cudajit
from cudajit._bindings import library_of
from cudajit._compiler import headers, tools
from cudajit._compiler.cache import entries
from cudajit._launch import native
from cudajit._reexport import package
from cudajit_bindings import LIBRARIES

_Facts = dict[str, Any]

_FORMAT = 1  # of the JSON; keys may be added without a change
# These are reported even if the bindings lack them.
_USUAL = ("driver", "NVRTC", "nvJitLink", "nvFatbin", "runtime", "NVML", "NVVM", "cuFile")
_LIBRARIES = {name.lower(): name for name in _USUAL}
_LIBRARIES |= {name: name for name in LIBRARIES if name not in _LIBRARIES}
_TOOLS = {"nvcc": "compiler='nvcc'", "nvdisasm": "Program.sass"}


def _attempt(facts: _Facts, fill: Callable[[_Facts], None]) -> _Facts:
    """Fill in what can be had, and the error that stopped the rest."""
    facts["error"] = None
    try:
        fill(facts)
    except (cudajit.Error, OSError, ValueError) as error:
        facts["error"] = "\n".join([str(error), *getattr(error, "__notes__", ())])
    return facts


def _library(name: str) -> _Facts:
    def fill(facts: _Facts) -> None:
        library = package(name)
        facts["bindings"] = library.RELEASE
        facts["path"] = library_of(library).path
        if version := library_of(library).version():  # nvJitLink did not tell before 12.3
            key = "own_version" if library_of(library).version_is_own else "version"
            facts[key] = "{}.{}".format(*version)
        if name == "driver":
            cudajit.Device.count()  # a driver that loads may still be unable to start
        if name == "nvrtc":
            facts["architectures"] = [f"sm_{n}" for n in library.nvrtcGetSupportedArchs()]
            # It loads a second library only when it compiles.
            cudajit.compile("", arch=facts["architectures"][-1], target="ptx", cache=False)

    return _attempt({"path": None, "version": None, "bindings": None}, fill)


def _headers(facts: _Facts) -> None:
    try:
        facts.update(headers.find()._asdict())
    except cudajit.LibraryNotFoundError:
        raise cudajit.Error("not searched for, since they must match NVRTC") from None


def _tool(name: str) -> _Facts:
    return _attempt({"path": None}, lambda facts: facts.update(path=tools.find(name)))


def _cache(facts: _Facts) -> None:
    facts["folder"] = folder = entries.folder()
    facts["error"] = folder and entries.why_unused(folder)


def _device(facts: _Facts) -> None:
    device = cudajit.Device(facts["ordinal"])
    facts["name"], facts["uuid"] = device.name, str(device.uuid)
    facts["compute_capability"] = "{}.{}".format(*device.compute_capability)
    facts["total_memory"] = device.total_memory
    facts["peers"] = [
        it.handle for it in device.all() if it != device and device.can_access_peer(it)
    ]
    facts["attributes"] = device.attributes()
    # The rest needs a context, which a busy or exclusive device may refuse.
    facts["free_memory"] = device.memory_info().free
    facts["limits"] = device.primary_context().limits()


def _gather() -> _Facts:
    libraries = {name: _library(name) for name in _LIBRARIES}
    count = 0 if libraries["driver"]["error"] else cudajit.Device.count()
    return {
        "format": _FORMAT,
        "cudajit": cudajit.__version__,
        "python": platform.python_version(),
        "platform": platform.platform(),
        "speedups": {"in_use": native.extension is not None, "description": native.description},
        **libraries,
        "headers": _attempt({"include_dirs": [], "missing": {}, "skipped": {}}, _headers),
        **{name: _tool(name) for name in _TOOLS},
        "cache": _attempt({"folder": None}, _cache),
        "devices": [_attempt({"ordinal": ordinal}, _device) for ordinal in range(count)],
    }


def _entry(title: str, lines: list[str], error: str | None = None) -> Iterator[str]:
    for index, line in enumerate([*lines, *(error or "").splitlines()]):
        yield f"{'' if index else title:<10} {line}"


def _describe(facts: _Facts) -> Iterator[str]:
    yield f"cudajit {facts['cudajit']}, Python {facts['python']}, {facts['platform']}\n"
    for name, title in _LIBRARIES.items():
        library = facts[name]
        state = f"CUDA {library['version']}" if library["version"] else "found"
        state = f"version {library['own_version']}" if "own_version" in library else state
        lines = [f"{state} at {library['path']}" if library["path"] else "not found"]
        lines[0] += f" (bindings for {library['bindings']})" if library["bindings"] else ""
        lines += [" ".join(library["architectures"])] if "architectures" in library else []
        yield from _entry(title, lines, library["error"])
    headers = facts["headers"]
    lines = [
        *headers["include_dirs"],
        *(f"for {brings}, install {package}" for package, brings in headers["missing"].items()),
        *(f"passed over {at}, which is CUDA {it}" for at, it in headers["skipped"].items()),
    ]
    yield from _entry("headers", lines, headers["error"])
    for name, use in _TOOLS.items():
        lacking = f"not found; for {use}, install cudajit[nvcc]"
        if os.environ.get(tools.variable_for(name)):  # then installing would not help
            lacking = facts[name]["error"]
        yield from _entry(name, [facts[name]["path"] or lacking])
    yield from _entry("cache", [facts["cache"]["folder"] or "off"], facts["cache"]["error"])
    yield from _entry("calls", [facts["speedups"]["description"]])
    if not facts["devices"]:
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        reason = "" if visible is None else f" (CUDA_VISIBLE_DEVICES is {visible!r})"
        yield from _entry("devices", [f"none{reason}"])
    for device in facts["devices"]:
        yield ""
        yield from _entry(f"device {device['ordinal']}", list(_summary(device)), device["error"])
        for section in ("limits", "attributes"):
            rows = [f"{name:<56} {value}" for name, value in device.get(section, {}).items()]
            yield from _entry(section, rows)


def _summary(device: _Facts) -> Iterator[str]:
    if "total_memory" in device:
        yield f"{device['name']}, compute capability {device['compute_capability']}"
        yield f"GPU-{device['uuid']}"
        free = f", {device['free_memory'] >> 20} MiB free" if "free_memory" in device else ""
        yield f"{device['total_memory'] >> 20} MiB of memory{free}"
    if device.get("peers"):
        yield f"peers: {', '.join(map(str, device['peers']))}"


def _main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m cudajit",
        description="Say which CUDA libraries, headers and GPUs were found, and what is missing.",
    )
    parser.add_argument("--json", action="store_true", help="print the same facts as JSON")
    parser.add_argument("--version", action="version", version=f"cudajit {cudajit.__version__}")
    as_json, facts = parser.parse_args().json, _gather()
    text = json.dumps(facts, indent=2) if as_json else "\n".join(_describe(facts))
    try:
        # A path need not be valid in the terminal's encoding.
        sys.stdout.buffer.write(f"{text}\n".encode(sys.stdout.encoding, "backslashreplace"))
        sys.stdout.flush()
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


if __name__ == "__main__":
    _main()
