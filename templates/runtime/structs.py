"""Structs and unions as classes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar, dataclass_transform

from .storage import VOID_POINTER, Array, Kind, Storage, as_list, ffi


class Field:
    __slots__ = ("kind", "name", "offset")
    name: str

    def __init__(self, offset: int, kind: Kind) -> None:
        self.offset, self.kind = offset, kind

    def __get__(self, struct: Struct | None, owner: type | None = None) -> Any:
        if struct is None:
            return self
        return self.kind.read(struct._storage, struct._offset + self.offset)

    def __set__(self, struct: Struct, value: Any) -> None:
        self.kind.write(struct._storage, struct._offset + self.offset, value, self.name)


def field(offset: int, kind: Kind) -> Any:
    """Hides the descriptor from type checkers, which then see the annotation beside it."""
    return Field(offset, kind)


class _Zeros:
    def __repr__(self) -> str:
        return "..."


class _Signature:
    """Shows the fields in ``help()``, without importing ``inspect`` until then."""

    def __get__(self, struct: object, owner: type[Struct]) -> object:
        from inspect import Parameter, Signature

        return Signature(
            [
                Parameter(
                    name,
                    Parameter.KEYWORD_ONLY,
                    default=_Zeros(),
                    annotation=annotation.removeprefix("_pointers."),
                )
                for name, annotation in owner.__annotations__.items()
                if name in owner._fields
            ]
        )


@dataclass_transform(kw_only_default=True)
class Struct:
    """A C struct or union. Fields that the constructor is not given are zero, or preset.

    A field that is itself a struct or an array is a view: changing it changes this struct.
    Whatever is assigned to a pointer field lives as long as the field points to it.
    """

    if not TYPE_CHECKING:  # or mypy would refuse to assign to a field, which is not a slot
        __slots__ = ("__weakref__", "_offset", "_storage")
    __signature__ = _Signature()
    _size: ClassVar[int]
    _alignment: ClassVar[int]
    _fields: ClassVar[dict[str, Field]] = {}
    _presets: ClassVar[tuple[tuple[str, float], ...]] = ()
    """What some fields start with, such as the struct's version."""
    _kind: ClassVar[Kind]
    _storage: Storage
    _offset: int

    def __init_subclass__(cls, size: int | None = None, alignment: int = 1) -> None:
        fields = {name: each for name, each in vars(cls).items() if isinstance(each, Field)}
        # Not in __set_name__, from which Python 3.11 would raise a Ctrl-C as a RuntimeError.
        for name, each in fields.items():
            each.name = f"{cls.__name__}.{name}"
        if size is not None:
            cls._size, cls._alignment, cls._fields = size, alignment, fields
            cls._kind = _Inline(cls)

    def __init__(self, /, **fields: Any) -> None:
        self._storage, self._offset = Storage.allocate(self._size, self._alignment), 0
        for name, value in self._presets:
            self._fields[name].__set__(self, value)
        for name, value in fields.items():
            if name not in self._fields:
                raise TypeError(
                    f"{type(self).__name__} has no field {name!r}. "
                    f"Its fields are {', '.join(self._fields)}."
                )
            self._fields[name].__set__(self, value)

    @classmethod
    def from_bytes(cls, data: bytes | bytearray | memoryview) -> Self:
        """The reverse of ``bytes(struct)``."""
        given = bytes(memoryview(data))
        if len(given) != cls._size:
            raise ValueError(f"a {cls.__name__} is {cls._size} bytes, not {len(given)}")
        struct = cls()
        struct._buffer[:] = given
        return struct

    @property
    def _address(self) -> int:
        return self._storage.address + self._offset

    @property
    def _buffer(self) -> memoryview:
        return self._storage.data[self._offset : self._offset + self._size]

    @property
    def _pointer(self) -> Any:
        if self._storage.pointees:
            self._storage.check_counts()
        return ffi.cast(VOID_POINTER, self._storage.address + self._offset)

    def __bytes__(self) -> bytes:
        return bytes(self._buffer)

    def __eq__(self, other: object) -> bool:
        return bytes(self) == bytes(other) if isinstance(other, type(self)) else NotImplemented

    def __copy__(self) -> Self:
        copy = type(self)()
        copy._storage.copy_from(0, self._storage, self._offset, self._size)
        return copy

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return _deep_copy(self, memo)

    def __reduce__(self) -> tuple[Any, ...]:
        if any(p.address for p in self._storage.pointees_in(self._offset, self._size).values()):
            raise TypeError(f"cannot pickle a {type(self).__name__} that points to other objects")
        return self.from_bytes, (bytes(self),)

    def __repr__(self) -> str:
        """The fields that are not zero."""
        data = self._buffer
        shown = [
            f"{name}={each.kind.peek(self._storage, self._offset + each.offset)!r}"
            for name, each in self._fields.items()
            if any(data[each.offset : each.offset + each.kind.size])
        ]
        return f"{type(self).__name__}({', '.join(shown)})"


# Not by name: that would call compile(), whose first call in a process takes a millisecond.
_S = TypeVar("_S", bound=Struct)


class _Inline(Kind):
    """A struct inside another, or in an array."""

    def __init__(self, struct: type[Struct]) -> None:
        self.size, self.alignment, self._struct = struct._size, struct._alignment, struct

    def read(self, storage: Storage, offset: int) -> Any:
        view = object.__new__(self._struct)
        view._storage, view._offset = storage, offset
        return view

    def write(self, storage: Storage, offset: int, value: Any, name: str) -> None:
        # Inner structs often have no name in C, so a mapping of their fields will do.
        struct = self._struct(**value) if isinstance(value, Mapping) else value
        _require(struct, self._struct, name)
        storage.copy_from(offset, struct._storage, struct._offset, self.size)


def _deep_copy(original: Struct | Array, memo: dict[int, Any]) -> Any:
    """Follows typed pointers. What a ``void *`` or a handle refers to stays shared."""
    if id(original) not in memo:
        twin = original.copy() if isinstance(original, Array) else original.__copy__()
        memo[id(original)] = twin
        for offset, pointee in twin._storage.pointees_in(0, len(twin._storage.data)).items():
            if pointee.anchor is None and isinstance(pointee.value, Struct | Array):
                target = _deep_copy(pointee.value, memo)
                address = target.address if isinstance(target, Array) else target._address
                twin._storage.point(offset, pointee._replace(address=address, value=target))
    return memo[id(original)]


def _require(value: Any, kind: type[Struct], name: str) -> None:
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be a {kind.__name__}, not {type(value).__name__}")


def pointer(value: Any, kind: type[Struct], name: str, *, optional: bool = False) -> Any:
    if optional and value is None:
        return ffi.NULL
    _require(value, kind, name)
    return value._pointer


def returned(kind: type[_S], library_ffi: Any, value: Any) -> _S:
    """A copy of a struct that a function has returned by value."""
    return kind.from_bytes(library_ffi.buffer(library_ffi.addressof(value)))


def write_back(array: Array, structs: Any) -> None:
    """Shows the caller what the library wrote into the copies of their structs."""
    for struct, copy in zip(as_list(structs, "structs"), array, strict=False):
        if isinstance(struct, Struct):
            struct._buffer[:] = copy._buffer
