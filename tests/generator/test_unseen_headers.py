"""What a future header may hold comes through, or is skipped by name."""

import inspect
import math
import subprocess
import sys

import pytest

from tests.generator.toy import PRELUDE, Toy

HEADER = r"""
#define toyLater toyAliased
#define TOY_NAME "toy \"one\""
#define TOY_RATIO 1.5
#define TOY_MASK (~0u)
typedef int toyAliased;
typedef struct toyThing_st *toyThing;
#define TOY_FIRST_THING ((toyThing)1)
typedef enum { None = -1, lambda = 2, _odd_ = 3, name = 4, TOY_WIDE = 1 << 20 } toyWord;
typedef enum { TOY_OLD = 1, /**< Deprecated. */ TOY_NEW = 1, TOY_OTHER = 2 } toyFlags;
enum { TOY_LOOSE = 7 };
typedef float toyColour[4];
typedef struct toyNode_st {
    unsigned low : 3; int signedBits : 5; int : 0; toyFlags flags : 2; _Bool lit : 1, on;
    union { int whole; struct { short from, to; }; };
    struct { char bytes[3]; } inner[2];
    int grid[2][3];
    int _size, __hidden;
    char letter;
    const char *label;
    struct toyNode_st *next;
} toyNode;
typedef struct { char first; _Alignas(32) char second; } toyAligned;
typedef struct { int kind; union { int id; char raw[4]; }; } toyPlace;
typedef struct { float x, y; } toyPoint;
typedef int (*toyVisit)(void *userData, const toyNode *node, const char *why, toyWord, double);
typedef toyVisit toyVisitor;

/**
 * \defgroup CUDA_SHINY Shiny things
 * @{
 */
/** \brief Visits. \frobnicate now */
toyResult toyWalk(toyVisitor visit, void *userData, int *sum_out);
toyResult toyKeywords(int from, int in, int status, int c_result_out, int _check, int *result_out);
/** @} */
toyResult toyGetSum(const toyNode *node, long long *sum);
toyResult toyGetWhere(toyPlace place, toyPoint point, char c, _Bool b, double *where);
toyResult toyGetGap(const toyAligned *aligned, size_t *gap);
toyResult toyGetGrey(const toyColour colour, float *grey);
toyResult toyGetOn(const toyNode *node, _Bool *on);
toyResult toyUnnamed(int, unsigned char);
toyResult pass(void);
double toyHalf(double x);
toyThing toyNextThing(toyThing thing);
void toyNothing(void);
"""
SOURCE = """
toyResult toyWalk(toyVisitor visit, void *data, int *sum) {
    toyNode node = {.low = 5, .label = "leaf"};
    *sum = visit(data, &node, "because", None, 0.5) + visit(data, 0, "", 99, 1);
    return 0;
}
toyResult toyKeywords(int a, int b, int c, int d, int e, int *r) {
    *r = a * 10000 + b * 1000 + c * 100 + d * 10 + e; return 0;
}
toyResult toyGetSum(const toyNode *n, long long *sum) {
    for (*sum = 0; n; n = n->next)
        *sum += n->low + n->signedBits + n->flags + n->on + n->to + n->inner[1].bytes[2]
            + n->grid[1][2] + n->_size + n->__hidden + n->letter + (n->label ? *n->label : 0);
    return 0;
}
toyResult toyGetWhere(toyPlace p, toyPoint q, char c, _Bool b, double *w) {
    *w = p.kind + p.id + q.x + q.y + c + b; return 0;
}
toyResult toyGetGap(const toyAligned *a, size_t *gap) {
    *gap = (size_t)a % 32 + a->second; return 0;
}
toyResult toyGetGrey(const toyColour c, float *grey) { *grey = c[0] + c[3]; return 0; }
toyResult toyGetOn(const toyNode *n, _Bool *on) { *on = n->lit; return 0; }
toyResult toyUnnamed(int a, unsigned char b) { return a + b; }
toyResult pass(void) { return 0; }
double toyHalf(double x) { return x / 2; }
toyThing toyNextThing(toyThing t) { return (toyThing)((char *)t + 1); }
void toyNothing(void) {}
"""


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    return Toy(tmp_path_factory.mktemp("toy"), HEADER)


@pytest.fixture(scope="module")
def toy(generated):
    return generated.load(SOURCE)


def test_nothing_is_skipped_or_raw(generated):
    line = (PRELUDE + HEADER).partition("Visits")[0].count("\n") + 1
    _, only_remark = generated.report.splitlines()
    assert only_remark == rf"  toy.h:{line}: unknown command \frobnicate, kept as text"


def test_a_new_group_is_a_module(toy):
    assert toy.shiny.toyWalk is toy.toyWalk
    assert r"\frobnicate" in toy.toyWalk.__doc__
    assert toy.ungrouped.toyHalf is toy.toyHalf


def test_constants(toy):
    assert (toy.TOY_NAME, toy.TOY_RATIO, toy.TOY_LOOSE) == ('toy "one"', 1.5, 7)
    assert (2**32 - 1, toy.toyThing(1)) == (toy.TOY_MASK, toy.TOY_FIRST_THING)


def test_names_that_python_reserves(toy):
    assert (toy.None_, toy.lambda_, toy.c_odd_, toy.name_) == (-1, 2, 3, 4)
    assert toy.toyKeywords(from_=1, in_=2, status=3, c_result_out=4, _check_=5) == 12345
    assert toy.pass_() is None


def test_a_value_with_two_names_shows_the_current_one(toy):
    assert toy.toyFlags(1).name == "TOY_NEW"
    assert toy.TOY_OLD is toy.TOY_NEW


def test_every_kind_of_field_reaches_c(toy):
    last = toy.toyNode(low=7, signedBits=-16, flags=toy.TOY_OTHER, on=True, letter=-3, label="A")
    first = toy.toyNode(to=1000, _size_=10_000, c__hidden=100_000, next=last)
    first.inner[1].bytes = b"\0\0\x09"
    first.grid[1][2] = 2_000_000
    assert toy.toyGetSum(first) == 7 - 16 + 2 + 1 - 3 + 65 + 2_111_009
    assert (last.signedBits, last.flags, first.whole) == (-16, toy.TOY_OTHER, 1000 << 16)
    with pytest.raises(OverflowError, match=r"toyNode\.low must be from 0 to 7"):
        last.low = 8


@pytest.mark.parametrize("state", [False, True])
def test_a_bool_stays_a_bool(toy, state):
    node = toy.toyNode(lit=state)
    assert node.lit is state
    assert toy.toyGetOn(node) is state


def test_values_and_alignment(toy):
    place, point = toy.toyPlace(kind=1, id=20), toy.toyPoint(x=0.25, y=0.5)
    assert toy.toyGetWhere(place, point, -100, True) == -77.25
    assert {toy.toyGetGap(toy.toyAligned(second=9)) for _ in range(20)} == {9}
    assert (toy.ffi.sizeof("toyAligned"), toy.ffi.offsetof("toyAligned", "second")) == (64, 32)
    assert toy.toyGetGrey([1, 0, 0, 0.5]) == 1.5
    with pytest.raises(ValueError, match="length of colour must be 4, not 3"):
        toy.toyGetGrey([1, 2, 3])


def test_a_new_callback_type(toy):
    seen = []
    assert toy.toyWalk(lambda *arguments: seen.append(arguments) or 21) == 42
    (node, *first), second = seen
    assert (node.low, node.label, *first) == (5, "leaf", "because", toy.None_, 0.5)
    assert second == (None, "", 99, 1.0)


def test_results_that_are_no_status(toy):
    assert math.isclose(toy.toyHalf(3), 1.5)
    assert toy.toyNextThing(toy.TOY_FIRST_THING) == toy.toyThing(2)
    assert toy.toyNothing() is None
    assert list(inspect.signature(toy.toyUnnamed).parameters) == ["arg1", "arg2"]


def test_the_output_is_strictly_typed(generated, toy):
    command = [sys.executable, "-m", "mypy", "--strict", "--ignore-missing-imports"]
    result = subprocess.run(
        [*command, "cudajit_bindings"], cwd=generated.folder, capture_output=True, text=True
    )
    assert result.stdout.startswith("Success"), result.stdout


UNBINDABLE = {
    "toyLog": ("toyResult toyLog(const char *format, ...);", "variable number of arguments"),
    "toyWide": ("toyResult toyWide(long double x);", "long double"),
    "toyOdd": ("toyResult toyOdd(FILE *file);", "the unknown type FILE"),
    "toyBox": ("typedef struct { int a; const odd_t *b; } toyBox;", "the unknown type odd_t"),
    "toyFn": ("typedef void (ODD_API *toyFn)(int);", "ODD_API"),
    "toyPad": ("typedef odd_t toyPad[sizeof(int)];", "the unknown type odd_t"),
    "toyTight": (
        "typedef struct { int i __attribute__((mode(QI))); } P; toyResult toyTight(P *p);",
        "it uses P, which cannot be bound",
    ),
    "toyKey": ("toyResult toyKey(int a, enum missing k, int b);", "enum missing"),
    "toyKeys": ("toyResult toyKeys(int a, enum missing *k);", "enum missing"),
    "toyCopy": ("toyResult toyCopy(int a, struct missing s, int b);", "struct missing by value"),
    "toyOnly": ("typedef struct missing M; toyResult toyOnly(M m);", "passes M by value"),
    "toyMake": ("struct S { odd_t a; }; struct S toyMake(void);", "struct S by value"),
    "toyMade": ("typedef struct { long double a; } S; S toyMade(void);", "it uses S"),
    "toyBits": ("typedef struct __attribute__((packed)) { int a : 3; } toyBits;", "bit-field"),
    "toyWhole": ("typedef int toyWhole __attribute__((aligned(16)));", "changes its layout"),
    "toySmall": ("typedef enum __attribute__((packed)) { TOY_A } toySmall;", "changes its layout"),
    "toyMix": ("typedef union { int i; float f; } U; toyResult toyMix(U u);", "floats"),
    "toyBig": ("typedef struct { _Alignas(64) int a; } A; toyResult toyBig(A a);", "align"),
    "toyTail": ("typedef struct { int n; int items[]; } toyTail;", "no fixed length"),
    "toyGlobal": ("extern int toyGlobal;", "variable"),
    "toyTwice": ("static inline int toyTwice(int x) { return 2 * x; }", "inline"),
    "TOY_MIN": ("#define TOY_MIN(a, b) ((a) < (b) ? (a) : (b))", "takes arguments"),
}


@pytest.mark.parametrize("name", UNBINDABLE)
def test_what_cannot_be_bound_is_skipped_with_its_line_and_the_rest_is_kept(name, tmp_path):
    declaration, reason = UNBINDABLE[name]
    toy = Toy(tmp_path, f"{declaration}\ntoyResult toyAfter(int x);\n")
    (line,) = (line for line in toy.report.splitlines() if f"skipped {name}" in line)
    assert line.startswith(f"  toy.h:{PRELUDE.count(chr(10)) + 1}: skipped {name}: ")
    assert reason in line
    assert list(toy.wrappers) == ["toyInit", "toyAfter"]


def test_a_skipped_name_says_why_it_is_missing(tmp_path):
    toy = Toy(tmp_path, "toyResult toyLog(const char *format, ...);").load()
    with pytest.raises(AttributeError, match=r"toyLog was left out of .*variable number"):
        toy.toyLog("%d", 1)


@pytest.mark.parametrize("group", ["FFI", "LIB", "IS_AVAILABLE", "TYPES", "IMPORT", "3D", "_INDEX"])
def test_a_groups_name_displaces_nothing(group, tmp_path):
    header = f"/** \\defgroup CUDA_{group} Odd\n * @{{ */\ntoyResult toyOdd(int x);\n/** @}} */\n"
    toy = Toy(tmp_path, header).load("toyResult toyOdd(int x) { return x; }")
    assert toy.toyOdd(0) is None
    assert (toy.ffi.sizeof("toyResult"), toy.lib.toyOdd(2)) == (4, 2)
    assert toy.is_available("toyOdd")
