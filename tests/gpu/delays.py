"""A kernel that takes a given time, so that a missing wait shows as a wrong result."""

LATE_COPY = """
// Unlike clock64(), this does not jump when another process's turn moves a kernel to another SM.
__device__ long long nanoseconds() {
    long long now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}
__global__ void late_copy(const float* in, float* out, long long delay) {
    for (long long start = nanoseconds(); nanoseconds() - start < delay;) {}
    out[threadIdx.x] = in[threadIdx.x];
}
"""
