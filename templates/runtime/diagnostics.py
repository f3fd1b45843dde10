"""Reads the messages in a log of NVRTC, ptxas or nvJitLink."""

from __future__ import annotations

import re
from collections.abc import Iterator

from .errors import Diagnostic

_SEVERITY = r"(?:catastrophic |internal |command-line )?(?P<severity>error|warning|remark|fatal)"
_MESSAGE = r"(?: #\d+(?:-D)?)?\s*: (?P<message>.*)"
_FORMS = tuple(
    re.compile(place + _SEVERITY + _MESSAGE, re.IGNORECASE)
    for place in (
        r"(?P<file>\S.*?)\((?P<line>\d+)\): ",
        r"(?:\S+ )?(?P<file>\S.*?), line (?P<line>\d+); ",
        r"(?:At end of source: |\w+:? )?",
    )
)
_SOURCE_INDENT = 2


def read_diagnostics(log: str) -> Iterator[Diagnostic]:
    lines = log.split("\n")
    for index, line in enumerate(lines):
        if match := next(filter(None, (form.match(line) for form in _FORMS)), None):
            found = match.groupdict()
            yield Diagnostic(
                found.get("file"),
                int(found["line"]) if "line" in found else None,
                found["severity"].lower().replace("fatal", "error"),
                found["message"].strip(),
                _column(lines[index + 1 : index + 12]),
            )


def _column(following: list[str]) -> int | None:
    """Where the caret under the quoted source line points."""
    for line in following:
        if line.strip() == "^":
            return line.index("^") - _SOURCE_INDENT + 1
        if not line.startswith((" ", "\t")):
            break
    return None
