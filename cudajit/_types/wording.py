"""Values and C++ names in error messages, kept short enough not to bury what is wrong."""

from __future__ import annotations

import reprlib
from collections.abc import Collection

from cudajit._types import views

_LONGEST_NAME = 100
_MOST_LISTED = 12


def describe(value: object) -> str:
    """Name a value for an error message, briefly and without touching a device."""
    if value is None:
        return "None"
    if type(value) in (bool, int, float, complex, str):
        return f"the {type(value).__name__} {show(value)}"
    return f"a value of type {type(value).__name__}"


def brief(name: object) -> str:
    """Shorten a C++ name for an error message, by leaving out its innermost template arguments."""
    text = str(name)
    if len(text) > _LONGEST_NAME:
        text = views.plain_spelling(text)
    for depth in 3, 2, 1:
        if len(text) > _LONGEST_NAME:
            text = _without_arguments(text, depth)
    return text if len(text) <= _LONGEST_NAME else text[:_LONGEST_NAME] + "..."


def _without_arguments(text: str, depth: int) -> str:
    kept, level = [], 0
    for character in text:
        level -= character == ">"
        if level < depth:
            kept.append("<..." if character == "<" and level == depth - 1 else character)
        level += character == "<"
    return "".join(kept)


def show(value: object) -> str:
    if isinstance(value, int) and value.bit_length() > 256:  # Python refuses to print huge ones
        return f"an integer of {value.bit_length()} bits"
    return reprlib.repr(value)


def listed(names: Collection[str]) -> str:
    """Join the names of fields."""
    shown = [name if len(name) < 40 else _without_arguments(name, 1) for name in names]
    more = f" and {len(shown) - _MOST_LISTED} more" if len(shown) > _MOST_LISTED else ""
    return ", ".join(shown[:_MOST_LISTED]) + more or "none"
