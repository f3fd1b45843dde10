"""Short names for the members of generated enums: ``warp_size``, ``stack_size`` and so on."""

from __future__ import annotations

import functools
from enum import IntEnum, IntFlag

from cudajit._bindings import bare, check
from cudajit_bindings import driver as cu


@functools.cache
def members(enum: type[IntEnum | IntFlag], prefix: str) -> dict[str, int]:
    """Map each member's name, in lower case and without its prefix, to the member."""
    return {
        name.removeprefix(prefix).lower(): member
        for name, member in enum.__members__.items()
        if name.startswith(prefix) and name != prefix + "MAX"  # a count, not a member
    }


def member(enum: type[IntEnum | IntFlag], prefix: str, key: str | int) -> int:
    """Return the member that a short name, a C name or a number stands for."""
    if not isinstance(key, str):
        return key
    known, name = members(enum, prefix), key.upper().removeprefix(prefix).lower()
    if name in known:
        return known[name]
    import difflib  # slow to import

    similar = difflib.get_close_matches(name, known, 1)
    hint = f"did you mean {similar[0]!r}?" if similar else f"the names are {', '.join(known)}"
    raise ValueError(f"{key!r} is not a {enum.__name__}; {hint}")


def survey(
    enum: type[IntEnum], prefix: str, c_type: str, function: str, *subjects: int
) -> dict[str, int]:
    """Ask a driver function about every member. Those it does not know or support are left out."""
    query = getattr(bare, function)
    value, answers, statuses = cu.ffi.new(f"{c_type} *"), {}, []
    for name, key in members(enum, prefix).items():
        statuses.append(query(value, key, *subjects))
        if not statuses[-1]:
            answers[name] = value[0]
    if not answers:  # then the members are not the cause: a kernel may have crashed, say
        check(statuses[0], function)
    return answers
