"""The kernels that the benchmarks compile."""

SAXPY = """
extern "C" __global__ void saxpy(float a, const float* x, float* y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}
"""

CUB_SUM = """
#include <cub/block/block_reduce.cuh>

extern "C" __global__ void sum(const float* values, float* total) {
    using Reduce = cub::BlockReduce<float, 256>;
    __shared__ Reduce::TempStorage storage;
    float ours = Reduce(storage).Sum(values[blockIdx.x * 256 + threadIdx.x]);
    if (threadIdx.x == 0) atomicAdd(total, ours);
}
"""

# Each adds x to y, as SAXPY does with a factor of 1.
OTHER_PARAMETERS = """
#include <cuda/std/mdspan>

using Extents = cuda::std::dextents<int, 2>;
template <typename T> using Matrix = cuda::std::mdspan<T, Extents, cuda::std::layout_stride>;
struct Job { float a; const float* x; float* y; int n; };

__global__ void by_struct(Job job) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < job.n) job.y[i] += job.a * job.x[i];
}

__global__ void by_mdspan(Matrix<const float> x, Matrix<float> y) {
    y(blockIdx.x, threadIdx.x) += x(blockIdx.x, threadIdx.x);
}

__global__ void by_stride(const float* x, float* y, int stride) {
    int i = (blockIdx.x * blockDim.x + threadIdx.x) * stride;
    y[i] += x[i];
}

__global__ void with_output(const float* x, float* y, float* out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = y[i] += x[i];
}
"""
