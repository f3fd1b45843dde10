import pytest

import cudajit

# It takes long enough that a library which ignored the stream would start first.
_KERNELS = """
__global__ void late_scale(float* x, float factor, int n) {
    for (long long start = clock64(); clock64() - start < 40'000'000;) {}
    for (int i = threadIdx.x; i < n; i += blockDim.x) x[i] *= factor;
}
"""


@pytest.fixture(scope="session")
def late_scale():
    kernel = cudajit.compile(_KERNELS)["late_scale"]
    return lambda x, factor, stream: kernel[1, 256, stream](x, factor, x.size)


@pytest.fixture
def stream():
    return cudajit.Stream(non_blocking=True)
