"""Patterns of names in a library's TOML file, in which ``*`` stands for any text."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable


@functools.cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile("(.*)".join(map(re.escape, pattern.split("*"))))


def matches(pattern: str, name: str) -> bool:
    return _compiled(pattern).fullmatch(name) is not None


def any_matches(patterns: Iterable[str], name: str) -> bool:
    return any(matches(pattern, name) for pattern in patterns)


def carry_over(pattern: str, name: str, template: str) -> str:
    """``template``, with each ``*`` replaced by what that of ``pattern`` stands for in ``name``."""
    found = _compiled(pattern).fullmatch(name)
    for text in found.groups() if found else ():
        template = template.replace("*", text, 1)
    return template
