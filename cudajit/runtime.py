"""All of the CUDA runtime API, as generated in ``cudajit_bindings.runtime``."""

from typing import TYPE_CHECKING

from cudajit._reexport import reexport

if TYPE_CHECKING:
    from cudajit_bindings.runtime import *  # noqa: F403

reexport(globals(), "runtime")
