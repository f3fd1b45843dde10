"""What a ``stream=`` argument means."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from typing import Any, Protocol, TypeAlias

from cudajit._interop import cupy, jax, pytorch
from cudajit._interop.arrays import ForeignStream
from cudajit._ownership import registry, streams
from cudajit._ownership.contexts import ContextState
from cudajit._ownership.resources import Claimant, claim_of
from cudajit._ownership.streams import Lender, StreamClaim
from cudajit_bindings import Handle
from cudajit_bindings import driver as cu


class SupportsCudaStream(Protocol):
    """A stream of cudajit's or of another library's, such as PyTorch's or CuPy's."""

    def __cuda_stream__(self) -> tuple[int, int]: ...


class CurrentStream:
    """At each call, the current stream of the arrays' library, or with none, the default stream."""

    def __reduce__(self) -> str:
        return "CURRENT_STREAM"

    def __repr__(self) -> str:
        return "cudajit.CURRENT_STREAM"


CURRENT_STREAM = CurrentStream()
CURRENT_STREAM.__module__ = "cudajit"  # pickles hold this name, so it is the public one

StreamLike: TypeAlias = "SupportsCudaStream | CurrentStream | cu.CUstream | int | None"
"""A stream of any library, or None for the default stream.

A `Stream`, PyTorch's or CuPy's stream, any other object with ``__cuda_stream__``, a `CUstream`, an
address, or `CURRENT_STREAM`.
"""


def as_stream(
    source: object, context: ContextState | None = None, operands: Iterable[object] = ()
) -> StreamClaim:
    """Return a claim on the open stream that an argument means. The caller must not close it.

    `context`, or else the current one, says whose default stream is meant, and `operands` whose
    current stream.
    """
    if isinstance(source, Claimant) and type(claim := claim_of(source)) is StreamClaim:
        claim.hold()
        return claim
    if source is None:
        return streams.default_stream(context or registry.current())
    if source is CURRENT_STREAM:
        return _current_stream(context or registry.current(), operands)
    return _borrow(source, _describe(source), context)


def _borrow(source: object, described: ForeignStream, context: ContextState | None) -> StreamClaim:
    address, device, is_owned, is_lasting = described
    if device is not None and device != (context := context or registry.current()).device:
        context = registry.primary(device)
    owner = None if isinstance(source, int | Handle) else source
    lender = Lender(owner, lambda: is_owned or _is_open(owner, address))
    stream = streams.borrow(address, context, lender, is_owned=is_owned)
    if is_lasting and not stream.queue.is_transient:
        stream.queue.context.lasting_streams[address] = stream
    return stream


def _current_stream(context: ContextState, operands: Iterable[object]) -> StreamClaim:
    votes: dict[str, StreamClaim] = {}
    for operand in operands:
        if pytorch.is_tensor(operand):
            if "PyTorch" not in votes:
                votes["PyTorch"] = as_stream(pytorch.current_stream(context.device), context)
        elif cupy.is_array(operand):
            if "CuPy" not in votes:
                votes["CuPy"] = as_stream(cupy.current_stream(context.device), context)
        elif address := _stream_in_interface(operand):
            votes[f"a {type(operand).__name__}"] = as_stream(address, context)
    if len({vote.queue.address for vote in votes.values()}) > 1:
        choices = ", ".join(f"{who} on {it.queue.address:#x}" for who, it in votes.items())
        raise ValueError(
            f"CURRENT_STREAM is ambiguous, since the arrays are on different streams: {choices}; "
            "name one stream, and the others are ordered with it"
        )
    return next(iter(votes.values()), None) or streams.default_stream(context)


def _stream_in_interface(operand: object) -> int | None:
    # JAX's interface waits for the array, and a Buffer's names no stream of another library.
    if isinstance(operand, Claimant) or jax.is_array(operand):
        return None
    interface = getattr(operand, "__cuda_array_interface__", None)
    return interface.get("stream") if isinstance(interface, dict) else None


def _describe(source: Any) -> ForeignStream:
    if type(source) is not int and (
        known := pytorch.describe_stream(source) or cupy.describe_stream(source)
    ):
        return known
    protocol = getattr(source, "__cuda_stream__", None)
    if protocol is not None:
        version, address = protocol() if callable(protocol) else protocol  # once an attribute
        if version != 0:
            raise TypeError(f"{source!r} speaks version {version} of __cuda_stream__, not 0")
        return ForeignStream(operator.index(address))
    # Other bindings name their handle class as we do, and make it convert to an int.
    if type(source) is int or type(source).__name__ in ("CUstream", "cudaStream_t"):
        if not 0 <= int(source) < 1 << 64:
            raise ValueError(f"{source} is not the address of a stream")
        return ForeignStream(int(source))
    kind = f"{type(source).__module__}.{type(source).__qualname__}".removeprefix("builtins.")
    raise TypeError(
        "expected a Stream, an object with __cuda_stream__, a CUstream, an address or None, "
        f"not {kind}"
    )


def _is_open(owner: object, address: int) -> bool:
    """Say whether another library's stream is still open; some can be closed while we hold them."""
    try:
        return owner is None or _describe(owner).address == address
    except Exception:
        return False
