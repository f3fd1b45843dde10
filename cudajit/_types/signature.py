"""A kernel's parameters, with the types and layouts that the compiler gave them.

Pickles name this module, so its path must go on loading.
"""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass, field
from typing import Any, Literal

from cudajit._types.dtypes import BY_NAME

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

    fields: tuple[Field, ...] | None = field(default=None, compare=False, repr=False)
    """A struct's members in order, with those of its bases and anonymous unions among them.

    It is None for other types, and for a struct whose layout is not known.
    """

    @property
    def numpy_dtype(self) -> Any:
        """The NumPy dtype with this type's layout, for making arrays of it. Imports NumPy.

        A pointer is a ``uint64``, and what NumPy has no type for is raw bytes. Bit-fields are
        arrays of their bytes, and those that share a byte are one field, named like ``"low|high"``.
        """
        import numpy

        if self.kind == "array" and self.element:
            element = self.element.numpy_dtype
            return numpy.dtype((element.base, (self.count, *element.shape)))
        if self.fields:
            names, formats, offsets = zip(*_numpy_fields(self.fields), strict=True)
            layout = {"names": names, "formats": formats, "offsets": offsets, "itemsize": self.size}
            return numpy.dtype(layout)  # type: ignore[call-overload]
        if not self.size:
            raise TypeError(f"{self} has no size, and so no dtype")
        try:
            number = BY_NAME["uint64" if self.kind == "pointer" else self.dtype or ""].dtype
        except (KeyError, TypeError):
            number = numpy.dtype(f"V{self.size // self.count}")
        return numpy.dtype((number, (self.count,))) if self.kind == "vector" else number

    def __str__(self) -> str:
        return self.spelling


def _set_state(ctype: CType, state: list[object]) -> None:
    """Unpickle a type. The first pickles end before `fields`."""
    for attribute, value in zip(dataclasses.fields(CType), [*state, None], strict=False):
        object.__setattr__(ctype, attribute.name, value)


# Not in the class, where the `dataclass` of early Python 3.11 would overwrite it.
CType.__setstate__ = _set_state  # type: ignore[attr-defined]


@dataclass(frozen=True, slots=True)
class Field:
    """One member of a struct or a union."""

    name: str
    """Its name. If a later member has the same, it is ``Base::name``, or ``Base#2::name``."""

    offset: int
    """Its first byte in the struct."""

    type: CType
    """Its C++ type."""

    bits: int | None = None
    """Its width, if it is a bit-field."""

    bit_offset: int = 0
    """For a bit-field, its lowest bit in the byte at `offset`, from 0 to 7."""

    @property
    def bit_range(self) -> range:
        """The bits of the struct that it takes up, without any padding at its end."""
        first, length = 8 * self.offset + self.bit_offset, self.bits or 8 * self.type.size
        if self.type.fields is not None:
            length = max(
                (it.stop for field in self.type.fields if (it := field.bit_range)), default=0
            )
        return range(first, first + length)

    def overlaps(self, other: Field) -> bool:
        """Whether the two share any bits, as the members of a union do."""
        ours, theirs = self.bit_range, other.bit_range
        return max(ours.start, theirs.start) < min(ours.stop, theirs.stop)


def _numpy_fields(fields: tuple[Field, ...]) -> list[tuple[str, Any, int]]:
    """Return each name, format and offset. Bit-fields that share a byte become one."""
    found: list[tuple[str, Any, int]] = []
    end_of_bits = 0
    for member in fields:
        if member.bits is None:
            if member.type.size:
                found.append((member.name, member.type.numpy_dtype, member.offset))
            end_of_bits = 0
            continue
        name, start = member.name, member.offset
        if start < end_of_bits:
            earlier, _, first = found.pop()
            name, start = f"{earlier}|{name}", min(first, start)
        end_of_bits = max(end_of_bits, (member.bit_range.stop + 7) // 8)
        found.append((name, ("u1", (end_of_bits - start,)), start))
    return found


@dataclass(frozen=True, slots=True)
class Parameter:
    """One parameter of a kernel."""

    type: CType
    """Its C++ type."""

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
    """In the order in which a launch takes them."""

    def __str__(self) -> str:
        return f"{self.name}({', '.join(map(str, self.parameters))})"

    def __repr__(self) -> str:
        return f"<Signature {self}>"
