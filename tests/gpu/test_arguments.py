"""Arguments, as the kernel itself sees them."""

import ctypes

import numpy as np
import pytest

import cudajit
from cudajit import driver as cu
from tests.cudajit.launch import cases


@pytest.mark.parametrize(
    ("ctype", "value", "expected"), cases.ACCEPTED, ids=cases.labels(cases.ACCEPTED)
)
def test_a_value_arrives_as_its_declared_type(ctype, value, expected):
    out = cudajit.zeros(len(expected), "uint8")
    for _ in range(2):  # a type that is new to cudajit takes another path the first time
        cases.echoes()[f"echo<{ctype}>"][1, 1](value, out.fill(0xEE))
        received = bytearray(out.to_bytes())
        if ctype == "Mixed":
            received[1:8] = bytes(7)  # a copy of a struct need not keep its padding
        assert received == expected


def test_parameters_of_awkward_sizes_and_alignments_keep_their_places():
    kernel = cudajit.compile("""
        struct Mixed { char tag; double weight; float4 at; };
        struct Empty {};
        __global__ void awkward(char a, Mixed b, Empty, bool c, float3 d, short e, double* out) {
            double values[] = {1. * a, 1. * b.tag, b.weight, b.at.w, 1. * c, d.z, 1. * e};
            for (double value : values) *out++ = value;
        }
    """)["awkward"]
    out = cudajit.empty(7, "float64")
    kernel[1, 1](5, cases.MIXED_BYTES, b"\0", True, (6, 7, 8), -9, out)
    assert out.to_numpy().tolist() == [5, ord("x"), 2.5, 4, 1, 8, -9]


def test_a_tensor_map_passes_by_value():
    if cudajit.Device().compute_capability < (9, 0):
        pytest.skip("tensor maps need compute capability 9.0")
    kernel = cudajit.compile("""
        struct alignas(64) TensorMap { unsigned char bytes[128]; };
        __global__ void copy(char, const __grid_constant__ TensorMap map, unsigned char* out) {
            out[threadIdx.x] = map.bytes[threadIdx.x];
        }
    """)["copy"]
    matrix, out = cudajit.empty((64, 64), "float32"), cudajit.empty(128, "uint8")
    tensor_map = cu.cuTensorMapEncodeTiled(
        tensorDataType=cu.CU_TENSOR_MAP_DATA_TYPE_FLOAT32,
        globalAddress=matrix.handle,
        globalDim=[64, 64],
        globalStrides=[256],
        boxDim=[16, 16],
        elementStrides=[1, 1],
        interleave=cu.CU_TENSOR_MAP_INTERLEAVE_NONE,
        swizzle=cu.CU_TENSOR_MAP_SWIZZLE_NONE,
        l2Promotion=cu.CU_TENSOR_MAP_L2_PROMOTION_NONE,
        oobFill=cu.CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
    )
    kernel[1, 128](0, tensor_map, out)
    assert out.to_bytes() == bytes(tensor_map) != bytes(128)


@pytest.fixture(scope="module")
def scale():
    return cudajit.compile(
        'extern "C" __global__ void scale(float a, float* x) { x[threadIdx.x] *= a; }'
    )


def test_a_module_without_source_is_checked_by_count_and_size(scale):
    launch = cudajit.Module(scale.image)["scale"][1, 4]
    x = cudajit.to_device(np.ones(4, "float32"))
    launch(np.float32(2), x)
    launch(ctypes.c_float(3), np.uint64(x.handle))
    assert x.to_numpy().tolist() == [6] * 4
    with pytest.raises(TypeError, match="no known C type"):
        launch(2.0, x)
    if cu.cuDriverGetVersion() >= 12040:
        with pytest.raises(TypeError, match="expected 4 bytes, got 8"):
            launch(np.float64(2), x)
        with pytest.raises(TypeError, match="takes 2 arguments, got 1"):
            launch(np.float32(2))


@pytest.mark.parametrize("allocate", [cudajit.pinned, cudajit.managed])
def test_a_kernel_reaches_pinned_and_managed_memory(scale, allocate):
    x = allocate(4, "float32").fill(2)
    scale["scale"][1, 4](4, x)
    assert x.to_numpy().tolist() == [8] * 4


def test_memory_of_another_context_is_refused_unless_the_kernel_reaches_it(scale):
    launch = scale["scale"][1, 4]
    with cudajit.Context() as other:
        x = cudajit.to_device(np.ones(4, "float32"))
        try:
            launch(2, x)
        except ValueError as error:
            assert "another context" in str(error)
        else:
            cudajit.Device().synchronize()
            assert x.to_numpy().tolist() == [2] * 4
        assert cudajit.Context.current() == other
