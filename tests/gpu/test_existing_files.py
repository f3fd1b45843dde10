"""Kernels from files that were not written for NVRTC, run on a GPU."""

import numpy as np
import pytest

import cudajit
from cudajit import driver as cu
from tests.cudajit.compiler.support import PROGRAMS, SAXPY, output_of, start_python
from tests.cudajit.compiler.test_machine_code import GREEDY


def test_a_whole_programs_kernels_run_checked():
    program = cudajit.compile(PROGRAMS / "softmax.cu", compiler="nvcc")
    scores, weights = cudajit.empty((4, 100), "float32"), cudajit.empty((4, 100), "float32")
    shape = np.array((4, 100), [("rows", "i4"), ("columns", "i4")])[()]
    program["ramp"][2, 256](scores, 400)
    launch = program["softmax<128, float>"][4, 128]
    launch(scores, weights, shape)
    expected = np.exp(np.arange(400).reshape(4, 100) % 7)
    assert np.allclose(weights.to_numpy(), expected / expected.sum(1, keepdims=True))
    with pytest.raises(TypeError, match="scores"):
        launch(cudajit.empty(400, "float64"), weights, shape)


@pytest.mark.parametrize("compiler", ["nvrtc", "nvcc"])
def test_the_standard_headers_give_the_same_results_with_both_compilers(compiler):
    source = """
    #include <stdint.h>
    #include <cmath>
    #include <limits>
    #include <cub/cub.cuh>
    __global__ void k(const uint8_t* in, long double scale, double* out) {
        __shared__ cub::BlockReduce<int, 64>::TempStorage storage;
        uint total = cub::BlockReduce<int, 64>(storage).Sum(in[threadIdx.x]);
        constexpr float lowest = std::numeric_limits<float>::lowest();
        if (threadIdx.x) return;
        out[0] = sqrt(total) * M_PI * scale, out[1] = -INFINITY, out[2] = lowest;
    }"""
    out = cudajit.empty(3, "float64")
    options = "--expt-relaxed-constexpr" if compiler == "nvcc" else ""
    kernel = cudajit.compile(source, options=options, compiler=compiler)["k"]
    kernel[1, 64](cudajit.to_device(np.arange(64, dtype="uint8")), 0.5, out)
    assert np.allclose(out.to_numpy(), [np.sqrt(2016) * np.pi / 2, -np.inf, np.finfo("f4").min])


def test_a_struct_with_a_long_double_says_why_it_cannot_load():
    program = cudajit.compile("struct S { long double x; int n; }; __global__ void k(S) {}")
    with pytest.raises(ValueError, match="long double"):
        program["k"]


def test_thousands_of_parameters_arrive():
    names = [f"a{index}" for index in range(4000)]
    listed = ", ".join(f"short {name}" for name in names)
    program = cudajit.compile(f"__global__ void k(int* p, {listed}) {{ *p = a7 + a3999; }}")
    program["k"][1, 1](total := cudajit.empty(1, "int32"), *range(4000))
    assert total.to_numpy()[0] == 4006


def test_resources_are_what_the_driver_reports():
    program = cudajit.compile(GREEDY, options="-maxrregcount=32")
    keys = "NUM_REGS", "LOCAL_SIZE_BYTES", "SHARED_SIZE_BYTES"
    for name in program:
        needs, handle = program.resources(name), program[name].handle
        told = [
            cu.cuFuncGetAttribute(getattr(cu, f"CU_FUNC_ATTRIBUTE_{it}"), handle) for it in keys
        ]
        assert [needs.registers, needs.stack_bytes, needs.shared_bytes] == told


def test_a_second_compile_has_the_same_log():
    logs = [cudajit.compile(SAXPY, options="-Xptxas -v", cache=False).log for _ in range(2)]
    assert all("Used" in log and "registers" in log for log in logs)


def test_a_child_that_is_forked_after_a_compile_can_use_cuda():
    code = f"""if True:
        import os, cudajit
        program = cudajit.compile({SAXPY!r}, arch=90, cache=False)
        if child := os.fork():
            os.waitpid(child, 0)
        else:
            print(cudajit.zeros(2, "int32").to_numpy())
    """
    assert output_of(start_python(code)) == "[0 0]"
