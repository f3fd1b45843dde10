"""Lays generated Python out as a person would, with long lines folded."""

from __future__ import annotations

import re
from itertools import pairwise

from generator.binding.imports import Import

_WIDTH = 100
_STRING = r'"(?:[^"\\\n]|\\.)*"' + r"|'(?:[^'\\\n]|\\.)*'"
_PUNCTUATION = re.compile(rf"{_STRING}|[()\[\]{{}},]")


def fold(statement: str, indent: int = 0) -> str:
    """The statement at its indent, with its widest brackets opened up if it is too long."""
    line = " " * indent + statement
    if len(line) <= _WIDTH or not (marks := _widest_brackets(line)):
        return line
    margin = len(line) - len(line.lstrip())
    items = [line[start + 1 : end].strip() for start, end in pairwise(marks)]
    inside = " " * (margin + 4) + ", ".join(items)
    if len(inside) > _WIDTH:
        is_list = len(items) > 1
        inside = "\n".join(fold(item + "," * is_list, margin + 4) for item in items)
    return f"{line[: marks[0] + 1]}\n{inside}\n{' ' * margin}{line[marks[-1] :]}"


def _widest_brackets(line: str) -> list[int]:
    """Where the widest outermost pair opens, has its commas, and closes."""
    pairs: list[list[int]] = []
    depth = 0
    for mark in _PUNCTUATION.finditer(line):
        depth -= mark[0] in ")]}"
        if depth == 0 and mark[0] in "([{":
            pairs.append([mark.start()])
        elif (depth == 0 and mark[0] in ")]}") or (depth == 1 and mark[0] == ","):
            pairs[-1].append(mark.start())
        depth += mark[0] in "([{"
    filled = [pair for pair in pairs if pair[-1] > pair[0] + 1]
    return max(filled, key=lambda pair: pair[-1] - pair[0], default=[])


def import_statement(it: Import, indent: int = 0) -> str:
    margin = " " * indent
    if not it.names:
        return f"{margin}import {it.module}"
    line = f"{margin}from {it.module} import {', '.join(it.names)}"
    return line if len(line) <= _WIDTH else fold(line.replace("import ", "import (", 1) + ")")
