"""The pages on the generated packages: one for each library, and one for each of its groups."""

from __future__ import annotations

import importlib
import inspect
from collections import defaultdict
from types import ModuleType

import cudajit_bindings
from reference.entries import KINDS, Entries
from reference.markup import Pages, directive, heading, table


def pages() -> Pages:
    for name in cudajit_bindings.LIBRARIES:
        yield from _library(name, _package(name))


def largest_first() -> list[str]:
    return sorted(cudajit_bindings.LIBRARIES, key=lambda name: -len(_package(name).GROUPS))


def _package(name: str) -> ModuleType:
    return importlib.import_module(f"cudajit_bindings.{name}")


def _library(name: str, package: ModuleType) -> Pages:
    groups = {g: importlib.import_module(f"{package.__name__}.{g}") for g in package.GROUPS}
    entries = Entries(package, [package, *groups.values()], f"cudajit.{name}")
    # `types` offers every type, and shows those that no other group has.
    homes = {n: g for g in sorted(groups, key=lambda g: g != "types") for n in groups[g].__all__}
    header = f"the header for CUDA {package.RELEASE}" if package.RELEASE else "its own header"
    footer = directive(
        "container", "notice", f"From {header}: see its :ref:`notice <{name}-notice>`."
    )
    for group, module in groups.items():
        names = [each for each in module.__all__ if homes[each] == group]
        yield f"{name}/{group}", [*_group(module, names, entries), footer]

    title, text = _title_and_text(package)
    yield (
        f"{name}/index",
        [
            heading(title, "="),
            directive("py:module", entries.module),
            f"Generated from {header}.",
            f"Every name is offered by ``{entries.module}`` and by ``{package.__name__}``.",
            directive("toctree", "", "\n".join(groups), maxdepth="1"),
            entries.entry("is_available"),
            text,
            f".. _{name}-notice:",
            heading("Notice"),
            directive("code-block", "text", package.NOTICE or "The header has no notice."),
        ],
    )


def _title_and_text(module: ModuleType) -> tuple[str, str]:
    title, _, text = inspect.cleandoc(module.__doc__ or module.__name__).partition("\n")
    return title.removesuffix("."), text.strip()


def _group(module: ModuleType, names: list[str], entries: Entries) -> list[str]:
    title, text = _title_and_text(module)
    by_kind: dict[str, list[str]] = defaultdict(list)
    for name in names:
        by_kind[entries.kind(name)].append(name)
    blocks = [
        heading(title, "="),
        directive("py:module", module.__name__),
        directive("py:currentmodule", entries.module),
        directive("highlight", "cpp", force=""),
        text,
    ]
    for kind in filter(by_kind.get, KINDS):
        blocks.append(heading(kind))
        if kind == "Functions" and len(by_kind[kind]) > 3:
            blocks.append(
                table(["Function", "Purpose", "Since"], [*map(entries.row, by_kind[kind])])
            )
        blocks += map(entries.entry, by_kind[kind])
    return blocks
