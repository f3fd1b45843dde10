"""Reads the site's HTML with patterns, since a parser would take minutes over all of it."""

import html
import re
from typing import NamedTuple

_ENTRY = re.compile(
    r'<dl class="py (\w+)[^"]*">\s*<dt [^>]*id="([^"]+)">(.*?)</dt>\s*<dd>(</dd>)?', re.DOTALL
)
_LINK = re.compile(r'<a class="reference[^"]*" href="([^"]+)"[^>]*>(.*?)</a>', re.DOTALL)
# The entry's own name, the keyword before it, and the name of each parameter.
_DECLARED = re.compile(
    r"""^.*?<span\ class="sig-name\ descname">.*?</span></span>
    | <em\ class="sig-param">(?:<span\ class="o"><span\ class="pre">\*+</span></span>)?
      <span\ class="n"><span\ class="pre">\w+""",
    re.DOTALL | re.VERBOSE,
)
_STRING_OR_NAME = re.compile(r"""'[^']*'|"[^"]*"|(?<![\w.])([A-Za-z_][\w.]*)""")


class Signature(NamedTuple):
    kind: str
    name: str
    links: dict[str, str]
    unlinked: set[str]
    is_explained: bool
    """It has a text, or is an alias that shows what it stands for."""


def article_of(path):
    text = path.read_text("utf-8")
    return text[text.find("<article") : text.find("</article>")]


def text_of(markup):
    return html.unescape(re.sub(r"<[^>]*>", "", markup))


def links_in(markup):
    """The address of each link, by its text."""
    return {text_of(text): address for address, text in _LINK.findall(markup)}


def signatures_in(article):
    for kind, name, markup, has_no_text in _ENTRY.findall(article):
        rest = text_of(_LINK.sub(" ", _DECLARED.sub(" ", markup)))
        unlinked = set(filter(None, _STRING_OR_NAME.findall(rest)))
        is_explained = not has_no_text or (kind == "type" and "=" in rest)
        yield Signature(kind, name, links_in(markup), unlinked, is_explained)
