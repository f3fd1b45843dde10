"""Gives the search page its scripts, and the statuses and the manual's text that they need."""

from __future__ import annotations

import importlib
import json
from collections.abc import Iterator
from typing import Any

from docutils import nodes
from sphinx.application import Sphinx

from cudajit_bindings import LIBRARIES, LibraryNotFoundError

# They mention everything, and are seldom what a user is looking for.
_PAGES_ON_INTERNALS = {"architecture", "hardware", "ownership"}


def add_scripts(app: Sphinx, page: str, template: str, context: Any, tree: object) -> None:
    if page == "search":
        data = {"LIBRARIES": LIBRARIES, "STATUSES": [*_statuses()], "SECTIONS": [*_sections(app)]}
        script = "".join(f"const {name} = {json.dumps(value)};" for name, value in data.items())
        app.add_js_file(None, body=script.replace("<", r"\u003c"))
        for name in ("entries", "sections", "results"):
            app.add_js_file(f"search/{name}.js", loading_method="defer")


def _sections(app: Sphinx) -> Iterator[dict[str, object]]:
    """Each section of the manual, without the sections inside it."""
    for page in sorted(name for name in app.env.found_docs if not name.startswith("reference/")):
        title = app.env.titles[page].astext()
        for section in app.env.get_doctree(page).findall(nodes.section):
            heading, *body = (it.astext() for it in section if not isinstance(it, nodes.section))
            is_top = isinstance(section.parent, nodes.document)
            yield {
                "page": page,
                "anchor": "" if is_top else f"#{section['ids'][0]}",
                "title": title if is_top else f"{title} > {heading}",
                "text": " ".join(" ".join(body).split()),
                "weight": 0.4 if page in _PAGES_ON_INTERNALS else 1,
            }


def _statuses() -> Iterator[dict[str, object]]:
    for name in LIBRARIES:
        package = importlib.import_module(f"cudajit_bindings.{name}")
        # A library may have no statuses, or those of another.
        if (kind := package._library._status) in package.__all__:
            members = getattr(package, kind).__members__
            messages = _messages(package._library, [*map(int, members.values())])
            for member, status in members.items():
                path = f"cudajit.{name}.{kind}.{member}"
                yield {"path": path, "number": int(status), "message": messages.get(status, "")}


def _messages(library: Any, numbers: list[int]) -> dict[int, str]:
    """The library's words for each status, which are all that PyTorch prints of one."""
    try:
        return {number: library._describe(number).lower() for number in numbers}
    except LibraryNotFoundError:
        return {}
