"""A cuBLAS product between two kernels, all on one stream. Generate with LIBRARIES=cublas."""

import numpy as np

import cudajit
from cudajit import cublas

program = cudajit.compile("""
__global__ void center(float* x, float mean, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) x[i] -= mean;
}
__global__ void relu(float* x, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) x[i] = fmaxf(x[i], 0.0f);
}
""")

M, N, K = 512, 256, 384
random = np.random.default_rng(0)
inputs, weights = random.random((M, K), "float32"), random.standard_normal((K, N), "float32")
a, b, c = cudajit.to_device(inputs), cudajit.to_device(weights), cudajit.empty((M, N), "float32")

stream = cudajit.Stream()
handle = cublas.cublasCreate()
cublas.cublasSetStream(handle, stream)

program["center"][a.size // 256, 256, stream](a, 0.5, a.size)
# cuBLAS reads columns, and so sees each array transposed. To get c = a @ b, ask for b @ a.
plain = cublas.CUBLAS_OP_N
cublas.cublasSgemm(handle, plain, plain, N, M, K, 1.0, b, N, a, K, 0.0, c, N)
program["relu"][c.size // 256, 256, stream](c, c.size)

# cuBLAS keeps nothing alive, so a, b and c must last until here, where the stream is waited for.
result = c.to_numpy(stream)
cublas.cublasDestroy(handle)

assert np.allclose(result, np.maximum((inputs - 0.5) @ weights, 0), atol=1e-3)
print(f"multiplied {M} x {K} by {K} x {N}")
