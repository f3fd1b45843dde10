"""Device headers are found unasked, and are of the loaded NVRTC's release."""

import json
from types import SimpleNamespace

import pytest

from cudajit._compiler import headers
from cudajit_bindings import CompileError, nvrtc
from tests.cudajit.compiler.support import build, output_of, signatures, start_python

RUNTIME, CRT, CCCL = "cuda_fp16.h", "crt/mma.h", "cuda/std/type_traits"


@pytest.mark.parametrize(
    ("header", "parameter"),
    [
        ("mma.h", "nvcuda::wmma::layout_t"),
        ("cooperative_groups.h", "cooperative_groups::thread_block*"),
    ],
)
def test_the_real_headers(header, parameter):
    program = build(f"#include <{header}>\n__global__ void k({parameter}) {{}}", cache=False)
    assert parameter.rpartition("::")[2] in signatures(program)[0]


def test_a_complex_number_has_its_dtype():
    source = "#include <cuda/std/complex>\n__global__ void k(cuda::std::complex<float>* p) {}"
    pointee = build(source, cache=False).signature("k").parameters[0].type.element
    assert (pointee.kind, pointee.dtype) == ("struct", "complex64")


@pytest.fixture
def machine(write, tmp_path, monkeypatch):
    """Lay out made-up installations, and hide the real ones."""
    for name in ("CONDA_PREFIX", "CUDA_HOME", "CUDA_PATH"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(headers, "_SYSTEM_ROOTS", (str(tmp_path / "system"),))
    monkeypatch.setattr(headers, "sys", SimpleNamespace(path=[str(tmp_path / "site")]))

    def load(path, version):
        library = SimpleNamespace(path=write(path, ""))
        loaded = SimpleNamespace(_library=library, nvrtcVersion=lambda: version)
        monkeypatch.setattr(headers, "nvrtc", loaded)

    def install(folder, *names, release=None):
        for name in names:
            write(f"{folder}/{name}", "")
        if release:
            write(f"{folder}/cuda_runtime_api.h", f"#define CUDART_VERSION {release}\n")

    def found():
        return [path.removeprefix(f"{tmp_path}/") for path in headers.find().include_dirs]

    return SimpleNamespace(nvrtc=load, install=install, found=found)


def test_a_wheels_nvrtc_beside_an_older_toolkit(machine):
    machine.nvrtc("site/nvidia/cu13/lib/libnvrtc.so.13", (13, 5))
    machine.install("site/nvidia/cu13/include", RUNTIME, release=13050)
    machine.install("system/include", RUNTIME, CRT, f"cccl/{CCCL}", release=13000)
    assert machine.found() == ["site/nvidia/cu13/include"]
    assert list(headers.find().missing) == ["nvidia-cuda-crt", "nvidia-cuda-cccl"]
    with pytest.raises(CompileError) as caught:
        build("#include <cub/cub.cuh>\n")
    assert 'nvidia-cuda-cccl: pip install "cuda-toolkit[cccl]==13.5.*"' in str(caught.value)
    assert "passed over: it is CUDA 13.0" in str(caught.value)


def test_a_toolkit_of_the_same_release_fills_the_gaps(machine):
    machine.nvrtc("site/nvidia/cu13/lib/libnvrtc.so.13", (13, 5))
    machine.install("system/include", RUNTIME, CRT, f"cccl/{CCCL}", release=13050)
    assert machine.found() == ["system/include", "system/include/cccl"]
    assert headers.find().missing == {}


def test_the_wheels_of_cuda_12(machine):
    machine.nvrtc("site/nvidia/cuda_nvrtc/lib/libnvrtc.so.12", (12, 9))
    machine.install("site/nvidia/cuda_runtime/include", RUNTIME, release=12090)
    machine.install("site/nvidia/cuda_cccl/include", CCCL)
    machine.install("site/nvidia/cu13/include", RUNTIME, CRT, release=13000)
    assert machine.found() == [f"site/nvidia/cuda_{name}/include" for name in ("runtime", "cccl")]
    assert "nvidia-cuda-nvcc-cu12" in headers.advice("crt/mma.h")


@pytest.mark.parametrize(
    ("library", "include"),
    [
        ("cuda/lib64", "cuda/include"),
        ("conda/targets/x86_64-linux/lib", "conda/targets/x86_64-linux/include"),
        ("usr/lib/x86_64-linux-gnu", "usr/include"),
    ],
)
def test_a_toolkits_nvrtc_uses_its_own_headers(machine, library, include):
    machine.nvrtc(f"{library}/libnvrtc.so.12", (12, 4))
    machine.install(include, RUNTIME, CRT, CCCL, release=12040)
    machine.install("site/nvidia/cuda_runtime/include", RUNTIME, release=12090)
    assert machine.found() == [include]


def test_cuda_home(machine, monkeypatch, tmp_path):
    machine.nvrtc("elsewhere/libnvrtc.so.12", (12, 4))
    machine.install("home/include", RUNTIME, CRT, CCCL, release=12040)
    monkeypatch.setenv("CUDA_HOME", str(tmp_path / "home"))
    assert machine.found() == ["home/include"]


def test_headers_that_are_installed_as_advised_are_found_by_the_same_process(machine):
    machine.nvrtc("site/nvidia/cu13/lib/libnvrtc.so.13", (13, 5))
    machine.install("site/nvidia/cu13/include", RUNTIME, release=13050)
    source = f"#include <{CCCL}>\n__global__ void k() {{}}"
    with pytest.raises(CompileError, match="pip install"):
        build(source)
    machine.install("site/nvidia/cu13/include/cccl", CCCL)
    assert build(source).kernels == ("k",)


def test_the_report_seeks_no_headers_without_an_nvrtc(tmp_path):
    code = "import runpy; runpy.run_module('cudajit', run_name='__main__')"
    report = output_of(start_python(code, CUDAJIT_NVRTC_LIBRARY=str(tmp_path / "absent")))
    assert "headers    not searched for, since they must match NVRTC" in report


def test_the_report_ends_quietly_when_nobody_reads_it():
    process = start_python(
        "import os, runpy; reader, writer = os.pipe(); os.close(reader); os.dup2(writer, 1)\n"
        "runpy.run_module('cudajit', run_name='__main__')"
    )
    assert output_of(process) == ""


def test_an_nvrtc_without_its_builtins_is_reported(tmp_path):
    (alone := tmp_path / "libnvrtc.so").symlink_to(nvrtc._library.path)
    code = "import runpy; runpy.run_module('cudajit', run_name='__main__')"
    process = start_python(code, "--json", CUDAJIT_NVRTC_LIBRARY=str(alone), LD_LIBRARY_PATH="")
    facts = json.loads(output_of(process))
    assert "cannot load libnvrtc-builtins" in facts["nvrtc"]["error"]
    assert facts["nvcc"]["path"].endswith("nvcc")
