"""Checks the arguments that C takes by value. Every error names the parameter."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from .enums import Enum, Flags
from .handles import Handle, as_integer
from .handles import unwrap as handle

__all__ = ["handle"]

_LAST_ADDRESS = (1 << 64) - 1


def integer(low: int, high: int) -> Callable[[Any, str], int]:
    def check(value: Any, name: str) -> int:
        if type(value) is int and low <= value <= high:
            return value
        try:
            number = int(operator.index(value))
        except TypeError:
            raise TypeError(f"{name} must be an integer, not {type(value).__name__}") from None
        if not low <= number <= high:
            raise OverflowError(f"{name} must be from {low} to {high}, not {number}")
        return number

    return check


int8, int16, int32, int64 = (integer(-(1 << n), (1 << n) - 1) for n in (7, 15, 31, 63))
uint8, uint16, uint32, uint64 = (integer(0, (1 << n) - 1) for n in (8, 16, 32, 64))
boolean = integer(0, 1)


def real(value: Any, name: str) -> float:
    if type(value) is float:
        return value
    number = _complex(value, name)
    if number.imag:  # which NumPy would drop with only a warning
        raise TypeError(f"{name} must be a real number, not {value}")
    return number.real


def _complex(value: Any, name: str) -> complex:
    try:
        if hasattr(type(value), "imag"):
            return complex(value)
        if hasattr(type(value), "__float__"):
            return float(value)
    except OverflowError:
        raise OverflowError(f"{name} is too large for a floating-point number") from None
    except TypeError:  # as for an array
        pass
    raise TypeError(f"{name} must be a number, not {type(value).__name__}")


def enum(value: Any, kind: type[int], name: str, fits: Callable[[Any, str], int] = uint32) -> int:
    """A plain integer passes too, as a newer library may know more values than the header."""
    if type(value) is kind:
        return fits(int(value), name)
    if type(value) is not int and isinstance(value, Enum | Flags):
        raise TypeError(f"{name} must be a {kind.__name__}, not {value!r}")
    return fits(value, name)


def identifier(value: Any, name: str, fits: Callable[[Any, str], int] = uint64) -> int:
    """A number that stands for something, such as a device pointer, or an owner of one."""
    if type(value) is int:
        if fits is uint64 and 0 <= value <= _LAST_ADDRESS:
            return value
    else:
        inner = 0 if value is None and fits is uint64 else getattr(value, "handle", value)
        number = None if isinstance(inner, Handle) else as_integer(inner)
        if number is None:
            raise TypeError(f"{name} must be an integer, not {type(value).__name__}")
        value = number
    return fits(value, name)
