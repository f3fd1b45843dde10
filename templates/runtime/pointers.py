"""Turns Python objects into the pointers that C takes, and C's text into Python's."""

from __future__ import annotations

import functools
import operator
import os
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from . import check
from .handles import Handle, as_integer
from .kinds import UINT64, Bytes
from .storage import POINTER_SIZE, VOID_POINTER, Array, Kind, Pointee, Storage, address_of, ffi
from .structs import Struct

Memory: TypeAlias = Any
"""Memory for a C pointer to point to.

One of these:

- a contiguous object with the buffer protocol, such as a NumPy array, a ``bytearray`` or ``bytes``,
  which must be writable if the library writes to it
- a `Struct`
- a `cudajit.Buffer`, or another object with an address as its ``handle``
- an address as an ``int``, a pointer of cffi's, or None for null
"""
Text: TypeAlias = str | bytes | os.PathLike[str]
"""A C string. A ``str`` is encoded as UTF-8."""
TypedPointer: TypeAlias = Any
"""A struct's field that points to items of one type, which its entry names.

Assign a sequence of the items, which is copied, or one struct, an address, or None for null. What
is assigned lives as long as the field points to it, and is what reading the field gives.
"""
KernelParameters: TypeAlias = Any
"""A list with one item for each of a kernel's parameters.

An item is a NumPy or ctypes scalar, a struct, a handle, a `cudajit.Buffer` or ``bytes``. In place
of the list, the address of such an array in C will do, or None for null.
"""


def text(value: Any, name: str, *, optional: bool = False) -> Any:
    if optional and value is None:
        return ffi.NULL
    if isinstance(value, os.PathLike):
        value = os.fsencode(value)
    elif isinstance(value, str):
        value = value.encode("utf-8", "surrogateescape")
    elif not isinstance(value, bytes):
        raise TypeError(f"{name} must be a string, not {type(value).__name__}")
    if b"\0" in value.rstrip(b"\0"):
        raise ValueError(f"{name} holds a NUL character, where C would cut it short")
    return value


def wide_text(value: Any, name: str, *, optional: bool = False) -> Any:
    if optional and value is None:
        return ffi.NULL
    return ffi.new("wchar_t[]", text(value, name).decode("utf-8", "surrogateescape"))


def read_text(pointer: Any) -> str:
    """Empty for a null pointer."""
    return str(ffi.string(pointer), "utf-8", "replace") if pointer else ""


def read_bytes(pointer: Any, size: int) -> bytes:
    return bytes(ffi.buffer(pointer, size)) if pointer else b""


def without_terminator(data: bytes) -> bytes:
    """Text has one NUL, at its end. Binary data has others too, and keeps them all."""
    return data[:-1] if data.find(b"\0") == len(data) - 1 else data


def read_array(kind: Kind, pointer: Any, length: int) -> list[Any]:
    """Copies an array that belongs to the library."""
    return list(Array.of(kind, Array.at(kind, address_of(pointer), length), "result"))


def _view(value: Any, name: str) -> memoryview | None:
    if isinstance(value, Struct):
        return value._buffer
    try:
        return memoryview(value)
    except TypeError:
        return None
    except (ValueError, BufferError) as error:  # as for an array of bfloat16 or of dates
        if hasattr(value, "handle"):
            return None
        raise ValueError(f"{name} does not offer its memory: {error}") from None


def _from_view(view: memoryview, name: str, size: int = 0, *, writable: bool = False) -> Any:
    if writable and view.readonly:
        raise TypeError(f"{name} is read-only, but the library may write to it")
    if not view.c_contiguous:
        raise ValueError(f"{name} is not contiguous. Pass a copy in C order.")
    # In the format of a record, the names of the fields stand between colons.
    if "O" in view.format and "O" in "".join(view.format.split(":")[::2]):
        raise TypeError(f"{name} holds Python objects, not data")
    _check_size(view.nbytes, size, name)
    # The view pins the buffer. An export of the view itself, which from_buffer would hold,
    # crashes Python when the collector clears both in one cycle.
    # The destructor only holds the view. It is C code, since Python code would swallow a Ctrl-C.
    holder = functools.partial(operator.is_, view)
    return ffi.gc(ffi.cast(VOID_POINTER, ffi.from_buffer(view)), holder)


def _check_size(held: int, size: int, name: str) -> None:
    if held < size:
        raise ValueError(f"{name} holds {held} bytes, but {size} are needed")


def memory(value: Any, name: str, size: int = 0, *, writable: bool = False) -> Any:
    """A buffer of at least ``size`` bytes, or an address, which cannot be checked."""
    if type(value) is int and 0 < value < 1 << 64:
        return ffi.cast(VOID_POINTER, value)
    if isinstance(value, ffi.CData):
        return value
    view = _view(value, name)
    if view is not None:
        return _from_view(view, name, size, writable=writable)
    number = 0 if value is None else as_integer(getattr(value, "handle", value))
    if number is None:
        raise TypeError(f"{name} must be a buffer or an address, not {type(value).__name__}")
    if size and not number:
        raise ValueError(f"{name} is a null pointer, but {size} bytes are needed")
    _check_size(getattr(value, "nbytes", size), size, name)
    return ffi.cast(VOID_POINTER, check.uint64(number, name))


def buffer(value: Any, name: str, size: int = 0, *, writable: bool = False) -> Any:
    """As ``memory``, where a number is likelier to be meant as the value than as its address."""
    is_temporary = hasattr(value, "__index__") and not hasattr(value, "__len__")
    if value is None or is_temporary:
        raise TypeError(
            f"{name} must be a buffer that outlives the work, such as array.array('q', [{value}]), "
            f"not {type(value).__name__}"
        )
    return memory(value, name, size, writable=writable)


def address(value: Any, name: str, *, writable: bool = False) -> Any:
    """As ``memory``, except that a NumPy integer is an address rather than eight bytes."""
    number = None if isinstance(value, ffi.CData) else as_integer(value)
    return memory(value if number is None else number, name, writable=writable)


def image(value: Any, name: str, *, sized: bool = False) -> Any:
    """Code for a loader. It is always followed by a NUL, since PTX must be."""
    if isinstance(value, str):
        value = text(value, name)
    elif not isinstance(value, bytes):
        if (view := _view(value, name)) is not None:
            value = view.tobytes()
        elif not sized:
            return memory(value, name, 1)
        else:
            raise TypeError(f"{name} must be bytes or a string, not {type(value).__name__}")
    if not value:
        raise ValueError(f"{name} is empty")
    return ffi.from_buffer(value)


class Characters(Bytes):
    """An array of ``char`` that holds a string."""

    def read(self, storage: Storage, offset: int) -> Any:
        return str(super().read(storage, offset).partition(b"\0")[0], "utf-8", "replace")

    def write(self, storage: Storage, offset: int, value: Any, name: str) -> None:
        super().write(storage, offset, text(value, name) + b"\0", name)


class Pointer(Kind):
    """A pointer in a struct or an array. It reads as what was assigned, or else as an address."""

    size = alignment = POINTER_SIZE

    def read(self, storage: Storage, offset: int) -> Any:
        pointee = storage.pointee_at(offset)
        return pointee.value if pointee else storage.pointer_at(offset)

    def peek(self, storage: Storage, offset: int) -> Any:
        pointee = storage.pointee_at(offset)
        is_short = pointee and isinstance(pointee.value, Array | str)
        return pointee.value if pointee and is_short else _Hex(storage.pointer_at(offset))

    def write(self, storage: Storage, offset: int, value: Any, name: str) -> None:
        if value is None or type(value) is int:
            UINT64.write(storage, offset, value or 0, name)
            storage.pointees.pop(offset, None)
        else:
            storage.point(offset, self.pointee(value, name))

    def pointee(self, value: Any, name: str) -> Pointee:
        raise NotImplementedError


class _Hex(int):
    def __repr__(self) -> str:
        return hex(self)


class _Untyped(Pointer):
    def __init__(self, *, writable: bool) -> None:
        self._writable = writable

    def pointee(self, value: Any, name: str) -> Pointee:
        pointer = address(value, name, writable=self._writable)
        return Pointee(address_of(pointer), value, pointer)


class _String(Pointer):
    def read(self, storage: Storage, offset: int) -> Any:
        return read_text(ffi.cast("char *", storage.pointer_at(offset)))

    def write(self, storage: Storage, offset: int, value: Any, name: str) -> None:
        pointer = ffi.from_buffer(text(value, name))
        storage.point(offset, Pointee(address_of(pointer), value, pointer))


ADDRESS, WRITABLE_ADDRESS, STRING = _Untyped(writable=False), _Untyped(writable=True), _String()


class To(Pointer):
    """Points to one struct or to a copy of a sequence. ``element`` may not be defined yet."""

    def __init__(self, element: Callable[[], Kind]) -> None:
        self._element = element

    def pointee(self, value: Any, name: str) -> Pointee:
        if isinstance(value, Struct) and value._kind is self._element():
            return Pointee(value._address, value)
        if isinstance(value, ffi.CData) or _handle_of(value) is not None:
            return ADDRESS.pointee(value, name)
        array = self._array_of(value, name)
        return Pointee(array.address, array)

    def _array_of(self, value: Any, name: str) -> Array:
        is_one = type(value) is not list and isinstance(value, Struct | Mapping)
        return Array.of(self._element(), [value] if is_one else value, name)


class Received(To):
    """A ``T **``. Set to True, it reads as the struct that the library then provides, or None."""

    def __init__(self, struct: Callable[[], Kind]) -> None:
        super().__init__(lambda: WRITABLE_ADDRESS)
        self._struct = struct

    def pointee(self, value: Any, name: str) -> Pointee:
        if value is not True:
            return super().pointee(value, name)
        cell = Array(WRITABLE_ADDRESS, 1)
        return Pointee(cell.address, True, cell)

    def read(self, storage: Storage, offset: int) -> Any:
        pointee = storage.pointee_at(offset)
        if pointee and pointee.value is True:
            return next(iter(Array.at(self._struct(), pointee.anchor[0], 1)), None)
        return super().read(storage, offset)


class Counted(To):
    """Points to an array whose length is in the field ``name``, ``distance`` bytes further on."""

    def __init__(self, element: Callable[[], Kind], name: str, distance: int, count: Kind) -> None:
        super().__init__(element)
        self._counted_by = distance, count, name

    def read(self, storage: Storage, offset: int) -> Any:
        if pointee := storage.pointee_at(offset):
            return pointee.value
        distance, count, _ = self._counted_by
        length = count.read(storage, offset + distance)
        return Array.at(self._element(), storage.pointer_at(offset), length)

    def write(self, storage: Storage, offset: int, value: Any, name: str) -> None:
        is_pointer = isinstance(value, ffi.CData) and ffi.typeof(value).kind == "pointer"
        if type(value) is int or is_pointer:
            super().write(storage, offset, value, name)
            return
        array = self._array_of(value, name)
        distance, count, count_name = self._counted_by
        length = array.length
        # Of arrays that share a count, the longest sets it, and the call then refuses the others.
        if storage.pointees:
            lengths = storage.lengths_counted_at(offset + distance) | {offset: length}
            length = max(lengths.values())
        count.write(storage, offset + distance, length, count_name)
        storage.point(offset, Pointee(array.address, array, None, self._counted_by))


def _handle_of(value: Any) -> Any:
    """What an owner holds, or else None. A struct with a field named ``handle`` is no owner."""
    inner = getattr(value, "handle", None)
    if inner is None or isinstance(value, Struct) or hasattr(value, "_fields_"):  # as in ctypes
        return None
    return inner


def _kernel_parameter(value: Any, name: str) -> Any:
    inner = 0 if value is None else _handle_of(value)
    if isinstance(value, Handle) or inner is not None:
        return ffi.new("uint64_t *", int(value if inner is None else inner))
    if (view := _view(value, name)) is not None:
        return _from_view(view, name, 1)
    raise TypeError(
        f"{name} is a {type(value).__name__}, whose size in C is not known. Pass a NumPy or ctypes "
        "scalar, bytes or a struct, or use cudajit.compile, which knows the kernel's types."
    )


class _KernelParameters(Pointer):
    def pointee(self, value: Any, name: str) -> Pointee:
        if value is None or isinstance(value, int | ffi.CData):
            return ADDRESS.pointee(value, name)
        if not isinstance(value, list | tuple):
            raise TypeError(f"{name} must be a list or a tuple, not {type(value).__name__}")
        items = [_kernel_parameter(item, f"{name}[{index}]") for index, item in enumerate(value)]
        # With the null, a parameter too few is an error of the driver's, not a wild pointer.
        pointers = ffi.new("void *[]", [*items, ffi.NULL])
        return Pointee(address_of(pointers), tuple(value), (pointers, items))


class _LaunchExtra(Pointer):
    _END, _BUFFER_POINTER, _BUFFER_SIZE = (ffi.cast(VOID_POINTER, key) for key in range(3))

    def pointee(self, value: Any, name: str) -> Pointee:
        if (view := _view(value, name)) is None:
            return ADDRESS.pointee(value, name)
        data, size = _from_view(view, name), ffi.new("size_t *", view.nbytes)
        keys = ffi.new("void *[]", [self._BUFFER_POINTER, data, self._BUFFER_SIZE, size, self._END])
        return Pointee(address_of(keys), value, (keys, data, size))


KERNEL_PARAMETERS, LAUNCH_EXTRA = _KernelParameters(), _LaunchExtra()


def to(pointee: Pointee) -> Any:
    """The caller holds ``pointee`` for as long as the pointer is used."""
    return ffi.cast(VOID_POINTER, pointee.address)
