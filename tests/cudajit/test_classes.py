"""What the public classes say of themselves, and how they refuse a wrong use."""

import copy
import pickle

import pytest

import cudajit
from cudajit import driver as cu
from tests.fake import PTX

pytestmark = [pytest.mark.usefixtures("fake"), pytest.mark.release]


@pytest.mark.parametrize(
    ("use", "error", "words"),
    [
        (lambda: cudajit.Graph(), TypeError, "stream.capture"),
        (lambda: cudajit.Kernel(), TypeError, r"program\[name\]"),
        (lambda: cudajit.launch.Launch(), TypeError, r"kernel\[grid, block\]"),
        (lambda: cudajit.TensorMap(), TypeError, "cudajit.tensor_map"),
        (lambda: cudajit.Device(0).p2p_attributes(0), ValueError, "not its own peer"),
        (lambda: pickle.dumps(cudajit.Context.current()), TypeError, "one process"),
        (lambda: cudajit.Event().ipc_handle(), ValueError, "interprocess=True"),
        (lambda: cudajit.Event(timing=True).elapsed_ms(0), TypeError, "an Event, not int"),
        (lambda: cudajit.Module(PTX).variable("v").ipc_handle(), ValueError, "module's variable"),
    ],
)
def test_a_wrong_use_is_named(use, error, words):
    with pytest.raises(error, match=words):
        use()


def test_devices_and_streams_are_keys():
    stream = cudajit.Stream()
    table = {cudajit.Device(1): "device", stream: "stream"}
    assert (table[cudajit.Device(1)], table[cudajit.Stream.wrap(stream)]) == ("device", "stream")
    assert stream != int(stream.handle)


def test_a_tensor_map_is_its_own_copy():
    tiles = cudajit.tensor_map(cudajit.empty(64), 16)
    assert copy.copy(tiles) is tiles


def test_a_module_keeps_what_the_drivers_compiler_said():
    assert cudajit.Module(PTX).log == "nothing was compiled"


def test_reprs(fake):
    stream, device = cudajit.Stream(), cudajit.Device(1)
    assert repr(stream.record()).endswith(f"on device 0, of stream {int(stream.handle):#x}>")
    assert repr(cudajit.CURRENT_STREAM) == "cudajit.CURRENT_STREAM"
    fake.fail("cuDeviceGetName", cu.CUDA_ERROR_DEINITIALIZED)
    assert repr(device) == "<Device 1>"


def test_only_a_missing_device_counts_as_none(fake):
    fake.fail("cuInit", cu.CUDA_ERROR_SYSTEM_DRIVER_MISMATCH)
    with pytest.raises(cudajit.CudaError, match="MISMATCH"):
        cudajit.Device.count()


def test_a_refusal_of_peer_access_is_raised(fake):
    fake.fail("cuCtxEnablePeerAccess", cu.CUDA_ERROR_PEER_ACCESS_UNSUPPORTED)
    with pytest.raises(cudajit.CudaError, match="UNSUPPORTED"):
        cudajit.Context.primary(0).enable_peer_access(1)


@pytest.mark.parametrize(
    ("function", "use"),
    [
        ("cuDeviceGetAttribute", lambda kernel: cudajit.Device(0).attributes()),
        ("cuDeviceGetP2PAttribute", lambda kernel: cudajit.Device(0).p2p_attributes(1)),
        ("cuCtxGetLimit", lambda kernel: cudajit.Context.current().limits()),
        ("cuFuncGetAttribute", lambda kernel: kernel.attributes()),
    ],
)
def test_a_table_that_cannot_be_had_names_the_function_that_failed(fake, function, use):
    kernel = cudajit.Module(PTX)["k"]
    fake.fail(function, cu.CUDA_ERROR_ILLEGAL_ADDRESS, times=1000)
    with pytest.raises(cudajit.CudaError, match="ILLEGAL_ADDRESS") as caught:
        use(kernel)
    assert caught.value.function == function
