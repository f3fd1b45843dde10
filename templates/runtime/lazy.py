"""Lets a package offer every name of its submodules, and import only those that are used."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .deferred import import_module


def flat_namespace(
    namespace: dict[str, Any], functions: Mapping[str, Sequence[str]]
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """A ``__getattr__`` and a ``__dir__`` for a library's package.

    ``functions`` has those of each group. Every other name is in ``types``.
    """
    package, modules = namespace["__name__"], ("_older", *namespace["GROUPS"])
    group_of = {name: group for group, names in functions.items() for name in names}

    def module(name: str) -> Any:
        return import_module(f".{name}", package)

    @functools.cache
    def type_names() -> frozenset[str]:
        return frozenset(module("types").__all__)

    def get(name: str) -> Any:
        if name == "lib":  # not stored, since `Library.use` changes it
            return namespace["_library"].lib
        if name == "ffi":
            value = namespace["_library"].ffi
        elif name == "__all__":
            value = [*group_of, *module("types").__all__]
        elif name in group_of:
            value = getattr(module(group_of[name]), name)
        elif name in modules or name == "_values":
            value = module(name)
        elif name in type_names():
            value = getattr(module("types"), name)
        elif reason := module("_index").SKIPPED.get(name):
            raise AttributeError(f"{name} was left out of {package}: {reason}", name=name)
        else:
            release = namespace["RELEASE"]
            origin = f" in the headers of CUDA {release}" if release else ""
            raise AttributeError(f"module {package!r} has no attribute {name!r}{origin}", name=name)
        namespace[name] = value
        return value

    def names() -> list[str]:
        """Without ``lib``, or ``help()`` would load the library."""
        return sorted({*namespace, *group_of, *type_names(), *modules, "ffi"})

    return get, names
