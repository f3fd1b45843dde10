"""Which names a piece of generated code uses, where they are made only at their first use."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from generator.binding.structs import StructField

_STRING_OR_NAME = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|(?<![\w.])([A-Za-z_]\w*)""")


def names_used(code: str) -> set[str]:
    """All but attributes and the words in strings."""
    return set(filter(None, _STRING_OR_NAME.findall(code)))


@dataclass(frozen=True)
class References:
    """How a module spells its own deferred names. A plain global would not have them made."""

    deferred: frozenset[str] = frozenset()

    def qualify(self, code: str, but: Collection[str] = ()) -> str:
        def spell(found: re.Match[str]) -> str:
            is_deferred = found[1] in self.deferred and found[1] not in but
            return f"_own.{found[0]}" if is_deferred else found[0]

        return _STRING_OR_NAME.sub(spell, code)

    def annotation(self, field: StructField) -> str:
        """Users see it, so the names that are made with the struct stay plain."""
        return self.qualify(field.annotation, but=names_used(field.kind.partition("lambda")[0]))


def references(classes: Iterable[str], values: Mapping[str, str]) -> References:
    """A value is deferred if it uses a name that is. Each comes after those that it uses."""
    deferred = set(classes)
    for name, code in values.items():
        if not deferred.isdisjoint(names_used(code)):
            deferred.add(name)
    return References(frozenset(deferred))


def needs(code: Mapping[str, str], imported: Collection[str]) -> dict[str, list[str]]:
    """For each function that needs imported names, itself or through others: those and the others.

    ``code`` has the text of each of a module's functions.
    """
    direct = {name: names_used(text) for name, text in code.items()}
    reached = {}
    for name in code:
        found, pending = {name}, [name]
        while pending:
            new = direct.get(pending.pop(), set()) - found
            found |= new
            pending += new
        reached[name] = found
    deferred = [name for name in code if not reached[name].isdisjoint(imported)]
    wanted = {*deferred, *imported}
    return {name: sorted(reached[name] & wanted - {name}) for name in deferred}
