"""A library as its TOML file describes it: where it is, and what its header leaves unsaid."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from keyword import iskeyword
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

from generator.errors import GeneratorError

FOLDER = Path(__file__).parent / "libraries"

_T = TypeVar("_T")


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
    """Those keys of a `Loader` that the file has."""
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
    folders: tuple[str, ...] = ()
    """Where else the header may be, relative to the driver's."""
    include_first: tuple[str, ...] = ()
    """What the headers expect a program to have included."""
    defines: tuple[str, ...] = ()
    linux_only: bool = False
    left_out: tuple[str, ...] = ()
    """Patterns of the names that are known to be unbindable, and so are not reported."""
    group_prefix: str = "CUDA_"
    """What the ids of the header's groups start with, and the names of their modules do not."""
    companions: tuple[str, ...] = ()
    """Headers whose ``PFN_name_vNNNN`` typedefs date the functions."""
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
    older_symbols: tuple[str, ...] = ()
    options_page: str | None = None
    flags: tuple[str, ...] = ()
    """The enums that are bit sets, beyond those with "flag" in their names."""
    handles: tuple[str, ...] = ()
    """The names for ``void *`` that stand for objects."""
    protocols: Mapping[str, str] = field(default_factory=dict)
    """By handle: the method through which another package's object gives (version, address)."""
    plain_callbacks: tuple[str, ...] = ()
    """Patterns of the callback types that have no user data and no text among their pointers."""
    presets: Mapping[str, Mapping[str, str | int]] = field(default_factory=dict)
    """By pattern of structs: the value that each of some fields starts with."""
    default_handles: tuple[str, ...] = ()
    """The handles for which null means a default, so that a last parameter may be left out."""
    accepts: Mapping[str, list[str]] = field(default_factory=dict)
    """By handle: the other handles that C lets one cast to it."""
    field_roles: Mapping[str, str] = field(default_factory=dict)
    """By pattern of ``field`` or ``Struct.field``: what it holds, where its type does not say."""
    counted_fields: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """By pattern of structs: the field that holds the length of each array field."""
    values: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """By enum: the type of the ``void *`` value that goes with each member."""
    override: tuple[Override, ...] = ()

    @property
    def headers(self) -> tuple[str, ...]:
        return (self.header, *self.more_headers)

    @property
    def extras(self) -> tuple[str, ...]:
        return (self.extra, *self.more_extras)


def load_libraries(folder: Path = FOLDER) -> tuple[Library, ...]:
    """The driver comes first, and each library after those that it uses."""
    found = sorted(map(load_library, folder.glob("*.toml")), key=lambda it: (it.order, it.name))
    by_name = {library.name: library for library in found}
    ordered: dict[str, Library] = {}

    def place(library: Library, users: tuple[str, ...]) -> None:
        for name in library.uses:
            where = f"{folder / library.name}.toml: uses"
            if name not in by_name:
                raise GeneratorError(f"{where}: {name!r} is none of {', '.join(by_name)}")
            if name in (*users, library.name):
                raise GeneratorError(f"{where}: {name} and {library.name} use each other")
            place(by_name[name], (*users, library.name))
        ordered.setdefault(library.name, library)

    for library in found:
        place(library, ())
    return tuple(ordered.values())


def load_library(path: Path) -> Library:
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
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
    library = _build(Library, {"name": path.stem, **table}, str(path))
    _build(Loader, library.loader, f"{path}: loader")
    return replace(library, override=overrides)


def _build(kind: type[_T], table: Mapping[str, Any], where: str) -> _T:
    known = get_type_hints(kind)
    for key, value in table.items():
        if key not in known:
            raise GeneratorError(f"{where}: unknown key {key!r}. The keys are {', '.join(known)}.")
        if not _fits(value, known[key]):
            raise GeneratorError(f"{where}: {key} must be a {_in_words(known[key])}, not {value!r}")
    try:
        return kind(**{k: tuple(v) if isinstance(v, list) else v for k, v in table.items()})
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
    return hint is Any or isinstance(value, hint)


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
