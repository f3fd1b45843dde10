"""Spells the bound libraries as ``{path: text}``. It decides nothing, and writes no file."""

from __future__ import annotations

import functools
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import jinja2

from generator.binding import PACKAGE, Bound, listing
from generator.binding.cdef import Declarations
from generator.binding.modules import Module, Package
from generator.docs import literal, plain_text
from generator.library import Origin
from generator.render.compiled import compile_declarations
from generator.render.source import fold, import_statement
from generator.write import LISTING, STUBS

TEMPLATES = Path(__file__).resolve().parents[2] / "templates"


def render_package(names: Sequence[str], optional: Sequence[str]) -> dict[str, str]:
    """The files that belong to no library."""
    package = {"__init__.py": _fill("package.py", names=names, optional=optional), "py.typed": ""}
    for path in sorted((TEMPLATES / "runtime").rglob("*.*")):
        if path.suffix in (".py", ".c", ".h"):
            package[f"_{path.relative_to(TEMPLATES).as_posix()}"] = path.read_text("utf-8")
    return {f"{PACKAGE}/{path}": text for path, text in package.items()}


def render_library(bound: Bound, release: str | None) -> dict[str, str]:
    name = bound.library.name
    files = {f"{PACKAGE}/{name}/{path}": text for path, text in _library_files(bound, release)}
    listed = _fill("listing.txt", name=name, release=release, facts=listing.facts(bound))
    if bound.library.origin is Origin.DEFAULT:
        return files | {f"{LISTING}/{name}.txt": listed}
    # The api folder is committed, and so must not depend on what was asked for.
    return files | {
        f"{PACKAGE}/{name}/{name}.txt": listed,
        f"{STUBS}/{name}.pyi": _fill("facade.pyi", name=name),
        f"{STUBS}/py.typed": "partial\n",
    }


def _library_files(bound: Bound, release: str | None) -> Iterator[tuple[str, str]]:
    package = Package(bound)
    for suffix in (".py", ".pyi"):
        yield _module(package.types, f"types{suffix}", has_stub=True, bound=bound)
        yield _module(package.values, f"values{suffix}", has_stub=True, tables=bound.value_tables)
    yield _module(package.makers, "makers.py", bound=bound)
    yield from (_module(module, "functions.py") for module in package.of_functions)
    yield "_index.py", _fill("index.py", bound=bound, package=package)
    yield "__init__.py", _fill("library.py", bound=bound, release=release, modules=package.groups)
    declarations = _fill("declarations.h", header=bound.header, c=Declarations(bound))
    yield "declarations.h", declarations
    yield "_cffi.py", compile_declarations(bound.library.name, declarations)


def _module(
    module: Module, template: str, *, has_stub: bool = False, **context: Any
) -> tuple[str, str]:
    suffix, body = Path(template).suffix, _fill(template, module=module, **context).strip()
    text = _fill("module.py", module=module, body=body, has_stub=has_stub, is_stub=suffix == ".pyi")
    return module.name + suffix, text.rstrip() + "\n"


def _fill(template: str, **context: Any) -> str:
    return _environment().get_template(f"{template}.jinja").render(context)


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"docstring": literal, "fold": fold, "code": _code}
    environment.filters |= {"import_statement": import_statement, "plain_text": plain_text}
    return environment


def _code(value: object) -> str:
    """A literal, with strings in double quotes."""
    if isinstance(value, list | tuple):
        return f"({', '.join(map(_code, value))}{',' * (len(value) == 1)})"
    is_plain_text = isinstance(value, str) and value.isascii()
    return json.dumps(value) if is_plain_text else ascii(value)
