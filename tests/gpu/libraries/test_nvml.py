"""NVML's queries succeed, and agree with cuda.bindings. Nothing here changes a setting."""

import inspect
import os
import re

import pytest

import cudajit
from cudajit_bindings import CudaError, Handle, Struct
from cudajit_bindings._runtime.storage import Array

from .support import library

QUERY = re.compile(r"nvml(Device|System|Unit|Gpm|)(Get|Is|Query|OnSame)")
NOT_COMPARABLE = {
    "nvmlDeviceGetGspFirmwareVersion": "cuda.bindings crashes in it",
    "nvmlDeviceGetSupportedPerformanceStates": "cuda.bindings keeps the padding",
    "nvmlDeviceGetSamples": "new samples push the old ones along between two calls",
}


@pytest.fixture(scope="module")
def nvml():
    package = library("nvml")
    package.nvmlInit()
    yield package
    package.nvmlShutdown()


@pytest.fixture(scope="module")
def device(nvml):
    return nvml.nvmlDeviceGetHandleByUUID(f"GPU-{cudajit.Device(0).uuid}")


@pytest.fixture(scope="module")
def queries(nvml, device):
    """The arguments of each query for which there are some that make sense."""
    known = {
        **dict.fromkeys(["device", "device1", "device2"], device),
        **dict.fromkeys(["cpuSetSize", "nodeSetSize"], 4),
        **dict.fromkeys(["index", "link", "fan", "scope", "sensorIndex", "cpuNumber"], 0),
        "lastSeenTimeStamp": 0,
        "pid": os.getpid(),
        "uuid": nvml.nvmlDeviceGetUUID(device),
        "pciBusId": nvml.nvmlDeviceGetPciInfo(device).busId,
        "memoryClockMHz": nvml.nvmlDeviceGetMaxClockInfo(device, nvml.NVML_CLOCK_MEM),
    }
    found = {}
    for name in filter(QUERY.match, nvml.__all__):
        function = getattr(nvml, name)
        # A second name for a function is not a second query.
        if inspect.isfunction(function) and function.__name__ == name and nvml.is_available(name):
            parameters = inspect.signature(function).parameters.values()
            arguments = [argument(nvml, each, known) for each in parameters]
            if None not in arguments and "UUIDV" not in name and "Attestation" not in name:
                found[name] = arguments
    return found


def argument(nvml, parameter, known):
    """An enum's first member, or a new struct that the call fills in."""
    kind = getattr(nvml, parameter.annotation.removesuffix(" | int"), None)
    if kind is None:
        return known.get(parameter.name)
    return kind() if issubclass(kind, Struct) else next(iter(kind))


def outcome(function, *arguments):
    try:
        return 0, function(*arguments)
    except CudaError as error:
        return error.status, None


def test_at_least_100_queries_succeed(nvml, queries):
    statuses = {name: outcome(getattr(nvml, name), *given)[0] for name, given in queries.items()}
    failed = {name: status.name for name, status in statuses.items() if status}
    print(f"{len(statuses) - len(failed)} of {len(statuses)} queries succeeded, and not {failed}")
    assert len(statuses) - len(failed) >= 100


def test_the_answers_are_the_drivers(nvml, device):
    ours, held = cudajit.Device(0), cudajit.empty(64 << 20, "uint8")
    assert nvml.nvmlDeviceGetName(device) == ours.name
    assert nvml.nvmlDeviceGetCudaComputeCapability(device) == tuple(ours.compute_capability)
    memory = nvml.nvmlDeviceGetMemoryInfo_v2(device)
    assert memory.version == nvml.nvmlMemory_v2 and memory.used >= held.nbytes
    assert memory.total >= ours.total_memory
    assert nvml.nvmlDeviceGetComputeRunningProcesses(device)
    status, _ = outcome(nvml.nvmlDeviceGetAccountingPids, device)
    assert status in (nvml.NVML_SUCCESS, nvml.NVML_ERROR_NOT_SUPPORTED)
    states = nvml.nvmlDeviceGetSupportedPerformanceStates(device)
    assert states and nvml.NVML_PSTATE_UNKNOWN not in states
    (field,) = nvml.nvmlDeviceGetFieldValues(device, [{"fieldId": nvml.NVML_FI_DEV_ECC_CURRENT}])
    if field.nvmlReturn is nvml.NVML_SUCCESS:
        assert field.value.uiVal == nvml.nvmlDeviceGetEccMode(device)[0]


def plain(name):
    return name.lower().replace("_", "").removeprefix("nvml")


def leaves(ours, theirs, path):
    """Each number or string of ours, with the one that cuda.bindings has in its place."""
    if isinstance(ours, Struct):
        fields = {plain(name): name for name in dir(theirs) if name[0] != "_"}
        shared = [name for name in ours._fields if plain(name) in fields and name != "version"]
        if not shared:  # It gives the fields themselves.
            values = [getattr(ours, name) for name in ours._fields if name != "version"]
            yield from leaves(values if values[1:] else values[0], theirs, path)
        for name in shared:
            yield from leaves(
                getattr(ours, name), getattr(theirs, fields[plain(name)]), f"{path}.{name}"
            )
    elif isinstance(ours, list | tuple | Array):
        # It cuts a struct's array short, at the count that stands beside it.
        if not isinstance(ours, Array):
            yield f"len({path})", len(ours), len(theirs)
        for index in range(min(len(ours), len(theirs))):
            yield from leaves(ours[index], theirs[index], f"{path}[{index}]")
    elif isinstance(ours, bytes):
        yield path, ours.rstrip(b"\0"), bytes(theirs).rstrip(b"\0")
    else:
        is_number = isinstance(ours, int | Handle)
        yield path, *((int(ours), int(theirs)) if is_number else (ours, theirs))


def differences(peer, name, ours, theirs, arguments):
    """A reading that changes must lie between ours from before and after."""
    status, before = outcome(ours, *arguments)
    try:
        answer = theirs(*(each if isinstance(each, str) else int(each) for each in arguments))
    except peer.NvmlError as error:
        return [] if error.status == status else [f"{name}: {status!r} against {error!r}"]
    _, after = outcome(ours, *arguments)
    if before is None or after is None:
        return [f"{name}: {status!r} against success"]
    later = {path: value for path, value, _ in leaves(after, answer, name)}
    return [
        f"{path}: {value!r} against {other!r}"
        for path, value, other in leaves(before, answer, name)
        if not min(value, later.get(path, value)) <= other <= max(value, later.get(path, value))
    ]


def test_the_queries_agree_with_cuda_bindings(nvml, queries):
    peer = pytest.importorskip("cuda.bindings.nvml")
    peer.init_v2()
    twins = {plain(name): getattr(peer, name) for name in dir(peer) if name.islower()}
    compared, found = [], []
    for name, arguments in queries.items():
        takes_struct = any(isinstance(each, Struct) for each in arguments)
        if plain(name) in twins and not takes_struct and name not in NOT_COMPARABLE:
            for _ in range(20):
                try:
                    wrong = differences(
                        peer, name, getattr(nvml, name), twins[plain(name)], arguments
                    )
                except Exception as error:
                    wrong = [f"{name} could not be compared: {error!r}"]
                if not wrong:
                    break
            found += wrong[:3]
            compared.append(outcome(getattr(nvml, name), *arguments)[0])
    peer.shutdown()
    print(f"{len(compared)} queries were compared, of which {compared.count(0)} succeed")
    assert found == [], "\n".join(found)
    assert len(compared) >= 100
