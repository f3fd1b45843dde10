"""Makes links of the short names that docstrings and the manual use."""

from __future__ import annotations

import builtins
import re
from collections.abc import Iterator

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.util.nodes import find_pending_xref_condition, make_refnode

from cudajit_bindings import LIBRARIES
from reference import options, signatures

_SCOPES = ["", "cudajit.", *(f"cudajit.{library}." for library in LIBRARIES)]
_PREFIX = re.compile(r"^(?:cudajit_bindings\.)?(?:\w+\.types\.|cu\.|typing\.)?")


def prevent_false_links(app: Sphinx, document: nodes.document) -> None:
    """Sphinx would take the type ``bytes`` for a field, and the argument `stream` for a module."""
    for link in list(document.findall(addnodes.pending_xref)):
        link.attributes.pop("refspecific", None)
        target = link["reftarget"]
        is_built_in = link["reftype"] == "class" and hasattr(builtins, target)
        if link["refdomain"] == "py" and (is_built_in or target in _parameters_around(link)):
            link.replace_self((find_pending_xref_condition(link, "*") or link).children)


def _parameters_around(node: nodes.Element) -> set[str]:
    while not isinstance(node, addnodes.desc):
        if node.parent is None:
            return set()
        node = node.parent
    names = (each.next_node(addnodes.desc_sig_name) for each in node[0].findall(_is_parameter))
    return {name.astext() for name in names if name}


def _is_parameter(node: nodes.Node) -> bool:
    return isinstance(node, addnodes.desc_parameter | addnodes.desc_type_parameter)


def resolve(
    app: Sphinx, env: BuildEnvironment, link: addnodes.pending_xref, text: nodes.Element
) -> nodes.reference | None:
    """Called for a link that Sphinx could not resolve in the current class or module."""
    if link["refdomain"] != "py":
        return None
    page, target = link.get("refdoc", env.docname), link["reftarget"]
    if place := options.find(env, target):
        return make_refnode(app.builder, page, *place, text, target)
    objects = env.domains.python_domain.objects
    modules = (f"{name}." for name in env.domains.python_domain.modules if "_bindings" not in name)
    scopes = [f"{link.get('py:module')}.", *_SCOPES, "cudajit_bindings.", *modules]
    for name in _meanings(target):
        for scope in scopes:
            # A word such as `stream` is no module, unless it is spelt out.
            is_whole = not scope and "." in name
            if (found := objects.get(scope + name)) and (found.objtype != "module" or is_whole):
                return make_refnode(app.builder, page, found.docname, found.node_id, text, name)
    is_type = link["reftype"] == "class" or target.startswith("typing.")
    if is_type and (address := signatures.standard_address(target)):
        return nodes.reference("", "", text, internal=False, refuri=address)
    return None


def _meanings(target: str) -> Iterator[str]:
    target = _PREFIX.sub("", re.split(r"[(\[]", target)[0])
    yield target
    yield re.sub(r"_v\d+$", "", target)  # the symbol of a function
    head, *_, last = target.split(".") * 2
    if head.startswith(("CU", "cuda", "nv")) and head not in (last, "cudajit"):
        # A member that is reached through an alias or an inner struct: its type is the next best.
        yield last if last.isupper() else head
        yield head
    elif head in ("cudajit", "_runtime"):
        yield last
