"""From the text of headers to the model. pycparser's tree goes no further than this package."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from generator.library import Library
from generator.model import Header
from generator.parse.declarations import read_header
from generator.preprocess import MAX_NESTING, preprocess
from generator.unit import Unit

__all__ = ["MAX_NESTING", "parse", "parse_library"]


def parse(name: str, text: str) -> Header:
    """One header on its own."""
    return parse_library(Unit({name: text}, [name]), Library(name, name, name, "", {}), ())


def parse_library(unit: Unit, library: Library, used: Sequence[Header]) -> Header:
    """``used`` are the libraries whose types it shares."""
    known = {name for header in used for name in header.files}
    source = preprocess(unit, first=library.include_first, defines=library.defines, known=known)
    header = read_header(unit, source, library, used)
    if library.exports_inline_names and library.exports_inline_names in unit.text:
        # The inline functions lead to symbols that only this very release of the library has.
        functions = tuple(replace(each, symbol=each.name) for each in header.functions)
        return replace(header, functions=functions)
    return header
