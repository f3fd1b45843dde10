"""Arguments passed by address: our buffers, and other libraries' arrays."""

from __future__ import annotations

from typing import Any

from cudajit._interop.arrays import Array
from cudajit._launch.operands import Mapped, Operands, unwrap
from cudajit._launch.slots import Slot, pointee
from cudajit._memory.spans import Spanning
from cudajit._types import mirrors, values, wording
from cudajit._types.dtypes import BY_NAME, is_unknown, record_of
from cudajit._types.signature import POINTER_SIZE

_UNTYPED = "cudajit.untyped(array)"


class Pointer:
    """Converts None, an address or an array."""

    def __init__(self, slot: Slot) -> None:
        self.slot = slot

    def convert(self, value: Any, operands: Operands) -> bytes:
        value, is_strided, is_untyped = unwrap(value)
        address = None if isinstance(value, Spanning) else values.as_address(value)
        if address is None:
            array = operands.take(value)
            if array is None:
                raise _not_an_array(value)
            if not is_strided:
                check_contiguous(array)
            if not is_untyped:
                check_dtype(array, self.slot)
            check_access(array, self.slot)
            address = array.address
        return address.to_bytes(POINTER_SIZE, "little")

    def native_slot(self) -> Slot:
        return self.slot


def check_contiguous(array: Array) -> None:
    if not array.contiguous:
        raise ValueError(
            "the array is not C-contiguous (a column, a stepped slice or a transpose?), and a "
            "pointer carries no strides; pass cudajit.strided(array) if the kernel knows them, or "
            "copy it with .contiguous() or ascontiguousarray()"
        )


def check_dtype(array: Array, slot: Slot) -> None:
    """Refuse an array that does not hold what a pointer points to."""
    target, dtype = pointee(slot.ctype), array.dtype
    if not _holds(array, slot):
        raise TypeError(_mismatch(array, slot))
    record = record_of(dtype)
    if slot.records is not None and record is not None and dtype.name not in slot.records:
        try:
            mirrors.check(record, target)
        except TypeError as error:
            raise TypeError(
                f"the array's dtype is no mirror of {wording.brief(target)}: {error}; make it with "
                f"that type's numpy_dtype, or pass {_UNTYPED}"
            ) from None
        slot.records.add(dtype.name)


def check_access(array: Array, slot: Slot, alignment: int = 1) -> None:
    """Refuse an array that the kernel cannot read, or write, through a pointer."""
    if slot.writable and array.readonly:
        raise ValueError(
            "the array is read-only; declare the parameter const, or pass a writable array"
        )
    if array.address % (alignment := max(alignment, slot.alignment)):
        raise ValueError(
            f"the array starts at {array.address:#x}, which is not a multiple of {alignment} "
            "as this type needs; slice it at a whole element, or copy it"
        )


def _not_an_array(value: object) -> TypeError:
    mend = ""
    if isinstance(value, list | tuple | bytes | bytearray | memoryview):
        mend = "; copy host data to the GPU first, as cudajit.to_device does"
    elif isinstance(value, Mapped):
        mend = "; take the map by value, as a const __grid_constant__ parameter"
    return TypeError(
        f"expected a GPU array, None or an int address, got {wording.describe(value)}{mend}"
    )


def _mismatch(array: Array, slot: Slot) -> str:
    target = pointee(slot.ctype)
    if slot.dtype is None:
        return (
            f"expected an array whose elements or rows have {target.size} bytes, or whole records "
            f"as uint8; got {array.dtype} in the shape {tuple(array.shape)}; if its bytes are "
            f"right as they are, pass {_UNTYPED}"
        )
    problem = f"expected an array of {slot.dtype}, got one of {array.dtype}"
    if target.kind == "vector":  # mostly a way to load many bytes at once, whatever they hold
        return f"{problem}; pass {_UNTYPED} or a .view() to use its bytes as they are"
    return (
        f"{problem}; convert it to {slot.dtype}, or if its bytes are right as they are, "
        f"pass {_UNTYPED} or a .view()"
    )


def _holds(array: Array, slot: Slot) -> bool:
    dtype, target = array.dtype, pointee(slot.ctype)
    if dtype is slot.dtype or not target.size:
        return True
    is_record = dtype.name not in BY_NAME
    if slot.dtype is None:  # a struct
        if is_record or dtype.itemsize == target.size:
            return dtype.itemsize == target.size
        row = array.shape[-1] * dtype.itemsize if array.shape else 0
        return row == target.size or (dtype.name == "uint8" and not array.nbytes % target.size)
    if target.kind == "vector":
        if is_record:
            return dtype.itemsize == target.size and not is_unknown(dtype)
        pairs = f"complex{16 * slot.dtype.itemsize}" if slot.dtype.name.startswith("float") else ""
        return dtype.name == pairs
    if target.kind == "pointer":
        return dtype.name == "int64"
    # The sign of a plain char is the platform's choice, so no dtype is the wrong one.
    words = set(target.spelling.split()) - {"const", "volatile"}
    return words == {"char"} and dtype.name in ("int8", "uint8")
