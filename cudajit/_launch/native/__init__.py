"""Loads the C that makes the common launches, if it has been built. All works without it."""

import os

from cudajit._bindings import speedups

extension, description = speedups.find(os.path.dirname(os.path.abspath(__file__)))
