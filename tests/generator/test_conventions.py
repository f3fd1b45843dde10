"""The ways in which libraries differ: names, layouts, statuses, versions and arrays."""

import errno
import inspect
from array import array

import pytest

from tests.generator.toy import Toy


def override(function, *lines):
    return "\n".join(["[[override]]", 'reason = "So."', f'functions = ["{function}"]', *lines, ""])


def test_a_macro_that_renames_a_function_gives_a_second_name(tmp_path):
    header = "#define toyStart toyStart_v2\nint toyStart_v2(void);\n"
    generated = Toy(tmp_path, header)
    toy = generated.load("int toyStart_v2(void) { return 2; }")
    assert toy.toyStart is toy.toyStart_v2
    assert toy.toyStart() == 2 and toy.is_available("toyStart")
    assert "symbol toyStart: toyStart_v2" in generated.output.files["api/toy.txt"]


def test_a_macro_hides_the_declaration_before_it(tmp_path):
    header = "int toyStop(void);\n#define toyStop toyStop_v2\nint toyStop(void);\n"
    assert Toy(tmp_path, header).wrappers["toyStop"].call.symbol == "toyStop_v2"


@pytest.mark.parametrize(("defines", "symbol"), [("", "toyGo"), ('"PER_THREAD"', "toyGo_ptsz")])
def test_a_macro_may_pass_its_own_name_on(defines, symbol, tmp_path):
    header = """
        #ifdef PER_THREAD
        #define SUFFIX(name) name ## _ptsz
        #else
        #define SUFFIX(name) name
        #endif
        #define toyGo SUFFIX(toyGo)
        toyResult toyGo(void);
    """
    assert Toy(tmp_path, header, f"defines = [{defines}]").wrappers["toyGo"].call.symbol == symbol


LAYOUTS = {
    "packed first": "typedef struct __attribute__((packed)) { char a; int b; char c; } T;",
    "packed last": "typedef struct { char a; long b; char c; } __attribute__((__packed__)) T;",
    "aligned": "typedef struct __attribute__((aligned(2 * sizeof(long)))) t { char a, b, c; } T;",
    "aligned most": "typedef struct { char a, b, c; } __attribute__((aligned)) T;",
    "both": "typedef struct { char a; int b; char c; } __attribute__((packed, aligned(4))) T;",
    "field": "typedef struct { char a; char b __attribute__((aligned(32))); char c; } T;",
    "inner": "typedef struct { char a; short b; struct { char x; int y; }"
    " __attribute__((packed)) i; char c; } T;",
    "pragma": "#pragma pack(push, 2)\ntypedef struct { char a; long b; char c; } T;\n"
    "#pragma pack(pop)",
    "popped": "#pragma pack(push, 1)\n#pragma pack(pop)\ntypedef struct { char a; long b, c; } T;",
}


@pytest.mark.parametrize("declaration", LAYOUTS.values(), ids=LAYOUTS)
def test_packed_and_aligned_structs_are_laid_out_as_by_gcc(declaration, tmp_path):
    header = f"{declaration}\ntypedef struct {{ char first; T t; }} Outer;\nlong toyFact(int n);\n"
    toy = Toy(tmp_path, header).load("""long toyFact(int n) {
        return (long[]){sizeof(T), _Alignof(T), offsetof(T, b), offsetof(T, c), sizeof(Outer),
                        offsetof(Outer, t)}[n];
    }""")
    size, alignment, b, c, outer, t = map(toy.toyFact, range(6))
    ffi = toy.ffi
    assert (toy.T._size, toy.T._alignment, toy.T.b.offset, toy.T.c.offset) == (
        size,
        alignment,
        b,
        c,
    )
    assert (toy.Outer._size, toy.Outer.t.offset) == (outer, t)
    assert (ffi.sizeof("T"), ffi.offsetof("T", "b"), ffi.offsetof("T", "c")) == (size, b, c)
    assert (ffi.sizeof("Outer"), ffi.offsetof("Outer", "t")) == (outer, t)


def test_structs_go_in_and_come_back_by_value(tmp_path):
    header = """
        typedef struct __attribute__((aligned(8))) { float x, y; } toyComplex;
        typedef struct { int kind; union { int id; char raw[4]; }; } toyPlace;
        toyComplex toyConjugate(toyComplex z);
        toyPlace toyPlaceOf(int id);
    """
    toy = Toy(tmp_path, header).load("""
        toyComplex toyConjugate(toyComplex z) { return (toyComplex){z.x, -z.y}; }
        toyPlace toyPlaceOf(int id) { return (toyPlace){1, {id}}; }
    """)
    assert toy.toyConjugate(toy.toyComplex(x=1, y=2)) == toy.toyComplex(x=1, y=-2)
    assert toy.toyPlaceOf(7) == toy.toyPlace(kind=1, id=7)


def test_a_library_may_have_no_status(tmp_path):
    generated = Toy(tmp_path, "int toyPush(const char *text);", status=None)
    toy, seen = generated.load("int toyPush(const char *text) { return -*text; }"), []
    generated.bindings.set_call_hook(lambda *call: seen.append(call))
    assert (toy.toyPush("a"), seen) == (-97, [("toyPush", None)])


def test_a_status_may_be_a_struct_that_an_inline_function_describes(tmp_path):
    header = """
        typedef struct { toyResult code; int cause; } toyStatus;
        static inline const char *toyExplain(toyResult result) {
            switch (result) { case TOY_ERROR_BUSY: return "it is busy"; default: return "?"; }
        }
        toyStatus toyTry(int code);
    """
    toml = 'status_field = "code"\ndescribe_status = "toyExplain"'
    generated = Toy(tmp_path, header, toml, status="toyStatus")
    toy, seen = generated.load("toyStatus toyTry(int c) { return (toyStatus){c, 77}; }"), []
    generated.bindings.set_call_hook(lambda name, status: seen.append(status))
    assert toy.toyTry(0) is None
    with pytest.raises(generated.bindings.CudaError, match=r"BUSY \(1\): it is busy") as raised:
        toy.toyTry(1)
    assert (raised.value.status, raised.value.details) == (toy.TOY_ERROR_BUSY, {"cause": 77})
    assert seen == [toy.TOY_SUCCESS, toy.TOY_ERROR_BUSY]


def test_a_negative_result_is_errno_or_a_status(tmp_path):
    generated = Toy(
        tmp_path, "long toyRead(long n);", override("toyRead", "fails_if_negative = true")
    )
    toy = generated.load("\n#include <errno.h>\nlong toyRead(long n) { errno = EIO; return n; }")
    assert toy.toyRead(0) == 0
    with pytest.raises(OSError, match="toyRead failed") as raised:
        toy.toyRead(-1)
    assert raised.value.errno == errno.EIO
    with pytest.raises(generated.bindings.OutOfMemoryError, match="toyRead failed"):
        toy.toyRead(-2)


def test_a_struct_starts_with_its_version_and_size(tmp_path):
    header = """
        typedef struct { unsigned version; size_t size; int level; } toyInfo_v2_t;
        #define toyInfo_v2 (unsigned)(sizeof(toyInfo_v2_t) | 2 << 24)
        toyResult toyGetInfo(toyInfo_v2_t *info);
    """
    toml = 'presets."toy*_t" = { version = "toy*", size = "sizeof" }\n'
    toy = Toy(tmp_path, header, toml + override("toyGetInfo", 'roles.info = "out"'), pinned=True)
    package = toy.load("""toyResult toyGetInfo(toyInfo_v2_t *i) {
        i->level = 5; return i->version != toyInfo_v2 || i->size != sizeof *i;
    }""")
    assert package.toyGetInfo().level == 5
    assert package.toyInfo_v2_t(version=1).version == 1


@pytest.mark.parametrize(("start", "growth", "expected"), [(2, 0, 2), (2, 1, 3), (0, 0, 0)])
def test_an_array_that_is_found_too_small_is_made_larger(start, growth, expected, tmp_path):
    toml = 'too_small = "TOY_ERROR_BUSY"\n'
    toml += override("toyList", 'roles.items = { role = "array_out", count = "count" }')
    toy = Toy(tmp_path, "toyResult toyList(unsigned *count, int *items);", toml).load(f"""
        toyResult toyList(unsigned *count, int *items) {{
            static unsigned calls, has = {start};
            unsigned room = *count;
            *count = has += {growth} * (++calls == 2);
            if (!room || room < has) return TOY_ERROR_BUSY;
            for (unsigned i = 0; i < has; i++) items[i] = i;
            return 0;
        }}""")
    assert toy.toyList() == list(range(expected))


def test_an_optional_output_array_may_be_left_out(tmp_path):
    role = 'roles.parts = { role = "array_out", length = "n", optional = true }'
    toy = Toy(tmp_path, "int toySplit(int *parts, int n);", override("toySplit", role)).load(
        "int toySplit(int *parts, int n) { while (parts && n--) parts[n] = n; return !!parts; }"
    )
    assert (toy.toySplit(2), toy.toySplit(2, with_parts=False)) == ((1, [0, 1]), (0, []))


def test_a_struct_that_the_library_provides_through_a_field(tmp_path):
    header = """
        typedef struct { int level; } toyInfo;
        typedef struct { toyInfo **info_out; } toyArguments;
        toyResult toyRun(const toyArguments *request);
    """
    toy = Toy(tmp_path, header, 'field_roles.info_out = "out"').load(
        "static toyInfo info = {4};"
        "toyResult toyRun(const toyArguments *a) { *a->info_out = &info; return 0; }"
    )
    request = toy.toyArguments(info_out=True)
    assert request.info_out is None
    toy.toyRun(request)
    assert request.info_out.level == 4


def test_a_number_is_refused_where_a_buffer_must_hold_it(tmp_path):
    role = 'roles.size = { role = "memory", length = "8", buffer_only = true }'
    toy = Toy(tmp_path, "long toyPeek(long *size);", override("toyPeek", role)).load(
        "long toyPeek(long *size) { return *size; }"
    )
    assert toy.toyPeek(array("q", [4096])) == 4096
    with pytest.raises(TypeError, match="size must be a buffer that outlives the work"):
        toy.toyPeek(4096)


def test_a_plain_callback_gets_addresses(tmp_path):
    header = """
        typedef struct { long (*read)(void *file, char *buffer); } toyOps;
        long toyRun(const toyOps *table_in);
    """
    toml = 'plain_callbacks = ["toyOps_*"]\n' + override("toyRun", 'roles."*" = "in"')
    toy = Toy(tmp_path, header, toml).load(
        "long toyRun(const toyOps *ops) { return ops->read((void *)8, (char *)16); }"
    )
    assert toy.toyRun(toy.toyOps(read=lambda file, buffer: file + buffer)) == 24


def test_a_library_of_another_major_release_is_refused(tmp_path, monkeypatch):
    header = "#define TOY_VERSION 13050\ntoyResult toyGetVersion(int *version);"
    toml = 'release_macro = "TOY_VERSION"\nversion = "toyGetVersion"\nsame_major = true'
    generated = Toy(tmp_path, header, toml)
    toy = generated.load("toyResult toyGetVersion(int *v) { *v = 12090; return 0; }")
    toy._library.use(None)
    monkeypatch.setenv("TOY_LIBRARY", str(generated.shared))
    with pytest.raises(generated.bindings.LibraryNotFoundError, match=r"CUDAJIT_CUDA=12\.9"):
        toy.toyGetVersion()


def docstring(header, tmp_path):
    return inspect.cleandoc(Toy(tmp_path, header).wrappers["toyGo"].docstring)


@pytest.mark.parametrize(
    "comment",
    [
        "/* Starts it; then waits. */",
        "// Starts it; then waits.",
        "/**\n * Starts it; then waits.\n */\n/**\n * @param x How long\n */",
    ],
)
def test_a_plain_comment_or_one_in_parts_describes_the_function(comment, tmp_path):
    assert docstring(f"{comment}\ntoyResult toyGo(int x);", tmp_path).startswith("Starts it; then")


def test_success_is_not_among_what_is_raised_and_stock_notes_are_spelt_out(tmp_path):
    header = r"""/**
 * Goes.
 * @return
 *   - \ref TOY_SUCCESS if it went
 *   - \ref TOY_ERROR_BUSY if it is busy
 * \note_init_rt
 */
toyResult toyGo(void);"""
    raises, _, rest = docstring(header, tmp_path).partition("Raises")[2].partition("Notes")
    assert "TOY_ERROR_BUSY" in raises and "TOY_SUCCESS" not in raises
    assert "starts the runtime" in rest and "if it went" in rest and "note_init_rt" not in rest


def test_a_handle_may_be_written_in_any_of_cs_ways(tmp_path):
    header = """
        typedef struct base base;
        typedef struct inner inner;
        typedef inner *toyIndirect;
        typedef struct { long data[4]; } toyRoom;
        typedef toyRoom *toyRoomy;
        toyResult toyOpen(base **out);
        toyResult toyUse(const base *a, struct base *b, toyIndirect c, toyRoomy d);
    """
    wrappers = Toy(tmp_path, header, 'handles = ["base", "toyRoomy"]', pinned=True).wrappers
    assert wrappers["toyOpen"].signature == "() -> base"
    kinds = "a: Like[base], b: Like[base], c: Like[toyIndirect], d: Like[toyRoomy]"
    assert wrappers["toyUse"].signature == f"({kinds}) -> None"
