"""Run a kernel on PyTorch's tensors and stream, and hand PyTorch our memory without a copy."""

import torch

import cudajit

swish = cudajit.compile("""
#include <cuda_bf16.h>

__global__ void swish(const __nv_bfloat16* x, float* y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = float(x[i]) / (1 + expf(-float(x[i])));
}
""")["swish"]

n = 100_000
blocks = (n + 255) // 256

with torch.cuda.stream(torch.cuda.Stream()):
    x = torch.randn(n, device="cuda", dtype=torch.bfloat16)
    y = torch.empty(n, device="cuda")
    swish[blocks, 256, cudajit.CURRENT_STREAM](x, y, n)
    torch.testing.assert_close(y, torch.nn.functional.silu(x.float()))

buffer = cudajit.empty(n, "float32")
swish[blocks, 256](x, buffer, n)
shared = torch.from_dlpack(buffer)
assert shared.data_ptr() == buffer.handle
assert torch.equal(shared, y)
print("the kernel agrees with torch.nn.functional.silu")
