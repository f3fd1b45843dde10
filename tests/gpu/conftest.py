"""These tests need a GPU. Without one they skip, or under `make test-gpu` they fail."""

import functools
import os

import pytest

from cudajit_bindings import Error
from cudajit_bindings import driver as cu

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # or JAX takes most of the GPU


@functools.cache
def why_there_is_no_gpu():
    try:
        cu.cuInit(0)
        return None if cu.cuDeviceGetCount() else "the driver finds no device"
    except Error as error:
        return str(error).partition(". ")[0]


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    if reason := why_there_is_no_gpu():
        if item.config.getoption("--require-gpu"):
            pytest.exit(f"no GPU: {reason}", returncode=1)
        pytest.skip(f"no GPU: {reason}")


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch")


@pytest.fixture(scope="module")
def cupy():
    return pytest.importorskip("cupy")
