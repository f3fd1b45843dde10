"""The type of element that an array must have, to be given for a C pointer."""

from __future__ import annotations

from generator.model import Alias, CType, Named
from generator.scope import NUMBERS, Scope

ADDRESSES = "address"
"""The runtime's name for the elements of an array of pointers."""
_OF_STRUCTS = {
    "cuFloatComplex": "complex64",
    "cuDoubleComplex": "complex128",
    "__half": "float16",
    "half": "float16",
    "__nv_bfloat16": "bfloat16",
    "nv_bfloat16": "bfloat16",
}


def dtype_of(element: CType, scope: Scope) -> str | None:
    """NumPy's name for it, if it has one."""
    if scope.target(element):
        return ADDRESSES
    if (builtin := scope.builtin(element)) in NUMBERS:
        return "bool" if builtin == "_Bool" else NUMBERS[builtin].name
    # A complex number is a float2, and only the typedefs that lead there tell it from a point.
    while isinstance(element, Named) and element.name not in _OF_STRUCTS:
        if not isinstance(alias := scope.types.get(element.name), Alias):
            return None
        element = alias.target
    return _OF_STRUCTS[element.name] if isinstance(element, Named) else None
