#include "shapes.cuh"

extern "C" __global__ void saxpy(float a, const float* x, float* y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}

template <class T> __global__ void fill(T* out, T value) { out[threadIdx.x] = value; }

namespace shapes {
__global__ void mix(Pair pair, Mode mode, float2 point, bool flag, const int (*rows)[3]) {
    int spare;
}
}
