"""A fused RMSNorm as a PyTorch operator, with autograd and torch.compile."""

import torch

import cudajit

SOURCE = """
#include <cuda_bf16.h>
#include <cuda_fp16.h>

// The sum over a block of 256 threads, which each of them gets.
__device__ float block_sum(float value) {
    __shared__ float sums[8];
    for (int step = 16; step; step /= 2) value += __shfl_xor_sync(~0u, value, step);
    if (threadIdx.x % 32 == 0) sums[threadIdx.x / 32] = value;
    __syncthreads();
    value = 0;
    for (float sum : sums) value += sum;
    return value;
}

// One block for each row.
template <class T>
__global__ void forward(const T* x, const T* weight, T* y, float* scales, int width, float eps) {
    x += size_t(blockIdx.x) * width, y += size_t(blockIdx.x) * width;
    float squares = 0;
    for (int i = threadIdx.x; i < width; i += 256) squares += float(x[i]) * float(x[i]);
    float scale = rsqrtf(block_sum(squares) / width + eps);
    if (threadIdx.x == 0) scales[blockIdx.x] = scale;
    for (int i = threadIdx.x; i < width; i += 256) y[i] = float(x[i]) * scale * float(weight[i]);
}

template <class T>
__global__ void x_gradient(
    const T* dy, const T* x, const T* weight, const float* scales, T* dx, int width) {
    size_t row = size_t(blockIdx.x) * width;
    dy += row, x += row, dx += row;
    float scale = scales[blockIdx.x], dot = 0;
    for (int i = threadIdx.x; i < width; i += 256)
        dot += float(dy[i]) * float(weight[i]) * float(x[i]);
    float pull = block_sum(dot) * scale * scale / width;
    for (int i = threadIdx.x; i < width; i += 256)
        dx[i] = scale * (float(dy[i]) * float(weight[i]) - float(x[i]) * pull);
}

// One block for each column.
template <class T>
__global__ void weight_gradient(
    const T* dy, const T* x, const float* scales, T* dweight, int rows, int width) {
    float sum = 0;
    for (int row = threadIdx.x; row < rows; row += 256) {
        size_t at = size_t(row) * width + blockIdx.x;
        sum += float(dy[at]) * float(x[at]) * scales[row];
    }
    sum = block_sum(sum);
    if (threadIdx.x == 0) dweight[blockIdx.x] = sum;
}
"""
C_TYPES = {torch.float32: "float", torch.float16: "__half", torch.bfloat16: "__nv_bfloat16"}
NAMES = "forward", "x_gradient", "weight_gradient"
program = cudajit.compile(SOURCE, kernels=[f"{n}<{t}>" for n in NAMES for t in C_TYPES.values()])


def launch(name: str, blocks: int, first: torch.Tensor, *others: object) -> None:
    if blocks:
        with cudajit.Context.primary(first.get_device()):
            kernel = program[f"{name}<{C_TYPES[first.dtype]}>"]
        kernel[blocks, 256, cudajit.CURRENT_STREAM](first, *others)


def new_outputs(
    x: torch.Tensor, weight: torch.Tensor, eps: float
) -> tuple[torch.Tensor, torch.Tensor]:
    if weight.shape != x.shape[-1:]:  # cudajit checks types and devices, but not lengths
        raise ValueError(f"the weight must have the shape {x.shape[-1:]}, not {weight.shape}")
    return x.new_empty(x.shape), x.new_empty(x.shape[:-1], dtype=torch.float32)


def new_gradients(
    dy: torch.Tensor, x: torch.Tensor, weight: torch.Tensor, scales: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    return x.new_empty(x.shape), weight.new_empty(weight.shape)


def run_forward(
    x: torch.Tensor, weight: torch.Tensor, eps: float
) -> tuple[torch.Tensor, torch.Tensor]:
    y, scales = new_outputs(x, weight, eps)
    x, weight = x.contiguous(), weight.contiguous()
    launch("forward", scales.numel(), x, weight, y, scales, len(weight), eps)
    return y, scales


def run_backward(
    dy: torch.Tensor, x: torch.Tensor, weight: torch.Tensor, scales: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    dx, dweight = new_gradients(dy, x, weight, scales)
    dy, x, weight = dy.contiguous(), x.contiguous(), weight.contiguous()
    rows, width = scales.numel(), len(weight)
    launch("x_gradient", rows, dy, x, weight, scales, dx, width)
    launch("weight_gradient", width, dy, x, scales, dweight, rows, width)
    return dx, dweight


forward = torch.library.custom_op("example::rms_norm", run_forward, mutates_args=())
backward = torch.library.custom_op("example::rms_norm_backward", run_backward, mutates_args=())
forward.register_fake(new_outputs)
backward.register_fake(new_gradients)
forward.register_autograd(
    lambda ctx, dy, _: (*backward(dy, *ctx.saved_tensors), None),
    setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs[:2], output[1]),
)


def rms_norm(x: torch.Tensor, weight: torch.Tensor, eps: float = 1e-6) -> torch.Tensor:
    return forward(x, weight, eps)[0]


if __name__ == "__main__":
    x = torch.randn(4, 33, 1000, device="cuda", requires_grad=True)
    weight = torch.randn(1000, device="cuda", requires_grad=True)
    ours, theirs = rms_norm(x, weight), torch.nn.functional.rms_norm(x, (1000,), weight, 1e-6)
    dy = torch.randn_like(x)
    results = [(y, *torch.autograd.grad(y, (x, weight), dy)) for y in (ours, theirs)]
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)
    print("the operator and its gradients agree with torch.nn.functional.rms_norm")
