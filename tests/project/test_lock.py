"""requirements.lock is in step with pyproject.toml. If it is not, run `make lock`."""

import importlib.metadata
import re
import tomllib

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.conftest import ROOT

LOCK = (ROOT / "requirements.lock").read_text()
GROUPS = tomllib.loads((ROOT / "pyproject.toml").read_text())["dependency-groups"]
WANTED = [Requirement(it) for group in GROUPS.values() for it in group if isinstance(it, str)]
# Each with the comment that says what asked for it. A name may have a pin for each Python.
PINS = [
    (Requirement(line), comment)
    for line, comment in re.findall(r"^([^#\s].*)\n((?: +#.*\n)*)", LOCK, re.MULTILINE)
]


def versions_of(requirement):
    name = canonicalize_name(requirement.name)
    return [str(pin.specifier).removeprefix("==") for pin, _ in PINS if pin.name == name]


def test_it_was_made_from_the_names_in_the_groups():
    direct = {pin.name for pin, comment in PINS if "pyproject.toml" in comment}
    assert direct == {canonicalize_name(each.name) for each in WANTED}


def test_its_versions_are_those_that_the_groups_allow():
    assert not [f"{it}: {v}" for it in WANTED for v in versions_of(it) if v not in it.specifier]


def test_it_has_what_the_extras_bring():
    brought = [
        needed
        for wanted in WANTED
        for extra in wanted.extras
        for needed in map(Requirement, importlib.metadata.requires(wanted.name))
        if needed.marker and needed.marker.evaluate({"extra": extra})
    ]
    assert brought
    assert not [each.name for each in brought if not versions_of(each)]


def test_it_holds_exact_versions_and_names_no_index():
    assert all(re.fullmatch(r"==[\w.]+", str(pin.specifier)) for pin, _ in PINS)
    assert not re.search(r"/|@|^\s*-", LOCK, re.MULTILINE)
