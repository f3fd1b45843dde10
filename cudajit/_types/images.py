"""Read what a cubin or PTX defines, and how long an image says that it is."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator

_ELF_MAGIC = b"\x7fELF"
_ELF_HEADER = struct.Struct("<40xQ10xHH")  # where the section headers are, their size and count
_SECTION = struct.Struct("<4xI16xQQI")  # type, offset, size, linked section
_SYMBOL = struct.Struct("<IBBH16x")  # name, info, other, section
_SYMBOL_TABLE = _FUNCTION = 2
_GLOBAL = 1
_ENTRY_POINT = 0x10  # NVIDIA's mark, in `other`, of a function that can be launched
_COMMON = 0xFFF2  # the section of variables that may be defined many times

_PTX_ENTRY = re.compile(rb"^[ \t]*(?:\.(?:visible|weak)\s+)?\.entry\s+([\w$]+)", re.MULTILINE)
# A function with a body, which a declaration lacks, or a variable.
_PTX_VISIBLE = (
    rb"(?m)^[ \t]*\.visible\s+(?:\.(?:func|entry)\s*(?:\([^)]*\)\s*)?([\w$]+)[^;{]*\{"
    rb"|\.(?:global|const)\s[^;=\[]*?([\w$]+)\s*[;=\[])"
)


def kernel_symbols(image: bytes) -> list[str]:
    """Return the symbols of the kernels that an image from NVRTC or nvJitLink defines."""
    if not image.startswith(_ELF_MAGIC):
        return sorted({symbol.decode() for symbol in _PTX_ENTRY.findall(image)})
    return sorted({name for name, _, is_kernel in _elf_definitions(image) if is_kernel})


def strong_symbols(image: bytes) -> set[str]:
    """Return the symbols that no other input of the same link may define."""
    if not image.startswith(_ELF_MAGIC):
        return {b"".join(names).decode() for names in re.findall(_PTX_VISIBLE, image)}
    return {name for name, is_global, _ in _elf_definitions(image) if is_global}


def _elf_definitions(image: bytes) -> Iterator[tuple[str, bool, bool]]:
    """Yield each symbol's name, whether it is global, and whether it is a kernel."""
    start, size, count = _ELF_HEADER.unpack_from(image)
    if not count:  # too many for the header: the first section holds the count
        count = _SECTION.unpack_from(image, start)[2]
    sections = [_SECTION.unpack_from(image, start + index * size) for index in range(count)]
    for kind, offset, length, link in sections:
        if kind != _SYMBOL_TABLE:
            continue
        strings = sections[link][1]
        for name, info, other, section in _SYMBOL.iter_unpack(image[offset : offset + length]):
            if section not in (0, _COMMON):
                text = image[strings + name : image.index(b"\0", strings + name)].decode()
                is_kernel = info & 0xF == _FUNCTION and other & _ENTRY_POINT != 0
                yield text, info >> 4 == _GLOBAL, is_kernel


def check_whole(image: bytes, name: str) -> None:
    """Refuse a cubin or a fatbin that is shorter than it says: loaders read past its end."""
    header, size = image[:64].ljust(64, b"\0"), 0
    if image.startswith(_ELF_MAGIC):
        programs, sections = struct.unpack_from("<QQ", header, 32)
        sizes = struct.unpack_from("<HHHH", header, 54)
        size = max(64, programs + sizes[0] * sizes[1], sections + sizes[2] * sizes[3])
    elif image.startswith(b"\x50\xed\x55\xba"):
        size = max(16, sum(struct.unpack_from("<HQ", header, 6)))
    if size > len(image):
        raise ValueError(f"{name} is cut short: {len(image)} of {size} bytes")
