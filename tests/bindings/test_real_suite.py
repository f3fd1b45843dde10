"""What the runtime, NVML, NVVM and cuFile do without a GPU."""

import subprocess
import sys

import pytest

import cudajit_bindings
from cudajit_bindings import CompileError, CudaError, LibraryNotFoundError, nvml, nvvm, runtime
from cudajit_bindings import driver as cu
from tests.bindings.libraries import LIBRARIES, bindings
from tests.support.ir import SQUARES

pytestmark = pytest.mark.release


def test_the_runtimes_handles_are_the_drivers():
    assert runtime.cudaStream_t is cu.CUstream and runtime.cudaEvent_t is cu.CUevent
    assert runtime.cudaGraph_t is cu.CUgraph and runtime.cudaUUID_t is cu.CUuuid
    assert runtime.cudaStreamPerThread == cu.CU_STREAM_PER_THREAD
    assert int(cu.CUarray(runtime.cudaArray_t(8))) == int(runtime.cudaArray_t(cu.CUarray(8))) == 8
    with pytest.raises(TypeError, match="must be a cudaArray_t, not CUstream"):
        runtime.cudaArray_t(cu.CUstream(8))


def test_the_runtime_answers_or_is_refused_for_its_major_release():
    if runtime.RELEASE.partition(".")[0] != "13":  # the release of the one that is installed
        with pytest.raises(LibraryNotFoundError, match=r"these bindings are for CUDA 1[12]"):
            runtime.cudaRuntimeGetVersion()
        return
    described = runtime.cudaCreateChannelDesc(8, 8, 0, 0, runtime.cudaChannelFormatKindUnsigned)
    assert (described.y, described.f) == (8, runtime.cudaChannelFormatKindUnsigned)
    with pytest.raises(CudaError, match="cudaSetDevice failed with cudaError") as raised:
        runtime.cudaSetDevice(-1)
    assert runtime.cudaGetLastError() is raised.value.status


def test_nvmls_structs_start_with_their_versions():
    assert nvml.nvmlMemory_v2_t().version == nvml.nvmlMemory_v2 == 0x2000028
    assert nvml.nvmlInit is nvml.nvmlInit_v2
    structs = (getattr(nvml, name) for name in nvml.__all__ if name.endswith("_t"))
    versioned = [each for each in structs if "version" in getattr(each, "_fields", ())]
    # In these two, it is the library that writes the version.
    unset = {each.__name__ for each in versioned if not each().version}
    assert unset == {"nvmlVgpuMetadata_t", "nvmlVgpuPgpuMetadata_t"}


@pytest.fixture
def program():
    handle = nvvm.nvvmCreateProgram()
    yield handle
    nvvm.nvvmDestroyProgram(handle)


def test_nvvm_compiles_ir_to_ptx(program):
    nvvm.nvvmAddModuleToProgram(program, SQUARES)
    nvvm.nvvmVerifyProgram(program)
    nvvm.nvvmCompileProgram(program, ["-arch=compute_80"])
    ptx = nvvm.nvvmGetCompiledResult(program)
    assert b".entry squares" in ptx and len(ptx) == nvvm.nvvmGetCompiledResultSize(program) - 1


def test_nvvms_log_is_in_the_error(program):
    nvvm.nvvmAddModuleToProgram(program, SQUARES.replace("mul i32", "mull i32"), "typo.ll")
    with pytest.raises(CompileError, match=r"typo\.ll"):
        nvvm.nvvmCompileProgram(program)


def test_cufile_raises_its_status_by_either_path(tmp_path, monkeypatch):
    if "cufile" not in LIBRARIES:
        pytest.skip("this release has no cuFile")
    monkeypatch.chdir(tmp_path)  # It may write a log.
    cufile = bindings("cufile")
    for _ in range(2):  # The accelerator takes the second call.
        with pytest.raises(CudaError, match=r"CU_FILE_INVALID_VALUE \(5022\): invalid") as raised:
            cufile.cuFileGetParameterSizeT(999)
        assert type(raised.value.details["cu_err"]) is cu.CUresult


def python(script):
    return subprocess.check_output([sys.executable, "-c", script], text=True)


def test_importing_a_library_and_its_names_loads_no_shared_library():
    mapped = python(f"""if True:
        import cudajit
        for name in {cudajit_bindings.LIBRARIES}:
            exec(f"from cudajit.{{name}} import *")
        print(open("/proc/self/maps").read())
    """)
    assert "/libc" in mapped and "/libcu" not in mapped and "/libnv" not in mapped


def test_a_library_needs_no_module_in_the_facade():
    script = """if True:
        import sys, cudajit_bindings.nvvm
        sys.modules["cudajit_bindings.mine"] = cudajit_bindings.nvvm
        cudajit_bindings.LIBRARIES += ("mine",)
        from cudajit import mine
        print(mine.__name__, mine.NVVM_SUCCESS.name, hasattr(sys.modules["cudajit"], "yours"))
    """
    assert python(script).split() == ["cudajit.mine", "NVVM_SUCCESS", "False"]
