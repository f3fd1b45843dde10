"""The full check of a launch's arguments. Every argument error is raised here."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from cudajit._launch import pointers, slots
from cudajit._launch.converters import REFUSALS, Converter, FieldError
from cudajit._launch.operands import Mapped, Operands, unwrap
from cudajit._launch.slots import Frame
from cudajit._types import records, values, views, wording
from cudajit._types.signature import POINTER_SIZE, Signature

_MOST_PARAMETER_BYTES = 4096  # what drivers that cannot describe a kernel commonly allow
_LONGEST_SIGNATURE = 200


def typed(
    signature: Signature,
    converters: Sequence[Converter],
    arguments: Sequence[Any],
    operands: Operands,
) -> Frame:
    """Convert each argument to its parameter's type."""
    if len(arguments) != len(converters):
        raise _wrong_count(_brief(signature), len(converters), len(arguments))
    pieces: list[bytes] = []
    try:
        for argument, converter in zip(arguments, converters, strict=True):
            pieces.append(converter.convert(argument, operands))
    except (*REFUSALS, FieldError) as error:
        name = signature.parameters[len(pieces)].name
        which = f"{len(pieces) + 1} ({name})" if name else len(pieces) + 1
        place = f"argument {which} of {_brief(signature)}"
        if not isinstance(error, FieldError):
            raise _located(error, place) from None
        path = f"{name or ''}{error.path}".removeprefix(".")
        raise _located(error.refusal, f"{place}: {path}") from None
    return _frame(pieces)


def untyped(
    name: str, sizes: Sequence[int] | None, arguments: Sequence[Any], operands: Operands
) -> Frame:
    """Pass each argument as it is, and check its size if the driver has told the `sizes`."""
    if sizes is not None and len(arguments) != len(sizes):
        shown = ", ".join(f"{size} bytes" for size in sizes)
        raise _wrong_count(f"{wording.brief(name)}({shown})", len(sizes), len(arguments))
    pieces: list[bytes] = []
    try:
        for position, argument in enumerate(arguments):
            piece = _as_it_is(argument, operands)
            if sizes is not None and len(piece) != sizes[position]:
                raise TypeError(
                    f"expected {sizes[position]} bytes, "
                    f"got {len(piece)} from {wording.describe(argument)}"
                )
            pieces.append(piece)
    except REFUSALS as error:
        raise _located(error, f"argument {len(pieces) + 1} of {wording.brief(name)}") from None
    # The driver reads as much as the kernel takes. If we cannot know that, let it find zeros.
    return _frame(pieces, spare=_MOST_PARAMETER_BYTES if sizes is None else 0)


def _as_it_is(argument: Any, operands: Operands) -> bytes:
    if isinstance(argument, Mapped):
        return operands.take_map(argument)
    argument, is_strided, _ = unwrap(argument)
    is_host_array = records.is_numpy(argument) and argument.ndim
    if not is_host_array and (data := records.sized_bytes(argument)) is not None:
        return data
    address = None if isinstance(argument, int) else values.as_address(argument)
    if address is None:
        array = operands.take(argument)
        if array is None:
            raise TypeError(
                f"the kernel has no signature, so {wording.describe(argument)} has no known C "
                "type; give it one, as in numpy.float32(2), ctypes.c_int(2) or "
                "ctypes.c_void_p(address)"
            )
        if not is_strided:
            pointers.check_contiguous(array)
        address = array.address
    return address.to_bytes(POINTER_SIZE, "little")


def by_position(
    name: str, signature: Signature | None, given: Sequence[Any], named: Mapping[str, Any]
) -> list[Any]:
    """Put named arguments in their places. Any that are missing are left out."""
    names = [parameter.name for parameter in signature.parameters] if signature else []
    for key in named:
        if key not in names:
            raise TypeError(f"{wording.brief(name)}() got an unexpected keyword argument {key!r}")
        if key in names[: len(given)]:
            raise TypeError(f"{wording.brief(name)}() got multiple values for argument {key!r}")
    return [*given, *(named[key] for key in names[len(given) :] if key and key in named)]


def _frame(pieces: Sequence[bytes], spare: int = 0) -> Frame:
    *starts, end = slots.offsets(map(len, pieces))
    frame = slots.new_frame(starts + [end] * spare, end + spare)
    for start, piece in zip(starts, pieces, strict=True):
        frame.storage[start : start + len(piece)] = piece
    return frame


def _brief(signature: Signature) -> str:
    """A template library's signature can fill a page, and would bury what is wrong."""
    if len(text := views.plain_spelling(str(signature))) <= _LONGEST_SIGNATURE:
        return text
    types = ", ".join(wording.brief(parameter) for parameter in signature.parameters)
    shown = types if len(types) <= _LONGEST_SIGNATURE else "..."
    return f"{wording.brief(signature.name)}({shown})"


def _wrong_count(kernel: str, expected: int, given: int) -> TypeError:
    return TypeError(f"{kernel} takes {expected} argument{'s' * (expected != 1)}, got {given}")


def _located(error: Exception, place: str) -> Exception:
    kind = next(kind for kind in REFUSALS if isinstance(error, kind))
    return kind(f"{place}: {error}")
