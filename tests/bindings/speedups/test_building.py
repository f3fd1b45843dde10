"""Building and loading, in a copy of the bindings that has no cudajit beside it."""

import os
import shutil
import subprocess
import sys
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from unittest import mock

import pytest

import cudajit_bindings
from cudajit._launch import native
from cudajit_bindings._runtime import speedups
from cudajit_bindings._runtime.speedups import build

MODULE = "cudajit_bindings._runtime.speedups"
_REPORT = f"""
import sys
import {MODULE} as speedups
from cudajit_bindings import driver
print(type(driver.cuInit).__name__, speedups.describe())
assert "cudajit" not in sys.modules
"""


class Copy:
    def __init__(self, source, root):
        self.root, self.folder = root, root.joinpath(*MODULE.split("."))
        shutil.copytree(source, root / "cudajit_bindings", ignore=shutil.ignore_patterns("*.pyc"))

    def run(self, *arguments, **environment):
        settings = {"PYTHONPATH": str(self.root), "CUDAJIT_NO_SPEEDUPS": "", "CFLAGS": "-O0"}
        return subprocess.run(
            [sys.executable, *arguments],
            env=os.environ | settings | environment,
            cwd=self.root,
            capture_output=True,
            text=True,
        )

    def build(self, *options, **environment):
        return self.run("-m", MODULE, *options, **environment)

    def report(self, **environment):
        run = self.run("-c", _REPORT, **environment)
        assert (run.returncode, run.stderr) == (0, "")
        return run.stdout

    def builds(self):
        return sorted(self.folder.glob("*.so"))


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    copy = Copy(Path(cudajit_bindings.__file__).parent, tmp_path_factory.mktemp("built"))
    for each in copy.builds():
        each.unlink()
    run = copy.build("--strict")
    assert run.returncode == 0, run.stderr
    return copy


@pytest.fixture
def built(original, tmp_path):
    return Copy(original.root / "cudajit_bindings", tmp_path / "a folder's name")


@pytest.fixture
def unbuilt(built):
    built.builds()[0].unlink()
    return built


def test_it_is_used_once_built(built):
    assert built.report() == f"Call the C accelerator, {built.builds()[0]}\n"


@pytest.mark.parametrize(("switch", "kind"), [("1", "function"), ("0", "Call")])
def test_the_switch(built, switch, kind):
    report = built.report(CUDAJIT_NO_SPEEDUPS=switch)
    assert report.startswith(kind)
    assert ("CUDAJIT_NO_SPEEDUPS" in report) == (switch == "1")


def test_another_packages_build_is_named_after_its_folder():
    assert Path(speedups.path(os.path.dirname(native.__file__))).name.startswith("_launch-")


def test_a_current_build_needs_no_compiler(built):
    (file,) = built.builds()
    run = built.build("--strict", CC="false")
    assert (run.returncode, run.stdout) == (0, f"{file}\n")


@pytest.mark.parametrize("source", ["call.c", "speedups.h"])
def test_a_build_of_other_sources_is_not_used(built, source):
    with (built.folder / source).open("a") as file:
        file.write("\n")
    assert built.report().startswith("function cffi alone, as the C accelerator is not built")


def test_a_new_build_removes_the_stale_one_and_spares_other_pythons(built):
    (stale,) = built.builds()
    foreign = Path(shutil.copy(stale, stale.with_name("_native-0.cpython-39-x86_64-linux-gnu.so")))
    with (built.folder / "call.c").open("a") as file:
        file.write("\n")
    new = Path(built.build("--strict").stdout.strip())
    assert new != stale
    assert set(built.builds()) == {new, foreign}
    assert built.report().startswith("Call")


@pytest.mark.parametrize("suffix", [".cpython-39-x86_64-linux-gnu.so", ".abi3.so", ".so"])
def test_a_build_for_another_python_is_not_used(built, suffix):
    (file,) = built.builds()
    file.rename(str(file).replace(EXTENSION_SUFFIXES[0], suffix))
    assert built.report().startswith("function")


def test_a_file_that_does_not_load_is_passed_over_and_then_replaced(built):
    built.builds()[0].write_bytes(b"not a library")
    assert built.report().startswith("function cffi alone, as the C accelerator does not load")
    assert built.build("--strict").returncode == 0
    assert built.report().startswith("Call")


@pytest.mark.parametrize(
    ("environment", "reason"),
    [
        ({"PATH": "/nowhere", "CC": ""}, "there is no C compiler"),
        ({"CC": "no-such-compiler"}, "there is no no-such-compiler, which CC names"),
        ({"CC": "false"}, "false ended with status 1"),
        ({"CC": "true"}, "ended with status 1"),
        ({"CFLAGS": "'"}, "CFLAGS cannot be read"),
    ],
)
def test_failing_to_build_leaves_a_note_and_working_bindings(unbuilt, environment, reason):
    before = sorted(unbuilt.folder.glob("[!_]*"))
    for options, status, level in (((), 0, "note"), (("--strict",), 1, "error")):
        run = unbuilt.build(*options, **environment)
        assert (run.returncode, run.stdout) == (status, "")
        assert run.stderr.startswith(f"{level}: the optional C accelerator was not built")
        assert reason in run.stderr
    assert (unbuilt.builds(), sorted(unbuilt.folder.glob("[!_]*"))) == ([], before)
    assert unbuilt.report().startswith("function")


@pytest.mark.parametrize(
    ("target", "value", "reason"),
    [
        ("sysconfig.get_platform", lambda: "win-amd64", "linux-aarch64, not win-amd64"),
        ("sys.implementation.name", "pypy", "it is for CPython, not pypy"),
        ("sysconfig.get_path", lambda name: "/nowhere", "/nowhere has no Python.h"),
    ],
)
def test_a_python_that_it_cannot_be_built_for(target, value, reason):
    with mock.patch(target, value), pytest.raises(build.BuildError, match=reason):
        build.build(force=True)
