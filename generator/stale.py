"""Finds what a library's TOML file says of things that its header does not have."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from generator.binding import Bound
from generator.library import Library
from generator.model import Header
from generator.names import unversioned
from generator.patterns import matches


def stale_entries(bound: Bound) -> list[str]:
    library, header, overrides = bound.library, bound.header, bound.overrides
    declared = {*bound.types.scope.types, *_declared(header)}
    overridden = {function.name for function in header.functions if overrides.of(function)}
    skipped = [each.name for each in bound.skipped]
    presets = {each for struct in bound.structs for each in struct.preset_keys}
    stale = [
        *overrides.unmatched(header),
        *(f"{name} is not declared" for name in _named(library) if name and _lacks(declared, name)),
        *(f"left_out: {name} is not skipped" for name in library.left_out if _lacks(skipped, name)),
        *(
            f"presets: no {struct} has both the field {field} and the constant {value}"
            for struct, fields in library.presets.items()
            for field, value in fields.items()
            if (struct, field) not in presets
        ),
        *(f"{each.name}: {each.reason}" for each in bound.skipped if each.name in overridden),
    ]
    return [f"{library.name}.toml: {each}" for each in stale]


def _lacks(names: Collection[str], pattern: str) -> bool:
    return pattern not in names and not any(matches(pattern, name) for name in names)


def _declared(header: Header) -> Iterator[str]:
    yield from (each.name for each in (*header.functions, *header.constants, *header.skipped))
    yield from (member.name for enum in header.enums for member in enum.members)
    for record in header.records:
        for field in record.fields:
            yield from (field.name, f"{unversioned(record.name)}.{field.name}")


def _named(library: Library) -> Iterator[str | None]:
    yield from (library.describe_status, library.version, library.initializer)
    yield from (library.release_macro, library.loader.get("stub_probe"))
    yield from (*library.flags, *library.accepts, *library.default_handles)
    yield from (*library.hints, *library.fatal, library.too_small)
    yield from (*library.handles, *library.protocols, *library.plain_callbacks)
    yield from library.field_roles
    if library.out_of_memory != Library.out_of_memory:
        yield from library.out_of_memory
    for enum, members in library.values.items():
        yield from (enum, *members)
    for struct, counts in library.counted_fields.items():
        yield from (f"{struct}.{name}" for name in (*counts, *counts.values()))
    for override in library.override:
        yield from (override.false_on, *override.answers)
