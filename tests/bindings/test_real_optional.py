"""What cuRAND and NVTX do without a GPU."""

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
