"""Sentences for a docstring: how long each array must be, and how a dropped count is found."""

from __future__ import annotations

from collections.abc import Iterator

from generator.binding.draft import Draft
from generator.roles import Role
from generator.roles.role import names_in, rename

_MEASURES = {
    "array": "the length of",
    "options": "the number of options in",
    "image": "the number of bytes in",
    "attribute_in": "the number of bytes in",
    "attribute_out": "the number of bytes in",
}
_REQUIREMENTS = {
    "array": "Its length must be {}.",
    "device": "Its length must be at least {}.",
    "memory": "Its size in bytes must be at least {}.",
}


def notes(draft: Draft) -> dict[str, str]:
    """The draft's notes with these sentences added, by C name."""
    found = dict(draft.notes)
    for name, sentence in dict.fromkeys(_sentences(draft)):
        found[name] = f"{found.get(name, '')} {sentence}".lstrip()
    return found


def _sentences(draft: Draft) -> Iterator[tuple[str, str]]:
    roles = draft.plan.roles
    sources: dict[str, str] = {}  # each dropped count, and the first parameter that tells it
    for name, role in roles.items():
        if role.count and role.kind in _MEASURES and role.count not in draft.inputs:
            sources.setdefault(role.count, name)
    meanings = {
        count: f"{_MEASURES[roles[name].kind]} ``{draft.names[name]}``"
        for count, name in sources.items()
    }
    for count, meaning in meanings.items():
        yield count, f"It is {meaning}."
    for name, role in roles.items():
        if role.length and role.kind in _REQUIREMENTS:
            yield name, _REQUIREMENTS[role.kind].format(_formula(draft, role.length, meanings))
        elif role.count and role.kind == "array":
            is_source = sources.get(role.count) == name
            length = _formula(draft, role.count, meanings)
            passed = f"Its length is passed as ``{role.count}``."
            yield name, passed if is_source else f"Its length must be {length}."
        if role.equals:
            yield name, f"It is {_formula(draft, role.equals, meanings)}."
        if role.count and role.count not in sources and role.count not in draft.inputs:
            yield role.count, _of_output(draft, name, role, meanings)
        if role.values:
            yield role.values, f"It is filled in to suit ``{draft.names[role.key or name]}``."
        if role.written:
            yield role.written, f"The library sets it, and ``{name}`` is cut to that size."
        if role.user_data:
            yield role.user_data, f"It is not needed, since ``{name}`` can be a closure."


def _of_output(draft: Draft, name: str, role: Role, meanings: dict[str, str]) -> str:
    if role.length:
        return f"The room for ``{name}`` is {_formula(draft, role.length, meanings)}."
    if name in draft.sized_by_query:
        return "A first call asks the library for it, and what is returned has that length."
    return "The library sets it, and what is returned has that length."


def _formula(draft: Draft, expression: str, meanings: dict[str, str]) -> str:
    """An override's expression, with the meaning of each dropped count in it."""
    if expression in meanings:
        return meanings[expression]
    names = dict.fromkeys(names_in(expression))
    spellings = {name: draft.names[name] if name in draft.inputs else name for name in names}
    terms = (f", where ``{name}`` is {meanings[name]}" for name in names if name in meanings)
    return f"``{rename(expression, spellings)}``{''.join(terms)}"
