"""The headers of a CUDA release, fetched once from NVIDIA's wheels and kept in headers/nvidia."""

from __future__ import annotations

import functools
import os
import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib.metadata import Distribution
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

from generator.errors import GeneratorError
from generator.library import Library, Origin
from generator.toolkit import wheels
from generator.toolkit.folders import file_names
from generator.toolkit.pin import PIN_FILE, Pin
from generator.toolkit.text import read_header
from generator.unit import with_includes

CACHE = PIN_FILE.parent / "nvidia"
TOOLKIT = "cuda-toolkit"
"""NVIDIA's empty package whose version is the release and whose extras name its wheels."""

_KNOWN = "11.8.0, 12.4.1, 12.6.3, 12.8.1, 12.9.1, 13.0.2"
_ABSENT = ".absent"
"""Marks a header that the release does not have, so that it is not sought again.

It holds the extras that were tried, since a library's file may be mended to name others.
"""
_COMPILER = re.compile(r"nvidia-(cuda-nvrtc|nvjitlink)\b")
"""cuBLAS and cuFFT bring these large wheels along to run, but need no header of theirs."""
_LINUX = {"sys_platform": "linux", "platform_system": "Linux", "platform_machine": "x86_64"}


def is_release(text: str) -> bool:
    return re.fullmatch(r"[0-9]{1,4}(\.[0-9]{1,4}){0,3}", text) is not None


def specifier(release: str) -> str:
    """What to ask the index for. A release given in part means the newest that starts so."""
    if not is_release(release):
        advice = " For a folder, use HEADERS." if os.path.exists(release) else ""
        raise GeneratorError(
            f"unknown CUDA release {release!r}. Known releases include {_KNOWN}.{advice}"
        )
    return f"=={release}" if _is_whole(release) else f"=={release}.*"


def resolve(release: str) -> str:
    """The release's full number."""
    wanted = specifier(release)
    if _is_whole(release):
        return _name(release)
    try:
        return _toolkit(release)[0]
    except wheels.DownloadError:
        cached = [path.name for path in CACHE.glob("*") if is_release(path.name)]
        matching = list(Requirement(TOOLKIT + wanted).specifier.filter(cached))
        if not matching:
            raise
        newest = max(matching, key=Version)
        _note(f"The package index cannot be reached; using {newest}, which was fetched before.")
        return newest


def fetch(release: str, libraries: Sequence[Library], pin: Pin | None = None) -> dict[str, str]:
    """The text of the release's headers, checked against the pin if that is the release."""
    if pin and pin.release != release:
        pin = None
    folder = CACHE / release
    missing = _uncached(release, libraries)
    names = [name for each in libraries if each not in missing for name in file_names(each)]
    texts = with_includes(
        names, lambda n: read_header(folder / n) if (folder / n).exists() else None
    )
    if pin:
        pin.check(texts, f"in {folder}", "Delete that folder to fetch the headers again.")
    for batch in _batches(missing):
        known = pin.wheels if pin else {}
        by_library = _extract(release, batch, known, essential=libraries[0])
        fetched = {name: text for each in by_library.values() for name, text in each.items()}
        if pin:
            pin.check(fetched, "from the wheel", "Check the package index that pip or uv uses.")
        _store(folder, by_library)
        texts |= fetched
    return dict(sorted(texts.items()))


def _batches(libraries: Sequence[Library]) -> list[list[Library]]:
    """Each large download is kept before the next begins, so that a failure does not cost it."""
    batches: dict[tuple[str, ...], list[Library]] = {}
    for each in libraries:
        batches.setdefault(() if each.origin is Origin.DEFAULT else each.sources, []).append(each)
    return list(batches.values())


def build_requirements(release: str | None, libraries: Sequence[Library]) -> list[str]:
    """Wheels that spare `fetch` its downloads if they are installed first."""
    pin = Pin.load()
    release = release or pin.release
    wanted = specifier(release)
    missing = _uncached(release, libraries)
    if sys.platform not in wheels.NVIDIA_PLATFORMS:
        return []
    known = pin.wheels if release == pin.release else {}
    extras = list(dict.fromkeys(extra for each in missing for extra in each.extras))
    packages = [it for each in missing for it in _packages(release, each, known)]
    if known or not extras:
        return [*(it for extra in extras for it in known.get(extra, ())), *packages]
    names = dict.fromkeys(name for extra in extras for name in extra.split(" or "))
    return [f"{TOOLKIT}[{','.join(names)}]{wanted}", *packages]


def exact_wheels(release: str, library: Library) -> dict[str, list[str]]:
    """For the pin: the wheels that each of a library's sources stands for today."""
    found = {extra: wheels_of(release, extra) for extra in library.extras}
    for package, wanted in zip(library.packages, _packages(release, library, {}), strict=True):
        with wheels.downloaded([wanted], show=True) as (wheel, *_):
            found[package] = [f"{Requirement(wanted).name}=={wheel.version}"]
    return found


def _packages(release: str, library: Library, known: Mapping[str, list[str]]) -> list[str]:
    major = release.partition(".")[0]
    return [it for p in library.packages for it in known.get(p) or [p.replace("{major}", major)]]


def installed_release(release: str) -> str | None:
    """The full number of the installed cuda-toolkit, if it is of this release."""
    found = wheels.installed([TOOLKIT + specifier(release)])
    return _name(found[0].version) if found else None


def _uncached(release: str, libraries: Sequence[Library]) -> list[Library]:
    def is_settled(name: str, tried: str) -> bool:
        header, mark = CACHE / release / name, CACHE / release / (name + _ABSENT)
        return header.exists() or (mark.exists() and mark.read_bytes() == tried.encode())

    return [
        library
        for library in libraries
        if library.sources
        and not (library.linux_only and sys.platform == "win32")
        and not all(is_settled(name, ",".join(library.sources)) for name in file_names(library))
    ]


def wheels_of(release: str, extra: str) -> list[str]:
    """The wheels that an extra of cuda-toolkit had when the release came out.

    Of "one or another", the first that the release has counts.
    """
    for name in extra.split(" or "):
        if found := [
            # nvJitLink is given as a range, whose upper end would bring a later release's header.
            f"{requirement.name}=={bound.version.removesuffix('.*')}.*"
            for requirement in _toolkit(release)[1]
            if requirement.marker and requirement.marker.evaluate({**_LINUX, "extra": name})
            for bound in requirement.specifier
            if bound.operator in ("==", ">=", "~=")
        ]:
            return [each for each in found if not _COMPILER.match(each)] or found
    return []


@functools.cache
def _toolkit(release: str) -> tuple[str, list[Requirement]]:
    """The full number and the requirements of that release of cuda-toolkit."""

    def describe(found: list[Distribution]) -> tuple[str, list[Requirement]]:
        return _name(found[0].version), [Requirement(line) for line in found[0].requires or ()]

    wanted = [TOOLKIT + specifier(release)]
    if _is_whole(release) and (found := wheels.installed(wanted)):
        return describe(found)
    try:
        with wheels.downloaded(wanted) as found:
            return describe(found)
    except wheels.DownloadError:
        pass
    # Installers word both failures alike, so ask for any release at all to tell them apart.
    try:
        with wheels.downloaded([TOOLKIT]) as found:
            newest = _name(found[0].version)
    except wheels.DownloadError as error:
        raise _unreachable(release, error) from None
    raise GeneratorError(
        f"unknown CUDA release {release!r}. Known releases include {_KNOWN}, "
        f"and the newest on the package index is {newest}."
    )


def _extract(
    release: str, libraries: Sequence[Library], known: Mapping[str, list[str]], essential: Library
) -> dict[Library, dict[str, str]]:
    """One that cannot be fetched is left out with a note, unless it is the ``essential`` one or
    was asked for.
    """
    try:
        return _extract_together(release, libraries, known)
    except GeneratorError as error:
        if len(libraries) == 1:
            if libraries[0] is essential or libraries[0].origin is not Origin.DEFAULT:
                raise
            _note(f"Going on without {libraries[0].name}: {error}")
            return {}
    found: dict[Library, dict[str, str]] = {}
    for library in libraries:
        found |= _extract(release, [library], known, essential)
    return found


def _extract_together(
    release: str, libraries: Sequence[Library], known: Mapping[str, list[str]]
) -> dict[Library, dict[str, str]]:
    found: dict[Library, dict[str, str]] = {}
    needs: dict[Library, list[str]] = {}
    for library in libraries:
        wanted = [it for x in library.extras for it in known.get(x) or wheels_of(release, x)]
        wanted += _packages(release, library, known)
        at_hand = wheels.installed(wanted)
        with suppress(wheels.DamagedError):
            if len(at_hand) >= len(wanted):
                found[library] = wheels.headers_in(at_hand, file_names(library))
        if wanted and library.header not in found.get(library, ()):
            needs[library] = wanted
    if needs:
        names = ", ".join(library.name for library in needs)
        _note(f"Fetching the wheels with the headers of {names}, for CUDA {release}.")
        everything = sorted({it for each in needs.values() for it in each})
        try:
            with wheels.downloaded(everything, show=True) as downloads:
                found |= {each: wheels.headers_in(downloads, file_names(each)) for each in needs}
        except wheels.DownloadError as error:
            raise _unreachable(release, error) from None
    for library, wanted in needs.items():
        if library.header not in found[library]:
            cause = f"{library.file}: header: " * (library.origin is Origin.USER)
            raise GeneratorError(f"{cause}no intact {library.header} in {', '.join(wanted)}.")
    return found


def _store(folder: Path, by_library: Mapping[Library, Mapping[str, str]]) -> None:
    """A failure only costs another download, so a read-only checkout can still be built."""
    files: dict[str, str] = {}
    for library, texts in by_library.items():
        # The library's header comes last, since its presence says that what it includes is there.
        files |= reversed(list(texts.items()))
        absent = (name for name in file_names(library) if name not in texts)
        files |= {name + _ABSENT: ",".join(library.sources) for name in absent}
    partial = folder / f".{os.getpid()}.partial"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        try:
            for name, text in files.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                partial.write_bytes(text.encode())
                partial.replace(folder / name)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        _note(f"The headers could not be kept in {folder}: {error.strerror}.")


def _unreachable(release: str, cause: wheels.DownloadError) -> wheels.DownloadError:
    return wheels.DownloadError(
        f"cannot download the headers of CUDA {release}. Check the network and the package index "
        "that pip or uv uses, or work offline from an installed toolkit with HEADERS=dir "
        f"(CUDAJIT_HEADERS when installing). The installer said: {cause}"
    )


def _is_whole(release: str) -> bool:
    return release.count(".") >= 2


def _name(version: str) -> str:
    """NVIDIA publishes some releases with a fourth number, as in 13.0.3.0."""
    numbers = [*Version(version).release, 0, 0]
    return ".".join(map(str, numbers[: 4 if len(numbers) > 3 and numbers[3] else 3]))


def _note(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
