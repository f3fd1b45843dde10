"""Read what a cubin or PTX defines, and how long an image says that it is."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

ELF_MAGIC = b"\x7fELF"
FATBIN_MAGIC = b"\x50\xed\x55\xba"
_ELF_HEADER = struct.Struct("<40xQ10xHHH")  # section headers: where, size, count, that of names
_SECTION = struct.Struct("<II16xQQI")  # name, type, offset, size, linked section
_SYMBOL = struct.Struct("<IBBH16x")  # name, info, other, section
_SYMBOL_TABLE = _FUNCTION = _EXECUTABLE = 2
_ELF_TYPE, _ELF_MACHINE = 16, 18  # offsets in the header
_CUDA = 190  # a cubin's machine
_ELSEWHERE = 0xFFFF  # in the header, for a section's index that is too large for it
_GLOBAL = 1  # a symbol's binding, unlike local and weak
_ENTRY_POINT = 0x10  # NVIDIA's mark, in `other`, of a function that can be launched
_COMMON = 0xFFF2  # the section of variables that may be defined many times

_PTX_ENTRY = re.compile(rb"^[ \t]*(?:\.(?:visible|weak)\s+)?\.entry\s+([\w$]+)", re.MULTILINE)
# A function with a body, which a declaration lacks, or a variable.
_PTX_VISIBLE = (
    rb"(?m)^[ \t]*\.visible\s+(?:\.(?:func|entry)\s*(?:\([^)]*\)\s*)?([\w$]+)[^;{]*\{"
    rb"|\.(?:global|const)\s[^;=\[]*?([\w$]+)\s*[;=\[])"
)
_MANGLED = r"(?<![\w$])(?:_Z|__nv_static_)[\w$]+"


class Section(NamedTuple):
    name: str
    kind: int
    offset: int
    size: int
    link: int  # the section that holds its strings
    data: memoryview


def kernel_symbols(image: bytes) -> list[str]:
    """Return the symbols of the kernels that a cubin or PTX defines."""
    if not image.startswith(ELF_MAGIC):
        return sorted({symbol.decode() for symbol in _PTX_ENTRY.findall(image)})
    return sorted({name for name, _, is_kernel in _elf_definitions(image) if is_kernel})


def strong_symbols(image: bytes) -> set[str]:
    """Return the symbols that no other input of the same link may define."""
    if not image.startswith(ELF_MAGIC):
        return {b"".join(names).decode() for names in re.findall(_PTX_VISIBLE, image)}
    return {name for name, is_global, _ in _elf_definitions(image) if is_global}


def mangled_symbols(image: bytes) -> set[str]:
    """Return the symbols in a cubin or PTX whose names the compiler has made."""
    if image.startswith(ELF_MAGIC):
        return {name for name, *_ in _symbols(image) if re.match(_MANGLED, name)}
    words = re.findall(_MANGLED, image.decode(errors="replace"))
    # PTX names a parameter after its function.
    return {word for word in words if not re.search("_param_[0-9]+$", word)}


def sections(cubin: bytes) -> list[Section]:
    start, size, count, names = _ELF_HEADER.unpack_from(cubin)
    _, _, _, large_count, large_names = _SECTION.unpack_from(cubin, start)
    # Numbers that are too large for the header are in the first section's.
    count, names = count or large_count, large_names if names == _ELSEWHERE else names
    rows = [_SECTION.unpack_from(cubin, start + index * size) for index in range(count)]
    whole, strings = memoryview(cubin), rows[names][2]
    return [
        Section(_string(cubin, strings + name), kind, at, length, link, whole[at : at + length])
        for name, kind, at, length, link in rows
    ]


def symbol_index(cubin: bytes, symbol: str) -> int:
    return next(index for index, (name, *_) in enumerate(_symbols(cubin)) if name == symbol)


def is_cubin(elf: bytes) -> bool:
    """Say whether an ELF file is for a GPU, unlike an object file of the host."""
    return elf[_ELF_MACHINE] == _CUDA


def is_linked(cubin: bytes) -> bool:
    """Say whether a cubin is finished, unlike one from ``-rdc=true``."""
    return cubin[_ELF_TYPE] == _EXECUTABLE


def _elf_definitions(image: bytes) -> Iterator[tuple[str, bool, bool]]:
    """Yield each symbol's name, whether it is global, and whether it is a kernel."""
    for name, info, other, section in _symbols(image):
        if section not in (0, _COMMON):
            yield name, info >> 4 == _GLOBAL, info & 0xF == _FUNCTION and other & _ENTRY_POINT != 0


def _symbols(cubin: bytes) -> Iterator[tuple[str, int, int, int]]:
    found = sections(cubin)
    for table in (section for section in found if section.kind == _SYMBOL_TABLE):
        for name, info, other, section in _SYMBOL.iter_unpack(table.data):
            yield _string(cubin, found[table.link].offset + name), info, other, section


def _string(image: bytes, start: int) -> str:
    return image[start : image.index(b"\0", start)].decode()


def check_whole(image: bytes, name: str) -> None:
    """Refuse a cubin or a fatbin that is shorter than it says: loaders read past its end."""
    header, size = image[:64].ljust(64, b"\0"), 0
    if image.startswith(ELF_MAGIC):
        # Two tables end it: that of the segments and that of the sections, in either order.
        first, second = struct.unpack_from("<QQ", header, 32)
        first_row, first_count, second_row, second_count = struct.unpack_from("<HHHH", header, 54)
        size = max(64, first + first_row * first_count, second + second_row * second_count)
    elif image.startswith(FATBIN_MAGIC):
        size = max(16, sum(struct.unpack_from("<HQ", header, 6)))
    if size > len(image):
        raise ValueError(f"{name} is cut short: {len(image)} of {size} bytes")
