"""Threads decode with a growing key-value cache, as a server does, each on a stream of its own."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import cudajit

HEADS, WIDTH, STEPS, THREADS = 4, 64, 200, 8
SOURCE = """
#include <cuda/std/mdspan>
namespace s = cuda::std;
template <int N> using View = s::mdspan<const float, s::dextents<int, N>, s::layout_stride>;
struct Cache { View<3> keys, values; };  // head, position, width

__global__ void score(Cache cache, View<2> query, float scale, float* weights) {
    int head = blockIdx.x, at = threadIdx.x;
    float sum = 0;
    for (int i = 0; i < query.extent(1); i++) sum += query(head, i) * cache.keys(head, at, i);
    weights[head * blockDim.x + at] = expf(scale * sum);
}

__global__ void mix(Cache cache, const float* weights, float* out) {
    int head = blockIdx.x, length = cache.values.extent(1);
    float sum = 0, total = 0;
    for (int at = 0; at < length; at++) {
        total += weights[head * length + at];
        sum += weights[head * length + at] * cache.values(head, at, threadIdx.x);
    }
    out[head * blockDim.x + threadIdx.x] = sum / total;
}
"""


@pytest.mark.parametrize("is_joined", [False, True])
def test_threads_decode_as_pytorch_does(torch, is_joined):
    program = cudajit.compile(SOURCE)
    score, mix = program["score"], program["mix"]

    def decode(_):
        with torch.cuda.stream(side := torch.cuda.Stream()):
            inputs = torch.randn(STEPS, 3, HEADS, WIDTH, device="cuda")
            store, outputs = torch.empty(2, STEPS, HEADS, WIDTH, device="cuda"), []
            home = cudajit.Stream(non_blocking=True) if is_joined else cudajit.Stream.wrap(side)
            stream = home if is_joined else cudajit.CURRENT_STREAM
            for length, step in enumerate(inputs, 1):
                store[:, length - 1] = step[1:]
                keys, values = store[:, :length].transpose(1, 2)
                cache = {"keys": keys, "values": values}
                weights = cudajit.empty((HEADS, length), "float32", stream=home)
                score[HEADS, length, stream](cache, 2 * step[0], weights=weights, scale=1 / 16)
                mix[HEADS, WIDTH, stream](cache, weights, out := torch.empty_like(step[0]))
                outputs.append(out + 0)  # PyTorch may reuse `out` at once
            attention = torch.nn.functional.scaled_dot_product_attention
            expected = attention(*inputs.permute(1, 2, 0, 3), is_causal=True).transpose(0, 1)
            return (torch.stack(outputs) - expected).abs().max().item()

    before = cudajit.stats().buffers
    with ThreadPoolExecutor(THREADS) as pool:
        assert max(pool.map(decode, range(THREADS))) < 1e-3
    assert cudajit.stats().buffers <= before
