"""Stored pickles name this module."""

from cudajit._types.ipc import IpcHandle

__all__ = ["IpcHandle"]
