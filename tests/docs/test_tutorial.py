"""Follows the tutorial word for word, and then asks a type checker about the result."""

import sys

import pytest

from tests.docs.tutorial import add_to, steps
from tests.support.checkouts import CUDA_H, ROOT, copy_checkout, put, run

PYTHON = f"""#!/bin/sh
PYTHONPATH="$PWD:$PWD/generated" exec "{sys.executable}" "$@"
"""


@pytest.fixture(scope="module")
def followed(tmp_path_factory):
    """The clone, and the output of each command."""
    clone = copy_checkout(tmp_path_factory.mktemp("my projects") / "cudajit")
    put(clone, {".venv/bin/python": PYTHON, ".venv/.has-run": "", "small/cuda.h": CUDA_H})
    (clone / ".venv/bin/python").chmod(0o755)
    outputs = []
    for path, text in steps():
        if path:
            add_to(clone / path, text)
        else:
            command, *shown = text.removeprefix("$ ").splitlines()
            # A small cuda.h and no accelerator only save time.
            said = run("sh", "-c", command, cwd=clone, HEADERS="small", CC="false", CI="")
            outputs.append((shown, said))
    return clone, outputs


def test_each_command_prints_what_the_page_shows(followed):
    _, outputs = followed
    for shown, said in outputs:
        assert [line for line in said.splitlines() if line in shown] == shown, said
    assert ["raw pointer" in said for _, said in outputs] == [False, True, False, False]


def test_each_way_of_importing_gives_one_module(followed):
    program = """if True:
        import cudajit.tally, pickle
        from cudajit.tally import tallyCreate
        from cudajit import tally
        assert tally is cudajit.tally and tally.tallyCreate is tallyCreate
        assert "tallyMean" in dir(tally) and pickle.loads(pickle.dumps(tallyCreate)) is tallyCreate
        print(tally.tallyAdd.__doc__)
    """
    assert run(".venv/bin/python", "-c", program, cwd=followed[0]).startswith("Adds n values")


def test_a_type_checker_knows_it_and_the_rest_of_cudajit(followed):
    program = """
import cudajit.tally
from cudajit import tally
reveal_type(cudajit.tally.tallyMean(tally.tallyCreate()))
reveal_type(cudajit.__version__)
tally.tallyMeen
"""
    clone = followed[0]
    options = "--config-file=", "--follow-imports=silent", "-c", program
    with pytest.raises(AssertionError) as failure:
        path = f"{clone}:{clone / 'generated'}"
        run(sys.executable, "-m", "mypy", *options, cwd=clone.parent, PYTHONPATH=path)
    mean, version, typo = str(failure.value).splitlines()[:3]
    assert mean.endswith('float"') and version.endswith('str"')
    assert 'has no attribute "tallyMeen"' in typo


def test_it_has_reference_pages(followed):
    program = f"""if True:
        import sys
        sys.path.append({str(ROOT / "docs/_ext")!r})
        from reference.bindings import pages
        for name, blocks in pages():
            print(name, *filter(None, blocks) if name.startswith("tally/") else ())
    """
    text = run(".venv/bin/python", "-c", program, cwd=followed[0])
    assert "tally/index" in text and "Generated from its own header." in text
    assert ".. py:function:: tallyMean(" in text and "Gives the mean" in text
