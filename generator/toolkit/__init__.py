"""Gets NVIDIA's headers as text: from a folder of the user's, or from the wheels of a release."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from generator.errors import GeneratorError
from generator.library import Library, Origin, load_libraries
from generator.toolkit import folders, releases
from generator.toolkit.pin import Pin


@dataclass(frozen=True)
class Headers:
    texts: dict[str, str]
    """By file name."""
    folder: Path
    """Where the driver's header is."""
    release: str | None = None
    """None for the user's own folder."""
    pinned: bool = False
    local: dict[str, dict[str, str]] = field(default_factory=dict)
    """By library: the files beside a user's TOML file, which another's may share a name with."""


def load_headers(
    release: str | None = None,
    folder: str | None = None,
    libraries: Sequence[Library] | None = None,
) -> Headers:
    """The headers in `folder`, or those of `release`, or with neither those of the pin."""
    libraries = libraries or load_libraries()
    if release and folder:
        raise GeneratorError(
            f"both a release ({release}) and a folder of headers ({folder}) were given. Choose one."
        )
    users = [each for each in libraries if each.origin is Origin.USER]
    local = {each.name: texts for each in users if (texts := folders.read_local(each))}
    libraries = [each for each in libraries if each.name not in local]
    if folder:
        include = folders.find_include(user_path(folder), libraries[0].header)
        texts = folders.read_headers(include, libraries)
        advice = "Install it there, or leave HEADERS out to have it fetched."
        _check_none_is_missing(libraries, texts, f"in {include}", advice)
        return Headers(texts, include, local=local)
    _check_none_is_missing([each for each in libraries if not each.sources], {}, "", "")
    pin = Pin.load()
    release = releases.resolve(release or pin.release)
    texts = releases.fetch(release, libraries, pin)
    _check_none_is_missing(libraries, texts, f"in CUDA {release}", "Choose another release.")
    return Headers(texts, releases.CACHE / release, release, release == pin.release, local)


def _check_none_is_missing(
    libraries: Sequence[Library], texts: Mapping[str, str], where: str, advice: str
) -> None:
    """A default library may be absent. One that was asked for may not."""
    for each in libraries:
        if each.header in texts or each.origin is Origin.DEFAULT:
            continue
        if each.origin is Origin.OPTIONAL:
            raise GeneratorError(f"{each.name} needs {each.header}, which is not {where}. {advice}")
        places = [f"in {folder}" for folder in folders.local_folders(each)] + [where] * bool(where)
        raise GeneratorError(
            f"{each.file}: header: there is no {each.header} {' or '.join(places)}. Name its "
            "folder in `folders`, or its wheel in `extra` or `packages`."
        )


def user_path(text: str) -> Path:
    """Expands a leading ~, which not every shell does after an equals sign."""
    return Path(os.path.expanduser(text))
