// A whole program, as people keep them: kernels, a launcher, a check on the host, and main.
#include <cmath>
#include <cstdio>
#include <vector>

#include "softmax.h"

template <int Threads, class T>
__global__ void softmax(const T* __restrict__ scores, T* weights, Shape shape) {
    __shared__ T partial[Threads];
    const T* row = scores + blockIdx.x * shape.columns;
    T best = -INFINITY, total = 0;
    for (int i = 0; i < shape.columns; i++) best = max(best, row[i]);
    for (int i = threadIdx.x; i < shape.columns; i += Threads) total += exp(row[i] - best);
    partial[threadIdx.x] = total;
    __syncthreads();
    total = 0;
    for (T part : partial) total += part;
    for (int i = threadIdx.x; i < shape.columns; i += Threads)
        weights[blockIdx.x * shape.columns + i] = exp(row[i] - best) / total;
}

static __global__ void ramp(float* values, uint32_t count) {
    uint32_t i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) values[i] = i % 7;
}

template <class T> void launch_softmax(const T* scores, T* weights, Shape shape) {
    if (shape.columns <= 32) softmax<32><<<shape.rows, 32>>>(scores, weights, shape);
    else softmax<128><<<shape.rows, 128>>>(scores, weights, shape);
}

int main() {
    Shape shape{4, 100};
    std::vector<float> weights(shape.rows * shape.columns);
    float* values;
    CHECK(cudaMalloc(&values, 2 * weights.size() * sizeof(float)));
    ramp<<<2, 256>>>(values, weights.size());
    launch_softmax(values, values + weights.size(), shape);
    CHECK(cudaMemcpy(weights.data(), values + weights.size(), 400, cudaMemcpyDeviceToHost));
    std::printf("%f\n", weights[0]);
}
