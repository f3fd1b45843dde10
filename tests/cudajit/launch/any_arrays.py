"""Arrays of each kind that the C reads, in any layout, right or wrong."""

import math

from hypothesis import strategies as st

import cudajit
from cudajit._interop.arrays import c_strides
from tests.cudajit.interop import pretend_cupy, pretend_torch


@st.composite
def arrays_over(draw, memory, ranks):
    """`memory` is a buffer of 192 float32 or more. The test needs the `pretending` fixture."""
    length = st.sampled_from([3, 2, 1, 3, 2, 6, 0])
    shape = tuple(draw(length) for _ in range(draw(st.sampled_from(ranks))))
    any_steps = st.tuples(*[st.sampled_from([1, 3, 7, 0, 64, 200, -1])] * len(shape))
    in_order = c_strides(shape, 1), c_strides(shape[::-1], 1)[::-1]
    steps = tuple(draw(st.sampled_from(in_order) | any_steps))
    start, dtype = draw(st.sampled_from([0, 0, 0, 2, 16])), "float32"
    if draw(st.integers(0, 7)) == 7:
        dtype = "float64"
    library, address = draw(st.sampled_from(["torch", "cupy", "ours"])), memory.handle + 4 * start
    if library == "torch":
        steps = tuple(map(abs, steps))  # as it has no others
        array = pretend_torch.Tensor(address, shape, steps, dtype=getattr(pretend_torch, dtype))
    elif library == "cupy" or math.prod(shape) > 80:
        array = pretend_cupy.ndarray(address, shape, steps, dtype)
    else:
        array = memory.reshape(-1)[start:].view(dtype)[: math.prod(shape)].reshape(shape)
    for wrap in draw(st.sampled_from([(), (), (), *_WRAPPINGS])):
        array = wrap(array)
    return array


_WRAPPINGS = (cudajit.strided,), (cudajit.untyped,), (cudajit.strided, cudajit.untyped)
