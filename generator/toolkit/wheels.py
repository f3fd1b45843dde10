"""Downloads wheels with pip or uv, so that the user's index, proxy and cache all apply."""

from __future__ import annotations

import base64
import hashlib
import importlib.util
import os
import shutil
import sys
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from importlib.metadata import Distribution, distributions
from pathlib import Path

from packaging.requirements import Requirement

from generator.errors import GeneratorError
from generator.toolkit import progress
from generator.toolkit.text import decode
from generator.unit import with_includes

NVIDIA_PLATFORMS = ("linux", "win32")
"""Elsewhere the headers are taken from the wheels for Linux."""


class DownloadError(GeneratorError):
    """The installer failed. The message is its own last word."""


class DamagedError(GeneratorError):
    """A file is not as its wheel's record has it."""


@contextmanager
def downloaded(
    requirements: Collection[str], *, show: bool = False
) -> Iterator[list[Distribution]]:
    """These wheels, without their dependencies, in a temporary folder. ``show`` shows progress."""
    with tempfile.TemporaryDirectory(prefix="cudajit-") as folder:
        command = [*_installer(folder), "--no-deps", "--only-binary=:all:", *requirements]
        # pip's default of five retries would keep an offline user waiting.
        environment = {"PIP_RETRIES": "2", **os.environ, "PIP_REQUIRE_VIRTUALENV": "0"}
        environment["UV_NO_WRAP"] = "1"  # or its last line is only the end of its complaint
        status, complaint = progress.run(command, environment, show=show)
        if status:
            if "No space left on device" in complaint:
                raise GeneratorError(f"no space left on the disk while downloading to {folder}.")
            raise DownloadError(_last_word(complaint) or f"exit status {status}")
        # uv unpacks into the folder; pip leaves the archives, which can be read in place.
        yield list(distributions(path=[folder, *map(str, Path(folder).glob("*.whl"))]))


def installed(requirements: Iterable[str]) -> list[Distribution]:
    """Those of these wheels that this environment has already."""
    return [
        distribution
        for requirement in map(Requirement, requirements)
        for distribution in distributions(name=requirement.name)
        if distribution.version in requirement.specifier
    ]


def headers_in(wheels: Iterable[Distribution], names: Iterable[str]) -> dict[str, str]:
    """Those of these files that the wheels have, and what they include, by their names in C."""
    files = {
        "/".join(file.parts[file.parts.index("include") + 1 :]): file
        for wheel in wheels
        for file in wheel.files or ()
        if "include" in file.parts
    }

    def read(name: str) -> str | None:
        if (file := files.get(name)) is None or not file.hash:
            return None
        try:
            data = file.read_binary()
        except OSError:
            data = b""
        # Installed wheels for CUDA 11 and 12 overwrite each other's files.
        digest = base64.urlsafe_b64encode(hashlib.new(file.hash.mode, data).digest())
        if digest.decode().rstrip("=") != file.hash.value:
            raise DamagedError(f"no intact {name} in its wheel.")
        return decode(data, name)

    return with_includes(names, read)


def _installer(folder: str) -> list[str]:
    """uv if $UV names it, as it does in all that uv starts, or if there is no pip."""
    native = sys.platform in NVIDIA_PLATFORMS
    has_pip = importlib.util.find_spec("pip") is not None
    uv = shutil.which(os.environ.get("UV") or "uv")
    if uv and (os.environ.get("UV") or not has_pip):
        platform = [] if native else ["--python-platform=x86_64-manylinux_2_34"]
        return [uv, "pip", "install", "--python", sys.executable, "--target", folder, *platform]
    if not has_pip:
        raise GeneratorError("fetching the headers takes pip or uv, and neither is installed.")
    tags = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in range(17, 35))]
    platform = [] if native else [f"--platform={tag}_x86_64" for tag in tags]
    # Before 24.1, pip refuses this kind of progress. It still tells each wheel's size.
    is_recent = installed(["pip>=24.1"])
    bar = ["--progress-bar=raw"] if is_recent else []
    options = ["--no-input", *bar, "--dest", folder, *platform]
    return [sys.executable, "-m", "pip", "download", *options]


def _last_word(complaint: str) -> str:
    lines = [line.strip() for line in complaint.splitlines()]
    lines = [line for line in lines if line and not line.startswith("[notice]")]
    # When pip cannot connect, the cause is in a warning and its error is that nothing matched.
    retries = [line.partition("broken by ")[2] for line in lines if "broken by " in line]
    return (retries or lines or [""])[-1].removeprefix("ERROR: ")
