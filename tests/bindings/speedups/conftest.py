import shutil

import pytest

from tests.bindings.speedups.recorder import Recorder, build, subjects


@pytest.fixture(scope="session")
def recorder_build(tmp_path_factory):
    return build(tmp_path_factory.mktemp("recorder") / "recorder.so")


@pytest.fixture
def recorder(recorder_build, tmp_path):
    """The loader gives each copy of the file its own variables."""
    yield Recorder(shutil.copy(recorder_build, tmp_path))
    for package in {each.package for each in subjects().values()}:
        package._library.use(None)
