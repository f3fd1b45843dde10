"""Lays out a page of a compiler's options, and makes each option a target of links and search."""

from __future__ import annotations

import re

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.util.nodes import make_id

from cudajit_bindings import LIBRARIES

_MANY_VALUES = 8
_SYNOPSIS = re.compile(r"(--?\w[-\w+]*)(?:\S*(?:\s[^\s(]+)?\s\((-[-\w+]+))?")


def mark_options(app: Sphinx, document: nodes.document) -> None:
    page = re.fullmatch(r"reference/(\w+)/(\w+)", app.env.docname)
    if not page or page[1] not in LIBRARIES:
        return
    # A library that has no page of options may list them with the function that takes them.
    if page[2] != "options" and f"reference/{page[1]}/options" in app.env.found_docs:
        return
    for item in list(document.findall(nodes.list_item)):
        if (names := _spellings(item)) and not _is_in_option(item):
            _anchor(app, document, item, "option", names[0].lstrip("-"))
            item["classes"].append("compiler-option")
            domain = app.env.domains.standard_domain
            for name in names:
                domain.add_program_option(page[1], name, app.env.docname, item["ids"][0])
            item += addnodes.index(entries=[("single", names[0], item["ids"][0], "", None)])
    if page[2] == "options":
        _lay_out(app, document)


def find(env: BuildEnvironment, option: str) -> tuple[str, str] | None:
    """The page and the anchor of one of NVRTC's options. nvcc's may be another's by chance."""
    known = env.domains.standard_domain.progoptions
    # A short option may have its value straight after it, as in -DTILE.
    names = [option, *re.findall(r"^-[A-Z](?=[A-Z0-9])", option)] if option[:1] == "-" else []
    return next((known["nvrtc", name] for name in names if ("nvrtc", name) in known), None)


def _lay_out(app: Sphinx, document: nodes.document) -> None:
    for items in list(document.findall(nodes.bullet_list)):
        if len(items) > _MANY_VALUES and all(" " not in item.astext() for item in items):
            items["classes"].append("option-values")
        elif isinstance(items.parent, nodes.section) and all(map(_is_category, items)):
            items.replace_self([_section(app, document, item) for item in items])


def _spellings(item: nodes.Element) -> list[str]:
    """The name of the option that an item starts with, and its short name."""
    if not (item.children and isinstance(item[0], nodes.paragraph)):
        return []
    found = _SYNOPSIS.match(item[0].astext())
    # A negative number in a list of values is no option, unless it is set as code.
    if not found or (found[1][1:].isdigit() and not isinstance(item[0][0], nodes.literal)):
        return []
    return list(filter(None, found.groups()))


def _is_in_option(node: nodes.Element) -> bool:
    is_option = "compiler-option" in node["classes"]
    return is_option or (node.parent is not None and _is_in_option(node.parent))


def _is_category(item: nodes.Node) -> bool:
    kinds = [type(child) for child in item.children]
    is_titled_list = kinds == [nodes.paragraph, nodes.bullet_list]
    return is_titled_list and isinstance(item, nodes.Element) and not _spellings(item)


def _section(app: Sphinx, document: nodes.document, category: nodes.Node) -> nodes.section:
    """A heading lists the category in the page's contents."""
    title, options = category.children
    section = nodes.section("", nodes.title("", "", *title.children), options)
    _anchor(app, document, section, "", title.astext().lower())
    return section


def _anchor(
    app: Sphinx, document: nodes.document, node: nodes.Element, prefix: str, name: str
) -> None:
    anchor = make_id(app.env, document, prefix, name)
    node["ids"].append(anchor)
    document.ids[anchor] = node
