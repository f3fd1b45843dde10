"""Dtypes that NumPy can spell and a GPU's memory cannot simply hold."""

import ctypes
import pickle
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import cudajit
from cudajit import driver as cu
from tests.fake import PTX

FIELDS = [("n", "i4"), ("a", "f4")]
UNION = np.dtype({"names": ["i", "f"], "formats": ["i4", "f4"], "offsets": [0, 0]})


@pytest.mark.parametrize("spec", ["f4", "u1", "?", "c16", "V3", FIELDS, UNION])
def test_a_dtype_hashes_as_the_numpy_dtype_that_it_equals(fake, spec):
    dtype = cudajit.empty(1, np.dtype(spec)).dtype
    assert {np.dtype(spec): "found"}[dtype] == {dtype: "found"}[np.dtype(spec)]


@pytest.mark.parametrize("kind", [bool, int, float, complex])
def test_a_python_type_means_what_it_does_to_numpy(fake, kind):
    dtype = cudajit.empty(1, kind).dtype
    assert repr(dtype) == f"DType({np.dtype(kind).name!r})"


@pytest.mark.parametrize("other", [4, np.zeros(1, "float32")[0]])
def test_what_is_no_dtype_is_refused_and_equals_none(fake, other):
    with pytest.raises(TypeError, match="is not a dtype"):
        cudajit.empty(1, other)
    assert cudajit.empty(1, "float32").dtype.__eq__(other) is NotImplemented


def test_a_dtype_that_numpy_lacks_hashes_too(fake):
    assert len({cudajit.empty(1, it).dtype for it in ("bfloat16", "bfloat16", "V2")}) == 2


@pytest.mark.parametrize("make", [cudajit.to_device, cudajit.register])
def test_a_record_and_its_aligned_twin_are_equal_and_each_stays_itself(fake, make):
    twins = [np.dtype(FIELDS, align=align) for align in (False, True)]
    packed, aligned = (make(np.ones(2, twin)) for twin in twins)
    assert [it.to_numpy().dtype.isalignedstruct for it in (packed, aligned)] == [False, True]
    assert pickle.loads(pickle.dumps(aligned.dtype)) is aligned.dtype
    assert {packed.dtype} == {aligned.dtype}
    assert packed.copy_from(aligned).to_numpy().tolist() == [(1, 1)] * 2


def test_fields_that_overlap_are_copied_whole_and_exported_as_bytes(fake):
    host = np.array([1, 2], "i4").view(UNION)
    buffer = cudajit.to_device(host)
    assert buffer.to_numpy()["i"].tolist() == [1, 2]
    assert buffer.__cuda_array_interface__["typestr"] == "|V4"
    assert "descr" not in buffer.__cuda_array_interface__


def test_padding_at_a_records_end_is_exported_with_a_name(fake):
    record = np.dtype([("padding0", "f8"), ("tag", "u1")], align=True)
    fields = cudajit.empty(1, record).__cuda_array_interface__["descr"]
    assert fields == [("padding0", "<f8"), ("tag", "|u1"), ("padding1", "|V7")]


def test_cupy_is_given_no_fields_that_it_cannot_read(fake, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace())
    for fields, is_told in (FIELDS, True), ([("at", "f4", 3)], False), ([("in", FIELDS)], False):
        assert ("descr" in cudajit.empty(1, fields).__cuda_array_interface__) == is_told


class BigEndian(ctypes.BigEndianStructure):
    _fields_ = (("n", ctypes.c_int),)


@pytest.mark.parametrize(
    "array",
    [np.zeros(2, [("v", ">f4", 2)]), np.zeros(2, [("r", [("v", ">i2")], 2)]), (BigEndian * 2)()],
)
def test_big_endian_fields_are_refused_at_any_depth(fake, array):
    with pytest.raises(TypeError, match="big-endian"):
        cudajit.to_device(array)


def test_masked_items_are_never_copied_as_if_they_were_data(fake):
    buffer, masked = cudajit.empty(2, "float64"), np.ma.array([1.0, 2.0], mask=[0, 1])
    for action in cudajit.to_device, buffer.copy_from, lambda it: buffer.fill(it[1]):
        with pytest.raises(ValueError, match=r"masked items.*\.filled"):
            action(masked)
    assert buffer.copy_from(np.ma.array([1.0, 2.0], mask=False)).to_numpy().tolist() == [1, 2]


def test_a_managed_variable_is_managed_memory(fake):
    assert cudajit.Module(PTX).variable("plain", "int32").kind == "device"
    variable = cudajit.Module(PTX).variable("managed", "int32").fill(3)
    assert (variable.kind, np.asarray(variable)[0]) == ("managed", 3)


def test_opening_a_handle_in_the_process_that_made_it_says_so(fake):
    owners = cudajit.empty(4), cudajit.Event(interprocess=True)
    for owner, name in zip(owners, ("cuIpcOpenMemHandle", "cuIpcOpenEventHandle"), strict=True):
        fake.fail(name, cu.CUDA_ERROR_INVALID_CONTEXT)
        with pytest.raises(cudajit.CudaError, match=r"^an IpcHandle opens only in another process"):
            type(owner).from_ipc(owner.ipc_handle())
