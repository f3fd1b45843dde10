"""Structs as values, and what their pointers keep alive."""

import copy
import ctypes
import gc
import inspect
import pickle
import weakref

import numpy as np
import pytest

from cudajit_bindings import driver as cu


def test_the_constructor_takes_fields_and_repr_shows_those_that_are_set():
    access = cu.CUmemAccessDesc(location={"type": cu.CU_MEM_LOCATION_TYPE_HOST})
    assert repr(access) == (
        "CUmemAccessDesc(location=CUmemLocation("
        "type=<CUmemLocationType.CU_MEM_LOCATION_TYPE_HOST: 2>))"
    )
    assert list(inspect.signature(cu.CUmemAccessDesc).parameters) == ["location", "flags"]
    assert str(inspect.signature(cu.CUuuid)).endswith(" = ...)")


def test_a_misspelt_field_is_refused():
    with pytest.raises(TypeError, match=r"no field 'flag'\. Its fields are location, flags"):
        cu.CUmemAccessDesc(flag=1)
    with pytest.raises(AttributeError):
        cu.CUmemAccessDesc().flag = 1


def test_an_inner_struct_is_a_view_that_outlives_its_parent():
    access = cu.CUmemAccessDesc()
    location = access.location
    location.id = 3
    assert access.location.id == 3
    del access
    gc.collect()
    assert location.id == 3


def test_copies_are_equal_and_independent():
    original = cu.CUDA_MEMCPY2D(Height=4)
    for twin in (copy.copy(original), pickle.loads(pickle.dumps(original))):
        assert twin == original
        twin.Height = 5
        assert original.Height == 4


def test_a_temporary_in_a_pointer_field_lives_as_long_as_any_copy_points_to_it():
    first = cu.CUDA_MEMCPY3D(srcHost=np.full(64, 7, "uint8"))
    array = weakref.ref(first.srcHost)
    holder = cu.CUDA_MEMCPY_NODE_PARAMS(copyParams=first)
    del first
    gc.collect()
    address = cu.CUDA_MEMCPY3D.from_bytes(bytes(holder.copyParams)).srcHost
    assert ctypes.string_at(address, 64) == b"\7" * 64
    with pytest.raises(TypeError, match="points to other objects"):
        pickle.dumps(holder)
    holder.copyParams.srcHost = None
    assert array() is None


def test_overwriting_an_inner_struct_lets_go_of_what_it_pointed_to():
    holder = cu.CUDA_MEMCPY_NODE_PARAMS(copyParams={"srcHost": np.zeros(4)})
    array = weakref.ref(holder.copyParams.srcHost)
    holder.copyParams = cu.CUDA_MEMCPY3D()
    assert array() is None


def test_a_struct_in_a_cycle_is_collected_and_unpins_its_buffer():
    buffer = bytearray(8)
    cycle = [cu.CUDA_MEMCPY2D(dstHost=buffer)]
    cycle.append(cycle)
    with pytest.raises(BufferError):
        buffer.clear()
    del cycle
    gc.collect()
    buffer.clear()


def test_a_field_that_the_driver_writes_through_refuses_read_only_memory():
    with pytest.raises(TypeError, match=r"CUDA_MEMCPY2D\.dstHost is read-only"):
        cu.CUDA_MEMCPY2D(dstHost=b"1234")


def test_an_array_sets_its_count_and_a_larger_count_never_reaches_the_driver(driver_of):
    driver_of("int cuLaunchKernelEx() { return 0; }")
    config = cu.CUlaunchConfig(attrs=[cu.CUlaunchAttribute(), cu.CUlaunchAttribute()])
    assert config.numAttrs == 2
    cu.cuLaunchKernelEx(config, 1)
    config.numAttrs = 3
    with pytest.raises(ValueError, match="numAttrs is 3, but an array that it counts has 2"):
        cu.cuLaunchKernelEx(config, 1)


def test_a_tensor_map_is_aligned():
    assert {cu.CUtensorMap()._address % 64 for _ in range(50)} == {0}
