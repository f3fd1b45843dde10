"""The names in signatures that are no public class: an entry for each, or a link to Python's."""

from __future__ import annotations

import functools
import importlib
import inspect
import re
import sys
from collections.abc import Iterable, Iterator

from sphinx.application import Sphinx

from reference import source
from reference.markup import directive

SPECIAL_METHODS = ("__call__", "__getitem__")

_OWN_MODULES = ("cudajit.", "cudajit_bindings._runtime.")
_IN_GENERATED_SIGNATURES = {
    "arrays": ["DeviceArray"],
    "handles": ["Like"],
    "pointers": ["KernelParameters", "Memory", "Text", "TypedPointer"],
    "scalars": ["Scalar"],
}
# Python's own pages on these do not tell a caller what to pass.
_OF_TYPING = {
    "Any": "A value whose type the signature cannot tell, so the entry's text does.\n\n"
    "Mostly it is the value of an attribute or an option, and depends on which one that is. Pass "
    "the value itself, never a pointer to it: an ``int`` or a ``float`` for a C number, a member "
    "for an enum, a ``str`` for a string, and a handle or a struct as it is. A value that is "
    "returned has the same types.",
    "Self": "An object of the class that the entry belongs to.",
    "SupportsIndex": "An integer: Python's, NumPy's, or another object with ``__index__``.",
}
_STANDARD_MODULES = ("collections.abc", "typing", "concurrent.futures", "contextlib", "os", "uuid")


def entries(public: Iterable[object]) -> Iterator[str]:
    found = {name: _alias(name, text) for name, text in _OF_TYPING.items()}
    for name, (value, definition) in used_by(public).items():
        if definition:
            found[name] = _alias(name, definition.docstring, _shown(definition))
        else:
            text = inspect.getdoc(value) or ""
            found[name] = directive("py:class", name, text, module="cudajit")
    return (found[name] for name in sorted(found, key=lambda name: name.strip("_")))


def used_by(public: Iterable[object]) -> dict[str, tuple[object, source.Definition | None]]:
    """Our aliases, each with its definition, and our classes that are not public."""
    public = list(public)
    pending = [
        (importlib.import_module(f"cudajit_bindings._runtime.{module}").__name__, name)
        for module, names in _IN_GENERATED_SIGNATURES.items()
        for name in names
    ]
    pending += (use for value in public for use in _annotation_words(value))
    found: dict[str, tuple[object, source.Definition | None]] = {}
    while pending:
        module, name = pending.pop()
        value = vars(sys.modules[module]).get(name)
        if name in found or value is None:
            continue
        if home := _home_of_alias(name, value):
            found[name] = value, _aliases(home)[name]
            pending += ((home, word) for word in re.findall(r"\w+", _shown(_aliases(home)[name])))
        elif _is_own_class(value) and value not in public:
            found[name] = value, None
    return found


def tidy(
    app: Sphinx, what: str, name: str, value: object, options: object, *parts: str | None
) -> tuple[str | None, ...]:
    """Mends the parameters and the result that autodoc has spelt."""
    if what == "class" and (parts[0] or "").startswith("(_"):
        return "", None  # Its parameters are private, since only cudajit makes one.
    # Autodoc leaves its stand-in for an alias where that is a member of a union.
    return tuple(each and re.sub(r"TypeAliasForwardRef\('(\w+)'\)", r"\1", each) for each in parts)


@functools.cache
def standard_address(name: str) -> str | None:
    """Where Python's documentation has a class of its standard library."""
    home, _, name = name.rpartition(".")
    for module in _STANDARD_MODULES:
        is_home = not home or home.partition(".")[0] == module.partition(".")[0]
        if is_home and name[:1].isupper() and hasattr(importlib.import_module(module), name):
            return f"https://docs.python.org/3/library/{module}.html#{module}.{name}"
    return None


def _alias(name: str, text: str, meaning: str = "") -> str:
    return directive("py:type", name, text, module="cudajit", canonical=meaning)


def _shown(definition: source.Definition) -> str:
    """What an alias stands for, unless that is just anything, or has a type variable."""
    meaning = definition.alias_of or ""
    return "" if re.search(r"^(?:Any|object)$|\b_T\b", meaning) else meaning


def _is_own_class(value: object) -> bool:
    return isinstance(value, type) and value.__module__.startswith(_OWN_MODULES)


def _home_of_alias(name: str, value: object) -> str | None:
    for path, module in list(sys.modules.items()):
        has_it = path.startswith(_OWN_MODULES) and vars(module).get(name) is value
        if has_it and name in _aliases(path):
            return path
    return None


@functools.cache
def _aliases(module: str) -> dict[str, source.Definition]:
    if not str(getattr(sys.modules[module], "__file__", "")).endswith(".py"):
        return {}
    return {name: each for name, each in source.read(sys.modules[module]).items() if each.alias_of}


def _annotation_words(value: object) -> Iterator[tuple[str, str]]:
    """Each with the module in which it is to be looked up."""
    for name, annotation in getattr(value, "__annotations__", {}).items():
        if not name.startswith("_") and value.__module__ in sys.modules:
            yield from ((value.__module__, word) for word in re.findall(r"\w+", str(annotation)))
    if isinstance(value, type):
        for name, member in inspect.getmembers(value):
            if not name.startswith("_") or name in ("__init__", *SPECIAL_METHODS):
                yield from _annotation_words(getattr(member, "fget", member))
