"""Transpose a matrix with the tensor memory accelerator (TMA) of Hopper and later GPUs."""

import sys

import numpy as np

import cudajit

if cudajit.Device().compute_capability < (9, 0):
    print("this example needs compute capability 9.0")
    sys.exit()

transpose = cudajit.compile("""
#include <cuda.h>

constexpr int TILE = 32;

__global__ void transpose(const __grid_constant__ CUtensorMap in,
                          const __grid_constant__ CUtensorMap out) {
    __shared__ alignas(1024) float loaded[TILE][TILE], turned[TILE][TILE];
    __shared__ unsigned long long arrived;
    unsigned barrier = __cvta_generic_to_shared(&arrived);
    int x = threadIdx.x, y = threadIdx.y, column = blockIdx.x * TILE, row = blockIdx.y * TILE;

    if (x == 0 && y == 0) {
        asm volatile("mbarrier.init.shared.b64 [%0], 1;" :: "r"(barrier));
        asm volatile("fence.proxy.async.shared::cta;");
        asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;"
                     :: "r"(barrier), "n"(sizeof loaded));
        // Coordinates run from the last axis to the first.
        asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                     " [%0], [%1, {%2, %3}], [%4];"
                     :: "r"(unsigned(__cvta_generic_to_shared(loaded))), "l"(&in), "r"(column),
                        "r"(row), "r"(barrier) : "memory");
    }
    __syncthreads();
    for (unsigned done = 0; !done;)
        asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], 0;"
                     " selp.u32 %0, 1, 0, p; }" : "=r"(done) : "r"(barrier) : "memory");

    // The swizzle has moved each 16 bytes by its row's number, which spreads a column over banks.
    turned[y][x] = loaded[x][y ^ (x % 8 * 4)];
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    __syncthreads();

    if (x == 0 && y == 0) {
        asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];"
                     :: "l"(&out), "r"(row), "r"(column),
                        "r"(unsigned(__cvta_generic_to_shared(turned))) : "memory");
        asm volatile("cp.async.bulk.commit_group;");
        asm volatile("cp.async.bulk.wait_group 0;" ::: "memory");
    }
}
""")["transpose"]

ROWS, COLUMNS, TILE = 200, 300, 32  # the hardware clips the tiles at the edges

matrix = np.random.default_rng(0).random((ROWS, COLUMNS), "float32")
result = cudajit.empty((COLUMNS, ROWS), "float32")
source = cudajit.tensor_map(cudajit.to_device(matrix), box=(TILE, TILE), swizzle=128)
target = cudajit.tensor_map(result, box=(TILE, TILE))

grid = -(-COLUMNS // TILE), -(-ROWS // TILE)
transpose[grid, (TILE, TILE)](source, target)

assert (result.to_numpy() == matrix.T).all()
print(f"transposed {ROWS} x {COLUMNS} in {grid[0] * grid[1]} tiles")
