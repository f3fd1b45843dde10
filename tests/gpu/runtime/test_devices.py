"""Devices, errors and logs."""

import pytest

from cudajit_bindings import CudaError, OutOfMemoryError
from cudajit_bindings import driver as cu
from cudajit_bindings import runtime as rt

from .support import one_float


def test_the_runtime_describes_the_device_as_the_driver_does():
    rt.cudaInitDevice(0, 0, 0)
    properties = rt.cudaGetDeviceProperties(rt.cudaGetDevice())
    assert (properties.name, properties.uuid) == (cu.cuDeviceGetName(0), cu.cuDeviceGetUuid(0))
    assert properties.totalGlobalMem == rt.cudaMemGetInfo()[1] == cu.cuDeviceTotalMem(0)
    assert properties.warpSize == rt.cudaDeviceGetAttribute(rt.cudaDevAttrWarpSize, 0) == 32
    assert rt.cudaGetDeviceCount() == cu.cuDeviceGetCount()
    assert rt.cudaDriverGetVersion() == cu.cuDriverGetVersion()
    assert rt.cudaRuntimeGetVersion() // 1000 == rt.CUDART_VERSION // 1000
    assert rt.cudaDeviceGetByPCIBusId(rt.cudaDeviceGetPCIBusId(0)) == 0
    assert rt.cudaChooseDevice(properties) == 0
    assert rt.cudaDeviceCanAccessPeer(0, 0) == 0
    assert rt.cudaDeviceGetTexture1DLinearMaxWidth(one_float(), 0) >= 1 << 27
    operations = [rt.cudaAtomicOperationIntegerAdd, rt.cudaAtomicOperationCAS]
    expected = cu.cuDeviceGetHostAtomicCapabilities(list(map(int, operations)), 0)
    assert rt.cudaDeviceGetHostAtomicCapabilities(operations, 0) == expected


def test_the_contexts_settings_read_back():
    limit = rt.cudaDeviceGetLimit(rt.cudaLimitStackSize)
    rt.cudaDeviceSetLimit(rt.cudaLimitStackSize, limit)
    assert cu.cuCtxGetLimit(cu.CU_LIMIT_STACK_SIZE) == limit
    rt.cudaDeviceSetCacheConfig(rt.cudaFuncCachePreferNone)
    assert rt.cudaDeviceGetCacheConfig() is rt.cudaFuncCachePreferNone
    rt.cudaDeviceSetSharedMemConfig(rt.cudaSharedMemBankSizeFourByte)
    assert rt.cudaDeviceGetSharedMemConfig() is rt.cudaSharedMemBankSizeFourByte
    rt.cudaCtxResetPersistingL2Cache()
    flags = rt.cudaGetDeviceFlags()
    rt.cudaSetDeviceFlags(flags)
    rt.cudaProfilerStart()
    rt.cudaProfilerStop()
    assert rt.cudaGetDeviceFlags() == flags
    rt.cudaSetValidDevices(range(rt.cudaGetDeviceCount()))
    assert rt.cudaGetDevice() == 0


def test_an_error_is_raised_and_is_then_the_last_error():
    with pytest.raises(OutOfMemoryError, match=r"cudaErrorMemoryAllocation.*out of memory"):
        rt.cudaMalloc(1 << 60)
    assert rt.cudaPeekAtLastError() is rt.cudaGetLastError() is rt.cudaErrorMemoryAllocation
    assert rt.cudaGetLastError() is rt.cudaPeekAtLastError() is rt.cudaSuccess
    assert rt.cudaGetErrorName(rt.cudaErrorNotReady) == "cudaErrorNotReady"
    assert rt.cudaGetErrorString(rt.cudaSuccess) == "no error"


def test_entry_points_are_the_drivers():
    expected = cu.cuGetProcAddress("cuInit", 12000, 0)[0], rt.cudaDriverEntryPointSuccess
    assert rt.cudaGetDriverEntryPointByVersion("cuInit", 12000, 0) == expected
    assert rt.cudaGetDriverEntryPoint("cuInit", 0) == expected


def test_the_log_tells_why_a_call_failed(tmp_path):
    messages = []
    callback = rt.cudaLogsRegisterCallback(lambda level, text, length: messages.append(text))
    start = rt.cudaLogsCurrent(0)
    with pytest.raises(CudaError):
        cu.cuDeviceGet(999)
    rt.cudaLogsUnregisterCallback(callback)
    _, text = rt.cudaLogsDumpToMemory(start, 0)
    rt.cudaLogsDumpToFile(start, tmp_path / "log", 0)
    assert messages[0].strip() in text and messages[0].strip() in (tmp_path / "log").read_text()
