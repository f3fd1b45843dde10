"""Shapes of function that a user's library may have, though CUDA's have none like them."""

import shutil
import sys

import pytest

from cudajit_bindings._runtime import speedups
from tests.generator.toy import Toy

HEADER = """
toyResult toyPoll(int *first, int is_busy, int *second);
int toyCount(const wchar_t *label);
"""
SOURCE = """
toyResult toyPoll(int *first, int is_busy, int *second) { *first = 1; *second = 2; return is_busy; }
int toyCount(const wchar_t *label) { return label ? wcslen(label) : 7; }
"""
TOML = """
[[override]]
reason = "R."
functions = ["toyPoll"]
false_on = "TOY_ERROR_BUSY"
roles = { first = "out", second = "out" }
[[override]]
reason = "R."
functions = ["toyCount"]
roles.label = { role = "text", optional = true }
"""


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    """It has the accelerator if the bindings under test do."""
    folder = tmp_path_factory.mktemp("toy")
    if speedups.native:
        (place := folder / "cudajit_bindings/_runtime/speedups").mkdir(parents=True)
        shutil.copy(speedups.path(speedups.FOLDER), place)
    return Toy(folder, HEADER, TOML, pinned=True).load(SOURCE)


def test_readiness_comes_before_the_outputs(toy):
    assert type(toy.toyPoll).__name__ == ("Call" if speedups.native else "function")
    assert [toy.toyPoll(it) for it in (0, 1, 0)] == [(True, 1, 2), (False, 1, 2), (True, 1, 2)]


def test_the_hook_takes_a_function_without_a_status_for_a_success(toy):
    bindings, seen = sys.modules[toy.__name__.partition(".")[0]], []
    bindings.set_call_hook(lambda *call: seen.append(call))
    try:
        assert (toy.toyCount("été"), toy.toyCount(None)) == (3, 7)
    finally:
        bindings.set_call_hook(None)
    assert seen == [("toyCount", toy.TOY_SUCCESS)] * 2
