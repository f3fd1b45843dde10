"""Libraries, launches, streams and events, and how they mix with the driver's and our own."""

import numpy as np

import cudajit
from cudajit_bindings import driver as cu
from cudajit_bindings import runtime as rt

from ..driver.support import KERNELS, build, held_up
from .support import ANY, arguments, launch, read


def test_libraries(gpu, tmp_path):
    source = 'extern "C" { __device__ int plain = 7; __managed__ int shared = 8; }' + KERNELS
    (tmp_path / "code.cubin").write_bytes(build(source))
    library = gpu.own(rt.cudaLibraryLoadFromFile(tmp_path / "code.cubin"), rt.cudaLibraryUnload)
    kernels = rt.cudaLibraryEnumerateKernels(library)
    assert len(kernels) == rt.cudaLibraryGetKernelCount(library) == KERNELS.count("__global__")
    assert rt.cudaLibraryGetKernel(library, "add") in kernels
    plain, size = rt.cudaLibraryGetGlobal(library, "plain")
    assert (read(plain, 1), size) == ([7], 4)
    assert read(rt.cudaLibraryGetManaged(library, "shared")[0], 1) == [8]


def test_what_a_kernel_says_of_itself(gpu):
    kernel, dynamic = gpu.kernel("reverse"), rt.cudaFuncAttributeMaxDynamicSharedMemorySize
    rt.cudaKernelSetAttributeForDevice(kernel, dynamic, 1024, 0)
    rt.cudaFuncSetAttribute(kernel, dynamic, 2048)
    rt.cudaFuncSetCacheConfig(kernel, rt.cudaFuncCachePreferShared)
    rt.cudaFuncSetSharedMemConfig(kernel, rt.cudaSharedMemBankSizeFourByte)
    found = rt.cudaFuncGetAttributes(kernel)
    assert (found.maxThreadsPerBlock, found.maxDynamicSharedSizeBytes) == (128, 2048)
    assert (rt.cudaFuncGetName(kernel), rt.cudaFuncGetParamInfo(kernel, 0)) == ("reverse", (0, 8))
    blocks = rt.cudaOccupancyMaxActiveBlocksPerMultiprocessor(kernel, 128, 0)
    assert blocks == rt.cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(kernel, 128, 0, 0)
    assert blocks > 1 and rt.cudaOccupancyAvailableDynamicSMemPerBlock(kernel, 1, 128) >= 2048


def test_each_way_to_launch(gpu, stream):
    data, add = gpu.upload(range(4)), gpu.kernel("add")
    launch(add, 4, data, np.int32(10), stream=stream)
    config = rt.cudaLaunchConfig_t(gridDim={"x": 2}, blockDim={"x": 2}, stream=stream)
    rt.cudaLaunchKernelExC(config, add, arguments(data, np.int32(100)))
    shape = rt.dim3(x=4), rt.dim3()
    rt.cudaLaunchCooperativeKernel(add, *shape, arguments(data, np.int32(1000)), 0, stream)
    assert read(data, 4) == [1110, 1111, 1112, 1113]
    if rt.cudaDeviceGetAttribute(rt.cudaDevAttrClusterLaunch, 0):
        assert rt.cudaOccupancyMaxPotentialClusterSize(add, config) >= 2
        cluster = {"clusterDim": {"x": 2, "y": 1, "z": 1}}
        config.attrs = [{"id": rt.cudaLaunchAttributeClusterDimension, "val": cluster}]
        assert rt.cudaOccupancyMaxActiveClusters(add, config) > 0


def test_what_a_stream_says_of_itself(gpu, stream):
    _, urgent = rt.cudaDeviceGetStreamPriorityRange()
    other = rt.cudaStreamCreateWithPriority(rt.cudaStreamNonBlocking, urgent)
    gpu.own(other, rt.cudaStreamDestroy)
    assert (rt.cudaStreamGetPriority(other), rt.cudaStreamGetDevice(other)) == (urgent, 0)
    assert rt.cudaStreamGetFlags(other) == rt.cudaStreamNonBlocking
    assert rt.cudaStreamGetId(other) == cu.cuStreamGetId(other)
    policy = rt.cudaStreamAttributeSynchronizationPolicy
    rt.cudaStreamSetAttribute(
        other, policy, rt.cudaStreamAttrValue(syncPolicy=rt.cudaSyncPolicySpin)
    )
    rt.cudaStreamCopyAttributes(stream, other)
    assert rt.cudaStreamGetAttribute(stream, policy).syncPolicy is rt.cudaSyncPolicySpin


def test_events_and_callbacks(gpu, stream):
    start, end, seen = gpu.event(), gpu.event(), []
    other = gpu.own(rt.cudaStreamCreateWithFlags(rt.cudaStreamNonBlocking), rt.cudaStreamDestroy)
    rt.cudaEventRecord(start, stream)
    with held_up(stream):
        rt.cudaLaunchHostFunc(stream, lambda: seen.append("first"))
        rt.cudaEventRecordWithFlags(end, stream, 0)
        rt.cudaStreamWaitEvent(other, end, 0)
        rt.cudaStreamAddCallback(other, lambda *given: seen.append(given), 0)
        assert (rt.cudaStreamQuery(other), rt.cudaEventQuery(end), seen) == (False, False, [])
    rt.cudaEventSynchronize(end)
    rt.cudaStreamSynchronize(other)
    assert (rt.cudaStreamQuery(other), rt.cudaEventQuery(end)) == (True, True)
    assert seen == ["first", (other, rt.cudaSuccess)]
    assert rt.cudaEventElapsedTime(start, end) > 0
    shared = rt.cudaEventCreateWithFlags(rt.cudaEventInterprocess | rt.cudaEventDisableTiming)
    assert any(bytes(rt.cudaIpcGetEventHandle(gpu.own(shared, rt.cudaEventDestroy))))


def test_our_owners_and_the_runtimes_handles_pass_for_one_another(stream):
    ours, event, result = cudajit.Stream(), cudajit.Event(), np.empty(4, "int32")
    buffer = cudajit.to_device(np.arange(4, dtype="int32"))
    cudajit.compile(KERNELS)["add"][1, 4, stream](buffer, 5)
    rt.cudaEventRecord(event, stream)
    rt.cudaStreamWaitEvent(ours, event, 0)
    rt.cudaMemcpyAsync(result, buffer, 16, ANY, ours)
    cu.cuStreamSynchronize(ours)
    assert result.tolist() == [5, 6, 7, 8]


def test_the_per_thread_stream_is_one_for_the_runtime_and_the_driver():
    assert rt.cudaStreamPerThread == cu.CU_STREAM_PER_THREAD
    with held_up(cu.CU_STREAM_PER_THREAD):
        assert not rt.cudaStreamQuery(rt.cudaStreamPerThread)
