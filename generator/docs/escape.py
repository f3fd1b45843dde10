"""Spells text in reStructuredText so that it stays text, with as few backslashes as will do."""

from __future__ import annotations

import re
from collections.abc import Sequence

from generator.docs.inline import merged
from generator.docs.quoting import quoted
from generator.docs.tree import Span, Style

_MARKS = {Style.EMPHASIS: "*", Style.STRONG: "**", Style.CODE: "``", Style.LINK: "`"}
_GLUE = "\0"
"""Stands for a space at which no line may end. Comments hold no control characters."""
_NOTHING = "\\" + _GLUE
"""An escaped space, which separates markup from its neighbour and is not shown."""

_INLINE_HAZARD = re.compile(
    r"""
      [\\`]
    | (?<![A-Za-z0-9])[*|](?![ ])
    | (?<=\])_
    | (?:(?<=script)|(?<=\bdata)):(?=\S)
    """,
    re.VERBOSE | re.IGNORECASE,
)
_REFERENCE = re.compile(r"\b[^\W_]\w*_\b")
_BLOCK_START = re.compile(
    r"""
      [-+*\u2022\u2023\u2043|](?:[ ]|$)
    | \(?(?:\d+|[A-Za-z]|[ivxlcdm]+|[IVXLCDM]+|\#)[.)](?:[ ]|$)
    | :[^ ] | >>> | \.\.(?:[ ]|$) | __(?:[ ]|$) | \+- | =+[ ]
    | [-+/][^ ]*(?:[ ][^ ]+)?$ | [-+/].*,[ ][-+/]
    """,
    re.VERBOSE,
)
_RULE = re.compile(r"([!-/:-@\[-`{-~])\1*")


def wrap(spans: Sequence[Span], width: int) -> list[str]:
    """The lines of a paragraph."""
    lines: list[str] = []
    text = _spell(spans)
    if "\\" in text:
        text = _spell(quoted(_spellable_spans(spans), _needs_escape))
    for word in text.split():
        if lines and (len(lines[-1]) + len(word) < width or _clings(lines[-1], word)):
            lines[-1] += " " + word
        else:
            lines.append(word)
    if not lines:
        return []
    if lines[1:] and _RULE.fullmatch(lines[-1]):  # Alone, it would underline a title.
        lines[-2:] = [" ".join(lines[-2:])]
    if lines[-1].endswith("::"):
        before, space, last = lines[-1].rpartition(" ")
        lines[-1] = before + space + (_as_code(last) or last[:-1] + "\\:")
    if _BLOCK_START.match(lines[0]) or _RULE.fullmatch(lines[0]):
        first, space, rest = lines[0].partition(" ")
        lines[0] = (_as_code(first) or first) + space + rest
    if _BLOCK_START.match(lines[0]):
        lines[0] = "\\" + lines[0]
    lines = [_NOTHING + line if _RULE.fullmatch(line) else line for line in lines]
    return [line.replace(_GLUE, " ") for line in lines]


def _as_code(word: str) -> str:
    """Nothing, if the word holds markup already."""
    return "" if re.search(r"[\\`*]", word) else f"``{word}``"


def _needs_escape(word: Sequence[Span]) -> bool:
    marked = (_MARKS.get(s.style, "") + s.text + _MARKS.get(s.style, "") for s in word)
    return _spell(word).replace(_GLUE, " ") != "".join(marked)


def _clings(line: str, word: str) -> bool:
    """A lone mark stays with its neighbour. At a line's start it would look like markup."""
    return len(line) == 1 or (len(word) == 1 and not word.isalnum() and line[-2:-1] != " ")


def _spell(spans: Sequence[Span]) -> str:
    spans = _spellable_spans(spans)
    pieces = []
    for index, span in enumerate(spans):
        if span.style not in _MARKS:
            pieces.append(_escape(span.text))
            continue
        if index and not _may_precede(spans[index - 1], span):
            pieces.append(_NOTHING)
        pieces.append(_MARKS[span.style] + _content(span) + _MARKS[span.style])
        if index + 1 < len(spans) and not _may_follow(spans[index + 1]):
            pieces.append(_NOTHING)
    return "".join(pieces)


def _spellable_spans(spans: Sequence[Span]) -> list[Span]:
    return merged([piece for span in spans for piece in _spellable(span)])


def _spellable(span: Span) -> list[Span]:
    """Markup can neither start nor end with a space, and code cannot hold its own mark."""
    text = span.text.strip()
    if span.style not in _MARKS or not text or (span.style is Style.CODE and "``" in text):
        return [Span(span.text)]
    before, _, after = span.text.partition(text)
    return [Span(before), Span(text, span.style), Span(after)]


def _content(span: Span) -> str:
    if span.style in (Style.CODE, Style.LINK):
        return span.text.replace(" ", _GLUE)
    return re.sub(r"[\\*]", r"\\\g<0>", span.text)


def _escape(text: str) -> str:
    text = _INLINE_HAZARD.sub(r"\\\g<0>", text)
    return _REFERENCE.sub(_escape_reference, text) if "_" in text else text


def _escape_reference(match: re.Match[str]) -> str:
    stem = match[0].rstrip("_")
    return stem + "\\_" * (len(match[0]) - len(stem))


def _may_precede(before: Span, markup: Span) -> bool:
    if before.style in _MARKS:
        return True  # It has added the separator already.
    last = before.text[-1]
    # Markup between a pair of quotes or brackets is taken for a quoted mark.
    return last == " " or (last in "-/'\"<([{" and markup.text[0] not in "'\">)]}")


def _may_follow(after: Span) -> bool:
    return after.style not in _MARKS and bool(
        re.match(r"""[-.,;!?/'")\]}> ]|:(?!\S)""", after.text)
    )
