"""Finds the overrides that were written for a function."""

from __future__ import annotations

import functools
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from generator.errors import GeneratorError
from generator.library import Library, Override
from generator.model import Function, Header
from generator.patterns import any_matches, matches
from generator.roles.role import Role, check_expression, names_in, read_role
from generator.scope import spell_parameter

_WHERE = ("reason", "signatures", "older_signatures", "functions", "types")
"""The keys of an override that change nothing by themselves."""


def signature(function: Function) -> str:
    """Parameter names are left out, since releases rename them and mean the same."""
    types = (spell_parameter(each.type) for each in function.parameters)
    return f"{function.name}({', '.join(types)})"


@functools.cache
def _squeezed(text: str) -> str:
    return re.sub(r"\s*([*,()\[\]])\s*", r"\1", " ".join(text.split()))


def _name_in(written: str) -> str:
    return written.partition("(")[0].strip()


def roles_for(function: Function, override: Override, roles: Mapping[str, Role]) -> dict[str, Role]:
    """The roles of an override, by the name of each parameter that gets one."""
    types = set(map(_squeezed, override.types))
    return {
        parameter.name: role
        for pattern, role in roles.items()
        for parameter in function.parameters
        if matches(pattern, parameter.name)
        and (not types or _squeezed(spell_parameter(parameter.type)) in types)
    }


class Overrides:
    def __init__(self, library: Library) -> None:
        self._all: list[tuple[Override, dict[str, Role]]] = []
        self._by_signature: dict[str, list[tuple[Override, dict[str, Role]]]] = defaultdict(list)
        self._by_name: dict[str, list[str]] = defaultdict(list)
        for number, override in enumerate(library.override, 1):
            where = f"{library.file}: override {number}"
            roles = {
                name: replace(read_role(role, f"{where}: {name}"), reason=override.reason)
                for name, role in override.roles.items()
            }
            if not (override.signatures or override.older_signatures or override.functions):
                raise GeneratorError(f"{where} needs signatures, older_signatures or functions")
            if not override.reason.strip():
                raise GeneratorError(f"{where}: reason is empty. Say why the override is right.")
            for each in (*override.signatures, *override.older_signatures):
                if not each.rstrip().endswith(")"):
                    raise GeneratorError(
                        f"{where}: {each!r} is no signature. Write the types of its parameters "
                        "in brackets, or put the name under functions."
                    )
            if override.log:
                check_expression(override.log, f"{where}: log")
            self._all.append((override, roles))
            for each in (*override.signatures, *override.older_signatures):
                self._by_signature[_squeezed(each)].append((override, roles))
            for each in override.signatures:
                self._by_name[_name_in(each)].append(each)

    def of(self, function: Function) -> list[tuple[Override, dict[str, Role]]]:
        """Where two disagree the later one wins, and those by signature come last."""
        by_pattern = [each for each in self._all if any_matches(each[0].functions, function.name)]
        return by_pattern + self.by_signature(function)

    def by_signature(self, function: Function) -> list[tuple[Override, dict[str, Role]]]:
        return self._by_signature.get(_squeezed(signature(function)), [])

    def functions_of(self, override: Override, header: Header) -> list[Function]:
        return [it for it in header.functions if any(each is override for each, _ in self.of(it))]

    def written_for(self, name: str) -> tuple[str, ...]:
        """The signatures that a function has in the pinned release, by its overrides' account."""
        return tuple(dict.fromkeys(self._by_name.get(name, ())))

    def unmatched(self, header: Header) -> Iterator[str]:
        """What the file says of functions and parameters that ``header`` does not have."""
        for number, (override, roles) in enumerate(self._all, 1):
            yield from (f"override {number}: {it}" for it in _unmatched(override, roles, header))


def _unmatched(override: Override, roles: Mapping[str, Role], header: Header) -> Iterator[str]:
    by_name = {each.name: each for each in header.functions}
    values = {each.name for each in header.constants}
    values.update(member.name for enum in header.enums for member in enum.members)
    found: list[Function] = []
    for written in override.signatures:
        if (function := by_name.get(_name_in(written))) is None:
            why = (each.reason for each in header.skipped if each.name == _name_in(written))
            yield f"{written} is {next((f'skipped: {it}' for it in why), 'not declared')}"
        elif _squeezed(signature(function)) == _squeezed(written):
            found.append(function)
        else:
            yield f"{written} is now {signature(function)}"
    for pattern in override.functions:
        matched = [each for each in header.functions if matches(pattern, each.name)]
        found += matched
        if not matched:
            yield f"no function matches {pattern}"
        elif roles and not any(roles_for(each, override, roles) for each in matched):
            yield f"{pattern} has no parameter for any of its override's roles"
    if not found:
        return
    subject = (*override.signatures, *override.functions)[0]
    if override == Override(**{key: getattr(override, key) for key in _WHERE}):
        yield f"it says nothing of {subject}. Give it roles, or delete it"
    if override.older_signatures:
        # Some roles may be for the parameters that another release has.
        if roles and not any(roles_for(each, override, roles) for each in found):
            yield f"{subject} has no parameter {' or '.join(roles)}"
    else:
        names = {parameter.name for each in found for parameter in each.parameters}
        mentioned = {name for role in roles.values() for name in role.mentions}
        mentioned.update(names_in(override.log))
        lacking = (mentioned - names - by_name.keys() - values).union(
            name
            for name, role in roles.items()
            if not any(roles_for(each, override, {name: role}) for each in found)
        )
        taken = {_squeezed(spell_parameter(p.type)) for f in found for p in f.parameters}
        lacking.update(f"of type {t}" for t in override.types if _squeezed(t) not in taken)
        parameters = {name for role in roles.values() for name in role.parameters}
        lacking.update(parameters.union(names_in(override.releases)) - names)
        yield from (f"{subject} has no parameter {name}" for name in sorted(lacking))
