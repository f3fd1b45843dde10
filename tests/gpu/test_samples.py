"""Every sample of the README and the manual runs."""

import re
from importlib.util import find_spec

import pytest

from tests.docs.samples import SAMPLES, run_sample
from tests.gpu.libraries.support import require_optional_libraries


@pytest.mark.parametrize("name", SAMPLES)
def test_sample(name, tmp_path):
    for module in re.findall(r"^import (torch|cupy|jax)\b", SAMPLES[name], re.MULTILINE):
        if not find_spec(module):
            pytest.skip(f"needs {module}")
    require_optional_libraries(SAMPLES[name])
    result = run_sample(name, tmp_path)
    assert result.returncode == 0, result.stderr
