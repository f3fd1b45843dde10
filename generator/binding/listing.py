"""The listing of a library: one fact a line, and no prose, so that it can be committed."""

from __future__ import annotations

from collections.abc import Iterator

from generator.binding.bound import Bound
from generator.names import python_name
from generator.scope import spell


def facts(bound: Bound) -> list[tuple[str, str, str]]:
    """The kind, name and detail of each line."""
    return sorted((*_of_functions(bound), *_of_types(bound), *_of_options(bound)))


def _of_functions(bound: Bound) -> Iterator[tuple[str, str, str]]:
    by_name = {wrapper.name: wrapper for wrapper in bound.wrappers}
    by_name |= {each.name: by_name[python_name(each.function)] for each in bound.renames}
    for name, wrapper in by_name.items():
        yield "function", name, wrapper.signature
        yield "symbol", name, wrapper.call.symbol
        if wrapper.call.since:
            yield "since", name, wrapper.call.since


def _of_types(bound: Bound) -> Iterator[tuple[str, str, str]]:
    for enum in bound.enums:
        yield "enum", enum.name, "IntFlag" if enum.base == "Flags" else "IntEnum"
        for member in enum.members:
            yield "enumerator", f"{enum.name}.{member.name}", str(member.declaration.value)
    for struct in bound.structs:
        yield "struct", struct.name, f"size {struct.size}, alignment {struct.alignment}"
        for field in struct.fields:
            place, bits = f"at {field.offset}", field.declaration.bits
            place += f", {bits} bits from bit {field.bit_offset % 8}" if bits else ""
            ctype = spell(field.declaration.type)
            yield "field", f"{struct.name}.{field.name}", f"{bound.types.name(ctype)} {place}"
    yield from (("handle", each.name, "") for each in bound.handles)
    for each in bound.callbacks:
        yield "callback", each.name, f"({', '.join(each.parameters)}) -> {each.returns}"
    yield from (("alias", each.name, each.code) for each in bound.aliases)
    yield from (("constant", each.name, each.code) for each in bound.constants)


def _of_options(bound: Bound) -> Iterator[tuple[str, str, str]]:
    for option in bound.options:
        details = (option.short_name, "takes a value" * option.takes_value)
        yield "option", option.name, ", ".join(filter(None, details))
