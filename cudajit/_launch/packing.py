"""The full check of a launch's arguments. Every argument error is raised here."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from cudajit._interop import consume
from cudajit._interop.arrays import Array
from cudajit._launch import pointers, slots
from cudajit._launch.slots import Frame, Slot
from cudajit._memory.spans import Spanning, span_of
from cudajit._ownership.contexts import ContextState
from cudajit._ownership.resources import Claim
from cudajit._types import values
from cudajit._types.signature import POINTER_SIZE, Signature
from cudajit_bindings import ClosedError

_REFUSALS = (TypeError, ValueError, OverflowError, BufferError, ClosedError)
_MOST_PARAMETER_BYTES = 4096  # what drivers that cannot describe a kernel commonly allow


class FullCheck:
    """Turns the arguments of one launch into a frame, and gathers the arrays among them."""

    def __init__(self, context: ContextState, stream: int) -> None:
        self._context, self._stream = context, stream
        self.claims: list[Claim] = []
        self.arrays: list[Array] = []  # those of other libraries

    def typed(
        self, signature: Signature, described: Sequence[Slot], arguments: Sequence[Any]
    ) -> Frame:
        """Convert each argument to its parameter's type."""
        if len(arguments) != len(described):
            raise _wrong_count(str(signature), len(described), len(arguments))
        pieces: list[bytes] = []
        try:
            for argument, slot in zip(arguments, described, strict=True):
                pieces.append(self._convert(argument, slot))
        except _REFUSALS as error:
            name = signature.parameters[len(pieces)].name
            which = f"{len(pieces) + 1} ({name})" if name else len(pieces) + 1
            raise _located(error, f"argument {which} of {signature}") from None
        return _frame(pieces)

    def untyped(self, name: str, sizes: Sequence[int] | None, arguments: Sequence[Any]) -> Frame:
        """Pass each argument as it is, and check its size if the driver has told the `sizes`."""
        if sizes is not None and len(arguments) != len(sizes):
            shown = ", ".join(f"{size} bytes" for size in sizes)
            raise _wrong_count(f"{name}({shown})", len(sizes), len(arguments))
        pieces: list[bytes] = []
        try:
            for position, argument in enumerate(arguments):
                piece = self._as_it_is(argument)
                if sizes is not None and len(piece) != sizes[position]:
                    raise TypeError(
                        f"expected {sizes[position]} bytes, "
                        f"got {len(piece)} from {values.describe(argument)}"
                    )
                pieces.append(piece)
        except _REFUSALS as error:
            raise _located(error, f"argument {len(pieces) + 1} of {name}") from None
        # The driver reads as much as the kernel takes. If we cannot know that, let it find zeros.
        return _frame(pieces, spare=_MOST_PARAMETER_BYTES if sizes is None else 0)

    def _convert(self, argument: Any, slot: Slot) -> bytes:
        if slot.kind != "pointer":
            return values.encode(argument, slot.ctype)
        address = values.as_address(argument)
        if address is None:
            array = self._array(argument)
            if array is None:
                raise pointers.not_an_array(argument)
            pointers.check_elements(array, slot)
            address = array.address
        return address.to_bytes(POINTER_SIZE, "little")

    def _as_it_is(self, argument: Any) -> bytes:
        is_host_array = values.is_numpy(argument) and argument.ndim
        if not is_host_array and (data := values.sized_bytes(argument)) is not None:
            return data
        address = None if isinstance(argument, int) else values.as_address(argument)
        if address is None:
            array = self._array(argument)
            if array is None:
                raise TypeError(
                    f"the kernel has no signature, so {values.describe(argument)} has no known C "
                    "type; give it one, as in numpy.float32(2), ctypes.c_int(2) or "
                    "ctypes.c_void_p(address)"
                )
            address = array.address
        return address.to_bytes(POINTER_SIZE, "little")

    def _array(self, argument: Any) -> Array | None:
        array: Array | None
        if isinstance(argument, Spanning):
            span = span_of(argument)
            array = pointers.from_span(span)
            self.claims.append(span.claim)
        elif array := consume.describe(argument, self._stream):
            self.arrays.append(array)
        if array:
            pointers.check_reach(array, self._context)
        return array


def by_position(
    name: str, signature: Signature | None, given: Sequence[Any], named: Mapping[str, Any]
) -> list[Any]:
    """Put named arguments in their places. Any that are missing are left out."""
    names = [parameter.name for parameter in signature.parameters] if signature else []
    for key in named:
        if key not in names:
            raise TypeError(f"{name}() got an unexpected keyword argument {key!r}")
        if key in names[: len(given)]:
            raise TypeError(f"{name}() got multiple values for argument {key!r}")
    return [*given, *(named[key] for key in names[len(given) :] if key and key in named)]


def _frame(pieces: Sequence[bytes], spare: int = 0) -> Frame:
    *starts, end = slots.offsets(map(len, pieces))
    frame = slots.new_frame(starts + [end] * spare, end + spare)
    for start, piece in zip(starts, pieces, strict=True):
        frame.storage[start : start + len(piece)] = piece
    return frame


def _wrong_count(kernel: str, expected: int, given: int) -> TypeError:
    return TypeError(f"{kernel} takes {expected} argument{'s' * (expected != 1)}, got {given}")


def _located(error: Exception, place: str) -> Exception:
    kind = next(kind for kind in _REFUSALS if isinstance(error, kind))
    return kind(f"{place}: {error}")
