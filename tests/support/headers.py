"""NVIDIA's real headers, fetched on first use."""

import functools
import gc
import os

from generator.pipeline import generate
from generator.selection import select
from generator.toolkit import load_headers


@functools.cache
def real_libraries():
    """The default ones, and the further ones that the run is testing."""
    return select(os.environ.get("CUDAJIT_LIBRARIES"))


@functools.cache
def _load(release):
    if release:
        return load_headers(release)
    choice = os.environ.get("CUDAJIT_CUDA"), os.environ.get("CUDAJIT_HEADERS")
    return load_headers(*choice, real_libraries())


def real_headers(release=None):
    """{file name: text} for a release; by default, for the one that the run is testing."""
    loaded = _load(release)
    return loaded.texts | {
        name: it for texts in loaded.local.values() for name, it in texts.items()
    }


@functools.cache
def real_output():
    """What the generator makes of the headers that the run is testing."""
    gc.disable()  # Nearly all that it makes is kept, so collecting meanwhile is wasted time.
    try:
        return generate(_load(None).texts, libraries=real_libraries(), local=_load(None).local)
    finally:
        gc.freeze()
        gc.enable()


def header_folder(release=None):
    """The folder that holds those headers, for a C compiler's -I."""
    return _load(release).folder
