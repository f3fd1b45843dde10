"""Compile variants of a matrix product side by side, check and time each, and print a table."""

import itertools
import statistics
from typing import NamedTuple

import numpy as np

import cudajit

SOURCE = """
// A block computes TILE x TILE results, and each of its threads WORK x WORK of them.
constexpr int SIDE = TILE / WORK;

__global__ void __launch_bounds__(SIDE * SIDE)
matmul(const float* a, const float* b, float* c, int n) {
    __shared__ float left[TILE][DEPTH + 1], right[DEPTH][TILE];
    int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * TILE, column = blockIdx.x * TILE;
    float sums[WORK][WORK] = {};
    for (int start = 0; start < n; start += DEPTH) {
        for (int i = y * SIDE + x; i < TILE * DEPTH; i += SIDE * SIDE) {
            left[i / DEPTH][i % DEPTH] = a[(row + i / DEPTH) * n + start + i % DEPTH];
            right[i / TILE][i % TILE] = b[(start + i / TILE) * n + column + i % TILE];
        }
        __syncthreads();
        for (int k = 0; k < DEPTH; k++)
            for (int i = 0; i < WORK; i++)
                for (int j = 0; j < WORK; j++)
                    sums[i][j] += left[y + i * SIDE][k] * right[k][x + j * SIDE];
        __syncthreads();
    }
    for (int i = 0; i < WORK; i++)
        for (int j = 0; j < WORK; j++)
            c[(row + y + i * SIDE) * n + column + x + j * SIDE] = sums[i][j];
}
"""
N = 2048


class Shape(NamedTuple):
    tile: int
    work: int
    depth: int

    def options(self) -> list[str]:
        return [f"-DTILE={self.tile}", f"-DWORK={self.work}", f"-DDEPTH={self.depth}"]


def milliseconds(program: cudajit.Program, shape: Shape) -> float:
    """Check a variant's result, which also warms it up, and return the median of ten runs."""
    blocks, threads = N // shape.tile, shape.tile // shape.work
    launch = program["matmul"][(blocks, blocks), (threads, threads)]
    launch(a, b, c.fill(0), N)
    assert np.allclose(c.to_numpy(), expected, atol=1e-2), f"{shape} gives a wrong result"
    events = [cudajit.Event(timing=True) for _ in range(11)]
    events[0].record()
    for event in events[1:]:
        launch(a, b, c, N)
        event.record()
    return statistics.median(start.elapsed_ms(end) for start, end in itertools.pairwise(events))


shapes = [Shape(*each) for each in itertools.product((32, 64, 128), (4, 8), (16, 64))]
programs = cudajit.compile_many({"source": SOURCE, "options": it.options()} for it in shapes)

left, right = np.random.default_rng(0).standard_normal((2, N, N), "float32")
expected = left @ right
a, b, c = cudajit.to_device(left), cudajit.to_device(right), cudajit.empty((N, N), "float32")

timed, failed = [], []
for shape, program in zip(shapes, programs, strict=True):
    if isinstance(program, cudajit.CompileError):  # the largest need too much shared memory
        failed.append((shape, program.diagnostics[0].message))
    else:
        timed.append((milliseconds(program, shape), shape, program.resources("matmul")))

print("tile work depth      ms TFLOP/s registers spilled  shared")
for time, shape, needs in sorted(timed):
    print(
        "{:4} {:4} {:5}".format(*shape),
        f"{time:7.3f} {2 * N**3 / time / 1e9:7.1f}",
        f"{needs.registers:9} {needs.spill_bytes!s:>7} {needs.shared_bytes:7}",
    )
for shape, reason in failed:
    print("{:4} {:4} {:5}".format(*shape), reason)
