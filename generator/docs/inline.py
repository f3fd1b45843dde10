"""Reads the text of one paragraph: code words, names, emphasis and escapes."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from generator.docs import commands
from generator.docs.tree import Paragraph, Span, Style

_WORD_STYLES = {
    "a": Style.EMPHASIS,
    "e": Style.EMPHASIS,
    "em": Style.EMPHASIS,
    "b": Style.STRONG,
    "c": Style.CODE,
    "p": Style.CODE,
}
_TAG_STYLES = {
    "b": Style.STRONG,
    "strong": Style.STRONG,
    "i": Style.EMPHASIS,
    "em": Style.EMPHASIS,
    "c": Style.CODE,
    "tt": Style.CODE,
    "code": Style.CODE,
    "small": Style.PLAIN,
}
_ESCAPE = r"\\([\\<>\#@&$%])"
_COMMAND = r"(?<![\w:])[\\@]"
_SUFFIX = r"(?:\(\)|\[[-\w]{0,20}\])?"
# C in running text, which would bristle with backslashes in reStructuredText.
_UNMARKED_CODE = r"""
      (?<![^\s(])\*+(?:[a-z]\w*+|\(\w+\))(?!\*)
    | \b(?:const[ ])?(?:void|char)[ ]\*+(?![\w*])
    | (?<![^\s(])(?:'\\[0nt]'|"\*"|[A-Za-z]\w*_(?:<[A-Z]+>|\*(?![\w*])))
"""
# Every repetition stops at the next opening mark, so that unclosed marks cost linear time.
_MARKUP = re.compile(
    rf"""
    (?:(?=[\\@<`*:\#'"])|\b(?=\w))  # where any of these can start, which spares trying each
    (?:
      (?P<escape>{_ESCAPE})
    | {_COMMAND}(?P<command>em|[abcep])[ ](?P<word>"[^"]{{0,200}}"|(?:[^\s<]|<(?!/))+)
    | {_COMMAND}ref[ ](?P<topic>\w+)(?:[ ]"(?P<title>[^"]{{1,200}})")?
    | {_COMMAND}ref[ ](?P<overload>::\w+)(?P<types>\([^()"]{{0,300}}\))?
      (?:[ ]?"(?P<remark>[^"]{{1,200}})")?
    | {_COMMAND}link[ ](?P<target>[^\s\\@]+)(?P<label>[^\\@]*)[\\@]endlink
    | {_COMMAND}(?P<unknown>[A-Za-z]\w*)
    | <(?P<closes>/?)(?P<tag>{"|".join(_TAG_STYLES)})>
    | <a[ ]href="(?P<href>https?://[^\s"<]+)"[^<>]*>(?P<anchor>[^<]*)</a>
    | `(?P<caption>[^`<]+)<(?P<url>https?://[^\s`<>]+)>`__?
    | (?<![^\s(])(?P<ticks>``?)(?P<quoted>[^`]+)(?P=ticks)(?![\w`])
    | (?P<code>{_UNMARKED_CODE})
    | (?P<address>https?://[^\s<>\\]+)
    | (?<![\w:])(?P<name>(?:[A-Za-z_]\w*)?(?:::[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)*)+{_SUFFIX})
    | (?<![^\s(]):(?P<one_colon>[A-Z]{{2}}\w++(?:::\w++)*+)(?!:)
    | (?<![^\s(])\#(?P<hashed>[A-Za-z_]\w*)
    )
    """,
    re.VERBOSE,
)
_ENTITIES = {"&tm;": "\u2122", "&reg;": "\u00ae"}
_ENTITY = re.compile(" ?&(?:tm|reg);")
_BRACKETS = {")": "(", "]": "[", "}": "{"}


def read_paragraphs(texts: Sequence[str]) -> list[Paragraph]:
    """A paragraph for each text between line breaks. A tag may span several."""
    paragraphs: list[list[Span]] = [[]]
    joined = "\n".join(" ".join(text.split()) for text in texts)
    for span in _read_spans(_ENTITY.sub(lambda found: _ENTITIES[found[0].strip()], joined)):
        first, *rest = span.text.split("\n")
        paragraphs[-1].append(Span(first, span.style))
        paragraphs += [[Span(text, span.style)] for text in rest]
    return [Paragraph(spans) for spans in map(merged, paragraphs) if spans]


def _read_spans(text: str) -> list[Span]:
    matches = list(_MARKUP.finditer(text))
    paired = _paired_tags(matches)
    spans: list[Span] = []
    styles = [Style.PLAIN]
    position = 0
    for match in matches:
        spans.append(Span(text[position : match.start()], styles[-1]))
        position = match.end()
        if match.start() not in paired:
            spans += _spans_of(match, styles[-1])
        elif match["closes"]:
            styles.pop()
        else:
            styles.append(_TAG_STYLES[match["tag"]])
    spans.append(Span(text[position:]))
    return spans


def merged(spans: list[Span]) -> list[Span]:
    """The same text with no empty span, and with neighbouring runs of one style joined."""
    runs: list[tuple[Style, list[str]]] = []
    for span in spans:
        is_name = span.style in (Style.NAME, Style.TOPIC, Style.LINK)
        if runs and runs[-1][0] is span.style and not is_name:
            runs[-1][1].append(span.text)
        elif span.text:
            runs.append((span.style, [span.text]))
    return [Span("".join(texts), style) for style, texts in runs]


def _paired_tags(matches: list[re.Match[str]]) -> set[int]:
    """Where tags stand that have a partner. A lone one is a placeholder, such as ``<i>``."""
    paired: set[int] = set()
    opened: list[re.Match[str]] = []
    for match in matches:
        if match["tag"] and not match["closes"]:
            opened.append(match)
        elif opened and opened[-1]["tag"] == match["tag"]:
            paired |= {opened.pop().start(), match.start()}
    return paired


def _spans_of(match: re.Match[str], style: Style) -> Iterator[Span]:
    if match["escape"]:
        yield Span(match[0][1], style)
    elif match["command"]:
        word, punctuation = _split_word(re.sub(_ESCAPE, r"\1", match["word"]))
        is_name = re.fullmatch(r"(::\w+)+", word)
        yield Span(word, Style.NAME if is_name else _WORD_STYLES[match["command"]])
        yield Span(punctuation, style)
    elif match["topic"]:
        yield Span(f"{match['topic']} {match['title'] or ''}".strip(), Style.TOPIC)
    elif match["overload"]:
        yield from _overload(match["overload"], match["types"], match["remark"] or "")
    elif match["target"]:
        yield from _link(match["target"].lstrip("#"), match["label"].strip())
    elif match["unknown"] in commands.PHRASES:
        yield Span(commands.PHRASES[match["unknown"]], style)
    elif match["unknown"]:
        yield Span(match[0], Style.CODE)
    elif match["href"]:
        yield Span(f"{match['anchor']} ({match['href']})", style)
    elif match["url"]:
        yield Span(f"{match['caption'].strip()} ({match['url']})", style)
    elif match["quoted"] or match["code"]:
        yield Span(match["quoted"] or match["code"], Style.CODE)
    elif match["one_colon"]:
        yield Span(":" + match[0], Style.NAME)
    elif match["name"] or match["hashed"]:
        yield Span(match[0], Style.NAME)
    else:
        yield Span(match[0], style)


def _overload(name: str, types: str | None, title: str) -> Iterator[Span]:
    """One of a function's forms in C++. Its title mostly starts with the name again."""
    yield Span(name, Style.NAME)
    if types:
        yield from (Span(" "), Span(types, Style.CODE))
    if remark := title.removeprefix(name.removeprefix("::")).strip():
        yield Span(f" {remark}")


def _link(target: str, label: str) -> Iterator[Span]:
    """A label that is itself a name, such as one status of an enum, is the better target."""
    if re.fullmatch(r"[A-Z0-9]+_\w+,?", label):
        yield Span("::" + label.rstrip(","), Style.NAME)
    else:
        yield Span(f"{target} {label}".strip(), Style.TOPIC)


def _split_word(word: str) -> tuple[str, str]:
    """Separate the word after a command from the sentence's punctuation that clings to it."""
    unmatched = {close: word.count(close) - word.count(open_) for close, open_ in _BRACKETS.items()}
    end = len(word)
    while end > 1:
        last = word[end - 1]
        if word.endswith("...", 0, end):
            break
        if word.endswith(("'s", "\u2019s"), 1, end):
            end -= 1
        elif unmatched.get(last, 0) > 0:
            unmatched[last] -= 1
        elif last not in ".,;:?!":
            break
        end -= 1
    return word[:end], word[end:]
