"""What a run did, and what it left for a person to settle."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from generator.binding import Bound
from generator.library import Library, Origin
from generator.model import Skipped
from generator.patterns import any_matches
from generator.roles import Plan, signature
from generator.roles.families import Family, families

_FEW = 8
"""More findings of one kind than this are grouped."""
_MOST_GROUPS = 12


@dataclass(frozen=True)
class Report:
    bound: tuple[Bound, ...]
    absent: tuple[Library, ...]
    failures: Mapping[str, str]
    """Why each of these libraries could not be generated."""
    pinned: bool

    def lines(self) -> list[str]:
        lines = [line for each in self.bound for line in _library(each, self.pinned)]
        lines += [f"{each.name}: skipped, as there is no {each.header}" for each in self.absent]
        return lines + self.failure_lines()

    def failure_lines(self) -> list[str]:
        return [f"{name}: failed, and is left out: {why}" for name, why in self.failures.items()]


def _library(bound: Bound, pinned: bool) -> Iterator[str]:
    library, place = bound.library, bound.unit.where
    counts = {
        "function": bound.wrappers,
        "enum": bound.enums,
        "struct": bound.structs,
        "handle": bound.handles,
        "callback type": bound.callbacks,
        "constant": bound.constants,
    }
    yield f"{library.name}: {', '.join(_count(len(of), noun) for noun, of in counts.items() if of)}"
    for name in library.more_headers:
        if name not in bound.header.files:
            yield f"  there is no {name}, so its declarations are left out"
    yield from _skipped(bound)
    # An override under `signatures` would fail the pinned release, if that lacks the function.
    key = "signatures" if pinned or library.origin is Origin.USER else "older_signatures"
    yield from _pointers(bound, key)
    if library.origin is Origin.USER:
        yield from _taken_for_device_arrays(bound)
    for table in bound.value_tables:
        if table.untyped:
            yield (
                f"  no type is known for the value of {_some(table.untyped)}. "
                f"Add one to [values.{table.enum}] in {library.file}."
            )
    lines: dict[str, set[int]] = defaultdict(set)
    for command, line in bound.documentation.unknown_commands:
        lines[command].add(line)
    for command, found in list(lines.items())[:_MOST_GROUPS]:
        more = f", here and on {_count(len(found) - 1, 'more line')}" * (len(found) > 1)
        yield f"  {place(min(found))}: unknown command {command}, kept as text{more}"


def _skipped(bound: Bound) -> Iterator[str]:
    by_reason: dict[str, list[Skipped]] = defaultdict(list)
    for each in bound.skipped:
        if not any_matches(bound.library.left_out, each.name):
            by_reason[each.reason].append(each)
    if by_reason:
        yield from (f"  the included file {name} was not found" for name in bound.header.unread)
    groups = [[each] for same in by_reason.values() for each in same]
    if len(groups) > 2 * _MOST_GROUPS:
        groups = sorted(by_reason.values(), key=len, reverse=True)
    for group in sorted(groups[: 2 * _MOST_GROUPS], key=lambda group: group[0].line):
        names = _some([each.name for each in group])
        yield f"  {bound.unit.where(group[0].line)}: skipped {names}: {group[0].reason}"
    if rest := [each.name for group in groups[2 * _MOST_GROUPS :] for each in group]:
        yield f"  skipped for other reasons, which each one's AttributeError gives: {_some(rest)}"


def _pointers(bound: Bound, key: str) -> Iterator[str]:
    plans = [wrapper.plan for wrapper in bound.wrappers]
    are_many = sum(bool(plan.suggestions) for plan in plans) > _FEW
    for plan in plans:
        where = f"  {bound.unit.where(plan.function.line)}"
        for written in plan.outdated:
            yield (
                f"{where}: changed signature: what was written for {written} is not applied. "
                f'If it still holds, add "{signature(plan.function)}" to its {key}.'
            )
        for name, role in plan.roles.items():
            if role.kind == "raw" and not (are_many and plan.suggestions):
                yield f"{where}: raw pointer {name} of {plan.function.name}: {role.reason}"
        if plan.suggestions and not are_many:
            yield from _override(bound, _for_one(plan, key))
    if are_many:
        yield from _by_family(bound, families(plans, bound.types.scope))


def _by_family(bound: Bound, found: Sequence[Family]) -> Iterator[str]:
    total = sum(len(each.plans) for each in found)
    yield f"  {total} raw pointers, of {len(found)} kinds. The commonest come first."
    to_numbers = sum(len(each.plans) for each in found if each.points_to_numbers)
    if not bound.library.pointers and 2 * to_numbers > total:
        yield '  Most point to numbers. If those are on the device, say pointers = "device".'
    for family in found[:_MOST_GROUPS]:
        names = _some([plan.function.name for plan in family.plans], 2)
        where = bound.unit.where(family.plans[0].function.line)
        yield f"  {where}: raw pointer {family.parameter} of {names}"
        yield from _override(bound, family.override())
    if rest := found[_MOST_GROUPS:]:
        kinds = _some(list(dict.fromkeys(each.parameter for each in rest)), 20)
        yield f"  The other kinds are shown once these are settled: {kinds}"


def _taken_for_device_arrays(bound: Bound) -> Iterator[str]:
    """Lets the author spot one that is on the host."""
    names = Counter(
        name
        for wrapper in bound.wrappers
        for name in wrapper.plan.by_rule
        if wrapper.plan.roles[name].kind == "device"
    )
    if names:
        listed = _some([f"{name} ({count})" for name, count in names.most_common()], 40)
        yield f'  pointers = "device" made device arrays of: {listed}'


def _for_one(plan: Plan, key: str) -> Iterator[str]:
    yield f'{key} = ["{signature(plan.function)}"]'
    yield from (f"roles.{name} = {role}" for name, role in plan.suggestions.items())


def _override(bound: Bound, keys: Iterator[str]) -> Iterator[str]:
    yield f"    If the header agrees, add this to {bound.library.file}:"
    for line in ("[[override]]", 'reason = "(what the header says)"', *keys):
        yield f"      {line}"


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _some(names: Sequence[str], most: int = 3) -> str:
    more = f" and {len(names) - most} more" * (len(names) > most)
    return ", ".join(names[:most]) + more
