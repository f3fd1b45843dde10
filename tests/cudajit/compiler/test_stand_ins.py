"""With NVRTC, device code may include the host's usual headers, and other code pays nothing."""

import math
import os
import struct

import pytest

from cudajit._compiler import headers
from cudajit._compiler.with_nvrtc import stand_ins
from cudajit._compiler.with_nvrtc.compiler import Nvrtc
from cudajit_bindings import CompileError
from tests.cudajit.compiler.support import SAXPY, build, needs_nvrtc, signatures

C_HEADERS = "assert float inttypes limits math stdbool stddef stdint stdio stdlib string time"


def including(names):
    return "".join(f"#include <{name}>\n" for name in names)


def values_of(ctype, expressions, preamble="", **arguments):
    """Return the bytes that the compiler gives to constant expressions."""
    source = f"{preamble}\n__device__ {ctype} values[] = {{{', '.join(expressions)}, 1}};"
    ptx = build(source, **arguments).ptx
    data = bytes(
        map(int, ptx.partition(" values[")[2].partition("{")[2].partition("}")[0].split(","))
    )
    size = struct.calcsize(code := {"float": "f", "double": "d", "long long": "q"}[ctype])
    return list(
        struct.unpack_from(f"{len(expressions)}{code}", data.ljust(len(data) + size, b"\0"))
    )


@pytest.mark.parametrize("dialect", ["c++11", "c++17", "c++20"])
def test_a_kernel_with_the_headers_of_c(dialect):
    source = (
        including(f"{name}.h" for name in C_HEADERS.split())
        + """
    #include <cuda.h>
    #include <cuda_runtime.h>
    #include <cmath>
    #include <cstdint>
    #include <cstdio>
    #include <iostream>
    #include <vector>
    using namespace std;
    struct Row { int8_t tag; double best; };
    __global__ void k(const uint8_t* in, std::uint64_t n, float* out) {
        float best = -INFINITY;
        assert(n < INT32_MAX);
        for (size_t i = 0; i < n; i++) best = std::fmax(best, in[i] / sqrt(n) + std::exp(1.f));
        std::printf("%d", int(offsetof(Row, best)));
        *out = min(best, FLT_MAX) * M_PI + abs(-1) + pow(2, n) + pow(best, 2);
    }"""
    )
    program = build(source, options=f"-std={dialect}")
    assert signatures(program) == ["k(const unsigned char*, unsigned long long, float*)"]
    assert program.log == ""


def test_a_header_that_is_plainly_needed_costs_no_second_run(runs):
    assert (build(f"#include <stdint.h>\n{SAXPY}").kernels, len(runs)) == (("saxpy",), 1)


def test_every_stand_in_compiles_beside_the_others_and_nvidias_headers():
    needs_nvrtc(12, 8)
    names = [name for name in sorted(stand_ins._names()) if not name.startswith("_")]
    theirs = ["cuda_fp16.h", "cooperative_groups.h", "cuda/std/cmath", "cuda/barrier"]
    source = (
        including([*names, *theirs])
        + """
    template <class T> __global__ void sum(T* p, const __grid_constant__ CUtensorMap map) {
        static_assert(std::is_same_v<T, float> && std::numeric_limits<T>::has_infinity);
        __shared__ typename cub::BlockReduce<T, 128>::TempStorage storage;
        std::array<T, 2> pair{p[threadIdx.x], std::clamp(*p, T(0), T(INFINITY))};
        auto [first, second] = std::make_tuple(std::move(pair[0]), std::max(pair[1], T(1)));
        *p = std::abs(std::exp(std::complex<T>(first, std::abs(second))));
        *p += cub::BlockReduce<T, 128>(storage).Sum(first + second);
    }"""
    )
    program = build(source, kernels="sum<float>", options="-std=c++20", cache=False)
    assert program.signature("sum").parameters[1].type.size == 128
    assert program.log == ""


def test_cub_as_a_whole_stands_for_its_device_code():
    needs_nvrtc(12, 8)
    source = "#include <cub/cub.cuh>\n__global__ void k(cub::WarpScan<int>::TempStorage*) {}"
    assert build(source, cache=False).kernels == ("k",)


@pytest.mark.parametrize("preamble", ["", "#include <math.h>\n#include <float.h>"])
@pytest.mark.parametrize("dialect", ["c++14", "c++17"])
def test_the_constants_have_their_values(preamble, dialect):
    expected = {
        "-INFINITY": -math.inf,
        "HUGE_VAL": math.inf,
        "HUGE_VALF": math.inf,
        "M_PI": math.pi,
        "M_E": math.e,
        "M_SQRT1_2": math.sqrt(0.5),
        "M_2_SQRTPI": 2 / math.sqrt(math.pi),
        "M_LOG2E": 1 / math.log(2),
        "FLT_MAX": (2 - 2**-23) * 2.0**127,
        "FLT_MIN": 2.0**-126,
        "FLT_EPSILON": 2.0**-23,
        "DBL_MAX": (2 - 2**-52) * 2.0**1023,
        "DBL_MIN": 2.0**-1022,
        "DBL_EPSILON": 2.0**-52,
    }
    *found, nan = values_of("double", [*expected, "NAN"], preamble, options=f"-std={dialect}")
    assert dict(zip(expected, found, strict=True)) == expected
    assert math.isnan(nan)


@pytest.mark.parametrize("header", ["cstddef", "cstdint", "climits", "cfloat", "cmath", "cstdlib"])
def test_the_headers_of_c_need_no_libcu(header, monkeypatch):
    monkeypatch.setattr(Nvrtc, "toolkit_dirs", lambda self: ())
    assert build(f"#include <{header}>\n__global__ void k() {{}}").kernels == ("k",)


def test_the_limits_of_integers_are_those_of_libcu():
    names = [name for name in stand_ins._definitions() if name.endswith(("_MIN", "_MAX", "_BIT"))]
    names = [f"(long long){name}" for name in names if not name.startswith(("FLT", "DBL"))]
    assert len(names) > 25
    assert values_of("long long", names) == values_of(
        "long long", names, "#include <cuda/std/cstdint>"
    )


@pytest.mark.parametrize(
    "statement",
    [
        "uint a = *p; ushort b = a; ulong c = b; *p = c;",
        "*p = (uint32_t)*p + ::int8_t(1) + INT_MAX;",
        "*p = sqrt(int(*p)) + log2(threadIdx.x);",
        "*p = std::sqrt(*p) + std::uint8_t(1) + std::size_t(1) + std::isnan(*p);",
        "int64_t n = *p; *p = min(n, 1L) + max(uint64_t(n), sizeof n) + fma(*p, 2.0, erf(n));",
        "static_assert(offsetof(float2, y) == 4); *p = RAND_MAX * M_PIf;",
        "cudaGridDependencySynchronize(); cudaTriggerProgrammaticLaunchCompletion();",
    ],
)
def test_what_nvcc_supplies_unasked(statement):
    program = build(f"__global__ void k(float* p) {{ {statement} }}")
    assert (signatures(program), program.log) == (["k(float*)"], "")


@pytest.mark.parametrize(
    "own",
    [
        "typedef long int64_t; typedef unsigned short uint;",
        "#define INFINITY __int_as_float(0x7f800000)",
        "__device__ float M_E = 3, FLT_MAX = 4, NAN = 5;",
    ],
)
@pytest.mark.parametrize("uses", ["1", "M_PI + int32_t(1)"])
def test_a_source_may_define_those_names_itself(own, uses):
    assert build(f"{own}\n__global__ void k(float* p) {{ *p = {uses}; }}").log == ""


def test_a_source_that_needs_none_cannot_tell_that_they_exist(runs):
    source = "#ifndef HAVE\n#define HAVE\n#include <stdint.h>\n#endif\n"
    source += "#if __has_include(<stdint.h>)\n#error seen\n#endif\n"
    assert build(source + SAXPY, options="-DHAVE").kernels == ("saxpy",)
    (options,) = runs
    assert not any("cudajit" in os.path.basename(it) or stand_ins.FOLDER in it for it in options)


@pytest.mark.parametrize("where", ["headers", "folder", "beside its includer"])
def test_the_users_own_header_of_that_name_comes_first(write, where):
    own = "#define MINE 7\n"
    arguments = {"headers": {"limits.h": own} if where == "headers" else {}, "include_dirs": "inc"}
    write("inc/limits.h" if where == "folder" else "inc/sub/limits.h", own)
    write("inc/sub/a.h", '#include "limits.h"\n')
    first = "sub/a.h" if where == "beside its includer" else "limits.h"
    assert values_of("long long", ["MINE"], including(["stdint.h", first]), **arguments) == [7]


def test_the_toolkits_folder_may_be_among_the_users():
    source = "#include <cuda.h>\n__global__ void k(CUdeviceptr) {}"
    assert build(source, include_dirs=headers.find().include_dirs).kernels == ("k",)


def test_a_header_of_the_users_may_need_them(write):
    write("common.h", "#include <stdint.h>\ntypedef uint16_t index_t;\n")
    source = '#include "common.h"\n__global__ void k(index_t, uint) {}'
    assert signatures(build(source)) == ["k(unsigned short, unsigned int)"]


def test_the_result_is_cached_until_the_user_writes_that_header(write, runs):
    arguments = "long long", ["sizeof(uint8_t)", "uint(1)"], "#include <stdint.h>"
    assert values_of(*arguments, include_dirs="inc") == [1, 1]
    runs.clear()
    assert (values_of(*arguments, include_dirs="inc"), runs) == ([1, 1], [])
    write("inc/stdint.h", "typedef int uint8_t;\n")
    assert values_of(*arguments, include_dirs="inc") == [4, 1]


def test_a_real_error_is_shown_alone():
    with pytest.raises(CompileError) as caught:
        build("#include <stdint.h>\n__global__ void k(uint* p) {\n*p = missing; }")
    assert [(it.line, "missing" in it.message) for it in caught.value.diagnostics] == [(3, True)]
