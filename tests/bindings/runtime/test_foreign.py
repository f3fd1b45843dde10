"""The bindings cannot import the façade, so each reads other packages' arrays. They must agree."""

import sys

import numpy as np
import pytest

import cudajit
from cudajit._interop import consume
from cudajit_bindings import driver as cu
from cudajit_bindings._runtime import arrays, foreign, scalars
from cudajit_bindings._runtime.storage import address_of
from tests.cudajit.interop import pretend_torch as torch
from tests.cudajit.interop.producers import DLPackArray, InterfaceArray, OldDLPackArray


@pytest.fixture
def memory(fake, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", torch)
    with cudajit.empty(64, "float32") as buffer:
        yield buffer


@pytest.fixture
def pinned(fake):
    return np.frombuffer(cudajit.pinned(4, "float32").host_view(), "float32")


def with_element(code, bits):
    def make(address):
        array = DLPackArray(address)
        array.element = code, bits, 1
        return array

    return make


def making(kind, **changes):
    return lambda address: kind(**{"address": address} | changes)


class NoCapsule(DLPackArray):
    def __dlpack__(self, **options):
        return "capsule"


def assert_agreed(array):
    ours, theirs = foreign.describe(array, "x"), consume.describe(array, 0)
    assert address_of(arrays.pointer(array, "x", ours.dtype, strided=True)) == theirs.address
    assert ours.dtype == theirs.dtype.name
    assert ours.nbytes == theirs.nbytes
    assert (ours.is_contiguous, ours.is_read_only) == (theirs.contiguous, theirs.readonly)


@pytest.mark.parametrize(
    "make",
    [
        torch.Tensor,
        making(torch.Tensor, shape=(64,)),
        making(torch.Tensor, shape=(32,), strides=(2,)),
        making(torch.Tensor, shape=(99, 2), strides=(0, 1)),
        making(torch.Tensor, shape=(0,), storage=torch.UntypedStorage()),
        making(torch.Tensor, dtype=torch.complex64),
        InterfaceArray,
        making(InterfaceArray, typestr="|b1"),
        making(InterfaceArray, strides=(8,)),
        lambda address: InterfaceArray(address, data=(address, True)),
        DLPackArray,
        OldDLPackArray,
        making(DLPackArray, flags=1),
        making(DLPackArray, shape=(2, 2), strides=(1, 2)),
        making(DLPackArray, device=(13, 0)),
        with_element(4, 16),
        *(with_element(code, 8) for code in (0, 1, *range(6, 15))),
    ],
)
def test_both_describe_an_array_alike(memory, make):
    assert_agreed(make(memory.handle))


@pytest.mark.parametrize(
    ("make", "error"),
    [
        (making(torch.Tensor, is_cuda=False), TypeError),
        (making(torch.Tensor, negated=True), ValueError),
        (making(torch.Tensor, dtype=torch.complex64, conjugated=True), ValueError),
        (making(torch.Tensor, layout=None), ValueError),
        (making(torch.Tensor, is_nested=True), ValueError),
        (making(torch.Tensor, address=0), ValueError),
        (making(torch.Tensor, storage=torch.UntypedStorage()), ValueError),
        (making(torch.Tensor, shape=(65,)), ValueError),
        (making(torch.Tensor, shape=(33,), strides=(2,)), ValueError),
        (making(InterfaceArray, mask=object()), ValueError),
        (making(InterfaceArray, data=None), TypeError),
        (making(DLPackArray, major=2), BufferError),
        (making(DLPackArray, device=(1, 0)), TypeError),
        (making(DLPackArray, device=(10, 0)), TypeError),
        (NoCapsule, BufferError),
        (lambda address: np.zeros(4), TypeError),
    ],
)
def test_both_refuse_an_array(memory, make, error):
    array = make(memory.handle)
    with pytest.raises(error):
        consume.describe(array, 0)
    with pytest.raises(error, match=r"\bx\b"):
        arrays.pointer(array, "x", None, strided=True)


def test_pinned_memory_passes_unless_items_are_masked(pinned):
    assert_agreed(pinned)
    assert_agreed(np.ma.array(pinned))
    masked = np.ma.array(pinned, mask=[0, 1, 0, 0])
    for describe in (consume.describe, foreign.describe):
        with pytest.raises(ValueError, match="masked items"):
            describe(masked, 0)


def test_a_lost_context_is_not_blamed_on_the_array(fake, pinned):
    fake.fail("cuPointerGetAttribute", cu.CUDA_ERROR_ILLEGAL_ADDRESS)
    with pytest.raises(cudajit.CudaError, match="The context is lost"):
        arrays.pointer(pinned, "x", None)


def test_only_a_launch_can_keep_an_exported_copy(memory):
    copied = DLPackArray(memory.handle, flags=2)
    assert consume.describe(copied, 0).readonly
    with pytest.raises(BufferError, match="x exports only a copy"):
        arrays.pointer(copied, "x", None)


def test_a_pointer_of_cffi_is_taken_unchecked():
    pointer = cu.ffi.cast("int *", 4096)
    assert address_of(arrays.pointer(pointer, "x", "float32", 9)) == 4096
    assert address_of(scalars.argument(pointer, "x", "float32", True).pointer) == 4096


def test_an_attribute_may_be_a_device_array(memory):
    assert arrays.POINTER.pointee(memory, "buf")[:2] == (memory.handle, memory)


def test_a_buffer_with_gaps_is_refused():
    with pytest.raises(ValueError, match="x is not contiguous"):
        arrays.pointer(memoryview(bytes(8))[::2], "x", None, on_device=False)
