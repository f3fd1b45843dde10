"""`strided`, `untyped` and `tensor_map`."""

import gc
import pickle
import struct

import numpy as np
import pytest

import cudajit
from cudajit import driver as cu
from cudajit import strided, tensor_map, untyped
from tests.cudajit.interop.producers import DLPackArray, InterfaceArray
from tests.fake import PTX

MAPS = """
struct alignas(64) Map { unsigned long long words[16]; };
struct Maps { Map a; int n; };
__global__ void one(const __grid_constant__ Map map) {}
__global__ void inside(const __grid_constant__ Maps maps) {}
__global__ void by_pointer(const Map* map) {}
"""


@pytest.fixture
def memory(fake):
    return cudajit.empty((16, 32), "float32")


def test_each_wrapper_lifts_one_check_and_the_errors_name_them(echo, memory):
    address = struct.pack("<Q", memory.handle)
    column = InterfaceArray(memory.handle, strides=(128,))
    both = InterfaceArray(memory.handle, strides=(128,), typestr="<i4")
    for wrong in column, untyped(column):
        with pytest.raises(ValueError, match=r"not C-contiguous.*cudajit\.strided\(array\)"):
            echo("float*", wrong)
    for wrong in memory.view("int32"), strided(both):
        with pytest.raises(TypeError, match=r"got one of int32.*cudajit\.untyped\(array\)"):
            echo("float*", wrong)
    right = strided(column), untyped(memory.view("int32")), strided(untyped(both))
    assert [echo("float*", it) for it in (*right, untyped(strided(both)))] == [address] * 4
    assert repr(right[2]) == "cudajit.untyped(cudajit.strided(<InterfaceArray>))"


def test_all_other_checks_stay(echo, memory):
    def lifted(array):
        return strided(untyped(array))

    with pytest.raises(ValueError, match="read-only"):
        echo("float*", lifted(InterfaceArray(0, data=(memory.handle, True))))
    with pytest.raises(ValueError, match="not a multiple of 16"):
        echo("float4*", lifted(memory[0, 1:]))
    with pytest.raises(TypeError, match="host memory"):
        echo("float*", lifted(np.ones(4)))
    with pytest.raises(TypeError, match="expected an integer"):
        echo("int", lifted(memory))
    with cudajit.Context.primary(1):
        far = cudajit.empty(4)
    with pytest.raises(ValueError, match="on device 1"):
        echo("float*", lifted(far))
    assert echo("float*", lifted(None)) == bytes(8)


def test_a_kernel_without_a_signature_takes_them_too(fake, memory):
    launches = fake.watch_launches(8)
    cudajit.Module(PTX)["bare"][1, 1](strided(DLPackArray(memory.handle, strides=(32,))))
    assert launches[0].parameters == [struct.pack("<Q", memory.handle)]


def test_an_array_for_a_vector_of_another_type_is_told_to_go_untyped(echo):
    with pytest.raises(TypeError, match=r"got one of bfloat16; pass cudajit\.untyped"):
        echo("float4*", cudajit.empty(8, "bfloat16"))


def test_a_void_pointer_takes_types_that_have_no_dtype_here(echo, memory):
    nibbles, pairs = DLPackArray(memory.handle), DLPackArray(memory.handle)
    nibbles.element, pairs.element = (17, 4, 1), (17, 4, 2)
    dates = InterfaceArray(memory.handle, typestr="<M8[ns]")
    pinned = cudajit.pinned(4, "int64")
    for array in nibbles, pairs, dates, np.asarray(pinned).view("M8[s]"):
        address = pinned.handle if isinstance(array, np.ndarray) else memory.handle
        assert echo("void*", array) == echo("char*", untyped(array)) == struct.pack("<Q", address)
        with pytest.raises(TypeError, match="expected an array of float32"):
            echo("float2*", array)
    with pytest.raises(TypeError, match=r"unsupported dtype <M8\[ns\]"):
        cudajit.to_device(dates)


def test_a_masked_view_of_pinned_memory_is_refused(echo):
    array = np.asarray(cudajit.pinned(2, "float32"))
    with pytest.raises(ValueError, match="masked items"):
        echo("float*", np.ma.array(array, mask=[0, 1]))


def test_a_tensor_map_gives_the_driver_its_axes_from_last_to_first(memory):
    part = InterfaceArray(memory.handle, shape=(5, 20), strides=(256, 4))
    made = tensor_map(part, (4, 8), swizzle=64, steps=(2, 1), l2_promotion=128, fill_nan=True)
    choices = cu.CU_TENSOR_MAP_SWIZZLE_64B, cu.CU_TENSOR_MAP_L2_PROMOTION_L2_128B, 1
    start = memory.handle, cu.CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 2, *choices
    assert struct.unpack("<14Q16x", bytes(made)) == (*start, 20, 5, 256, 0, 8, 4, 1, 2)
    assert (made.array, repr(made)) == (part, "<TensorMap of a InterfaceArray>")
    with pytest.raises(TypeError, match="cannot pickle"):
        pickle.dumps(made)


def test_an_axis_of_one_element_may_have_any_stride(memory):
    row = InterfaceArray(memory.handle, shape=(1, 5))
    assert struct.unpack_from("<3Q", bytes(tensor_map(row, (1, 4))), 48) == (5, 1, 16)


@pytest.mark.parametrize(
    ("dtype", "name"),
    [("bfloat16", "BFLOAT16"), ("float8_e4m3fn", "UINT8"), ("int16", "UINT16"), ("int64", "INT64")],
)
def test_a_tensor_map_takes_its_type_from_the_array(memory, dtype, name):
    data = bytes(tensor_map(memory.view(dtype), (1, 16)))
    assert data[8] == cu.CUtensorMapDataType[f"CU_TENSOR_MAP_DATA_TYPE_{name}"]


@pytest.mark.parametrize(
    ("array", "options", "message"),
    [
        ({"shape": ()}, {}, "1 to 5 axes, and the array has 0"),
        ({"shape": (1,) * 6}, {}, "1 to 5 axes, and the array has 6"),
        ({"shape": (0, 32)}, {}, "axis 0 has 0 elements"),
        ({"shape": (1 << 33, 32)}, {}, "axis 0 has 8589934592 elements"),
        ({"strides": (4, 64)}, {}, "last axis must be contiguous"),
        ({"shape": (16, 30)}, {}, "axis 0 has a stride of 120 bytes.*multiple of 16"),
        ({"strides": (1 << 40, 4)}, {}, "axis 0 has a stride of 1099511627776"),
        ({"strides": (-128, 4)}, {}, "axis 0 has a stride of -128"),
        ({"start": 4}, {}, "address must be a multiple of 16"),
        ({"typestr": "<i4"}, {"fill_nan": True}, "fill_nan needs floats"),
        ({}, {"box": 4}, r"box has 1 axes, and the array has the shape \(16, 32\)"),
        ({}, {"box": (257, 4)}, r"box\[0\] is 257, and must be from 1 to 256"),
        ({}, {"box": (4, 0)}, r"box\[1\] is 0"),
        ({}, {"box": (4, 6)}, r"last axis has 24 bytes \(6 of float32\).*multiple of 16"),
        ({}, {"box": (4, 64), "swizzle": 128}, "256 bytes.*no more than the swizzle's 128"),
        ({}, {"box": (256, 256)}, "262144 bytes, and must fit in shared memory"),
        ({}, {"swizzle": 16}, r"swizzle is None or one of \(0, 32, 64, 128\) bytes, not 16"),
        ({}, {"l2_promotion": 32}, "l2_promotion is None or one of"),
        ({}, {"steps": (9, 1)}, r"steps\[0\] is 9, and must be from 1 to 8"),
        ({}, {"steps": (1, 2)}, "step along the last axis must be 1"),
    ],
)
def test_a_broken_limit_is_named(fake, memory, array, options, message):
    changes = {"shape": (16, 32)} | array
    given = InterfaceArray(memory.handle + changes.pop("start", 0), **changes)
    with pytest.raises(ValueError, match=message):
        tensor_map(given, **{"box": (4, 4)} | options)
    assert not fake.calls("cuTensorMapEncodeTiled")


def test_a_tensor_map_needs_an_array_and_a_gpu_that_has_the_hardware(fake, memory):
    with pytest.raises(TypeError, match="expected a GPU array, got the int"):
        tensor_map(memory.handle, (4, 4))
    with pytest.raises(TypeError, match="1, 2, 4 or 8 bytes, unlike complex128"):
        tensor_map(memory.view("complex128"), (4, 4))
    with pytest.raises(TypeError, match="box is a tuple with an integer for each axis"):
        tensor_map(memory, (4, 4.0))
    fake.configure(capability=(8, 6))
    with pytest.raises(cudajit.Error, match=r"need compute capability 9\.0"):
        tensor_map(memory, (4, 4))


def test_a_tensor_map_keeps_its_array_and_so_does_its_launch(fake, load):
    kernel, launches = load(MAPS, "inside")
    stream = cudajit.Stream()
    with fake.lazy():
        made = tensor_map(cudajit.empty((8, 8), "float32"), (4, 4))
        kernel[1, 1, stream]({"a": made, "n": 1})
        assert launches[0].parameters[0][:128] == bytes(made)
        del made
        gc.collect()
        assert fake.live("allocations") == 1
        stream.synchronize()
        assert fake.live("allocations") == 0


def test_a_tensor_map_that_cannot_be_right_is_refused(load, memory):
    array = InterfaceArray(memory.handle)
    moved, closed = tensor_map(array, 4), tensor_map(memory, (4, 4))
    with pytest.raises(TypeError, match="take the map by value"):
        load(MAPS, "by_pointer")[0][1, 1](moved)
    with pytest.raises(TypeError, match="goes to a CUtensorMap, not to Maps"):
        load(MAPS, "inside")[0][1, 1](moved)
    array.__cuda_array_interface__["data"] = memory.handle + 16, False
    with pytest.raises(ValueError, match="array has moved"):
        load(MAPS, "one")[0][1, 1](moved)
    memory.close()
    with pytest.raises(cudajit.ClosedError, match=r"argument 1 \(map\)"):
        load(MAPS, "one")[0][1, 1](closed)
