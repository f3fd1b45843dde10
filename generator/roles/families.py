"""Groups the raw pointers of a large library, so that one override by pattern settles many."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from generator.dtypes import ADDRESSES, dtype_of
from generator.model import Function
from generator.patterns import covering
from generator.roles import Plan
from generator.scope import Scope


@dataclass(frozen=True)
class Family:
    """The pointers that have one name and the same likeliest role."""

    parameter: str
    role: str
    """In TOML."""
    reason: str
    functions: tuple[Function, ...]
    others: frozenset[str]
    """The functions with a parameter of this name that is not one of these."""
    points_to_numbers: bool

    def override(self) -> Iterator[str]:
        """Its keys, in TOML. They reach these pointers and no other."""
        patterns = covering([each.name for each in self.functions], self.others)
        yield f"functions = {json.dumps(patterns)}"
        yield f"roles.{self.parameter} = {self.role}"


def families(plans: Sequence[Plan], scope: Scope) -> list[Family]:
    """The largest comes first."""
    members: dict[tuple[str, str], list[Plan]] = defaultdict(list)
    having: dict[str, set[str]] = defaultdict(set)
    for plan in plans:
        for name, role in plan.suggestions.items():
            members[name, role].append(plan)
        for name in plan.roles:
            having[name].add(plan.function.name)
    found = [
        Family(
            name,
            role,
            same[0].roles[name].reason,
            tuple(plan.function for plan in same),
            frozenset(having[name].difference(plan.function.name for plan in same)),
            _points_to_numbers(same[0].function, name, scope),
        )
        for (name, role), same in members.items()
    ]
    return sorted(found, key=lambda family: -len(family.functions))


def _points_to_numbers(function: Function, name: str, scope: Scope) -> bool:
    target = next(scope.item(each.type) for each in function.parameters if each.name == name)
    return target is not None and dtype_of(target, scope) not in (None, ADDRESSES)
