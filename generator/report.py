"""What a run did, and what it left for a person to settle."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from generator.binding import Bound
from generator.library import Library
from generator.patterns import any_matches
from generator.roles import Plan, signature


@dataclass(frozen=True)
class Report:
    bound: tuple[Bound, ...]
    absent: tuple[Library, ...]
    failures: Mapping[str, str]
    """Why each of these libraries could not be generated."""
    pinned: bool

    def lines(self) -> list[str]:
        # An override under `signatures` would fail the pinned release, if that lacks the function.
        key = "signatures" if self.pinned else "older_signatures"
        lines = [line for each in self.bound for line in _library(each, key)]
        lines += [f"{each.name}: skipped, as there is no {each.header}" for each in self.absent]
        return lines + self.failure_lines()

    def failure_lines(self) -> list[str]:
        return [f"{name}: failed, and is left out: {why}" for name, why in self.failures.items()]


def _library(bound: Bound, key: str) -> Iterator[str]:
    counts = {
        "function": bound.wrappers,
        "enum": bound.enums,
        "struct": bound.structs,
        "handle": bound.handles,
        "callback type": bound.callbacks,
        "constant": bound.constants,
    }
    figures = (f"{len(of)} {noun}{'s' * (len(of) != 1)}" for noun, of in counts.items() if of)
    yield f"{bound.library.name}: {', '.join(figures)}"
    place, toml = bound.unit.where, f"generator/libraries/{bound.library.name}.toml"
    for name in bound.library.more_headers:
        if name not in bound.header.files:
            yield f"  there is no {name}, so its declarations are left out"
    skipped = [each for each in bound.skipped if not any_matches(bound.library.left_out, each.name)]
    if skipped:
        yield from (f"  the included file {name} was not found" for name in bound.header.unread)
    for each in skipped:
        yield f"  {place(each.line)}: skipped {each.name}: {each.reason}"
    for wrapper in bound.wrappers:
        where = f"  {place(wrapper.plan.function.line)}"
        yield from (f"{where}: {each}" for each in _remarks(wrapper.plan, key))
        if wrapper.plan.suggestions:
            yield f"    If the header agrees, add this to {toml}:"
            yield from (f"      {each}" for each in _override(wrapper.plan, key))
    for table in bound.value_tables:
        for member in table.untyped:
            yield (
                f"  no type is known for the value of {member}. "
                f"Add one to [values.{table.enum}] in {toml}."
            )
    for command, line in dict.fromkeys(bound.documentation.unknown_commands):
        yield f"  {place(line)}: unknown command {command}, kept as text"


def _remarks(plan: Plan, key: str) -> Iterator[str]:
    for written in plan.outdated:
        yield (
            f"changed signature: what was written for {written} is not applied. "
            f'If it still holds, add "{signature(plan.function)}" to its {key}.'
        )
    for name, role in plan.roles.items():
        if role.kind == "raw":
            yield f"raw pointer {name} of {plan.function.name}: {role.reason}"


def _override(plan: Plan, key: str) -> Iterator[str]:
    yield "[[override]]"
    yield 'reason = "(what the header says)"'
    yield f'{key} = ["{signature(plan.function)}"]'
    yield from (f"roles.{name} = {role}" for name, role in plan.suggestions.items())
