"""Groups the raw pointers of a large library, so that one override by pattern settles many."""

from __future__ import annotations

import json
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from generator.dtypes import ADDRESSES, dtype_of
from generator.model import Parameter
from generator.patterns import covering
from generator.roles import Plan
from generator.scope import Scope, spell_parameter

_NUMBERS = "numbers"
_UNKNOWN_ROLE = '"(which role)"'
"""The generator refuses it until a person has replaced it."""


@dataclass(frozen=True)
class Family:
    """The raw pointers that have one name, and point to numbers or else have one type."""

    parameter: str
    points_to_numbers: bool
    plans: tuple[Plan, ...]
    types: frozenset[str]
    others: frozenset[str]
    """The functions whose parameter of this name and one of these types is settled."""

    def override(self) -> Iterator[str]:
        """Its keys, in TOML. They reach these pointers and no other."""
        names = [plan.function.name for plan in self.plans]
        yield from _list("functions", covering(names, self.others))
        yield from _list("types", sorted(self.types))
        likeliest = {plan.suggestions[self.parameter] for plan in self.plans}
        role = likeliest.pop() if len(likeliest) == 1 else _UNKNOWN_ROLE
        yield f"roles.{self.parameter} = {role}"


def _list(key: str, items: Sequence[str]) -> list[str]:
    # Lines may break only between items, and a type has spaces of its own.
    text = ", ".join(json.dumps(item).replace(" ", "\0") for item in items)
    lines = textwrap.wrap(
        f"{key} = [{text}]", 100, subsequent_indent="    ", break_long_words=False
    )
    return [line.replace("\0", " ") for line in lines]


def families(plans: Sequence[Plan], scope: Scope) -> list[Family]:
    """The largest comes first."""
    raw: dict[tuple[str, str], list[tuple[Plan, str]]] = defaultdict(list)
    settled: dict[tuple[str, str], set[str]] = defaultdict(set)
    for plan in plans:
        for each in plan.function.parameters:
            ctype = spell_parameter(each.type)
            if each.name in plan.suggestions:
                kind = _NUMBERS if _points_to_numbers(each, scope) else ctype
                raw[each.name, kind].append((plan, ctype))
            else:
                settled[each.name, ctype].add(plan.function.name)
    found = []
    for (name, kind), members in raw.items():
        types = frozenset(ctype for _, ctype in members)
        others = frozenset(function for ctype in types for function in settled[name, ctype])
        found.append(Family(name, kind == _NUMBERS, tuple(p for p, _ in members), types, others))
    return sorted(found, key=lambda family: -len(family.plans))


def _points_to_numbers(parameter: Parameter, scope: Scope) -> bool:
    target = scope.item(parameter.type)
    return target is not None and dtype_of(target, scope) not in (None, ADDRESSES)
