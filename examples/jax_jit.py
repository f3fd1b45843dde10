"""A kernel inside jax.jit, on XLA's own buffers and stream."""

from typing import Any

import jax
import jax.numpy as jnp
from jax.experimental.buffer_callback import buffer_callback

import cudajit

program = cudajit.compile("""
__global__ void swish(const float* x, float* y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = x[i] / (1 + expf(-x[i]));
}
""")


def swish(x: jax.Array) -> Any:
    n = x.size

    def launch(execution: Any, y: Any, x: Any) -> None:
        program["swish"][(n + 255) // 256, 256, execution.stream](x, y, n)

    return buffer_callback(launch, jax.ShapeDtypeStruct(x.shape, x.dtype))(x)


x = jnp.linspace(-5, 5, 100_000)
with jax.transfer_guard_device_to_host("disallow"):
    y = jax.jit(lambda x: swish(2 * x) + 1)(x).block_until_ready()
assert jnp.allclose(y, jax.nn.silu(2 * x) + 1, atol=1e-5)
print("the kernel agrees with jax.nn.silu")
