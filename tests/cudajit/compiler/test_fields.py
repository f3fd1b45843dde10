"""The fields of a struct, as the real compiler gives them."""

import pickle
from pathlib import Path

import numpy as np
import pytest

import cudajit
from cudajit._compiler.request import Request
from tests.cudajit.compiler.support import build

JOB = """
namespace n {
enum class Mode : unsigned short { fast, exact };
struct alignas(32) Input { const float* data; int n; };
}
struct Base { int id; int n; private: char secret; };
struct Particle { float3 at; short kind; };
template <class T, int N> struct Grid { T cells[N][2]; };
struct Job : Base {
    n::Input inputs[2];
    union { int i; float f; };
    unsigned low : 3; int high : 9;
    n::Mode mode;
    Grid<short, 3> grid;
    Particle* particles;
    Job* next;
    int n;
};
__global__ void run(Job job, const Particle* more) {}
"""


def fields_of(ctype):
    return {field.name: field for field in ctype.fields}


def first_type(source, name="k", **arguments):
    return build(source, **arguments).signature(name).parameters[0].type


@pytest.fixture(scope="module")
def program():
    return build(JOB, cache=False)


@pytest.fixture(scope="module")
def job(program):
    return program.signature("run").parameters[0].type


def test_each_field_has_its_name_offset_and_type(job):
    assert [(it.name, it.offset, str(it.type)) for it in job.fields] == [
        ("id", 0, "int"),
        ("Base::n", 4, "int"),
        ("secret", 8, "char"),
        ("inputs", 32, "n::Input[2]"),
        ("i", 96, "int"),
        ("f", 96, "float"),
        ("low", 100, "unsigned int"),
        ("high", 100, "int"),
        ("mode", 102, "n::Mode"),
        ("grid", 104, "Grid<short, 3>"),
        ("particles", 120, "Particle*"),
        ("next", 128, "Job*"),
        ("n", 136, "int"),
    ]
    fields = fields_of(job)
    assert [(fields[it].bits, fields[it].bit_offset) for it in ("low", "high", "n")] == [
        (3, 0),
        (9, 3),
        (None, 0),
    ]
    assert fields["mode"].type == cudajit.CType("n::Mode", "enum", 2, 2, "uint16")
    assert fields["inputs"].type.element == cudajit.CType("n::Input", "struct", 32, 32)
    assert fields_of(fields["inputs"].type.element)["data"].type.element.const


def test_a_pointee_has_fields_too_and_a_linked_list_ends(program, job):
    more = program.signature("run").parameters[1].type.element
    assert list(fields_of(more)) == list(fields_of(fields_of(job)["particles"].type.element))
    assert list(fields_of(more)) == ["at", "kind"]
    second = fields_of(job)["next"].type.element
    assert fields_of(second)["next"].type.element.fields is None


def test_a_type_gives_its_numpy_dtype(program, job):
    particle = program.signature("run").parameters[1].type.element
    assert particle.numpy_dtype == np.dtype([("at", "f4", 3), ("kind", "i2")], align=True)
    dtype = job.numpy_dtype
    assert dtype.itemsize == 160
    assert dtype["grid"]["cells"] == np.dtype(("i2", (3, 2)))
    assert dtype["inputs"].base["data"] == np.uint64
    assert dtype.fields["low|high"] == (np.dtype(("u1", 2)), 100)
    assert dtype.fields["i"][1] == dtype.fields["f"][1] == 96
    with pytest.raises(TypeError, match="void has no size"):
        cudajit.CType("void", "opaque", 0, 0).numpy_dtype  # noqa: B018


def test_fields_are_stored_with_a_program_and_with_a_type(program, job, runs):
    build(JOB)
    del runs[:]
    for again in build(JOB), pickle.loads(pickle.dumps(program)):
        stored = again.signature("run").parameters[0].type
        assert (stored.fields, stored.numpy_dtype) == (job.fields, job.numpy_dtype)
    assert not runs
    assert pickle.loads(pickle.dumps(job)).numpy_dtype == job.numpy_dtype


def test_a_program_of_the_first_format_takes_structs_by_size_alone(load):
    stored = pickle.loads((Path(__file__).parent / "stored/program-1.pickle").read_bytes())
    kernel, launches = load(stored, "mix")
    assert kernel.signature.parameters[0].type.fields is None
    swapped = np.array((2.5, 7), np.dtype([("value", "f8"), ("tag", "i1")], align=True))
    kernel[1, 1](swapped, 1, (0, 0), True, None)
    assert launches[0].parameters[0] == swapped.tobytes()
    with pytest.raises(TypeError, match=r"expected 16 bytes, as a ctypes\.Structure"):
        kernel[1, 1]({"tag": 7, "value": 2.5}, 1, (0, 0), True, None)


@pytest.mark.parametrize(
    ("parameters", "count"),
    [
        ("int, float4, __half, __half2*, const __nv_bfloat16*, Mode, Incomplete*, void*", 1),
        ("Flat, const Flat*", 2),
        ("Nested", 3),
    ],
)
def test_only_a_struct_costs_further_runs(runs, parameters, count):
    # Stand-ins for the headers' types, which take long to compile.
    source = """
        struct __half { unsigned short bits; }; struct __nv_bfloat16 { unsigned short bits; };
        struct alignas(4) __half2 { __half x, y; };
        enum Mode { fast }; struct Incomplete;
        struct Flat { const __half* x; float4 v; int n[2]; };
        struct Nested { Flat flat; };
    """
    build(f"{source} __global__ void k({parameters}) {{}}")
    assert len(runs) == count


def test_template_kernels_are_not_compiled_again(monkeypatch):
    real, images = Request.run, []

    def record(*arguments, **named):
        images.append((output := real(*arguments, **named)).image)
        return output

    monkeypatch.setattr(Request, "run", record)
    source = "struct P { int n; }; template <class T> __global__ void heavy(T) {}"
    assert first_type(source, "heavy", kernels=["heavy<P>"]).fields[0].name == "n"
    assert [b"heavy" in image for image in images] == [True, False]


@pytest.mark.parametrize(
    ("name", "members", "expected"),
    [
        ("dim2", "float w, h;", {"w": "float32", "h": "float32"}),
        ("own::float2", "double x, y;", {"x": "float64", "y": "float64"}),
        ("own::int2", "float x, y;", {"x": "float32", "y": "float32"}),
        ("own::int2", "int y, x;", {"y": "int32", "x": "int32"}),
    ],
)
def test_a_struct_that_is_named_like_a_vector_keeps_its_fields(name, members, expected):
    definition = f"struct {name.removeprefix('own::')} {{ {members} }};"
    definition = f"namespace own {{ {definition} }}" if "::" in name else definition
    source = f"{definition} struct S {{ {name} m; }}; __global__ void k({name}, S) {{}}"
    alone, outer = (it.type for it in build(source).signature("k").parameters)
    for ctype in alone, outer.fields[0].type:
        assert (ctype.spelling, ctype.kind) == (name, "struct")
        assert {field.name: field.type.dtype for field in ctype.fields} == expected


def test_vectors_in_a_struct_are_what_they_are_as_parameters():
    names = [f"{base}{n}" for base in ("char", "ushort", "float", "double") for n in (1, 2, 3)]
    names += ["uint4", "uchar4", "short4", "longlong2", "dim3", "__half", "__half2"]
    names += ["__nv_bfloat16", "__nv_bfloat162", "__nv_fp8_e4m3", "__nv_fp8x4_e5m2"]
    members = "".join(f"{name}* m{n};" for n, name in enumerate(names))
    parameters = ", ".join(f"{name}*" for name in names)
    source = f"""#include <cuda_fp8.h>
        struct All {{ {members} }}; __global__ void k(All, {parameters}) {{}}"""
    all_of_them, *each = (it.type for it in build(source).signature("k").parameters)
    assert [field.type for field in all_of_them.fields] == each
    all_of_them, *each = (
        it.type for it in build(source.replace("*", "")).signature("k").parameters
    )
    assert [field.type for field in all_of_them.fields] == each


@pytest.mark.parametrize(
    ("source", "arguments"),
    [
        ("typedef struct { int n; } P; __global__ void k(P) {}", {}),
        ("namespace { struct P { int n; }; } __global__ void k(P) {}", {}),
        ('namespace a { struct P { int n; }; extern "C" __global__ void k(P) {} }', {}),
        ("struct k { int n; }; __global__ void k(struct k) {}", {}),
        ("struct P { int n; }; __global__ void k(P) {}\n#define P int\n#define n 3\n", {}),
        ("struct P { int n; }; __global__ void k(P) {}", {"options": "-std=c++03"}),
        ("struct P { int n; }; __global__ void k(P) {}", {"options": "-G"}),
        ("struct P { int n; }; __global__ void k(P) {}", {"options": "-lineinfo --dopt=on"}),
        ("struct P { int n; }; __global__ void k(P) {}", {"target": "ltoir"}),
        ("struct P { int n; }; __global__ void k(P) {}", {"arch": "sm_100"}),
        ("struct B { int n; }; struct P : B {}; __global__ void k(P) {}", {"compiler": "nvcc"}),
        (
            "#ifdef __CUDACC_DEBUG__\n#define n m\n#endif\nstruct P{int n;};__global__ void k(P){}",
            {},
        ),
    ],
)
def test_fields_are_found_however_the_struct_is_named_or_compiled(source, arguments):
    ctype = first_type(source, **arguments)
    assert [(it.name, str(it.type)) for it in ctype.fields] == [("n", "int")]


@pytest.mark.parametrize("compiler", ["nvrtc", "nvcc"])
def test_members_of_the_less_usual_types(compiler):
    source = """
    typedef int Row[2];
    typedef const float Fixed;
    struct S {
        struct Inner { int n; };
        static const int counted = 1;
        __device__ int method() const { return row[0]; }
        __int128 wide; unsigned __int128 wider;
        const Row row; const Fixed fixed; void* any; const void* read; int (*call)(int);
    };
    __global__ void k(S* s) { s->wide = s->method(); }"""
    options = "--device-int128" if compiler == "nvrtc" else None
    fields = first_type(source, compiler=compiler, options=options).element.fields
    assert [(it.name, it.offset, str(it.type)) for it in fields] == [
        ("wide", 0, "__int128"),
        ("wider", 16, "unsigned __int128"),
        ("row", 32, "const int[2]"),
        ("fixed", 40, "const float"),
        ("any", 48, "void*"),
        ("read", 56, "const void*"),
        ("call", 64, "int (*)(int)"),
    ]


@pytest.mark.parametrize("members", ["int first, last;", "float* data; int n;"])
def test_a_struct_that_is_named_like_a_view_keeps_its_fields(members):
    source = f"template <class> struct span {{ {members} }}; __global__ void k(span<int>) {{}}"
    names = [it.name for it in first_type(source).fields]
    assert names == (["first", "last"] if "first" in members else ["data", "n"])


def test_a_bit_field_as_wide_as_its_type_need_not_start_at_a_byte():
    source = """struct __attribute__((packed)) P { int a : 10; char b : 8; short c : 16; char d; };
        __global__ void k(P) {}"""
    places = [(it.bit_range.start, it.bits) for it in first_type(source).fields]
    assert places == [(0, 10), (10, 8), (18, 16), (40, None)]


def test_namesakes_in_bases_get_distinct_names():
    source = """template <int> struct Leaf { int value; };
        struct Tuple : Leaf<0>, Leaf<1>, Leaf<2> {}; __global__ void k(Tuple) {}"""
    assert list(fields_of(first_type(source))) == ["Leaf#2::value", "Leaf::value", "value"]


def test_a_class_with_virtual_functions_has_no_fields():
    source = "struct Shape { virtual __device__ int f() = 0; int n; }; __global__ void k(Shape*) {}"
    assert first_type(source).element.fields is None


def test_a_virtual_base_costs_no_other_struct_its_fields():
    source = """
    struct Base { int id; }; struct Shared : virtual Base { int n; };
    struct Job { Shared* shared; float a; };
    __global__ void k(Job, Shared*) {}"""
    fields = fields_of(first_type(source))
    assert [(name, it.offset) for name, it in fields.items()] == [("shared", 0), ("a", 8)]
    assert fields["shared"].type.element.fields is None


@pytest.mark.parametrize("failing", [2, 3])
@pytest.mark.parametrize("failure", ["error", "nonsense"])
def test_a_failure_of_a_further_run_leaves_the_program_and_a_remark(
    program, monkeypatch, failing, failure
):
    real, count = Request.run, []

    def run(*arguments, **named):
        count.append(None)
        output = real(*arguments, **named)
        if len(count) >= failing and failure == "error":
            raise cudajit.CompileError("no")
        cut = output.image.replace(b".b8 2\n", b".b8 9\n")
        return output._replace(image=cut) if len(count) >= failing else output

    monkeypatch.setattr(Request, "run", run)
    again = build(JOB)
    log, _, cause = again.log.partition("remark: some structs are checked by size alone")
    assert (again.image, log) == (program.image, program.log)
    assert {"error": "failed: no\n", "nonsense": "cannot be read: "}[failure] in cause
    assert again.signature("run") == program.signature("run")
    assert (again.signature("run").parameters[0].type.fields is None) == (failing == 2)
