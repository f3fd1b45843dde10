"""Graphs that are built by hand, updated and captured."""

import threading

import numpy as np

from cudajit_bindings import driver as cu
from cudajit_bindings import runtime as rt

from .support import ANY, arguments, launch, on_device, read


def adding(kernel, data, amount):
    given = arguments(data, np.int32(amount))
    return rt.cudaKernelNodeParams(func=kernel, gridDim={}, blockDim={"x": 4}, kernelParams=given)


def filling(data, value):
    return rt.cudaMemsetParams(dst=data, value=value, elementSize=4, width=4, height=1)


def run(executable, data):
    rt.cudaGraphLaunch(executable)
    return read(data, 4)


def test_a_kernel_node(gpu, stream):
    graph, data, add = gpu.graph(), gpu.upload([0] * 4), gpu.kernel("add")
    node = rt.cudaGraphAddKernelNode(graph, None, adding(add, data, 1))
    other = rt.cudaGraphAddKernelNode(graph, [node], adding(add, data, 10))
    rt.cudaGraphKernelNodeSetParams(node, adding(add, data, 2))
    assert cu.cuGraphKernelNodeGetParams(node).blockDimX == 4
    assert rt.cudaGraphNodeGetType(node) is rt.cudaGraphNodeTypeKernel
    priority = rt.cudaKernelNodeAttributePriority
    rt.cudaGraphKernelNodeSetAttribute(node, priority, rt.cudaKernelNodeAttrValue(priority=-1))
    assert rt.cudaGraphKernelNodeGetAttribute(node, priority).priority == -1
    rt.cudaGraphKernelNodeCopyAttributes(other, node)
    executable = gpu.instantiate(graph)
    rt.cudaGraphUpload(executable, stream)
    assert run(executable, data) == [12] * 4
    rt.cudaGraphExecKernelNodeSetParams(executable, node, adding(add, data, 100))
    rt.cudaGraphNodeSetEnabled(executable, other, 0)
    assert (rt.cudaGraphNodeGetEnabled(executable, other), run(executable, data)) == (0, [112] * 4)


def test_fill_and_copy_nodes(gpu):
    graph, (first, second, third) = gpu.graph(), (gpu.upload([0] * 4) for _ in range(3))

    def copying(source):
        src, dst = ({"ptr": it, "pitch": 16, "xsize": 16, "ysize": 1} for it in (source, third))
        extent = {"width": 16, "height": 1, "depth": 1}
        return rt.cudaMemcpy3DParms(srcPtr=src, dstPtr=dst, extent=extent, kind=ANY)

    fill = rt.cudaGraphAddMemsetNode(graph, None, filling(first, 1))
    line = rt.cudaGraphAddMemcpyNode1D(graph, [fill], second, third, 16, ANY)
    box = rt.cudaGraphAddMemcpyNode(graph, [line], copying(first))
    rt.cudaGraphMemsetNodeSetParams(fill, filling(first, 2))
    rt.cudaGraphMemcpyNodeSetParams1D(line, second, first, 16, ANY)
    rt.cudaGraphMemcpyNodeSetParams(box, copying(second))
    assert rt.cudaGraphMemsetNodeGetParams(fill).value == 2
    assert rt.cudaGraphMemcpyNodeGetParams(box).srcPtr.ptr == second
    executable = gpu.instantiate(graph)
    assert run(executable, third) == [2] * 4
    rt.cudaGraphExecMemsetNodeSetParams(executable, fill, filling(first, 3))
    rt.cudaGraphExecMemcpyNodeSetParams1D(executable, line, second, third, 16, ANY)
    rt.cudaGraphExecMemcpyNodeSetParams(executable, box, copying(first))
    assert (run(executable, third), read(second, 4)) == ([3] * 4, [2] * 4)


def test_host_and_event_nodes(gpu):
    graph, events, seen = gpu.graph(), [gpu.event() for _ in range(3)], []

    def noting(text):
        return rt.cudaHostNodeParams(fn=lambda: seen.append(text))

    host = rt.cudaGraphAddHostNode(graph, None, noting("built"))
    record = rt.cudaGraphAddEventRecordNode(graph, [host], events[0])
    wait = rt.cudaGraphAddEventWaitNode(graph, [record], events[0])
    rt.cudaGraphHostNodeSetParams(host, noting("set"))
    rt.cudaGraphEventRecordNodeSetEvent(record, events[1])
    rt.cudaGraphEventWaitNodeSetEvent(wait, events[1])
    assert rt.cudaGraphHostNodeGetParams(host).fn
    assert rt.cudaGraphEventRecordNodeGetEvent(record) == events[1]
    assert rt.cudaGraphEventWaitNodeGetEvent(wait) == events[1]
    executable = gpu.instantiate(graph)
    rt.cudaGraphLaunch(executable)
    rt.cudaDeviceSynchronize()
    rt.cudaGraphExecHostNodeSetParams(executable, host, noting("updated"))
    rt.cudaGraphExecEventRecordNodeSetEvent(executable, record, events[2])
    rt.cudaGraphExecEventWaitNodeSetEvent(executable, wait, events[2])
    rt.cudaGraphLaunch(executable)
    rt.cudaEventSynchronize(events[2])
    assert seen == ["set", "updated"]


def test_edges_and_clones(gpu, tmp_path):
    graph = gpu.graph()
    a, b, c = (rt.cudaGraphAddEmptyNode(graph) for _ in range(3))
    rt.cudaGraphAddDependencies(graph, [a, a], [b, c])
    rt.cudaGraphRemoveDependencies(graph, [a], [c])
    rt.cudaGraphDestroyNode(c)
    assert rt.cudaGraphGetNodes(graph) == cu.cuGraphGetNodes(graph) == [a, b]
    assert (rt.cudaGraphGetRootNodes(graph), rt.cudaGraphGetEdges(graph)[:2]) == ([a], ([a], [b]))
    assert rt.cudaGraphNodeGetDependencies(b)[0] == [a]
    assert rt.cudaGraphNodeGetDependentNodes(a)[0] == [b]
    clone = gpu.own(rt.cudaGraphClone(graph), rt.cudaGraphDestroy)
    assert rt.cudaGraphGetRootNodes(clone) == [rt.cudaGraphNodeFindInClone(a, clone)]
    rt.cudaGraphDebugDotPrint(graph, tmp_path / "graph.dot", 0)
    assert "digraph" in (tmp_path / "graph.dot").read_text()


def test_children_and_updates(gpu):
    data, parent, children = gpu.upload([0] * 4), gpu.graph(), [gpu.graph(), gpu.graph()]
    for value, child in enumerate(children, 1):
        rt.cudaGraphAddMemsetNode(child, None, filling(data, value))
    node = rt.cudaGraphAddChildGraphNode(parent, None, children[0])
    assert len(rt.cudaGraphGetNodes(rt.cudaGraphChildGraphNodeGetGraph(node))) == 1
    parameters = rt.cudaGraphInstantiateParams()
    executable = rt.cudaGraphInstantiateWithParams(parent, parameters)
    gpu.own(executable, rt.cudaGraphExecDestroy)
    rt.cudaGraphExecChildGraphNodeSetParams(executable, node, children[1])
    assert run(executable, data) == [2] * 4
    assert rt.cudaGraphExecUpdate(executable, parent).result is rt.cudaGraphExecUpdateSuccess
    assert run(executable, data) == [1] * 4


def test_nodes_of_any_type(gpu):
    graph, data = gpu.graph(), gpu.upload([0] * 4)

    def parameters(value):
        fill = {"dst": data, "value": value, "elementSize": 4, "width": 4, "height": 1}
        return rt.cudaGraphNodeParams(type=rt.cudaGraphNodeTypeMemset, memset=fill)

    node = rt.cudaGraphAddNode(graph, None, None, parameters(1))
    rt.cudaGraphNodeSetParams(node, parameters(2))
    handle = rt.cudaGraphConditionalHandleCreate(graph, 0, rt.cudaGraphCondAssignDefault)
    condition = rt.cudaGraphNodeParams(type=rt.cudaGraphNodeTypeConditional)
    condition.conditional = {"handle": handle, "size": 1}
    rt.cudaGraphAddNode(graph, [node], None, condition)
    rt.cudaGraphAddMemsetNode(condition.conditional.phGraph_out[0], None, filling(data, 9))
    executable = gpu.instantiate(graph)
    assert run(executable, data) == [2] * 4
    rt.cudaGraphExecNodeSetParams(executable, node, parameters(3))
    assert run(executable, data) == [3] * 4


def test_memory_nodes(gpu):
    graph, flag = gpu.graph(), rt.cudaGraphInstantiateFlagAutoFreeOnLaunch
    pool = {"allocType": rt.cudaMemAllocationTypePinned, "location": on_device()}
    wanted = rt.cudaMemAllocNodeParams(poolProps=pool, bytesize=1024)
    allocation = rt.cudaGraphAddMemAllocNode(graph, None, wanted)
    free = rt.cudaGraphAddMemFreeNode(graph, [allocation], wanted.dptr)
    assert rt.cudaGraphMemAllocNodeGetParams(allocation).dptr == wanted.dptr
    assert rt.cudaGraphMemFreeNodeGetParams(free) == wanted.dptr != 0
    executable = gpu.own(rt.cudaGraphInstantiateWithFlags(graph, flag), rt.cudaGraphExecDestroy)
    assert rt.cudaGraphExecGetFlags(executable) == flag
    rt.cudaGraphLaunch(executable)
    rt.cudaDeviceSynchronize()
    assert rt.cudaDeviceGetGraphMemAttribute(0, rt.cudaGraphMemAttrUsedMemHigh) >= 1024
    rt.cudaDeviceGraphMemTrim(0)
    rt.cudaDeviceSetGraphMemAttribute(0, rt.cudaGraphMemAttrUsedMemHigh, 0)


def test_captures(gpu, stream):
    data, add, relaxed = gpu.upload([0] * 4), gpu.kernel("add"), rt.cudaStreamCaptureModeRelaxed
    assert (
        rt.cudaThreadExchangeStreamCaptureMode(rt.cudaThreadExchangeStreamCaptureMode(relaxed))
        is relaxed
    )
    rt.cudaStreamBeginCapture(stream, relaxed)
    launch(add, 4, data, np.int32(1), stream=stream)
    status, _, graph, last, _ = rt.cudaStreamGetCaptureInfo(stream)
    assert status is rt.cudaStreamIsCapturing(stream) is rt.cudaStreamCaptureStatusActive
    rt.cudaStreamUpdateCaptureDependencies(stream, last, None, rt.cudaStreamSetCaptureDependencies)
    assert gpu.own(rt.cudaStreamEndCapture(stream), rt.cudaGraphDestroy) == graph
    rt.cudaStreamBeginCaptureToGraph(stream, graph, last, None, relaxed)
    launch(gpu.kernel("multiply"), 4, data, np.int32(7), stream=stream)
    rt.cudaStreamEndCapture(stream)
    cu.cuGraphLaunch(gpu.instantiate(graph), stream)
    assert read(data, 4) == [7] * 4


def test_a_user_object_dies_with_its_last_reference(gpu):
    graph, is_dead = gpu.graph(), threading.Event()
    thing = rt.cudaUserObjectCreate(is_dead.set, 1, rt.cudaUserObjectNoDestructorSync)
    rt.cudaUserObjectRetain(thing, 1)
    rt.cudaGraphRetainUserObject(graph, thing, 1, 0)
    rt.cudaUserObjectRelease(thing, 2)
    assert not is_dead.is_set()
    rt.cudaGraphReleaseUserObject(graph, thing, 1)
    assert is_dead.wait(30)
