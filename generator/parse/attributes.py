"""Rewrites gcc's attributes, which pycparser cannot read, as plain C that means the same.

What concerns a whole struct becomes a first member with a reserved name, which `types` takes out.
"""

from __future__ import annotations

import re

from generator.scope import Unbindable

ALIGNED, PACKED, PACK = "__cudajit_aligned", "__cudajit_packed", "__cudajit_pack"

ATTRIBUTE = re.compile(
    r"\b(?:__attribute__|__declspec)\s*\((?:[^()]|\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\))*\)"
)
_CHANGES_LAYOUT = re.compile(r"packed|align|vector_size|mode")
_ALIGNED = re.compile(r"\b_*aligned_*\b\s*(\((?:[^()]|\([^()]*\))*\))?")
_PACKED = re.compile(r"\b_*packed_*\b")
_OPENING = re.compile(r"\b(?:struct|union)\b\s*\w*\s*\{")
_WIDEST = "(16)"
"""What ``aligned`` means without a number."""


def without_attributes(text: str, pack: int | None = None) -> str:
    """``pack`` is the limit of the ``#pragma pack`` that is in force."""
    # Blanking keeps every offset and every line where it was.
    plain = ATTRIBUTE.sub(lambda found: re.sub(r"[^\n]", " ", found[0]), text)
    insertions = [
        _insertion(plain, found)
        for found in ATTRIBUTE.finditer(text)
        if _CHANGES_LAYOUT.search(re.sub(r'"[^"]*"', "", found[0]))
    ]
    if pack:
        insertions += [(body.end(), f"char {PACK}[{pack}];") for body in _OPENING.finditer(plain)]
    for offset, code in sorted(insertions, reverse=True):
        plain = plain[:offset] + code + plain[offset:]
    return plain


def _insertion(plain: str, attribute: re.Match[str]) -> tuple[int, str]:
    aligned, is_packed = _ALIGNED.search(attribute[0]), _PACKED.search(attribute[0])
    alignas = f" _Alignas{' '.join((aligned[1] or _WIDEST).split())} " if aligned else ""
    if not _CHANGES_LAYOUT.search(_PACKED.sub("", _ALIGNED.sub("", attribute[0]))):
        if (body := _body_of_record(plain, attribute.start())) is not None:
            members = [f"{alignas}char {ALIGNED};" if aligned else ""]
            members += [f"char {PACKED};" if is_packed else ""]
            return body, "".join(members)
        if not is_packed and (field := _start_of_field(plain, attribute.start())) is not None:
            return field, alignas
    raise Unbindable(f"{attribute[0]} changes its layout in a way that cannot be followed")


def _body_of_record(plain: str, offset: int) -> int | None:
    """Where the members start, if the attribute follows ``struct`` or the closing brace."""
    before = plain[:offset].rstrip()
    if keyword := re.search(r"\b(?:struct|union)$", before):
        opening = _OPENING.match(plain, keyword.start())
        return opening.end() if opening else None
    if before.endswith("}"):
        depth = 0
        for index in reversed(range(len(before))):
            depth += (before[index] == "}") - (before[index] == "{")
            if not depth:
                bodies = {opening.end() for opening in _OPENING.finditer(plain)}
                return index + 1 if index + 1 in bodies else None
    return None


def _start_of_field(plain: str, offset: int) -> int | None:
    """Where the member's declaration starts, if it declares one name and no type."""
    if plain.count("{", 0, offset) <= plain.count("}", 0, offset):
        return None
    start = max(plain.rfind(mark, 0, offset) for mark in "{;") + 1
    return None if re.search(r"[,{}]", plain[start : plain.find(";", offset)]) else start
