"""A newcomer follows a page's commands in a new environment, and runs the first program."""

import os
import re
import shutil
import sys

import pytest

from tests.support.checkouts import ROOT, copy_checkout, run

pytestmark = pytest.mark.install

FRONT_PAGE = "docs/index.md"


def blocks(page, language):
    text = (ROOT / page).read_text("utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)


def install_commands(page):
    """Those of the page's first block that installs anything."""
    block = next((each for each in blocks(page, "console") if "pip install" in each), "")
    return re.findall(r"^\$ (.*?)(?: +#.*)?$", block, re.MULTILINE)


def first_program(page):
    """A page that has none continues on the front page."""
    programs = [*blocks(page, "python"), *blocks(FRONT_PAGE, "python")]
    return next(each for each in programs if "cudajit.compile(" in each)


@pytest.fixture(scope="module")
def newcomer(tmp_path_factory):
    """Gives a clone and a shell's PATH. Pages that install in the same words share them."""
    known = {}

    def after(installs):
        if installs not in known:
            folder = tmp_path_factory.mktemp("newcomer")
            clone = copy_checkout(folder / "clone")
            shutil.copytree(ROOT / "examples", clone / "examples")
            run(sys.executable, "-m", "venv", folder / "environment")  # with Python's own pip
            path = f"{folder / 'environment/bin'}{os.pathsep}{os.environ['PATH']}"
            run("bash", "-ec", installs, cwd=clone, PATH=path)
            known[installs] = clone, path
        return known[installs]

    return after


@pytest.mark.parametrize("page", ["README.md", FRONT_PAGE, "docs/installing.md"])
def test_a_pages_commands_are_enough_for_the_first_program(page, newcomer, fake_builds, tmp_path):
    commands = install_commands(page) or install_commands("docs/installing.md")
    end = max(index for index, each in enumerate(commands, 1) if "pip install" in each)
    clone, path = newcomer("\n".join(commands[:end]))
    # The fake driver runs no kernel, so the programs' assertions on their results are turned off.
    settings = {"PATH": path, "CUDAJIT_DRIVER_LIBRARY": fake_builds[13050], "PYTHONOPTIMIZE": 1}
    settings["CUDAJIT_CACHE_DIR"] = tmp_path / "cache"
    for command in commands[end:]:
        run("bash", "-c", command, cwd=clone, **settings)
    (tmp_path / "first.py").write_text(first_program(page), "utf-8")
    calls = run("bash", "-c", "python first.py 2>&1", cwd=tmp_path, CUDAJIT_TRACE=1, **settings)
    assert "cuLaunchKernel" in calls
