"""What can be checked of the README, the manual and the examples without a GPU."""

import inspect
import re
import subprocess
import sys

import pytest

from cudajit import driver
from tests.docs.samples import ROOT, SAMPLES, run_sample

NEEDS_MORE = re.compile(r"cannot (find|load) the CUDA driver|No module named|was not generated")


@pytest.fixture(autouse=True)
def _no_driver(monkeypatch):
    monkeypatch.setenv("CUDAJIT_DRIVER_LIBRARY", "/absent/libcuda.so.1")


@pytest.mark.parametrize("name", SAMPLES)
def test_a_pages_samples_run_until_they_need_a_gpu(name, tmp_path):
    """tests/gpu/test_samples.py runs each to its end."""
    result = run_sample(name, tmp_path)
    assert result.returncode == 0 or NEEDS_MORE.search(result.stderr), result.stderr


def test_the_readmes_first_example_is_the_saxpy_example():
    _, _, example = (ROOT / "examples/saxpy.py").read_text().partition("\n\n")
    assert SAMPLES["README.md"].startswith(example)


def test_the_readme_shows_the_parameters_that_the_generator_leaves():
    calls = re.findall(r" = (cu\w+)\((.*)\)` \|$", (ROOT / "README.md").read_text(), re.MULTILINE)
    assert len(calls) == 3
    for name, shown in calls:
        assert ", ".join(inspect.signature(getattr(driver, name)).parameters) == shown


def test_the_readme_links_every_page_and_no_other():
    linked = re.findall(r"\]\(docs/([\w.]+)\)", (ROOT / "README.md").read_text())
    assert {*linked, "index.md"} == {page.name for page in ROOT.glob("docs/*.md")}


def test_the_raw_example_shows_its_ptx_and_says_why_it_stops():
    command = [sys.executable, ROOT / "examples/raw_saxpy.py"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert ".entry saxpy(" in output
    assert "there is no GPU to run it on: cannot load the CUDA driver" in output
