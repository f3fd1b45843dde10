"""Structs as values, and what their pointers keep alive."""

import copy
import ctypes
import gc
import inspect
import pickle
import weakref
from fractions import Fraction

import numpy as np
import pytest

from cudajit_bindings import driver as cu
from cudajit_bindings import nvml
from cudajit_bindings._runtime import pointers
from cudajit_bindings._runtime.storage import Array
from tests.generator.toy import Toy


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


def test_a_pointer_field_takes_a_struct_its_fields_a_sequence_or_an_address():
    inner = cu.CUctxCigParam(sharedData=8)
    assert cu.CUctxCreateParams(cigParams=inner).cigParams is inner
    for given in ({"sharedData": 8}, [inner]):
        assert cu.CUctxCreateParams(cigParams=given).cigParams == [inner]
    assert cu.CUlaunchConfig(attrs={"id": 1}).attrs == [cu.CUlaunchAttribute(id=1)]
    for address in (16, cu.ffi.cast("void *", 16)):
        assert repr(cu.CUlaunchConfig(attrs=address)) == "CUlaunchConfig(attrs=0x10)"
        assert repr(cu.CUctxCreateParams(cigParams=address)) == "CUctxCreateParams(cigParams=0x10)"


def test_an_array_that_the_library_filled_in_reads_as_a_view():
    config = cu.CUlaunchConfig(attrs=[{"id": 1}, {"id": 2}])
    filled = cu.CUlaunchConfig.from_bytes(bytes(config))
    filled.attrs[1].id = 3
    assert [each.id for each in config.attrs] == [1, 3]
    assert cu.CUlaunchConfig(numAttrs=2).attrs == []


def test_an_array_is_a_sequence_of_one_length():
    colour = cu.CUDA_TEXTURE_DESC(borderColor=[1, 2, 3]).borderColor
    colour[-1] = 4
    assert (colour[1:], repr(colour)) == ([2, 3, 4], "[1.0, 2.0, 3.0, 4.0]")
    with pytest.raises(IndexError, match="index 4 is outside an array of 4"):
        colour[4]
    with pytest.raises(TypeError, match="'slice' object cannot be interpreted as an integer"):
        colour[1:] = [0]


@pytest.mark.parametrize(
    ("kind", "field", "value", "error", "words"),
    [
        ("CUuuid", "bytes", "text", TypeError, "must be bytes, not str"),
        ("CUuuid", "bytes", bytes(17), ValueError, "holds 16 bytes, not 17"),
        ("CUuuid", "bytes", [256], ValueError, "cannot take this value"),
        ("CUDA_TEXTURE_DESC", "borderColor", [0] * 5, ValueError, "holds 4 items, not 5"),
        ("CUDA_TEXTURE_DESC", "borderColor", {1.0}, TypeError, "must be a sequence, not set"),
        ("CUDA_TEXTURE_DESC", "mipmapLevelBias", "1", TypeError, "must be a number, not str"),
        ("CUDA_TEXTURE_DESC", "mipmapLevelBias", np.ones(2), TypeError, "must be a number"),
        ("CUDA_TEXTURE_DESC", "mipmapLevelBias", np.complex64(1j), TypeError, "must be a real"),
        ("CUDA_TEXTURE_DESC", "mipmapLevelBias", 10**400, OverflowError, "is too large"),
        ("CUmemAccessDesc", "location", 1, TypeError, "must be a CUmemLocation, not int"),
        ("CUctxCreateParams", "cigParams", cu.CUuuid(), TypeError, "must be a CUctxCigParam"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_refused_value_names_its_field_and_changes_nothing(kind, field, value, error, words):
    struct = getattr(cu, kind)()
    with pytest.raises(error, match=rf"{kind}\w*\.{field}\S* {words}"):
        setattr(struct, field, value)
    assert not any(bytes(struct))


def test_a_real_field_takes_any_real_number():
    for number in (2, np.float16(2), np.array(2), Fraction(2), 2 + 0j, cu.ffi.cast("float", 2)):
        assert cu.CUDA_TEXTURE_DESC(mipmapLevelBias=number).mipmapLevelBias == 2


def test_bytes_of_another_size_make_no_struct():
    with pytest.raises(ValueError, match="is 16 bytes, not 15"):
        cu.CUuuid.from_bytes(bytes(15))


class Owner:
    handle = 4096


def test_the_owner_of_a_device_pointer_lives_until_the_field_is_null():
    memcpy = cu.CUDA_MEMCPY2D(dstDevice=(owner := Owner()))
    reference = weakref.ref(owner)
    del owner
    memcpy.dstDevice += 64
    assert reference() is not None
    memcpy.dstDevice = None
    assert reference() is None


def test_a_deep_copy_has_its_own_arrays_and_structs_but_shares_memory():
    shared = cu.CUuuid()
    original = cu.CUctxCreateParams(
        execAffinityParams=[{"type": 1}], cigParams=cu.CUctxCigParam(sharedData=shared)
    )
    twin = copy.deepcopy(original)
    twin.execAffinityParams[0].type = twin.cigParams.sharedDataType = 7
    assert (original.execAffinityParams[0].type, original.cigParams.sharedDataType) == (1, 0)
    assert twin.cigParams.sharedData is shared
    as_c_sees_it = cu.CUctxCreateParams.from_bytes(bytes(twin))
    assert as_c_sees_it.execAffinityParams[0].type == 7
    assert as_c_sees_it.cigParams == twin.cigParams._address


@pytest.mark.parametrize("order", [list, reversed])
def test_of_arrays_that_share_a_count_none_is_cut_short(driver_of, order):
    driver_of("int cuGraphExternalSemaphoresSignalNodeSetParams() { return 0; }")
    fields = order([("extSemArray", [1, 2, 3]), ("paramsArray", [{}])])
    signal = cu.CUDA_EXT_SEM_SIGNAL_NODE_PARAMS(**dict(fields))
    with pytest.raises(ValueError, match="numExtSems is 3, but an array that it counts has 1"):
        cu.cuGraphExternalSemaphoresSignalNodeSetParams(1, signal)
    signal.extSemArray = [1]
    assert signal.numExtSems == 1
    cu.cuGraphExternalSemaphoresSignalNodeSetParams(1, signal)


def test_a_count_within_an_array_is_checked_too():
    outer = nvml.nvmlNvlinkTelemetrySamples_v1_t(telemetrySamples=[{"samples": [0]}])
    outer.telemetrySamples[0].sampleCount = 2
    with pytest.raises(ValueError, match="sampleCount is 2, but an array that it counts has 1"):
        _ = outer._pointer


UNUSUAL = """
typedef struct __attribute__((packed)) { char tag; const void *data; } toyPacked;
typedef struct { toyPacked inner; } toyOuter;
typedef struct toyNode { int value; struct toyNode *next; } toyNode;
"""


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    return Toy(tmp_path_factory.mktemp("toy"), UNUSUAL).load()


def test_a_copy_of_a_packed_struct_keeps_what_it_points_to(toy):
    array = np.zeros(4)
    assert toy.toyOuter(inner={"data": array}).inner.data is array


def test_a_deep_copy_of_a_ring_is_a_ring(toy):
    node = toy.toyNode()
    node.next = node
    twin = copy.deepcopy(node)
    assert twin.next is twin is not node


def test_a_field_that_can_receive_a_struct_also_takes_a_cell_of_ones_own():
    kind = pointers.Received(lambda: cu.CUuuid._kind)
    holder = Array.of(kind, [[4096], None], "holder")
    assert list(holder) == [[4096], 0]
