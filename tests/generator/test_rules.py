"""Which pointers the rules settle, and that an uncertain one stays raw."""

import re
from array import array

import pytest

from generator.errors import GeneratorError
from generator.roles.role import UNKNOWN_LENGTH
from tests.generator.toy import Toy

TYPES = """
typedef struct toyThing_st *toyThing;
typedef struct { int a; } toyInfo;
typedef enum { TOY_KEY_A } toyKey;
typedef unsigned long long toyAddress;
typedef struct { float x, y; } toyComplex;
typedef struct { unsigned version; int a; } toyVersioned;
typedef struct { size_t structSize; int a; } toySized;
typedef struct { size_t size; int a; } toyFirstSized;
typedef struct {
    int engineId; //!< IN: which engine
    int load;     //!< OUT: its load
} toyEngine;
typedef struct { int nonce; /**< [in] random */ int proof; } toyReport;
typedef void (*toyFn)(void *userData);
"""

SETTLED = {
    "toyThingCreate(toyThing *thing, unsigned flags)": ["out", "value"],
    "toyAlloc(toyAddress *address, size_t size)": ["out", "value"],
    "toyGetLevel(int *level, toyThing thing)": ["out", "value"],
    "toyGetCount(unsigned *count)": ["out"],
    "toyGetName(const char **name)": ["out"],
    "toyDescribe(toyInfo *info_out)": ["out"],
    "toyOpen(const char *path, const toyInfo *info)": ["text", "in"],
    "toyJoin(const toyThing *things, size_t numThings)": ["array", "implied"],
    "toyPaint(const float colour[4])": ["array"],
    "toyWatch(toyFn fn, void *userData)": ["callback", "implied"],
}
UNCERTAIN = [
    "toyGetLevels(int *levels)",
    "toyGetLevel(int *level, unsigned count)",
    "toyGetLevel(int *level, size_t size)",
    "toyGetThing(toyThing *thing, size_t *numThings)",
    "toyGetName(char *name)",
    "toyGetName(char *name, int len)",
    "toyGetKey(unsigned char *key)",
    "toyGetColour(float colour[4])",
    "toyGetColour(float *p)",
    "toyGetBounds(int *extent)",
    "toyGetValue(void *value, toyKey key)",
    "toyGetData(int *data)",
    "toyGetInfo(toyInfo *info)",
    "toyThingDestroy(toyThing *thing)",
    "toyFrob(int *x)",
    "toySend(const void *p, size_t size)",
    "toySend(const char *p, size_t size)",
    "toySend(const int *p)",
    "toySend(const toyInfo *info, int n)",
    "toyScale(const toyComplex *alpha)",
    "toyGetSum(toyComplex *result_out)",
    "toyDescribe(toyVersioned *info_out)",
    "toyDescribe(toySized *info_out)",
    "toyDescribe(toyFirstSized *info_out)",
    "toyDescribe(toyEngine *info_out)",
    "toyDescribe(toyReport *info_out)",
    "toyGetFrame(toyThing *connection, int *frame)",
]


def suggested(toy):
    return toy.report[toy.report.index("[[override]]") :]


@pytest.mark.parametrize("prototype", SETTLED)
def test_a_safe_rule_settles(prototype, tmp_path):
    toy = Toy(tmp_path, f"{TYPES}toyResult {prototype};")
    assert toy.roles(prototype.partition("(")[0]) == SETTLED[prototype]
    assert "raw" not in toy.report


@pytest.mark.parametrize("prototype", UNCERTAIN)
def test_an_uncertain_pointer_stays_raw_until_the_reported_override_is_added(prototype, tmp_path):
    header, name = f"{TYPES}toyResult {prototype};", prototype.partition("(")[0]
    toy = Toy(tmp_path, header)
    assert toy.roles(name)[0] == "raw"
    assert re.search(rf"toy\.h:\d+: raw pointer \w+ of {name}: \w+", toy.report)

    settled = Toy(tmp_path, header, suggested(toy).replace(UNKNOWN_LENGTH, "4"), pinned=True)
    assert "raw" not in settled.roles(name)
    assert callable(getattr(settled.load(), name))


@pytest.mark.parametrize(
    "parameter",
    ["int *dims", "int out[]", "char *name", "unsigned char *key", "void *p", "const int *items"],
)
def test_the_report_does_not_guess_a_length(parameter, tmp_path):
    header = f"toyResult toyGet({parameter});"
    with pytest.raises(GeneratorError, match=r"length is still '\(how many\)'"):
        Toy(tmp_path, header, suggested(Toy(tmp_path, header)))


@pytest.mark.parametrize(
    ("prototype", "role"),
    [
        ("toyGetValue(void *p, toyKey key)", '{ role = "attribute_out", key = "key" }'),
        ("toySetValue(void *p, toyKey key)", '{ role = "attribute_in", key = "key" }'),
        ("toyThingDestroy(toyThing *p)", '"in"'),
        ("toyFrob(int *p)", '"out"'),
        ("toyAdd(const char *code, size_t size, const char *p)", '"text"'),
        ("toyAdd(const char *p, size_t size)", '{ role = "image", count = "size" }'),
        ("toyCompile(int n, const char **p)", '{ role = "array", count = "n" }'),
        ("toySetLevels(int *p, int n)", '{ role = "array", count = "n" }'),
        ("toyGetNames(int n, const char **p)", '{ role = "array_out", length = "n" }'),
    ],
)
def test_the_suggested_role(prototype, role, tmp_path):
    assert suggested(Toy(tmp_path, f"{TYPES}toyResult {prototype};")).endswith(f"p = {role}")


def test_an_override_suggested_for_other_headers_does_not_fail_the_pinned_ones(tmp_path):
    header = "toyResult toyFrob(int *x);"
    toml = suggested(Toy(tmp_path, header))
    assert list(Toy(tmp_path, "", toml, pinned=True).wrappers) == ["toyInit"]
    assert suggested(Toy(tmp_path, header, pinned=True)) == toml.replace("older_", "")


@pytest.mark.parametrize(
    "comment",
    [
        r"\param level - Returned array of levels",
        r"\param level - Receives one for each device",
        r"\param[in,out] level - The level",
        r"Sets level[0] and level[1]",
    ],
)
def test_a_comment_can_cast_doubt(comment, tmp_path):
    toy = Toy(tmp_path, f"/**\n * {comment}\n */\ntoyResult toyGetLevel(int *level);")
    assert toy.roles("toyGetLevel") == ["raw"]


def test_a_byte_count_beside_a_buffer_is_not_taken_for_an_output(tmp_path):
    toy = Toy(tmp_path, "toyResult toyGetImage(size_t *imageSizeBytes, unsigned char *image);")
    assert toy.roles("toyGetImage") == ["raw", "raw"]


def test_the_place_where_something_is_returned_is_not_itself_returned(tmp_path):
    comment = r"/** \param stream - Stream on which to return the frame */"
    toy = Toy(tmp_path, f"{TYPES}{comment}\ntoyResult toyGiveBack(toyThing *stream);")
    assert toy.roles("toyGiveBack") == ["raw"]


def test_a_blob_is_sized_by_its_sibling(tmp_path):
    toy = Toy(
        tmp_path, "toyResult toyGetLogSize(int k, size_t *size), toyGetLog(int k, char *log);"
    ).load("""
        toyResult toyGetLogSize(int k, size_t *size) { *size = k + 1; return 0; }
        toyResult toyGetLog(int k, char *log) { while (k--) *log++ = 'x'; return *log = 0; }
    """)
    assert toy.toyGetLog(3000) == "x" * 3000


def test_a_raw_pointer_takes_the_callers_memory(tmp_path):
    toy = Toy(tmp_path, "toyResult toyGetLevels(int *levels, int count);").load(
        "toyResult toyGetLevels(int *l, int n) { while (n--) l[n] = 10 * n; return 0; }"
    )
    levels = array("i", [0] * 3)
    assert toy.toyGetLevels(levels, 3) is None
    assert list(levels) == [0, 10, 20]
    with pytest.raises(TypeError, match="levels is read-only"):
        toy.toyGetLevels(bytes(12), 3)
