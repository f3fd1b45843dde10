"""What the runtime's tests share."""

import contextlib

import numpy as np

from cudajit_bindings import runtime as rt

from ..driver.support import KERNELS, build

ANY = rt.cudaMemcpyDefault
IMAGE = np.arange(32, dtype="float32").reshape(4, 8)
ROW = IMAGE.strides[0]


def on_device():
    return rt.cudaMemLocation(type=rt.cudaMemLocationTypeDevice, id=0)


def one_float():
    return rt.cudaCreateChannelDesc(32, 0, 0, 0, rt.cudaChannelFormatKindFloat)


def read(pointer, shape, dtype="int32"):
    rt.cudaDeviceSynchronize()
    result = np.empty(shape, dtype)
    rt.cudaMemcpy(result, pointer, result.nbytes, ANY)
    return result.tolist()


def arguments(*values):
    """A pointer, and then any NumPy scalars."""
    return [np.uint64(values[0]), *values[1:]]


def launch(kernel, threads, *values, stream=None):
    rt.cudaLaunchKernel(kernel, rt.dim3(), rt.dim3(x=threads), arguments(*values), 0, stream)


class Resources(contextlib.ExitStack):
    """Makes what a test needs, and releases it afterwards."""

    def own(self, handle, release):
        self.callback(release, handle)
        return handle

    def upload(self, values, dtype="int32"):
        array = np.ascontiguousarray(values, dtype)
        pointer = self.own(rt.cudaMalloc(array.nbytes), rt.cudaFree)
        rt.cudaMemcpy(pointer, array, array.nbytes, ANY)
        rt.cudaDeviceSynchronize()
        return pointer

    def kernel(self, name):
        library = self.own(rt.cudaLibraryLoadData(build(KERNELS)), rt.cudaLibraryUnload)
        return rt.cudaLibraryGetKernel(library, name)

    def event(self):
        return self.own(rt.cudaEventCreate(), rt.cudaEventDestroy)

    def graph(self):
        return self.own(rt.cudaGraphCreate(0), rt.cudaGraphDestroy)

    def instantiate(self, graph):
        return self.own(rt.cudaGraphInstantiate(graph, 0), rt.cudaGraphExecDestroy)

    def array(self, flags=0):
        array = self.own(rt.cudaMallocArray(one_float(), 8, 4, flags), rt.cudaFreeArray)
        rt.cudaMemcpy2DToArray(array, 0, 0, IMAGE, ROW, ROW, 4, ANY)
        return array
