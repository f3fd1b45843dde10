"""Sorts a library's names into modules, one for each of the header's groups."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from generator.binding import deferred
from generator.binding.bound import Bound
from generator.binding.dating import split_version
from generator.binding.imports import TYPES, Import, Imports
from generator.binding.wrappers import Wrapper
from generator.docs import Option
from generator.model import Declaration
from generator.names import python_name

_UNGROUPED = "ungrouped"


@dataclass
class Module:
    name: str
    docstring: str
    types: list[str] = field(default_factory=list)
    """All of them are defined in ``types``, and offered by their group as well."""
    wrappers: list[Wrapper] = field(default_factory=list)
    renames: dict[str, str] = field(default_factory=dict)
    """The function for which each further name stands."""
    options: tuple[Option, ...] | None = None
    imports: list[list[Import]] = field(default_factory=list)
    """In blocks."""
    deferred_imports: list[Import] = field(default_factory=list)
    values: dict[str, str] = field(default_factory=dict)
    """The code of each name in ``types`` that is no class and no member of an enum."""
    references: deferred.References = field(default_factory=deferred.References)

    @property
    def imported(self) -> set[str]:
        return {name for each in self.deferred_imports for name in each.names}

    @property
    def needs(self) -> dict[str, list[str]]:
        """What must be in the module before each function that names a type is."""
        code = {it.name: "\n".join((it.signature, *it.body)) for it in self.wrappers}
        return deferred.needs(code | self.renames, self.imported)

    @property
    def functions(self) -> list[str]:
        return [*(wrapper.name for wrapper in self.wrappers), *self.renames]

    @property
    def names(self) -> list[str]:
        return [*self.types, *self.functions]


class Package:
    """What is in each file of a library."""

    def __init__(self, bound: Bound) -> None:
        self.groups = _arrange(bound)
        """By name, in the header's order. ``types`` is always among them."""
        self.types = self.groups[TYPES]
        self.older = Module("_older", "Superseded symbols, for drivers that lack today's.")
        self.older.wrappers += bound.older_wrappers
        self.values = Module(
            "_values", "The type of the value that goes with each attribute and option."
        )
        self.makers = Module(
            "_makers", "What makes each struct of ``types``, which many programs never import."
        )
        self.of_functions = [m for m in (*self.groups.values(), self.older) if m is not self.types]
        self.home_of = {name: m.name for m in self.groups.values() for name in m.functions}
        self.home_of |= dict.fromkeys(self.types.types, TYPES)

        self.symbol_of = {wrapper.name: wrapper.call.symbol for wrapper in bound.wrappers}
        for module in self.groups.values():
            self.symbol_of |= {name: self.symbol_of[it] for name, it in module.renames.items()}
        self.symbols = _symbols(bound)

        imports = Imports(bound, self.home_of)
        self.types.imports, self.types.deferred_imports = imports.of_types()
        self.types.values = dict(_values(bound))
        classes = [it.name for kind in (bound.enums, bound.handles, bound.structs) for it in kind]
        classes += [*self.types.imported, *(each.kind for each in bound.callbacks)]
        self.types.references = deferred.references(classes, self.types.values)
        self.makers.imports, self.makers.references = self.types.imports, self.types.references
        self.values.imports, self.values.deferred_imports = imports.of_values()
        self.values.references = deferred.references(self.values.imported, {})
        for module in self.of_functions:
            has_options = module.options is not None
            module.imports, module.deferred_imports = imports.of_group(
                module.name, module.types, module.wrappers, has_options
            )


def _arrange(bound: Bound) -> dict[str, Module]:
    docs = bound.documentation
    modules = {g.module: Module(g.module, g.docstring) for g in (*docs.groups, *docs.pages)}
    modules.setdefault(TYPES, Module(TYPES, "Types and constants"))
    for group in (*docs.groups, *docs.pages):
        if group.id == bound.library.options_page:
            modules[group.module].options = bound.options
    for name, declaration in _type_names(bound):
        home = docs.group_of(declaration)
        for module in {TYPES, home.module if home else TYPES}:
            modules[module].types.append(name)
    homes = {}
    for wrapper in bound.wrappers:
        home = docs.group_of(wrapper.plan.function)
        # Every other module imports `types`, so it holds no function that might need them.
        name = home.module if home and home.module != TYPES else _UNGROUPED
        homes[wrapper.name] = modules.setdefault(name, Module(name, "Other functions"))
        homes[wrapper.name].wrappers.append(wrapper)
    for each in bound.renames:
        function = python_name(each.function)
        homes[function].renames[python_name(each.name)] = function
    return modules


def _type_names(bound: Bound) -> Iterator[tuple[str, Declaration]]:
    for enum in bound.enums:
        yield enum.name, enum.declaration
        yield from ((member.name, enum.declaration) for member in enum.members)
    for kind in (bound.handles, bound.structs, bound.callbacks, bound.aliases, bound.constants):
        yield from ((each.name, each.declaration) for each in kind)


def _values(bound: Bound) -> Iterator[tuple[str, str]]:
    """Each comes after those that it uses."""
    yield from ((it.name, it.code) for it in bound.aliases if not it.is_of_callback)
    for each in bound.callbacks:
        readers = ", ".join(each.readers)
        yield each.kind, f'_callbacks.CallbackType(_ffi, "{each.declaration.name}", [{readers}])'
        yield each.name, each.annotation
    yield from ((it.name, it.code) for it in bound.aliases if it.is_of_callback)
    yield from ((it.name, it.code) for it in bound.constants)


def _symbols(bound: Bound) -> dict[str, tuple[str, str | None]]:
    """The function behind each symbol, and the release that introduced the symbol."""
    symbols = {
        each.call.symbol: (split_version(each.name)[0], each.call.since)
        for each in bound.older_wrappers
    }
    # Of two names for one symbol, the shorter is the one that people write.
    for wrapper in sorted(bound.wrappers, key=lambda each: -len(each.name)):
        symbols[wrapper.call.symbol] = wrapper.plan.function.name, wrapper.call.since
    return symbols
