"""Linear memory, pools, arrays and textures."""

import os

import numpy as np
import pytest

from cudajit_bindings import driver as cu
from cudajit_bindings import runtime as rt

from ..driver.support import host_view
from .support import ANY, IMAGE, ROW, launch, on_device, one_float, read


def test_fills_and_copies(gpu, stream):
    first, second = gpu.upload([0] * 4), gpu.upload([0] * 4)
    rt.cudaMemset(first, 1, 4)
    rt.cudaMemsetAsync(first + 4, 2, 4, stream)
    rt.cudaMemcpyAsync(first + 8, np.int32([7, 8]), 8, ANY, stream)
    rt.cudaMemcpyPeer(second, 0, first, 0, 8)
    rt.cudaMemcpyPeerAsync(second + 8, 0, first + 8, 0, 8, stream)
    assert read(second, 4) == [0x01010101, 0x02020202, 7, 8]
    attributes = rt.cudaMemcpyAttributes(srcAccessOrder=rt.cudaMemcpySrcAccessOrderStream)
    rt.cudaMemcpyBatchAsync(
        [first, first + 4], [second + 12, second + 8], [4, 4], [attributes], [0], stream
    )
    assert read(first, 2) == [8, 7]
    assert rt.cudaPointerGetAttributes(first).type is rt.cudaMemoryTypeDevice
    assert bytes(rt.cudaIpcGetMemHandle(first)) == bytes(cu.cuIpcGetMemHandle(first))
    with pytest.raises(ValueError, match="dst holds 8 bytes, but 16 are needed"):
        rt.cudaMemcpy(np.empty(2, "int32"), first, 16, ANY)


def test_two_dimensions(gpu, stream):
    pointer, pitch = rt.cudaMallocPitch(ROW, 4)
    gpu.own(pointer, rt.cudaFree)
    rt.cudaMemcpy2D(pointer, pitch, IMAGE, ROW, ROW, 4, ANY)
    rt.cudaMemset2D(pointer, pitch, 0, 4, 4)
    rt.cudaMemset2DAsync(pointer + 4, pitch, 0, 4, 4, stream)
    result, expected = np.empty_like(IMAGE), IMAGE * (np.arange(8) > 1)
    rt.cudaMemcpy2DAsync(result, ROW, pointer, pitch, ROW, 4, ANY, stream)
    rt.cudaStreamSynchronize(stream)
    assert (result == expected).all()


def test_three_dimensions(gpu, stream):
    extent = rt.cudaExtent(width=8, height=2, depth=2)
    first, second = rt.cudaMalloc3D(extent), rt.cudaMalloc3D(extent)
    for each in first, second:
        gpu.own(each.ptr, rt.cudaFree)
    result = np.zeros((2, 2, 8), "uint8")
    host = rt.cudaPitchedPtr(ptr=result, pitch=8, xsize=8, ysize=2)
    across = rt.cudaMemcpy3DPeerParms(srcPtr=first, dstPtr=second, extent=extent)
    down = rt.cudaMemcpy3DParms(srcPtr=second, dstPtr=host, extent=extent, kind=ANY)
    rt.cudaMemset3D(first, 3, extent)
    rt.cudaMemcpy3DPeer(across)
    rt.cudaMemcpy3D(down)
    assert (result == 3).all()
    rt.cudaMemset3DAsync(first, 4, extent, stream)
    rt.cudaMemcpy3DPeerAsync(across, stream)
    rt.cudaMemcpy3DAsync(down, stream)
    rt.cudaStreamSynchronize(stream)
    assert (result == 4).all()


def test_a_batch_of_boxes(gpu, stream):
    source, target = gpu.upload(range(4)), gpu.upload([0] * 4)
    src, dst = (
        {"type": rt.cudaMemcpyOperandTypePointer, "op": {"ptr": {"ptr": each}}}
        for each in (source, target)
    )
    extent, order = {"width": 16, "height": 1, "depth": 1}, rt.cudaMemcpySrcAccessOrderStream
    copy = rt.cudaMemcpy3DBatchOp(src=src, dst=dst, extent=extent, srcAccessOrder=order)
    rt.cudaMemcpy3DBatchAsync([copy], 0, stream)
    assert read(target, 4) == [0, 1, 2, 3]


def test_host_memory(gpu):
    plain = gpu.own(rt.cudaMallocHost(16), rt.cudaFreeHost)
    mapped = gpu.own(rt.cudaHostAlloc(16, rt.cudaHostAllocMapped), rt.cudaFreeHost)
    assert rt.cudaHostGetFlags(mapped) & rt.cudaHostAllocMapped
    assert rt.cudaPointerGetAttributes(plain).type is rt.cudaMemoryTypeHost
    array = np.arange(1024, dtype="int32")
    rt.cudaHostRegister(array, array.nbytes, rt.cudaHostRegisterMapped)
    launch(gpu.kernel("add"), 4, rt.cudaHostGetDevicePointer(array, 0), np.int32(10))
    rt.cudaDeviceSynchronize()
    rt.cudaHostUnregister(array)
    assert array[:5].tolist() == [10, 11, 12, 13, 4]


def test_managed_memory(gpu, stream):
    size = 1 << 16
    pointer = gpu.own(rt.cudaMallocManaged(size, rt.cudaMemAttachGlobal), rt.cudaFree)
    host_view(pointer, 2)[:] = 5, 6
    rt.cudaMemAdvise(pointer, size, rt.cudaMemAdviseSetAccessedBy, on_device())
    rt.cudaMemPrefetchAsync(pointer, size, on_device(), 0, stream)
    rt.cudaMemPrefetchBatchAsync([pointer], [size], [on_device()], [0], 0, stream)
    rt.cudaStreamAttachMemAsync(stream, pointer, 0, rt.cudaMemAttachGlobal)
    assert read(pointer, 2) == [5, 6]
    assert rt.cudaMemRangeGetAttribute(rt.cudaMemRangeAttributeAccessedBy, pointer, size) == [0]
    asked = [rt.cudaMemRangeAttributeReadMostly, rt.cudaMemRangeAttributeLastPrefetchLocation]
    assert rt.cudaMemRangeGetAttributes(asked, pointer, size) == [False, 0]


def test_pools(gpu, stream):
    pinned, default = rt.cudaMemAllocationTypePinned, rt.cudaDeviceGetDefaultMemPool(0)
    by_file = rt.cudaMemHandleTypePosixFileDescriptor
    properties = rt.cudaMemPoolProps(allocType=pinned, location=on_device(), handleTypes=by_file)
    pool = gpu.own(rt.cudaMemPoolCreate(properties), rt.cudaMemPoolDestroy)
    assert rt.cudaMemGetDefaultMemPool(on_device(), pinned) == default
    rt.cudaDeviceSetMemPool(0, pool)
    assert rt.cudaDeviceGetMemPool(0) == rt.cudaMemGetMemPool(on_device(), pinned) == pool
    rt.cudaMemSetMemPool(on_device(), pinned, default)
    rt.cudaMemPoolSetAttribute(pool, rt.cudaMemPoolAttrReleaseThreshold, 1 << 40)
    assert rt.cudaMemPoolGetAttribute(pool, rt.cudaMemPoolAttrReleaseThreshold) == 1 << 40
    access = rt.cudaMemAccessFlagsProtReadWrite
    rt.cudaMemPoolSetAccess(pool, [{"location": on_device(), "flags": access}])
    assert rt.cudaMemPoolGetAccess(pool, on_device()) is access

    descriptor = rt.cudaMemPoolExportToShareableHandle(pool, by_file, 0)
    os.close(descriptor)
    pointers = rt.cudaMallocFromPoolAsync(512, pool, stream), rt.cudaMallocAsync(512, stream)
    assert rt.cudaMemPoolGetAttribute(pool, rt.cudaMemPoolAttrUsedMemCurrent) == 512
    assert any(bytes(rt.cudaMemPoolExportPointer(pointers[0])))
    for pointer in pointers:
        rt.cudaFreeAsync(pointer, stream)
    rt.cudaStreamSynchronize(stream)
    rt.cudaMemPoolTrimTo(pool, 0)
    assert rt.cudaMemPoolGetAttribute(pool, rt.cudaMemPoolAttrReservedMemCurrent) == 0


def image_in(array):
    image = np.empty_like(IMAGE)
    rt.cudaMemcpy2DFromArray(image, ROW, array, 0, 0, ROW, 4, ANY)
    return image


def test_arrays(gpu, stream):
    first, second, result = gpu.array(), gpu.array(), np.empty_like(IMAGE)
    description, extent, flags = rt.cudaArrayGetInfo(first)
    assert (description, extent.width, extent.height, flags) == (one_float(), 8, 4, 0)
    assert rt.cudaGetChannelDesc(first) == one_float()
    assert cu.cuArrayGetDescriptor(first).Width == 8
    rt.cudaMemcpy2DToArrayAsync(first, 0, 0, 2 * IMAGE, ROW, ROW, 4, ANY, stream)
    rt.cudaMemcpy2DArrayToArray(second, 0, 0, first, 0, 0, ROW, 4, ANY)
    rt.cudaMemcpy2DFromArrayAsync(result, ROW, second, 0, 0, ROW, 4, ANY, stream)
    rt.cudaStreamSynchronize(stream)
    assert (result == 2 * IMAGE).all() and (image_in(first) == result).all()

    rt.cudaMemcpyToArray(first, 0, 0, 3 * IMAGE, IMAGE.nbytes, ANY)
    rt.cudaMemcpyToArrayAsync(first, 0, 0, IMAGE, ROW, ANY, stream)
    rt.cudaMemcpyArrayToArray(second, 0, 0, first, 0, 0, IMAGE.nbytes, ANY)
    rt.cudaMemcpyFromArray(result, second, 0, 0, IMAGE.nbytes, ANY)
    assert (result == IMAGE * [[1], [3], [3], [3]]).all()
    rt.cudaMemcpyFromArrayAsync(result, second, 0, 1, ROW, ANY, stream)
    rt.cudaStreamSynchronize(stream)
    assert (result[0] == 3 * IMAGE[1]).all()


def test_mipmaps_and_late_mapped_arrays(gpu):
    extent, late = rt.cudaExtent(width=256, height=256), rt.cudaArrayDeferredMapping
    mipmap = rt.cudaMallocMipmappedArray(one_float(), extent, 3, 0)
    gpu.own(mipmap, rt.cudaFreeMipmappedArray)
    assert rt.cudaArrayGetInfo(rt.cudaGetMipmappedArrayLevel(mipmap, 2))[1].width == 64
    array = gpu.own(rt.cudaMalloc3DArray(one_float(), extent, late), rt.cudaFreeArray)
    assert rt.cudaArrayGetMemoryRequirements(array, 0).size >= 4 * 256 * 256
    mipmap = rt.cudaMallocMipmappedArray(one_float(), extent, 2, late)
    gpu.own(mipmap, rt.cudaFreeMipmappedArray)
    assert rt.cudaMipmappedArrayGetMemoryRequirements(mipmap, 0).size > 4 * 256 * 256


def resource(array):
    return rt.cudaResourceDesc(resType=rt.cudaResourceTypeArray, res={"array": {"array": array}})


def test_a_texture(gpu):
    array, out = gpu.array(), gpu.upload([0], "float32")
    view = rt.cudaResourceViewDesc(format=rt.cudaResViewFormatFloat1, width=8, height=4)
    description = rt.cudaTextureDesc(addressMode=[rt.cudaAddressModeClamp] * 2)
    texture = rt.cudaCreateTextureObject(resource(array), description, view)
    gpu.own(texture, rt.cudaDestroyTextureObject)
    launch(gpu.kernel("sample"), 1, out, np.uint64(texture), *np.float32([2.5, 1.5, 0]))
    assert read(out, 1, "float32") == [IMAGE[1, 2]]
    assert rt.cudaGetTextureObjectResourceDesc(texture).res.array.array == array
    assert rt.cudaGetTextureObjectTextureDesc(texture).addressMode[0] is rt.cudaAddressModeClamp
    assert rt.cudaGetTextureObjectResourceViewDesc(texture).width == 8


def test_a_surface(gpu):
    array = gpu.array(rt.cudaArraySurfaceLoadStore)
    rt.cudaMemcpy2DToArray(array, 0, 0, 0 * IMAGE, ROW, ROW, 4, ANY)
    surface = gpu.own(rt.cudaCreateSurfaceObject(resource(array)), rt.cudaDestroySurfaceObject)
    rt.cudaLaunchKernel(gpu.kernel("paint"), rt.dim3(x=4), rt.dim3(x=8), [np.uint64(surface)], 0)
    assert (image_in(array) == IMAGE).all()
    assert rt.cudaGetSurfaceObjectResourceDesc(surface).res.array.array == array
