"""Shows ``__getitem__`` and ``__call__`` as they are written: ``kernel[...]``, ``launch(...)``.

`Kernel` and `Launch` have theirs from a base class, in C if it can, which gives them only one line
of text. So each class's docstring describes its operator after the summary, where ``help()`` shows
it. Here that part becomes the operator's own entry.
"""

from __future__ import annotations

import inspect
from typing import Any

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx

from reference.markup import directive


def _name_of(value: object) -> str:
    """Told by name, since the bindings of a toy driver have no classes to import."""
    is_ours = isinstance(value, type) and value.__module__ == "cudajit.launch"
    return getattr(value, "__name__", "") if is_ours else ""


def entry(kind: Any) -> str:
    """Nothing, for any other class."""
    text = (inspect.getdoc(kind) or "").partition("\n\n")[2]
    if _name_of(kind) == "Kernel":
        _, *parameters = inspect.signature(kind.configure).parameters.values()
        positional = (str(each) for each in parameters if each.kind is not each.KEYWORD_ONLY)
        signature = "__getitem__({}) -> Launch".format(", ".join(positional).replace("'", ""))
        return directive("py:method", signature, text)
    if _name_of(kind) == "Launch":
        manual = "The manual says what each type takes: :doc:`/launching` and :doc:`/arguments`."
        return directive("py:method", "__call__(*arguments, **named) -> None", text, manual)
    return ""


def keep_summary(
    app: Sphinx, what: str, name: str, value: object, options: object, lines: list[str]
) -> None:
    if _name_of(value) in ("Kernel", "Launch"):
        del lines[lines.index("") + 1 :]


def respell(app: Sphinx, document: nodes.document) -> None:
    if not app.env.docname.startswith("reference/cudajit/"):
        return
    for signature in document.findall(addnodes.desc_signature):
        owner, _, method = signature.get("fullname", "").rpartition(".")
        if method not in ("__call__", "__getitem__"):
            continue
        name = next(signature.findall(addnodes.desc_name))
        name.replace_self(addnodes.desc_name(owner.lower(), owner.lower()))
        signature["_toc_name"] = owner.lower() + ("(...)" if method == "__call__" else "[...]")
        if method == "__getitem__":
            # Sphinx draws a list of type parameters in square brackets.
            listed = next(signature.findall(addnodes.desc_parameterlist))
            items = (addnodes.desc_type_parameter("", "", *each.children) for each in listed)
            listed.replace_self(
                addnodes.desc_type_parameter_list("", "", *items, **listed.attributes)
            )
