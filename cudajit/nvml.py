"""All of NVML, which monitors and manages GPUs, as generated in ``cudajit_bindings.nvml``."""

from typing import TYPE_CHECKING

from cudajit._reexport import reexport

if TYPE_CHECKING:
    from cudajit_bindings.nvml import *  # noqa: F403

reexport(globals(), "nvml")
