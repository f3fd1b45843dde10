"""Runs pip or uv, and shows which wheels it fetches, how large they are and how far it is."""

from __future__ import annotations

import re
import subprocess
import sys
from collections.abc import Mapping, Sequence

# pip names a file or an address, and uv a package.
_WHEEL = re.compile(
    r"\s*(?P<verb>Downloading|Using cached) (?:\S*/)?(?P<name>[^\s/]+?)"
    r"(?:-(?:py|cp)\d\S*\.whl)? \((?P<size>[\d.]+ ?\w+)\)"
)
_PROGRESS = re.compile(r"Progress (\d+) of (\d+)")
_FINISHED = re.compile(r"\s*Downloaded (\S+)")
_SMALL = 10**7
"""The progress of fewer bytes than this is not shown."""


def run(command: Sequence[str], environment: Mapping[str, str], *, show: bool) -> tuple[int, str]:
    """The installer's exit status, and what it said besides its progress."""
    said, display = [], _Display()
    with subprocess.Popen(
        command,
        env={**environment, "PYTHONUNBUFFERED": "1"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    ) as process:
        try:
            for line in process.stdout or ():
                if show:
                    display.follow(line)
                if not _PROGRESS.match(line):
                    said.append(line)
        except BaseException:
            process.kill()
            raise
    return process.returncode, "".join(said)


class _Display:
    """A terminal gets one line that changes. A log gets a line for each quarter."""

    def __init__(self) -> None:
        self._is_terminal = sys.stderr.isatty()
        self._shown = 0

    def follow(self, line: str) -> None:
        if (wheel := _WHEEL.match(line)) and not wheel["name"].endswith(".metadata"):
            cached = ", from the installer's cache" * (wheel["verb"] != "Downloading")
            self._write(f"  {wheel['name']}: {wheel['size']}{cached}\n")
            self._shown = 0
        elif finished := _FINISHED.match(line):
            self._write(f"  {finished[1]}: done\n")
        elif (progress := _PROGRESS.match(line)) and int(progress[2]) >= _SMALL:
            self._advance(int(progress[1]), int(progress[2]))

    def _advance(self, done: int, total: int) -> None:
        percent, step = 100 * done // total, 1 if self._is_terminal else 25
        if percent // step > self._shown // step:
            end = "\r" if self._is_terminal and done < total else "\n"
            self._write(f"    {percent:3}%  {done / 1e6:.0f} of {total / 1e6:.0f} MB{end}")
            self._shown = percent

    def _write(self, text: str) -> None:
        print(text, end="", file=sys.stderr, flush=True)
