"""The disk cache is never stale, and whatever is wrong with it costs only time."""

import hashlib
import json
import os
import random
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

import cudajit
from cudajit._compiler import headers
from cudajit._compiler.cache import entries as cache
from cudajit._compiler.cache.includes import Snapshot
from cudajit._compiler.request import Request
from cudajit_bindings import CompileError, nvrtc
from tests.cudajit.compiler.support import (
    SAXPY,
    SAXPY_SIGNATURE,
    build,
    needs_nvrtc,
    output_of,
    signatures,
    start_python,
)

STORE = "\n__global__ void k(int* p) { *p = VALUE; }\n"


def entries(folder):
    return sorted(path for path in folder.iterdir() if path.name != "tally")


def value(source, **arguments):
    """Return the VALUE that a compile saw."""
    ptx = build(source + STORE, target="ptx", **arguments).image.decode()
    return next(number for number in range(1000, 1100) if f" {number};" in ptx) - 1000


def key_of(version, request):
    library = os.stat(nvrtc._library.path)
    compiler = [nvrtc.nvrtcVersion(), library.st_size, library.st_mtime_ns]
    return hashlib.sha256(json.dumps([version, request, compiler, False]).encode()).hexdigest()


def defining(number):
    return f"#undef VALUE\n#define VALUE {1000 + number}\n"


@pytest.mark.release
def test_a_hit_has_all_that_the_compile_had(runs):
    source = "template <class T> __global__ void k(T* out) { int unused; }"
    first = build(source, kernels=["k<half_t>"], options=["-Dhalf_t=short"])
    runs.clear()
    second = build(source, kernels=["k<half_t>"], options=["--define-macro", "half_t=short"])
    assert runs == []
    assert second._contents == first._contents
    assert "unused" in second.log


def test_a_template_instance_is_a_hit_in_a_second_process():
    source = "template <class T> __global__ void k(T* p) {}"
    build(source, kernels=["k<float>"])
    code = f"""if True:
        import cudajit, cudajit_bindings.nvrtc
        cudajit_bindings.nvrtc.nvrtcCompileProgram = None
        program = cudajit.compile({source!r}, kernels=["k<float>"], arch="sm_90")
        print(program.lowered_name("k<float>"), program.signature("k<float>"))
    """
    assert output_of(start_python(code)) == "_Z1kIfEvPT_ k<float>(float*)"


def test_a_hit_imports_nothing_for_compiling_or_launching():
    build(SAXPY)
    code = f"import sys, cudajit; cudajit.compile({SAXPY!r}, arch=90); print(*sys.modules)"
    imported = set(output_of(start_python(code)).split())
    assert "cudajit._compiler.cache.entries" in imported
    needless = {"cudajit._compiler.signatures.discovery", "cudajit._launch", "cudajit._ownership"}
    assert not imported & {*needless, "subprocess", "hashlib"}


def test_cub_is_cached(runs):
    needs_nvrtc(12, 6)
    source = """#include <cub/warp/warp_reduce.cuh>
    __global__ void sum(int* p) {
        __shared__ cub::WarpReduce<int>::TempStorage storage;
        *p = cub::WarpReduce<int>(storage).Sum(p[threadIdx.x]);
    }"""
    assert build(source).image == build(source).image
    assert len(runs) == 1


@pytest.mark.parametrize(
    "change",
    [
        {"source": SAXPY + " "},
        {"options": ["--use_fast_math"]},
        {"headers": {"h.h": ""}},
        {"kernels": ["saxpy"]},
        {"arch": "sm_80"},
        {"target": "ptx"},
        {"name": "other.cu"},
        {"include_dirs": ["somewhere"]},
    ],
)
def test_every_argument_is_in_the_key(change, runs):
    build(SAXPY)
    build(**{"source": SAXPY, **change})
    assert len(runs) == 2


def test_the_key_is_that_of_stored_entries_and_has_all_of_a_request(cache_folder):
    build(SAXPY, headers={"h.h": "// h"}, options="-DN=1 -w", kernels="saxpy")
    request = {
        "name": "kernel.cu",
        "source": SAXPY,
        "headers": {"h.h": "// h"},
        "options": [["--define-macro", "N=1"], ["--disable-warnings", None]],
        "toolkit_dirs": headers.find().include_dirs,
        "kernels": ["saxpy"],
        "arch": "sm_90",
        "target": "cubin",
    }
    assert {*request, "compiler"} == {*Request._fields}
    assert entries(cache_folder) == [cache_folder / key_of(3, [*request.values()])]


def test_nvrtcs_version_is_in_the_key(runs, monkeypatch):
    build(SAXPY)
    toolkit = headers.find()
    monkeypatch.setattr(headers, "find", lambda: toolkit)
    monkeypatch.setattr(nvrtc, "nvrtcVersion", lambda: (99, 0))
    build(SAXPY)
    assert len(runs) == 2


@pytest.mark.parametrize(
    ("source", "options"),
    [
        ('#include "v.h"', []),
        ("#include <v.h>", ["-I."]),
        ('#include "sub/outer.h"', []),
        ('/* a */ # /* b\n */ include /* c */ "v.h"', []),
        ('#inc\\\nlude "v.h"', []),
        ('%:include "v.h"', []),
        ("#include <next.h>", ["-Isub", "-I."]),
        ('#include "memory.h"', []),
        ("", ["--pre-include=v.h"]),
    ],
)
def test_a_changed_header_is_seen_though_its_size_and_time_are_the_same(
    write, runs, source, options
):
    write("sub/outer.h", '#include "../v.h"\n')
    write("sub/next.h", "#include_next <v.h>\n")
    arguments = {"options": options, "headers": {"memory.h": '#include "v.h"\n'}}
    path = write("v.h", defining(1))
    before = path.stat()
    assert value(source, **arguments) == value(source, **arguments) == 1
    assert len(runs) == 1
    write("v.h", defining(2))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert value(source, **arguments) == 2


def test_a_header_that_is_passed_over_does_not_hide_the_one_that_is_read(write):
    write("v.h", defining(9))
    for number in (1, 2):
        write("inc/v.h", defining(number))
        assert value('#include "v.h"', options=["-no-source-include", "-Iinc"]) == number


def test_a_new_header_that_comes_first_is_seen(write):
    write("late/deep/v.h", defining(1))
    assert value("#include <deep/v.h>", include_dirs=["early", "late"]) == 1
    write("early/deep/v.h", defining(2))
    assert value("#include <deep/v.h>", include_dirs=["early", "late"]) == 2


def test_a_folder_that_is_named_like_a_header_is_passed_over_and_watched(write, runs):
    folder = write("early/utility/notes.txt", "").parent
    write("late/utility", defining(1))
    arguments = {"source": "#include <utility>", "include_dirs": ["early", "late"]}
    assert value(**arguments) == value(**arguments) == 1
    assert len(runs) == 1
    folder.rename("elsewhere")
    write("early/utility", defining(2))
    assert value(**arguments) == 2


def test_a_header_that_is_only_asked_about_is_watched(write):
    source = f'{defining(1)}#if __has_include("v.h")\n{defining(2)}#endif'
    assert value(source) == 1
    path = write("v.h", "")
    assert value(source) == 2
    path.unlink()
    assert value(source) == 1


def test_relative_paths_follow_the_working_folder(write, monkeypatch):
    for number in (1, 2):
        monkeypatch.chdir(write(f"{number}/v.h", defining(number)).parent)
        assert value('#include "v.h"') == number


def test_a_toolkit_header_is_watched_too(write, monkeypatch, runs):
    folder = write("toolkit/v.h", defining(1)).parent
    monkeypatch.setattr(headers, "find", lambda: headers.Toolkit((str(folder),), {}, {}))
    assert value("#include <v.h>") == 1
    write("toolkit/v.h", defining(1))  # installed again
    assert (value("#include <v.h>"), len(runs)) == (1, 1)
    write("toolkit/v.h", defining(2))
    assert value("#include <v.h>") == 2


def test_a_header_that_changes_during_the_compile_is_not_cached(write, monkeypatch):
    write("v.h", defining(1))
    real = nvrtc.nvrtcCompileProgram

    def compile_while_editing(*arguments):
        write("v.h", defining(2) + "\n")
        real(*arguments)
        os.replace(write("new.h", defining(1)), "v.h")

    with monkeypatch.context() as patch:
        patch.setattr(nvrtc, "nvrtcCompileProgram", compile_while_editing)
        assert value('#include "v.h"') == 2
    assert value('#include "v.h"') == 1


@pytest.mark.parametrize(
    ("source", "options"),
    [
        ('#define H "v.h"\n#include H', []),
        ("#include H", ['-DH="v.h"']),
        ('??=include "v.h"', ["-std=c++14"]),
        ('#define ASK(x) __has_include(x)\n#include "v.h"', []),
        ('#include "v.h"\n__device__ char built[] = __TIME__;', []),
    ],
)
def test_when_it_cannot_be_sure_it_compiles(write, cache_folder, source, options):
    write("v.h", defining(1))
    assert value(source, options=options) == 1
    assert not cache_folder.exists()


@pytest.mark.parametrize("seed", range(4))
def test_random_edits_never_leave_it_stale(write, seed):
    chance = random.Random(seed)
    names = ["a.h", "b.h", "sub/c.h", "sub/a.h"]
    places = [f"{folder}/{name}" for folder in (".", "one", "two") for name in names]
    source = f'{defining(0)}#if __has_include("a.h")\n#include "a.h"\n#endif\n'
    for step in range(1, 15):
        name = chance.choice(['"{}"', "<{}>"]).format(chance.choice([*names, "c.h", "../b.h"]))
        text = f"#pragma once\n{defining(step)}#if __has_include({name})\n#include {name}\n#endif\n"
        path = write(chance.choice(places), text)
        if chance.random() < 0.2:
            path.unlink()
        arguments = {"include_dirs": ["one", "two"]}
        assert value(source, **arguments) == value(source, cache=False, **arguments)


def test_a_failure_is_not_remembered(write):
    with pytest.raises(CompileError):
        value('#include "v.h"')
    write("v.h", defining(1))
    assert value('#include "v.h"') == 1


def test_sixteen_writers_at_once(cache_folder):
    code = f"""if True:
        import cudajit
        for _ in range(3):
            print(cudajit.compile({SAXPY!r}, arch="sm_90").signature("saxpy"))
    """
    for process in [start_python(code) for _ in range(16)]:
        assert output_of(process).splitlines() == [SAXPY_SIGNATURE] * 3
    assert len(entries(cache_folder)) == 1


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:30],
        lambda data: data[:-1],
        lambda data: data + b"\0",
        lambda data: data[:-40] + bytes([data[-40] ^ 1]) + data[-39:],
        lambda data: data.replace(b"cache 1", b"cache 2"),
    ],
)
def test_a_damaged_entry_is_replaced(cache_folder, runs, damage):
    image = build(SAXPY).image
    (entry,) = entries(cache_folder)
    entry.write_bytes(damage(entry.read_bytes()))
    assert build(SAXPY).image == build(SAXPY).image == image
    assert len(runs) == 2


def test_an_entry_is_good_under_its_own_name_only(cache_folder):
    build(SAXPY)
    (saxpy,) = entries(cache_folder)
    build("__global__ void k() {}")
    (other,) = set(entries(cache_folder)) - {saxpy}
    os.replace(other, saxpy)
    assert signatures(build(SAXPY)) == [SAXPY_SIGNATURE]


def test_a_home_that_cannot_be_written(write, monkeypatch):
    monkeypatch.delenv("CUDAJIT_CACHE_DIR")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setenv("HOME", str(write("home", "a file, which stops even root")))
    assert signatures(build(SAXPY)) == [SAXPY_SIGNATURE]


def test_a_user_without_a_home_has_no_cache(write, monkeypatch, tmp_path):
    monkeypatch.delenv("CUDAJIT_CACHE_DIR")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setattr(os.path, "expanduser", lambda path: path)  # as it does for such a user
    assert signatures(build(SAXPY)) == [SAXPY_SIGNATURE]
    assert list(tmp_path.iterdir()) == []


def test_line_information_in_a_deleted_working_folder_is_not_cached(cache_folder, monkeypatch):
    def deleted():
        raise FileNotFoundError

    with monkeypatch.context() as patch:
        patch.setattr(os, "getcwd", deleted)
        program = build(SAXPY, options="-lineinfo")
    assert (program.kernels, cache_folder.exists()) == (("saxpy",), False)


def test_an_entry_with_a_program_of_a_later_format_is_replaced(runs, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("cudajit._compiler.contents.FORMAT", 99)
        image = build(SAXPY).image
    assert build(SAXPY).image == build(SAXPY).image == image
    assert len(runs) == 2


def test_an_entry_beyond_the_limit_is_not_written(cache_folder, monkeypatch):
    monkeypatch.setenv("CUDAJIT_CACHE_SIZE", "1K")
    assert (build(SAXPY).kernels, cache_folder.exists()) == (("saxpy",), False)


def test_a_header_that_goes_during_the_compile_leaves_no_entry(write, cache_folder, monkeypatch):
    path, real = write("v.h", defining(1)), nvrtc.nvrtcCompileProgram
    monkeypatch.setattr(nvrtc, "nvrtcCompileProgram", lambda *it: (real(*it), path.unlink()))
    assert (value('#include "v.h"'), cache_folder.exists()) == (1, False)


def test_a_header_that_cannot_be_read_leaves_no_entry(write, cache_folder, monkeypatch):
    def refuse(path):
        raise PermissionError(path)

    write("v.h", "")
    monkeypatch.setattr("cudajit._compiler.source.read", refuse)  # no mode would stop root
    assert value(f'#if 0\n#include "v.h"\n#endif\n{defining(1)}') == 1
    assert not cache_folder.exists()


def test_a_header_that_is_a_pipe_is_not_read_for_the_cache(write, cache_folder):
    os.mkfifo("v.h")
    assert value(f'#if 0\n#include "v.h"\n#endif\n{defining(1)}') == 1
    assert not cache_folder.exists()


def test_a_full_disk_leaves_nothing_behind(cache_folder):
    code = f"""if True:
        import resource, cudajit
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
        print(cudajit.compile({SAXPY!r}, arch="sm_90").signature("saxpy"))
    """
    assert output_of(start_python(code, PYTHONDONTWRITEBYTECODE="1")) == SAXPY_SIGNATURE
    assert entries(cache_folder) == []


def test_it_is_private_and_trusts_nothing_that_is_not(cache_folder, runs):
    build(SAXPY)
    (entry,) = entries(cache_folder)
    assert [stat.S_IMODE(path.stat().st_mode) for path in (cache_folder, entry)] == [0o700, 0o600]
    entry.chmod(0o666)
    build(SAXPY)
    cache_folder.chmod(0o777)
    build(SAXPY)
    assert len(runs) == 3


def test_the_report_says_why_a_folder_is_ignored(cache_folder):
    code = "import runpy; runpy.run_module('cudajit', run_name='__main__')"
    build(SAXPY)
    assert json.loads(output_of(start_python(code, "--json")))["cache"]["error"] is None
    cache_folder.chmod(0o777)
    assert "it is not used, since another user" in output_of(start_python(code))


def test_the_least_recently_used_entries_go_first(cache_folder, monkeypatch, runs):
    monkeypatch.setenv("CUDAJIT_CACHE_SIZE", "24K")
    build(SAXPY)
    (cache_folder / "notes.txt").write_text("not ours")
    for number in range(12):
        build(f"__global__ void k{number}() {{}}")
        build(SAXPY)
        assert len(entries(cache_folder)) <= 1 + 24 // 4
    assert len(runs) == 13
    assert (cache_folder / "notes.txt").exists()


def test_turning_it_off(cache_folder, monkeypatch):
    build(SAXPY, cache=False)
    monkeypatch.setenv("CUDAJIT_CACHE_SIZE", "0")
    build(SAXPY)
    assert not cache_folder.exists()


def test_a_size_that_cannot_be_read(monkeypatch):
    monkeypatch.setenv("CUDAJIT_CACHE_SIZE", "lots")
    with pytest.raises(ValueError, match="CUDAJIT_CACHE_SIZE is 'lots'"):
        build(SAXPY)


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"CUDAJIT_CACHE_DIR": "~/c", "XDG_CACHE_HOME": "/x"}, "/home/u/c/programs"),
        ({"XDG_CACHE_HOME": "/x"}, "/x/cudajit/programs"),
        ({"XDG_CACHE_HOME": "relative"}, "/home/u/.cache/cudajit/programs"),
    ],
)
def test_where_it_is(monkeypatch, variables, expected):
    for name, text in {"HOME": "/home/u", "CUDAJIT_CACHE_DIR": "", **variables}.items():
        monkeypatch.setenv(name, text)
    assert cache.folder() == expected


class TestAnEntryOfTheFirstRelease:
    def store(self, source, folder):
        """As that release would have: under its key, and without PTX."""
        contents = build(source, cache=False)._contents._replace(ptx=b"")
        request = ["kernel.cu", source, {}, [], headers.find().include_dirs, [], "sm_90", "cubin"]
        key = key_of(2, request)
        nothing = hashlib.sha256().hexdigest()
        cache.store(str(folder / key), Snapshot([], [], nothing, [], nothing, ""), contents)

    def test_is_a_hit_and_gets_its_ptx_when_asked(self, cache_folder, runs):
        self.store(SAXPY, cache_folder)
        runs.clear()
        program = build(SAXPY)
        assert (signatures(program), runs) == ([SAXPY_SIGNATURE], [])
        assert ".entry saxpy" in program.ptx and program.ptx == build(SAXPY).ptx
        assert len(runs) == 1

    def test_costs_no_program_from_a_worker_its_ptx(self, cache_folder, monkeypatch):
        class WithItsOwnCache(ThreadPoolExecutor):
            def submit(self, *call):
                monkeypatch.setenv("CUDAJIT_CACHE_DIR", str(cache_folder.parent))
                return super().submit(*call)

        self.store(SAXPY, cache_folder)
        monkeypatch.setenv("CUDAJIT_CACHE_DIR", str(cache_folder.parent / "ours"))
        with WithItsOwnCache() as executor:
            (program,) = cudajit.compile_many([{"source": SAXPY, "arch": 90}], executor)
        assert ".entry saxpy" in program.ptx

    def test_is_compiled_again_for_the_fields_of_a_struct(self, cache_folder, runs):
        self.store(source := "struct S { int n; }; __global__ void k(S) {}", cache_folder)
        runs.clear()
        assert build(source).kernels == ("k",) and runs
