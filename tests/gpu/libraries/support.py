import importlib
import re

import pytest

from cudajit_bindings import LIBRARIES, OPTIONAL, LibraryNotFoundError


def library(name):
    """Skips unless both the bindings and the machine have it."""
    if name in OPTIONAL and name not in LIBRARIES:
        pytest.skip(f"{name} was not generated: add LIBRARIES={name}")
    if name not in LIBRARIES:
        pytest.skip(f"this release has no {name}")
    package = importlib.import_module(f"cudajit_bindings.{name}")
    try:
        _ = package.lib
    except LibraryNotFoundError as error:
        pytest.skip(str(error))
    return package


def require_optional_libraries(source):
    """Skips unless those that a program imports are there."""
    for line in re.findall(r"^from cudajit import (.*)", source, re.MULTILINE):
        for name in set(OPTIONAL).intersection(re.findall(r"\w+", line)):
            library(name)
