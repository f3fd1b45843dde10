"""NVIDIA's real headers, fetched on first use."""

import functools
import os

from generator.pipeline import generate
from generator.toolkit import load_headers


@functools.cache
def _load(release):
    if release:
        return load_headers(release)
    return load_headers(os.environ.get("CUDAJIT_CUDA"), os.environ.get("CUDAJIT_HEADERS"))


def real_headers(release=None):
    """{file name: text} for a release; by default, for the one that the run is testing."""
    return dict(_load(release).texts)


@functools.cache
def real_output():
    """What the generator makes of the headers that the run is testing."""
    return generate(real_headers())


def header_folder(release=None):
    """The folder that holds those headers, for a C compiler's -I."""
    return _load(release).folder
