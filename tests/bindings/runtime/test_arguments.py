"""What the generated wrappers accept, and how they refuse the rest."""

import ctypes
import pickle
from types import SimpleNamespace

import numpy as np
import pytest

from cudajit_bindings import driver as cu

DRIVER = """
#include <string.h>
int cuStreamGetId(long stream, long *id) { *id = stream; return 0; }
int cuMemAlloc_v2(long *address, long size) { *address = size; return 0; }
int cuCtxGetLimit(long *value, int limit) { *value = limit; return 0; }
int cuMemcpyDtoH_v2(void *host, long device, long size) { memset(host, device, size); return 0; }
int cuDeviceGetByPCIBusId(int *device, const char *id) { *device = strlen(id); return 0; }
int cuModuleLoadData(long *module, const char *code) { *module = strlen(code); return 0; }
int cuLaunchKernel(long f, int a, int b, int c, int d, int e, int g, int h, long s, void **p) {
    memcpy(*(void **)p[0], p[1], f);
    return 0;
}
"""


@pytest.fixture(autouse=True)
def _driver(driver_of):
    driver_of(DRIVER)


class Foreign:
    def __int__(self):
        return 5


class OwnStream(cu.CUstream):
    pass


def test_a_handle_is_a_typed_address():
    stream = cu.CUstream(5)
    assert (int(stream), repr(stream), bool(cu.CUstream())) == (5, "CUstream(0x5)", False)
    assert stream == cu.CUstream(5) == pickle.loads(pickle.dumps(stream)) != cu.CUevent(5)
    assert len({stream, cu.CUstream(5), cu.CUstream(6)}) == 2
    assert cu.CUstream(4) < stream <= cu.CUstream(5)


def test_what_stands_for_a_handle():
    owner, protocol = (
        SimpleNamespace(handle=cu.CUstream(5)),
        SimpleNamespace(__cuda_stream__=lambda: (0, 5)),
    )
    for stream in (cu.CUstream(5), OwnStream(5), 5, np.uint64(5), Foreign(), owner, protocol):
        assert cu.cuStreamGetId(stream) == 5
    assert cu.cuStreamGetId(None) == 0


@pytest.mark.parametrize(
    "wrong", [cu.CUevent(5), SimpleNamespace(handle=cu.CUevent(5)), 5.0, "5", True, np.ones(1, int)]
)
def test_what_does_not(wrong):
    with pytest.raises(TypeError, match="hStream must be a CUstream"):
        cu.cuStreamGetId(wrong)


def test_integers_never_wrap_round():
    assert cu.cuMemAlloc(2**64 - 1) == 2**64 - 1
    assert cu.cuMemAlloc(np.int32(7)) == 7
    for size in (-1, 2**64):
        with pytest.raises(OverflowError, match="bytesize must be from 0 to"):
            cu.cuMemAlloc(size)
    with pytest.raises(TypeError, match="bytesize must be an integer, not float"):
        cu.cuMemAlloc(8.0)


def test_an_enum_takes_its_members_and_numbers_but_no_other_enums():
    assert (cu.cuCtxGetLimit(cu.CU_LIMIT_MALLOC_HEAP_SIZE), cu.cuCtxGetLimit(99)) == (2, 99)
    with pytest.raises(TypeError, match="limit must be a CUlimit"):
        cu.cuCtxGetLimit(cu.CU_FUNC_CACHE_PREFER_L1)


def test_memory_is_any_buffer_or_an_address():
    array = np.zeros((2, 2), "uint8")
    for target in (bytearray(4), array, (ctypes.c_uint8 * 4)(), np.zeros(4, [("O", "uint8")])):
        cu.cuMemcpyDtoH(target, 7, 3)
        assert bytes(target) == b"\7\7\7\0"
    cu.cuMemcpyDtoH(array.ctypes.data, 9, 4)
    assert (array == 9).all()


@pytest.mark.parametrize(
    ("target", "error", "words"),
    [
        (bytes(8), TypeError, "is read-only"),
        (np.zeros((8, 2), "uint8")[:, 0], ValueError, "is not contiguous"),
        (bytearray(7), ValueError, "holds 7 bytes, but 8 are needed"),
        (np.array([None]), TypeError, "holds Python objects"),
        (np.zeros(1, [("a", "O")]), TypeError, "holds Python objects"),
        (np.zeros(1, "datetime64[s]"), ValueError, "does not offer its memory"),
        (None, ValueError, "is a null pointer"),
        ("12345678", TypeError, "must be a buffer or an address"),
    ],
)
def test_unfit_memory_is_refused(target, error, words):
    with pytest.raises(error, match=f"dstHost {words}"):
        cu.cuMemcpyDtoH(target, 7, 8)


def test_text_is_utf8_and_never_cut_short(tmp_path):
    assert cu.cuDeviceGetByPCIBusId("é") == cu.cuDeviceGetByPCIBusId(b"ab") == 2
    assert cu.cuDeviceGetByPCIBusId(tmp_path) == len(bytes(tmp_path))
    with pytest.raises(ValueError, match="pciBusId holds a NUL"):
        cu.cuDeviceGetByPCIBusId("a\0b")
    with pytest.raises(TypeError, match="pciBusId must be a string, not int"):
        cu.cuDeviceGetByPCIBusId(7)


def arrives_as(parameter, size):
    out = np.zeros(size, "uint8")
    cu.cuLaunchKernel(size, 1, 1, 1, 1, 1, 1, 0, None, [np.uint64(out.ctypes.data), parameter])
    return out.tobytes()


def test_kernel_parameters_carry_their_own_size():
    assert arrives_as(np.float32(2), 4) == arrives_as(ctypes.c_float(2), 4) == b"\0\0\0\x40"
    assert arrives_as(cu.CUuuid(bytes=b"x" * 16), 16) == b"x" * 16
    assert arrives_as(cu.CUstream(1), 8) == (1).to_bytes(8, "little")
    for number in (2, 2.0):
        with pytest.raises(TypeError, match=r"kernelParams\[1\] is a .* size in C is not known"):
            arrives_as(number, 4)


def test_a_struct_with_a_field_named_handle_is_passed_whole():
    class Parameters(ctypes.Structure):
        _fields_ = (("size", ctypes.c_uint64), ("handle", ctypes.c_uint64))

    for struct in (Parameters(1, 2), cu.CUDA_EXTERNAL_MEMORY_HANDLE_DESC(handle={"fd": 3}, size=4)):
        assert arrives_as(struct, len(bytes(struct))) == bytes(struct)
    assert arrives_as(SimpleNamespace(handle=5), 8) == (5).to_bytes(8, "little")


def test_kernel_parameters_come_in_a_list():
    with pytest.raises(TypeError, match="kernelParams must be a list or a tuple, not bytes"):
        cu.cuLaunchKernel(0, 1, 1, 1, 1, 1, 1, 0, None, b"1234")


def test_code_is_text_any_buffer_or_an_address_and_always_ends_in_a_nul():
    with_nul = ctypes.create_string_buffer(b"abc")
    for image in ("abc", b"abc", memoryview(b"abcdef")[:3], ctypes.addressof(with_nul)):
        assert int(cu.cuModuleLoadData(image)) == 3
    with pytest.raises(ValueError, match="image is empty"):
        cu.cuModuleLoadData(b"")
    with pytest.raises(TypeError, match="data must be bytes or a string, not int"):
        cu.cuLinkAddData(1, cu.CU_JIT_INPUT_PTX, 4096)


def test_an_attribute_of_unknown_type_is_refused_with_advice():
    with pytest.raises(ValueError, match=r"no type is known for .*UNKNOWN_999.*\[values\]"):
        cu.cuMemPoolGetAttribute(1, 999)
