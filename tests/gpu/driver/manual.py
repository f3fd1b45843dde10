"""What docs/hardware.md says is not run."""

import re
import tomllib

from cudajit_bindings import driver as cu
from cudajit_bindings.driver._index import SYMBOL_OF

from .rerun import ROOT

TEXT = (ROOT / "docs/hardware.md").read_text()
_PINNED = tomllib.loads((ROOT / "headers/pin.toml").read_text())["release"]
APPLIES = _PINNED.startswith(f"{cu.RELEASE}.")


def not_run(title="What is not run", functions=SYMBOL_OF):
    section = TEXT.partition(f"\n## {title}\n")[2].partition("\n## ")[0]
    listed: set[str] = set()
    for count, patterns in re.findall(r"^\| [^|]+ \| (\d+) \| (.+) \|$", section, re.MULTILINE):
        names = set()
        for pattern in re.findall(r"`(cu[\w*]+)`", patterns):
            matches = {name for name in functions if re.fullmatch(pattern.replace("*", ".*"), name)}
            assert matches, f"{pattern} is no function"
            names |= matches
        assert len(names) == int(count), f"these are {len(names)} functions: {patterns}"
        assert not names & listed, f"listed twice: {names & listed}"
        listed |= names
    return listed


def unexplained(names, findings):
    """Those that the manual does not list, and that this machine could have run."""
    return sorted(filter(cu.is_available, names - not_run() - set(findings["excused"])))
