"""A kernel's parameters, with the types and layouts that the compiler gave them.

Pickles name this module, so its path must go on loading.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

Kind = Literal["bool", "int", "float", "enum", "pointer", "vector", "array", "struct", "opaque"]

POINTER_SIZE = 8


@dataclass(frozen=True, slots=True)
class CType:
    """A C++ type in device code. Typedefs are resolved: ``size_t`` is ``unsigned long``."""

    spelling: str
    """The type as C++ writes it, such as ``const float*``."""

    kind: Kind
    """What sort of type it is.

    ``int`` covers the characters, ``float`` the 16-bit and 8-bit formats, ``pointer`` references,
    and ``struct`` classes and unions. ``opaque`` is the rest: void, functions, incomplete types,
    and numbers in a format that no dtype names.
    """

    size: int
    """Its size in bytes, or 0 if it has none (void, a function, an incomplete type)."""

    alignment: int
    """Its alignment in bytes, or 0 if it has no size."""

    dtype: str | None = None
    """The name of the number that it holds, such as ``float32``.

    An enum gives its underlying type, a vector its components' type, and the ``complex`` classes
    (of kind ``struct``) ``complex64`` or ``complex128``. ``__int128`` is an ``int`` named
    ``int128`` or ``uint128``.
    """

    count: int = 1
    """How many components a vector has, or how many elements an array."""

    const: bool = False
    """Whether the type is const. For ``const float*``, it is the pointee that is."""

    element: CType | None = None
    """What a pointer points to, or what an array holds."""

    def __str__(self) -> str:
        return self.spelling


@dataclass(frozen=True, slots=True)
class Parameter:
    """One parameter of a kernel."""

    type: CType

    name: str | None = None
    """Its name, where the source shows it plainly (not, say, in a kernel that a macro makes)."""

    def __str__(self) -> str:
        return self.type.spelling


@dataclass(frozen=True, slots=True)
class Signature:
    """A kernel's name and parameters. As text: ``saxpy(float, const float*, float*, int)``."""

    name: str
    """The kernel's name in C++, with its namespace and template arguments."""

    parameters: tuple[Parameter, ...]

    def __str__(self) -> str:
        return f"{self.name}({', '.join(map(str, self.parameters))})"

    def __repr__(self) -> str:
        return f"<Signature {self}>"
