"""Arranges a comment as a docstring, in Python's terms and with NumPy's section names."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field

from generator.docs.inline import read_paragraphs
from generator.docs.tree import (
    Admonition,
    Block,
    Code,
    Definitions,
    Heading,
    ItemList,
    Paragraph,
    Part,
    Span,
)
from generator.model import Function

_LIST_OF_STATUSES = re.compile(r"\s*[:\w]+ +::")
_LONG_PROSE = 300
"""In characters, after the summary: about four lines."""


@dataclass(frozen=True)
class PythonCall:
    """How a function looks from Python. Its sentences may hold ``code`` in backticks."""

    parameters: tuple[tuple[str, str], ...] = ()
    """The Python name and the C name of each parameter, in the signature's order."""
    outputs: tuple[str, ...] = ()
    """The C names of the parameters that are returned."""
    notes: Mapping[str, str] = field(default_factory=dict)
    """A sentence on a parameter's Python form, by C name."""
    returns: str = ""
    not_raised: tuple[str, ...] = ()
    """The statuses that raise nothing."""
    successes: tuple[str, ...] = ()
    """The names of success. There is none unless the C function returns a status."""
    never_fails: bool = False
    prototype: str = ""
    symbol: str = ""
    since: str | None = None
    error: str = "CudaError"
    """The exception that a bad status raises."""


class _Parts:
    """A comment's blocks, sorted by where they go."""

    def __init__(self, blocks: Sequence[Block]) -> None:
        self.body: list[Block] = []
        self.parameters: dict[str, list[Block]] = {}
        self.returns: list[Block] = []
        self.notes: list[Block] = []
        self.see: list[Block] = []
        has_one_brief = sum(isinstance(b, Part) and b.kind == "brief" for b in blocks) == 1
        for block in blocks:
            if not isinstance(block, Part):
                is_footnote = isinstance(block, Admonition) and block.title == "Note"
                (self.notes if is_footnote and self.returns else self.body).append(block)
            elif block.kind == "brief" and has_one_brief:
                self.body[:0] = block.blocks
            elif block.kind == "param" and block.name:
                for name in block.name.split(","):
                    self.parameters.setdefault(name, []).extend(block.blocks)
            else:
                places = {"return": self.returns, "note": self.notes, "see": self.see}
                places.get(block.kind, self.body).extend(block.blocks)

    def closing(self) -> list[Block]:
        return [*section("Notes", self.notes), *section("See Also", self.see)]


def section(title: str, blocks: Sequence[Block]) -> list[Block]:
    return [Heading(title), *blocks] if blocks else []


def definitions(entries: list[tuple[str, list[Block]]]) -> list[Block]:
    return [Definitions(entries)] if entries else []


def describe(blocks: Sequence[Block]) -> list[Block]:
    """For anything but a bound function. A callback's parameters are described as C has them."""
    parts = _Parts(blocks)
    return [
        *parts.body,
        *section("C parameters", definitions(list(parts.parameters.items()))),
        *section("Returns", parts.returns),
        *parts.closing(),
    ]


def describe_function(blocks: Sequence[Block], function: Function, call: PythonCall) -> list[Block]:
    parts = _Parts(blocks)
    _match_misspelt(parts.parameters, [parameter.name for parameter in function.parameters])

    texts = parts.parameters
    for name, note in call.notes.items():
        texts.setdefault(name, []).extend(_sentence(note))
    inputs = [(python_name, texts.get(name, [])) for python_name, name in call.parameters]
    outputs = [(name, texts.get(name, [])) for name in call.outputs]
    shown = {name for _, name in call.parameters}.union(call.outputs)
    hidden = [(name, text) for name, text in texts.items() if name not in shown]

    returns = [*definitions(outputs), *_sentence(call.returns)]
    raises: list[Block] = []
    on_success: list[Block] = []
    if call.successes and not call.never_fails:
        spared = {*call.successes, *call.not_raised}
        on_success, on_failure = _split_off(parts.returns, spared)
        statuses = _statuses(on_failure, spared)
        raises = definitions([(call.error, statuses or _sentence("If the call fails."))])
    else:
        returns += parts.returns
    body = parts.body or _sentence(
        f"Calls ``{function.name}``, which the header does not describe."
    )
    opening, description = _split_opening(body) if inputs or returns else (body, [])
    return [
        *opening,
        *section("Parameters", definitions(inputs)),
        *section("Returns", returns),
        *(
            description
            if _starts_with_heading(description)
            else section("Description", description)
        ),
        *section("Raises", raises),
        *parts.closing(),
        *section("C prototype", _prototype(call, hidden, on_success)),
    ]


def _split_opening(body: list[Block]) -> tuple[list[Block], list[Block]]:
    """What stands before the parameters, and the rest of a long description, which follows them."""
    first, *rest = body
    deprecations: list[Block] = [
        block for block in rest if isinstance(block, Admonition) and block.title == "Deprecated"
    ]
    prose = [block for block in rest if block not in deprecations]
    lengths = (len(b.text) if isinstance(b, Paragraph) else _LONG_PROSE for b in prose)
    leads_on = isinstance(first, Heading) or (
        isinstance(first, Paragraph) and first.text[-1:] == ":"
    )
    if sum(lengths) < _LONG_PROSE or leads_on:
        return body, []
    return [first, *deprecations], prose


def _starts_with_heading(blocks: list[Block]) -> bool:
    return any(isinstance(block, Heading) for block in blocks[:1])


def _sentence(text: str) -> list[Block]:
    return [*read_paragraphs([text])]


def _match_misspelt(texts: dict[str, list[Block]], names: Sequence[str]) -> None:
    """Give each text for a parameter that does not exist to the one that it must have meant."""
    strays = [name for name in texts if name not in names]
    missing = [name for name in names if name not in texts]
    by_case = {name.lower(): name for name in missing}
    pairs = {stray: by_case.pop(stray.lower()) for stray in strays if stray.lower() in by_case}
    strays = [stray for stray in strays if stray not in pairs]
    if len(strays) == len(by_case) == 1:
        pairs.update(zip(strays, by_case.values(), strict=True))
    for stray, name in pairs.items():
        texts[name] = [*texts.pop(stray), *_sentence(f"The description calls it ``{stray}``.")]


def _split_off(blocks: list[Block], not_raised: Set[str]) -> tuple[list[Block], list[Block]]:
    """The items and paragraphs that explain a status which raises nothing, and the others."""

    def explains_one(block: Block) -> bool:
        found = isinstance(block, Paragraph) and re.match(r"\s*(?:::)?(\w+) +[-\w]", block.text)
        return bool(found and found[1] in not_raised and not _LIST_OF_STATUSES.match(found.string))

    spared: list[Block] = []
    raised: list[Block] = []
    for block in blocks:
        if isinstance(block, ItemList):
            for place, wanted in ((spared, True), (raised, False)):
                if items := [it for it in block.items if any(map(explains_one, it[:1])) is wanted]:
                    place.append(ItemList(block.marker, items))
        else:
            (spared if explains_one(block) else raised).append(block)
    return spared, raised


def _statuses(blocks: list[Block], not_raised: Set[str]) -> list[Block]:
    """The header's statuses, with those that raise nothing set apart."""
    result: list[Block] = []
    for block in blocks:
        if isinstance(block, ItemList):
            items = [_statuses(item, not_raised) for item in block.items]
            result.append(ItemList(block.marker, items))
        elif isinstance(block, Paragraph):
            result += _set_apart(block.spans, not_raised)
        else:
            result.append(block)
    return result


def _set_apart(spans: list[Span], not_raised: Set[str]) -> list[Block]:
    """Split a run of statuses. One that has a remark of its own stays where it is."""
    raised: list[Span] = []
    spared: list[Span] = []
    is_after_spared = False
    for span, following in zip(spans, [*spans[1:], Span("")], strict=True):
        if is_after_spared:
            is_after_spared = False
        elif span.text.removeprefix("::") in not_raised and not following.text.strip(", "):
            spared += [Span(" and "), span]
            is_after_spared = True
        else:
            raised.append(span)
    if raised and not raised[-1].text.strip(", "):
        raised.pop()
    blocks: list[Block] = [Paragraph(raised)] if raised else []
    if spared:
        verb = " raises nothing." if len(spared) == 2 else " raise nothing."
        blocks.append(Paragraph([*spared[1:], Span(verb)]))
    return blocks


def _prototype(
    call: PythonCall, hidden: list[tuple[str, list[Block]]], on_success: list[Block]
) -> list[Block]:
    blocks: list[Block] = []
    if call.symbol:
        since = f" since CUDA {call.since}" if call.since else ""
        blocks += _sentence(f"Exported as ``{call.symbol}``{since}{':' if call.prototype else '.'}")
    blocks += [Code(call.prototype.split("\n"))] if call.prototype else []
    if hidden:
        blocks += [*_sentence("Not passed from Python:"), *definitions(hidden)]
    if on_success:
        blocks += [*_sentence("What C returns where Python raises nothing:"), *on_success]
    return blocks
