"""The pages on `cudajit`'s own classes and functions, one a topic."""

from __future__ import annotations

import functools
import importlib
import inspect
from collections import defaultdict

import cudajit
from cudajit_bindings import LIBRARIES
from reference import operators, signatures
from reference.markup import Pages, directive, heading

_TOPICS = {
    "compile": "Compiling",
    "launch": "Kernels and launches",
    "arguments": "Strided arrays and tensor maps",
    "memory": "Memory",
    "stream": "Streams",
    "event": "Events",
    "graph": "Graphs",
    "module": "Modules",
    "device": "Devices",
    "context": "Contexts",
    "errors": "Errors and debugging",
    "bindings": "Bases of the generated types",
    "signatures": "Types in signatures",
}
_PAGES_OF_MANUAL = {
    "compile": "compiling files tuning cache",
    "launch": "launching",
    "arguments": "arguments",
    "memory": "memory interop",
    "stream": "streams",
    "event": "streams",
    "graph": "streams",
    "module": "devices",
    "device": "devices",
    "context": "devices",
    "errors": "debugging installing",
    "bindings": "bindings",
    "signatures": "bindings",
}
# For what no topic module offers, by its own name or that of the module that defines it.
_TOPIC_OF_MODULE = {
    "cudajit.Program": "compile",
    "cudajit._compiler": "compile",
    "cudajit._types.signature": "compile",
    "cudajit._types.dtypes": "memory",
    "cudajit.Stats": "errors",
    "cudajit.stats": "errors",
    "cudajit_bindings._runtime.errors": "errors",
    "cudajit_bindings._runtime.hook": "errors",
    "cudajit_bindings._runtime.handles": "bindings",
    "cudajit_bindings._runtime.options": "bindings",
    "cudajit_bindings._runtime.structs": "bindings",
}
# What a reader looks for on its page, and the alphabet would bury.
_FIRST = ["compile", "Program", "compile_many", "link", "Stream", "Event", "Error", "CudaError"]


def pages() -> Pages:
    entries: dict[str, list[str]] = defaultdict(list)
    for name, value in sorted(public().items(), key=_place):
        entries[_topic_of(name, value)].append(_entry(name, value))
    text = inspect.getdoc(cudajit.CURRENT_STREAM) or ""
    entries["stream"].append(directive("py:data", "CURRENT_STREAM", text, module="cudajit"))
    entries["signatures"] = [
        "These describe what functions take and return. They are not meant to be imported.",
        *signatures.entries(public().values()),
    ]
    for topic, title in _TOPICS.items():
        module = directive("automodule", f"cudajit.{topic}") if topic in _topic_modules() else ""
        manual = "; ".join(f":doc:`/{page}`" for page in _PAGES_OF_MANUAL[topic].split())
        opening = [heading(title, "="), module, f"In the manual: {manual}."]
        yield f"cudajit/{topic}", [*opening, *entries[topic]]
    contents = directive("toctree", "", "\n".join(_TOPICS), maxdepth="2")
    yield "cudajit/index", [heading("cudajit", "="), directive("automodule", "cudajit"), contents]


def _topic_modules() -> list[str]:
    return [name for name in _TOPICS if inspect.ismodule(getattr(cudajit, name, None))]


@functools.cache
def public() -> dict[str, object]:
    """Each public class and function once, under the shortest name that it has."""
    generated = {name for library in LIBRARIES for name in getattr(cudajit, library).__all__}
    found: dict[int, tuple[str, object]] = {}
    modules = ["cudajit", *(f"cudajit.{topic}" for topic in _topic_modules()), "cudajit_bindings"]
    for module in map(importlib.import_module, modules):
        for name in module.__all__:
            if name not in generated and callable(value := getattr(module, name, None)):
                found.setdefault(id(value), (f"{module.__name__}.{name}", value))
    return dict(found.values())


def _place(item: tuple[str, object]) -> tuple[int, bool]:
    name, value = item[0].removeprefix("cudajit."), item[1]
    return _FIRST.index(name) if name in _FIRST else len(_FIRST), not _is_exception(value)


def _is_exception(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, Exception)


def _topic_of(path: str, value: object) -> str:
    if _is_exception(value):
        return "errors"
    for topic in _topic_modules():
        if path.rpartition(".")[2] in getattr(cudajit, topic).__all__:
            return topic
    for home, topic in _TOPIC_OF_MODULE.items():
        if path == home or value.__module__.startswith(home):
            return topic
    raise LookupError(f"{path} is on no page of the reference: add it to _TOPIC_OF_MODULE")


def _entry(name: str, value: object) -> str:
    if not isinstance(value, type):
        return directive("autofunction", name)
    if issubclass(value, Exception):
        return directive("autoexception", name, members="", undoc_members="", show_inheritance="")
    operator = operators.entry(value)
    special = {} if operator else {"special_members": ", ".join(signatures.SPECIAL_METHODS)}
    return directive(
        "autoclass",
        name,
        operator,
        members="",
        undoc_members="",
        inherited_members="tuple, dict, str, int, Sequence, Mapping",
        **special,
    )
