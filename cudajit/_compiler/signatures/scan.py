"""Guess from the source text which kernels it defines, and what their parameters are called.

Nothing here is trusted. A right guess saves a second compile; the compiler checks each one.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

# A comment or a literal that is never closed runs to the end, so that no text is searched twice.
_TOKEN = r"""(?sx)
      //[^\n]* | /\*.*?(?:\*/|\Z)
    | (?:u8|[uUL])?R"(?P<fence>[^\s()\\]{0,16})\(.*?(?:\)(?P=fence)"|\Z)
    | (?P<directive>\#(?:"[^"\n]*"|//[^\n]*|/\*.*?(?:\*/|\Z)|[^\n])*)
    | (?P<code>"(?:\\.|[^"\\\n])*"? | '(?:\\.|[^'\\\n])*'? | [0-9][\w.']* | [\w$]+ | :: | \S)
"""
_GUARD = r"#if(?:ndef\s+|\s*!\s*defined[\s(]+)(\w+)[\s)]*(?:/[/*].*)?\n#define\s+\1\s*(?:$|1|/)"
_ATTRIBUTES = {"__attribute__", "__launch_bounds__", "__cluster_dims__", "__maxnreg__", "noexcept"}
_QUALIFIERS = {"const", "volatile", "__restrict__", "__restrict", "__grid_constant__"}
_OPENING, _CLOSING = ("(", "[", "<", "{"), (")", "]", ">", "}")
_TAGS = {"struct", "class", "union", "enum", "typename"}
_TYPE_WORDS = {"void", "char", "short", "int", "long", "double", "unsigned", "signed", "__int128"}
_ALTERNATIVE = "#else"  # in a statement: it holds tokens that the compiler never sees together

Scope = tuple[str, ...] | None  # namespaces; None inside a function or a class
Scopes = tuple[Scope, ...]


class Definition(NamedTuple):
    """What looks like the definition of a kernel."""

    name: str  # with its namespaces
    parameter_names: tuple[str | None, ...]
    is_template: bool
    is_conditional: bool  # the compiler may never see it, as under an #if
    ends_in_pack: bool = False

    def names_for(self, count: int) -> tuple[str | None, ...] | None:
        """Return the names of that many parameters, if it could have that many."""
        names = self.parameter_names
        if self.ends_in_pack and count >= len(names) - 1:
            return (*names[:-1], *[None] * (count + 1 - len(names)))
        return names if count == len(names) else None


def definitions(text: str) -> list[Definition]:
    """Find the kernels that are written out in `text`."""
    found: list[Definition] = []
    scopes: Scopes = ((),)
    scopes_at_if: list[Scopes] = []
    statement: list[str] = []
    for token, is_conditional in _tokens(text):
        scope = scopes[-1]
        if token.startswith("#if"):
            scopes_at_if.append(scopes)
        elif token.startswith("#endif"):
            del scopes_at_if[-1:]
        elif token.startswith("#el") and scopes_at_if:  # each branch may open the same brace
            scopes = scopes_at_if[-1]
            statement += [_ALTERNATIVE] if "(" in statement else []
        elif token.startswith("#"):
            continue
        elif token in ("{", "}") and _is_inside_a_list(statement):
            statement.append(token)
        elif token == "{":
            if scope is not None and "__global__" in statement:
                found += _definition(statement, scope, is_conditional)
            scopes = (*scopes, _scope_opened(statement, scope))
            statement = []
        elif token in ("}", ";"):
            if token == "}" and len(scopes) > 1:
                scopes = scopes[:-1]
            statement = []
        elif scope is not None:
            statement.append(token)
    if len(scopes) > 1:  # a brace is missing, or is in a macro
        return [each._replace(is_conditional=True) for each in found]
    return found


def sure_includes(text: str) -> list[str]:
    """Find the names of the headers that `text` includes under no condition."""
    found, depth = [], 0
    for token, _ in _tokens(text) if "include" in text else ():
        depth += token.startswith("#if") - token.startswith("#endif")
        if not depth and (match := re.match(r'#include\s*[<"]([^>"]+)', token)):
            found.append(match[1])
    return found


def _tokens(text: str) -> Iterator[tuple[str, bool]]:
    """Yield each token or whole directive, and whether an #if other than a guard is around it."""
    conditions: list[bool] = []  # for each open #if, whether it may be false
    previous = ""
    for match in re.finditer(_TOKEN, text.replace("\\\n", "")):
        token = f"#{match['directive'][1:].lstrip()}" if match["directive"] else match["code"]
        if not token:
            continue
        if match["directive"]:
            if token.startswith("#if"):
                conditions.append(True)
            elif token.startswith("#endif"):
                del conditions[-1:]
            elif conditions and token.startswith("#el"):
                conditions[-1] = True
            elif conditions and re.match(_GUARD, f"{previous}\n{token}"):
                conditions[-1] = False
        previous = token
        yield token, any(conditions)


def _is_inside_a_list(statement: list[str]) -> bool:
    """As the braces of ``__launch_bounds__(Tile{}.threads)`` are, which open no scope."""
    return _ALTERNATIVE not in statement and statement.count("(") > statement.count(")")


def _scope_opened(statement: list[str], scope: Scope) -> Scope:
    if scope is not None and "namespace" in statement:
        words = statement[statement.index("namespace") + 1 :]
        return (*scope, *(word for word in words if word.isidentifier() and word != "inline"))
    return scope if statement[-2:-1] == ["extern"] else None


def _definition(tokens: list[str], scope: tuple[str, ...], conditional: bool) -> list[Definition]:
    lists = [
        (start, end)
        for start, end in _parentheses(tokens)
        if start and tokens[start - 1] not in _ATTRIBUTES
    ]
    if not lists or not tokens[lists[-1][0] - 1].isidentifier():
        return []
    start, end = lists[-1]
    first = start - 1
    while first >= 2 and tokens[first - 1] == "::":
        first -= 2
    name = "::".join((*scope, *tokens[first:start:2]))
    parameters = _split(tokens[start + 1 : end])
    names = tuple(map(_parameter_name, parameters))
    packs = [index for index, each in enumerate(parameters) if "..." in "".join(each)]
    ends_in_pack = packs == [len(parameters) - 1]
    if _ALTERNATIVE in tokens:
        names = (None,) * len(names)
    return [Definition(name, names, "template" in tokens, conditional, ends_in_pack)]


def _parentheses(tokens: list[str]) -> list[tuple[int, int]]:
    """Return where each outermost pair of parentheses opens and closes."""
    pairs, opened = [], []
    for index, token in enumerate(tokens):
        if token == "(":
            opened.append(index)
        elif token == ")" and opened:
            start = opened.pop()
            if not opened:
                pairs.append((start, index))
    return pairs


def _split(tokens: list[str]) -> list[list[str]]:
    """Split a parameter list at its commas, and drop whatever is in brackets."""
    parameters: list[list[str]] = [[]]
    depth = 0
    for token in tokens:
        depth += (token in _OPENING) - (token in _CLOSING)
        if token == "," and not depth:
            parameters.append([])
        elif token == "(" or not (depth or token in _CLOSING):
            parameters[-1].append(token)
    return [] if parameters in ([[]], [["void"]]) else parameters


def _parameter_name(tokens: list[str]) -> str | None:
    if "=" in tokens:
        tokens = tokens[: tokens.index("=")]
    words = [token for token in tokens if token not in _QUALIFIERS and token not in _TAGS]
    if len(words) < 2 or words[-2] in ("::", ".") or words[-1] in _TYPE_WORDS:
        return None
    return words[-1] if words[-1].isidentifier() else None
