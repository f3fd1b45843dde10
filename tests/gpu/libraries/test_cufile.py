"""cuFile moves data between a file and the device, in compatibility mode if it must."""

import os
from array import array

import numpy as np
import pytest

import cudajit
from cudajit_bindings import CudaError

from .support import library

DATA = np.arange(4096, dtype="int32")


@pytest.fixture
def cufile(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # It writes its log to the working folder.
    package = library("cufile")
    try:
        package.cuFileDriverOpen()
    except CudaError as error:
        pytest.skip(f"this machine does not allow cuFile: {error}")
    yield package
    package.cuFileDriverClose()


@pytest.fixture
def file(cufile, tmp_path):
    descriptor = os.open(tmp_path / "data", os.O_CREAT | os.O_RDWR)
    kind = cufile.CU_FILE_HANDLE_TYPE_OPAQUE_FD
    try:
        handle = cufile.cuFileHandleRegister(
            cufile.CUfileDescr_t(type=kind, handle={"fd": descriptor})
        )
    except CudaError as error:
        os.close(descriptor)
        pytest.skip(f"this file system does not allow cuFile: {error}")
    yield handle
    cufile.cuFileHandleDeregister(handle)
    os.close(descriptor)


def on_device():
    """The data, and room for it. cuFile knows nothing of streams, so both are ready."""
    buffers = cudajit.to_device(DATA), cudajit.zeros(DATA.size, "int32")
    cudajit.driver.cuCtxSynchronize()
    return buffers


def test_a_round_trip(cufile, file, tmp_path):
    source, target = on_device()
    cufile.cuFileBufRegister(source, DATA.nbytes, 0)
    assert cufile.cuFileWrite(file, source, DATA.nbytes, 0, 0) == DATA.nbytes
    cufile.cuFileBufDeregister(source)
    assert (tmp_path / "data").read_bytes() == DATA.tobytes()
    assert cufile.cuFileRead(file, target, DATA.nbytes, 0, 0) == DATA.nbytes
    assert (target.to_numpy() == DATA).all()
    assert cufile.cuFileUseCount() > 0
    assert cufile.cuFileDriverGetProperties().max_batch_io_size > 0


def test_a_round_trip_on_a_stream(cufile, file):
    (source, target), stream = on_device(), cudajit.Stream()
    size, zero, written, read = (array("q", [n]) for n in (DATA.nbytes, 0, 0, 0))
    cufile.cuFileWriteAsync(file, source, size, zero, zero, written, stream)
    cufile.cuFileReadAsync(file, target, size, zero, zero, read, stream)
    stream.synchronize()
    assert written == read == size and (target.to_numpy() == DATA).all()


def test_failures_are_raised(cufile, file):
    source, _ = on_device()
    with pytest.raises(CudaError, match="CU_FILE_MEMORY_NOT_REGISTERED"):
        cufile.cuFileBufDeregister(source)
    with pytest.raises((CudaError, OSError), match="cuFileRead failed"):
        cufile.cuFileRead(None, source, 4, 0, 0)
    with pytest.raises(ValueError, match="bufPtr_base holds 16384 bytes, but 16388 are needed"):
        cufile.cuFileRead(file, source, DATA.nbytes, 0, 4)
