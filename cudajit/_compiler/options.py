"""Check a compiler's options, and give each one spelling: NVRTC's long name.

The compiler has the last word: an option that the bindings do not list is passed on as it is.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from cudajit_bindings import CompileError
from cudajit_bindings.nvrtc.options import OPTIONS

_CONTROL = "[\x00-\x1f\x7f-\x9f\u2028\u2029]"
_SPELLING = r"(-[DUI])=?\s*(.*)|(-[^=\s]+)(?:\s*=|\s+|$)(.*)"
_PASSED_ON = ("--ptxas-options", "--compiler-options", "--linker-options", "--cudafe-options")
FOLDER_OPTIONS = {"--include-path": "-I", "--system-include": "-isystem"}  # and gcc's spelling
_BACKSLASH_ESCAPES = os.name != "nt"  # on Windows it separates folders


class Known(NamedTuple):
    """An option that a compiler is known to have."""

    name: str
    takes_value: bool


KNOWN = {
    spelling: Known(option.name, option.takes_value)
    for option in OPTIONS
    for spelling in filter(None, (option.name, option.short_name))
}
"""NVRTC's options, by each of their spellings."""


class OptionError(CompileError, ValueError):
    """An option, an architecture or a target that cannot be used."""

    __module__ = "cudajit"


class Option(NamedTuple):
    """An option under its long name. One that we do not know is all `name`."""

    name: str
    value: str | None = None

    def __str__(self) -> str:
        return self.name if self.value is None else f"{self.name}={self.value}"


def checked(text: object, what: str) -> str:
    """Return `text` if it is a string that C can take, and that shows as one line."""
    if not isinstance(text, str):
        raise TypeError(f"{what} must be a str, not {type(text).__name__}: {text!r}")
    if not text.isprintable() and (control := re.search(_CONTROL, text)):
        raise OptionError(f"{what} has the control character {control[0]!r}: {text!r}")
    return text


def words(options: str | Iterable[str] | None) -> list[str]:
    """Return options as checked strings. A single string is split as a shell would split it."""
    if isinstance(options, str):
        import shlex  # slow to import

        splitter = shlex.shlex(checked(options, "options"), posix=True)
        splitter.whitespace_split, splitter.commenters = True, ""
        splitter.escape = "\\" if _BACKSLASH_ESCAPES else ""
        try:
            options = list(splitter)
        except ValueError as error:
            raise OptionError(f"cannot split the options {options!r}: {error}") from None
    elif isinstance(options, dict | bytes):
        raise TypeError("options must be a list of strings, such as ['-DN=4', '--use_fast_math']")
    stripped = (checked(option, "an option").strip() for option in options or ())
    return [option for option in stripped if option]


def parse(options: str | Iterable[str] | None, table: Mapping[str, Known] = KNOWN) -> list[Option]:
    """Read options in any of the forms that NVRTC documents."""
    parsed = []
    rest = words(options)[::-1]
    while rest:
        text = rest.pop()
        match = re.fullmatch(_SPELLING, text)
        known = table.get(match[1] or match[3]) if match else None
        if not (match and known):
            parsed.append(Option(text))
            continue
        value = match[2] or match[4] or None
        if value is None and known.takes_value:
            if not rest or (rest[-1].startswith("-") and known.name not in _PASSED_ON):
                raise OptionError(f"the option {text} needs a value")
            value = rest.pop()
        parsed.append(Option(known.name, value))
    return parsed


def values(options: Iterable[Option], name: str) -> list[str]:
    """Return the values given for an option. A flag's is the empty string."""
    return [option.value or "" for option in options if option.name == name]


def seen_from(folder: str, option: Option) -> Option:
    """Return the option with its path, if it has one, taken as relative to `folder`."""
    path = os.path.join(folder, option.value or "")
    is_file = option.name == "--pre-include" and os.path.isfile(path)  # or else it is searched for
    return Option(option.name, path) if is_file or option.name in FOLDER_OPTIONS else option


def explain(log: str, release: str, options: Iterable[Option]) -> str:
    """Say what is wrong, given the log of a compile whose options NVRTC refused."""
    for name, value in options:
        takes_value = name in KNOWN and KNOWN[name].takes_value
        if not takes_value and " -" in (text := f"{name} {value or ''}".strip()):
            return f"{text!r} is several options: in a list, make each an item of its own"
    refused = re.search(r"unrecognized option (.*) found", log)
    if not refused:
        return log.strip().removeprefix("nvrtc: error: ")
    name = refused[1].partition("=")[0]
    message = f"NVRTC {release} has no option {refused[1]}"
    if name in KNOWN:
        return f"{message}: it belongs to another release"
    if re.fullmatch("-O[0-3]", name):
        return f"{message}: it always optimizes, unless --device-debug is given"
    if re.match("--?(expt-|extended-lambda|Xcompiler|ccbin|isystem)", name):
        return f"{message}: it is nvcc's, so leave it out or pass compiler='nvcc'"
    if name in ("-gencode", "--generate-code"):
        return f"{message}: give one arch=, such as arch='sm_90'"
    import difflib  # slow to import

    # Sorted so that, of two names that differ only in their dashes, the long one is kept.
    bare = {known.lstrip("-").lower(): known for known in sorted(KNOWN, key=len)}
    close = difflib.get_close_matches(name.lstrip("-").lower(), bare, 1)
    return f"{message}. Did you mean {bare[close[0]]}?" if close else message
