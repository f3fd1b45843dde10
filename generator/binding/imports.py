"""What each generated module imports.

The helpers are the same for all modules of a kind. The rest follows from the declarations in it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from generator.binding import device
from generator.binding.bound import Bound
from generator.binding.values import DEVICE_POINTER
from generator.binding.wrappers import Wrapper
from generator.model import Named
from generator.scope import parts_of

TYPES = "types"


class Import(NamedTuple):
    module: str
    names: tuple[str, ...] = ()
    """With none, the module itself is imported."""


class Needs(NamedTuple):
    eager: list[list[Import]]
    """In blocks."""
    deferred: list[Import]
    """The generated names from other modules, each of which is imported at its first use."""


def _helpers(*names: str) -> list[Import]:
    return [Import(".._runtime", (f"{name} as _{name}",)) for name in sorted(names)]


_CONTAINERS = ("Callable", "Iterable", "Mapping", "MutableSequence", "Sequence")
_STANDARD = [
    Import("collections.abc", _CONTAINERS),
    Import("typing", ("Any", "Final", "TypeAlias")),
]
_ANNOTATIONS = [
    Import(".._runtime.handles", ("Like",)),
    Import(".._runtime.pointers", ("Memory", "Text")),
]
_FOR_DEVICE_ARRAYS = [
    *_helpers("arrays", "scalars"),
    Import(".._runtime.arrays", ("DeviceArray",)),
    Import(".._runtime.scalars", ("Scalar",)),
]
_FFI = Import("._cffi", ("ffi as _ffi",))
_CONVERTERS = ("kinds", "pointers", "storage", "structs")


class Imports:
    """``home_of`` has the module of each name that the library offers."""

    def __init__(self, bound: Bound, home_of: Mapping[str, str]) -> None:
        self._bound = bound
        self._sources: dict[str, str] = {}
        # A library comes after those that it uses, so the first to need a name has defined it.
        for other in reversed(bound.used):
            names = other.types.needs(Named(each.name) for each in other.header.types)
            self._sources |= dict.fromkeys(names, f"..{other.library.name}.{TYPES}")
        self._sources |= {name: f".{module}" for name, module in home_of.items()}
        self._sources |= {callback.kind: f".{TYPES}" for callback in bound.callbacks}

    def of_types(self) -> Needs:
        bound, header = self._bound, self._bound.header
        ctypes = [part for each in header.types for part in parts_of(each)]
        ctypes += [Named(each.type) for each in header.constants if each.type]
        if bound.status:
            ctypes += [Named(bound.status.enum.name), Named(bound.status.returned.name)]
        builtins = [Import("builtins")] * any(each.hides_bytes for each in bound.structs)
        calls_back = [*_helpers("callbacks"), _FFI] * bool(bound.callbacks)
        own = [*_helpers("deferred", "enums", "handles", *_CONVERTERS), *_ANNOTATIONS, *calls_back]
        return Needs([builtins + _STANDARD, own], self._of_names(bound.types.needs(ctypes), TYPES))

    def of_values(self) -> Needs:
        needs = {name for table in self._bound.value_tables for name in table.needs}
        helpers = _helpers("attributes", "deferred", "kinds", "options", "pointers")
        kinds = {kind for table in self._bound.value_tables for _, kind in table.entries}
        helpers += _helpers("arrays") * (DEVICE_POINTER in kinds)
        return Needs([helpers] if needs else [], self._of_names(needs, ""))

    def of_group(
        self, module: str, types: Iterable[str], wrappers: Sequence[Wrapper], has_options: bool
    ) -> Needs:
        standard = [Import("typing", ("NamedTuple",))] * has_options
        names = self._of_names({*types, *(name for it in wrappers for name in it.needs)}, module)
        standard += [Import("typing", ("TYPE_CHECKING",))] * bool(names)
        own = _helpers("deferred") * bool(names)
        if wrappers:
            package = ("_library", *["_values"] * any(each.value_enums for each in wrappers))
            helpers = _helpers("check", "kept", *_CONVERTERS)
            own += [*helpers, *_ANNOTATIONS, Import(".", package), _FFI]
            if any(role.kind in device.ROLES for it in wrappers for role in it.plan.roles.values()):
                own += _FOR_DEVICE_ARRAYS
            standard += _STANDARD
        return Needs([block for block in (standard, own) if block], names)

    def _of_names(self, names: Iterable[str], module: str) -> list[Import]:
        by_source = defaultdict(list)
        for name in sorted(names):
            if (source := self._sources.get(name)) and source != f".{module}":
                by_source[source].append(name)
        return [Import(source, tuple(found)) for source, found in sorted(by_source.items())]
