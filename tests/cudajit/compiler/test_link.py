"""`cudajit.link`, with the real nvJitLink."""

import pickle
import subprocess
import sys

import pytest

import cudajit
from cudajit._compiler import tools
from cudajit_bindings import CompileError
from tests.cudajit.compiler.support import build, needs_nvrtc, signatures
from tests.support.gcc import shared_library

CALLER = """
__device__ float twice(float);
__global__ void apply(float* p) { *p = twice(*p); }
template <class T> __global__ void fill(T* p) { *p = twice(1); }
namespace { __global__ void hidden(short* p) { *p = 1; } }
"""
CALLEE = "__device__ float twice(float x) { return 2 * x; }"
EXPECTED = ["apply(float*)", "fill<int>(int*)", "hidden(short*)"]
LTO = {"target": "ltoir"}
CUBIN = {"options": ["-rdc=true"]}
PTX = {"options": ["-rdc=true"], "target": "ptx"}


def without_section_names(cubin):
    return cubin[:62] + b"\xff\x7f" + cubin[64:]


def caller(**arguments):
    return build(CALLER, kernels=["fill<int>"], name="caller.cu", **arguments)


@pytest.mark.release
@pytest.mark.parametrize(
    ("first", "second"), [(LTO, LTO), (CUBIN, CUBIN), (PTX, CUBIN), (LTO, PTX)]
)
def test_kernels_keep_their_signatures(first, second):
    if not cudajit.nvjitlink.is_available("nvJitLinkCreate"):
        pytest.skip("bindings from before CUDA 12.4 need an nvJitLink of CUDA 12")
    linked = cudajit.link(caller(**first), build(CALLEE, **second))
    assert (linked.target, linked.arch, linked.image[:4]) == ("cubin", "sm_90", b"\x7fELF")
    assert signatures(pickle.loads(pickle.dumps(linked))) == EXPECTED
    assert linked.lowered_name("fill<int>") == "_Z4fillIiEvPT_"


def test_lto_inlines_across_programs():
    linked = cudajit.link([caller(**LTO), build(CALLEE, **LTO)], target="ptx")
    assert (linked.target, linked.arch) == ("ptx", "compute_90")
    assert signatures(linked) == EXPECTED
    assert b"call" not in linked.image.replace(b"caller", b"")


@pytest.mark.parametrize("kind", [LTO, CUBIN, PTX])
def test_code_from_elsewhere_is_linked_without_signatures(write, kind):
    path = write("callee.bin", build(CALLEE, **kind).image)
    linked = cudajit.link(build(CALLER.split("template")[0], **kind).image, path, arch="sm_90")
    assert linked.kernels == ("apply",)
    assert linked.signature("apply") is None


@pytest.mark.parametrize("form", [bytes.decode, bytearray, memoryview])
def test_ptx_in_any_form_is_linked(form):
    assert signatures(cudajit.link(caller(**CUBIN), form(build(CALLEE, **PTX).image))) == EXPECTED


def test_an_object_file_of_the_host_is_linked(write):
    command = [tools.find("nvcc"), "-dc", "-arch=sm_90", write("callee.cu", CALLEE)]
    subprocess.run(command, check=True)
    assert signatures(cudajit.link(caller(**CUBIN), "callee.o")) == EXPECTED


def test_an_error_from_compile_many_is_no_input():
    with pytest.raises(TypeError, match="not CompileError"):
        cudajit.link([caller(**CUBIN), CompileError("failed")])


def test_the_architecture_is_the_latest_among_the_programs():
    assert cudajit.link(caller(arch=80, **LTO), build(CALLEE, arch=86, **LTO)).arch == "sm_86"


@pytest.mark.parametrize("kind", [LTO, CUBIN])
def test_an_unresolved_function_is_named(kind):
    with pytest.raises(CompileError, match=r"(?s)cannot link mine.*twice") as caught:
        cudajit.link(caller(**kind), name="mine")
    assert "twice" in caught.value.log


@pytest.mark.parametrize("kinds", [(LTO, LTO), (CUBIN, CUBIN), (PTX, PTX), (CUBIN, PTX)])
@pytest.mark.parametrize(
    "source",
    [
        CALLEE,
        "__global__ void twice() {}",
        "__device__ int twice;",
        "__constant__ float twice[2] = {1, 2};",
        "__managed__ int twice = 1;",
    ],
)
def test_what_is_defined_twice_is_named(source, kinds, capfd):
    with pytest.raises(CompileError, match="twice"):
        cudajit.link(build(source, **kind) for kind in kinds)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("kind", [LTO, CUBIN, PTX])
def test_what_may_be_defined_twice_links(kind):
    shared = """
    #include <cuda_fp16.h>
    extern __shared__ int room[];
    static __device__ int own;
    __device__ int outside(int);
    template <class T> __device__ T each = 1;
    inline __device__ __noinline__ int common() { printf("hi"); return own++ + each<int>++; }
    """
    first = f"{shared} __global__ void a() {{ room[0] = outside(common()); }}"
    second = f"{shared} __device__ int outside(int n) {{ return room[n] + common(); }}"
    assert cudajit.link(build(first, **kind), build(second, name="b.cu", **kind)).kernels == ("a",)


@pytest.mark.parametrize(
    ("inputs", "arguments", "message"),
    [
        (list, {}, "at least one"),
        (lambda: [b""], {}, "input 1 is not PTX"),
        (lambda: [build(CALLEE)], {}, "-rdc=true"),
        (lambda: [build(CALLEE, **CUBIN).image[:-100]], {}, "cut short"),
        (lambda: [b"\x50\xed\x55\xba\1\0\x10\0\xff"], {}, "cut short: 9 of 271 bytes"),
        (lambda: [without_section_names(build(CALLEE, **CUBIN).image)], {"arch": 90}, "damaged"),
        (lambda: [build(CALLEE, **CUBIN)], {"arch": 90, "options": "-arch=sm_80"}, "more than one"),
        (lambda: [build(CALLEE, **CUBIN)], {"target": "ptx"}, "LTO-IR"),
        (lambda: [build(CALLEE, **CUBIN)], {"options": ["-nonsense"]}, "-nonsense"),
        (lambda: [build(CALLEE, **CUBIN)], {"options": ["-g\n"]}, "control character"),
        (lambda: [build(CALLEE, **CUBIN)], {"arch": "hopper"}, "not an architecture"),
    ],
)
def test_what_cannot_be_linked_is_refused(inputs, arguments, message):
    with pytest.raises(ValueError, match=message):
        cudajit.link(inputs(), **arguments)


def test_a_cubin_for_another_architecture_is_an_error():
    with pytest.raises(CompileError, match=r"(?s)for sm_90.*kernel.cu \(sm_80\) is a cubin for an"):
        cudajit.link(caller(**CUBIN), build(CALLEE, arch=80, **CUBIN))


@pytest.mark.parametrize("kind", [LTO, CUBIN, PTX])
def test_code_for_a_family_links_with_code_for_one_of_its_gpus(kind):
    needs_nvrtc(12, 9)
    linked = cudajit.link(caller(arch="sm_100f", **kind), build(CALLEE, arch="sm_100a", **kind))
    assert linked.arch == "sm_100a"


@pytest.mark.parametrize("arch", ["sm_100", "sm_100f", "sm_103a"])
def test_a_cubin_for_one_gpu_links_for_no_other_architecture(arch):
    needs_nvrtc(12, 9)
    with pytest.raises(CompileError, match=r"\(sm_100a\) is a cubin for another architecture"):
        cudajit.link(build(CALLEE, arch="sm_100a", **CUBIN), arch=arch)


@pytest.mark.parametrize("compiler", ["nvrtc", "nvcc"])
@pytest.mark.parametrize("kind", [LTO, CUBIN, PTX, LTO | CUBIN, {"options": "-rdc=true -G"}])
def test_what_is_local_to_a_file_has_the_symbol_of_the_linked_image(compiler, kind):
    source = """
    namespace { __device__ int hidden; }
    static __device__ int set_param_count;
    template <class T> static __global__ void k(T* p) { *p = hidden++ + set_param_count++; }
    """
    listed = ["k<int>", "&hidden", "&set_param_count"]
    linked = cudajit.link(build(source, kernels=listed, compiler=compiler, **kind))
    for name in listed:
        assert f"\0{linked.lowered_name(name)}\0".encode() in linked.image


def test_an_older_release_that_another_package_has_loaded_is_passed_over(tmp_path):
    """As after `import torch`, with PyTorch for CUDA 12 beside our wheels for 13."""
    names = "libnvrtc.so.12", "libnvJitLink.so.12"
    older = [str(shared_library(tmp_path / it, "int old;", f"-Wl,-soname,{it}")) for it in names]
    script = f"""if True:
        import ctypes, cudajit
        loaded = [ctypes.CDLL(path, ctypes.RTLD_GLOBAL) for path in {older}]
        source = "#include <cub/warp/warp_reduce.cuh>\\n__global__ void k() {{}}"
        print(cudajit.link(cudajit.compile(source, arch=90, target="ltoir", cache=False)).kernels)
    """
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.stdout, result.stderr) == ("('k',)\n", "")


@pytest.mark.parametrize("kind", [LTO, CUBIN])
@pytest.mark.parametrize("space", ["__device__", "__constant__"])
def test_an_undefined_variable_is_named(kind, space):
    source = f"extern {space} int missing; __global__ void k(int* p) {{ *p = missing; }}"
    with pytest.raises(CompileError, match="missing"):
        cudajit.link(build(source, **kind))


@pytest.mark.parametrize("kind", [LTO, CUBIN])
def test_a_kernel_that_launches_kernels_gets_the_device_runtime(kind, monkeypatch):
    source = "__global__ void child() {} __global__ void parent() { child<<<1, 1>>>(); }"
    program = build(source, **kind)
    assert cudajit.link(program).kernels == ("child", "parent")
    monkeypatch.setattr("os.path.isfile", lambda path: False)
    with pytest.raises(CompileError, match=r"needs libcudadevrt\.a, which was not found"):
        cudajit.link(program)


def test_an_nvjitlink_that_exports_no_plain_names_links(tmp_path):
    """Those of CUDA 12.0 to 12.2 are such. This one passes each call on to the real library."""
    from cudajit_bindings import nvjitlink  # which the bindings of CUDA 11 lack

    names = [name for name in nvjitlink.linking.__all__ if name != "nvJitLinkVersion"]
    source = f"""#include <dlfcn.h>
    #define PASS_ON(name) int __##name##_12_0(long a, long b, long c, long d, long e) {{ \\
        int (*real)(long, long, long, long, long) = \\
            dlsym(dlopen("{nvjitlink._library.path}", RTLD_NOW), #name); \\
        return real(a, b, c, d, e); }}
    {" ".join(f"PASS_ON({name})" for name in names if name.startswith("nvJitLink"))}"""
    programs = caller(**CUBIN), build(CALLEE, **CUBIN)
    nvjitlink._library.use(shared_library(tmp_path / "libold.so", source))
    try:
        assert not nvjitlink.is_available("nvJitLinkVersion")
        assert signatures(cudajit.link(programs)) == EXPECTED
    finally:
        nvjitlink._library.use(None)
