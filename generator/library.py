"""A library as its TOML file describes it: where it is, and what its header leaves unsaid."""

from __future__ import annotations

import difflib
import enum
import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from keyword import iskeyword
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

from packaging.requirements import InvalidRequirement, Requirement

from generator.errors import GeneratorError

FOLDER = Path(__file__).parent / "libraries"

_T = TypeVar("_T")
_DEFINE = re.compile(r"[A-Za-z_]\w*(?:[= (].*)?")
_DTYPE = re.compile(
    r"bool|u?int(8|16|32|64)|float(16|32|64)|complex(32|64|128)|bfloat16|float8_\w+"
)


class Origin(enum.Enum):
    DEFAULT = enum.auto()
    """Always generated."""
    OPTIONAL = enum.auto()
    """One of ours that is generated on request."""
    USER = enum.auto()
    """A file that was named by its path."""


@dataclass(frozen=True)
class Override:
    """What is special about some functions. docs/overrides.md describes each key."""

    reason: str
    signatures: tuple[str, ...] = ()
    """As in the pinned release, such as ``cuDeviceGetName(char *, int, CUdevice)``."""
    older_signatures: tuple[str, ...] = ()
    functions: tuple[str, ...] = ()
    """Patterns of names, whatever the signature."""
    types: tuple[str, ...] = ()
    """If there are any, the roles go only to parameters of these types."""
    roles: Mapping[str, str | Mapping[str, Any]] = field(default_factory=dict)
    false_on: str | None = None
    succeeds_on: str | None = None
    answers: tuple[str, ...] = ()
    fails_if_negative: bool = False
    log: str | None = None
    releases: str | None = None
    pages: tuple[str, ...] = ()


@dataclass(frozen=True)
class Loader:
    """The keys of a library's ``loader``, which become those of the runtime's ``Search``."""

    variable: str
    install: str
    linux: tuple[str, ...] = ()
    windows: tuple[str, ...] = ()
    wheel: str | None = None
    pathfinder: str | None = None
    stub_probe: str | None = None
    stub_status: int = 0


@dataclass(frozen=True, eq=False)
class Library:
    name: str
    title: str
    header: str
    extra: str
    """The extra of NVIDIA's ``cuda-toolkit`` package with the header, or "one or another"."""
    loader: Mapping[str, Any]
    """Those keys of a `Loader` that the file has, or that have a default."""
    path: Path = Path()
    origin: Origin = Origin.DEFAULT
    status: str | None = None
    """The enum or the struct that its functions return."""
    status_field: str | None = None
    """The enum within such a struct."""
    order: int = 100
    uses: tuple[str, ...] = ()
    """The libraries whose types it shares."""
    more_headers: tuple[str, ...] = ()
    """Bound like ``header``. Any other file that is included only gives the types they need."""
    more_extras: tuple[str, ...] = ()
    packages: tuple[str, ...] = ()
    """Wheels with its headers that no extra names. ``{major}`` is CUDA's major release."""
    folders: tuple[str, ...] = ()
    """Where else the header may be, relative to the driver's, or to a user's file."""
    include_first: tuple[str, ...] = ()
    """What the headers expect a program to have included."""
    defines: tuple[str, ...] = ()
    linux_only: bool = False
    left_out: tuple[str, ...] = ()
    """Patterns of the skipped names that the report need not list."""
    never_bound: tuple[str, ...] = ()
    """Patterns of the functions to skip although they could be bound."""
    pointers: str | None = None
    """With "device", a pointer to numbers that nothing else settles is a device array."""
    takes_strides: bool = False
    """Whether its functions are told each array's strides, so that an array may have gaps."""
    dtypes: Mapping[str, str] = field(default_factory=dict)
    """By enumerator: the type of element that it stands for."""
    group_prefix: str = "CUDA_"
    """What the ids of the header's groups start with, and the names of their modules do not."""
    companions: tuple[str, ...] = ()
    """Headers that are only fetched. Their ``PFN_name_vNNNN`` typedefs date the functions."""
    describe_status: str | None = None
    """The function that puts a status into words."""
    hints: Mapping[str, str] = field(default_factory=dict)
    """Our own advice, by status."""
    fatal: tuple[str, ...] = ()
    """The statuses after which the context is lost."""
    out_of_memory: tuple[str, ...] = ("*OUT_OF_MEMORY",)
    too_small: str | None = None
    """The status with which a function asks for a longer array."""
    release_macro: str | None = None
    """The constant that tells which release the headers are of."""
    initializer: str | None = None
    """The function after which the library cannot be used across a fork."""
    version: str | None = None
    """The function that tells the installed release."""
    version_is_own: bool = False
    """Whether that is a number of the library's own, and not a CUDA release."""
    same_major: bool = False
    """Whether a library of another major release than the headers' must be refused."""
    exports_inline_names: str | None = None
    """A word whose presence in the header shows that its inline functions are exported too."""
    fallback_symbol: str | None = None
    """What early releases export in place of a function, with ``{}`` for its name."""
    older_symbols: tuple[str, ...] = ()
    options_page: str | None = None
    flags: tuple[str, ...] = ()
    """The enums that are bit sets, beyond those with "flag" in their names."""
    handles: tuple[str, ...] = ()
    """The names for pointers that stand for objects."""
    protocols: Mapping[str, str] = field(default_factory=dict)
    """By handle: the method through which another package's object gives (version, address)."""
    plain_callbacks: tuple[str, ...] = ()
    """Patterns of the callback types that have no user data and no text among their pointers."""
    presets: Mapping[str, Mapping[str, str | int]] = field(default_factory=dict)
    """By pattern of structs: the value that each of some fields starts with."""
    initializers: Mapping[str, str] = field(default_factory=dict)
    """By struct: the macro with the list of values that it starts with."""
    default_handles: tuple[str, ...] = ()
    """The handles for which null means a default, so that a last parameter may be left out."""
    accepts: Mapping[str, list[str]] = field(default_factory=dict)
    """By handle: the other handles that C lets one cast to it."""
    field_roles: Mapping[str, str] = field(default_factory=dict)
    """By pattern of ``field`` or ``Struct.field``: what it holds, where its type does not say."""
    counted_fields: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """By pattern of structs: the field that holds the length of each array field."""
    values: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """By enum: the type of the ``void *`` value that goes with each member, or pattern of them."""
    override: tuple[Override, ...] = ()

    @property
    def headers(self) -> tuple[str, ...]:
        return (self.header, *self.more_headers)

    @property
    def extras(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.extra, *self.more_extras)))

    @property
    def sources(self) -> tuple[str, ...]:
        """All that is downloaded for its headers."""
        return (*self.extras, *self.packages)

    @property
    def file(self) -> str:
        """Its TOML file, as messages name it."""
        is_ours = self.path.is_relative_to(FOLDER)
        return self.path.relative_to(FOLDER.parents[1]).as_posix() if is_ours else str(self.path)


def load_libraries(folder: Path = FOLDER) -> tuple[Library, ...]:
    """Those that are always generated."""
    found = sorted(map(load_library, folder.glob("*.toml")), key=lambda it: (it.order, it.name))
    return in_order(found)


def in_order(wanted: Iterable[Library], others: Iterable[Library] = ()) -> tuple[Library, ...]:
    """Each library comes after those that it uses, which may be among the ``others``."""
    found = list(wanted)
    by_name = {library.name: library for library in (*others, *found)}
    ordered: dict[str, Library] = {}

    def place(library: Library, users: tuple[str, ...]) -> None:
        for name in library.uses:
            where = f"{library.file}: uses"
            if name not in by_name:
                raise GeneratorError(f"{where}: {name!r} is none of {', '.join(by_name)}")
            if name in (*users, library.name):
                raise GeneratorError(f"{where}: {name} and {library.name} use each other")
            place(by_name[name], (*users, library.name))
        ordered.setdefault(library.name, library)

    for library in found:
        place(library, ())
    return tuple(ordered.values())


def load_library(path: Path, origin: Origin = Origin.DEFAULT) -> Library:
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise GeneratorError(f"cannot read {path}: {error.strerror}.") from None
    except UnicodeError:
        raise GeneratorError(f"{path} is not UTF-8, as TOML must be. Save it as that.") from None
    except tomllib.TOMLDecodeError as error:
        raise GeneratorError(f"{path}: {error}") from None
    if not re.fullmatch(r"[a-z]\w*", path.stem, re.ASCII | re.IGNORECASE) or iskeyword(path.stem):
        raise GeneratorError(f"{path}: a Python package cannot be called {path.stem}. Rename it.")
    written = table.pop("override", [])
    if not _fits(written, tuple[Mapping[str, Any], ...]):
        raise GeneratorError(f"{path}: each override must begin with [[override]]")
    overrides = tuple(
        _build(Override, each, f"{path}: override {number}")
        for number, each in enumerate(written, 1)
    )
    defaults = {"title": path.stem, "extra": "", "loader": {}}
    library = _build(Library, defaults | table, str(path), name=path.stem, path=path, origin=origin)
    _check(library)
    return replace(library, loader=_loader(library), override=overrides)


def _check(library: Library) -> None:
    """Refuses the values that have the right type, but cannot be right for any header."""
    path = library.path
    if library.pointers not in (None, "device"):
        raise GeneratorError(f'{path}: pointers can only be "device", not {library.pointers!r}')
    for key, dtype in library.dtypes.items():
        if not _DTYPE.fullmatch(dtype):
            raise GeneratorError(f"{path}: dtypes.{key}: {dtype!r} is no name such as float32")
    for package in library.packages:
        try:
            Requirement(package.replace("{major}", "0"))
        except InvalidRequirement:
            raise GeneratorError(f"{path}: packages: pip cannot read {package!r}") from None
    for define in library.defines:
        if not _DEFINE.fullmatch(define):
            raise GeneratorError(f"{path}: defines: write NAME or NAME=value, not {define!r}")
    for handle, method in library.protocols.items():
        if not method.isidentifier():
            raise GeneratorError(f"{path}: protocols.{handle}: {method!r} is no method's name")
    if library.fallback_symbol and "{}" not in library.fallback_symbol:
        raise GeneratorError(f"{path}: fallback_symbol needs {{}} for the function's name")
    for key in ("same_major", "version_is_own"):
        if getattr(library, key) and not library.version:
            raise GeneratorError(f"{path}: {key} needs version, the function that tells it")


def _loader(library: Library) -> dict[str, Any]:
    name, path = library.name, library.path
    loader: dict[str, Any] = {
        "variable": f"CUDAJIT_{name.upper()}_LIBRARY",
        "install": f"Install {library.title}.",
        **library.loader,
    }
    _build(Loader, loader, f"{path}: loader")
    if not loader["variable"].isidentifier():
        raise GeneratorError(f"{path}: loader.variable: {loader['variable']!r} is not a name")
    if ("stub_probe" in loader) != ("stub_status" in loader):
        raise GeneratorError(f"{path}: loader: stub_probe and stub_status need each other")
    if not loader.keys() & {"linux", "windows", "wheel", "pathfinder"}:
        loader |= {"linux": [f"lib{name}.so"], "windows": [f"{name}.dll"]}
    if library.origin is Origin.USER and "linux" in loader:
        # A relative path must not depend on where a program is later run.
        loader["linux"] = [
            os.path.abspath(path.parent / os.path.expanduser(file)) if "/" in file else file
            for file in loader["linux"]
        ]
    return loader


def _build(kind: type[_T], table: Mapping[str, Any], where: str, **others: Any) -> _T:
    known = {key: hint for key, hint in get_type_hints(kind).items() if key not in others}
    for key, value in table.items():
        if key not in known:
            close = difflib.get_close_matches(key, known, 1)
            advice = f"Did you mean {close[0]}?" if close else f"The keys are {', '.join(known)}."
            if kind is not Library and key in Library.__annotations__:
                advice = "It is a key of the library, so move it above the first [section]."
            raise GeneratorError(f"{where}: unknown key {key!r}. {advice}")
        if not _fits(value, known[key]):
            raise GeneratorError(f"{where}: {key} must be a {_in_words(known[key])}, not {value!r}")
    try:
        keys = {key: tuple(it) if isinstance(it, list) else it for key, it in table.items()}
        return kind(**keys, **others)
    except TypeError as error:
        raise GeneratorError(f"{where}: a key is missing: {str(error).split(': ')[-1]}") from None


def _fits(value: object, hint: Any) -> bool:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is UnionType:
        return any(_fits(value, each) for each in arguments)
    if origin is Mapping:
        return isinstance(value, dict) and all(_fits(v, arguments[1]) for v in value.values())
    if origin in (tuple, list):
        return isinstance(value, list) and all(_fits(each, arguments[0]) for each in value)
    return hint is Any or type(value) is hint  # isinstance would take true for a number


def _in_words(hint: Any, ending: str = "") -> str:
    """A type in TOML's terms, such as "table of lists of strings"."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is UnionType:
        return " or ".join(_in_words(each, ending) for each in arguments if each is not NoneType)
    if origin is Mapping:
        return f"table{ending} of {_in_words(arguments[1], 's')}"
    if origin in (tuple, list):
        return f"list{ending} of {_in_words(arguments[0], 's')}"
    return {str: "string", int: "number", bool: "boolean"}.get(hint, "value") + ending
