"""What the pinned release's real headers give."""

import codecs
import re
import sys

import pytest

from generator import commands, pipeline
from generator.diff import compare, describe, release_of
from generator.toolkit import load_headers
from generator.write import write
from tests.support.checkouts import put, run, snapshot


@pytest.fixture(scope="module")
def texts():
    return load_headers().texts


@pytest.fixture(scope="module")
def files(texts):
    return pipeline.generate(texts, pinned=True).files


def test_the_committed_listing_is_current(files):
    current = commands.listings_in(files)
    listed = commands.written_listings(commands.GENERATED)
    # Generating for another release replaces the listing in the working tree.
    if release_of(listed) != release_of(current):
        listed = commands.committed_listings()
    changes = "\n".join(describe(compare(listed, current))[:40])
    is_current = listed == current
    assert is_current, f"Run `make generate` and commit generated/api.\n{changes}"


def with_tabs(text):
    return re.sub(r"^( {8})+", lambda match: "\t" * (len(match[0]) // 8), text, flags=re.MULTILINE)


def test_another_process_makes_identical_bytes_from_a_windows_copy(texts, files, tmp_path):
    copies = {
        f"include/{name}": codecs.BOM_UTF8 + with_tabs(text).replace("\n", "\r\n").encode()
        for name, text in texts.items()
        if not name.startswith("crt/")  # PyTorch installs none of these, and ours must do as well.
    }
    toolkit = put(tmp_path / "CUDA Toolkit é", copies)
    options = (f"--headers={toolkit}", f"--dest={tmp_path / 'second'}")
    run(sys.executable, "-m", "generator", "generate", *options, PYTHONHASHSEED=1, LC_ALL="C")
    write(files, tmp_path / "first")
    first, second = snapshot(tmp_path / "first"), snapshot(tmp_path / "second")
    assert first.keys() == second.keys()
    assert [name for name in first if first[name] != second[name]] == []
