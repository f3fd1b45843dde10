"""The work grows in step with the header. It is counted in lines run, so no clock is involved."""

import sys

import pytest

from generator.docs import Documentation, PythonCall
from generator.docs.attach import members, top_level
from generator.parse import parse
from tests.generator.docs.support import docstring_of

# What opens the header, what is repeated with `this` and `last` as names, and what closes it.
HEADERS = {
    "functions": ("", "/** Like ::last.\n\\param a - A. */\nint this(int a);\n", ""),
    "groups": ("", "/** \\defgroup Gthis G\n\\{ */\nint this(void);\n/** \\} */\n", ""),
    "one line": ("typedef enum {", "this, /**< One. */ ", "} Kind;"),
    "fields": ("typedef struct {\n", "int this; /**< One. */\n", "} Big;"),
    "alias chain": ("typedef int n0;\n", "typedef last this;\n", ""),
    "strays": ("", "/** Of nothing. */\n/**< Nor this. */\n", ""),
    "items": ("/**\n", " * - ::this\n *   1. inner\n", " */\n#define IT 1\n"),
    "cells": ("/** <table>\n", "<tr><td>this<td>last\n", "</table> */\n#define IT 1\n"),
    "parameters": ("/**\n", " * \\param this - One.\n", " */\nint f(void);\n"),
}


def lines_run(shape, repeats):
    opening, piece, closing = HEADERS[shape]
    pieces = (piece.replace("this", f"n{i + 1}").replace("last", f"n{i}") for i in range(repeats))
    text = opening + "".join(pieces) + closing
    header = parse("sample.h", text)
    count = 0

    def trace(frame, event, argument):
        nonlocal count
        count += 1
        return trace

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        document_all(text, header)
    finally:
        sys.settrace(previous)
    return count


def document_all(text, header):
    docs = Documentation(text, header, "sample")
    for declaration in top_level(header):
        docs.group_of(declaration)
        docs.class_docstring(declaration) if members(declaration) else docs.docstring(declaration)
    for function in header.functions:
        docs.function_docstring(function, PythonCall())


@pytest.mark.parametrize("shape", HEADERS)
def test_four_times_the_header_is_four_times_the_work(shape):
    lines_run(shape, 2)  # The first run compiles patterns.
    assert lines_run(shape, 240) < 4.4 * lines_run(shape, 60)


@pytest.mark.parametrize("mark", ["`a<", "<a ", "<td a=", "\\link a ", "a::", "_", "(", "-a, "])
def test_a_long_run_of_unclosed_marks_is_read(mark):
    """A pattern that searched to the end from each of them would stall here."""
    assert "last" in docstring_of("first " + mark * 20_000 + " last")[-20:]
