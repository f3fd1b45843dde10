"""Devices, versions, statuses and entry points."""

import ctypes
import re
import uuid

from cudajit_bindings import driver as cu

from .support import DEVICE, answer, architecture, attribute, fails_with, read, require


def test_identity():
    count = cu.cuDeviceGetCount()
    assert [cu.cuDeviceGet(ordinal) for ordinal in range(count)] == list(range(count))
    with fails_with(cu.CUDA_ERROR_INVALID_DEVICE):
        cu.cuDeviceGet(count)
    assert re.fullmatch(r"[ -~]{4,}", cu.cuDeviceGetName(DEVICE))
    assert uuid.UUID(bytes=cu.cuDeviceGetUuid(DEVICE).bytes).int
    assert cu.cuDeviceTotalMem(DEVICE) == cu.cuMemGetInfo()[1]


def test_bus_address():
    address = cu.cuDeviceGetPCIBusId(DEVICE)
    parts = [int(part, 16) for part in re.split("[:.]", address)]
    assert parts[:3] == [attribute(f"PCI_{part}_ID") for part in ("DOMAIN", "BUS", "DEVICE")]
    assert cu.cuDeviceGetByPCIBusId(address) == DEVICE


def test_every_attribute():
    values = {each: answer(cu.cuDeviceGetAttribute, each, DEVICE) for each in cu.CUdevice_attribute}
    assert values[cu.CU_DEVICE_ATTRIBUTE_WARP_SIZE] == 32
    assert values[cu.CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X] == 2**31 - 1
    assert sum(value is not None for value in values.values()) > 110


def test_the_deprecated_queries_agree_with_the_attributes():
    assert cu.cuDeviceComputeCapability(DEVICE) == divmod(architecture(), 10)
    properties = cu.cuDeviceGetProperties(DEVICE)
    assert properties.maxThreadsDim == [attribute(f"MAX_BLOCK_DIM_{axis}") for axis in "XYZ"]
    assert properties.maxGridSize == [attribute(f"MAX_GRID_DIM_{axis}") for axis in "XYZ"]
    assert properties.SIMDWidth == 32
    assert properties.textureAlign == attribute("TEXTURE_ALIGNMENT")


def test_capabilities():
    assert cu.cuDeviceCanAccessPeer(DEVICE, DEVICE) == 0
    assert cu.cuDeviceGetExecAffinitySupport(cu.CU_EXEC_AFFINITY_TYPE_SM_COUNT, DEVICE) in (0, 1)
    width = cu.cuDeviceGetTexture1DLinearMaxWidth(cu.CU_AD_FORMAT_FLOAT, 1, DEVICE)
    assert 2**27 <= width <= 2**32


def test_host_atomics_have_one_answer_for_each_operation():
    require("cuDeviceGetHostAtomicCapabilities")
    operations = [each for each in cu.CUatomicOperation if not each.name.endswith("N_MAX")]
    singly = [cu.cuDeviceGetHostAtomicCapabilities([each], DEVICE)[0] for each in operations]
    assert cu.cuDeviceGetHostAtomicCapabilities(operations, DEVICE) == singly


def test_flushing_remote_writes():
    require("GPU_DIRECT_RDMA_FLUSH_WRITES_OPTIONS")
    target = cu.CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TARGET_CURRENT_CTX
    cu.cuFlushGPUDirectRDMAWrites(target, cu.CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TO_OWNER)
    with fails_with(cu.CUDA_ERROR_INVALID_VALUE):
        cu.cuFlushGPUDirectRDMAWrites(target, 12345)


def test_the_driver_names_each_status_as_the_header_does():
    names = {status: answer(cu.cuGetErrorName, status) for status in cu.CUresult}
    known = {status: name for status, name in names.items() if name}
    assert len(known) > 80
    assert all(getattr(cu, name) is status for status, name in known.items())
    assert cu.cuGetErrorString(cu.CUDA_ERROR_OUT_OF_MEMORY) == "out of memory"


def test_an_entry_point_can_be_called():
    address, found = cu.cuGetProcAddress("cuDriverGetVersion", 12000, 0)
    assert found is cu.CU_GET_PROC_ADDRESS_SUCCESS
    version = ctypes.c_int()
    assert ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)(address)(ctypes.byref(version)) == 0
    assert version.value == cu.cuDriverGetVersion() >= 12000


def test_a_missing_entry_point_says_why():
    assert cu.cuGetProcAddress("cuNothing", 12000, 0) == (
        0,
        cu.CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND,
    )
    too_old = cu.cuGetProcAddress("cuLibraryLoadData", 11000, 0)
    assert too_old == (0, cu.CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT)


def test_the_profiler_may_be_told_to_start_and_stop_when_none_is_attached(gpu):
    require("cuProfilerStart")
    cu.cuProfilerStart()
    pointer = gpu.upload([1, 2])
    cu.cuProfilerStop()
    assert read(pointer, 2) == [1, 2]
