"""Every example runs, and each checks its own result."""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.gpu.libraries.support import require_optional_libraries

EXAMPLES = sorted((Path(__file__).parents[2] / "examples").glob("*.py"))
each_example = pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)


def require_its_libraries(example):
    require_optional_libraries(example.read_text())
    for library in "torch", "jax":
        if f"import {library}" in example.read_text() and not find_spec(library):
            pytest.skip(f"needs {library}")


@each_example
def test_example(example):
    require_its_libraries(example)
    assert "assert" in example.read_text()
    result = subprocess.run([sys.executable, example], capture_output=True, text=True, timeout=300)
    assert (result.returncode, result.stderr) == (0, "")
