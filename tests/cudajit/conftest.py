"""The modules that tests/gpu/test_facade.py lists run on a GPU too, with its `driver` and
`run_script`.
"""

import functools
import sys

import pytest

import cudajit
from cudajit._interop import pytorch
from cudajit._launch import quick_types
from cudajit_bindings import driver as cu
from tests.cudajit.interop import pretend_cupy, pretend_torch
from tests.cudajit.launch import cases

SAXPY = "__global__ void saxpy(float a, const float* x, float* y, int n) {}"


@pytest.fixture(params=[12000, 13050], ids=["12.0", "13.5"])
def fake_version(request):
    return request.param


@pytest.fixture
def driver(fake):
    return fake


@pytest.fixture
def run_script(run_on_fake):
    return run_on_fake


@pytest.fixture(autouse=True)
def _supported_release():
    if cu.CUDA_VERSION < 12000:
        pytest.skip("the façade needs the bindings of CUDA 12.0 or later")


@pytest.fixture
def pretending(monkeypatch):
    """Stand-ins for PyTorch and CuPy are imported, and launches have yet to meet their arrays."""
    for name, library in ("torch", pretend_torch), ("cupy", pretend_cupy):
        monkeypatch.setitem(sys.modules, name, library)
        monkeypatch.setattr(library, "current_stream", 0)
        monkeypatch.setitem(quick_types._UNLEARNT, name, getattr(quick_types, f"_learn_{name}"))
    for kind in pretend_torch.Tensor, pretend_torch.Parameter, pretend_cupy.ndarray:
        quick_types.READERS.pop(kind, None)
    pytorch.stream_object.cache_clear()


@functools.cache
def _compile(source):
    return cudajit.compile(source, arch="sm_90")


@pytest.fixture
def load(fake):
    """Load a kernel afresh. Return it, and the list that its launches go to."""

    def load(program, name):
        if isinstance(program, str):
            program = _compile(program)
        signature = program.signature(name)
        launches = fake.watch_launches(*(it.type.size for it in signature.parameters))
        module = cudajit.Module(program.image)
        return module.function(program.lowered_name(name), signature), launches

    return load


@pytest.fixture
def echo(load):
    """Return the parameter bytes that a value becomes as a C type."""

    def echo(ctype, value, stream=None):
        kernel, launches = load(cases.echoes("sm_90"), f"echo<{ctype}>")
        kernel[1, 1, stream](value, None)
        return launches[0].parameters[0]

    return echo


@pytest.fixture
def saxpy(load):
    return load(SAXPY, "saxpy")
