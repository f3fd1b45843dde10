"""Cuts a comment's lines into the tokens that give it structure."""

from __future__ import annotations

import enum
import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from generator.docs import commands
from generator.docs.comments import indent_of


class Kind(enum.Enum):
    BLANK = enum.auto()
    TEXT = enum.auto()
    BULLET = enum.auto()
    """What may be a list item's marker. The reader decides, as it knows what came before."""
    COMMAND = enum.auto()
    TAG = enum.auto()
    BREAK = enum.auto()
    CODE = enum.auto()
    UNKNOWN = enum.auto()
    """Only for the report: the command is also part of a text token."""


@dataclass(frozen=True)
class Token:
    kind: Kind
    text: str
    row: int
    column: int | None
    """The line's indent, if the token is the first on its line."""
    argument: str = ""


_BULLET = re.compile(r"(?:-\#|[-+*\u2022]|\(?(?:\d{1,3}|[a-z])\)|(?:\d{1,3}|[a-z])\.)(?= +\S)")
_STRUCTURE = re.compile(
    r"""
      \\[\\<@] | (?<![^\s(])`[^`]+`
    | (?P<newline>(?<!['"])\\n(?![\w'"]))
    | (?<![\w:])[\\@](?P<command>[A-Za-z]\w*|[{}])
    | (?i:<(?P<tag>/?(?:table|tr|td|th|ul|ol|li|br|p|pre))(?:[ ]+\w+=[^<>]*|[ ]?/)?>)
    """,
    re.VERBOSE,
)
_DIRECTION = r"(?:\[(?:in|out|[, ])+\])?"
_PARAMETER = re.compile(rf" *{_DIRECTION} *[-*]*(\w+(?:,\w+)*)? *{_DIRECTION}(?: *[-:](?!\S))?")
_WORD = re.compile(r" *(\w*)")
_FIRST_ITEM = re.compile(r" +(1\.)(?= +\S)")
_ROW_SPAN = re.compile(r"""rowspan=["']?(\d\d?)""", re.IGNORECASE)
_FENCE = re.compile(r"(```|~~~)[\w+]* *")
_TABLE_RULE = re.compile(r"\|? *:?-+:? *(?:\| *:?-+:? *)+\|? *")
_TAKES_LINE = (
    commands.HEADINGS | commands.TOPICS | commands.SUBJECTS | {"file", "par", "name", "cond"}
)
_CONTAINERS = {"tr": ["table"], "td": ["table"], "th": ["table"], "li": ["ul", "ol"]}


def tokenize(lines: Sequence[str]) -> Iterator[Token]:
    return _Scanner(lines).tokens()


class _Scanner:
    def __init__(self, lines: Sequence[str]) -> None:
        self._lines = lines
        self._row = 0
        self._position = 0
        self._column: int | None = None
        self._closed_tags = set(re.findall(r"</(\w+)>", "\n".join(lines).lower()))

    def tokens(self) -> Iterator[Token]:
        while self._row < len(self._lines):
            line = self._lines[self._row]
            self._position = self._column = indent_of(line)
            if not line.strip():
                yield self._token(Kind.BLANK)
            elif self._starts_pipe_table():
                yield from self._pipe_table()
            else:
                if fence := _FENCE.fullmatch(line, self._position):
                    self._position = fence.end()
                    yield self._code(re.compile(fence[1]))
                elif bullet := _BULLET.match(line, self._position):
                    self._position = bullet.end()
                    yield self._token(Kind.BULLET, bullet[0])
                yield from self._rest_of_line()
            self._row += 1

    def _token(self, kind: Kind, text: str = "", argument: str = "") -> Token:
        column, self._column = self._column, None
        return Token(kind, text, self._row, column, argument)

    def _rest_of_line(self) -> Iterator[Token]:
        searched = self._position
        while match := _STRUCTURE.search(self._lines[self._row], searched):
            searched = match.end()
            command, tag = match["command"], (match["tag"] or "").lower()
            if match["newline"] or command in commands.BLOCK or self._is_markup(tag):
                yield from self._text(match.start())
                self._position = match.end()
                yield self._command(command) if command else self._tag(tag or "br", match[0])
                if command in commands.ADMONITIONS:
                    yield from self._first_item()
                searched = self._position
            elif command and command not in commands.INLINE:
                yield Token(Kind.UNKNOWN, match[0], self._row, None)
        yield from self._text(len(self._lines[self._row]))

    def _first_item(self) -> Iterator[Token]:
        """A numbered list may start on the line of its note."""
        if item := _FIRST_ITEM.match(self._lines[self._row], self._position):
            self._column, self._position = item.span(1)
            yield self._token(Kind.BULLET, item[1])

    def _text(self, end: int) -> Iterator[Token]:
        if text := self._lines[self._row][self._position : end].strip():
            yield self._token(Kind.TEXT, text)

    def _is_markup(self, tag: str) -> bool:
        """A tag whose element is never closed is a placeholder in the text."""
        name = tag.lstrip("/")
        return name == "br" or not self._closed_tags.isdisjoint(_CONTAINERS.get(name, [name]))

    def _tag(self, tag: str, written: str) -> Token:
        if tag == "pre":
            return self._code(re.compile("</pre>", re.IGNORECASE))
        rows = _ROW_SPAN.search(written)
        kind = Kind.BREAK if tag in ("br", "p", "/p") else Kind.TAG
        return self._token(kind, tag, rows[1] if rows else "")

    def _command(self, name: str) -> Token:
        line = self._lines[self._row]
        if name in commands.VERBATIM:
            if language := re.compile(r"\{\.?\w+\}").match(line, self._position):
                self._position = language.end()
            return self._code(re.compile(rf"[\\@]{commands.VERBATIM[name]}\b"))
        if name == "latexonly" and "\\begin{" in "".join(self._lines[self._row : self._row + 3]):
            return self._code(re.compile(r"[\\@]endlatexonly\b"))
        argument = ""
        if name in _TAKES_LINE:
            argument = line[self._position :].partition("@{")[0]
            self._position += len(argument)
        elif name in ("param", "ingroup", "anchor"):
            match = (_PARAMETER if name == "param" else _WORD).match(line, self._position)
            assert match  # Every piece of either pattern is optional.
            argument, self._position = match[1] or "", match.end()
        return self._token(Kind.COMMAND, name, argument.strip())

    def _code(self, closing: re.Pattern[str]) -> Token:
        """Take the text up to ``closing``, or up to the comment's end."""
        lines = []
        while True:
            line = self._lines[self._row]
            end = closing.search(line, self._position)
            lines.append(line[self._position : end.start() if end else None].rstrip())
            if end or self._row == len(self._lines) - 1:
                self._position = end.end() if end else len(line)
                return self._token(Kind.CODE, _dedented(lines))
            self._row, self._position = self._row + 1, 0

    def _starts_pipe_table(self) -> bool:
        rule = self._lines[self._row + 1].strip() if self._row + 1 < len(self._lines) else ""
        return "|" in self._lines[self._row] and bool(_TABLE_RULE.fullmatch(rule))

    def _pipe_table(self) -> Iterator[Token]:
        """A Markdown table, as the tokens of the same table in HTML."""
        first = self._row
        yield self._token(Kind.TAG, "table")
        while self._row < len(self._lines) and "|" in self._lines[self._row]:
            if self._row != first + 1:
                yield self._token(Kind.TAG, "tr")
                row = self._lines[self._row].strip().removeprefix("|").removesuffix("|")
                for cell in row.split("|"):
                    yield self._token(Kind.TAG, "th" if self._row == first else "td")
                    yield self._token(Kind.TEXT, cell)
            self._row += 1
        self._row -= 1
        yield self._token(Kind.TAG, "/table")


def _dedented(lines: list[str]) -> str:
    first, _, rest = "\n".join(lines).strip("\n").partition("\n")
    margin = min((indent_of(line) for line in rest.split("\n") if line), default=0)
    # A first line that is deeper than all the rest is a slip, and a common one.
    text = textwrap.dedent(" " * min(indent_of(first), margin) + first.lstrip() + "\n" + rest)
    # A C comment can hold another only in this disguise.
    return text.rstrip().replace(r"\/\*", "/*").replace(r"\*\/", "*/")
