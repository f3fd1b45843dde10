import importlib

import pytest

from cudajit_bindings import LIBRARIES, LibraryNotFoundError


def library(name):
    """Skips unless both the bindings and the machine have it."""
    if name not in LIBRARIES:
        pytest.skip(f"this release has no {name}")
    package = importlib.import_module(f"cudajit_bindings.{name}")
    try:
        _ = package.lib
    except LibraryNotFoundError as error:
        pytest.skip(str(error))
    return package
