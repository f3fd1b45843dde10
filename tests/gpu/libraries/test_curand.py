"""cuRAND's numbers have the moments that they should."""

import numpy as np
import pytest

import cudajit

from .support import library

COUNT = 1 << 22


@pytest.fixture
def rand():
    return library("curand")


@pytest.fixture
def generator(rand, stream):
    generator = rand.curandCreateGenerator(rand.CURAND_RNG_PSEUDO_PHILOX4_32_10)
    rand.curandSetPseudoRandomGeneratorSeed(generator, 7)
    rand.curandSetStream(generator, stream)
    yield generator
    rand.curandDestroyGenerator(generator)


def moments(values):
    """The mean, the variance, the skewness and the kurtosis."""
    values = values.astype("float64")
    scaled = (values - values.mean()) / values.std()
    return values.mean(), values.var(), (scaled**3).mean(), (scaled**4).mean()


@pytest.mark.parametrize(
    ("name", "dtype", "parameters", "expected"),
    [
        ("Uniform", "float32", (), (0.5, 1 / 12, 0, 1.8)),
        ("NormalDouble", "float64", (3, 2), (3, 4, 0, 3)),
        ("Poisson", "uint32", (4,), (4, 4, 0.5, 3.25)),
    ],
)
def test_moments(rand, generator, stream, name, dtype, parameters, expected):
    x = cudajit.empty(COUNT, dtype)
    getattr(rand, f"curandGenerate{name}")(generator, x, COUNT, *parameters)
    assert moments(x.to_numpy(stream)) == pytest.approx(expected, rel=0.005, abs=0.005)


def test_the_host_makes_the_same_numbers_and_each_wants_its_own_memory(rand, generator, stream):
    twin = rand.curandCreateGeneratorHost(rand.CURAND_RNG_PSEUDO_PHILOX4_32_10)
    rand.curandSetPseudoRandomGeneratorSeed(twin, 7)
    on_device, on_host = cudajit.empty(64, "uint32"), np.empty(64, "uint32")
    rand.curandGenerate(generator, on_device, 64)
    rand.curandGenerate(twin, on_host, 64)
    assert on_device.to_numpy(stream).tolist() == on_host.tolist()
    with pytest.raises(TypeError, match="ordinary host memory"):
        rand.curandGenerate(generator, on_host, 64)
    with pytest.raises(TypeError, match="will use it on the host"):
        rand.curandGenerate(twin, on_device, 64)
    with pytest.raises(ValueError, match="holds 64 items of uint32, but 65 are needed"):
        rand.curandGenerate(generator, on_device, 65)
    rand.curandDestroyGenerator(twin)
