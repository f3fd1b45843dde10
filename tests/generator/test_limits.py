"""Work grows in step with a header's size, and absurd nesting is refused or skipped by name."""

import cProfile
import tracemalloc

import pytest

from generator import pipeline
from generator.errors import GeneratorError
from generator.parse import MAX_NESTING
from tests.support.checkouts import CUDA_H

UNIT = """
/** \\defgroup CUDA_PART$ Part $
 * @{ */
#define CU_LIMIT$ ($ + 1) /**< A limit */
typedef struct CUthing$_st *CUthing$; /**< A handle */
typedef enum { CU_ON$ = 1, /**< On */ CU_OFF$ /**< Off */ } CUmode$;
typedef struct { CUmode$ mode; /**< How */ char name[CU_LIMIT$]; } CUbox$;
/**
 * \\brief Makes a ::CUthing$
 *
 * - with ::CU_ON$
 *   - or ::CU_OFF$
 *
 * \\param thing - Returned thing
 * \\param box - What to make
 * \\sa ::cuInit
 */
CUresult cuMake$(CUthing$ *thing, const CUbox$ *box);
/** @} */
"""


def header_of(units):
    return {"cuda.h": CUDA_H + "".join(UNIT.replace("$", str(1000 + n)) for n in range(units))}


def calls_made(texts):
    """Stands in for time, as it does not depend on the machine's load."""
    with cProfile.Profile() as profile:
        pipeline.generate(texts)
    return sum(entry.callcount for entry in profile.getstats())


def peak_memory(texts):
    tracemalloc.start()
    try:
        pipeline.generate(texts)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("cost", [calls_made, peak_memory])
def test_ten_times_the_header_costs_at_most_ten_times_as_much(cost):
    assert "function cuMake1000:" in pipeline.generate(header_of(1)).files["api/driver.txt"]
    fixed, small, large = (cost(header_of(units)) for units in (0, 20, 200))
    assert small > fixed
    assert large < 11 * small


DEPTH = 50 * MAX_NESTING


def chain(link):
    return "".join(link.format(this=n + 1, last=n) + "\n" for n in range(DEPTH))


REFUSED = {
    "brackets": f"int a[{'(' * DEPTH}1{')' * DEPTH}];",
    "structs": "struct {" * DEPTH + "int a;" + "} b;" * DEPTH,
    "conditionals": "#if 1\n" * DEPTH + "#endif\n" * DEPTH,
    "macros": "#define M0 1\n" + chain("#define M{this} M{last}") + f"int a[M{DEPTH}];",
}


@pytest.mark.parametrize("text", REFUSED.values(), ids=REFUSED)
def test_nesting_beyond_the_limit_is_refused_with_its_line(text):
    with pytest.raises(GeneratorError, match=rf"cuda\.h:\d+: .*limit of {MAX_NESTING}"):
        pipeline.generate({"cuda.h": CUDA_H + text})


def test_a_chain_of_typedefs_is_not_walked_again_for_each_link():
    def header(links):
        lines = (f"typedef CUlink{n} CUlink{n + 1};\n" for n in range(links))
        return {"cuda.h": f"{CUDA_H}typedef int CUlink0;\n{''.join(lines)}"}

    assert "alias CUlink2:" in pipeline.generate(header(2)).files["api/driver.txt"]
    assert calls_made(header(1000)) < 11 * calls_made(header(100))
