import pytest

from tests.fake.fixtures import fake_version  # noqa: F401 (only the newest fake driver)


@pytest.fixture
def _supported_release():
    """The tests here that are marked `release` run with CUDA 11.8's bindings too."""
