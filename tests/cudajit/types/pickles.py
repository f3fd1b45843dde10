"""One of everything that pickles. stored/ holds what the first release made of these."""

import numpy as np

import cudajit
from cudajit import driver as cu


def _raised(action):
    try:
        action()
    except cudajit.Error as error:
        return error


def samples():
    source = "__global__ void scale(float a, const float2* x) {}"
    signature = cudajit.compile(source, arch=90, cache=False).signature("scale")
    record = np.dtype([("a", "u1"), ("b", "<i2")])
    closed = cudajit.Event()
    closed.close()
    errors = [
        lambda: cudajit.Device(99),
        lambda: cudajit.empty(1 << 50),
        lambda: cudajit.compile("nonsense", arch=90),
        lambda: cudajit.compile("", arch="nonsense"),
        closed.query,
    ]
    values = [
        signature,
        signature.parameters[1],
        signature.parameters[1].type,
        cudajit.Device(1),
        cudajit.Stats(1, 2, 3, 4, 5, 6),
        cudajit.device.MemoryInfo(1, 2),
        cudajit.launch.Occupancy(1, 2, 0.5),
        cudajit.stream.EventCounts(1, 2, 3),
        cu.CUDA_ERROR_NOT_READY,
        cu.CUDA_MEMCPY2D(Height=3),
        cudajit.LibraryNotFoundError("lost"),
        cudajit.UnavailableError("too old"),
        *map(_raised, errors),
    ]
    public = {name: getattr(cudajit, name) for name in cudajit.__all__}
    return {
        **{type(value).__name__: value for value in values},
        **{f"cudajit.{name}": it for name, it in public.items() if callable(it)},
        **{f"dtype {it}": cudajit.empty(1, it).dtype for it in ("bfloat16", "V3", record)},
        "buffer's IpcHandle": cudajit.empty((2, 3), record)[1:].ipc_handle(),
        "event's IpcHandle": cudajit.Event(interprocess=True).ipc_handle(),
    }
