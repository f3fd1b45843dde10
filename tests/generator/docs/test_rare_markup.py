"""Markup that Doxygen has, but that the pinned headers do not use."""

import pytest
from docutils import nodes

from tests.generator.docs.support import docstring_of, shown, texts_of


@pytest.mark.parametrize(
    ("comment", "text"),
    [
        ('See <a href="https://example.com/a">this</a>.', "See this (https://example.com/a)."),
        (r"See \link Shape the outline \endlink now.", "See the outline (Shape) now."),
    ],
)
def test_a_link_keeps_its_label(comment, text):
    assert shown(docstring_of(comment)) == text


def test_the_language_of_a_code_block_is_not_part_of_the_code():
    docstring = docstring_of("Use:\n\\code{.cpp}\nrun();\n\\endcode")
    assert texts_of(docstring, nodes.literal_block) == ["run();"]


def test_a_table_may_leave_out_the_tag_of_its_first_row():
    docstring = docstring_of("<table><td>a</td><td>b</td><tr><td>c</td><td>d</td></tr></table>")
    assert [row.split() for row in texts_of(docstring, nodes.row)] == [["a", "b"], ["c", "d"]]
