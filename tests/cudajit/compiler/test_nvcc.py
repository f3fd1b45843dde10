"""`compiler="nvcc"` gives the same Program, from files that NVRTC cannot take."""

import os
import pickle
import signal
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

import cudajit
from cudajit._compiler import headers, tools
from cudajit._compiler.with_nvcc import compiler
from cudajit_bindings import CompileError
from tests.cudajit.compiler import support
from tests.cudajit.compiler.support import (
    PROGRAMS,
    SAXPY,
    SAXPY_SIGNATURE,
    signatures,
    start_python,
)

STORE = '\nextern "C" __global__ void k(int* p) { *p = VALUE; }\n'
# The compiler would take minutes over this.
SLOW = """
template <int N, int M> constexpr int count = count<N - 1, 2 * M> + count<N - 1, 2 * M + 1>;
template <int M> constexpr int count<0, M> = 1;
__device__ int n = count<26, 0>;
"""


def build(source, **arguments):
    return support.build(source, compiler="nvcc", **arguments)


def value(source="", **arguments):
    ptx = build(source + STORE, target="ptx", **arguments).ptx
    return next(number for number in range(1000, 1100) if f" {number};" in ptx) - 1000


def defining(number):
    return f"#define VALUE {1000 + number}\n"


@pytest.fixture
def commands(monkeypatch):
    """Each run of nvcc on a source from now on."""
    seen, real = [], tools.run

    def record(command, scratch=None):
        seen.extend([command] if scratch else [])
        return real(command, scratch)

    monkeypatch.setattr(tools, "run", record)
    return seen


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """Where temporary files go."""
    (folder := tmp_path / "temporary files").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


def test_a_whole_program(scratch, commands):
    program = build(PROGRAMS / "softmax.cu", kernels=["softmax<64, double>", "ramp"])
    assert signatures(program) == [
        "ramp(float*, unsigned int)",
        "softmax<128, float>(const float*, float*, Shape)",
        "softmax<32, float>(const float*, float*, Shape)",
        "softmax<64, double>(const double*, double*, Shape)",
    ]
    parameters = program.signature("softmax<32, float>").parameters
    assert [(it.name, it.type.size) for it in parameters] == [
        ("scores", 8),
        ("weights", 8),
        ("shape", 8),
    ]
    assert (program.log, program.ptx.count(".entry")) == ("", 4)
    assert program.resources("softmax<64, double>").shared_bytes == 64 * 8
    assert b"cudajit" not in program.image
    assert list(scratch.iterdir()) == []

    commands.clear()
    again = build(PROGRAMS / "softmax.cu", kernels=["softmax<64, double>", "ramp"])
    assert commands == []
    assert pickle.loads(pickle.dumps(again))._contents == program._contents


def test_nvrtc_says_to_use_it():
    with pytest.raises(CompileError, match="compiler='nvcc'"):
        support.build(PROGRAMS / "softmax.cu")


def test_a_c_kernel_in_a_namespace():
    source = 'namespace a { extern "C" __global__ void k(int) {} }'
    assert signatures(build(source, cache=False)) == ["k(int)"]


def test_a_file_with_thrust(commands):
    source = """
    #include <thrust/device_ptr.h>
    #include <thrust/fill.h>
    __global__ void twice(float* p) { p[threadIdx.x] *= 2; }
    void run(float* p) { thrust::fill_n(thrust::device_pointer_cast(p), 8, 1.f); }
    """
    build(source)
    commands.clear()
    program = build(source)
    assert commands == []
    assert str(program.signature("twice")) == "twice(float*)"
    assert any(name.startswith("cub::") and program.signature(name) for name in program)


@pytest.mark.parametrize("options", [[], ["-rdc=true", "-G"]])
def test_kernels_and_variables_of_every_linkage(options):
    source = """
    namespace { __global__ void hidden(short* p) { *p = 1; } __device__ int secret; }
    static __global__ void own(long double x, int* p) { *p = x + secret++; }
    namespace a { extern "C" __global__ void c(char) {} __managed__ int n; }
    __global__ void add(int*) {}
    __global__ void add(float*) {}
    template <class F> __global__ void apply(F f) { f(); }
    void host() { hidden<<<1, 1>>>(0); own<<<1, 1>>>(0, 0); apply<<<1, 1>>>([] __device__ {}); }
    """
    listed = ["hidden", "&a::n", "&secret"]
    program = build(source, options=[*options, "--extended-lambda"], kernels=listed, cache=False)
    assert sorted(signatures(program)) == [
        "None",
        "add(float*)",
        "add(int*)",
        "c(char)",
        "hidden(short*)",
        "own(long double, int*)",
    ]
    assert all(f"{program.lowered_name(name)}\0".encode() in program.image for name in listed)


@pytest.mark.parametrize("kind", [{"target": "ltoir"}, {"options": ["-dc"]}])
def test_it_links_with_nvrtcs_programs(kind):
    caller = "__device__ int f(); __global__ void k(int* p) { *p = f(); } int main() {}"
    callee = support.build("__device__ int f() { return 7; }", **kind)
    assert signatures(cudajit.link(build(caller, cache=False, **kind), callee)) == ["k(int*)"]


def test_headers_are_found_as_nvcc_would_find_them(write, scratch):
    write("src/one.h", "#define ONE 1\n")
    write("two.h", "#define TWO 2\n")
    write("src/config.h", "#error only what lies beside the source may see this\n")
    write("lib/config.h", "#define THREE 3\n")
    write("inc/outer.h", '#include "config.h"\n')
    write("src/named.h", "#define FOUR 4\n")
    write("first.h", "#define SIX 6\n")
    path = write(
        "src/k.cu",
        '#include "one.h"\n#include "../two.h"\n#include <outer.h>\n#include NAME\n'
        '#include "../../../up/five.h"\n#define VALUE 1000 + ONE + TWO + THREE + FOUR + FIVE + SIX'
        + STORE,
    )
    program = build(
        path.relative_to(Path.cwd()),
        headers={"../../../up/five.h": "#define FIVE 5"},
        include_dirs=["inc", "lib"],
        options=['-DNAME="named.h"', "-include", "first.h"],
    )
    assert " 1021;" in program.ptx
    assert list(scratch.iterdir()) == []
    assert not (scratch.parent / "up").exists()


@pytest.mark.parametrize("line", ['#include /* why */ "v.h"', '#include \\\n    "v.h"'])
def test_a_header_beside_the_source_is_found_however_the_line_is_written(write, line):
    write("v.h", defining(1))
    assert " 1001;" in build(f"{line}\n{STORE}", cache=False).ptx


def test_the_sources_folder_keeps_its_place_in_the_search(write, tmp_path):
    for number, folder in enumerate(["real", "vendor", "home"], 1):
        write(f"{folder}/v.h", defining(number))
        write(f"{folder}/sub/empty.h", "")
    (tmp_path / "home/link").symlink_to("../real/sub")
    arguments = {"name": "home/link/../k.cu", "cache": False}
    assert value("#include <v.h>", include_dirs=["real", "vendor"], **arguments) == 1
    assert value('#define H "v.h"\n#include H', include_dirs="vendor", **arguments) == 1


def test_a_header_whose_name_is_made_by_a_macro_is_found_beside_the_source(write):
    write("v.h", defining(1))
    assert value("#define QUOTED(name) #name\n#include QUOTED(v.h)", cache=False) == 1


def test_a_kernel_that_cannot_be_named_costs_the_others_nothing():
    source = """
    class Owner { struct Private {}; public: typedef Private Alias; };
    __global__ void k(Owner::Alias) {}
    __global__ void k(int) {}"""
    assert sorted(signatures(build(source, cache=False))) == ["None", "k(int)"]


def test_windows_is_refused(monkeypatch):
    monkeypatch.setattr(compiler, "sys", SimpleNamespace(platform="win32"))
    with pytest.raises(cudajit.OptionError, match="needs Linux or WSL2"):
        build(SAXPY)


def test_a_tile_kernel_is_explained():
    support.needs_nvrtc(13, 3)
    with pytest.raises(KeyError, match="cannot launch a __tile_global__ kernel"):
        build("__tile_global__ void k() {}", cache=False).signature("k")
    with pytest.raises(CompileError, match="cannot launch a __tile_global__ kernel"):
        build("__tile_global__ void k() { missing(); }", cache=False)


def test_a_listed_name_must_be_a_kernel_or_a_variable():
    with pytest.raises(CompileError, match="nullptr names neither a kernel nor a variable"):
        build(SAXPY, kernels="nullptr", cache=False)


def test_a_temporary_folder_that_a_shell_would_read_is_refused(write, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(write("a$b/empty", "").parent))
    with pytest.raises(cudajit.OptionError, match="set TMPDIR"):
        build(SAXPY, cache=False)


def test_a_comment_about_includes_changes_no_search(write):
    write("v.h", defining(1))
    write("vendor/v.h", defining(2))
    write("vendor/lib/outer.h", '#include "v.h"\n')
    source = "// We #include only this:\n#include <lib/outer.h>"
    assert value(source, include_dirs="vendor", cache=False) == 2


def test_no_text_of_the_users_reaches_a_shell(write):
    odd = "$(touch ran) `touch ran`; 'a', \\b é"
    write(f"{odd}/v.h", "#define VALUE sizeof(TEXT) + 1000\n")
    arguments = {
        "include_dirs": odd,
        "options": ['-DTEXT="$(touch ran), `x`"'],
        "name": f'{odd}".cu',
    }
    assert value("#include <v.h>", **arguments) == len("$(touch ran), `x`") + 1
    with pytest.raises(cudajit.OptionError, match="shell"):
        build(SAXPY, options=["-Xptxas", "$(touch ran)"])
    assert not Path("ran").exists()


def test_the_options_of_a_makefile():
    options = (
        "-O3 -std=c++17 --use_fast_math -Xcompiler -DVALUE=1007 -Xptxas -v -lcublas -arch=sm_80"
    )
    program = build(STORE, options=f"{options} -Werror all-warnings -lineinfo", arch=None)
    assert (program.arch, signatures(program)) == ("sm_80", ["k(int*)"])
    assert " 1007;" in program.ptx and "registers" in program.log
    assert '"kernel.cu"' in program.ptx.replace(f"{os.getcwd()}/", "")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"options": "--nonsense"}, "nvcc refused.*--nonsense"),
        ({"options": "-Xcompiler -fnonsense"}, "nvcc refused.*-fnonsense"),
        ({"options": "-o out"}, "cudajit chooses"),
        ({"options": "-gencode arch=compute_90,code=sm_90"}, "give one arch="),
        ({"arch": "sm_20"}, "not an architecture of nvcc"),
        ({"headers": {"/a.h": ""}}, "must be relative"),
    ],
)
def test_what_cannot_be_used_is_refused(arguments, message):
    with pytest.raises(cudajit.OptionError, match=message):
        build(SAXPY, cache=False, **arguments)


def test_an_unknown_compiler():
    with pytest.raises(cudajit.OptionError, match="'nvrtc' or 'nvcc', not 'clang'"):
        support.build(SAXPY, compiler="clang")


def test_an_error_shows_the_users_own_lines(scratch):
    source = '#include "h.h"\n__global__ void k(int* p) {\n    *p = missing;\n}\n'
    with pytest.raises(CompileError) as caught:
        build(source, name="mine.cu", headers={"h.h": "\n__device__ unknown_t x;"}, cache=False)
    error = pickle.loads(pickle.dumps(caught.value))
    found = [(each.file, each.line, each.column) for each in error.diagnostics]
    assert found == [("h.h", 2, None), ("mine.cu", 3, 10)]
    assert "__device__ unknown_t x;" in str(error)
    assert "cudajit" not in str(error) + error.log


@pytest.mark.parametrize(
    ("source", "arguments", "hint", "line"),
    [
        ('\n#include "mine.h"', {}, "include_dirs=", 2),
        ('#include "cublas_utils.h"', {}, "include_dirs=", 1),
        ("#error unsupported GNU version!", {}, "-ccbin", 1),
        (SAXPY, {"kernels": "nothing<int>"}, "kernels=", 1),
    ],
)
def test_hints(source, arguments, hint, line):
    with pytest.raises(CompileError, match=hint) as caught:
        build(source, **arguments)
    assert caught.value.diagnostics[0].line == line


class TestTheCache:
    def test_sees_a_changed_header_and_a_new_one_that_comes_first(self, write, commands):
        """Through a macro, as CUTLASS and Thrust include their headers."""
        path = write("late/v.h", defining(1))
        write("own/outer.h", '#define NAME "v.h"\n#include NAME\n')
        arguments = {"source": '#include "own/outer.h"', "include_dirs": ["early", "late"]}
        assert value(**arguments) == 1
        commands.clear()
        assert (value(**arguments), commands) == (1, [])
        before = path.stat()
        os.utime(write("late/v.h", defining(2)), ns=(before.st_atime_ns, before.st_mtime_ns))
        assert value(**arguments) == 2
        write("early/v.h", defining(3))
        assert value(**arguments) == 3
        write("own/v.h", defining(4))
        assert value(**arguments) == 4

    def test_keeps_nothing_that_an_options_file_steered(self, write):
        for number in 1, 2:
            write("flags", f"-DVALUE={1000 + number}")
            assert value(options="--options-file flags") == number

    def test_keeps_nothing_if_the_preprocessor_does_not_tell(self, monkeypatch, cache_folder):
        monkeypatch.setattr(compiler.survey, "OPTIONS", ("--preprocess",))
        assert (value(defining(1)), cache_folder.exists()) == (1, False)

    def test_sees_what_the_environment_adds(self, write, monkeypatch):
        source = "#if __has_include(<v.h>)\n#include <v.h>\n#else\n#define VALUE DEFAULT\n#endif"
        monkeypatch.setenv("NVCC_APPEND_FLAGS", "-DDEFAULT=1001")
        assert value(source) == 1
        monkeypatch.setenv("NVCC_APPEND_FLAGS", "-DDEFAULT=1002 -Iextra")
        assert value(source) == 2
        write("extra/v.h", defining(3))
        assert value(source) == 3

    def test_sees_a_new_compiler_behind_the_same_name(self, write, monkeypatch, commands):
        real = Path(tools.find("nvcc")).resolve().parent
        copy = write("toolkit/bin/nvcc.profile", (real / "nvcc.profile").read_text()).parent
        for part in {*real.parent.iterdir()} - {real}:
            (copy.parent / part.name).symlink_to(part)
        for program in "nvcc", "ptxas":
            (copy / program).symlink_to(real / program)
        write("nvcc", f'#!/bin/sh\nexec "{copy}/nvcc" "$@"\n').chmod(0o700)
        monkeypatch.setenv("CUDAJIT_NVCC", "./nvcc")
        assert value(defining(1), options="-w") == 1
        commands.clear()
        assert (value(defining(1), options="-w"), commands) == (1, [])
        with (copy / "nvcc.profile").open("a") as profile:
            profile.write("\n")
        assert value(defining(1), options="-w") == 1
        assert commands


class TestMissingTools:
    @pytest.fixture
    def bare_machine(self, monkeypatch, tmp_path):
        for name in "CONDA_PREFIX", "CUDA_HOME", "CUDA_PATH":
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("PATH", str(tmp_path / "path"))
        monkeypatch.setattr(headers, "_SYSTEM_ROOTS", (str(tmp_path / "system"),))
        monkeypatch.setattr(tools, "sys", type("", (), {"path": [str(tmp_path / "site")]}))

    def test_the_error_says_how_to_install_it(self, bare_machine):
        with pytest.raises(cudajit.ToolNotFoundError, match=r"find nvcc.*cudajit\[nvcc\]"):
            build(SAXPY)

    def test_the_order_of_the_search(self, bare_machine, write, monkeypatch, tmp_path):
        monkeypatch.setenv("CONDA_PREFIX", str(tmp_path / "conda"))
        monkeypatch.setenv("CUDA_HOME", str(tmp_path / "home"))
        for folder in "system/bin", "path", "home/bin", "conda/bin", "site/nvidia/cu13/bin":
            (path := write(f"{folder}/nvcc", "")).chmod(0o700)
            assert tools.find("nvcc") == str(path)

    def test_a_variable_that_names_no_nvcc(self, monkeypatch):
        monkeypatch.setenv("CUDAJIT_NVCC", "/nowhere")
        with pytest.raises(cudajit.ToolNotFoundError, match="CUDAJIT_NVCC names /nowhere"):
            build(SAXPY)
        monkeypatch.setenv("CUDAJIT_NVCC", "true")
        with pytest.raises(cudajit.ToolNotFoundError, match="does not work as nvcc"):
            build(SAXPY)

    def test_a_file_that_cannot_run(self, write, monkeypatch):
        write("nvcc", "#!/nowhere\n").chmod(0o700)
        monkeypatch.setenv("CUDAJIT_NVCC", "./nvcc")
        with pytest.raises(cudajit.ToolNotFoundError, match=r"cannot run .*nvcc: No such file"):
            build(SAXPY)

    def test_no_host_compiler(self, monkeypatch, tmp_path):
        monkeypatch.setenv("PATH", str(tmp_path))
        with pytest.raises(cudajit.ToolNotFoundError, match=r"Install g\+\+"):
            build(SAXPY)


def test_it_needs_no_nvrtc(tmp_path):
    code = f"""if True:
        import cudajit
        print(cudajit.compile({SAXPY!r}, arch=90, compiler="nvcc", cache=False).signature("saxpy"))
    """
    process = start_python(code, CUDAJIT_NVRTC_LIBRARY=str(tmp_path / "absent.so"))
    assert support.output_of(process) == SAXPY_SIGNATURE


@pytest.mark.parametrize(
    ("call", "send"),
    [
        ("compile(**variant)", os.kill),
        ("compile_many([variant] * 3, workers=2)", os.killpg),
        ("compile_many([variant], ThreadPoolExecutor(1))", os.killpg),  # as a terminal does
    ],
)
def test_ctrl_c_stops_it_and_leaves_nothing_behind(call, send, scratch):
    code = f"""if True:
        import cudajit
        from concurrent.futures import ThreadPoolExecutor
        variant = dict(source={SLOW!r}, compiler="nvcc", arch=90, cache=False)
        cudajit.{call}
    """
    with support.interruptible(code, TMPDIR=str(scratch)) as process:
        while not any("cicc" in command for command in support.commands_naming(scratch)):
            assert process.poll() is None, process.communicate()
            time.sleep(0.05)
        send(process.pid, signal.SIGINT)
        assert process.communicate(timeout=20)[1].count("KeyboardInterrupt") == 1
        assert (support.commands_naming(scratch), list(scratch.iterdir())) == ([], [])


def test_a_killed_helper_is_not_taken_for_a_fault_of_the_source(write):
    write("killed", '#!/bin/sh\ncase "$*" in *main.cu*) kill -9 $$;; esac\nexec g++ "$@"').chmod(
        0o700
    )
    with pytest.raises(ChildProcessError, match="nvcc was stopped"):
        build(SAXPY, options="-ccbin ./killed", cache=False)
