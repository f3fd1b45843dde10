"""Calling a prepared launch, in Python. The C in `native` does a part of this, and no more."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Sequence
from typing import Any

from cudajit._interop import ordering
from cudajit._interop.arrays import Array
from cudajit._interop.streams import CURRENT_STREAM, as_stream
from cudajit._launch import packing, quick_types
from cudajit._launch.functions import LoadedKernel
from cudajit._launch.operands import Operands, candidates
from cudajit._launch.packing import by_position
from cudajit._launch.shapes import Config
from cudajit._launch.slots import Frame
from cudajit._ownership.resources import Claim, queuing
from cudajit._ownership.streams import StreamClaim

# IndexError: another thread took the last spare frame.
_LEFT_TO_THE_FULL_CHECK = (struct.error, OverflowError, TypeError, ValueError, IndexError)


class Launcher:
    """A kernel with its shape and its stream, which is None for ``CURRENT_STREAM``."""

    __slots__ = ("_pointer", "config", "kernel", "stream")

    def __init__(self, kernel: LoadedKernel, config: Config, stream: StreamClaim | None) -> None:
        self.kernel, self.config, self.stream = kernel, config, stream
        self._pointer = stream and config.on(stream.queue.address)

    def launch(self, /, *given: Any, **named: Any) -> None:
        kernel = self.kernel
        arguments = by_position(kernel.name, kernel.signature, given, named) if named else given
        claims, spares = [kernel.claim], kernel.spare_frames
        arrays: list[Array] = []
        try:
            # The driver reads a frame without the GIL, so each call takes its own.
            frame = spares.pop() if spares else kernel.new_frame()
            is_packed = kernel.pack(frame.storage, claims, arrays, *arguments)
        except _LEFT_TO_THE_FULL_CHECK:
            is_packed = False
        if is_packed:
            self._submit(self.stream or self._current(arguments), frame, claims, arrays)
            spares.append(frame)
        else:
            self.launch_in_full(arguments)

    def launch_in_full(self, arguments: Sequence[Any]) -> None:
        """Launch with any arguments, or say what is wrong with them."""
        queuing(self.kernel.claim.call, self._check_and_submit, arguments)

    def recover(self, status: int, arguments: Sequence[Any]) -> None:
        """Raise the error of a launch that the C made, or repeat it in the right context."""
        self.kernel.raise_unless_misplaced(status)
        self.launch_in_full(arguments)

    def _check_and_submit(self, arguments: Sequence[Any]) -> None:
        kernel, leaves = self.kernel, list(candidates(arguments))
        stream = self.stream or self._current(leaves)
        for leaf in leaves:
            quick_types.learn(leaf)
        operands = Operands(kernel.context, stream.queue.address)
        # DLPack gives the stream's handle to the array's producer.
        if kernel.signature is None:
            frame = stream.call(packing.untyped, kernel.name, kernel.sizes, arguments, operands)
        else:
            known = kernel.signature, kernel.converters
            frame = stream.call(packing.typed, *known, arguments, operands)
        self._submit(stream, frame, [kernel.claim, *operands.claims], operands.arrays)

    def _current(self, arguments: Iterable[Any]) -> StreamClaim:
        self.kernel.claim.hold()
        return as_stream(CURRENT_STREAM, self.kernel.context, arguments)

    def _submit(
        self, stream: StreamClaim, frame: Frame, claims: list[Claim], arrays: list[Array]
    ) -> None:
        call = self._pointer or self.config.on(stream.queue.address), frame.pointers
        if arrays:
            ordering.submit(stream, self.kernel.launch, call, claims, arrays, self.stream is None)
        else:
            stream.submit(self.kernel.launch, call, claims)
