"""The entry on each name of a generated package."""

from __future__ import annotations

import ast
import enum
import re
from collections.abc import Iterable
from types import ModuleType

from cudajit_bindings import Handle, Struct
from reference import source
from reference.markup import directive

KINDS = ("Functions", "Handles", "Enums", "Structs and unions", "Other types", "Constants")

_SECTION = re.compile(r"^(\S.*)\n-{4,}$\n?", re.MULTILINE)
_EXCEPTION = re.compile(r"(?<=^Raises\n------\n)\w+$", re.MULTILINE)
_MEMBERS = re.compile(r"^(?:Members|Attributes)\n-{4,}$", re.MULTILINE)
_SINCE = re.compile(r"^Exported as ``\w+``\ssince\sCUDA\s(\d+\.\d+)", re.MULTILINE)
_DEPRECATED = re.compile(r"^\.\. admonition:: Deprecated$", re.MULTILINE)


class Entries:
    """``module`` is the name under which the site shows ``package``."""

    def __init__(self, package: ModuleType, groups: Iterable[ModuleType], module: str) -> None:
        self.module = module
        self._package = package
        self._definitions = {
            name: definition for group in groups for name, definition in source.read(group).items()
        }

    def kind(self, name: str) -> str:
        """One of ``KINDS``, or nothing for an enum's member, which is shown with its enum."""
        value, node = getattr(self._package, name), self._definitions[name].node
        if isinstance(node, ast.FunctionDef) or self._definitions[name].renames:
            return "Functions"
        if isinstance(node, ast.ClassDef):
            if issubclass(value, Handle):
                return "Handles"
            return "Structs and unions" if issubclass(value, Struct) else "Enums"
        if self._definitions[name].alias_of:
            return "Other types"
        return "" if name in getattr(type(value), "__members__", ()) else "Constants"

    def row(self, function: str) -> list[str]:
        """A link to the function, its purpose, and the release that brought its symbol."""
        docstring = self._resolved(function).docstring
        summary = " ".join(docstring.partition("\n\n")[0].split("\n"))
        purpose = "" if summary.startswith("..") else re.split(r"(?<=[a-z]{2}\.) |::$", summary)[0]
        since = _SINCE.search(docstring)
        mark = " *(deprecated)*" if _DEPRECATED.search(docstring) else ""
        return [f"`{function}`", purpose + mark, since[1] if since else ""]

    def entry(self, name: str) -> str:
        node, docstring = self._resolved(name)
        value, canonical = getattr(self._package, name), f"{self._package.__name__}.{name}"
        if isinstance(node, ast.FunctionDef):
            returns = f" -> {ast.unparse(node.returns)}" if node.returns else ""
            signature = f"{name}({ast.unparse(node.args)}){returns}"
            return directive("py:function", signature, _body(docstring), canonical=canonical)
        if isinstance(node, ast.ClassDef):
            # The members get entries of their own, with the same texts.
            text = _body(_MEMBERS.split(docstring)[0])
            members = (self._member(value, *each) for each in source.definitions(node.body).items())
            return directive("py:class", name, text, _facts(value), *members, canonical=canonical)
        assert isinstance(node, ast.AnnAssign) and node.value
        if target := self._definitions[name].alias_of:
            meaning = {} if target == "Any" else {"canonical": target}
            return directive("py:type", name, _body(docstring), **meaning)
        options = {"value": ast.unparse(node.value), "canonical": canonical}
        # A name in a value would be no link, so the value is shown as a number, after its type.
        if isinstance(node.value, ast.Attribute | ast.Call) and isinstance(value, int | Handle):
            options |= {"type": type(value).__name__, "value": str(int(value))}
        if isinstance(node.value, ast.Attribute):
            docstring += f"\n\nThe same as `{ast.unparse(node.value)}`."
        return directive("py:data", name, _body(docstring).strip(), **options)

    def _resolved(self, name: str) -> source.Definition:
        if target := self._definitions[name].renames:
            return source.Definition(self._definitions[target].node, f"The same as `{target}`.")
        return self._definitions[name]

    def _member(self, owner: type, name: str, definition: source.Definition) -> str:
        node, text, options = definition.node, definition.docstring, {"no_contents_entry": ""}
        if issubclass(owner, enum.Enum):
            value = int(getattr(owner, name))
            options["value"] = f"{value:#x}" if issubclass(owner, enum.Flag) else str(value)
            options["canonical"] = f"{self.module}.{name}"
            library = self._package._library
            if owner.__name__ == library._status and library.is_fatal(getattr(owner, name)):
                text += "\n\nThe manual says how to find the cause, under :doc:`/debugging`."
        elif isinstance(node, ast.AnnAssign):
            options["type"] = re.sub(r"\b(builtins|_pointers)\.", "", ast.unparse(node.annotation))
        else:
            return ""
        return directive("py:attribute", name, _body(text), **options)


def _body(docstring: str) -> str:
    """A docstring's headings must not become sections of the page."""
    return _SECTION.sub(r".. rubric:: \1\n\n", _EXCEPTION.sub(r"`\g<0>`", docstring))


def _facts(kind: type) -> str:
    if issubclass(kind, Struct):
        size = f"{kind._size} byte{'s' * (kind._size != 1)}, aligned to {kind._alignment}"
        offsets = [field.offset for field in kind._fields.values()]
        union = " It is a union: its fields overlap." * (len(offsets) > 1 and not any(offsets))
        return directive("container", "facts", f"A `~cudajit_bindings.Struct` of {size}.{union}")
    if issubclass(kind, enum.Flag):
        return directive("container", "facts", "Flags, which combine with ``|``.")
    return ""
