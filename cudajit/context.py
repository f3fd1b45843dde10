"""Contexts: the address spaces in which memory, modules and streams live."""

from typing import TYPE_CHECKING

from cudajit._reexport import reexport
from cudajit.device import Context as Context  # it and Device each give the other

if TYPE_CHECKING:
    from cudajit_bindings.driver.ctx import *  # noqa: F403
    from cudajit_bindings.driver.green_contexts import *  # noqa: F403
    from cudajit_bindings.driver.peer_access import *  # noqa: F403
    from cudajit_bindings.driver.primary_ctx import *  # noqa: F403
else:
    __all__ = ["Context"]
    reexport(globals(), "driver", groups=("ctx", "green_contexts", "peer_access", "primary_ctx"))
