"""Typed pointers to the objects that a library keeps to itself."""

from __future__ import annotations

from typing import Any, ClassVar, Protocol, Self, TypeAlias, TypeVar

_T = TypeVar("_T")
_T_co = TypeVar("_T_co", covariant=True)


class Owner(Protocol[_T_co]):
    """An object that owns a handle, such as a `cudajit.Stream`, and is accepted in its place."""

    @property
    def handle(self) -> _T_co:
        """The handle."""


Like: TypeAlias = _T | Owner[_T] | int | None
"""A handle, an object that has one as its ``handle``, an address, or None for null.

So ``Like[CUstream]`` takes a `CUstream`, a `cudajit.Stream` or an ``int``, and
``Like[CUdeviceptr]`` a `cudajit.Buffer` or an ``int``.
"""

_ADDRESSES = 1 << 64


class Handle:
    """A reference to an object of the library. It owns nothing, and is false when null."""

    __slots__ = ("_value",)
    _value: int
    _accepts: ClassVar[tuple[str, ...]] = ()
    """The other kinds that C lets one cast to this one."""
    _protocol: ClassVar[str | None] = None
    """The method through which another package's object gives a version and an address."""
    _names: ClassVar[set[str]] = set()
    """Those of all kinds of handle, whether or not their classes have been made yet."""

    def __init_subclass__(cls) -> None:
        Handle._names.add(cls.__name__)

    def __init__(self, address: Like[Self] = 0) -> None:
        if type(address) is int and 0 <= address < _ADDRESSES:
            self._value = address
        else:
            self._value = unwrap(address, type(self), "address")

    def __int__(self) -> int:
        return self._value

    def __bool__(self) -> bool:
        return self._value != 0

    def __eq__(self, other: Any) -> bool:
        return self._value == other._value if type(other) is type(self) else NotImplemented

    def __lt__(self, other: Self) -> bool:
        return self._value < other._value if type(other) is type(self) else NotImplemented

    def __le__(self, other: Self) -> bool:
        return self._value <= other._value if type(other) is type(self) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._value)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._value,)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._value:#x})"


def unwrap(value: Any, kind: type[Handle], name: str) -> int:
    """The address in ``value``, which is given as ``name`` where a ``kind`` is expected."""
    if type(value) is kind:
        return value._value
    if type(value) is int and 0 <= value < _ADDRESSES:
        return value
    if value is None:
        return 0
    inner = getattr(value, "handle", value)
    if isinstance(inner, kind):
        return inner._value
    # Comparing names catches the wrong handles of cuda.bindings too.
    found = type(inner).__name__
    is_other_kind = found in Handle._names and found not in (kind.__name__, *kind._accepts)
    address = None if is_other_kind else as_integer(inner)
    if address is None and kind._protocol and hasattr(value, kind._protocol):
        protocol = getattr(value, kind._protocol)
        address = int((protocol() if callable(protocol) else protocol)[1])
    if address is None:
        raise TypeError(f"{name} must be a {kind.__name__}, not {type(value).__name__}")
    if not 0 <= address < _ADDRESSES:
        raise OverflowError(f"{name} must be a {kind.__name__}, and {address} is no address")
    return address


def as_integer(value: Any) -> int | None:
    """Floats, truth values and arrays of one item have an ``__int__`` too, but identify nothing."""
    kind = type(value)
    is_float = hasattr(kind, "__float__") and not hasattr(kind, "__index__")
    if is_float or kind is bool or hasattr(kind, "__len__"):
        return None
    return int(value) if hasattr(kind, "__int__") or hasattr(kind, "__index__") else None
