"""All of cuFile, for GPUDirect Storage, as generated in ``cudajit_bindings.cufile``."""

from typing import TYPE_CHECKING

from cudajit._reexport import reexport

if TYPE_CHECKING:
    from cudajit_bindings.cufile import *  # noqa: F403

reexport(globals(), "cufile")
