"""Reads a Doxygen comment into a document tree.

The reader keeps a stack of the containers that are open: list items, notes, table cells and so
on. Each token closes those that it cannot belong to, mostly by its indent, and joins the top one.
"""

from __future__ import annotations

import enum
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from generator.docs import commands
from generator.docs.inline import read_paragraphs
from generator.docs.tokens import Kind, Token, tokenize
from generator.docs.tree import (
    Admonition,
    Block,
    Code,
    Heading,
    ItemList,
    Marker,
    Paragraph,
    Part,
    Style,
    Table,
    next_marker,
)

MAX_DEPTH = 32
"""What is nested more deeply keeps its text and its order, and is shown at this depth."""
MAX_COLUMNS = 32
"""Further cells of a table's row start a new row."""

_ARITHMETIC = re.compile(r" [*/] \d+$")


@dataclass
class Reading:
    blocks: list[Block] = field(default_factory=list)
    unknown_commands: list[tuple[str, int]] = field(default_factory=list)
    """Each with the index of its line."""


def read(lines: Sequence[str]) -> Reading:
    return _Reader().read(lines)


class _Role(enum.Enum):
    ROOT = enum.auto()
    ITEM = enum.auto()
    COMMAND = enum.auto()
    ELEMENT = enum.auto()
    """An HTML list or table. Only tags close it, whatever the indents."""


@dataclass
class _Open:
    role: _Role
    blocks: list[Block]
    """Where content goes. For an HTML element, that is its latest item or cell."""
    column: int = -1
    node: Block | None = None
    hangs: bool = False
    """Whether the wrapped lines of this item, or of earlier ones, stand right of the marker."""
    covered: set[tuple[int, int]] = field(default_factory=set)
    """For a table: the row and column of each place that a cell above reaches into."""


class _Reader:
    def __init__(self) -> None:
        self._reading = Reading()
        self._stack = [_Open(_Role.ROOT, self._reading.blocks)]
        self._lines: list[str] = []
        """The paragraph being read, since its last line break."""
        self._before_breaks: list[str] = []
        self._after_blank = False
        self._column = 0
        self._expected_markers: Counter[str] = Counter()
        """The next marker of each numbered list so far."""
        self._flattened_elements = 0

    def read(self, lines: Sequence[str]) -> Reading:
        for token in tokenize(lines):
            if token.kind is Kind.UNKNOWN:
                self._reading.unknown_commands.append((token.text, token.row))
                continue
            if token.column is not None:
                self._column = token.column
            self._take(token)
            self._after_blank = token.kind is Kind.BLANK
        self._end_paragraph()
        return self._reading

    @property
    def _top(self) -> _Open:
        return self._stack[-1]

    def _take(self, token: Token) -> None:
        if token.kind is Kind.BULLET and self._is_marker(token.text):
            self._start_item(token.text)
        elif token.kind in (Kind.TEXT, Kind.BULLET):
            if token.column is not None:
                self._place_line(token.text)
            self._lines.append(token.text)
        elif token.kind is Kind.COMMAND:
            self._command(token.text, token.argument)
        elif token.kind is Kind.TAG:
            self._tag(token.text, int(token.argument or 1))
        elif token.kind is Kind.CODE:
            self._add(Code(token.text.split("\n")))
        elif token.kind is Kind.BREAK:
            if self._after_blank:
                self._close_for_new_paragraph()
            self._break_line()
        else:
            self._end_paragraph()

    def _break_line(self) -> None:
        self._before_breaks.append(" ".join(self._lines))
        self._lines = []

    def _end_paragraph(self) -> None:
        if self._lines or self._before_breaks:
            self._break_line()
            self._top.blocks += read_paragraphs(self._before_breaks)
            self._before_breaks = []

    def _add(self, block: Block) -> None:
        self._end_paragraph()
        if self._after_blank:
            self._close_for_new_paragraph()
        self._top.blocks.append(block)

    def _close(self) -> _Open:
        self._end_paragraph()
        return self._stack.pop()

    def _close_all(self) -> None:
        self._end_paragraph()
        del self._stack[1:]
        self._flattened_elements = 0

    def _is_indented(self) -> bool:
        return self._top.role in (_Role.ITEM, _Role.COMMAND)

    def _place_line(self, text: str) -> None:
        """Close what a line of text does not continue."""
        if self._after_blank:
            self._close_for_new_paragraph(text)
            return
        # Wrapped lines stand anywhere, so only what reads as a new sentence may end an item.
        while self._top.role is _Role.ITEM and self._starts_sentence(text):
            outdent = self._top.column - self._column
            if outdent < 0 or (outdent == 0 and not self._top.hangs):
                break
            self._close()
        if self._top.role is _Role.ITEM and self._lines:
            self._top.hangs = self._column > self._top.column

    def _starts_sentence(self, text: str) -> bool:
        follows_end = not self._lines or self._lines[-1].endswith((".", ":"))
        return follows_end or bool(re.match(r"[A-Z][a-z]+\b", text))

    def _close_for_new_paragraph(self, text: str = "") -> None:
        while self._is_indented() and not self._keeps_paragraph(text):
            self._close()

    def _keeps_paragraph(self, text: str) -> bool:
        """Whether what follows a blank line still belongs to the top container."""
        node = self._top.node
        if self._top.role is _Role.COMMAND and not self._top.blocks:
            if isinstance(node, Admonition):
                return node.title != "Deprecated" or "deprecated" in text
            if isinstance(node, Part) and node.kind != "param":
                return True
        is_brief = isinstance(node, Part) and node.kind == "brief"
        return self._column > self._top.column and not is_brief

    def _is_marker(self, marker: str) -> bool:
        """Tell a list item from a wrapped line that happens to start like one."""
        if self._expected_markers[marker]:
            return True
        ordinal = marker.strip("().")
        if ordinal.isalpha():
            return ordinal == "a"
        if not self._lines:
            return True
        if ordinal.isdigit():
            # A list of flags counts 1, 2, 4, 8.
            follows_item = self._top.role is _Role.ITEM and self._top.column == self._column
            is_doubled = self._expected_markers[f"{int(ordinal) // 2 + 1}."] and follows_item
            return ordinal == "1" or self._lines[-1].endswith(":") or bool(is_doubled)
        return not (marker == "+" and _ARITHMETIC.search(self._lines[-1]))

    def _start_item(self, marker: str) -> None:
        # After a full stop, a marker that is one column out is a slip and starts no inner list.
        slack = 1 if self._lines and self._lines[-1].endswith(".") else 0
        self._end_paragraph()
        # A list is numbered on from its first marker, so a gap must start another.
        is_after_gap = marker[0].isdigit() and marker != "1." and not self._expected_markers[marker]
        if marker.strip("().").isalnum():
            self._expected_markers[marker] = max(self._expected_markers[marker] - 1, 0)
            self._expected_markers[next_marker(marker)] += 1
        else:
            marker = "1." if marker == "-#" else "-"
        sibling = None
        while self._is_indented() and not self._keeps_item(slack, sibling):
            sibling = self._close()
        blocks = self._top.blocks
        items = blocks[-1] if blocks else None
        if (
            not isinstance(items, ItemList)
            or is_after_gap
            or _style(items.marker) != _style(marker)
        ):
            items = ItemList(marker)
            blocks.append(items)
        items.items.append([])
        # Lettered items are short enough never to be wrapped.
        hangs = bool(sibling and sibling.hangs) or marker.strip("().").isalpha()
        self._stack.append(_Open(_Role.ITEM, items.items[-1], self._column, items, hangs))

    def _keeps_item(self, slack: int, sibling: _Open | None) -> bool:
        if len(self._stack) > MAX_DEPTH:
            return False
        if self._top.role is _Role.ITEM:
            return self._column > self._top.column + slack
        if sibling and sibling.column == self._column:
            return True  # A blank line between two items ends neither their list nor its note.
        if self._after_blank:
            return self._keeps_paragraph("")
        below = self._stack[-2]
        return below.role is not _Role.ITEM or self._column > below.column

    def _command(self, name: str, argument: str) -> None:
        if name in commands.ADMONITIONS:
            self._start_admonition(commands.ADMONITIONS[name])
        elif name in ("li", "arg"):
            self._start_item("-")
        elif name in commands.PLACES:
            pass
        elif name in ("par", "name"):
            self._close_all()
            if argument:
                self._add(Paragraph.of(_plain(argument), Style.STRONG))
        else:
            self._close_all()
            self._top_level_command(name, argument)

    def _top_level_command(self, name: str, argument: str) -> None:
        if name in commands.PARTS:
            part = Part(commands.PARTS[name], argument)
            self._add(part)
            self._stack.append(_Open(_Role.COMMAND, part.blocks, self._column, part))
        elif name in commands.STOCK_NOTES:
            self._add(Part("note", blocks=[Paragraph.of(commands.STOCK_NOTES[name])]))
        elif name in commands.HEADINGS:
            section, _, title = argument.partition(" ")
            self._add(Heading(_plain(title) or section, section))
        elif name in commands.MARKERS:
            self._add(Marker(name, argument))

    def _start_admonition(self, title: str) -> None:
        self._end_paragraph()
        while self._is_indented() and (
            self._column <= self._top.column
            or len(self._stack) > MAX_DEPTH
            or isinstance(self._top.node, Admonition)
        ):
            self._close()
        note = Admonition(title)
        self._top.blocks.append(note)
        self._stack.append(_Open(_Role.COMMAND, note.blocks, self._column, note))

    def _tag(self, tag: str, rows: int) -> None:
        if tag in ("table", "ul", "ol"):
            self._start_element(
                Table() if tag == "table" else ItemList("-" if tag == "ul" else "1.")
            )
            return
        self._end_paragraph()
        if self._flattened_elements:
            self._flattened_elements -= tag in ("/table", "/ul", "/ol")
            return
        wanted = ItemList if tag.lstrip("/") in ("ul", "ol", "li") else Table
        for depth in reversed(range(len(self._stack))):
            element = self._stack[depth]
            if element.role is _Role.ELEMENT and isinstance(element.node, wanted):
                ends = tag in ("/table", "/ul", "/ol")
                del self._stack[depth if ends else depth + 1 :]
                _continue_element(element, tag, rows)
                return
        self._lines.append(f"<{tag}>")

    def _start_element(self, element: Table | ItemList) -> None:
        if len(self._stack) > MAX_DEPTH:
            self._end_paragraph()
            self._flattened_elements += 1
            return
        self._add(element)
        # Until the first item or cell opens, stray text goes after the element.
        self._stack.append(_Open(_Role.ELEMENT, self._top.blocks, node=element))


def _continue_element(element: _Open, tag: str, rows: int) -> None:
    node = element.node
    if isinstance(node, ItemList) and tag == "li":
        element.blocks = []
        node.items.append(element.blocks)
    elif isinstance(node, Table) and tag == "tr":
        node.rows.append([])
    elif isinstance(node, Table) and tag in ("td", "th"):
        while node.rows and (len(node.rows), len(node.rows[-1])) in element.covered:
            node.rows[-1].append([])
        if not node.rows or len(node.rows[-1]) == MAX_COLUMNS:
            node.rows.append([])
        element.covered |= {(len(node.rows) + n, len(node.rows[-1])) for n in range(1, rows)}
        node.has_header |= tag == "th" and len(node.rows) == 1
        element.blocks = []
        node.rows[-1].append(element.blocks)


def _style(marker: str) -> str:
    return re.sub(r"[a-z]", "a", re.sub(r"\d+", "1", marker))


def _plain(text: str) -> str:
    return "".join(paragraph.text for paragraph in read_paragraphs([text]))
