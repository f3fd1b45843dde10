"""Find where C++ text names a header, under whatever #if, and in comments too.

A match has one of three groups: `quoted`, `angled`, or `macro` if a macro stands for the name.
"""

from __future__ import annotations

import re

from cudajit._compiler import source

_GAP = rb"(?:[ \t\f\v]|/\*(?s:.)*?\*/)*+"
_NAME = rb'(?:"(?P<quoted>[^"\n]*)"|<(?P<angled>[^>\n]*)>|(?P<macro>\w+))'
# Each pattern starts with plain text, which a search finds quickly: cub alone is 20 MB. The rest
# is a look-ahead, so that a false match in a comment cannot swallow a true one. They are compiled
# on use, which spares a process that only hits the cache.
_INCLUDES = [
    rb"%b(?=%b(?:include|embed)(?:_next)?\b%b%b)" % (mark, _GAP, _GAP, _NAME)
    for mark in (b"#", b"%:")
]
_QUERIES = [
    rb"%b(?=(?:_next)?%b\(%b%b)" % (word, _GAP, _GAP, _NAME)
    for word in (b"has_include", b"HAS_INCLUDE", b"has_embed")
]


def spliced(text: bytes) -> bytes:
    """Join the lines that end in a backslash, as `includes` and `queries` need."""
    return re.sub(rb"\\[ \t]*\n", b"", text.replace(b"\r\n", b"\n").replace(b"\r", b"\n"))


def includes(text: bytes) -> list[re.Match[bytes]]:
    """Find each ``#include`` and ``#embed``."""
    return [match for pattern in _INCLUDES for match in re.finditer(pattern, text)]


def queries(text: bytes) -> list[re.Match[bytes]]:
    """Find each ``__has_include`` and ``__has_embed``."""
    return [match for pattern in _QUERIES for match in re.finditer(pattern, text)]


def line_before(match: re.Match[bytes]) -> bytes:
    """Return what stands before a match on its line."""
    return match.string[match.string.rfind(b"\n", 0, match.start()) + 1 : match.start()]


def starts_its_line(match: re.Match[bytes]) -> bool:
    """Say whether an ``#include`` could be a directive, and not just words in a comment."""
    before = line_before(match).strip()
    return not before or before.endswith(b"*/")


def sought_beside(code: str) -> tuple[list[str], bool]:
    """Return the names that are looked for beside a source, and whether a macro may give more."""
    text = spliced(source.encode(code))
    matches = [*filter(starts_its_line, includes(text)), *queries(text)]
    names = [source.decode(match["quoted"]) for match in matches if match["quoted"]]
    return names, any(match["macro"] for match in matches)
