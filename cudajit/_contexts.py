"""Stored pickles name this module."""

from cudajit._ownership.upkeep import Stats, stats

__all__ = ["Stats", "stats"]
