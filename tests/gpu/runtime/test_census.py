"""How many of the runtime's functions this folder runs, and whether cuda.bindings agrees."""

from pathlib import Path

import pytest

from cudajit_bindings import runtime as rt
from cudajit_bindings.runtime._index import SYMBOL_OF

from ..driver import manual
from ..driver.rerun import run_with

_findings = {}


@pytest.fixture
def findings(tmp_path):
    """Found once. A fixture of the module's would run before the one that may skip."""
    if not _findings:
        _findings.update(run_with("watch", tmp_path, Path(__file__).parent))
    return _findings


def test_at_least_200_functions_succeed_and_the_manual_lists_the_others(findings):
    ran, every = set(findings["ran"]), set(SYMBOL_OF)
    print(f"{len(ran)} of {len(every)} functions ran, and these did not: {sorted(every - ran)}")
    assert len(ran) >= 200
    if manual.APPLIES:
        listed = manual.not_run("What is not run of the runtime", every)
        assert sorted(listed & ran) == []
        assert sorted(filter(rt.is_available, every - ran - listed)) == []
        assert f"{len(every - listed)} of the runtime's {len(every)} functions" in manual.TEXT


def test_the_queries_agree_with_cuda_bindings(findings):
    pytest.importorskip("cuda.bindings.runtime")
    compared = findings["compared"]
    print(f"{sum(compared.values())} calls of {len(compared)} queries were compared")
    assert findings["differences"] == []
    assert len(compared) >= 60
