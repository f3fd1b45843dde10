"""The scripts for device arrays, and for scalars that follow a pointer mode. roles.py says how."""

from types import SimpleNamespace

import numpy as np

from tests.bindings.samples import read, write

# Written apart from the TOML files, so that they are judged too.
DTYPES = {
    "CUDA_R_32F": "f4",
    "CUDA_R_64F": "f8",
    "CUDA_R_16F": "f2",
    "CUDA_R_32I": "i4",
    "CUDA_C_32F": "c8",
    "CUDA_C_64F": "c16",
    "CUBLAS_COMPUTE_32F_FAST_TF32": "f4",
    "CUBLAS_COMPUTE_64F": "f8",
    "ncclInt8": "i1",
    "ncclUint32": "u4",
    "ncclInt64": "i8",
    "ncclHalf": "f2",
    "ncclFloat": "f4",
    "ncclDouble": "f8",
}
_ANSWERS = ("f4", "f8")
"""What the numbers that `Exchange.mode` answers with mean in a cudaDataType."""
_KINDS = {"signed": "i", "unsigned": "u", "float": "f", "pointer": "u", "record": "c"}


def _told(x, expression):
    if expression not in x.types:
        return np.dtype(_ANSWERS[x.mode(expression)])
    number, members = x.arguments[expression], x.types[expression].enumerators
    return np.dtype(next(DTYPES[it] for it in members if members[it] == number and it in DTYPES))


def _dtype(x, name, role):
    if role.dtype:
        dtype = _told(x, role.dtype)
        is_complex = role.complex_if and _told(x, role.complex_if).kind == "c"
        return np.dtype(f"c{2 * dtype.itemsize}") if is_complex else dtype
    target = x.types[name].target
    return np.dtype("u1" if target.kind == "void" else f"{_KINDS[target.kind]}{target.size}")


def _on_the_device(x, dtype, length):
    address = x.samples.random.getrandbits(48)
    interface = {"data": (address, False), "shape": (length,), "typestr": dtype.str, "version": 3}
    return SimpleNamespace(__cuda_array_interface__=interface), address


def device(x, name, role):
    """It has just the length that the role asks for, and none to spare."""
    dtype = _dtype(x, name, role)
    length = x.evaluate(role.length) if role.length else 1
    if role.on_device and not x.mode(role.on_device):
        array = np.zeros(length, dtype)
        address = array.ctypes.data
    else:
        array, address = _on_the_device(x, dtype, length)
        array = address if x.bare else array
    yield array
    assert x.number(name) == address


def scalar(x, name, role):
    dtype = _dtype(x, name, role)
    is_written = not (x.types[name].target.const or role.read_only)
    if x.mode(role.on_device):
        array, address = _on_the_device(x, dtype, 1)
        yield array
        assert x.number(name) == address
        after = None
    else:
        step = 1 + 2j if dtype.kind == "c" else 1
        before, after = (dtype.type(x.samples.random.randrange(1, 99) * step) for _ in range(2))
        yield None if role.kind == "scalar_out" else before.item()
        if role.kind == "scalar":
            assert read(x.number(name), dtype.itemsize) == before.tobytes()
        assert x.number(name) % dtype.itemsize == 0
        write(x.number(name), after.tobytes())
        after = after.item()
    if is_written:
        yield after


SCRIPTS = {"device": device, "scalar": scalar, "scalar_out": scalar}
