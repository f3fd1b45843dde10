"""Arguments passed by address: our buffers, and other libraries' arrays."""

from __future__ import annotations

from cudajit._bindings import bare
from cudajit._interop.arrays import Array
from cudajit._launch.slots import Slot, pointee
from cudajit._memory.spans import Span
from cudajit._ownership.contexts import ContextState, Origin
from cudajit._types import values
from cudajit._types.dtypes import BY_NAME
from cudajit_bindings import driver as cu


def from_span(span: Span) -> Array:
    span.claim.hold()
    device = span.claim.resource.context.device if span.kind == "device" else None
    return Array(span.address, span.shape, span.dtype, True, False, device, None, span)


def check_reach(array: Array, context: ContextState) -> None:
    """Refuse an array that a kernel of `context` cannot walk through."""
    if not array.contiguous:
        raise ValueError(
            "the array is not C-contiguous (a column, a stepped slice or a transpose?), and a "
            "pointer carries no strides; copy it with .contiguous() or ascontiguousarray()"
        )
    if array.device is not None and array.address:
        _check_device(array, context)


def check_elements(array: Array, slot: Slot) -> None:
    """Refuse an array that does not hold what the parameter points to."""
    target = pointee(slot.ctype)
    if not _holds(array, slot):
        if slot.dtype:
            raise TypeError(
                f"expected an array of {slot.dtype}, got one of {array.dtype}; convert it to "
                f"{slot.dtype}, or use .view() if its bytes are right as they are"
            )
        raise TypeError(
            f"expected an array whose elements or rows have {target.size} bytes, or whole records "
            f"as uint8; got {array.dtype} in the shape {tuple(array.shape)}"
        )
    if slot.writable and array.readonly:
        raise ValueError(
            "the array is read-only; declare the parameter const, or pass a writable array"
        )
    if array.address % slot.alignment:
        raise ValueError(
            f"the array starts at {array.address:#x}, which is not a multiple of {slot.alignment} "
            "as this type needs; slice it at a whole element, or copy it"
        )


def not_an_array(value: object) -> TypeError:
    """Return the error for an argument that no pointer parameter takes."""
    on_host = isinstance(value, list | tuple | bytes | bytearray | memoryview)
    mend = "; copy host data to the GPU first, as cudajit.to_device does" if on_host else ""
    return TypeError(
        f"expected a GPU array, None or an int address, got {values.describe(value)}{mend}"
    )


def _check_device(array: Array, context: ContextState) -> None:
    if isinstance(array.owner, Span):
        if array.owner.claim.resource.context is context:
            return
    elif array.device == context.device and context.origin is Origin.PRIMARY:
        return
    # Only the driver knows whether peer access, or a pool's access list, has opened the way.
    query, answer = bare.cuPointerGetAttribute, cu.ffi.new("CUdeviceptr *")
    if not context.call(query, answer, cu.CU_POINTER_ATTRIBUTE_DEVICE_POINTER, array.address):
        return
    if array.device == context.device:
        raise ValueError("the array belongs to another context than the kernel; copy it over")
    raise ValueError(
        f"the array is on device {array.device} and the kernel on device {context.device}; "
        "copy it over, enable peer access, or look the kernel up while that device is current"
    )


def _holds(array: Array, slot: Slot) -> bool:
    dtype, target = array.dtype, pointee(slot.ctype)
    if dtype is slot.dtype or not target.size:
        return True
    is_record = dtype.name not in BY_NAME
    if slot.dtype is None:  # a struct, whose fields we cannot see
        if is_record or dtype.itemsize == target.size:
            return dtype.itemsize == target.size
        row = array.shape[-1] * dtype.itemsize if array.shape else 0
        return row == target.size or (dtype.name == "uint8" and not array.nbytes % target.size)
    if target.kind == "vector":
        pairs = f"complex{16 * slot.dtype.itemsize}" if slot.dtype.name.startswith("float") else ""
        return dtype.itemsize == target.size if is_record else dtype.name == pairs
    if target.kind == "pointer":
        return dtype.name == "int64"
    # The sign of a plain char is the platform's choice, so no dtype is the wrong one.
    words = set(target.spelling.split()) - {"const", "volatile"}
    return words == {"char"} and dtype.name in ("int8", "uint8")
