"""Read from a cubin what each kernel needs of the GPU."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from dataclasses import dataclass

from cudajit._types import images

# Kinds of record in the sections named .nv.info, as nvdisasm lists them.
_FRAME_SIZE, _STACK_SIZE, _REGISTERS, _MARKED_INSTRUCTIONS = 0x11, 0x12, 0x2F, 0x55
_HAS_A_LENGTH = 4  # the form of a record whose data follows it
_SPILL = 1  # the mark of an instruction that saves or restores a register
_UNBOUNDED = 0xFFFFFFFF
_STORE_TO_STACK = 0x387  # the low twelve bits of STL
_STORED_BYTES = (1, 1, 2, 2, 4, 8, 16, 16)  # by its bits 73 to 75
_RESERVED_SHARED = 1024  # from sm_90 on, a linked kernel's share of memory starts with the driver's


@dataclass(frozen=True, slots=True)
class Resources:
    """What a kernel needs, as ``-Xptxas -v`` reports it."""

    registers: int
    """For each thread."""

    spill_bytes: int | None
    """How much its instructions store on the stack for want of registers: the "spill stores".

    None if the kernel has a stack and the cubin does not tell, as those from before CUDA 12.8.
    """

    stack_bytes: int
    """Local memory for each thread, for spills, arrays and calls. Recursion takes more."""

    shared_bytes: int
    """Static shared memory for each block."""


def resources_of(cubin: bytes, symbol: str, capability: int) -> Resources:
    sections = {section.name: section for section in images.sections(cubin)}
    index = images.symbol_index(cubin, symbol)
    facts = {
        kind: int.from_bytes(data[4:8], "little")
        for kind, data in _records(sections[".nv.info"].data)
        if data[:4] == index.to_bytes(4, "little")
    }
    stack = facts.get(_STACK_SIZE, _UNBOUNDED)
    stack = facts.get(_FRAME_SIZE, 0) if stack == _UNBOUNDED else stack
    spilled = sum(_spills(sections[f".nv.info.{symbol}"].data, sections[f".text.{symbol}"].data))
    shared = section.size if (section := sections.get(f".nv.shared.{symbol}")) else 0
    if capability >= 90 and images.is_linked(cubin):
        shared = max(shared - _RESERVED_SHARED, 0)
    is_known = spilled or not stack or _marks_spills(cubin)
    return Resources(facts[_REGISTERS], spilled if is_known else None, stack, shared)


def _records(section: memoryview) -> Iterator[tuple[int, memoryview]]:
    position = 0
    while position < len(section):
        form, kind, length = struct.unpack_from("<BBH", section, position)
        position += 4
        if form == _HAS_A_LENGTH:
            yield kind, section[position : position + length]
            position += length


def _spills(info: memoryview, code: memoryview) -> Iterator[int]:
    for kind, data in _records(info):
        if kind == _MARKED_INSTRUCTIONS:
            for mark, offset in struct.iter_unpack("<II", data[: len(data) // 8 * 8]):
                instruction = int.from_bytes(code[offset : offset + 16], "little")
                if mark == _SPILL and instruction & 0xFFF == _STORE_TO_STACK:
                    yield _STORED_BYTES[instruction >> 73 & 7]


def _marks_spills(cubin: bytes) -> bool:
    """The header of an older cubin holds its release, such as 124. That of a newer one holds 1."""
    return not 100 <= int.from_bytes(cubin[20:24], "little") < 128
