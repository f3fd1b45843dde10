"""What the driver's tests share. All of it goes through the generated layer alone."""

import contextlib
import ctypes
import functools
import multiprocessing
import threading
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from cudajit_bindings import CudaError, nvrtc
from cudajit_bindings import driver as cu

from . import census

KERNELS = Path(__file__).with_name("kernels.cu").read_text()
DEVICE = 0
MIB = 1 << 20
PATIENCE = 60


def attribute(name):
    return cu.cuDeviceGetAttribute(getattr(cu, f"CU_DEVICE_ATTRIBUTE_{name}"), DEVICE)


def architecture():
    return 10 * attribute("COMPUTE_CAPABILITY_MAJOR") + attribute("COMPUTE_CAPABILITY_MINOR")


def require(*needs):
    """Skips unless each function exists, and each device attribute is set."""
    for need in needs:
        if need.startswith("cu"):
            if not cu.is_available(need):
                pytest.skip(f"the bindings or the driver lack {need}")
        elif not answer(attribute, need):
            pytest.skip(f"the device lacks {need}")


def require_cuda_12_4():
    if cu.CUDA_VERSION < 12040:
        pytest.skip("needs the bindings of CUDA 12.4 or later", allow_module_level=True)


def answer(query, *arguments):
    """None if the driver has no answer, as for an enumerator that is newer than it."""
    try:
        return query(*arguments)
    except CudaError as error:
        if error.status.name.endswith(("INVALID_VALUE", "NOT_SUPPORTED", "UNSUPPORTED_LIMIT")):
            return None
        raise


def as_in_cuda_13(name, suffix="_v2"):
    """CUDA 13 gave the plain name to what CUDA 12 offers with a suffix."""
    return getattr(cu, name if cu.CUDA_VERSION >= 13000 else name + suffix)


@contextlib.contextmanager
def fails_with(status):
    with pytest.raises(CudaError) as caught:
        yield caught
    assert caught.value.status == status


@functools.cache
def build(source, *options, ptx=False):
    program = nvrtc.nvrtcCreateProgram(source, "test.cu")
    try:
        nvrtc.nvrtcCompileProgram(program, [f"-arch=sm_{architecture()}", *options])
        return nvrtc.nvrtcGetPTX(program) if ptx else nvrtc.nvrtcGetCUBIN(program)
    finally:
        nvrtc.nvrtcDestroyProgram(program)


def create_context(flags=0):
    """It becomes current."""
    if cu.CUDA_VERSION >= 13000:
        return cu.cuCtxCreate(None, flags, DEVICE)
    return cu.ctx.cuCtxCreate(flags, DEVICE)


def on_device():
    return cu.CUmemLocation(type=cu.CU_MEM_LOCATION_TYPE_DEVICE, id=DEVICE)


def on_host():
    return cu.CUmemLocation(type=cu.CU_MEM_LOCATION_TYPE_HOST)


def launch(function, blocks, threads, *arguments, stream=None):
    cu.cuLaunchKernel(function, blocks, 1, 1, threads, 1, 1, 0, stream, arguments)


def download(pointer, shape, dtype="int32"):
    cu.cuCtxSynchronize()
    result = np.empty(shape, dtype)
    cu.cuMemcpyDtoH(result, pointer, result.nbytes)
    return result


def read(pointer, shape, dtype="int32"):
    return download(pointer, shape, dtype).tolist()


def host_view(address, count, dtype="int32"):
    size = count * np.dtype(dtype).itemsize
    return np.frombuffer((ctypes.c_char * size).from_address(address), dtype)


@contextlib.contextmanager
def held_up(stream):
    """The stream's later work waits until the block ends."""
    gate = threading.Event()
    cu.cuLaunchHostFunc(stream, lambda: gate.wait(PATIENCE))
    try:
        yield
    finally:
        gate.set()


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        result, calls = pool.submit(census.observe, function, *arguments).result(PATIENCE)
    census.succeeded.update(calls)
    return result


def start_cuda():
    cu.cuInit(0)
    cu.cuCtxSetCurrent(cu.cuDevicePrimaryCtxRetain(DEVICE))


class Resources(contextlib.ExitStack):
    """Makes what a test needs, and releases it afterwards."""

    def own(self, handle, release):
        self.callback(release, handle)
        return handle

    def allocate(self, size):
        """A NumPy integer, so that it serves as a kernel's argument too."""
        pointer = self.own(cu.cuMemAlloc(size), cu.cuMemFree)
        cu.cuMemsetD8(pointer, 0, size)
        cu.cuCtxSynchronize()
        return np.uint64(pointer)

    def upload(self, values, dtype="int32"):
        array = np.ascontiguousarray(values, dtype)
        pointer = self.allocate(array.nbytes)
        cu.cuMemcpyHtoD(pointer, array, array.nbytes)
        cu.cuCtxSynchronize()
        return pointer

    def pinned(self, values, dtype="int32"):
        array = np.asarray(values, dtype)
        address = self.own(cu.cuMemAllocHost(array.nbytes), cu.cuMemFreeHost)
        view = host_view(address, array.size, dtype).reshape(array.shape)
        view[...] = array
        return view

    def stream(self):
        return self.own(cu.cuStreamCreate(cu.CU_STREAM_DEFAULT), cu.cuStreamDestroy)

    def event(self, flags=0):
        return self.own(cu.cuEventCreate(flags), cu.cuEventDestroy)

    def module(self, image):
        return self.own(cu.cuModuleLoadData(image), cu.cuModuleUnload)

    def function(self, name, source=KERNELS):
        return cu.cuModuleGetFunction(self.module(build(source)), name)

    def graph(self):
        return self.own(cu.cuGraphCreate(0), cu.cuGraphDestroy)

    def instantiate(self, graph):
        return self.own(cu.cuGraphInstantiate(graph, 0), cu.cuGraphExecDestroy)
