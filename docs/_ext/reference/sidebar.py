"""Keeps the sidebar from taking half of the build's time.

For each page, Sphinx copies the contents of every other page, with their thousands of functions
and types, and only then cuts them down to the titles that the sidebar shows.
"""

from __future__ import annotations

from typing import Any

from docutils import nodes
from sphinx.application import Sphinx


class Sidebar:
    def __init__(self) -> None:
        self._contents: dict[str, nodes.bullet_list] = {}

    def shorten(self, app: Sphinx, page: str, template: str, context: Any, tree: object) -> None:
        """Has the theme's ``toctree`` work on copies that list no objects."""
        if (make_tree := context.get("toctree")) is None:
            return
        self._contents = self._contents or {n: _headings(toc) for n, toc in app.env.tocs.items()}

        def toctree(**options: Any) -> Any:
            whole, app.env.tocs = app.env.tocs, self._contents
            try:
                return make_tree(**options)
            finally:
                app.env.tocs = whole

        context["toctree"] = toctree


def _headings(contents: nodes.bullet_list) -> nodes.bullet_list:
    copy = contents.deepcopy()
    for item in list(copy.findall(nodes.list_item)):
        entry = item[0]
        # Sphinx marks the entry of an object in this way, and that of a heading not.
        if isinstance(entry, nodes.Element) and entry.get("skip_section_number"):
            item.parent.remove(item)
    return copy
