"""What a program holds, and the format in which pickles and the cache store it."""

from __future__ import annotations

import json
import zlib
from typing import Any, NamedTuple

from cudajit._compiler.targets import Target
from cudajit._types.signature import CType, Field, Parameter, Signature

# Raise this for any change that an older reader would misread, and go on reading the old formats.
# Format 2 adds the PTX.
FORMAT = 2
_MAGIC = b"cudajit program "
_FIRST_LINES = [b"%b%d" % (_MAGIC, number) for number in range(1, FORMAT + 1)]


class Entry(NamedTuple):
    """A kernel in an image."""

    symbol: str
    name: str
    signature: Signature | None


class Contents(NamedTuple):
    name: str
    arch: str
    target: Target
    log: str
    kernels: tuple[Entry, ...]
    lowered_names: dict[str, str]  # the symbol of each expression in `kernels=`
    image: bytes
    ptx: bytes = b""  # what a cubin was assembled from, if that is known


def encode(contents: Contents) -> bytes:
    """Return a line with the format's number, a line of JSON, the image and the PTX."""
    facts = {
        "name": contents.name,
        "arch": contents.arch,
        "target": contents.target,
        "log": contents.log,
        "kernels": [_encode_entry(entry) for entry in contents.kernels],
        "lowered_names": contents.lowered_names,
        "image_size": len(contents.image),
        "ptx_size": len(contents.ptx),
    }
    code = contents.image + contents.ptx
    facts["checksum"] = _checksum(facts, code)
    return b"%b%d\n%b\n%b" % (_MAGIC, FORMAT, json.dumps(facts).encode(), code)


def decode(data: bytes) -> Contents:
    """Undo `encode`. Raises ValueError for a later format and for damaged data."""
    first_line, _, rest = data.partition(b"\n")
    version = first_line.removeprefix(_MAGIC)
    if version.isdigit() and int(version) > FORMAT:
        raise ValueError(
            f"this program is stored in format {int(version)}, and this cudajit reads formats up "
            f"to {FORMAT}: upgrade cudajit, or compile the program again"
        )
    line, _, code = rest.partition(b"\n")
    try:
        facts = json.loads(line)
        image_size, ptx_size = facts["image_size"], 0 if version == b"1" else facts["ptx_size"]
        if first_line not in _FIRST_LINES or len(code) != image_size + ptx_size:
            raise ValueError("its format or its size is wrong")
        has_checksum = "checksum" in facts or version != b"1"  # the first programs had none
        if has_checksum and facts.pop("checksum") != _checksum(facts, code):
            raise ValueError("its checksum is wrong")
        return Contents(
            name=facts["name"],
            arch=facts["arch"],
            target=facts["target"],
            log=facts["log"],
            kernels=tuple(map(_decode_entry, facts["kernels"])),
            lowered_names=facts["lowered_names"],
            image=code[:image_size],
            ptx=code[image_size:],
        )
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"this stored program is damaged: {error}") from error


def _checksum(facts: dict[str, Any], code: bytes) -> int:
    return zlib.crc32(code, zlib.crc32(json.dumps(facts).encode()))


def _encode_entry(entry: Entry) -> dict[str, Any]:
    parameters = entry.signature and [
        {"name": parameter.name, "type": _encode_type(parameter.type)}
        for parameter in entry.signature.parameters
    ]
    return {"symbol": entry.symbol, "name": entry.name, "parameters": parameters}


def _decode_entry(facts: dict[str, Any]) -> Entry:
    if facts["parameters"] is None:
        return Entry(facts["symbol"], facts["name"], None)
    parameters = (
        Parameter(_decode_type(each["type"]), each["name"]) for each in facts["parameters"]
    )
    return Entry(facts["symbol"], facts["name"], Signature(facts["name"], tuple(parameters)))


_TYPE_FIELDS = ("spelling", "kind", "size", "alignment", "dtype", "count", "const")


def _encode_type(ctype: CType) -> dict[str, Any]:
    facts = {field: getattr(ctype, field) for field in _TYPE_FIELDS}
    facts["element"] = ctype.element and _encode_type(ctype.element)
    if ctype.fields is not None:
        facts["fields"] = [
            [it.name, it.offset, _encode_type(it.type), it.bits, it.bit_offset]
            for it in ctype.fields
        ]
    return facts


def _decode_type(facts: dict[str, Any]) -> CType:
    element, fields = facts["element"] and _decode_type(facts["element"]), None
    if "fields" in facts:  # never in format 1
        fields = tuple(
            Field(name, offset, _decode_type(inner), *bits)
            for name, offset, inner, *bits in facts["fields"]
        )
    return CType(**{field: facts[field] for field in _TYPE_FIELDS}, element=element, fields=fields)
