"""Gives a generated module each of its names at the first use, since a program uses few of them.

Once made, a name is a plain attribute of the module. There is no lock, which a finalizer or a
Ctrl-C could find held. Two threads may both make a class, and both get the one that is stored
first.
"""

from __future__ import annotations

import functools
import importlib
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

Maker = Callable[[], Any]

_imported: dict[tuple[str, str], Any] = {}
_NEVER_COPIED = (".types", "._cffi")
"""A copy of these would have classes of its own, unlike the original's."""


def import_module(name: str, package: str) -> Any:
    """As importlib's, but fit for a finalizer, which may run at any point of a program."""
    # At exit, Python no longer finds even what it has imported.
    if sys.meta_path is None and (name, package) in _imported:
        return _imported[name, package]
    module = _imported[name, package] = importlib.import_module(name, package)
    spec: Any = module.__spec__
    # This thread was interrupted while it imported the module, so only a part of that is there.
    if getattr(spec, "_initializing", False) and not name.endswith(_NEVER_COPIED):
        from importlib.util import module_from_spec  # here, since it is slow to import

        module = module_from_spec(spec)
        spec.loader.exec_module(module)
    return module


class Unfinished:
    """What a decorator leaves in a function's place, if it needs classes that are not made yet."""

    def __init__(self, finish: Maker) -> None:
        self.finish = finish


class Names:
    """The names of one module that are not made yet. ``imports`` has those from other modules."""

    def __init__(self, namespace: dict[str, Any], imports: Mapping[str, Sequence[str]]) -> None:
        self._namespace = namespace
        self._sources = {name: source for source, names in imports.items() for name in names}
        self._makers: dict[str, Maker] = {}
        self._made: dict[object, Any] = {}
        """Kept beside the module, so that a name which a mock deletes comes back as it was."""
        namespace.update(__getattr__=self._get, __dir__=self._dir)

    def _get(self, name: str) -> Any:
        return self._namespace.setdefault(name, self._value(name))

    def _value(self, name: str) -> Any:
        if maker := self._makers.get(name):
            return self._once(maker)
        if source := self._sources.get(name):
            return self._import(source, name)
        module = self._namespace["__name__"]
        raise AttributeError(f"module {module!r} has no attribute {name!r}", name=name)

    def _import(self, source: str, name: str) -> Any:
        package = self._namespace["__name__"].rpartition(".")[0]
        return getattr(import_module(source, package), name)

    def _once(self, maker: Maker) -> Any:
        if maker not in self._made:
            self._made.setdefault(maker, maker())
        return self._made[maker]

    def _names(self) -> Iterator[str]:
        yield from self._makers.copy()
        yield from self._sources

    def _dir(self) -> list[str]:
        return sorted({*self._namespace.copy(), *self._names()})


class Definitions(Names):
    """The classes and values of a module, which the stub beside it shows as plain statements."""

    def __init__(self, namespace: dict[str, Any], imports: Mapping[str, Sequence[str]]) -> None:
        super().__init__(namespace, imports)
        self._enum_of: dict[str, str] = {}
        self._made_in: dict[str, str] = {}
        self.module: Any = sys.modules[namespace["__name__"]]
        # `inspect` and the reference look for definitions and their docstrings in this file.
        if namespace.get("__file__", "").endswith(".py"):
            namespace["__file__"] += "i"

    def value(self, name: str, make: Maker) -> None:
        self._makers[name] = make

    def define(self, name: str) -> Callable[[Maker], None]:
        """Decorates a function that returns a class."""

        def decorate(make: Maker) -> None:
            self._makers[name] = functools.partial(self._at_top_level, make)

        return decorate

    def define_in(self, source: str, names: Sequence[str]) -> None:
        """For each of these classes, ``source`` has a function that makes it from this module."""
        self._made_in.update(dict.fromkeys(names, source))

    def enum(self, name: str, base: Any, description: str, members: Mapping[str, int]) -> None:
        def make() -> Any:
            kind = base(name, members, module=self._namespace["__name__"])
            kind.__doc__ = description
            return kind

        self._makers[name] = make
        self._enum_of.update(dict.fromkeys(members, name))

    def _value(self, name: str) -> Any:
        if enum := self._enum_of.get(name):
            return super()._value(enum)[name]
        if source := self._made_in.get(name):
            make = functools.partial(self._import(source, name), self.module)
            self._makers.setdefault(name, functools.partial(self._at_top_level, make))
        return super()._value(name)

    def _names(self) -> Iterator[str]:
        yield from super()._names()
        yield from self._enum_of
        yield from self._made_in

    def _at_top_level(self, make: Maker) -> Any:
        kind = make()
        # Pickle finds a class by these two.
        kind.__module__, kind.__qualname__ = self.module.__name__, kind.__name__
        if "__firstlineno__" in vars(kind):
            del kind.__firstlineno__  # which is no line of the stub
        return kind


class Functions(Names):
    """Takes functions out of their module until first use, when it brings in what they name.

    ``needs`` has those names for each function, with all that the functions among them need.
    """

    def __init__(
        self,
        namespace: dict[str, Any],
        imports: Mapping[str, Sequence[str]],
        needs: Mapping[str, Sequence[str]],
    ) -> None:
        super().__init__(namespace, imports)
        self._needs = needs
        self._functions = {name: namespace.pop(name) for name in needs}

    def _get(self, name: str) -> Any:
        if name not in self._functions:
            return super()._get(name)
        missing = [each for each in (*self._needs[name], name) if each not in self._namespace]
        for each in missing:
            if each not in self._functions:
                super()._get(each)
        # In one step, so that no function is there before another which it calls.
        self._namespace.update({it: self._finished(it) for it in missing if it in self._functions})
        return self._namespace[name]

    def _finished(self, name: str) -> Any:
        function = self._functions[name]
        return self._once(function.finish) if isinstance(function, Unfinished) else function

    def _names(self) -> Iterator[str]:
        yield from super()._names()
        yield from self._functions
