"""Finding a library, and living with one that is older or newer than the headers."""

import os
import pickle
import subprocess
import sys
from unittest import mock

import pytest

import cudajit
from cudajit_bindings import driver as cu
from cudajit_bindings import nvrtc

VERSION = "int cuDriverGetVersion(int *version) {{ *version = {}; return {}; }}"
WSL = "/usr/lib/wsl/lib/libcuda.so.1"


@pytest.fixture(autouse=True)
def _no_chosen_driver(monkeypatch):
    monkeypatch.delenv("CUDAJIT_DRIVER_LIBRARY", raising=False)


def search(**changes):
    return cu._library.search._replace(**changes).open(cu.ffi, "the CUDA driver")[1]


def python(script, **environment):
    command, environment = [sys.executable, "-c", script], os.environ | environment
    return subprocess.run(
        command, env=environment, capture_output=True, text=True, check=True
    ).stdout


def test_under_wsl_its_driver_wins_over_a_linux_one(build):
    wsl = build(VERSION.format(12080, 0), "wsl/libcuda.so.1")
    linux = build(VERSION.format(11000, 0), "linux/libcuda.so.1")
    moved = {WSL: wsl, "libcuda.so.1": linux}
    assert search(linux=[moved.get(each, each) for each in cu._library.search.linux]) == wsl


def test_the_toolkits_stub_is_skipped_or_named(build):
    stub = build(VERSION.format(0, 34), "stubs/libcuda.so.1")
    real = build(VERSION.format(12080, 0), "real/libcuda.so.1")
    assert search(linux=[stub, real]) == real
    with pytest.raises(cudajit.LibraryNotFoundError, match=f"{stub}: the toolkit's stub"):
        search(linux=[stub])


def test_the_driver_is_opened_by_its_versioned_name(build):
    path = build(VERSION.format(12080, 0))
    script = "from cudajit import driver as cu; print(cu.cuDriverGetVersion(), cu._library.path)"
    assert python(script, LD_LIBRARY_PATH=os.path.dirname(path)).split() == ["12080", path]


def test_windows_has_its_own_name(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(cudajit.LibraryNotFoundError, match=r"Tried:\n  nvcuda\.dll: .*\n[^ ]"):
        search()


def test_a_missing_library_says_what_was_tried_and_what_to_install(monkeypatch):
    monkeypatch.delenv("CUDAJIT_NVRTC_LIBRARY", raising=False)
    absent = {"linux": ["/absent/libnvrtc.so"], "wheel": "absent", "pathfinder": "absent"}
    missing = nvrtc._library.search._replace(**absent)
    with pytest.raises(cudajit.LibraryNotFoundError) as caught:
        missing.open(nvrtc.ffi, "NVRTC")
    for words in ("/absent/libnvrtc.so", "cuda-pathfinder", "cudajit[cu13]", "_NVRTC_LIBRARY"):
        assert words in str(caught.value)


def test_the_variable_wins_and_is_never_passed_over(build, monkeypatch):
    chosen, other = (build(VERSION.format(12080, 0), name) for name in ("é b.so", "other.so"))
    monkeypatch.setenv("CUDAJIT_DRIVER_LIBRARY", chosen)
    assert search(linux=[other]) == chosen
    monkeypatch.setenv("CUDAJIT_DRIVER_LIBRARY", "/absent.so")
    with pytest.raises(cudajit.LibraryNotFoundError, match=r"/absent\.so, which CUDAJIT_DRIVER"):
        search(linux=[other])


def test_importing_parses_no_c_and_loads_no_library():
    loaded = python("""
import sys
from cudajit.driver import *
from cudajit.nvrtc import *
print(*sys.modules, open("/proc/self/maps").read())""")
    for unwanted in ("pycparser", "pathfinder", "numpy", "libcuda", "libnvrtc"):
        assert unwanted not in loaded


def test_a_missing_symbol_fails_only_its_call_and_names_both_releases(driver_of):
    driver_of(VERSION.format(11020, 0))
    message = r"cuGraphInstantiate.* needs the CUDA driver of CUDA 11\.4 or newer.* CUDA 11\.2 "
    with pytest.raises(cudajit.UnavailableError, match=message):
        cu.cuGraphInstantiate(1, 0)
    assert cu.cuDriverGetVersion() == 11020


def test_an_unknown_status_or_enum_value_is_kept(driver_of):
    driver_of("""
        int cuInit(unsigned flags) { return 12345; }
        int cuCtxGetCacheConfig(int *config) { *config = 77; return 0; }""")
    with pytest.raises(cudajit.CudaError, match=r"cuInit failed with UNKNOWN_12345") as caught:
        cu.cuInit(0)
    assert (caught.value.status, caught.value.status.is_success) == (12345, False)
    config = cu.cuCtxGetCacheConfig()
    assert (type(config), config) == (cu.CUfunc_cache, 77)
    assert pickle.loads(pickle.dumps(config)) is config


def test_flags_keep_unknown_bits_and_an_enum_takes_only_numbers():
    flags = cu.CU_EVENT_BLOCKING_SYNC | 1 << 20
    assert pickle.loads(pickle.dumps(flags)) is flags == 1 | 1 << 20
    with pytest.raises(ValueError, match="not a valid CUresult"):
        cu.CUresult("CUDA_SUCCESS")


@pytest.mark.parametrize(
    ("status", "kind", "words"),
    [
        (1, cudajit.CudaError, "CUDA_ERROR_INVALID_VALUE (1): it went wrong."),
        (2, cudajit.OutOfMemoryError, "CUDA_ERROR_OUT_OF_MEMORY"),
        (3, cudajit.CudaError, "Call cuInit(0) first"),
        (700, cudajit.CudaError, "The context is lost"),
    ],
)
def test_an_error_explains_itself_and_pickles(driver_of, status, kind, words):
    driver_of("""
        int cuInit(unsigned flags) { return flags; }
        int cuGetErrorString(int s, const char **text) { *text = "it went wrong"; return 0; }""")
    with pytest.raises(kind) as caught:
        cu.cuInit(status)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), copy.status, copy.function) == (kind, cu.CUresult(status), "cuInit")
    assert words in str(copy)


def test_not_ready_is_false_and_any_other_failure_raises(driver_of):
    driver_of("int cuStreamQuery(long stream) { return stream; }")
    assert (cu.cuStreamQuery(None), cu.cuStreamQuery(600)) == (True, False)
    with pytest.raises(cudajit.CudaError):
        cu.cuStreamQuery(400)


def test_a_library_that_will_not_do_is_passed_over_and_the_reason_given(build):
    only = cu._library.search._replace(linux=[path := build(VERSION.format(12080, 0))])
    with pytest.raises(cudajit.LibraryNotFoundError, match=f"{path}: it is too old"):
        only.open(cu.ffi, "the CUDA driver", objection=lambda library: "it is too old")


def test_a_wheel_is_found_from_a_deleted_folder(build, tmp_path, monkeypatch):
    path = build(VERSION.format(12080, 0), "site/nvidia/libcuda.so.1")
    (gone := tmp_path / "gone").mkdir()
    monkeypatch.chdir(gone)
    gone.rmdir()
    with mock.patch.object(sys, "path", ["", str(tmp_path / "site"), *sys.path]):
        assert search(linux=[], wheel="nvidia/libcuda.so.*") == path


@pytest.mark.parametrize("source", ["int other;", VERSION.format(12080, 1)])
def test_a_library_that_cannot_tell_its_version(driver_of, source):
    driver_of(source)
    assert cu._library.version() is None


@pytest.mark.parametrize("package", ["cudajit_bindings", "cudajit"])
def test_a_finalizer_at_exit_may_be_the_first_to_call_a_function(package):
    script = f"""
from {package} import nvrtc
class Program:
    def __init__(self):
        self.handle = nvrtc.nvrtcCreateProgram("", "empty.cu")
    def __del__(self):
        print(nvrtc.nvrtcDestroyProgram(self.handle), nvrtc.NVRTC_SUCCESS.name)
program = Program()
"""
    assert python(script) == "None NVRTC_SUCCESS\n"


def test_a_log_that_cannot_be_fetched_leaves_the_first_error(build):
    nvrtc._library.use(build("int nvrtcCompileProgram() { return 6; }", "libnvrtc.so"))
    try:
        with pytest.raises(cudajit.CudaError, match="nvrtcCompileProgram failed with NVRTC_ERROR_"):
            nvrtc.nvrtcCompileProgram(1, [])
    finally:
        nvrtc._library.use(None)


def test_an_undeclared_symbol_is_no_attribute_and_a_special_name_loads_nothing(driver_of):
    assert not hasattr(cu._library.calls, "__wrapped__")
    driver_of("int cuUnheardOf() { return 0; }")
    with pytest.raises(AttributeError, match="declare no cuUnheardOf"):
        cu._library.calls.cuUnheardOf()
