"""Random strided views of an array, each with an mdspan type that fits it."""

import random
from typing import NamedTuple

import numpy as np

HEADER = "#include <cuda/std/mdspan>\nnamespace s = cuda::std;\n"
ELEMENTS = {"float": "float32", "short": "int16", "double": "float64", "unsigned char": "uint8"}
INDICES = ["int", "unsigned", "long", "size_t", "short"]


class Case(NamedTuple):
    spelling: str
    layout: str
    whole: np.ndarray
    view: np.ndarray

    @property
    def offset(self):
        return self.view.ctypes.data - self.whole.ctypes.data


def case(seed):
    chance = random.Random(seed)
    element, dtype = chance.choice(list(ELEMENTS.items()))
    shape = [chance.randint(1, 7) for _ in range(chance.randint(1, 4))]
    whole = view = np.random.default_rng(seed).integers(1, 200, shape).astype(dtype)
    layout = chance.choice(["stride", "stride", "stride", "right", "left"])
    if layout == "stride":
        cuts = [slice(chance.randrange(n) // 2, None, chance.randint(1, 3)) for n in shape]
        view = whole[tuple(cuts)].transpose(chance.sample(range(len(shape)), len(shape)))
        if chance.random() < 0.2:
            view = np.broadcast_to(view, (3, *view.shape))
    elif layout == "left":
        view = whole.T
    extents = [chance.choice([str(n), "s::dynamic_extent"]) for n in view.shape]
    extents = f"s::extents<{chance.choice(INDICES)}, {', '.join(extents)}>"
    return Case(f"s::mdspan<const {element}, {extents}, s::layout_{layout}>", layout, whole, view)
