"""libcu++'s views of an array, ``cuda::std::span`` and ``mdspan``, as far as their types tell."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple, cast

from cudajit._types.signature import CType, Field

Layout = Literal["span", "right", "left", "stride"]

_DYNAMIC = 2**64 - 1
_INLINE_NAMESPACES = re.compile(r"\bcuda::(std::)?(?:__(?:\d+|version_\w+)::)+")
_VIEW = re.compile(
    r"(?:const )?cuda::(?:std::span|(?:std::|device_|managed_|restrict_)(mdspan))<(.*)>"
)
# Those that leave an element where its index says.
_ACCESSOR = re.compile(
    r"(?:cuda::_*(?:device|managed|restrict)_accessor<)*cuda::std::(default|aligned)_accessor<.*"
)


class View(NamedTuple):
    layout: Layout
    extents: tuple[int | None, ...]
    """The length of each axis, or None where the view carries it."""
    alignment: int = 1
    """What the accessor promises of the address."""


def plain_spelling(spelling: str) -> str:
    """Return a type as its users write it, without libcu++'s inner namespaces and huge numbers."""
    return _INLINE_NAMESPACES.sub(r"cuda::\1", spelling).replace(str(_DYNAMIC), "dynamic_extent")


def of(ctype: CType) -> View | None:
    """Return what a view's type says, if it has the plain `fields`. For other types, None."""
    data = ctype.fields[0] if ctype.fields else None
    is_plain = data and data.name == "data" and data.type.element and data.type.element.size
    return _parse(ctype) if is_plain else None


def _parse(ctype: CType) -> View | None:
    """Return None for any other type, and for a layout or an accessor that we do not know."""
    view = _VIEW.fullmatch(plain_spelling(ctype.spelling))
    if not view:
        return None
    _, extents, *policies = _split(view[2])
    if not view[1]:
        return View("span", (_extent(extents),))
    layout = re.fullmatch("cuda::std::layout_(right|left|stride)", policies[0])
    accessor = _ACCESSOR.fullmatch(policies[1])
    if not layout or not accessor:
        return None
    alignment = int(re.findall(r"\d+", policies[1])[-1]) if accessor[1] == "aligned" else 1
    lengths = extents.removesuffix(">").split(", ")[1:]
    return View(cast(Layout, layout[1]), tuple(map(_extent, lengths)), alignment)


def fields(ctype: CType, data: Field, numbers: Sequence[tuple[int, CType]]) -> tuple[Field, ...]:
    """Name the pointer and the numbers that the compiler found in a view, given their offsets.

    Returns nothing if they are not what such a view must hold: its extents, and then its strides.
    """
    view = _parse(ctype)
    if view is None:
        return ()
    dynamic = view.extents.count(None)
    if len(numbers) != dynamic + (len(view.extents) if view.layout == "stride" else 0):
        return ()
    if view.layout == "span":
        return data, *(Field("size", offset, index) for offset, index in numbers)
    found = [data]
    for name, group in ("extents", numbers[:dynamic]), ("strides", numbers[dynamic:]):
        if group:
            (start, index), count = group[0], len(group)
            if list(group) != [(start + axis * index.size, index) for axis in range(count)]:
                return ()
            layout = count * index.size, index.alignment
            array = CType(f"{index}[{count}]", "array", *layout, count=count, element=index)
            found.append(Field(name, start, array))
    return tuple(found)


def _extent(text: str) -> int | None:
    return None if text == "dynamic_extent" else int(text)


def _split(arguments: str) -> list[str]:
    """Split template arguments at the commas that are in no bracket."""
    parts, depth = [""], 0
    for character in arguments:
        depth += (character in "<({") - (character in ">)}")
        if character == "," and not depth:
            parts.append("")
        else:
            parts[-1] += character
    return [part.strip() for part in parts]
