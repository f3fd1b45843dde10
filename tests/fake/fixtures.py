"""Fixtures that put a fresh fake driver under the bindings."""

import gc
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from tests.fake import FakeDriver, build


@pytest.fixture(scope="session")
def fake_builds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fake")
    return {version: build(folder / f"{version}.so", version) for version in (12000, 13050)}


@pytest.fixture
def fake_version():
    """Parametrize or override this with 12000 for a driver with only CUDA 12.0's symbols."""
    return 13050


@pytest.fixture
def fake(fake_builds, fake_version, tmp_path):
    """A driver that nothing has used. The test fails if it leaves a fault behind."""
    from cudajit_bindings import driver as cu

    _forget_contexts()
    # The loader gives each file its own variables.
    driver = FakeDriver(shutil.copy(fake_builds[fake_version], tmp_path / "libcuda.so.1"))
    cu._library.use(driver.path)
    try:
        yield driver
        driver.stop_failing()
        with driver.lazy():
            gc.collect()
    finally:
        _forget_contexts()
        cu._library.use(None)
    assert driver.take_fault() is None


def _forget_contexts():
    from cudajit._ownership import registry, resources, streams

    registry.abandon_all("its test is over", refuse=False)
    tables = registry._states, registry._lasting, registry._primary_devices, streams.known
    for table in *tables, *resources.postponed.values():
        table.clear()


@pytest.fixture
def run_on_fake(fake_builds, fake_version):
    """Run a script in a new process, where `fake` is the driver that the bindings will find."""
    path = str(fake_builds[fake_version])
    prelude = f"from tests.fake import PTX, FakeDriver; fake = FakeDriver({path!r})\n"

    def run(script, **environment):
        return subprocess.run(
            [sys.executable, "-c", prelude + textwrap.dedent(script)],
            env={**os.environ, "CUDAJIT_DRIVER_LIBRARY": path, **environment},
            cwd=Path(__file__).parents[2],
            capture_output=True,
            text=True,
            timeout=300,
        )

    return run
