"""Each parameter of a kernel as plain data: where its bytes go, and what may be packed unasked.

The quick paths are driven by this alone. They accept only the arguments that a slot describes, and
leave everything else, errors included, to the full check.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

from cudajit._types import records, values, views
from cudajit._types.dtypes import BY_NAME, DType, dlpack_code_of
from cudajit._types.signature import CType
from cudajit_bindings import driver as cu

_SLOT_ALIGNMENT = 8  # the driver copies each value, so the kernel's own layout does not matter

Kind: TypeAlias = Literal[
    "bool", "signed", "unsigned", "real", "pointer", "encoded", "untyped", "struct", "array", "view"
]


class ViewLayout(NamedTuple):
    """Where a span or an mdspan holds its numbers. The accelerator reads them in this order."""

    order: views.Layout
    extents: tuple[int, ...]
    """The length of each axis, or -1 where the view carries it."""
    offsets: tuple[int, ...]
    """Of each extent that it carries, and then of each stride."""
    itemsize: int
    width: int
    """The size of each of those numbers."""
    largest: int


class Slot(NamedTuple):
    """One parameter, or one field of a struct. The accelerator reads the fields in this order.

    ========= ==================================================================================
    kind      takes, with no further check
    ========= ==================================================================================
    bool      True or False
    signed    an int that fits `code`
    unsigned  the same
    real      a float or an int that does not overflow `code`
    pointer   None, an int that fits `code`, or an open, contiguous array in the kernel's context
              that meets `dtype`, `itemsize`, `records`, `alignment` and `writable`
    encoded   the bytes that ``encode(argument, ctype)`` returns
    untyped   a scalar whose own width is `size`; or, at a pointer's size, None or any such array
    ========= ==================================================================================

    Only the accelerator is given the next kinds. Each takes what "encoded" does, and also:

    ========= ==================================================================================
    struct    a dict or a tuple with a value for each of its `members`. Its `encode` may return
              such a dict, or a tensor map that fits
    array     a tuple of values for its one member
    view      an array that suits its one member, which is a pointer, and its `view`
    ========= ==================================================================================
    """

    kind: Kind
    code: str
    """Its format in the notation of `struct`, at standard size."""
    offset: int
    size: int
    ctype: CType
    dtype: DType | None = None
    """The dtype that an array must have, by identity."""
    itemsize: int = 0
    """The size that an array's elements must have; 0 for any."""
    alignment: int = 1
    """What an array's address must be a multiple of."""
    writable: bool = False
    dlpack_code: int = -1
    """How DLPack names the kind of `dtype`."""
    records: set[str] | None = None
    """For a pointer to a struct with fields: the record dtypes that have passed the full check."""
    encode: Callable[[Any, CType], Any] = values.encode
    name: str = ""
    """The parameter's or the field's, interned."""
    members: tuple[Slot, ...] = ()
    view: ViewLayout | None = None


class Frame(NamedTuple):
    """Room for the arguments of one launch, and the ``void**`` that shows it to the driver."""

    storage: bytearray
    pointers: Any


def describe(ctypes: Sequence[CType]) -> tuple[Slot, ...]:
    """Return a slot for each parameter type."""
    return tuple(map(slot_for, ctypes, offsets(ctype.size for ctype in ctypes)))


def describe_untyped(sizes: Sequence[int]) -> tuple[Slot, ...]:
    """Return a slot for each parameter of which only the size is known."""
    return tuple(
        Slot("untyped", f"{size}s", offset, size, CType("", "opaque", size, 1))
        for size, offset in zip(sizes, offsets(sizes), strict=False)
    )


def offsets(sizes: Iterable[int]) -> list[int]:
    """Return where each value starts in a frame, and then where the last one ends."""
    starts = [0]
    for size in sizes:
        starts.append(starts[-1] + size + -size % _SLOT_ALIGNMENT)
    return starts


def new_frame(starts: Sequence[int], size: int) -> Frame:
    """Return `size` zeroed bytes, with a pointer to each of `starts`."""
    storage = bytearray(size)
    base = cu.ffi.from_buffer(storage)  # it never moves, since it is never resized
    return Frame(storage, cu.ffi.new("void *[]", [base + start for start in starts]))


def slot_for(ctype: CType, offset: int) -> Slot:
    if ctype.kind == "pointer":
        return _pointer_slot(ctype, offset)
    code = values.STRUCT_CODES.get(ctype.dtype or "") if ctype.kind != "vector" else None
    if code is None:
        return Slot("encoded", f"{ctype.size}s", offset, ctype.size, ctype, encode=_encoder(ctype))
    if code == "?":
        return Slot("bool", code, offset, ctype.size, ctype)
    if ctype.kind == "float":
        return Slot("real", code, offset, ctype.size, ctype)
    return Slot("signed" if code.islower() else "unsigned", code, offset, ctype.size, ctype)


def _encoder(ctype: CType) -> Callable[[Any, CType], bytes]:
    if not ctype.fields:
        return values.encode
    encode = values.Encoder().encode

    def encode_view(value: Any, ctype: CType) -> bytes:
        if records.is_numpy_array(value):
            raise TypeError("only the full check can tell an array from the bytes of a view")
        return encode(value, ctype)

    return encode_view if views.of(ctype) else encode


def _pointer_slot(ctype: CType, offset: int) -> Slot:
    target = pointee(ctype)
    dtype = BY_NAME.get("uint64" if target.kind == "pointer" else target.dtype or "")
    itemsize, code = (dtype.itemsize, dlpack_code_of(dtype)) if dtype else (target.size, None)
    demands = dtype, itemsize, target.alignment or 1, not target.const
    layout, passed = ("Q", offset, ctype.size, ctype), set[str]() if target.fields else None
    return Slot("pointer", *layout, *demands, -1 if code is None else code, passed)


def pointee(ctype: CType) -> CType:
    """Return the elements behind a pointer: ``float`` for ``float*`` and for ``float (*)[3]``."""
    target = ctype.element or ctype
    while target.kind == "array" and target.element:
        target = target.element
    return target
