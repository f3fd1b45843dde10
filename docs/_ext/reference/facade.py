"""The pages on `cudajit`'s own classes and functions, one a topic."""

from __future__ import annotations

import importlib
import inspect
import re
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping

import cudajit
from cudajit_bindings import LIBRARIES
from reference import source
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
# For what no topic module offers, by the module that defines it.
_TOPIC_OF_MODULE = {
    "cudajit._compiler": "compile",
    "cudajit._types.signature": "compile",
    "cudajit._types.dtypes": "memory",
    "cudajit_bindings._runtime.handles": "bindings",
    "cudajit_bindings._runtime.options": "bindings",
    "cudajit_bindings._runtime.structs": "bindings",
}
_OWN_MODULES = ("cudajit.", "cudajit_bindings._runtime.")
_IN_GENERATED_SIGNATURES = ("Like", "Memory", "Text")
_IN_SOME_SIGNATURES = ("DeviceArray", "Scalar")
"""Their modules are imported only by the libraries that take device arrays."""


def pages() -> Pages:
    public = _public()
    entries: dict[str, list[str]] = defaultdict(list)
    for name, value in public.items():
        entries[_topic_of(name, value)].append(_entry(name, value))
    text = inspect.getdoc(cudajit.CURRENT_STREAM) or ""
    entries["stream"].append(directive("py:data", "CURRENT_STREAM", text, module="cudajit"))
    entries["signatures"] = [
        "These describe what functions take and return. They are not meant to be imported.",
        *_signature_types(public),
    ]
    for topic, title in _TOPICS.items():
        module = directive("automodule", f"cudajit.{topic}") if topic in _topic_modules() else ""
        yield f"cudajit/{topic}", [heading(title, "="), module, *entries[topic]]
    contents = directive("toctree", "", "\n".join(_TOPICS), maxdepth="2")
    yield "cudajit/index", [heading("cudajit", "="), directive("automodule", "cudajit"), contents]


def _topic_modules() -> list[str]:
    return [name for name in _TOPICS if inspect.ismodule(getattr(cudajit, name, None))]


def _public() -> dict[str, object]:
    """Each public class and function once, under the shortest name that it has."""
    generated = {name for library in LIBRARIES for name in getattr(cudajit, library).__all__}
    found: dict[int, tuple[str, object]] = {}
    modules = ["cudajit", *(f"cudajit.{topic}" for topic in _topic_modules()), "cudajit_bindings"]
    for module in map(importlib.import_module, modules):
        for name in module.__all__:
            if name not in generated and callable(value := getattr(module, name, None)):
                found.setdefault(id(value), (f"{module.__name__}.{name}", value))
    return dict(found.values())


def _topic_of(path: str, value: object) -> str:
    if isinstance(value, type) and issubclass(value, Exception):
        return "errors"
    for topic in _topic_modules():
        if path.rpartition(".")[2] in getattr(cudajit, topic).__all__:
            return topic
    topics = (
        topic for home, topic in _TOPIC_OF_MODULE.items() if value.__module__.startswith(home)
    )
    return next(topics, "errors")


def _entry(name: str, value: object) -> str:
    if not isinstance(value, type):
        return directive("autofunction", name)
    if issubclass(value, Exception):
        return directive("autoexception", name, members="", undoc_members="", show_inheritance="")
    return directive(
        "autoclass",
        name,
        members="",
        undoc_members="",
        inherited_members="tuple, dict, str, int, Sequence, Mapping",
        special_members="__call__, __getitem__",
    )


def _signature_types(public: Mapping[str, object]) -> Iterator[str]:
    """The aliases and classes that public signatures name, and that no other page shows."""
    aliases = {
        name: (path, definition)
        for path, module in sorted(sys.modules.items())
        if path.startswith(_OWN_MODULES) and str(getattr(module, "__file__", "")).endswith(".py")
        for name, definition in source.read(module).items()
        if definition.alias_of
    }
    pending = [(aliases[name][0], name) for name in _IN_GENERATED_SIGNATURES]
    pending += [(aliases[name][0], name) for name in _IN_SOME_SIGNATURES if name in aliases]
    pending += (use for value in public.values() for use in _annotation_words(value))
    entries: dict[str, str] = {}
    while pending:
        module, name = pending.pop()
        value = vars(sys.modules[module]).get(name)
        if name in entries or value is None or any(value is each for each in public.values()):
            continue
        if isinstance(value, type):
            if value.__module__.startswith(_OWN_MODULES):
                entries[name] = _entry(f"{value.__module__}.{name}", value)
        elif name in aliases:
            home, definition = aliases[name]
            options = {"module": "cudajit", "canonical": definition.alias_of or ""}
            entries[name] = directive("py:type", name, definition.docstring, **options)
            pending += ((home, word) for word in re.findall(r"\w+", options["canonical"]))
    return (entries[name] for name in sorted(entries, key=lambda name: name.strip("_")))


def _annotation_words(value: object) -> Iterator[tuple[str, str]]:
    """Each with the module in which it is to be looked up."""
    for name, annotation in getattr(value, "__annotations__", {}).items():
        if not name.startswith("_") and value.__module__ in sys.modules:
            yield from ((value.__module__, word) for word in re.findall(r"\w+", str(annotation)))
    if isinstance(value, type):
        for name, member in inspect.getmembers(value):
            if not name.startswith("_") or name in ("__init__", "__call__", "__getitem__"):
                yield from _annotation_words(getattr(member, "fget", member))
