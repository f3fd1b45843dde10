"""Compile a kernel and call it."""

import numpy as np

import cudajit

saxpy = cudajit.compile("""
__global__ void saxpy(float a, const float* x, float* y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}""")["saxpy"]

x = cudajit.to_device(np.arange(1000, dtype="float32"))
y = cudajit.to_device(np.ones(1000, dtype="float32"))
saxpy[4, 256](2.0, x, y, 1000)  # 4 blocks of 256 threads
assert (y.to_numpy() == 2 * np.arange(1000) + 1).all()
print(y.to_numpy()[:4])  # [1. 3. 5. 7.]
