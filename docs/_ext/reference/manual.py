"""Makes a link of inline code that names something in the reference.

So the manual's Markdown needs no markup for it, and reads as well on a forge.
"""

from __future__ import annotations

import builtins
import functools
import inspect
import re
from collections.abc import Sequence

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx

import cudajit
from cudajit_bindings import LIBRARIES
from reference import facade

# A name, alone or as it is used: called, indexed, or with a subscript and then called.
_USE = re.compile(r"(?P<name>\.?[A-Za-z_]\w*(?:\.\w+)*)(?P<rest>[(\[].*[\])][.\w]*)?", re.DOTALL)
_OPTION = re.compile(r"--?[A-Za-z][-\w+]*")
_OTHER_PACKAGES = {"array", "cp", "cupy", "jax", "jnp", "np", "numpy", "sys", "tensor", "torch"}


def mark_names(app: Sphinx, document: nodes.document) -> None:
    """Code that turns out to name nothing stays as it is."""
    page = app.env.docname
    if page.startswith("reference/") and not page.startswith("reference/cudajit/"):
        return
    in_page: list[str] = []
    in_paragraph: list[str] = []
    for paragraph in list(document.findall(nodes.paragraph)):
        if not _column_of(paragraph):  # A table's row reads as one paragraph.
            in_paragraph = []
        for literal in [] if _is_about_another_library(paragraph) else _code_in(paragraph):
            if target := target_of(literal.astext(), in_page, in_paragraph):
                link = addnodes.pending_xref("", refdomain="py", reftype="obj", reftarget=target)
                literal.replace_self(link)
                link += literal
                named = {*target.lower().split(".")[-2:]} & _classes().keys()
                in_page += sorted(named)
                in_paragraph += sorted(named)


def target_of(
    code: str, in_page: Sequence[str] = (), in_paragraph: Sequence[str] = ()
) -> str | None:
    """The name or the compiler's option to look for.

    The classes that were named before it, in lower case, tell whose member a bare name is.
    """
    if option := _OPTION.match(code):
        return option[0]
    if not (use := _USE.fullmatch(code)):
        return None
    name, rest = use["name"], use["rest"] or ""
    first, *members = name.split(".")
    if rest.startswith("[") and name in _classes():
        return _path(name, "__getitem__")
    if first in _classes() and members:
        return _path(first, members[0]) if members[0] in _members(first) else None
    bare = name.removeprefix(".")
    # A module such as `stream` counts only after a dot, as the word is mostly a parameter.
    is_offered = bare in cudajit.__all__ and (not first or callable(getattr(cudajit, bare)))
    if is_offered or bare in LIBRARIES:
        return f"cudajit.{bare}"
    if first in _OTHER_PACKAGES or code in _classes() or hasattr(builtins, name):
        return None
    is_method_call = len(members) == 1 and first != "cudajit" and rest.startswith("(")
    if is_method_call or "." not in bare:
        member = name.rpartition(".")[2]
        # A plain word, such as "size" or "log", is more often something else.
        is_plain = not (members or "_" in member or rest.startswith("("))
        if owner := _owner(member, in_paragraph if is_plain else in_page, only_named=is_plain):
            return _path(owner, member)
    return name if first and (members or not name.islower()) else None


def _owner(member: str, named: Sequence[str], only_named: bool) -> str | None:
    """The class with that member which was named last, or else the only one that has it."""
    owners = [each for each in _classes() if member in _members(each)]
    only = owners if len(owners) == 1 and not only_named else []
    return next((each for each in (*reversed(named), *only) if each in owners), None)


def _code_in(text: nodes.Element) -> list[nodes.literal]:
    """Less the code that is a link already."""
    found = []
    for child in text.children:
        if isinstance(child, nodes.literal):
            found.append(child)
        elif isinstance(child, nodes.strong | nodes.emphasis):
            found += _code_in(child)
    return found


def _column_of(paragraph: nodes.Element) -> int | None:
    cell = paragraph.parent
    return cell.parent.index(cell) if isinstance(cell, nodes.entry) else None


def _is_about_another_library(paragraph: nodes.Element) -> bool:
    """In a table with a column for cudajit and one for another, `Stream` may be the other's."""
    if _column_of(paragraph) != 0:
        return False
    table = paragraph.parent.parent.parent.parent
    return [head.astext() for head in next(table.findall(nodes.row))][1:] == ["cudajit"]


@functools.cache
def _classes() -> dict[str, tuple[str, type]]:
    """Each public class and its path, by the name that a variable for one would have."""
    classes = {path: kind for path, kind in facade.public().items() if inspect.isclass(kind)}
    found = {kind.__name__.lower(): (path, kind) for path, kind in classes.items()}
    return found | {"error": found["cudaerror"]}


@functools.cache
def _members(variable: str) -> set[str]:
    """Those that have an entry: not what a class has from Python's, or an exception from ours."""
    _, kind = _classes()[variable]
    bases = [kind] if issubclass(kind, Exception) else kind.__mro__
    ours = (base for base in bases if base.__module__.startswith("cudajit"))
    names = (name for base in ours for name in (*vars(base), *inspect.get_annotations(base)))
    return {name for name in names if not name.startswith("_")}


def _path(variable: str, member: str) -> str:
    return f"{_classes()[variable][0]}.{member}"
