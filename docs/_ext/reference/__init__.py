"""A Sphinx extension that writes the reference, in docs/reference, from the importable packages."""

from __future__ import annotations

from pathlib import Path

from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.util.typing import ExtensionMetadata

from reference import bindings, facade, links, manual, operators, options, search, signatures
from reference.sidebar import Sidebar


def setup(app: Sphinx) -> ExtensionMetadata:
    app.connect("config-inited", _keep_aliases)
    app.connect("builder-inited", _write_pages)
    app.connect("autodoc-process-docstring", operators.keep_summary)
    app.connect("autodoc-process-signature", signatures.tidy)
    app.connect("source-read", _order_libraries)
    app.connect("doctree-read", manual.mark_names)
    app.connect("doctree-read", links.prevent_false_links)
    # Before Sphinx collects the page's headings.
    app.connect("doctree-read", options.mark_options, priority=400)
    app.connect("doctree-read", operators.respell, priority=400)
    app.connect("missing-reference", links.resolve)
    # Before the theme draws the sidebar.
    app.connect("html-page-context", Sidebar().shorten, priority=400)
    app.connect("html-page-context", search.add_scripts)
    return {"parallel_read_safe": True, "parallel_write_safe": True}


def _keep_aliases(app: Sphinx, config: Config) -> None:
    """Or autodoc would show what an alias stands for, in place of a link to its entry."""
    used = signatures.used_by(facade.public().values())
    config.autodoc_type_aliases = {name: name for name, (_, alias) in used.items() if alias}


def _order_libraries(app: Sphinx, page: str, source: list[str]) -> None:
    """The first page cannot name the libraries, since an older release lacks some."""
    if page == app.config.root_doc:
        entries = "\n".join(f"reference/{name}/index" for name in bindings.largest_first())
        source[0] = source[0].replace("reference/*/index", entries)


def _write_pages(app: Sphinx) -> None:
    """A page that has not changed is left alone, so that Sphinx does not read it again."""
    folder = Path(app.srcdir, "reference")
    pages = {
        folder / f"{name}.rst": "\n\n".join(filter(None, blocks)) + "\n"
        for name, blocks in (*facade.pages(), *bindings.pages())
    }
    for stale in set(folder.rglob("*.rst")).difference(pages):
        stale.unlink()
    for path, text in pages.items():
        if not path.exists() or path.read_text(encoding="utf-8") != text:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
