"""Lets a module of the façade offer generated names, whatever release they come from."""

from __future__ import annotations

import importlib
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

import cudajit_bindings


def reexport(namespace: dict[str, Any], library: str, groups: Sequence[str] | None = None) -> None:
    """Add the names of some of a library's groups to a module, or with no groups, all its names.

    Nothing is imported until it is used. A group that the release lacks is passed over.
    """
    own = list(namespace.pop("__all__", ()))
    is_there = library in cudajit_bindings.LIBRARIES

    def generated() -> list[str]:
        if not is_there:
            return []
        whole = package(library)
        if groups is None:
            return list(whole.__all__)
        return [name for it in groups if it in whole.GROUPS for name in getattr(whole, it).__all__]

    def get(name: str) -> Any:
        if name == "__all__":
            return [*own, *generated()]
        # Every `from` import asks for __path__, which must not import the groups.
        is_special = name.startswith("__" if is_there else "_")
        if is_special or (groups is not None and name not in generated()):
            message = f"module {namespace['__name__']!r} has no attribute {name!r}"
            raise AttributeError(message, name=name)
        value = getattr(package(library), name)
        if name != "lib":  # which changes with the library that is loaded
            namespace[name] = value
        return value

    def names() -> list[str]:
        return dir(package(library)) if is_there and groups is None else get("__all__")

    namespace["__getattr__"], namespace["__dir__"] = get, names


def spec_of(name: str) -> ModuleSpec | None:
    """Return how to import ``cudajit.<name>``, for a library that has no file in the façade."""
    if name in cudajit_bindings.LIBRARIES:
        return ModuleSpec(f"cudajit.{name}", _Loader())  # type: ignore[arg-type]
    if name in cudajit_bindings.OPTIONAL:
        # Under the name "cudajit.<name>", `from cudajit import <name>` would drop this message.
        raise ModuleNotFoundError(
            f"cudajit.{name} was not generated. To get it, run `make generate LIBRARIES={name}` "
            f"in a clone, or install cudajit again with CUDAJIT_LIBRARIES={name} set and "
            "`--force-reinstall --no-cache-dir`.",
            name=f"cudajit_bindings.{name}",
        )
    return None


class _Loader:
    """Not an `importlib.abc.Loader`, since that module takes milliseconds to import."""

    def create_module(self, spec: ModuleSpec) -> None:
        """Leave it to Python."""

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__.removeprefix("cudajit.")
        module.__doc__ = f"All of ``cudajit_bindings.{name}``."
        reexport(vars(module), name)


def package(library: str) -> Any:
    """Return a library's generated package."""
    if library not in cudajit_bindings.LIBRARIES:
        raise cudajit_bindings.UnavailableError(
            f"these bindings were generated without the header of {library}, which some releases "
            "of CUDA lack. The report of `make generate` says why it was left out"
        )
    # A finalizer that runs as Python exits can import nothing, not even again.
    return vars(cudajit_bindings).get(library) or importlib.import_module(
        f"cudajit_bindings.{library}"
    )
