"""Runs a folder's tests in one new process, watched by a plugin.

What the plugin finds is then complete, however the outer run selects or distributes its tests.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).parent
ROOT = FOLDER.parents[2]
_FINDINGS = "CUDAJIT_TEST_FINDINGS"
_near_skipped_tests: set[str] = set()


def run_with(plugin, scratch, folder=FOLDER):
    """The plugin is a module of the folder."""
    findings = scratch / "findings.json"
    environment = {name: value for name, value in os.environ.items() if "PYTEST_" not in name}
    result = subprocess.run(
        [
            *(sys.executable, "-m", "pytest", folder, "--require-gpu", "-q", "--tb=short"),
            *("-p", __name__, "-p", f"tests.gpu.{folder.name}.{plugin}", "-p", "no:cacheprovider"),
            f"--ignore={folder / 'test_census.py'}",
            f"--basetemp={scratch / 'tests'}",
            # The plugin is imported first, and must get the bindings that PYTHONPATH names.
            "--override-ini=pythonpath=",
        ],
        cwd=ROOT,
        env={**environment, _FINDINGS: str(findings)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=300,
    )
    assert result.returncode == 0, result.stdout
    return json.loads(findings.read_text())


def pytest_runtest_logreport(report):
    """A device that lacks a feature excuses the functions of that feature's file."""
    if report.skipped:
        _near_skipped_tests.update(re.findall(r"\bcu[A-Z]\w+", (ROOT / report.fspath).read_text()))


def write_findings(**findings):
    findings["excused"] = sorted(_near_skipped_tests)
    Path(os.environ[_FINDINGS]).write_text(json.dumps(findings))
