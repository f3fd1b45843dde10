"""Chooses the bindings under test, and keeps every test away from the user's own settings."""

import gc
import os
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
BINDINGS = Path(os.environ.get("CUDAJIT_TEST_BINDINGS") or ROOT / "generated").resolve()

sys.path.insert(0, str(BINDINGS))
os.environ["PYTHONPATH"] = os.pathsep.join(
    filter(None, [str(BINDINGS), str(ROOT), os.environ.get("PYTHONPATH")])
)
os.environ.pop("CUDAJIT_TRACE", None)
os.environ.pop("CUDAJIT_DOCSTRINGS", None)

pytest_plugins = ["tests.fake.fixtures"]


def pytest_addoption(parser):
    parser.addoption(
        "--require-gpu", action="store_true", help="fail the GPU tests if there is no GPU"
    )


def pytest_collection_modifyitems(items):
    """Building the site takes minutes, so it starts first and the other workers do the rest."""
    items.sort(key=lambda item: item.path != ROOT / "tests/docs/test_site.py")


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CUDAJIT_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="module", autouse=True)
def _quick_collections():
    """Many tests call the collector, which would walk all that earlier modules have cached."""
    gc.collect()
    gc.freeze()
