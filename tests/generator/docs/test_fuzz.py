"""Seeded random comments: the reader never fails, docutils never warns, and no word is lost."""

import ast
import inspect
import itertools
import random
import re

import pytest
from docutils import nodes

from generator.docs import literal
from tests.generator.docs.support import Sample, as_comment, parse_rst, shown

COMMANDS = r"""
    \a \b \c \e \em \p \li \arg \note \warning \deprecated \since \brief \details \par \return
    \sa \code \endcode \verbatim \endverbatim \endlink \n \notefnerr \note_async \bogus @note @p
    \param \param[out] \ref \link \link_sync_behavior
"""
TAGS = """
    <b> </b> <i> </i> <tt> </tt> <ul> </ul> <ol> </ol> <li> </li> <table> </table> <tr> <td> <th>
    </td> <br> <p> <pre> </pre> <script> &amp;
"""
MARKS = r"""
    - + * ** 1. 2. 1) (1) a) b) a. -# #. i. A. 0. 999. ` `` ``` ~~~ | || |x| ---|--- ---- ==== ~~~~
    :: : .. ... >>> _ __ x_ x__ _x [1]_ [#]_ _`x` `x`_ :x: :raw: raw:: \ \\ \< \@ " ''' ( ) [ ] { }
    < > % $ # @ , . ; ' ::Shape ::Shape::width #Kind Shape() SHAPE_ROUND *p void** -o --opt /x +-+
    https://example.com/a_ a@example.com javascript:x é 漢字 — • “ ” « »
    *(p) '\0' "*" a_<N> A_* ::Shape::width[0] ::x[ <!-- --> :SHAPE_ROUND :AB:
"""
OTHERS = [" \\section id ", '"""', "\xa0", "\u200b", "\u0301"]
PIECES = [*COMMANDS.split(), *TAGS.split(), *MARKS.split(), *OTHERS]
GAPS = ["", " ", " ", " ", " ", "  ", "\t", "\n", "\n", "\n\n", "\n  ", "\n    ", "\n\n  ", "\f"]
ACTIVE_MARKUP = (
    nodes.raw,
    nodes.target,
    nodes.problematic,
    nodes.footnote,
    nodes.citation,
    nodes.substitution_definition,
    nodes.field_list,
    nodes.option_list,
    nodes.line_block,
    nodes.doctest_block,
    nodes.block_quote,
    nodes.transition,
)


def random_comment(rng):
    pieces = []
    for number in range(rng.randint(1, 40)):
        pieces.append(f" w{number}w " if rng.random() < 0.3 else rng.choice(PIECES))
        pieces.append(rng.choice(GAPS))
    return "".join(pieces).replace("*/", "* /")


def check(text):
    comment = as_comment(text)
    sample = Sample(
        "typedef struct { int width; } Shape; typedef enum { SHAPE_ROUND } Kind;\n"
        f"{comment}int f(int w1w);\n{comment}#define IT 1\n"
    )
    for docstring in sample.function("f"), sample["IT"]:
        document = parse_rst(docstring)
        lost = set(re.findall(r"w\d+w", text)) - set(re.findall(r"w\d+w", document.astext()))
        assert not lost, docstring
        assert not [n for n in document.findall() if isinstance(n, ACTIVE_MARKUP)], docstring
        for reference in document.findall(nodes.reference):
            assert reference["refuri"].startswith(("https:", "mailto:")), docstring
        assert inspect.cleandoc(ast.literal_eval(literal(docstring, 4))).rstrip() == docstring


@pytest.mark.parametrize("seed", range(10))
def test_random_comments(seed):
    rng = random.Random(seed)
    for _ in range(40):
        check(random_comment(rng))


DECLARATIONS = [
    "{a}\nint f{n}(int x);",
    "{a}\n#define M{n} 1 {b}",
    "{a}\n#define F{n}(x) x {b}",
    "{a} typedef enum {{ {a2}\nA{n}, {b}\nB{n} {b2}\n}} E{n};",
    "typedef struct {{\n{a}\nint x; {b}\nunion {{ int y; {b2}\n}}; }} S{n};",
    "typedef struct {{ {a} struct {{ int x; {b}\n}} inner; {b2}\n}} S{n};",
    "{a}\ntypedef struct H{n}_st *H{n}; {b}\ntypedef H{n} T{n}; {b2}",
    "{a}\ntypedef void (*C{n})(int x); {b}",
    "#if 0\n{a}\nint g{n}(void); {b}\n#endif",
    "{a}\n{b}\n{a2}",
]
OPENINGS = [
    "",
    "",
    "",
    "\\defgroup {} T\n",
    "\\addtogroup {}\n@{{",
    "\\ingroup {}\n",
    "@}}",
    "\\file\n",
]


def random_header(rng):
    numbers = itertools.count(100)

    def comment(mark):
        opening = rng.choice(OPENINGS).format(rng.choice(["G", "g", "CUDA_G", "class", "1"]))
        pieces = " ".join(rng.choices(PIECES, k=rng.randint(0, 3)))
        return f"/*{mark} {opening} w{next(numbers)}w {pieces} */"

    return "\n".join(
        declaration.format(n=n, a=comment("*"), a2=comment("!"), b=comment("*<"), b2=comment("!<"))
        for n, declaration in enumerate(rng.choices(DECLARATIONS, k=rng.randint(1, 6)))
    )


def check_header(text):
    sample = Sample(text)
    docs, topics = sample.docs, (*sample.docs.groups, *sample.docs.pages)
    docstrings = [docs.overview, *(topic.docstring for topic in topics)]
    docstrings += [sample[name] for name in sample.declarations]
    docstrings += map(docs.class_docstring, (*sample.header.enums, *sample.header.records))
    kept = " ".join(map(shown, docstrings))
    assert set(re.findall(r"w\d+w", text)) <= set(re.findall(r"w\d+w", kept)), text
    modules = {topic.module for topic in topics}
    assert len(modules) == len(topics) and all(map(str.isidentifier, modules)), text


@pytest.mark.parametrize("seed", range(10))
def test_random_headers(seed):
    rng = random.Random(seed)
    for _ in range(10):
        check_header(random_header(rng))
