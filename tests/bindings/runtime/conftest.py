import pytest

from cudajit_bindings import driver as cu
from tests.support.gcc import shared_library


@pytest.fixture
def build(tmp_path):
    """Makes a shared library of some C, which needs no header."""

    def build(source, name="libcuda.so.1"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return str(shared_library(path, source, "-w"))

    return build


@pytest.fixture
def driver_of(build):
    """Puts some C in the driver's place."""
    yield lambda source: cu._library.use(build(source))
    cu._library.use(None)
