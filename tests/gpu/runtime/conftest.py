import pytest

from cudajit_bindings import LibraryNotFoundError
from cudajit_bindings import runtime as rt

from .support import Resources


@pytest.fixture(autouse=True)
def gpu():
    if rt.CUDART_VERSION < 13000:
        pytest.skip("needs the bindings of CUDA 13.0 or later")
    try:
        rt.cudaSetDevice(0)
    except LibraryNotFoundError as error:
        pytest.skip(str(error))
    with Resources() as resources:
        yield resources
        rt.cudaDeviceSynchronize()
    rt.cudaGetLastError()


@pytest.fixture
def stream(gpu):
    return gpu.own(rt.cudaStreamCreate(), rt.cudaStreamDestroy)
