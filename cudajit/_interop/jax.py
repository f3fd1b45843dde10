"""JAX's arrays. Nothing here runs unless the program has imported it."""

from __future__ import annotations

import sys


def is_array(value: object) -> bool:
    """Whether it is one of JAX's immutable arrays, whose array interface waits for the GPU."""
    jax = sys.modules.get("jax")
    return jax is not None and isinstance(value, jax.Array)
