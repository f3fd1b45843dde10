"""cuFFT, against NumPy."""

import numpy as np
import pytest

import cudajit

from .support import library


@pytest.fixture
def fft():
    return library("cufft")


def test_a_round_trip_on_a_stream(fft, stream, late_scale):
    signal = np.random.default_rng(0).standard_normal((4, 256)).astype("float32")
    x, spectrum = cudajit.to_device(signal), cudajit.empty((4, 129), "complex64")
    there, back = (fft.cufftPlan1d(256, kind, 4) for kind in (fft.CUFFT_R2C, fft.CUFFT_C2R))
    for plan in there, back:
        fft.cufftSetStream(plan, stream)
    late_scale(x, 2.0, stream)
    fft.cufftExecR2C(there, x, spectrum)
    np.testing.assert_allclose(spectrum.to_numpy(stream), np.fft.rfft(2 * signal), atol=1e-3)
    fft.cufftExecC2R(back, spectrum, x.fill(0, stream))
    late_scale(x, 1 / 512, stream)
    np.testing.assert_allclose(x.to_numpy(stream), signal, atol=1e-5)
    with pytest.raises(TypeError, match="odata must be an array of complex64, not of float32"):
        fft.cufftExecR2C(there, x, x)
    for plan in there, back:
        fft.cufftDestroy(plan)


def test_a_batch_in_two_dimensions_with_a_work_area_of_ours(fft):
    images = np.random.default_rng(1).standard_normal((3, 30, 22)).view(complex)
    x, plan = cudajit.to_device(images), fft.cufftCreate()
    fft.cufftSetAutoAllocation(plan, False)
    size = fft.cufftMakePlanMany(plan, images.shape[1:], None, 1, 0, None, 1, 0, fft.CUFFT_Z2Z, 3)
    area = cudajit.empty(size + 1)
    fft.cufftSetWorkArea(plan, area)
    fft.cufftExecZ2Z(plan, x, x, fft.CUFFT_FORWARD)
    np.testing.assert_allclose(x.to_numpy(), np.fft.fft2(images), atol=1e-10)
    fft.cufftDestroy(plan)
    with pytest.raises(cudajit.CudaError, match="CUFFT_INVALID_SIZE"):
        fft.cufftPlan1d(-1, fft.CUFFT_C2C, 1)
