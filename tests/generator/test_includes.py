"""A library of several headers, what they include, and the types that libraries share."""

import pytest

from generator.errors import GeneratorError
from tests.generator.toy import Toy

SHAPES = """\
#pragma once
#include "deep/inner.h"
typedef struct { toyCount sides; } toyShape;
typedef struct { int unused; } toyElse;
#define TOY_ELSE 3
toyResult toyElsewhere(void);
"""
INNER = {"deep/inner.h": '#include "count.h"\n', "deep/count.h": "typedef short toyCount;\n"}
USER = """\
title = "User"
header = "user.h"
extra = "user"
status = "toyResult"
uses = ["toy"]
loader = { variable = "USER_LIBRARY", install = "Build it." }
"""


def test_an_included_file_gives_the_types_that_are_needed_and_nothing_else(tmp_path):
    header = '#include "shapes.h"\n#include <shapes.h>\nint toySides(const toyShape *shape);'
    toy = Toy(tmp_path, header, others={"shapes.h": SHAPES, **INNER})
    package = toy.load("int toySides(const toyShape *s) { return s->sides; }")
    assert package.toySides(package.toyShape(sides=5)) == 5
    assert {"toyElse", "TOY_ELSE", "toyElsewhere"}.isdisjoint(package.__all__)


def test_a_further_header_is_bound_whole_and_reported_by_its_own_lines(tmp_path):
    others = {"shapes.h": SHAPES + "toyResult toyOdd(odd_t x);\n", **INNER}
    toy = Toy(tmp_path, "", 'more_headers = ["shapes.h", "absent.h"]', others=others)
    assert "shapes.h:7: skipped toyOdd" in toy.report
    assert "there is no absent.h" in toy.report
    assert "function toyElsewhere:" in toy.output.files["api/toy.txt"]
    assert "constant TOY_ELSE: 3" in toy.output.files["api/toy.txt"]


@pytest.mark.parametrize("name", ["stdio.h", "stdlib.h", "string.h", "unistd.h", "sys/types.h"])
def test_the_c_librarys_headers_give_size_t(name, tmp_path):
    (tmp_path / "toy").mkdir()
    header = f"#include <{name}>\ntypedef enum {{ OK }} toyResult;\ntoyResult toyTake(size_t n);"
    toy = Toy(tmp_path, "", others={"toy.h": header})
    assert toy.wrappers["toyTake"].signature == "(n: int) -> None"


@pytest.mark.parametrize("body", ["toyResult toyInit(void);", "int toyInit(void);"])
def test_an_include_that_was_not_found_is_named(body, tmp_path):
    with pytest.raises(GeneratorError, match=r"includes toy_types\.h, which could not be found"):
        Toy(tmp_path, "", others={"toy.h": f'#include "toy_types.h"\n{body}'})


def test_it_is_named_beside_what_was_skipped_for_want_of_it(tmp_path):
    report = Toy(tmp_path, '#include "lost.h"\ntoyResult toyUse(lost_t x);').report
    assert "the included file lost.h was not found" in report


def test_files_that_include_each_other_without_end_are_refused(tmp_path):
    with pytest.raises(GeneratorError, match=r"loop\.h:1: files include each other"):
        Toy(tmp_path, '#include "loop.h"', others={"loop.h": '#include "loop.h"\n'})


SHARED = """
typedef struct toyThing_st *toyThing;
typedef struct toyBox_st { int a; toyThing thing; } toyBox_v2;
typedef toyBox_v2 toyBox;
typedef void (*toyVisit)(void *userData, toyThing thing);
"""
USING = """\
#include "toy.h"
typedef struct toyThing_st *userThing;
typedef struct { toyBox box; } userCrate;
#define USER_FIRST ((userThing)1)
toyResult userOpen(struct toyBox_st box, userThing *thing_out);
toyResult userVisit(toyVisit visit, void *userData);
"""


def test_a_used_librarys_types_are_its_own_classes(tmp_path):
    generated = Toy(tmp_path, SHARED, others={"user.h": USING, "user.toml": USER})
    toy = generated.load("""
        toyResult userOpen(toyBox box, toyThing *thing) { *thing = box.thing; return box.a; }
        toyResult userVisit(toyVisit visit, void *data) { visit(data, (toyThing)9); return 0; }
    """)
    user, seen = generated.load_other("user"), []
    assert user.userThing is toy.toyThing and toy.toyThing(1) == user.USER_FIRST
    assert type(user.userCrate().box) is toy.toyBox
    assert user.userOpen(toy.toyBox(thing=7)) == toy.toyThing(7)
    user.userVisit(seen.append)
    assert seen == [toy.toyThing(9)]
    with pytest.raises(generated.bindings.CudaError) as raised:
        user.userOpen(toy.toyBox(a=1))
    assert raised.value.status is toy.TOY_ERROR_BUSY
    assert {"toyInit", "toyBox", "TOY_SUCCESS"}.isdisjoint(user.__all__)


def test_one_librarys_failure_stops_only_it_and_its_users(tmp_path):
    others = {
        "user.toml": USER,
        "user.h": '#include "toy.h"\n#if 1\n',
        "third.toml": USER.replace("user.h", "third.h").replace('["toy"]', '["user"]'),
        "fourth.toml": USER.replace("user.h", "third.h"),
        "third.h": '#include "toy.h"\ntoyResult third(void);',
    }
    toy = Toy(tmp_path, "", others=others)
    assert list(toy.output.libraries) == ["toy", "fourth"]
    assert "user: failed, and is left out: user.h:2: the header ends inside an #if" in toy.report
    assert "third: failed, and is left out: it uses the types of user" in toy.report
    assert not any("/user" in path for path in toy.output.files)
