"""The quick way to pack a launch's arguments: straight-line Python, written for each signature.

A loop over the parameters would cost more than the launch. So, as `dataclasses` does, we write the
function as text. Nothing of the user's goes into that text: only positions and numbers.
"""

from __future__ import annotations

import functools
import struct
import textwrap
from collections.abc import Callable, Sequence
from types import CodeType
from typing import Any

from cudajit._interop.arrays import Array
from cudajit._launch import quick_types
from cudajit._launch.slots import Slot
from cudajit._memory.spans import Span, Spanning, span_of
from cudajit._ownership.contexts import ContextState
from cudajit._types.dtypes import record_of
from cudajit._types.signature import POINTER_SIZE

Packer = Callable[..., bool]
"""``pack(storage, claims, arrays, *arguments)`` writes the parameters, and adds the buffers' claims
and the other arrays to the lists. If it returns False or raises, the full check must decide."""

# Argument 0 is a0, and v0 is what `struct` packs for it.
_TEMPLATE = """\
def make(context, device, slots, pack_into):
    def pack(storage, claims, arrays, {arguments}):
{steps}
        pack_into(storage, 0, {values})
        return True
    return pack
"""
_INTEGER = """\
if type(a{i}) is not int and type(a{i}) not in INTEGERS:
    return False
v{i} = a{i}"""
_STEPS = {
    "signed": _INTEGER,
    "unsigned": _INTEGER,
    "real": """\
if type(a{i}) is not float and type(a{i}) not in REALS:
    return False
v{i} = a{i}""",
    "bool": """\
if type(a{i}) is not bool:
    return False
v{i} = a{i}""",
    "encoded": "v{i} = slots[{i}].encode(a{i}, slots[{i}].ctype)",
    "untyped": """\
if SIZES.get(type(a{i})) != {size}:
    return False
v{i} = bytes(memoryview(a{i}))""",
}
_POINTER = """\
if isinstance(a{i}, Spanning):
    span = span_of(a{i})
    claim = span.claim
    if claim.share is None or claim.resource.context is not context or {misfit}:
        return False
    claims.append(claim)
    v{i} = span.address
elif a{i} is None:
    v{i} = 0
elif {is_address}:
    v{i} = {address}
elif array := read(a{i}, slots[{i}], device):
    arrays.append(array)
    v{i} = array.address
else:
    return False"""


def _fits(array: Span | Array, slot: Slot) -> bool:
    dtype = array.dtype
    matches = dtype is slot.dtype if slot.dtype else slot.itemsize in (0, dtype.itemsize)
    if slot.records is not None and record_of(dtype) is not None:
        matches = dtype.name in slot.records
    return matches and not array.address % slot.alignment


def _read(value: object, slot: Slot, device: int) -> Array | None:
    describe = quick_types.READERS.get(type(value))
    array = describe(value) if describe else None
    is_plain = array and array.device == device and array.contiguous and _fits(array, slot)
    return array if is_plain else None


_NAMES = {
    "INTEGERS": quick_types.INTEGERS,
    "REALS": quick_types.REALS,
    "SIZES": quick_types.SIZES,
    "Spanning": Spanning,
    "fits": _fits,
    "read": _read,
    "span_of": span_of,
}


def packer(slots: Sequence[Slot] | None, context: ContextState, device: int) -> Packer:
    """Return a kernel's packer. `device` is where other libraries' arrays may be."""
    if slots is None:
        return lambda *arguments: False
    steps = "\n".join(_step(i, slot) for i, slot in enumerate(slots))
    source = _TEMPLATE.format(
        arguments=", ".join(f"a{i}" for i in range(len(slots))),
        steps=textwrap.indent(steps, " " * 8),
        values=", ".join(f"v{i}" for i in range(len(slots))),
    )
    layout = "".join("Q" if _takes_arrays(it) else f"{it.code}{-it.size % 8}x" for it in slots)
    made: dict[str, Any] = {}
    exec(_compile(source), _NAMES, made)
    pack: Packer = made["make"](context, device, slots, struct.Struct("<" + layout).pack_into)
    return pack


@functools.lru_cache(maxsize=1024)
def _compile(source: str) -> CodeType:
    return compile(source, "<cudajit launch>", "exec")


def _takes_arrays(slot: Slot) -> bool:
    return slot.kind == "pointer" or (slot.kind == "untyped" and slot.size == POINTER_SIZE)


def _step(i: int, slot: Slot) -> str:
    if not _takes_arrays(slot):
        return _STEPS[slot.kind].format(i=i, size=slot.size)
    misfit = f"not fits(span, slots[{i}])"
    if slot.dtype and slot.alignment <= slot.itemsize:  # a buffer is aligned for its dtype
        misfit = f"span.dtype is not slots[{i}].dtype"
    if slot.kind == "pointer":
        return _POINTER.format(i=i, misfit=misfit, is_address=f"type(a{i}) is int", address=f"a{i}")
    is_address = f"SIZES.get(type(a{i})) == {slot.size}"
    address = f"int.from_bytes(memoryview(a{i}), 'little')"
    return _POINTER.format(i=i, misfit=misfit, is_address=is_address, address=address)
