"""Separates a header into its documentation comments, its legal notice and its code."""

from __future__ import annotations

import bisect
import re
import textwrap
from dataclasses import dataclass, replace

_COMMENT_OR_STRING = re.compile(
    r"""
      /\*(?:[^*]++|\*(?!/))*+(?:\*/|\Z)
    | //(?P<mark>[/!]<|/(?![/<])|!(?!<))[^\n]*(?:\n[ ]*//(?P=mark)(?![/<])[^\n]*)*
    | (?<![^\n])[ ]*//(?![/!])[^\n]*(?:\n[ ]*//(?![/!])[^\n]*)*
    | //[^\n]*
    | "(?:[^"\\\n]|\\.)*"?
    | '(?:[^'\\\n]|\\.)'
    """,
    re.DOTALL | re.VERBOSE,
)
_OPENING = re.compile(r"(?:/\*\*(?![*/])|/\*!|///(?!/)|//!)<?")
_STANDS_ALONE = re.compile(r"[\\@](?:[{}]|(?:defgroup|addtogroup|page|mainpage|file)\b)")
_PLAIN_OPENING = re.compile(r"/[/*](?=\s)")
# reStructuredText and Python would take some of these for the end of a line.
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028\u2029]")


@dataclass(frozen=True)
class Comment:
    lines: tuple[str, ...]
    """Without the comment's own marks. Their indents keep their meaning relative to each other."""
    line: int
    start: int
    end: int
    looks_back: bool
    """Written ``/**<``, which describes what stands before it."""


class Source:
    """A header's text. ``code`` is that text with comments and strings blanked out."""

    def __init__(self, text: str) -> None:
        self.text = _CONTROL.sub(" ", _expand_tabs(text))
        self._line_starts = [0, *(match.end() for match in re.finditer("\n", self.text))]
        self.comments: list[Comment] = []
        self.plain_comments: list[Comment] = []
        self.code = _COMMENT_OR_STRING.sub(self._take, self.text)

    def line_of(self, offset: int) -> int:
        return bisect.bisect_right(self._line_starts, offset)

    def line_start(self, line: int) -> int:
        return self._line_starts[line - 1] if line <= len(self._line_starts) else len(self.text)

    def column_of(self, offset: int) -> int:
        return offset - self.line_start(self.line_of(offset))

    def notice(self) -> str:
        """The copyright notice that opens the header, as plain text."""
        opening = self.text[: len(self.code) - len(self.code.lstrip())]
        if self.comments:
            opening = opening[: self.comments[0].start]
        if "copyright" not in opening.lower():
            return ""
        opening = re.sub(
            r"^ *(?:/\*+|\*+/?|//+)|\*/$|\b\w+_COPYRIGHT_\w+", "", opening, flags=re.MULTILINE
        )
        text = textwrap.dedent("\n".join(line.rstrip() for line in opening.split("\n")))
        return re.sub(r"\n{3,}", "\n\n", text).strip()

    def _take(self, match: re.Match[str]) -> str:
        text = match[0].lstrip()
        start = match.end() - len(text)
        is_documentation = _OPENING.match(text)
        if opening := is_documentation or _PLAIN_OPENING.match(text):
            if text.startswith("//"):
                lines = [line.lstrip()[opening.end() :] for line in text.split("\n")]
            else:
                body = text[opening.end() :].removesuffix("*/").rstrip("*")
                lines = _without_margin(body, self.column_of(start) + opening.end())
            looks_back = opening[0].endswith("<")
            comment = Comment(tuple(lines), self.line_of(start), start, match.end(), looks_back)
            if not is_documentation:
                self.plain_comments.append(comment)
            elif self.comments and self._continues(self.comments[-1], comment):
                first = self.comments.pop()
                self.comments.append(replace(first, lines=(*first.lines, *lines), end=comment.end))
            else:
                self.comments.append(comment)
        blank = "\n".join(" " * len(line) for line in match[0].split("\n"))
        # A macro whose value is a string must not look like an include guard.
        return f'"{blank[1:]}' if text.startswith('"') else blank

    def _continues(self, first: Comment, second: Comment) -> bool:
        """Whether two comments, one right below the other, are one description in parts."""
        if self.text[first.end - 4 : second.start + 4] != "\n */\n/**\n" or first.looks_back:
            return False
        return not any(_STANDS_ALONE.search(line) for line in (*first.lines, *second.lines))


def indent_of(line: str) -> int:
    return len(line) - len(line.lstrip())


def _without_margin(body: str, column: int) -> list[str]:
    """The lines of a block comment whose text starts at ``column``, less their leading stars."""
    first, *rest = body.split("\n")
    filled = [line for line in rest if line.strip()]
    starred = [line for line in filled if line.lstrip().startswith("*")]
    if starred and (starred[0] is filled[0] or indent_of(starred[0]) < column - 1):
        margin = indent_of(starred[0])
        rest = [_without_star(line, margin) for line in rest]
    # Text beside the opening mark is pushed right by the mark, which says nothing about nesting.
    below = next((indent_of(line) for line in rest if line.strip()), 0)
    return [" " * min(column + indent_of(first), below) + first.lstrip(), *rest]


def _without_star(line: str, margin: int) -> str:
    text = line.lstrip()
    is_dereference = indent_of(line) > margin + 1 and text[1:2].strip()
    if not text.startswith("*") or is_dereference:
        return line
    # Stars stray from their column, and the text after them strays along.
    return " " * (margin + 1) + text[1:] if text.strip("* ") else ""


def _expand_tabs(text: str) -> str:
    """Undo a conversion to tabs. The runs of spaces that it left show how it was done."""
    if "\t" not in text:
        return text
    width = 8 if re.search(r"^\t* {4}", text, re.MULTILINE) else 4
    if " " * width not in text and any(_spaces_reach_stop(s, width) for s in text.split("\n")):
        return text.replace("\t", " " * width)
    return text.expandtabs(width)


def _spaces_reach_stop(line: str, width: int) -> bool:
    """Whether an editor that knows tab stops would have put a further tab in this line."""
    line = line.split("\t")[0]
    return any(line[stop - 2 : stop] == "  " for stop in range(width, len(line), width))
