"""A fake CUDA driver, for testing ownership and the order of calls without a GPU.

Every test can ask for the fixtures in fixtures.py. See fake.h for the model.
"""

import contextlib
import ctypes
import functools
import re
import subprocess
import weakref
from pathlib import Path
from typing import NamedTuple

PTX = ".version 8.0\n.target sm_75\n.address_size 64\n"

_KINDS = ("contexts", "streams", "events", "modules", "functions", "templates", "graphs")


def build(path, version=13050):
    """Compile the driver as CUDA `version` would export it."""
    sources = sorted(Path(__file__).parent.glob("*.c"))
    flags = ["-shared", "-fPIC", "-pthread", "-Wall", "-Werror", "-Wl,-Bsymbolic"]
    subprocess.run(["gcc", *flags, f"-DVERSION={version}", *sources, "-o", path], check=True)
    return path


class Call(NamedTuple):
    name: str  # without its _v2
    arguments: tuple[int, ...]  # six: the inputs in C's order, then zeros
    context: int
    symbol: str


class Launch(NamedTuple):
    function: int
    grid: tuple[int, int, int]
    block: tuple[int, int, int]
    shared_bytes: int
    stream: int
    attributes: dict[int, bytes]
    parameters: list[bytes]


class _Call(ctypes.Structure):
    _fields_ = (
        ("symbol", ctypes.c_char_p),
        ("context", ctypes.c_size_t),
        ("arguments", ctypes.c_size_t * 6),
    )


class _Attribute(ctypes.Structure):
    _fields_ = (("id", ctypes.c_int), ("value", ctypes.c_uint64 * 8))


class _Configuration(ctypes.Structure):
    _fields_ = (
        ("grid", ctypes.c_uint * 3),
        ("block", ctypes.c_uint * 3),
        ("shared_bytes", ctypes.c_uint),
        ("stream", ctypes.c_size_t),
        ("attributes", ctypes.POINTER(_Attribute)),
        ("attribute_count", ctypes.c_uint),
    )


_Pointers = ctypes.POINTER(ctypes.c_void_p)
_OnLaunch = ctypes.CFUNCTYPE(
    None, ctypes.c_size_t, ctypes.POINTER(_Configuration), _Pointers, _Pointers
)


class FakeDriver:
    """The controls of one loaded copy of the driver."""

    def __init__(self, path):
        self.path = str(path)
        self._library = ctypes.CDLL(self.path)
        self._foreign = []

    def _variable(self, name, c_type=ctypes.c_int):
        return c_type.in_dll(self._library, f"fake_{name}")

    def configure(
        self, *, devices=2, capability=(9, 0), capacity=1 << 30, recording=True, pools=True
    ):
        self._variable("has_pools").value = pools
        self._variable("device_count").value = devices
        self._variable("major").value, self._variable("minor").value = capability
        self._variable("capacity", ctypes.c_size_t).value = capacity
        self._variable("recording").value = recording

    def calls(self, *names):
        """Return the calls since `forget`: all, or those of the named functions."""
        records = self._variable("calls", _Call * self._variable("call_count").value)
        symbols = [record.symbol.decode() for record in records]
        calls = [
            Call(re.sub(r"_v\d$", "", symbol), tuple(record.arguments), record.context, symbol)
            for symbol, record in zip(symbols, records, strict=True)
        ]
        return [call for call in calls if not names or call.name in names]

    def names(self, *names):
        return [call.name for call in self.calls(*names)]

    def forget(self):
        self._variable("call_count").value = 0

    def fail(self, name, status, times=1):
        """Make the next calls of a function return `status` and do nothing."""
        self._library.fake_fail(name.encode(), int(status), times)

    def stop_failing(self):
        self._library.fake_stop_failing()

    @contextlib.contextmanager
    def lazy(self):
        """Run queued work only when something waits for it, or when the block ends."""
        self._library.fake_set_lazy(1)
        try:
            yield
        finally:
            self._library.fake_set_lazy(0)

    def check_order(self, what="all work"):
        """Count it as a fault if "all work", or only "frees", could overtake work on its memory."""
        self._library.fake_check_order(("nothing", "frees", "all work").index(what))

    def set_trap(self, number, *, status=0, pause=None):
        """At the start of this thread's `number`th call from now, fail or call `pause`."""
        self._pause = pause and ctypes.CFUNCTYPE(None)(pause)
        self._library.fake_set_trap(number, int(status), self._pause)

    def remove_trap(self):
        """Return the name of the call that was trapped, if one was."""
        self._library.fake_remove_trap.restype = ctypes.c_char_p
        symbol = self._library.fake_remove_trap()
        return symbol and re.sub(r"_v\d$", "", symbol.decode())

    def foreign_memory(self, size):
        """Return an address, and an object whose end frees it without waiting for any work."""
        allocate, release = self._library.fake_allocate, self._library["fake_release"]
        allocate.restype = ctypes.c_size_t
        address, owner = allocate(ctypes.c_size_t(size)), set()
        # No Python code, which a test's Ctrl-C could stop. C ignores the second argument.
        release.argtypes = ctypes.c_size_t, ctypes.py_object
        self._foreign.append(weakref.ref(owner, functools.partial(release, address)))
        return address, owner

    def waits(self):
        """Count the times that the host has had to wait for unfinished work."""
        return self._variable("wait_count").value

    def live(self, kind):
        """Count what the driver holds: "allocations", "streams", "events", "modules", ..."""
        if kind == "allocations":
            return self._variable("block_count").value
        return self._variable("live", ctypes.c_int * 8)[1 + _KINDS.index(kind)]

    def take_fault(self):
        """Return, once, the last thing that would have corrupted a real process, or None."""
        count = self._variable("fault_count")
        found, count.value = count.value, 0
        return self._variable("last_fault", ctypes.c_char * 200).value.decode() if found else None

    def set_parameters(self, *sizes):
        """Say what sizes every kernel's parameters have."""
        self._variable("parameter_sizes", ctypes.c_size_t * len(sizes))[:] = sizes
        self._variable("parameter_count", ctypes.c_size_t).value = len(sizes)

    def watch_launches(self, *sizes):
        """Like `set_parameters`. Return the list that launches go to."""
        self.set_parameters(*sizes)
        launches = []

        def record(function, configuration, parameters, _extra):
            how = configuration[0]
            attributes = {it.id: bytes(it.value) for it in how.attributes[: how.attribute_count]}
            values = [ctypes.string_at(parameters[i], size) for i, size in enumerate(sizes)]
            shape = tuple(how.grid), tuple(how.block), how.shared_bytes
            launches.append(Launch(function, *shape, how.stream, attributes, values))

        self._on_launch = _OnLaunch(record)
        address = ctypes.cast(self._on_launch, ctypes.c_void_p).value
        self._variable("on_launch", ctypes.c_void_p).value = address
        return launches
