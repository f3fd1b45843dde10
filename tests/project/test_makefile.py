"""The Makefile hands its arguments on as typed, and needs no .venv on a GPU machine."""

import re
import sys
import sysconfig
import tomllib

import pytest

from tests.support.checkouts import CUDA_H, ROOT, copy_checkout, put, run

ODD = "é 'a' \"b\" $c $(d) `e` #f;g\\h%"
GPU_TEST = f"""
import os
def test(request):
    assert request.config.option.require_gpu
    assert os.environ["CUDAJIT_TEST_BINDINGS"] == {ODD!r}
"""


@pytest.fixture
def checkout(tmp_path):
    return copy_checkout(tmp_path / "my checkout")


def test_paths_may_hold_any_character(checkout):
    put(checkout, {".venv/bin/python": f'#!/bin/sh\nexec "{sys.executable}" "$@"\n'})
    put(checkout, {".venv/.has-run": "", f"in {ODD}/cuda.h": CUDA_H})
    (checkout / ".venv/bin/python").chmod(0o755)
    run("make", "generate", f"HEADERS=in {ODD}", f"DEST=-out {ODD}", cwd=checkout)
    assert "function cuInit:" in (checkout / f"-out {ODD}/api/driver.txt").read_text()
    output = run("make", "diff", f"FROM=in {ODD}", f"TO=-out {ODD}", cwd=checkout)
    assert "No differences." in output


def test_gpu_targets_install_nothing_when_python_has_the_dependencies(checkout):
    option = "def pytest_addoption(parser): parser.addoption('--require-gpu', action='store_true')"
    put(
        checkout,
        {
            "tests/conftest.py": option,
            "tests/gpu/test_it.py": GPU_TEST,
            "benchmarks/__main__.py": "import cudajit_bindings; print(cudajit_bindings.NAME)",
            f"{ODD}/cudajit_bindings/__init__.py": "NAME = 'other bindings'",
            f"{ODD}/cudajit_bindings/_runtime/speedups/__main__.py": "open('built', 'w').close()",
        },
    )
    python = {"PYTHON": sys._base_executable, "PYTHONPATH": sysconfig.get_path("purelib")}
    output = run("make", "test-gpu", "bench", f"DEST={ODD}", cwd=checkout, **python)
    assert "1 passed" in output
    assert "other bindings" in output
    assert (checkout / "built").exists()
    assert not (checkout / ".venv").exists()


def test_another_python_gets_an_environment_of_its_own(checkout):
    def environment_made():
        plan = run("make", "-n", "generate", f"PYTHON={sys.executable}", cwd=checkout)
        return re.findall(r"-m venv --without-pip (\S+);", plan)

    assert environment_made() == [".venv"]
    put(checkout, {".venv/bin/python": "#!/bin/sh\necho 3.0\n"})
    (checkout / ".venv/bin/python").chmod(0o755)
    version = sysconfig.get_python_version() + sys.abiflags
    assert environment_made() == [f"build/venv-{version}"]


def test_the_build_has_all_that_the_generator_needs():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    assert set(project["dependency-groups"]["generate"]) < set(project["build-system"]["requires"])
