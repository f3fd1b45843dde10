"""All of NVVM, the compiler of LLVM IR, as generated in ``cudajit_bindings.nvvm``."""

from typing import TYPE_CHECKING

from cudajit._reexport import reexport

if TYPE_CHECKING:
    from cudajit_bindings.nvvm import *  # noqa: F403

reexport(globals(), "nvvm")
