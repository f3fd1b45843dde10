"""Compile CUDA kernels at run time and call them like Python functions.

`cudajit.driver`, `.runtime`, `.nvrtc`, `.nvjitlink`, `.nvfatbin`, `.nvvm`, `.nvml` and `.cufile`
are NVIDIA's C interfaces, whole. The classes here add ownership. Everything is imported on first
use.
"""

TYPE_CHECKING = False  # importing typing would cost more than all the rest of this file
if TYPE_CHECKING:
    from cudajit import (
        arguments,
        context,
        cufile,
        device,
        driver,
        event,
        graph,
        launch,
        memory,
        module,
        nvfatbin,
        nvjitlink,
        nvml,
        nvrtc,
        nvvm,
        runtime,
        stream,
    )
    from cudajit._compiler.compiling import compile
    from cudajit._compiler.linking import link
    from cudajit._compiler.many import compile_many
    from cudajit._compiler.options import OptionError
    from cudajit._compiler.program import Program
    from cudajit._compiler.resources import Resources
    from cudajit._compiler.tools import ToolNotFoundError
    from cudajit._interop.streams import CURRENT_STREAM
    from cudajit._ownership.upkeep import Stats, stats
    from cudajit._types.dtypes import DType
    from cudajit._types.signature import CType, Field, Parameter, Signature
    from cudajit.arguments import TensorMap, strided, tensor_map, untyped
    from cudajit.context import Context
    from cudajit.device import Device
    from cudajit.event import DelimitedEvent, Event
    from cudajit.graph import Graph
    from cudajit.launch import Kernel
    from cudajit.memory import Buffer, empty, managed, pinned, register, to_device, zeros
    from cudajit.module import Module
    from cudajit.stream import Stream
    from cudajit_bindings import (
        ClosedError,
        CompileError,
        CudaError,
        Diagnostic,
        Error,
        LibraryNotFoundError,
        Options,
        OutOfMemoryError,
        UnavailableError,
        set_call_hook,
    )

__version__ = "0.2.0"

__all__ = [
    "CURRENT_STREAM",
    "Buffer", "CType", "ClosedError", "CompileError", "Context", "CudaError", "DType",
    "DelimitedEvent", "Device", "Diagnostic", "Error", "Event", "Field", "Graph", "Kernel",
    "LibraryNotFoundError", "Module", "OptionError", "Options", "OutOfMemoryError", "Parameter",
    "Program", "Resources", "Signature", "Stats", "Stream", "TensorMap", "ToolNotFoundError",
    "UnavailableError",
    "arguments", "compile", "compile_many", "context", "cufile", "device", "driver", "empty",
    "event", "graph", "launch", "link", "managed", "memory", "module", "nvfatbin", "nvjitlink",
    "nvml", "nvrtc", "nvvm", "pinned", "register", "runtime", "set_call_hook", "stats", "stream",
    "strided", "tensor_map", "to_device", "untyped", "zeros",
]  # fmt: skip

# Where each name lives. Those in `__all__` but not here are submodules.
_HOMES = {
    name: home
    for home, names in {
        "cudajit._compiler.compiling": "compile",
        "cudajit._compiler.linking": "link",
        "cudajit._compiler.resources": "Resources",
        "cudajit._compiler.many": "compile_many",
        "cudajit._compiler.options": "OptionError",
        "cudajit._compiler.program": "Program",
        "cudajit._compiler.tools": "ToolNotFoundError",
        "cudajit._interop.streams": "CURRENT_STREAM",
        "cudajit._ownership.upkeep": "Stats stats",
        "cudajit._types.dtypes": "DType",
        "cudajit._types.signature": "CType Field Parameter Signature",
        "cudajit.arguments": "TensorMap strided tensor_map untyped",
        "cudajit.context": "Context",
        "cudajit.device": "Device",
        "cudajit.event": "DelimitedEvent Event",
        "cudajit.graph": "Graph",
        "cudajit.launch": "Kernel",
        "cudajit.memory": "Buffer empty managed pinned register to_device zeros",
        "cudajit.module": "Module",
        "cudajit.stream": "Stream",
        "cudajit_bindings": "ClosedError CompileError CudaError Diagnostic Error "
        "LibraryNotFoundError Options OutOfMemoryError UnavailableError set_call_hook",
    }.items()
    for name in names.split()
}

if not TYPE_CHECKING:  # or a type checker would accept any misspelt name

    class _FurtherLibraries:
        """Lets Python import the generated libraries that have no file here."""

        @staticmethod
        def find_spec(full_name, path=None, target=None):
            package, _, name = full_name.rpartition(".")
            if package == "cudajit" and not name.startswith("_"):
                return __import__("cudajit._reexport", fromlist=["spec_of"]).spec_of(name)
            return None

    __import__("sys").meta_path.append(_FurtherLibraries)

    def __getattr__(name):
        if name not in __all__:
            try:
                if _FurtherLibraries.find_spec(f"cudajit.{name}"):
                    return getattr(__import__(f"cudajit.{name}"), name)
            except ModuleNotFoundError as error:
                raise AttributeError(str(error)) from None
            raise AttributeError(f"module 'cudajit' has no attribute {name!r}")
        if name in _HOMES:
            globals()[name] = getattr(__import__(_HOMES[name], fromlist=[name]), name)
        else:
            __import__(f"cudajit.{name}")
        return globals()[name]


def __dir__() -> list[str]:
    """With the further libraries that were generated, which `import *` leaves out."""
    return list({*__all__, *__import__("cudajit_bindings").LIBRARIES, "__version__"})
