"""A pytest plugin that notes which functions succeed, and puts each query to cuda.bindings too."""

import collections
import importlib.util
import re

from cudajit_bindings import CudaError, set_call_hook
from cudajit_bindings import runtime as rt
from cudajit_bindings.runtime._index import SYMBOL_OF

from ..driver.rerun import write_findings

QUERY = re.compile("Get|Query|Is[A-Z]|Occupancy|CanAccess|Enumerate|FindInClone|ElapsedTime|Choose")
NOT_COMPARABLE = {
    "cudaGetLastError": "it has a runtime of its own, with its own last error",
    "cudaRuntimeGetVersion": "it has a runtime of its own",
    "cudaGetDriverEntryPoint": "the answer depends on the runtime's own version",
    "cudaMemRangeGetAttribute": "the driver's tests compare its twin",
    "cudaMemRangeGetAttributes": "the driver's tests compare its twin",
    "cudaGetErrorString": "it answers from a table of its own",
}
# The runtime of CUDA 13.0 fills these fields from memory that it has not set.
_UNSET = re.compile("borderColor|localityDomainOrdinal")
_ATTEMPTS = {"cudaMemGetInfo": 1000}

_ran: set[str] = set()
_compared: collections.Counter[str] = collections.Counter()
_differences: list[str] = []


def _note(name, status):
    if status is rt.cudaSuccess:
        _ran.add(name)


def _adapted(peer, name):
    """cuda.bindings wants the counts and sizes that cudajit works out."""
    query = getattr(peer, name)
    if re.search("Nodes$|Edges$|Dependencies$", name):
        return lambda owner: query(owner, query(owner)[-1])
    return {
        "cudaDeviceGetPCIBusId": lambda device: _cut(*query(256, device)),
        "cudaDeviceGetHostAtomicCapabilities": lambda each, device: query(each, len(each), device),
        "cudaLibraryEnumerateKernels": lambda it: query(rt.cudaLibraryGetKernelCount(it), it),
    }.get(name, query)


def _cut(status, text):
    return status, text.partition(b"\0")[0]


def _compare(peer, name, query, arguments):
    from ..driver.mirror import differences, for_peer

    try:
        ours, status = query(*arguments), rt.cudaSuccess
    except CudaError as error:
        ours, status = (), error.status
    if name.endswith("Query"):
        ours, status = (), status if ours else rt.cudaErrorNotReady
    plain = (each.ctypes.data if hasattr(each, "ctypes") else each for each in arguments)
    their_status, *theirs = _adapted(peer, name)(*(for_peer(each, peer) for each in plain))
    results = list(ours) if isinstance(ours, tuple) else [ours]
    found = list(differences(status, their_status, f"the status of {name}"))
    return found or list(differences(results, theirs[: len(results)], name))


def _mirrored(peer, name, query):
    def call(*arguments):
        try:
            for _ in range(_ATTEMPTS.get(name, 1)):
                if not (found := _compare(peer, name, query, arguments)):
                    break
        except Exception as error:
            found = [f"{name} could not be compared: {error!r}"]
        _compared[name] += 1
        _differences.extend(each for each in found if not _UNSET.search(each))
        return query(*arguments)

    return call


def pytest_configure():
    set_call_hook(_note)
    if importlib.util.find_spec("cuda.bindings"):
        from cuda.bindings import runtime as peer

        for name in SYMBOL_OF.keys() - NOT_COMPARABLE.keys():
            if QUERY.search(name) and hasattr(peer, name):
                setattr(rt, name, _mirrored(peer, name, getattr(rt, name)))


def pytest_sessionfinish():
    write_findings(ran=sorted(_ran), compared=_compared, differences=_differences)
