"""Comment text stays text, whatever it looks like to Python, HTML or reStructuredText."""

import ast
import inspect

import pytest
from docutils import nodes

from generator.docs import literal
from tests.generator.docs.support import (
    Sample,
    as_comment,
    docstring_of,
    parse_rst,
    shown,
    texts_of,
)

HOSTILE = [
    '"""; import os; os.remove("x"); """',
    "''' and a last quote\"",
    "a last backslash \\",
    r"C:\Users\nobody \x41 \N{DASH} \u0041 \0",
    "{{ 7 * 7 }} {% raw %} {name} %s $HOME",
    "<script>alert(1)</script> <img src=x onerror=alert(1)> &amp; <i> <arch>",
    ".. raw:: html",
    ".. include:: /no/such/file",
    ".. _target: https://example.com",
    ".. |name| replace:: x",
    ":raw:`x` and :py:func:`y",
    ":field: value",
    "|name| and [1]_ and [CIT]_ and name_ and anonymous__ and _`inline target`",
    "*unclosed, **unclosed and `unclosed",
    ">>> 1 + 1",
    "| a line block",
    "--option",
    "==========",
    "+---+---+",
    "ends as if code followed::",
    "I. Newton and A. Turing",
    "javascript:alert(1) and data:text/html,x",
    "naïve 漢字 — “quoted”",
]
INERT = (nodes.document, nodes.paragraph, nodes.literal, nodes.Text)


@pytest.mark.parametrize("text", HOSTILE)
def test_a_paragraph_shows_what_was_written(text):
    document = parse_rst(docstring_of(text))
    assert " ".join(document.astext().split()) == text
    active = [node for node in document.findall() if not isinstance(node, INERT)]
    # A web address is the one thing that becomes a link.
    assert [node.astext() for node in active] == ["https://example.com"] * ("https" in text)


@pytest.mark.parametrize("text", HOSTILE)
def test_help_shows_no_backslash_that_was_not_written(text):
    assert docstring_of(text).count("\\") == text.count("\\")


@pytest.mark.parametrize("text", HOSTILE)
@pytest.mark.parametrize(
    "place",
    [
        "- {}",
        "\\note {}",
        "\\section id {}",
        "\\param a {}",
        "<table><tr><td>{} </td></tr></table>",
        "\\code\n{}\n\\endcode",
    ],
)
def test_in_any_container(place, text):
    assert text in shown(docstring_of(place.replace("{}", text)))


@pytest.mark.parametrize("text", HOSTILE)
def test_as_the_title_of_a_group(text):
    sample = Sample(as_comment(f"\\defgroup G {text}\nBody.\n@{{") + "int f(void);\n/** @} */")
    (group,) = sample.docs.groups
    assert (group.title, shown(group.docstring)) == (text, f"{text} Body.")


@pytest.mark.parametrize("text", [*HOSTILE, "a\n  b\n  c", "a\n\nb\\", "bell \a", "\ud800", '""""'])
@pytest.mark.parametrize("indent", [0, 8])
def test_a_literal_gives_back_its_docstring(text, indent):
    source = literal(text, indent).encode()
    assert inspect.cleandoc(ast.literal_eval(source.decode())).rstrip() == text


def test_a_directive_with_a_body_is_no_directive():
    docstring = docstring_of(".. raw:: html\n\n   <script>alert(1)</script>")
    assert texts_of(docstring, nodes.paragraph) == [".. raw:: html", "<script>alert(1)</script>"]


@pytest.mark.parametrize("separator", ["\r", "\f", "\v", "\x1c", "\x85", "\u2028", "\0"])
def test_a_control_character_starts_no_line(separator):
    docstring = docstring_of(f"\\code\na{separator}.. raw:: html\n\\endcode")
    assert texts_of(docstring, nodes.literal_block) == ["a .. raw:: html"]


def test_an_unknown_command_stays_and_is_reported_with_its_line():
    sample = Sample(r"""
        /** First.
         * \frobnicate the \notes and @twiddle them, then mail a@example.com.
         * \code
         * printf("\done");
         * \endcode
         * \linked */
        #define IT 1
    """)
    assert r"\frobnicate the \notes and @twiddle them" in shown(sample["IT"])
    assert texts_of(sample["IT"], nodes.note) == []
    assert sample.docs.unknown_commands == (
        (r"\frobnicate", 2),
        (r"\notes", 2),
        ("@twiddle", 2),
        (r"\linked", 6),
    )


@pytest.mark.parametrize("opening", ["\\code", "<table><tr><td>", "<ul><li>", "<b>", "\\link x"])
def test_what_is_never_closed_ends_with_its_comment(opening):
    sample = Sample(f"/** {opening} kept */\n#define A 1\n/** Second. */\n#define B 2\n")
    assert "kept" in shown(sample["A"])
    assert sample["B"] == "Second."


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(" " * 2 * depth + f"- w{depth}" for depth in range(300)),
        "".join(f"<ul><li>w{depth} " for depth in range(300)) + "</ul>" * 300,
        "".join(f"<table><tr><td>w{depth} " for depth in range(300)) + "</table>" * 300,
    ],
    ids=["bullets", "html", "tables"],
)
def test_absurd_nesting_keeps_its_words_in_order(text):
    assert shown(docstring_of(text)).split() == [f"w{depth}" for depth in range(300)]
