"""The benchmarks' own arithmetic and checks. Nothing here depends on how fast anything is."""

import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks import compiles
from benchmarks.results import PEERS, compare, summary
from benchmarks.timing import Contender, WrongResultError, loop, race


def test_a_race_drops_its_first_round_and_counts_every_call():
    seconds, totals = iter([100, 20, 30]), []
    contender = Contender("one", lambda _: next(seconds), lambda n: totals.append(n) is None)
    assert race([contender], calls=10, rounds=2) == {"one": [2, 3]}
    assert totals == [30]


def test_calls_without_effect_fail_the_race():
    done = []
    honest = Contender("honest", loop("add(1)", add=done.append), lambda n: len(done) == n)
    idle = Contender("idle", loop("pass"), lambda n: False)
    with pytest.raises(WrongResultError, match="idle"):
        race([honest, idle], calls=3, rounds=2)


@pytest.mark.parametrize(("at_most", "verdict"), [(1, "| NO |"), (2.5, "| yes |"), (None, "|  |")])
def test_the_fastest_peer_is_the_one_to_beat(at_most, verdict):
    samples = {
        "ours": [2e-6, 4e-6],
        "CuPy": [3e-6, 6e-6],
        "cuda.core, x": [1e-6, 2e-6],
        "C": [0, 0],
    }
    result = compare("work", samples, "ours", PEERS, at_most)
    assert result[1:4] == ("3,000 ns", "1,500 ns, cuda.core, x", "2.00 (2.00 to 2.00)")
    assert list(summary([result]))[-1].endswith(verdict)


def test_a_target_does_not_hold_for_want_of_a_rival():
    assert compare("work", {"ours": [1, 1]}, "ours", PEERS, 1).holds is None


def run_benchmarks(*arguments):
    """The process, and the first column of its summary."""
    command = [sys.executable, "-m", "benchmarks", "--rounds=2", *arguments]
    run = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    rows = [line[2:].split(" | ")[0] for line in run.stdout.splitlines() if line.startswith("| ")]
    return run, rows[1:]


def test_without_a_gpu_the_other_rows_run(monkeypatch):
    monkeypatch.setenv("CUDAJIT_DRIVER_LIBRARY", "/nowhere")
    run, rows = run_benchmarks("launch", "empty", "import", "compile")
    assert run.returncode == 0, run.stderr
    assert "the rows that need a GPU are left out" in run.stderr
    assert [row.split()[0] for row in rows] == ["`nvrtcVersion`", "import", "cold", "the", "the"]


def test_launches_that_compute_nothing_fail_the_run_but_not_the_other_rows(
    fake_builds, monkeypatch
):
    monkeypatch.setenv("CUDAJIT_DRIVER_LIBRARY", str(fake_builds[13050]))  # it runs no kernel
    run, rows = run_benchmarks("cffi", "empty")
    assert (run.returncode, rows) == (1, ["`nvrtcVersion`"])
    assert "WrongResultError" in run.stderr and "these benchmarks failed: cffi" in run.stderr


@pytest.mark.parametrize(
    ("argument", "message"),
    [("lunch", "no benchmark 'lunch'; choose from launch"), ("--rounds=1", "at least 2 rounds")],
)
def test_a_bad_argument_is_explained(argument, message):
    run, _ = run_benchmarks(argument)
    assert run.returncode == 2 and message in run.stderr


@pytest.mark.parametrize(
    ("benchmark", "rival"), [(compiles.cached, "cold"), (compiles.many, "in turn")]
)
def test_the_long_compiles_run_on_a_short_source(benchmark, rival, monkeypatch):
    monkeypatch.setattr(compiles, "CUB_SUM", "__global__ void sum(int* x) { *x = 256; }")
    monkeypatch.setattr(compiles, "_VARIANTS", 2)
    (result,) = benchmark(2).results
    assert result[2].endswith(f", {rival}")
