"""`cudajit.link`: join programs through nvJitLink."""

from __future__ import annotations

import os
import re
import struct
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

from cudajit import nvjitlink
from cudajit._compiler import device_runtime, source, targets
from cudajit._compiler.contents import Contents, Entry
from cudajit._compiler.options import OptionError, checked, words
from cudajit._compiler.program import Program, contents_of, program_of
from cudajit._compiler.signatures import demangle
from cudajit._compiler.targets import Arch
from cudajit._types import images
from cudajit_bindings import CompileError, CudaError

Input = Program | bytes | bytearray | memoryview | str | os.PathLike[str]

# The first bytes of what nvJitLink reads. Anything else is taken for PTX.
_INPUT_KINDS = {
    images.ELF_MAGIC: "CUBIN",
    b"!<arch>": "LIBRARY",
    images.FATBIN_MAGIC: "FATBIN",
    b"\xed\x43\x4e\x7f": "LTOIR",
    b"BC\xc0\xde": "LTOIR",
}


class _Piece(NamedTuple):
    """An input, as nvJitLink takes it."""

    kind: str  # the end of the name of an NVJITLINK_INPUT_ constant
    data: bytes
    name: str


def link(
    *programs: Input | Iterable[Input],
    options: str | Iterable[str] | None = None,
    arch: Arch | None = None,
    target: Literal["cubin", "ptx"] = "cubin",
    name: str = "linked",
) -> Program:
    """Link programs into one, whose kernels keep their signatures.

    Compile each with ``target="ltoir"`` to optimize across them, or else with ``-rdc=true``.

    :param programs: Programs, singly or in a list. Code from elsewhere (PTX, a cubin, a fatbin,
        LTO-IR, an object file or a static library) is given as bytes, as PTX text or as a path.
    :param options: Any of nvJitLink's options. ``-lto`` is added if an input is LTO-IR.
    :param arch: By default the latest architecture among the programs, or the current GPU's.
    :param target: ``"cubin"``, or ``"ptx"`` if every input is LTO-IR.
    :param name: The result's name in messages.
    :raises CompileError: If the link fails. Its ``log`` is the linker's.
    """
    inputs = [each for item in programs for each in _flattened(item)]
    if not inputs:
        raise ValueError("link needs at least one program")
    compiled = [contents_of(each) for each in inputs if isinstance(each, Program)]
    pieces = [_piece(each, position) for position, each in enumerate(inputs, 1)]
    kinds = {piece.kind for piece in pieces}
    if target not in ("cubin", "ptx") or (target == "ptx" and kinds != {"LTOIR"}):
        raise OptionError(f"target must be 'cubin', or 'ptx' if all is LTO-IR; not {target!r}")

    given = words(options)
    number = _architecture(arch, given, compiled)
    implied = [*(["-lto"] if "LTOIR" in kinds else []), *(["-ptx"] if target == "ptx" else [])]
    given = [option for option in given if not option.startswith("-arch=")]
    given += [option for option in implied if option not in given]
    target = "ptx" if "-ptx" in given else "cubin"
    heading = f"cannot link {checked(name, 'name')} for sm_{number}"
    _refuse_duplicates(pieces, heading)
    _refuse_other_architectures(compiled, number, heading)
    given.insert(0, f"-arch=sm_{number}")
    try:
        linked, log = _run(given, pieces, target, heading)
    except CompileError as error:
        if (library := device_runtime.needed_for(error)) is None:
            raise
        linked, log = _run(given, [*pieces, _piece(library, 0)], target, heading)
    _refuse_undefined_variables(log, heading)
    lowered_names = {text: it for each in compiled for text, it in each.lowered_names.items()}
    return program_of(
        Contents(
            name=name,
            arch=f"{'compute' if target == 'ptx' else 'sm'}_{number}",
            target=target,
            log=log,
            kernels=_kernels(linked, [entry for each in compiled for entry in each.kernels]),
            lowered_names=demangle.as_in_image(lowered_names, linked),
            image=linked,
        )
    )


def _flattened(item: Any) -> Iterable[Input]:
    is_one = isinstance(item, Program | bytes | bytearray | memoryview | str | os.PathLike)
    return item if isinstance(item, Iterable) and not is_one else [item]


def _piece(item: Input, position: int) -> _Piece:
    if isinstance(item, Program):
        data, name = item.image, f"{item.name} ({item.arch})"
    elif isinstance(item, bytes | bytearray | memoryview):
        data, name = bytes(item), f"input {position}"
    elif isinstance(item, str) and "\n" in item:
        data, name = item.encode(), f"input {position}"
    elif isinstance(item, str | os.PathLike):
        data, name = source.read(item), os.fsdecode(item)
    else:
        raise TypeError(f"link takes programs, bytes and paths, not {type(item).__name__}")
    kind = next((kind for mark, kind in _INPUT_KINDS.items() if data.startswith(mark)), "PTX")
    images.check_whole(data, name)
    if kind == "PTX" and b".version" not in data:
        raise ValueError(f"{name} is not PTX, a cubin, a fatbin, LTO-IR, an object or a library")
    if kind == "CUBIN" and not images.is_cubin(data):
        kind = "OBJECT"
    elif kind == "CUBIN" and images.is_linked(data):
        raise ValueError(f"{name} cannot be linked: compile it with -rdc=true or target='ltoir'")
    return _Piece(kind, data + b"\0" if kind == "PTX" else data, name)


def _architecture(arch: Arch | None, options: list[str], compiled: list[Contents]) -> str:
    given: list[Arch] = [it.removeprefix("-arch=") for it in options if it.startswith("-arch=")]
    numbers = {targets.parse(each)[1] for each in given + ([] if arch is None else [arch])}
    if len(numbers) > 1:
        raise OptionError(f"more than one architecture is given: {', '.join(sorted(numbers))}")
    numbers = numbers or {targets.parse(each.arch)[1] for each in compiled}
    numbers = numbers or {str(targets.current_capability())}
    # Code for sm_100 also suits sm_100f, and code for either suits sm_100a.
    return max(numbers, key=lambda it: (targets.capability_of(it), it[-1] == "a", it[-1] == "f"))


def _refuse_duplicates(pieces: list[_Piece], heading: str) -> None:
    """Given two definitions, nvJitLink prints a line and keeps one of them, or else crashes."""
    homes: dict[str, str] = {}
    for kind, data, name in pieces:
        try:
            symbols = images.strong_symbols(data) if kind in ("CUBIN", "PTX") else set()
        except (struct.error, IndexError, ValueError):
            raise ValueError(f"{name} is a damaged cubin") from None
        if twice := min(symbols & homes.keys(), default=None):
            log = f"error: {demangle.function(twice).name} is defined in {homes[twice]} and {name}"
            raise CompileError(f"{heading}:\n{log}", log=log)
        homes |= dict.fromkeys(symbols, name)


def _refuse_other_architectures(compiled: list[Contents], number: str, heading: str) -> None:
    """nvJitLink would say only "bad input"."""
    for each in compiled:
        if each.target == "cubin" and not _suits(each.arch, number):
            log = f"error: {each.name} ({each.arch}) is a cubin for another architecture"
            mend = "Compile all for the same arch=, or to LTO-IR or PTX."
            raise CompileError(f"{heading}:\n{log}\n{mend}", log=log)


def _suits(arch: str, number: str) -> bool:
    """Say whether a cubin for `arch` can be linked for the architecture with that number."""
    if arch.endswith("a"):
        return arch == f"sm_{number}"
    made_for, wanted = targets.capability_of(arch), targets.capability_of(number)
    return made_for // 10 == wanted // 10 and made_for <= wanted


def _refuse_undefined_variables(log: str, heading: str) -> None:
    """In an LTO link, nvJitLink only warns of them, and then each reads as zero."""
    if symbols := re.findall("Unresolved extern variable '(.+?)'", log):
        names = (demangle.function(symbol).name for symbol in symbols)
        errors = "\n".join(f"error: no input defines the variable {name}" for name in names)
        raise CompileError(f"{heading}:\n{errors}", log=f"{log}{errors}")


def _run(options: list[str], pieces: list[_Piece], target: str, heading: str) -> tuple[bytes, str]:
    try:
        linker = nvjitlink.nvJitLinkCreate(options)
    except CudaError as error:
        message = f"nvJitLink refused the options {' '.join(options)}: {error.status.name}"
        raise OptionError(message, error.status, error.function) from None
    try:
        for kind, data, label in pieces:
            input_type = getattr(nvjitlink, f"NVJITLINK_INPUT_{kind}")
            nvjitlink.nvJitLinkAddData(linker, input_type, data, label)
        nvjitlink.nvJitLinkComplete(linker)
        if target == "ptx":
            linked = nvjitlink.nvJitLinkGetLinkedPtx(linker)
        else:
            linked = nvjitlink.nvJitLinkGetLinkedCubin(linker)
        return linked, nvjitlink.nvJitLinkGetInfoLog(linker)
    except CudaError as error:
        log = nvjitlink.nvJitLinkGetErrorLog(linker)
        message = f"{heading}:\n{log.strip() or error}"
        raise CompileError(message, error.status, error.function, log) from None
    finally:
        nvjitlink.nvJitLinkDestroy(linker)


def _kernels(linked: bytes, known: list[Entry]) -> tuple[Entry, ...]:
    """Give each kernel of a linked image the signature that it had, if that is certain."""
    described = defaultdict(set)
    for entry in known:
        described[demangle.identity(entry.symbol)].add((entry.name, entry.signature))
    entries = []
    for symbol in images.kernel_symbols(linked):
        if device_runtime.owns(symbol):
            continue
        same = list(described[demangle.identity(symbol)])
        name, signature = same[0] if len(same) == 1 else (demangle.function(symbol).name, None)
        entries.append(Entry(symbol, name, signature))
    return tuple(sorted(entries, key=lambda entry: entry.name))
