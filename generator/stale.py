"""Finds what a library's TOML file says of things that its header does not have."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator

from generator.binding import Bound
from generator.library import Library
from generator.model import Enum, Header
from generator.names import unversioned
from generator.patterns import look_up, matches


def stale_entries(bound: Bound) -> list[str]:
    library, header, overrides = bound.library, bound.header, bound.overrides
    declared = {*bound.types.scope.types, *_declared(header)}
    overridden = {function.name for function in header.functions if overrides.of(function)}
    skipped = [each.name for each in bound.skipped]
    presets = {each for struct in bound.structs for each in struct.preset_keys}
    stale = [
        *overrides.unmatched(header),
        *(
            f"{key}: {name} is not declared"
            for key, names in _named(library)
            for name in names
            if name and _lacks(declared, name)
        ),
        *(
            f"more_headers: there is no {it}"
            for it in library.more_headers
            if it not in header.files
        ),
        *(
            f"initializers: {macro} is no macro with numbers in braces"
            for macro in library.initializers.values()
            if macro not in header.initializers
        ),
        *(f"left_out: {name} is not skipped" for name in library.left_out if _lacks(skipped, name)),
        *(f"never_bound: no function is {it}" for it in library.never_bound if _lacks(skipped, it)),
        *(
            f"presets: no {struct} has both the field {field} and the constant {value}"
            for struct, fields in library.presets.items()
            for field, value in fields.items()
            if (struct, field) not in presets
        ),
        *(f"{each.name}: {each.reason}" for each in bound.skipped if each.name in overridden),
        *(
            f"values.{table.enum}: {member} has the unknown type {written!r}"
            for table in bound.value_tables
            for member in table.untyped
            if (written := look_up(library.values.get(table.enum, {}), member))
        ),
    ]
    return [f"{library.file}: {each}" for each in stale]


def _lacks(names: Collection[str], pattern: str) -> bool:
    return pattern not in names and not any(matches(pattern, name) for name in names)


def _declared(header: Header) -> Iterator[str]:
    yield from (each.name for each in (*header.functions, *header.constants, *header.skipped))
    enums = (each for each in (*header.enums, *header.borrowed) if isinstance(each, Enum))
    yield from (member.name for enum in enums for member in enum.members)
    for record in header.records:
        for field in record.fields:
            yield from (field.name, f"{unversioned(record.name)}.{field.name}")


def _named(library: Library) -> Iterator[tuple[str, Iterable[str | None]]]:
    """Each key, with the names in it that the header must declare."""
    for key in ("describe_status", "version", "initializer", "release_macro", "too_small"):
        yield key, [getattr(library, key)]
    for key in ("flags", "accepts", "default_handles", "hints", "fatal", "handles", "protocols"):
        yield key, getattr(library, key)
    for key in ("plain_callbacks", "field_roles", "dtypes", "initializers"):
        yield key, getattr(library, key)
    yield "loader.stub_probe", [library.loader.get("stub_probe")]
    if library.out_of_memory != Library.out_of_memory:
        yield "out_of_memory", library.out_of_memory
    for enum, members in library.values.items():
        yield f"values.{enum}", (enum, *members)
    for struct, counts in library.counted_fields.items():
        yield "counted_fields", (f"{struct}.{name}" for name in (*counts, *counts.values()))
    for number, override in enumerate(library.override, 1):
        yield f"override {number}", (override.false_on, override.succeeds_on, *override.answers)
