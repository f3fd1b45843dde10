"""What cuRAND and NVTX do without a GPU, and what cuBLAS's wrappers refuse."""

import sys
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest

from cudajit_bindings import CudaError
from tests.bindings.libraries import LIBRARIES, bindings


def library(name):
    if name not in LIBRARIES:
        pytest.skip(f"{name} was not generated: add LIBRARIES={name}")
    return bindings(name)


def test_a_generator_for_the_host_fills_numpys_arrays_until_it_is_destroyed():
    curand, values = library("curand"), np.empty(100_000, "float32")
    generator = curand.curandCreateGeneratorHost(curand.CURAND_RNG_PSEUDO_XORWOW)
    curand.curandGenerateNormal(generator, values, values.size, 3, 2)
    assert (values.mean(), values.std()) == pytest.approx((3, 2), abs=0.02)
    with pytest.raises(CudaError, match=r"LENGTH_NOT_MULTIPLE.*come in pairs"):
        curand.curandGenerateNormal(generator, values, 3, 0, 1)
    with pytest.raises(ValueError, match="holds 100000 items of float32, but 100002 are needed"):
        curand.curandGenerateNormal(generator, values, values.size + 2, 0, 1)
    curand.curandDestroyGenerator(generator)
    with pytest.raises(TypeError, match="ordinary host memory"):
        curand.curandGenerateUniform(generator, values, 2)


def test_nvtx_says_that_no_profiler_listens():
    nvtx = library("nvtx")
    attributes = nvtx.nvtxEventAttributes_t(messageType=1, message={"ascii": "naïve"})
    assert (attributes.version, attributes.size) == (3, nvtx.NVTX_EVENT_ATTRIB_STRUCT_SIZE)
    levels = nvtx.nvtxRangePushEx(attributes), nvtx.nvtxRangePushW("é"), nvtx.nvtxRangePop()
    assert set(levels) == {nvtx.NVTX_NO_PUSH_POP_TRACKING}


def without_the_library(monkeypatch, name):
    """One of cuBLAS's wrappers, whose call of C does nothing and succeeds."""
    if (wrapper := getattr(library("cublas"), name, None)) is None:
        pytest.skip(f"this release has no {name}")
    calls = Mock(**{f"{name}.return_value": 0})
    monkeypatch.setattr(sys.modules[wrapper.__module__], "_calls", calls)
    return wrapper


def on_device(host):
    return SimpleNamespace(__cuda_array_interface__=host.__array_interface__, host=host)


def test_a_batch_needs_room_for_its_pivots_and_statuses(monkeypatch):
    factor = without_the_library(monkeypatch, "cublasSgetrfBatched")
    numbers = np.zeros(12, "int32")
    pivots, info = on_device(numbers), on_device(numbers[:3])
    factor(1, 4, 8, 4, pivots, info, 3)
    factor(1, 4, 8, 4, None, info, 3)
    for arrays, message in [
        ((on_device(numbers[:11]), info), "P holds 11 items of int32, but 12"),
        ((pivots, on_device(numbers[:1])), "info holds 1 items of int32, but 3"),
        ((pivots, on_device(numbers[::4])), "info is not contiguous"),
    ]:
        with pytest.raises(ValueError, match=message):
            factor(1, 4, 8, 4, *arrays, 3)


def test_the_factors_of_groups_have_the_type_of_the_computation(monkeypatch):
    multiply, two = without_the_library(monkeypatch, "cublasGemmGroupedBatchedEx"), [1, 1]

    def call(alpha):
        shapes, matrices = [two] * 5, (8, 0, two)
        compute = library("cublas").CUBLAS_COMPUTE_32F
        multiply(1, *shapes, alpha, *matrices, *matrices, np.float32(two), *matrices, two, compute)

    call(np.float32(two))
    for alpha, error, message in [
        (np.float64(two), TypeError, "must be an array of float32, not of float64"),
        (np.float32([1]), ValueError, "holds 1 items of float32, but 2 are needed"),
        (on_device(np.float32(two)), TypeError, "is on the device"),
    ]:
        with pytest.raises(error, match=f"alpha_array {message}"):
            call(alpha)
