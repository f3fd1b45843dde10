"""The Makefile hands its arguments on as typed, and needs no .venv on a GPU machine."""

import re
import shutil
import sys
import sysconfig
import tomllib

import pytest

import cudajit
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


def program(path, script):
    put(path.parent, {path.name: f"#!/bin/sh\n{script}\n"})
    path.chmod(0o755)
    return path


def test_paths_may_hold_any_character(checkout):
    program(checkout / ".venv/bin/python", f'exec "{sys.executable}" "$@"')
    put(checkout, {".venv/.has-run": "", f"in {ODD}/cuda.h": CUDA_H})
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


def test_gpu_bindings_alone_installs_nothing_either(checkout):
    python = {"PYTHON": sys._base_executable, "PYTHONPATH": sysconfig.get_path("purelib")}
    assert "environment.sh" not in run("make", "-n", "gpu-bindings", cwd=checkout, **python)
    del python["PYTHONPATH"]
    python["PYTHON"] = program(checkout / "bare", f'exec "{sys.executable}" -S "$@"')
    assert "install .venv gpu" in run("make", "-n", "gpu-bindings", cwd=checkout, **python)


def test_a_python_that_is_too_old_is_refused(checkout):
    old = program(checkout / "old python", "echo False")
    with pytest.raises(AssertionError, match=r"old python is not Python 3\.11 or newer"):
        run("make", "generate", f"PYTHON={old}", cwd=checkout)


def test_the_search_passes_over_a_python_that_is_too_old(checkout, tmp_path):
    program(tmp_path / "bin/python3", "echo False")
    create = shutil.which("sh"), "scripts/environment.sh", "create", ".venv"
    with pytest.raises(AssertionError, match=r"Python 3\.11 or newer is needed"):
        run(*create, cwd=checkout, PATH=tmp_path / "bin")
    program(tmp_path / "bin/python3.12", f'exec "{sys.executable}" "$@"')
    run(*create, cwd=checkout, PATH=tmp_path / "bin")
    assert (checkout / ".venv/bin/python").exists()


def test_an_install_uses_the_lock_and_a_failed_one_is_tried_again(checkout):
    uv = program(checkout / "uv", 'echo "$@" >> calls; test -e online')
    make = "make", ".venv/.has-run", f"PYTHON={sys.executable}", f"UV={uv}"
    with pytest.raises(AssertionError, match="cannot install them"):
        run(*make, cwd=checkout)
    (checkout / "online").touch()
    run(*make, cwd=checkout)
    run(*make, cwd=checkout)
    call = "pip install -q --python .venv/bin/python -c requirements.lock --group run"
    assert (checkout / "calls").read_text().splitlines() == [call, call]
    where = "import generator; print(generator.__file__)"
    assert run(checkout / ".venv/bin/python", "-c", where, cwd="/").startswith(str(checkout))


def test_another_python_gets_an_environment_of_its_own(checkout):
    def environment_made():
        plan = run("make", "-n", "generate", f"PYTHON={sys.executable}", cwd=checkout)
        return re.findall(r"environment.sh create (\S+)", plan)

    assert environment_made() == [".venv"]
    program(checkout / ".venv/bin/python", "echo 3.0")
    version = sysconfig.get_python_version() + sys.abiflags
    assert environment_made() == [f"build/venv-{version}"]


def test_the_build_has_all_that_the_generator_needs():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    assert set(project["dependency-groups"]["generate"]) < set(project["build-system"]["requires"])


def test_the_version_is_the_same_everywhere():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    newest = re.search(r"^## (.*)", (ROOT / "CHANGELOG.md").read_text(), re.MULTILINE)[1]
    assert cudajit.__version__ == version == newest


def test_uv_builds_again_when_any_setting_changes():
    keys = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["uv"]["cache-keys"]
    settings = set(re.findall(r"CUDAJIT_\w+", (ROOT / "hatch_build.py").read_text()))
    assert {key["env"] for key in keys if "env" in key} == settings
