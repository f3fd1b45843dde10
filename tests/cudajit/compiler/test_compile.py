"""What `cudajit.compile` takes, what it gives, and what it says when it cannot."""

import codecs
import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import cudajit
from cudajit._compiler import options
from cudajit_bindings import CompileError, nvrtc
from tests.cudajit.compiler.support import (
    SAXPY,
    SAXPY_SIGNATURE,
    build,
    needs_nvrtc,
    signatures,
)

STORE = "__global__ void k(int* p) { *p = VALUE; }"


def stores_7(program):
    return b", 7;" in program.image


@pytest.mark.parametrize(
    ("arguments", "target", "arch", "mark"),
    [
        ({}, "cubin", "sm_90", b"\x7fELF"),
        ({"arch": 80}, "cubin", "sm_80", b"\x7fELF"),
        ({"arch": (8, 6)}, "cubin", "sm_86", b"\x7fELF"),
        ({"arch": "9.0a"}, "cubin", "sm_90a", b"\x7fELF"),
        ({"arch": None, "options": "-arch sm_80"}, "cubin", "sm_80", b"\x7fELF"),
        ({"arch": "compute_80"}, "ptx", "compute_80", b"//"),
        ({"target": "ptx"}, "ptx", "compute_90", b"//"),
        ({"target": "ltoir"}, "ltoir", "sm_90", b"\xedCN\x7f"),
        ({"options": ["-dlto"]}, "ltoir", "sm_90", b"\xedCN\x7f"),
        ({"target": "optixir"}, "optixir", "sm_90", b"\xedCN\x7f"),
    ],
)
@pytest.mark.release
def test_targets(arguments, target, arch, mark):
    program = build(SAXPY, **arguments)
    assert (program.target, program.arch) == (target, arch)
    assert program.image.startswith(mark)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"arch": "sm_9"}, r"not an architecture of NVRTC .*sm_80, .*sm_90"),
        ({"arch": "sm_999"}, "sm_90"),
        ({"arch": "hopper"}, "sm_90"),
        ({"arch": "sm_80a"}, "sm_90"),
        ({"arch": "compute_90", "target": "cubin"}, "virtual architecture"),
        ({"options": ["-arch=sm_80"]}, "more than one architecture"),
        ({"options": ["-dlto"], "target": "cubin"}, "makes ltoir and no cubin"),
        ({"target": "sass"}, "cubin, ptx, ltoir"),
        ({"options": ["--use-fast-math"]}, "Did you mean --use_fast_math"),
        ({"options": ["--lineinfo"]}, "Did you mean -lineinfo"),
        ({"options": ["--maxregcount=32"]}, "Did you mean --maxrregcount"),
        ({"options": ["-O3"]}, "always optimizes"),
        ({"options": ["--maxrregcount=many"]}, "integer"),
        ({"options": ["-D"]}, "needs a value"),
        ({"options": "-DA='1"}, "cannot split"),
        ({"options": ["-DA=1\0-G"]}, "control character"),
        ({"options": ["-DA=1\n#error"]}, "control character"),
        ({"name": "a\nb.cu"}, "control character"),
        ({"kernels": ["k\n"]}, "control character"),
        ({"include_dirs": ["a\0b"]}, "control character"),
    ],
)
def test_what_cannot_be_used_is_refused_with_the_mend(arguments, message):
    with pytest.raises(CompileError, match=message) as caught:
        build(SAXPY, **arguments)
    assert isinstance(caught.value, ValueError)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


@pytest.mark.parametrize(
    "arguments",
    [{"source": None}, {"options": {"A": 1}}, {"options": [3]}, {"headers": ["a.h"]}],
)
def test_wrong_types(arguments):
    with pytest.raises(TypeError, match="must"):
        build(**{"source": SAXPY, **arguments})


def test_an_image_is_never_empty(monkeypatch):
    monkeypatch.setattr(nvrtc, "nvrtcGetCUBIN", lambda program: b"")
    with pytest.raises(CompileError, match="made no cubin"):
        build(SAXPY)


@pytest.mark.parametrize(
    "options",
    [
        ["-DVALUE=7"],
        ["-D", "VALUE=7"],
        ["-D VALUE=7"],
        ["--define-macro=VALUE=(1 == 1) * 7"],
        ['-DVALUE=sizeof("é = é") - 1'],
        "--std=c++17 '-DVALUE=3 + 4'",
        (option for option in ["", " -DVALUE=7 "]),
    ],
)
@pytest.mark.release
def test_forms_of_options(options):
    assert stores_7(build(STORE, options=options, target="ptx"))


def test_options_for_ptxas():
    assert "registers" in build(SAXPY, options=["-Xptxas", "-v"]).log


def test_headers_in_memory_and_in_folders(write):
    folder = write("a folder=é/three.h", "#define THREE 3\n").parent
    headers = {"sub/four.h": "#define FOUR 4", "sum.h": write("s.h", "#define VALUE THREE + FOUR")}
    source = '#include <three.h>\n#include "sub/four.h"\n#include "sum.h"\n' + STORE
    assert stores_7(build(source, headers=headers, include_dirs=folder, target="ptx"))


@pytest.mark.parametrize("name", [None, "other.cu"])
@pytest.mark.parametrize("as_path", [str, lambda path: path])
def test_a_file_finds_the_headers_beside_it(write, as_path, name):
    write("src/value.h", "#define VALUE 7\n")
    path = write("src/k.cu", '#include "value.h"\n' + STORE)
    program = build(as_path(path), target="ptx", name=name)
    assert stores_7(program)
    assert program.name == (name or str(path))


def test_a_missing_file_is_not_taken_for_code(write):
    with pytest.raises(FileNotFoundError, match=r"kernels/saxpy\.cu"):
        build("kernels/saxpy.cu")


@pytest.mark.parametrize(
    "data",
    [
        codecs.BOM_UTF8 + SAXPY.encode(),
        SAXPY.encode("utf-16"),
        codecs.BOM_UTF16_BE + SAXPY.encode("utf-16-be"),
        SAXPY.encode("utf-32"),
        f"// café\n{SAXPY}".encode("cp1252"),
        f"// a comment\n{SAXPY}".replace("\n", "\r\n").encode(),
        f"// a comment\n{SAXPY}".replace("\n", "\r").encode(),
        SAXPY.encode() + b"\x1a",
    ],
)
def test_files_as_editors_save_them(write, data):
    assert signatures(build(write("k.cu", data))) == [SAXPY_SIGNATURE]


def test_a_nul_does_not_cut_the_source_short():
    with pytest.raises(ValueError, match="NUL character on line 2"):
        build("\n\0" + SAXPY)


@pytest.mark.release
def test_an_error_shows_the_users_own_lines():
    source = '#include "h.h"\n__global__ void k(int* p) {\n    *p = missing;\n}\n'
    with pytest.raises(CompileError) as caught:
        build(source, name="mine.cu", headers={"h.h": "\n__device__ unknown_t x;"})
    error = caught.value
    found = [(each.file, each.line, each.severity) for each in error.diagnostics]
    assert found == [("h.h", 2, "error"), ("mine.cu", 3, "error")]
    assert '"missing" is undefined' in error.diagnostics[1].message
    assert str(error).count("*p = missing;") == str(error).count("unknown_t x;") == 1
    assert "cudajit" not in str(error) + error.log
    assert pickle.loads(pickle.dumps(error)).diagnostics == error.diagnostics


@pytest.mark.parametrize(
    ("source", "arguments", "hint"),
    [
        ('#include "mine.h"', {}, "include_dirs="),
        ("", {"options": ["-DT=float"]}, "-D, such as T"),
        ("#include <thread>", {}, "<thread> is a header of the host"),
        ("#include <vector>\n__device__ std::vector<int>* v;", {}, "compiler='nvcc'"),
        ("#include <cublas_v2.h>", {}, "compiler='nvcc'"),
        ('#include "common"', {}, "include_dirs="),
        ("#include <stdint.h>\ntypedef long int64_t;", {}, "int64_t is long long"),
        ("int counter;", {}, "compiler='nvcc'"),
        ("int main() {}", {}, "compiler='nvcc'"),
        ("", {"options": "--expt-relaxed-constexpr"}, "it is nvcc's"),
        ("__global__ void k(half* p) {}", {}, "half needs #include <cuda_fp16.h>"),
        ('__global__ void k() { asm("wgmma.fence.sync.aligned;"); }', {}, "needs arch='sm_90a'"),
        ("__global__ void j() {} __global__ void k() { j<<<1, 1>>>(); }", {}, "-rdc=true"),
        ("__tile_global__ void k() {}", {}, "cannot launch a __tile_global__ kernel"),
        ('#include "a/b.h"', {"headers": {"a/b.h": '#include "c.h"', "a/c.h": ""}}, "has 'a/c.h'"),
        ("", {"options": ["-lineinfo --use_fast_math"]}, "an item of its own"),
        ("", {"options": ["-O3 --use_fast_math"]}, "an item of its own"),
        ("", {"options": ["-gencode=arch=compute_90,code=sm_90"]}, "give one arch="),
        ("__global__ void\xa0k() {}", {}, "U+00A0 (no-break space)"),
        ("__global__ void k(CUtensorMap) {}", {}, "needs #include <cuda.h>"),
        (SAXPY, {"kernels": ["nothing<int>"]}, "kernels="),
        ("__device__ int f(); __global__ void k(int* p) { *p = f(); }", {}, "-rdc=true"),
    ],
)
def test_hints(source, arguments, hint):
    with pytest.raises(CompileError) as caught:
        build(source + "\n", **arguments)
    assert hint in str(caught.value)


def test_an_included_file_with_a_byte_order_mark_is_explained(write):
    write("h.h", codecs.BOM_UTF8 + b"typedef int T;\n")
    with pytest.raises(CompileError, match="byte-order mark"):
        build('#include "h.h"\n')


def test_warnings_stay_in_the_log(recwarn, capfd):
    program = build("__global__ void k() { int unused; }")
    assert program.log.count('"unused" was declared') == 1
    assert (recwarn.list, capfd.readouterr()) == ([], ("", ""))


def test_debug_information_is_there_only_when_asked_for():
    assert b".loc" not in build(SAXPY, target="ptx").image
    assert b".loc" in build(SAXPY, target="ptx", options=["-lineinfo"]).image
    assert b".debug_info" in build(SAXPY, options=["-G"]).image


def test_a_debugger_changes_no_option_and_sees_no_exception(runs, write):
    write("h.h", "#if 0\n#include <absent.h>\n#endif\n")
    source = f'#include "h.h"\n{SAXPY}\n#define K(n) __global__ void n(int) {{}}\nK(made)'
    build(source, cache=False)
    undisturbed = runs.copy()
    runs.clear()
    raised = []

    def trace(frame, event, argument):
        ours = frame.f_globals["__name__"].startswith("cudajit")
        if event == "exception" and ours and argument[0] not in (GeneratorExit, StopIteration):
            raised.append((frame.f_code.co_qualname, argument[1]))
        return trace

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        build(source)  # a miss
        build(source).signature("saxpy")  # a hit
    finally:
        sys.settrace(previous)
    assert (runs, raised) == (undisturbed, [])


def test_threads_compile_at_once():
    barrier = threading.Barrier(8)

    def compile_one(number):
        barrier.wait()
        return signatures(build(f"__global__ void k{number % 4}(int) {{}}"))

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(compile_one, range(8))) == [[f"k{n % 4}(int)"] for n in range(8)]


def test_another_thread_runs_during_a_compile(monkeypatch):
    build(SAXPY)  # loading NVRTC lets other threads run too
    real, started, order = nvrtc.nvrtcCompileProgram, threading.Event(), []

    def compile_program(*arguments):
        started.set()
        real(*arguments)
        order.append("compiled")

    monkeypatch.setattr(nvrtc, "nvrtcCompileProgram", compile_program)
    other = threading.Thread(target=lambda: started.wait(60) and order.append("ran"))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(600)  # so the GIL moves only when it is released
    try:
        other.start()
        build("#include <cuda_fp16.h>")
    finally:
        sys.setswitchinterval(interval)
    other.join()
    assert order == ["ran", "compiled"]


class TestTheDefaultArchitecture:
    @pytest.fixture
    def gpu(self, fake):
        return lambda number: fake.configure(capability=divmod(number, 10))

    def test_is_a_cubin_since_an_older_driver_refuses_newer_ptx(self, gpu):
        gpu(86)
        program = cudajit.compile(SAXPY)
        assert (program.target, program.arch) == ("cubin", "sm_86")

    def test_is_the_highest_ptx_for_a_gpu_newer_than_nvrtc(self, gpu):
        gpu(990)
        program = cudajit.compile(SAXPY)
        highest = max(nvrtc.nvrtcGetSupportedArchs())
        assert (program.target, program.arch) == ("ptx", f"compute_{highest}")
        with pytest.raises(CompileError, match="upgrade NVRTC"):
            cudajit.compile(SAXPY, target="cubin")

    def test_is_refused_for_a_gpu_that_is_too_old(self, gpu):
        gpu(30)
        with pytest.raises(CompileError, match="too old"):
            cudajit.compile(SAXPY)


@pytest.mark.parametrize("folder", ["inc ", " inc"])
def test_a_folder_keeps_the_spaces_around_its_name(folder, write):
    write("inc/k.h", "__global__ void wrong() {}\n")
    write(f"{folder}/k.h", "__global__ void right() {}\n")
    assert build("#include <k.h>", include_dirs=folder).kernels == ("right",)
    write(f"{folder}/k.cu", '#include "k.h"')
    assert build(f"{folder}/k.cu", name="other.cu").kernels == ("right",)


def test_an_architecture_that_went_through_json():
    assert build("", arch=[8, 6]).arch == "sm_86"


@pytest.mark.parametrize("kernel", ["k(unknown_t x) {}", "k() {", "k(int* p) { *p = missing; }"])
def test_a_source_with_an_error_is_compiled_once(kernel, runs):
    with pytest.raises(CompileError) as caught:
        build(f"{SAXPY}__global__ void {kernel}")
    assert (len(caught.value.diagnostics), len(runs)) == (1, 1)


@pytest.mark.parametrize("end", ["__global__ void k() {", "template <class T>", "namespace a {"])
def test_a_source_that_is_cut_short_gets_its_own_error(end):
    with pytest.raises(CompileError, match="expected") as caught:
        build(SAXPY + end)
    assert "cudajit" not in caught.value.log


def test_nvrtcs_own_cache_is_off(runs):
    """It would start the driver, and lose the log. tests/gpu shows both."""
    needs_nvrtc(12, 9)
    build(SAXPY)
    build(SAXPY, options="-no-cache")
    assert [options.count("--no-cache") for options in runs] == [1, 1]


def test_tile_kernels_are_not_just_missing():
    needs_nvrtc(13, 3)
    program = build("__tile_global__ void k() {}", options="-std=c++20 -enable-tile")
    with pytest.raises(KeyError, match="cannot launch a __tile_global__ kernel"):
        program.signature("k")


def test_on_windows_a_string_of_options_keeps_its_backslashes(monkeypatch):
    monkeypatch.setattr(options, "_BACKSLASH_ESCAPES", False)
    text = r'-IC:\src "-IC:\Program Files\x" -DA=#1'
    assert options.words(text) == [r"-IC:\src", r"-IC:\Program Files\x", "-DA=#1"]


def test_an_error_in_a_header_gets_its_line_from_an_nvrtc_that_shows_none(write, monkeypatch):
    def fail_as_cuda_12_0(program, options):
        raise CompileError("failed", log='v.h(2): error: identifier "x" is undefined\n')

    write("v.h", "\nint n = x;\n")
    monkeypatch.setattr(nvrtc, "nvrtcCompileProgram", fail_as_cuda_12_0)
    with pytest.raises(CompileError, match="is undefined\n  int n = x;"):
        build('#include "v.h"')


def test_an_option_that_only_the_bindings_know_is_of_another_release():
    log = "nvrtc: error: unrecognized option --minimal found"
    assert options.explain(log, "12.0", []).endswith("--minimal: it belongs to another release")


def test_a_tensor_map_that_is_only_declared_needs_its_header():
    with pytest.raises(CompileError, match=r"CUtensorMap needs #include <cuda\.h>"):
        build("struct CUtensorMap;\n__global__ void k(CUtensorMap map) {}")


def test_a_misspelt_type_is_not_blamed_on_host_code():
    with pytest.raises(CompileError, match="flaot") as caught:
        build("__global__\nvoid k(flaot* p) {}")
    assert "nvcc" not in str(caught.value)
