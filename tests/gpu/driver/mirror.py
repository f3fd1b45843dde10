"""A pytest plugin that puts each query of this folder's tests to cuda.bindings as well.

Both then ask about the same objects in the same state. Structs are compared field by field, each
read through its own library's layout.
"""

import collections
import ctypes
import enum
import re

from cuda.bindings import driver as peer

from cudajit_bindings import CudaError
from cudajit_bindings import driver as cu
from cudajit_bindings._runtime.handles import Handle
from cudajit_bindings._runtime.storage import Array
from cudajit_bindings._runtime.structs import Struct
from cudajit_bindings.driver._index import SYMBOL_OF

from .rerun import write_findings

QUERY = re.compile(
    "Get|Query|Is[A-Z]|Occupancy|TotalMem|CanAccess|ComputeCapability|Enumerate|FindInClone"
    "|Encode|SplitByCount|ElapsedTime|LogsCurrent|LogsDumpToMemory|FromGreenCtx|ExportPointer"
)
NOT_COMPARABLE = {
    "cuMemGetHandleForAddressRange": "each call opens a new file descriptor",
    "cuExternalMemoryGetMappedBuffer": "each call makes a new mapping",
    "cuExternalMemoryGetMappedMipmappedArray": "each call makes a new mapping",
    "cuTexRefGetBorderColor": "cuda.bindings gives the driver room for one float of the four",
}
# Other processes change the free memory between the two calls.
_ATTEMPTS = {"cuMemGetInfo": 1000}

_compared: collections.Counter[str] = collections.Counter()
_differences: list[str] = []


def _range_size(attribute):
    return 4 * 8 if attribute.name.endswith("ACCESSED_BY") else 4


def _wide(values):
    return list(map(peer.cuuint64_t, values))


def _narrow(values):
    return list(map(peer.cuuint32_t, values))


def _text(query):
    def call(device):
        status, text = query(256, device)
        return status, text.partition(b"\0")[0]

    return call


def _counted(query):
    return lambda owner: query(owner, query(owner)[-1])


def _range_attribute(attribute, *where):
    status, value = peer.cuMemRangeGetAttribute(_range_size(attribute), attribute, *where)
    return status, _without_padding(value)


def _range_attributes(attributes, *where):
    sizes = tuple(map(_range_size, attributes))
    status, values = peer.cuMemRangeGetAttributes(sizes, attributes, len(attributes), *where)
    return status, list(map(_without_padding, values))


def _without_padding(value):
    return [x for x in value if x != cu.CU_DEVICE_INVALID] if isinstance(value, list) else value


def _split(wanted, *rest):
    wanted = wanted or peer.cuDevSmResourceSplitByCount(0, *rest)[2]
    status, groups, count, remainder = peer.cuDevSmResourceSplitByCount(wanted, *rest)
    return status, groups[:count], remainder


def _tiled(kind, address, shape, strides, box, steps, *rest):
    arrays = _wide(shape), _wide(strides), _narrow(box), _narrow(steps)
    return peer.cuTensorMapEncodeTiled(kind, len(shape), address, *arrays, *rest)


def _im2col(kind, address, shape, strides, lower, upper, channels, pixels, steps, *rest):
    box = lower, upper, channels, pixels, _narrow(steps)
    tensor = kind, len(shape), address, _wide(shape), _wide(strides)
    return peer.cuTensorMapEncodeIm2col(*tensor, *box, *rest)


def _log(start, flags):
    iterator, text = None if start is None else peer.CUlogIterator(start), bytes(25600)
    status, iterator, size = peer.cuLogsDumpToMemory(iterator, text, len(text), flags)
    return status, iterator, text[:size]


def _without_callback(query):
    return lambda function, callback, *rest: query(function, 0, *rest)


# Where cuda.bindings wants a count or a size that cudajit works out.
_ADAPTED = {
    "cuDeviceGetName": _text(peer.cuDeviceGetName),
    "cuDeviceGetPCIBusId": _text(peer.cuDeviceGetPCIBusId),
    "cuDeviceGetHostAtomicCapabilities": lambda operations, device: (
        peer.cuDeviceGetHostAtomicCapabilities(operations, len(operations), device)
    ),
    "cuModuleEnumerateFunctions": lambda module: peer.cuModuleEnumerateFunctions(
        peer.cuModuleGetFunctionCount(module)[1], module
    ),
    "cuLibraryEnumerateKernels": lambda library: peer.cuLibraryEnumerateKernels(
        peer.cuLibraryGetKernelCount(library)[1], library
    ),
    "cuPointerGetAttributes": lambda attributes, pointer: peer.cuPointerGetAttributes(
        len(attributes), attributes, pointer
    ),
    "cuMemRangeGetAttribute": _range_attribute,
    "cuMemRangeGetAttributes": _range_attributes,
    "cuGraphGetNodes": _counted(peer.cuGraphGetNodes),
    "cuGraphGetRootNodes": _counted(peer.cuGraphGetRootNodes),
    "cuGraphGetEdges": _counted(peer.cuGraphGetEdges),
    "cuGraphNodeGetDependencies": _counted(peer.cuGraphNodeGetDependencies),
    "cuGraphNodeGetDependentNodes": _counted(peer.cuGraphNodeGetDependentNodes),
    "cuDevSmResourceSplitByCount": _split,
    "cuLogsDumpToMemory": _log,
    "cuTensorMapEncodeTiled": _tiled,
    "cuTensorMapEncodeIm2col": _im2col,
    "cuOccupancyMaxPotentialBlockSize": _without_callback(peer.cuOccupancyMaxPotentialBlockSize),
    "cuOccupancyMaxPotentialBlockSizeWithFlags": _without_callback(
        peer.cuOccupancyMaxPotentialBlockSizeWithFlags
    ),
}


def for_peer(value, module=peer):
    if isinstance(value, enum.Enum):
        # By value, since names such as CU_LIMIT_MAX move from release to release.
        return getattr(module, type(value).__name__)(value.value)
    if isinstance(value, Struct):
        twin = getattr(module, type(value).__name__)()
        ctypes.memmove(twin.getPtr(), bytes(value), len(bytes(value)))
        return twin
    if isinstance(value, list):
        return [for_peer(each, module) for each in value]
    if isinstance(value, str):
        return value.encode()
    return int(value) if hasattr(value, "__int__") else value


def differences(ours, theirs, path):
    if isinstance(ours, Struct):
        for field in ours._fields:
            if field.startswith(("reserved", "_", "pad", "unused")) and len(ours._fields) > 1:
                continue
            try:
                their_field = getattr(theirs, field)
            except ValueError:  # an enum in a union, while another member is in use
                continue
            except AttributeError:  # an opaque handle, whose bytes are all that there is
                assert field == "reserved", f"{path}.{field}"
                their_field = ctypes.string_at(theirs.getPtr(), len(bytes(ours)))
            # It knows the length of an array only if the array was assigned from Python.
            if their_field != []:
                yield from differences(getattr(ours, field), their_field, f"{path}.{field}")
    elif isinstance(ours, list | Array):
        theirs = theirs or []
        if len(ours) != len(theirs):
            yield f"{path}: {ours!r} against {theirs!r}"
        for index, pair in enumerate(zip(ours, theirs, strict=False)):
            yield from differences(*pair, f"{path}[{index}]")
    else:
        if isinstance(ours, int | Handle):
            ours, theirs = int(ours), int(theirs)
        if (ours.encode() if isinstance(ours, str) else ours) != theirs:
            yield f"{path}: {ours!r} against {theirs!r}"


def _compare(name, query, arguments):
    try:
        ours, our_status = query(*arguments), cu.CUDA_SUCCESS
    except CudaError as error:
        ours, our_status = (), error.status
    status, *theirs = _ADAPTED.get(name, getattr(peer, name))(*map(for_peer, arguments))
    if name.endswith("Query"):
        ours, our_status = (), our_status if ours else cu.CUDA_ERROR_NOT_READY
    results = ours if isinstance(ours, tuple) else (ours,)
    path = f"{name}{arguments}"
    found = list(differences(our_status, status, f"the status of {path}"))
    # Its results end with the counts of its arrays, which ours leave out.
    return found or list(differences(list(results), theirs[: len(results)], path))


def _mirrored(name, query):
    def call(*arguments):
        if not any(map(callable, arguments)):  # it takes only a C function's address
            _record(name, query, arguments)
        return query(*arguments)

    return call


def _record(name, query, arguments):
    try:
        for _ in range(_ATTEMPTS.get(name, 1)):
            if not (found := _compare(name, query, arguments)):
                break
    except Exception as error:
        found = [f"{name}{arguments} could not be compared: {error!r}"]
    _compared[name] += 1
    _differences.extend(found)


def queries():
    offered = [name for name in SYMBOL_OF if QUERY.search(name) and hasattr(peer, name)]
    return sorted(set(offered) - set(NOT_COMPARABLE))


def pytest_configure():
    for name in queries():
        setattr(cu, name, _mirrored(name, getattr(cu, name)))


def pytest_sessionfinish():
    write_findings(compared=_compared, differences=_differences)
