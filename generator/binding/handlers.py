"""What each role adds to a wrapper. The order is that in which they add it."""

from __future__ import annotations

from collections.abc import Callable

from generator.binding import device, inputs, outputs
from generator.binding.draft import Draft
from generator.model import Parameter
from generator.roles import Role

HANDLERS: dict[str, Callable[[Draft, Parameter, Role], None]] = {
    "value": inputs.value,
    "fixed": inputs.fixed,
    "text": inputs.text,
    "in": inputs.in_,
    "inout": inputs.inout,
    "array": inputs.array,
    "image": inputs.image,
    "memory": inputs.memory,
    "address": inputs.address,
    "device": device.array,
    "scalar": device.scalar,
    "scalar_out": device.scalar,
    "attribute_in": inputs.attribute_in,
    "options": inputs.options,
    "kernel_parameters": inputs.kernel_parameters,
    "launch_extra": inputs.launch_extra,
    "callback": inputs.callback,
    "capacity": inputs.capacity,
    "raw": inputs.raw,
    # Outputs come last, as inputs tell their sizes.
    "out": outputs.out,
    "array_out": outputs.array_out,
    "text_out": outputs.text_out,
    "bytes_out": outputs.bytes_out,
    "borrowed": outputs.borrowed,
    "attribute_out": outputs.attribute_out,
    "attributes_out": outputs.attributes_out,
}
