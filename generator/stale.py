"""Finds what a library's TOML file says of things that its header does not have."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from generator.binding import Bound
from generator.library import Library
from generator.model import Enum, Handle
from generator.names import unversioned
from generator.patterns import look_up, matches


@dataclass(frozen=True)
class _Kind:
    """What a key may name."""

    wording: str
    names: Collection[str]


def stale_entries(bound: Bound) -> Iterator[str]:
    library, header, overrides = bound.library, bound.header, bound.overrides
    yield from overrides.unmatched(header)
    yield from _misnamed(bound)
    for name in library.more_headers:
        if name not in header.files:
            yield f"more_headers: there is no {name}"
    for name in library.include_first:
        if name in header.unread:
            yield f"include_first: there is no {name}"
    for name in library.companions:
        if name not in bound.unit.texts:
            yield f"companions: there is no {name}"
    for macro in library.initializers.values():
        if macro not in header.initializers:
            yield f"initializers: {macro} is no macro with numbers in braces"

    skipped = [each.name for each in bound.skipped]
    yield from (f"left_out: {it} is not skipped" for it in library.left_out if _lacks(skipped, it))
    for pattern in library.never_bound:
        if _lacks(skipped, pattern):
            yield f"never_bound: no function is {pattern}"
    overridden = {function.name for function in header.functions if overrides.of(function)}
    yield from (f"{each.name}: {each.reason}" for each in bound.skipped if each.name in overridden)

    presets = {each for struct in bound.structs for each in struct.preset_keys}
    for struct, fields in library.presets.items():
        for field, value in fields.items():
            if (struct, field) not in presets:
                yield f"presets: no {struct} has both the field {field} and the constant {value}"
    for table in bound.value_tables:
        for member in table.untyped:
            if written := look_up(library.values.get(table.enum, {}), member):
                yield f"values.{table.enum}: {member} has the unknown type {written!r}"


def _lacks(names: Collection[str], pattern: str) -> bool:
    return pattern not in names and not any(matches(pattern, name) for name in names)


def _misnamed(bound: Bound) -> Iterator[str]:
    entries = list(_entries(bound))
    declared = {*bound.types.scope.types, *(n for _, _, kind, _ in entries for n in kind.names)}
    declared.update(each.name for each in bound.header.skipped)
    declared.update(field.name for record in bound.header.records for field in record.fields)
    for key, names, kind, takes_patterns in entries:
        for name in filter(None, names):
            if "*" in name and not takes_patterns:
                yield f"{key}: {name} must be a name, not a pattern"
            elif _lacks(kind.names, name):
                problem = "declared" if _lacks(declared, name) else kind.wording
                yield f"{key}: {name} is not {problem}"


def _entries(bound: Bound) -> Iterator[tuple[str, Iterable[str | None], _Kind, bool]]:
    """Each key, the names in it, what those must be, and whether they may be patterns."""
    library, header, scope = bound.library, bound.header, bound.types.scope

    functions = _Kind("a function", {each.name for each in header.functions})
    yield "initializer", [library.initializer], functions, False
    yield "version", [library.version], functions, False
    yield "loader.stub_probe", [library.loader.get("stub_probe")], functions, False
    if not header.descriptions:  # Otherwise it is inline, and has been read.
        yield "describe_status", [library.describe_status], functions, False
    older = _Kind("a superseded symbol", {each.name for each in header.older_functions})
    yield "older_symbols", library.older_symbols, older, False
    constants = _Kind("a constant", {each.name for each in header.constants})
    yield "release_macro", [library.release_macro], constants, False

    members = bound.status.enum.members if bound.status else ()
    wording = f"a member of {library.status or 'an enum that the key status names'}"
    statuses = _Kind(wording, {each.name for each in members})
    failures = _Kind(f"{wording} other than zero", {each.name for each in members if each.value})
    yield "too_small", [library.too_small], failures, False
    yield "fatal", library.fatal, failures, False
    yield "hints", library.hints, failures, False
    if library.out_of_memory != Library.out_of_memory:
        yield "out_of_memory", library.out_of_memory, statuses, True
    topics = (*bound.documentation.groups, *bound.documentation.pages)
    pages = _Kind("a page", {each.id for each in topics})
    yield "options_page", [library.options_page], pages, False
    for number, override in enumerate(library.override, 1):
        yield f"override {number}: false_on", [override.false_on], failures, False
        yield f"override {number}: succeeds_on", [override.succeeds_on], failures, False
        yield f"override {number}: answers", override.answers, statuses, True
        yield f"override {number}: pages", override.pages, pages, False

    enums = {name: it for name, it in scope.types.items() if isinstance(it, Enum)}
    yield "flags", library.flags, _Kind("an enum's own name", enums), False
    enumerators = {member.name for enum in enums.values() for member in enum.members}
    yield "dtypes", library.dtypes, _Kind("a member of an enum", enumerators), False
    keys = {name for wrapper in bound.wrappers for name, _ in wrapper.value_enums}
    yield "values", library.values, _Kind("an enum that any role has as its key", keys), False
    for name in keys & library.values.keys():
        its_members = _Kind(f"a member of {name}", {each.name for each in enums[name].members})
        yield f"values.{name}", library.values[name], its_members, True

    own_handles = _Kind("a handle of this library", {each.name for each in header.handles})
    yield "handles", library.handles, _Kind("a pointer's type", own_handles.names), False
    yield "accepts", library.accepts, own_handles, False
    yield "protocols", library.protocols, own_handles, False
    handles = {name for name in scope.types if isinstance(scope.declaration_of(name), Handle)}
    yield "default_handles", library.default_handles, _Kind("a handle", handles), False
    callbacks = _Kind("a callback's type", {each.name for each in header.callbacks})
    yield "plain_callbacks", library.plain_callbacks, callbacks, True

    structs = _Kind("a struct", {each.name for each in header.records})
    yield "initializers", library.initializers, structs, False
    types = {f"{unversioned(r.name)}.{f.name}": f.type for r in header.records for f in r.fields}
    numbers = {name for name, ctype in types.items() if scope.number(ctype)}
    with_roles = _Kind("a field with a pointer or text", _also_bare(types.keys() - numbers))
    yield "field_roles", library.field_roles, with_roles, True
    for fields in library.presets.values():
        yield "presets", fields, _Kind("a field with a number", _also_bare(numbers)), False
    pointers = _Kind("a pointer", {name for name, ctype in types.items() if scope.target(ctype)})
    for struct, counts in library.counted_fields.items():
        yield "counted_fields", [f"{struct}.{it}" for it in counts], pointers, True
        lengths = [f"{struct}.{it}" for it in counts.values()]
        yield "counted_fields", lengths, _Kind("a number", numbers), True


def _also_bare(fields: set[str]) -> set[str]:
    """Each ``Struct.field``, and ``field`` alone."""
    return fields | {name.partition(".")[2] for name in fields}
