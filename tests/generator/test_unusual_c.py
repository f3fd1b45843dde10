"""C that NVIDIA's headers do not use today is read as gcc reads it, or refused with a reason."""

import math

import pytest

from generator.errors import GeneratorError
from tests.generator.toy import Toy

EXPRESSIONS = [
    *("7 / 2", "-7 / 2", "-7 % 2", "7 / 2.0", "!5", "!0", "'A'", r"'\n'", "(_Bool)256"),
    *("-1 < 0u", "-1 < 0", "2 == 2 && 0", "1 ? -1 : 0u", "0 ? 1 : 2.5", "1e999", "-1e999"),
]
HEADER = """
typedef int toyVisitor(int item);
int toyByTypedef(toyVisitor *first, toyVisitor *second);
int toyInline(int visit(int item));
typedef struct { char first; _Alignas(double) char second; } toyAligned;
#pragma pack(2)
typedef struct { char first; int second; } toyPacked;
#pragma pack()
typedef struct { char first; int second; } toyPlain;
#warning It goes on.
size_t toySize(int which);
double toyValue(int which);
""" + "".join(f"#define TOY_{index} ({text})\n" for index, text in enumerate(EXPRESSIONS))
SOURCE = f"""
int toyByTypedef(toyVisitor *first, toyVisitor *second) {{ return second(first(1)); }}
int toyInline(int visit(int item)) {{ return visit(2); }}
size_t toySize(int i) {{
    return (size_t[]){{sizeof(toyAligned), sizeof(toyPacked), sizeof(toyPlain)}}[i];
}}
double toyValue(int i) {{ return (double[]){{{", ".join(EXPRESSIONS)}}}[i]; }}
"""


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    return Toy(tmp_path_factory.mktemp("unusual"), HEADER).load(SOURCE)


@pytest.mark.parametrize(("index", "text"), list(enumerate(EXPRESSIONS)))
def test_a_constant_has_gccs_value(toy, index, text):
    value = getattr(toy, f"TOY_{index}")
    assert value == toy.toyValue(index)
    assert isinstance(value, float) == ("." in text or math.isinf(value))


def test_a_struct_has_gccs_size(toy):
    sizes = [len(bytes(each())) for each in (toy.toyAligned, toy.toyPacked, toy.toyPlain)]
    assert sizes == [toy.toySize(index) for index in range(3)] == [16, 6, 8]


def test_a_function_type_is_a_callback_however_it_is_written(toy):
    assert toy.toyByTypedef(lambda item: item + 1, lambda item: item * 10) == 20
    assert toy.toyInline(lambda item: -item) == -2


SKIPPED = {
    "#define toyIt (1 / 0)": "its value cannot be worked out",
    "#define toyIt (1 << 32)": "a shift by 32",
    "#define toyIt (1, 2)": "it is not a constant expression",
    "#define toyIt 1); int other = (2": "it is not a constant",
    "#define toyIt sizeof(void)": "the size of void is not known",
    r'#define toyIt "\N"': "its string has an escape that cannot be read",
    "typedef int toyIt[1.5];": "1.5 is not an integer",
    "typedef int toyIt[0];": "it has an array of length 0",
    "typedef struct { int visit(int); } toyIt;": "it uses a function as a type",
    "typedef struct { } toyIt;": "no content",
    "typedef struct { struct inner { int x; }; } toyIt;": "a member with a tag and no name",
    "typedef enum { TOY_SUCCESS } toyIt;": "the name TOY_SUCCESS is taken",
    "typedef int toyIt_visit; int toyIt(int (*visit)(void));": "the name toyIt_visit is taken",
    "int toyIt(unknown);": "the type unknown is not known",
    "typedef struct { int x; } P; typedef void (*toyIt)(P p);": "passes a struct by value",
    "struct s; int toyIt(struct s *p); struct s { long double x; };": "which cannot be bound",
    "typedef struct __attribute__((packed)) { char c; int x; } P; int toyIt(P p);": "is packed",
}


@pytest.mark.parametrize(("declaration", "reason"), SKIPPED.items())
def test_what_cannot_be_bound_is_skipped_alone(declaration, reason, tmp_path):
    toy = Toy(tmp_path, f"{declaration}\ntoyResult toyNext(void);\n")
    reasons = {each.name: each.reason for each in toy.output.libraries["toy"].skipped}
    assert reason in reasons["toyIt"]
    assert list(toy.wrappers) == ["toyInit", "toyNext"]


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("#error Define TOY_FAST.", "toy.h:5: #error Define TOY_FAST."),
        ("toyResult toyCut(int\n", "toy.h:5: the header ends inside a declaration"),
    ],
)
def test_a_header_that_gcc_would_refuse_is_an_error(header, message, tmp_path):
    with pytest.raises(GeneratorError, match=message):
        Toy(tmp_path, header)


@pytest.mark.parametrize(
    "header",
    [
        "toyResult toyGetCode(int id, char *code), toyGetCodeSize(long id, size_t *size);",
        "toyResult toyGetCode(int id, char *code), toyGetCodeSize(int id, float *size);",
    ],
)
def test_a_sizer_that_does_not_fit_leaves_the_buffer_raw(header, tmp_path):
    assert Toy(tmp_path, header).roles("toyGetCode") == ["value", "raw"]


def test_a_pointer_to_a_pointer_to_pointers_stays_raw(tmp_path):
    toy = Toy(tmp_path, "toyResult toyGetGrid(float ***grid);")
    assert "nothing says who owns what it points to" in toy.report


def test_the_report_names_what_it_has_no_room_to_explain(tmp_path):
    header = "".join(f"toyResult toyUse{n}(missing{n} x);\n" for n in range(30))
    assert (
        "skipped for other reasons, which each one's AttributeError" in Toy(tmp_path, header).report
    )


def test_a_status_that_is_not_first_in_its_struct_is_not_left_to_the_accelerator(tmp_path):
    header = "typedef struct { int detail; toyResult code; } toyBoth; toyBoth toyRun(int x);"
    made = Toy(tmp_path, header, 'status_field = "code"', status="toyBoth")
    assert made.wrappers["toyRun"].decorator is None
    toy = made.load("toyBoth toyRun(int x) { return (toyBoth){7, x}; }")
    assert toy.toyRun(0) is None
    with pytest.raises(Exception, match="TOY_ERROR_BUSY"):
        toy.toyRun(1)
