"""Sets as code each word that reStructuredText would need a backslash in.

``help()`` shows a docstring as it is written, backslashes included. The text stays the same.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence

from generator.docs.inline import merged
from generator.docs.tree import Span, Style

_STRESSED = (Style.EMPHASIS, Style.STRONG)
_PUNCTUATED = re.compile(r"(.+?)([.,;:]?)")


def quoted(spans: Sequence[Span], needs_escape: Callable[[Sequence[Span]], bool]) -> list[Span]:
    result: list[Span] = []
    for word in _words(spans):
        if needs_escape(word) and any(span.style in _STRESSED for span in word):
            # Stress may cover a whole sentence, and is the least to lose.
            plain = [Span(span.text) if span.style in _STRESSED else span for span in word]
            result += quoted(plain, needs_escape)
        elif needs_escape(word) and (parts := _PUNCTUATED.fullmatch(_text(word))):
            result += [_as_one(word[0], parts[1]), Span(parts[2])]
        else:
            result += word
    return merged(result)


def _as_one(first: Span, text: str) -> Span:
    is_call = first.style is Style.LINK and text == first.text + "()"
    return Span(text, Style.LINK if is_call else Style.CODE)


def _text(word: Sequence[Span]) -> str:
    return "".join(span.text for span in word)


def _words(spans: Sequence[Span]) -> Iterator[list[Span]]:
    """The spans between one plain space and the next, and each such space."""
    word: list[Span] = []
    for span in spans:
        for piece in re.split(r"(\s+)", span.text) if span.style is Style.PLAIN else [span.text]:
            if piece.isspace():
                yield from (merged(word), [Span(piece)])
                word = []
            elif piece:
                word.append(Span(piece, span.style))
    yield merged(word)
