"""compute-sanitizer finds no bad access and no failed call in the examples."""

import shutil
import subprocess
import sys

import pytest

from tests.gpu.test_examples import each_example, require_its_libraries

OVERRUN = """
import cudajit
x = cudajit.zeros(4, "int32")
cudajit.compile("__global__ void k(int *x) { x[4] = 1; }")["k"][1, 1](x)
x.to_numpy()
"""


def sanitize(*arguments):
    if not (tool := shutil.which("compute-sanitizer")):
        pytest.skip("needs compute-sanitizer, from the CUDA toolkit")
    result = subprocess.run(
        [tool, "--error-exitcode=99", sys.executable, *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=300,
    )
    if "Device not supported" in result.stdout:
        pytest.skip("compute-sanitizer does not support this device")
    return result


@each_example
def test_it_is_silent(example):
    require_its_libraries(example)
    result = sanitize(example)
    said = [line.lstrip("= ") for line in result.stdout.splitlines() if line.startswith("=====")]
    assert said == ["COMPUTE-SANITIZER", "ERROR SUMMARY: 0 errors"], result.stdout
    assert result.returncode == 0, result.stdout


def test_it_would_notice():
    assert "Invalid __global__ write of size 4" in sanitize("-c", OVERRUN).stdout
