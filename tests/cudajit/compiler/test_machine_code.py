"""What came out of a compile can be seen without a GPU."""

import pickle
import re

import pytest

import cudajit
from tests.cudajit.compiler.support import SAXPY, build, needs_nvrtc

GREEDY = """
__device__ __noinline__ float pick(const float* p, int n) {
    float copy[20];
    for (int i = 0; i < 20; i++) copy[i] = p[i];
    return copy[n];
}
extern "C" __global__ void greedy(float* p, double* q, int n) {
    __shared__ float staged[100];
    float a[64];
    double b[8];
    for (int i = 0; i < 64; i++) a[i] = p[i * n], b[i % 8] = q[i % 8 * n];
    for (int step = 0; step < n; step++) {
        #pragma unroll
        for (int i = 0; i < 64; i++)
            a[i] = a[i] * a[(i + 1) % 64] + a[(i * 7 + 3) % 64], b[i % 8] *= b[(i + 1) % 8];
    }
    staged[threadIdx.x] = pick(p, n);
    __syncthreads();
    #pragma unroll
    for (int i = 0; i < 64; i++) p[i] = a[i] + staged[n], q[i % 8] = b[i % 8];
}
extern "C" __global__ void dynamic(float* p) { extern __shared__ float room[]; *p = room[1]; }
"""


def reported(log, name):
    """What ptxas said of a kernel."""
    text = log.partition(f"Compiling entry function '{name}'")[2].partition("Compiling entry")[0]

    def number(pattern):
        return max(map(int, re.findall(pattern, text)), default=0)

    patterns = r"Used (\d+) reg", r"(\d+) bytes spill stores", r"(\d+) bytes (?:cumulative )?stack"
    return cudajit.Resources(*map(number, patterns), number(r"(\d+) bytes smem"))


@pytest.mark.parametrize("arch", [75, 86, "90a", 100, 120])
def test_resources_are_what_ptxas_reports(arch):
    needs_nvrtc(12, 8)
    program = build(GREEDY + SAXPY, arch=arch, options="-maxrregcount=32 -Xptxas -v")
    for name in program:
        assert program.resources(name) == reported(program.log, name)
    greedy = program.resources("greedy")
    assert (greedy.registers, greedy.shared_bytes) == (32, 400)
    assert greedy.spill_bytes > 0 or arch in (100, 120)  # where ptxas finds room for all


@pytest.mark.parametrize("kind", [{"target": "ltoir"}, {"options": "-rdc=true"}])
def test_a_linked_program(kind):
    unlinked = build(GREEDY, **kind)
    linked = cudajit.link(unlinked)
    for program in [linked] if "target" in kind else [linked, unlinked]:
        assert program.resources("greedy").shared_bytes == 400
        assert program.resources("dynamic").shared_bytes == 0
    assert linked.resources("greedy").stack_bytes >= 80
    assert "LDS" in linked.sass("dynamic")
    with pytest.raises(ValueError, match="has no PTX"):
        _ = linked.ptx


def test_a_cubin_has_its_ptx_after_the_cache_and_a_pickle():
    expected = build(SAXPY, target="ptx").image.rstrip(b"\0").decode()
    assert ".entry saxpy(" in expected
    for program in build(SAXPY, target="ptx"), build(SAXPY), build(SAXPY):
        assert pickle.loads(pickle.dumps(program)).ptx == expected


def test_sass_of_all_kernels_or_of_one():
    program = build(SAXPY + "__global__ void other(double* p) { *p *= 3; }", options="-lineinfo")
    assert "FFMA" in program.sass() and "DMUL" in program.sass()
    assert "FFMA" not in program.sass("other") and "DMUL" in program.sass("other")
    assert 'kernel.cu", line 3' in program.sass("saxpy")


@pytest.mark.parametrize(("target", "mend"), [("ptx", "ask for a cubin"), ("ltoir", "link")])
def test_what_has_no_machine_code(target, mend):
    program = build(SAXPY, target=target)
    for ask in program.sass, program.resources:
        with pytest.raises(ValueError, match=mend):
            ask("saxpy")


def test_a_missing_or_failing_disassembler_is_named(monkeypatch):
    monkeypatch.setenv("CUDAJIT_NVDISASM", "/nowhere")
    with pytest.raises(cudajit.ToolNotFoundError, match="CUDAJIT_NVDISASM"):
        build(SAXPY).sass()
    monkeypatch.setenv("CUDAJIT_NVDISASM", "false")
    with pytest.raises(cudajit.Error, match="false cannot read this cubin"):
        build(SAXPY).sass()
