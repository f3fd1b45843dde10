"""What a docstring looks like, and the options that a page lists."""

import inspect

import pytest
from docutils import nodes

from generator.docs import Option
from generator.docs.commands import STOCK_NOTES
from tests.generator.docs.support import (
    Sample,
    as_comment,
    docstring_of,
    parse_rst,
    shown,
    texts_of,
)

FUNCTIONS = r"""
    typedef enum { MY_SUCCESS, MY_ERROR_BUSY, MY_ERROR_VALUE } Status;
    Status release(int handle);
    /**
     * \brief Copies items
     *
     * Reads \p count items from \p from. Undo it with ::release(), not ::missing.
     *
     * \param count - How many
     * \param[out] copy - The new items
     * \param from - The old items
     * \return
     * ::MY_SUCCESS,
     * ::MY_ERROR_BUSY,
     * ::MY_ERROR_VALUE
     * \note_async
     *
     * \sa ::release
     */
    Status duplicate(int *copy, const int *from, int count);
    /** \param Sise - Misspelt
     * \return Twice the size */
    int twice(int size);
"""
OPTIONS = r"""
    /** \defgroup options Options
     * - Speed
     *   - \c --level={0|1|max} (\c -l) \n
     *     How hard to try.
     *     - \c 0: Not at all.
     *       - Really.
     *     - Default: \c 1
     *   - \c --target=\<name\> (\c -t) Names the target:
     *     - \c small
     *     - \c large
     * - Output
     *   - \c --quiet \n
     *     Says nothing.
     */
    /** Builds. */
    int build(void);
"""


def test_a_function_in_pythons_terms():
    docstring = Sample(FUNCTIONS).function(
        "duplicate",
        parameters=(("from_", "from"),),
        outputs=("copy",),
        notes={"from": "Any sequence of ``int``."},
        not_raised=("MY_ERROR_BUSY",),
        successes=("MY_SUCCESS",),
        prototype="Status duplicate(int *copy, const int *from, int count)",
        symbol="duplicate_v2",
        since="3.2",
    )
    assert docstring == inspect.cleandoc("""
        Copies items

        Reads ``count`` items from ``from_``. Undo it with `release()`, not
        ``missing``.

        Parameters
        ----------
        ``from_``
            The old items

            Any sequence of ``int``.

        Returns
        -------
        copy
            The new items

        Raises
        ------
        CudaError
            `MY_ERROR_VALUE`

            `MY_SUCCESS` and `MY_ERROR_BUSY` raise nothing.

        Notes
        -----
        In most cases this call returns before its work is done.

        See Also
        --------
        `release`

        C prototype
        -----------
        Exported as ``duplicate_v2`` since CUDA 3.2::

            Status duplicate(int *copy, const int *from, int count)

        Not passed from Python:

        count
            How many
    """)


def test_a_long_description_follows_the_parameters_but_a_deprecation_does_not():
    prose = " ".join(["Words."] * 60)
    comment = as_comment(f"\\brief Short.\n\n{prose}\n\\deprecated Old.\n\\param a First.")
    docstring = Sample(comment + "void f(int a);").function("f")
    assert shown(docstring) == f"Short. Deprecated Old. Parameters a First. Description {prose}"


def test_a_result_that_is_no_status_and_a_misspelt_parameter():
    assert shown(Sample(FUNCTIONS).function("twice")).endswith(
        "Parameters size Misspelt The description calls it Sise. Returns Twice the size"
    )


def test_a_function_without_a_comment_says_so():
    assert "the header does not describe" in shown(Sample(FUNCTIONS).function("release"))


@pytest.mark.parametrize("alias", STOCK_NOTES)
def test_an_alias_becomes_its_note_and_is_not_reported(alias):
    sample = Sample(as_comment(f"Does it.\n\\{alias}") + "int f(void);")
    assert shown(sample.function("f")) == f"Does it. Notes {STOCK_NOTES[alias]}"
    assert sample.docs.unknown_commands == ()


@pytest.mark.parametrize(
    ("text", "docstring"),
    [
        ("::Shape, #Kind and SHAPE_ROUND", "`Shape`, `Kind` and `SHAPE_ROUND`"),
        ("::Shape::width or ::Shape.width", "`Shape.width` or `Shape.width`"),
        ("::cudaMalloc, std::string, #include", "``cudaMalloc``, ``std::string``, #include"),
        (r"(\p a), \b bold, \e slanted", "(``a``), **bold**, *slanted*"),
        ("<b>two words</b> and <tt>x</tt>s", "**two words** and ``xs``"),
        ("Call #Kind().", "Call `Kind()`."),
        ("It *must* be NAME_", "It ``*must*`` be ``NAME_``"),
        ("-opt=", "``-opt=``"),
        (r'\ref ::Shape(int*, T) "Shape (C++ API)".', "`Shape` ``(int*, T)`` (C++ API)."),
        ("\\name Title\n\\copydoc Shape", "**Title**\n\nAs for Shape"),
        ("::Shape::width[0], ::size[3]", "`Shape.width[0]`, ``size[3]``"),
        (r"*(p), '\0', sm_<N>, FLAG_*", r"``*(p)``, ``'\0'``, ``sm_<N>``, ``FLAG_*``"),
        ("So :\n\\code\nx\n\\endcode", "So::\n\n    x"),
        ("- One.\n\n<br><b>Title</b><br>\n\nText.", "- One.\n\n**Title**\n\nText."),
        ("<!--\n\\brief Hidden.\n-->", "Hidden."),
        ("Not :SHAPE_ROUND, a slip.", "Not `SHAPE_ROUND`, a slip."),
        ("n = w * 4\n+ 1", "n = w * 4 + 1"),
        ("Since version\n12. It works.", "Since version 12. It works."),
        (r"\warning Hot.", ".. warning::\n\n   Hot."),
        (r"\deprecated Use ::Kind.", ".. admonition:: Deprecated\n\n   Use `Kind`."),
        ("\\section id Title\nText.", "Title\n-----\nText."),
        ("So:\n\\code\nif (a)\n    *p = 1;\n\\endcode", "So::\n\n    if (a)\n        *p = 1;"),
    ],
)
def test_markup(text, docstring):
    assert docstring_of(text) == docstring


@pytest.mark.parametrize(
    "text",
    [
        "<table><tr><th>a</th><th>b</th></tr><tr><td>c</td><td>d</td></tr></table>",
        "<table>\n<tr><th>a<th>b\n<tr><td>c\n<td>d\n</table>",
        "| a | b |\n|---|---|\n| c | d |",
    ],
    ids=["closed", "unclosed", "markdown"],
)
def test_a_table(text):
    docstring = docstring_of(text)
    assert texts_of(docstring, nodes.entry) == ["a", "b", "c", "d"]
    assert texts_of(docstring, nodes.thead) == ["a\n\nb"]


def test_options_as_data():
    level, target, quiet = Sample(OPTIONS).docs.options("options")
    assert level[:4] == ("--level", "-l", ("0", "1", "max"), "1")
    assert "  - Really." in level.description
    assert target[:4] == ("--target", "-t", ("small", "large"), None)
    assert target.description.startswith("Names the target:")
    assert level.takes_value and target.takes_value
    assert quiet == Option("--quiet", None, (), None, "Says nothing.", False)


def test_a_function_shows_its_page_nested_as_in_the_header():
    document = parse_rst(Sample(OPTIONS).function("build", pages=["options"]))
    speed, _output = next(document.findall(nodes.bullet_list))
    level, _target = speed[-1]
    zero, _default = level[-1]
    assert zero[-1].astext() == "Really."
