"""Graphs: work that is captured once, and then replayed with one call."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cudajit._interop.streams import StreamLike, as_stream
from cudajit._owner import Owner
from cudajit._ownership import graphs
from cudajit._ownership.shares import locked
from cudajit._reexport import reexport
from cudajit_bindings import driver as cu

if TYPE_CHECKING:
    from cudajit_bindings.driver.graph import *  # noqa: F403
else:
    __all__ = ["Graph"]
    reexport(globals(), "driver", groups=("graph",))


class Graph(Owner):
    """The work that `Stream.capture` recorded.

    It owns the buffers, arrays and modules that the work uses: they stay allocated, even if they
    are closed, until the graph is closed or collected and its last launch has ended.
    """

    __slots__ = ()
    _claim: graphs.GraphClaim

    def __init__(self) -> None:
        raise TypeError("a Graph is made by `with stream.capture() as graph:`")

    @property
    def handle(self) -> cu.CUgraphExec:
        """The `CUgraphExec` that `launch` runs."""
        return cu.CUgraphExec(self._claim.address())

    @property
    def template(self) -> cu.CUgraph:
        """The `CUgraph` as last captured, for `cuGraphGetNodes` and the like.

        An update destroys it, with its nodes.
        """
        return cu.CUgraph(self._claim.contents().template[0])

    def launch(self, stream: StreamLike = None) -> None:
        """Queue the captured work on a stream."""
        graph = self._claim
        locked(graph.lock, graphs.launch, graph, as_stream(stream, graph.resource.context))

    def close(self) -> None:
        """Destroy it, and let go of what it captured, once its launches have ended."""
        super().close()

    def __repr__(self) -> str:
        owned = [] if self.closed else [f"owns {self._claim.operand_count} objects"]
        return self._repr(self._claim.resource.address, *owned)
