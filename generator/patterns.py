"""Patterns of names in a library's TOML file, in which ``*`` stands for any text."""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Collection, Iterable, Mapping


@functools.cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile("(.*)".join(map(re.escape, pattern.split("*"))))


def matches(pattern: str, name: str) -> bool:
    return _compiled(pattern).fullmatch(name) is not None


def any_matches(patterns: Iterable[str], name: str) -> bool:
    return any(matches(pattern, name) for pattern in patterns)


def look_up(table: Mapping[str, str], name: str) -> str | None:
    """The entry for a name, or else that of the last pattern that it fits."""
    fitting = (value for pattern, value in reversed([*table.items()]) if matches(pattern, name))
    return table.get(name) or next(fitting, None)


def covering(names: Collection[str], others: Collection[str]) -> list[str]:
    """A few patterns that between them fit all the ``names`` and none of the ``others``."""
    if len(names) == 1:
        return list(names)
    prefix = _common_start(names)
    suffix = _common_start([name[len(prefix) :][::-1] for name in names])[::-1]
    if not any(matches(f"{prefix}*{suffix}", other) for other in others):
        return [f"{prefix}*{suffix}"]
    branches = itertools.groupby(sorted(names), lambda name: name[: len(prefix) + 1])
    near = [other for other in others if other.startswith(prefix)]
    return [pattern for _, branch in branches for pattern in covering(list(branch), near)]


def _common_start(texts: Collection[str]) -> str:
    columns = zip(*texts, strict=False)
    return "".join(each[0] for each in itertools.takewhile(lambda it: len(set(it)) == 1, columns))


def carry_over(pattern: str, name: str, template: str) -> str:
    """``template``, with each ``*`` replaced by what that of ``pattern`` stands for in ``name``."""
    found = _compiled(pattern).fullmatch(name)
    for text in found.groups() if found else ():
        template = template.replace("*", text, 1)
    return template
