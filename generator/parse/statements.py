"""Cuts a header into top-level statements and parses each alone, so one can fail alone."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from pycparser import c_ast, c_parser

from generator.errors import GeneratorError
from generator.parse.attributes import ATTRIBUTE, without_attributes
from generator.preprocess import MAX_NESTING, Token, truncated
from generator.scope import Unbindable
from generator.unit import Unit

_INTEGER = re.compile(r"(0[xX][0-9a-fA-F]+|[1-9][0-9]*|0)[uU]?[lL]{0,2}")
_IDENTIFIER = re.compile(r"[A-Za-z_]\w*")
# The first word of a declaration, a field or a parameter, where a name or a star follows it.
_USED_AS_TYPE = re.compile(
    r"(?:^|[(,;{])\s*(?:(?:typedef|const|extern|volatile)\s+)*([A-Za-z_]\w*)(?=\s+\w|\s*\*)"
)
_KEYWORDS = {
    *("typedef", "const", "extern", "volatile", "static", "inline", "struct", "union", "enum"),
    *("void", "char", "short", "int", "long", "float", "double", "signed", "unsigned", "_Bool"),
}
# A function pointer's name, a function's name, or the last name of all.
_LIKELY_NAMES = (
    re.compile(r"^typedef[^{(]*\([\w\s]*\*\s*(\w+)\s*\)"),
    re.compile(r"^[^{(\[]*?(\w+)\s*\("),
    re.compile(r"(?s)^\s*(?:struct|union|enum)\s+(\w+)\s*\{.*\}\s*;$"),
    re.compile(r"(\w+)\s*(?:\[[^]]*\]\s*)*;$"),
    re.compile(r"(\w+)\s*[{=]"),
)


@dataclass(frozen=True)
class Statement:
    text: str
    line: int

    @property
    def likely_name(self) -> str:
        """What to call a statement that cannot be parsed."""
        text = ATTRIBUTE.sub(" ", self.text)
        found = next(filter(None, (pattern.search(text) for pattern in _LIKELY_NAMES)), None)
        return found[1] if found else text.split()[0]


def split(unit: Unit, tokens: Iterable[Token]) -> Iterator[Statement]:
    pieces: list[str] = []
    first_line = line = depth = 0
    previous, in_function = "", False
    for token in tokens:
        if token.text == " ":
            pieces += [" "] * bool(pieces)
            continue
        if not pieces:
            first_line = line = token.line
        pieces.append("\n" * (token.line - line) + token.text)
        line = max(line, token.line)
        if token.text in ("(", "[", "{"):
            if token.text == "{" and depth == 0:
                in_function = previous == ")" and not _is_type("".join(pieces[:-1]))
            depth += 1
            if depth > MAX_NESTING:
                raise GeneratorError(
                    f"{unit.where(line)}: brackets are nested over the limit of {MAX_NESTING}"
                )
        elif token.text in (")", "]", "}"):
            depth = max(depth - 1, 0)
        if depth == 0 and token.text == ("}" if in_function else ";"):
            yield Statement("".join(pieces), first_line)
            pieces, in_function = [], False
        previous = token.text
    if pieces:
        raise truncated(*unit.place(line), "a declaration", unit.place(first_line)[1])


def _is_type(head: str) -> bool:
    """Whether the bracket before a brace closes an attribute, and not a function's parameters."""
    return not ATTRIBUTE.sub("", head).rstrip().endswith(")")


class Parser:
    """Remembers the typedef names seen so far, which C's grammar depends on."""

    def __init__(self, typedefs: Iterable[str] = ()) -> None:
        self._typedefs = set(typedefs)

    def give_up(self, statement: Statement) -> None:
        """Lets the users of a skipped type be parsed, so that their reason can name it."""
        if statement.text.startswith("typedef"):
            with suppress(Unbindable):
                self.parse(Statement(f"typedef int {statement.likely_name};", statement.line))

    def parse(self, statement: Statement, pack: int | None = None) -> list[c_ast.Node]:
        text = without_attributes(statement.text, pack)
        known = sorted(self._typedefs.intersection(_IDENTIFIER.findall(text)))
        prelude = "".join(f"typedef int {name};" for name in known)
        try:
            tree = c_parser.CParser().parse(f"{prelude}\n#line {statement.line}\n{text}")
        except RecursionError:
            raise Unbindable("it is nested too deeply") from None
        except (c_parser.ParseError, AssertionError, AttributeError) as error:
            raise Unbindable(self._explain(text, error)) from None
        nodes: list[c_ast.Node] = tree.ext[len(known) :]
        self._typedefs.update(node.name for node in nodes if isinstance(node, c_ast.Typedef))
        return nodes

    def _explain(self, text: str, error: Exception) -> str:
        for name in _USED_AS_TYPE.findall(text):
            if name not in self._typedefs and name not in _KEYWORDS:
                return f"it uses the unknown type {name}"
        return f"it is not C11 ({re.sub(r'^[^ ]*: ', '', str(error))})"

    def parse_expression(self, text: str) -> c_ast.Node:
        if _INTEGER.fullmatch(text):  # as most macros are, and a parser takes long to set up
            return c_ast.Constant("int", text)
        nodes = self.parse(Statement(f"int __value = ({text});", 1))
        if len(nodes) != 1:
            raise Unbindable("it is not a constant")
        return nodes[0].init
