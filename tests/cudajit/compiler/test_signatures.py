"""Every kernel in an image has its true signature, however the source came to define it."""

import pytest

import cudajit
from cudajit._compiler.signatures import demangle
from cudajit_bindings import nvrtc
from tests.cudajit.compiler.support import SAXPY, SAXPY_SIGNATURE, build, signatures


def parameter(declaration, preamble="", **arguments):
    program = build(f"{preamble}\n__global__ void k({declaration}) {{}}", **arguments)
    return program.signature("k").parameters[0].type


@pytest.mark.release
def test_saxpy_takes_one_run(runs):
    signature = build(SAXPY).signature("saxpy")
    assert str(signature) == SAXPY_SIGNATURE
    assert [each.name for each in signature.parameters] == ["a", "x", "y", "n"]
    assert len(runs) == 1


@pytest.mark.parametrize("options", [[], ["-G"], ["-lineinfo"], ["-rdc=true"], ["-std=c++11"]])
def test_the_image_is_exactly_what_nvrtc_makes_of_the_bare_source(options, runs):
    program = build(SAXPY, options=options)
    assert len(runs) == 1
    bare = nvrtc.nvrtcCreateProgram(SAXPY, "kernel.cu")
    nvrtc.nvrtcCompileProgram(bare, [option.encode() for option in runs[0]])
    assert program.image == nvrtc.nvrtcGetCUBIN(bare)
    nvrtc.nvrtcDestroyProgram(bare)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("__global__ void k() {}", ["k()"]),
        ("__global__ void k(void) {}", ["k()"]),
        ("__global__ void k(const int n, int a[4], size_t s) {}", ["k(int, int*, unsigned long)"]),
        ("__global__ void k(float* __restrict__ p) {}", ["k(float*)"]),
        ("__global__ void __launch_bounds__(128, 2) k(int) {}", ["k(int)"]),
        ("namespace a { namespace b { __global__ void k(int) {} } }", ["a::b::k(int)"]),
        ('namespace a { extern "C" __global__ void k(long) {} }', ["k(long)"]),
        ('extern "C" { __global__ void k(long) {} }', ["k(long)"]),
        ("namespace { struct S { int x; }; __global__ void k(S) {} }", ["k(S)"]),
        ("static __global__ void k(short) {}", ["k(short)"]),
        ("__global__ void k(int) {} __global__ void k(float) {}", ["k(float)", "k(int)"]),
        ("#define MAKE(n) __global__ void n##_f(float*) {}\nMAKE(a)", ["a_f(float*)"]),
        ('#define K extern "C" __global__ void\nnamespace a { K k(char) {} }', ["k(char)"]),
        ("#if 0\n__global__ void k(int) {}\n#else\n__global__ void k(bool) {}\n#endif",
         ["k(bool)"]),
        ("#define k other\n__global__ void k(int) {}", ["other(int)"]),
        ("__global__ void k(int) {}\n#define k gone", ["k(int)"]),
        ("// __global__ void no(int) {}\n__global__ void k(int) {} // \\", ["k(int)"]),
        ("struct k; __global__ void k(struct k*) {}", ["k(k*)"]),
        ("template <class T> __global__ void k(T) {}", []),
        ("template <int N> __global__ void k(int) {} template __global__ void k<-3>(int);",
         ["k<-3>(int)"]),
        ("template <class T> __global__ void k(T) {} template <> __global__ void k(bool) {}",
         ["k<bool>(bool)"]),
        ("__global__ void k(void (*f)(int), int (*m)[4]) {}", ["k(void (*)(int), int (*)[4])"]),
        ("#define T 1\n#define N 2\n#define Layout 3\n__global__ void k(int) {}", ["k(int)"]),
        ("__device__ int helper(int x) { return x; }", []),
        ("", []),
    ],
)  # fmt: skip
def test_kernels_are_found_unlisted(source, expected):
    program = build(source)
    assert signatures(program) == expected
    assert "cudajit" not in program.log


@pytest.mark.parametrize("target", ["cubin", "ptx", "ltoir"])
@pytest.mark.parametrize("dialect", ["c++03", "c++11", "c++20"])
def test_every_target_and_dialect(target, dialect):
    source = SAXPY + "#define K(n) __global__ void n(short) {}\nK(made)"
    program = build(source, target=target, options=[f"-std={dialect}"])
    assert signatures(program) == ["made(short)", SAXPY_SIGNATURE]


def test_a_kernel_in_a_header_has_its_parameters_names(write):
    write("inc/k.cuh", "__global__ void on_disk(int count) {}\n")
    program = build(
        '#include "k.cuh"\n#include "m.cuh"\n',
        include_dirs="inc",
        headers={"m.cuh": "__global__ void in_memory(float scale) {}"},
    )
    assert [program.signature(name).parameters[0].name for name in program] == ["scale", "count"]


@pytest.mark.release
def test_template_instances_answer_to_the_names_they_were_listed_by(runs):
    source = """
    typedef float real;
    enum class Op { add, mul };
    template <class T, int N, Op O = Op::add> __global__ void k(T* p, T v) {}
    template <class... T> __global__ void many(T... v) {}
    """
    listed = ["k<real, 2 * 2>", "k<unsigned, 1, Op::mul>", "many<int, char*>"]
    program = build(source, kernels=listed)
    assert [str(program.signature(name)) for name in listed] == [
        "k<float, 4, (Op)0>(float*, float)",
        "k<unsigned int, 1, (Op)1>(unsigned int*, unsigned int)",
        "many<int, char*>(int, char*)",
    ]
    assert len(runs) == 1


def test_a_listed_variable_has_a_lowered_name():
    program = build("namespace a { __constant__ float w[3]; }", kernels="&a::w")
    assert program.lowered_name("&a::w") == "_ZN1a1wE"
    assert program.kernels == ()


def test_narrow_floats_and_vectors():
    cases = {
        "__half": ("float", "float16", 1, 2),
        "__nv_bfloat16": ("float", "bfloat16", 1, 2),
        "__nv_fp8_e4m3": ("float", "float8_e4m3fn", 1, 1),
        "__nv_fp8_e5m2": ("float", "float8_e5m2", 1, 1),
        "__half2": ("vector", "float16", 2, 4),
        "__nv_bfloat162": ("vector", "bfloat16", 2, 4),
        "__nv_fp8x4_e4m3": ("vector", "float8_e4m3fn", 4, 4),
        "dim3": ("vector", "uint32", 3, 12),
    }
    program = build(f"#include <cuda_fp8.h>\n__global__ void k({', '.join(cases)}) {{}}")
    types = [each.type for each in program.signature("k").parameters]
    assert {str(t): (t.kind, t.dtype, t.count, t.size) for t in types} == cases


def test_a_struct_that_is_named_like_a_number_is_a_struct():
    assert parameter("__half h", "struct __half { int x; };").kind == "struct"


def test_an_over_aligned_struct():
    preamble = "typedef struct alignas(128) CUtensorMap_st { char opaque[128]; } CUtensorMap;"
    ctype = parameter("const __grid_constant__ CUtensorMap map", preamble)
    assert (ctype.kind, ctype.size, ctype.alignment) == ("struct", 128, 128)


def test_pointees_without_a_size():
    for declaration in ("void* p", "Unknown* p", "int (*p)(int)"):
        pointee = parameter(declaration, "struct Unknown;").element
        assert (pointee.kind, pointee.size) == ("opaque", 0)


def test_a_kernel_that_cannot_be_asked_about_costs_the_others_nothing():
    source = """
    template <class T> struct Never { static_assert(sizeof(T) == 0, "not to be made"); };
    __global__ void odd(Never<int>*) {}
    """
    program = build(source + SAXPY)
    assert signatures(program) == ["None", SAXPY_SIGNATURE]
    assert program.log == ""


@pytest.mark.parametrize(
    ("parameters", "names"),
    [
        ("int, unsigned int, const Pair<int, int>", [None, None, None]),
        ("Pair<int, Pair<int, int>> pair, int /* not, this */ n", ["pair", "n"]),
        ("float m[4][4], const struct Pair<int, int>* const p", ["m", "p"]),
    ],
)
def test_parameter_names(parameters, names):
    source = f"template <class, class> struct Pair {{}};\n__global__ void k({parameters}) {{}}"
    assert [each.name for each in build(source).signature("k").parameters] == names


@pytest.mark.parametrize("target", ["cubin", "ltoir"])
@pytest.mark.parametrize(
    "opening",
    [
        "#define OPEN(x) namespace of_##x { namespace b {\nOPEN(int)",
        "#ifdef X\nnamespace x {\n#else\nnamespace y {\n#endif\ninline namespace v1 {",
        '#define OPEN namespace a::b { extern "C" {\nOPEN',
    ],
)
def test_a_c_kernel_is_found_in_any_namespace(opening, target):
    source = opening + ' extern "C" __global__ void k(short) {} } }\n#define k gone\n// \\'
    assert signatures(build(source, target=target)) == ["k(short)"]


def test_many_c_kernels_in_a_namespace_take_few_runs(runs):
    kernels = "".join(f'extern "C" __global__ void k{i}(int) {{}}\n' for i in range(120))
    program = build(f"#define OPEN namespace a {{\nOPEN {kernels} }}", target="ptx")
    assert sorted(signatures(program)) == sorted(f"k{i}(int)" for i in range(120))
    assert len(runs) < 15


def test_kernels_that_cannot_be_named_take_few_runs(runs):
    kernels = "".join(f"__global__ void k(C::Public, A<{i}>) {{}}\n" for i in range(16))
    source = "template <int> struct A {}; class C { struct P {}; public: typedef P Public; };"
    program = build(f"{source}\n{kernels} __global__ void k(int) {{}}")
    assert sorted(signatures(program)) == [*["None"] * 16, "k(int)"]
    assert len(runs) < 6


@pytest.mark.parametrize("target", ["cubin", "ltoir"])
def test_anonymous_kernels_are_matched_in_linear_time(target, monkeypatch):
    read, real = [], demangle.function
    monkeypatch.setattr(demangle, "function", lambda symbol: read.append(symbol) or real(symbol))
    kernels = "".join(f"__global__ void k{i}(int) {{}}\n" for i in range(50))
    program = cudajit.link(build(f"namespace {{ {kernels} }}", target=target, options="-rdc=true"))
    assert sorted(signatures(program)) == sorted(f"k{i}(int)" for i in range(50))
    assert len(read) < 10 * 50


@pytest.mark.parametrize("options", ["", "-DX"])
@pytest.mark.parametrize(
    "source",
    [
        "#ifdef X\n K(int a, float b) {\n#else\n K(float b, int a) {\n#endif\n}",
        "#ifdef X\n K(int a, float b)\n#else\n K(float b, int a)\n#endif\n{}",
        '#ifdef X\n K(int a, float b) {}\n#else\n#include "other.h"\n#endif',
    ],
)
def test_a_parameter_never_gets_the_name_from_a_branch_that_is_left_out(source, options):
    source = source.replace("K", "__global__ void k")
    headers = {"other.h": "__global__ void k(float b, int a) {}"}
    for each in build(source, options=options, headers=headers).signature("k").parameters:
        assert each.name in (None, {"int": "a", "float": "b"}[each.type.spelling])


def test_branches_that_each_open_a_brace_do_not_hide_the_next_kernel(runs):
    first = "__global__ void j(int a) {\n#ifdef X\nif (a) {\n#else\nif (!a) {\n#endif\n} }\n"
    assert build(first + SAXPY).signature("saxpy").parameters[0].name == "a"
    assert len(runs) == 1


@pytest.mark.parametrize(
    "guard", ["#ifndef K_CU\n#define K_CU", "// k.cu\n#if !defined(K_CU) // guard\n# define K_CU 1"]
)
def test_a_kernel_inside_an_include_guard_takes_one_run(guard, runs):
    source = f"{guard}\n{SAXPY}#if 0\n__global__ void no() {{}}\n#endif\n#endif"
    assert (signatures(build(source)), len(runs)) == ([SAXPY_SIGNATURE], 1)
    assert build(source, options="-DK_CU").kernels == ()


def test_braces_in_a_kernels_heading_hide_nothing(runs):
    source = """struct L { int n = 64; };
    __global__ void __launch_bounds__(L{}.n) k(int count, float scale = float{1}) {}"""
    assert [each.name for each in build(source).signature("k").parameters] == ["count", "scale"]
    assert len(runs) == 1


def test_a_long_double_is_passed_as_a_double():
    ctype = parameter("long double x")
    assert (str(ctype), ctype.dtype, ctype.size) == ("long double", "float64", 8)
    assert ".param .f64" in build("__global__ void k(long double x) {}").ptx.replace("b64", "f64")


def test_thousands_of_parameters():
    source = f"__global__ void k({', '.join(f'int a{i}' for i in range(4000))}) {{}}"
    parameters = build(source, target="ptx").signature("k").parameters
    assert [(it.name, it.type.size) for it in parameters] == [(f"a{i}", 4) for i in range(4000)]


def test_a_static_kernel_keeps_its_name_when_it_is_relocatable():
    program = build("static __global__ void k(int* p) { *p = 1; }", options="-rdc=true")
    assert signatures(program) == signatures(cudajit.link(program)) == ["k(int*)"]


def test_a_kernel_that_is_defined_outside_its_namespace(runs):
    program = build("namespace a { __global__ void k(int); } __global__ void a::k(int n) {}")
    assert (program.signature("a::k").parameters[0].name, len(runs)) == ("n", 1)


def test_a_kernel_whose_name_is_in_parentheses():
    assert signatures(build("__global__ void (k)(int n) {}")) == ["k(int)"]


def test_a_listed_instance_has_its_signature_beside_a_name_that_misleads():
    source = """
    #define first renamed
    __global__ void first(int) {}
    #undef first
    template <class T> __global__ void k(T) {}"""
    assert signatures(build(source, kernels="k<char>")) == ["k<char>(char)", "renamed(int)"]


def test_a_kernel_that_is_beyond_the_demangler_has_its_listed_name():
    source = "struct S { __device__ int operator()(); }; template <auto> __global__ void k(int) {}"
    program = build(source, kernels="k<&S::operator()>")
    assert signatures(program) == ["k<&S::operator()>(int)"]


def test_parameters_before_a_pack_have_their_names():
    source = "template <class... T> __global__ void k(int n, T... rest) {}"
    program = build(source, kernels=["k<>", "k<int, char>"])
    names = [[it.name for it in program.signature(name).parameters] for name in program]
    assert names == [["n"], ["n", None, None]]
