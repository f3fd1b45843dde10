"""From the texts of headers to the texts of the bindings: parse, bind, render."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from generator.binding import Bound, bind
from generator.binding.dating import Dates, release_name
from generator.errors import GeneratorError
from generator.library import Library, Origin, load_libraries
from generator.misfits import misfits
from generator.model import Header
from generator.parse import parse_library
from generator.preprocess import whole_code
from generator.prose import without_prose
from generator.render import render_library, render_package
from generator.report import Report
from generator.selection import optional_names
from generator.stale import stale_entries
from generator.unit import Unit


@dataclass(frozen=True)
class Output:
    files: dict[str, str]
    """By path below a DEST."""
    report: Report
    libraries: dict[str, Bound]


def generate(
    texts: Mapping[str, str],
    *,
    pinned: bool = False,
    libraries: Sequence[Library] | None = None,
    local: Mapping[str, Mapping[str, str]] | None = None,
    prose: bool = True,
) -> Output:
    """``texts`` is by file name, and ``local`` adds to them for some libraries, by name.

    Every override must match if the texts are the ``pinned`` ones, and always in a user's file.
    A library that fails is left out and reported, unless it is the first or was asked for.
    Without ``prose``, the files hold none of the headers' own words.
    """
    local = local or {}
    libraries = load_libraries() if libraries is None else libraries
    bound: dict[str, Bound] = {}
    files: dict[str, str] = {}
    failures: dict[str, str] = {}
    absent = tuple(it for it in libraries if it.header not in texts and it.name not in local)
    for library in (each for each in libraries if each not in absent):
        try:
            new = _bind(library, texts, local, bound, failures)
            release = None if library.name in local else _release([*bound.values(), new])
            files |= render_library(new if prose else without_prose(new), release)
            bound[library.name] = new
        except GeneratorError as error:
            if library is libraries[0]:
                raise
            if library.origin is not Origin.DEFAULT:
                cause = str(error).removeprefix(f"{library.file}: ")
                raise GeneratorError(f"{library.file}: {cause}") from None
            failures[library.name] = str(error)
    checked = (each for each in bound.values() if pinned or each.library.origin is Origin.USER)
    if mistakes := [line for each in checked for line in _mistakes(each)]:
        raise GeneratorError("\n  ".join(["these do not fit the headers:", *mistakes]))
    report = Report(tuple(bound.values()), absent, failures, pinned)
    return Output(render_package(list(bound), optional_names()) | files, report, bound)


def _bind(
    library: Library,
    texts: Mapping[str, str],
    local: Mapping[str, Mapping[str, str]],
    bound: Mapping[str, Bound],
    failures: Mapping[str, str],
) -> Bound:
    if missing := [name for name in library.uses if name not in bound]:
        why = f": {failures[missing[0]]}" if missing[0] in failures else "."
        raise GeneratorError(f"it uses the types of {missing[0]}, which was not generated{why}")
    used = {it.library.name: it for name in library.uses for it in (*bound[name].used, bound[name])}
    for name in (*used, library.name):
        texts = {**texts, **local.get(name, {})}
    unit = Unit(texts, [name for name in library.headers if name in texts])
    header = parse_library(unit, library, [each.header for each in used.values()])
    _check_is_whole(library, header)
    dates = Dates(whole_code(name, texts.get(name, "")) for name in library.companions)
    return bind(library, header, unit, dates, tuple(used.values()))


def _mistakes(bound: Bound) -> list[str]:
    return [f"{bound.library.file}: {each}" for each in (*stale_entries(bound), *misfits(bound))]


def _check_is_whole(library: Library, header: Header) -> None:
    types = {each.name for each in (*header.types, *header.borrowed)}
    if header.functions and (library.status is None or library.status in types):
        return
    lacks = f"header: {header.name} declares no function"
    if header.functions:
        lacks = f"status: {header.name} declares no {library.status}"
    if header.unread:
        raise GeneratorError(
            f"{lacks} that can be bound. It includes {', '.join(header.unread)}, "
            "which could not be found."
        )
    raise GeneratorError(f"{lacks}, so it is not the header of {library.title}.")


def _release(libraries: Sequence[Bound]) -> str | None:
    for bound in libraries:
        for constant in bound.header.constants:
            if constant.name == bound.library.release_macro and isinstance(constant.value, int):
                return release_name(constant.value)
    return None
