"""What the compiler makes, run on a GPU."""

import pickle
from pathlib import Path

import numpy as np
import pytest

import cudajit
from cudajit import driver as cu
from tests.cudajit.compiler.support import SAXPY, output_of, start_python
from tests.cudajit.compiler.test_random_signatures import Writer

STORED = Path(__file__).parents[1] / "cudajit/compiler/stored"


def check_saxpy(program):
    x = cudajit.to_device(np.arange(100, dtype="float32"))
    program["saxpy"][1, 128](2.0, x, x, 100)
    assert x.to_numpy().tolist() == [3.0 * i for i in range(100)]


@pytest.mark.parametrize("options", [[], ["-G"], ["-lineinfo"], ["-rdc=true"]])
def test_the_default_is_a_cubin_for_this_gpu(options):
    program = cudajit.compile(SAXPY, options=options)
    assert program.arch == "sm_{}{}".format(*cudajit.Device(0).compute_capability)
    check_saxpy(program)


def test_a_cache_hit_runs():
    cudajit.compile(SAXPY)
    check_saxpy(cudajit.compile(SAXPY))


def test_ptx_in_the_first_stored_format_runs():
    check_saxpy(pickle.loads((STORED / "program-1.pickle").read_bytes()))


def test_a_worker_runs_a_pickled_program(tmp_path):
    (path := tmp_path / "saxpy.pickle").write_bytes(pickle.dumps(cudajit.compile(SAXPY)))
    code = """if True:
        import pickle, sys
        from tests.gpu.test_compile import check_saxpy
        check_saxpy(pickle.load(open(sys.argv[1], "rb")))
        print("ran")
    """
    assert output_of(start_python(code, path)) == "ran"


@pytest.mark.parametrize("how", [{"target": "ltoir"}, {"options": ["-rdc=true"]}])
def test_linked_programs_run(how):
    caller = """
    __device__ float square(float);
    template <class T> __global__ void apply(T* p) { p[threadIdx.x] = square(threadIdx.x); }
    """
    linked = cudajit.link(
        cudajit.compile(caller, kernels=["apply<int>"], **how),
        cudajit.compile("__device__ float square(float v) { return v * v; }", **how),
    )
    out = cudajit.zeros(4, "int32")
    linked["apply<int>"][1, 4](out)
    assert out.to_numpy().tolist() == [0, 1, 4, 9]


def test_a_mangled_variable_is_reached_by_its_listed_name():
    program = cudajit.compile("namespace a { __device__ int n = 7; }", kernels=["&a::n"])
    assert program.load().variable(program.lowered_name("&a::n"), "int32").to_numpy()[0] == 7


@pytest.mark.parametrize("seed", range(5))
def test_recovered_sizes_are_the_drivers(seed):
    writer = Writer(seed)
    for index in range(8):
        writer.kernel(f"k{index}")
    program = cudajit.compile("\n".join(writer.lines))
    assert len(program.kernels) >= 8
    for name in program:
        for index, parameter in enumerate(program.signature(name).parameters):
            _, size = cu.cuFuncGetParamInfo(program[name].handle, index)
            assert size == parameter.type.size


def test_a_cubin_for_another_gpu_names_both():
    other = "sm_80" if cudajit.Device(0).compute_capability[0] != 8 else "sm_90"
    with pytest.raises(cudajit.CudaError, match=f"cubin for {other}, and the GPU is"):
        cudajit.compile(SAXPY, arch=other)["saxpy"]


def test_a_kernel_that_needs_linking_says_so():
    source = "__device__ void f(); __global__ void k() { f(); }"
    with pytest.raises(cudajit.Error, match=r"cudajit\.link"):
        cudajit.compile(source, options="-rdc=true")["k"]


def test_a_kernel_launches_another_once_it_is_linked():
    source = """
    __global__ void child(int* p) { p[threadIdx.x] = 7; }
    __global__ void parent(int* p) { child<<<1, 4>>>(p); }
    """
    x = cudajit.zeros(4, "int32")
    cudajit.link(cudajit.compile(source, options="-rdc=true"))["parent"][1, 1](x)
    assert x.to_numpy().tolist() == [7] * 4
