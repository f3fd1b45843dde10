"""PyTorch's tensors, on the quick paths and off them."""

import contextlib
import struct
import sys
import weakref
from types import SimpleNamespace

import pytest

import cudajit
from cudajit._interop import pytorch_cpp
from tests.cudajit.interop import pretend_torch as torch
from tests.cudajit.interop.producers import InterfaceArray
from tests.cudajit.launch import cases
from tests.cudajit.launch.paths import QUICKEST, entered_functions, launch_in_full, path_of, work_in


@pytest.fixture(params=["by methods", "by C++"])
def address(fake, pretending, monkeypatch, request):
    if request.param == "by C++":
        monkeypatch.setattr(pytorch_cpp, "find", torch.internals)
    with cudajit.empty(64, "float32") as memory:
        yield memory.handle


@pytest.fixture
def prepare(load, address):
    """Return a launch that has seen a tensor before, and the launches that it makes from now."""

    def prepare(ctype="float*", stream=None):
        warm_up, _ = load(cases.echoes("sm_90"), "echo<float*>")
        warm_up[1, 1, stream](torch.Tensor(address), None)
        kernel, launches = load(cases.echoes("sm_90"), f"echo<{ctype}>")
        return kernel[1, 1, stream], launches

    return prepare


@pytest.mark.parametrize(
    ("ctype", "changes"),
    [
        ("float*", {}),
        ("float*", {"shape": (), "strides": ()}),
        ("float*", {"shape": (2, 1, 2), "strides": (2, 99, 1)}),
        ("float4*", {}),
        ("void*", {"dtype": torch.complex64}),
    ],
)
def test_a_plain_tensor_takes_one_driver_call(fake, prepare, address, ctype, changes):
    launch, launches = prepare(ctype)
    fake.forget()
    assert path_of(launch, torch.Tensor(address, **changes), None) == QUICKEST
    assert path_of(launch, torch.Parameter(address, **changes), None) == "python"
    assert [it.parameters[0] for it in launches] == [struct.pack("<Q", address)] * 2
    assert fake.names() == ["cuLaunchKernelEx"] * 2


@pytest.mark.parametrize(
    ("ctype", "changes", "error", "message"),
    [
        ("float*", {"strides": (2,)}, ValueError, "not C-contiguous"),
        ("float*", {"shape": (2, 2), "strides": (1, 2)}, ValueError, "not C-contiguous"),
        ("float*", {"shape": (2, 2), "strides": (0, 1)}, ValueError, "not C-contiguous"),
        ("float*", {"dtype": torch.float64}, TypeError, "got one of float64"),
        ("float*", {"is_cuda": False}, TypeError, r"move it with \.cuda"),
        ("float*", {"negated": True}, ValueError, "resolve_neg"),
        ("float*", {"layout": None}, ValueError, "to_dense"),
        ("float*", {"is_nested": True}, ValueError, "nested tensor"),
        ("float*", {"address": 0}, ValueError, "no memory of its own"),
        ("float*", {"storage": torch.UntypedStorage()}, ValueError, "freed or shrunk"),
        ("float*", {"shape": (65,)}, ValueError, "freed or shrunk"),
        ("float*", {"address": 64, "ordinal": 1}, ValueError, "on device 1"),
        ("float4*", {"address": 68}, ValueError, "not a multiple of 16"),
        ("Mixed*", {}, TypeError, "have 32 bytes"),
        ("void*", {"dtype": torch.complex64, "conjugated": True}, ValueError, "resolve_conj"),
        ("float*", {"dtype": torch.complex32}, TypeError, "got one of complex32.*untyped"),
    ],
)
def test_no_quick_path_lets_a_wrong_tensor_by(prepare, address, ctype, changes, error, message):
    launch, launches = prepare(ctype)
    with pytest.raises(error, match=rf"argument 1 \(value\).*{message}"):
        launch(torch.Tensor(**{"address": address} | changes), None)
    assert not launches


@pytest.mark.parametrize(
    ("ours", "theirs", "waits"),
    [
        ("default", "default", 0),
        ("blocking", "default", 0),
        ("non-blocking", "non-blocking", 0),
        ("non-blocking", "default", 2),
        ("default", "non-blocking", 2),
        ("blocking", "non-blocking", 2),
    ],
)
def test_streams_are_joined_by_events_unless_they_wait_for_each_other_unasked(
    fake, prepare, address, monkeypatch, ours, theirs, waits
):
    streams = {
        "default": cudajit.Stream.default(),
        "blocking": cudajit.Stream(),
        "non-blocking": cudajit.Stream(non_blocking=True),
    }
    launch, _ = prepare(stream=streams[ours])
    monkeypatch.setattr(torch, "current_stream", int(streams[theirs].handle))
    launch(torch.Tensor(address), None)  # this one makes the event
    fake.forget()
    launch_in_full(launch, torch.Tensor(address), None)
    expected = work_in(fake)
    assert path_of(launch, torch.Tensor(address), None) == QUICKEST
    assert work_in(fake) == expected
    assert [name for name, _ in expected].count("cuStreamWaitEvent") == waits


def test_a_stream_that_other_code_is_capturing_is_not_joined_from_outside(
    fake, prepare, address, monkeypatch
):
    launch, launches = prepare()
    theirs = cudajit.driver.cuStreamCreate(1)
    monkeypatch.setattr(torch, "current_stream", int(theirs))
    launch(torch.Tensor(address), None)
    cudajit.driver.cuStreamBeginCapture(theirs, 0)
    with pytest.raises(cudajit.Error, match="is being captured"):
        launch(torch.Tensor(address), None)
    cudajit.driver.cuGraphDestroy(cudajit.driver.cuStreamEndCapture(theirs))
    assert len(launches) == 1


def test_brackets_know_a_stream_of_pytorchs_own_from_its_second_use(fake, saxpy, address):
    kernel, launches = saxpy
    own, external = (int(cudajit.driver.cuStreamCreate(1)) for _ in range(2))
    tensor = torch.Tensor(address)
    for stream, is_quick in (torch.CudaStream(own | 1), True), (torch.CudaStream(external), False):
        kernel[1, 1, stream](2.0, tensor, None, 4)
        with entered_functions() as entered:
            kernel[1, 1, stream](2.0, None, None, 4)
        assert launches[-1].stream == stream.cuda_stream
        assert ("Kernel.configure" not in entered) == (is_quick and QUICKEST == "c")


def test_a_capture_does_not_make_a_stream_pass_for_a_blocking_one(fake, saxpy, address):
    stream, tensor = cudajit.Stream(non_blocking=True), torch.Tensor(address)
    launch = saxpy[0][1, 1, stream]
    with stream.capture():
        launch(2.0, tensor, tensor, 4)
    launch(2.0, tensor, tensor, 4)
    assert len(fake.calls("cuStreamWaitEvent")) == 2


@pytest.mark.parametrize("kind", [torch.Tensor, torch.Parameter])
@pytest.mark.parametrize("is_joined", [False, True])
def test_the_allocator_is_told_each_time_and_nothing_is_held(
    fake, prepare, address, monkeypatch, kind, is_joined
):
    theirs, tensor = cudajit.Stream(non_blocking=True), kind(address)
    launch, _ = prepare(stream=cudajit.Stream(non_blocking=True) if is_joined else theirs)
    monkeypatch.setattr(torch, "current_stream", int(theirs.handle))
    with fake.lazy():
        for _ in range(3):
            launch(tensor, None)
        assert tensor.storage.streams == [int(theirs.handle)] * 3  # ours would delay reuse
        watched = weakref.ref(tensor.storage)
        del tensor
        assert not watched()


@pytest.fixture
def unowned(address):
    """Return a tensor over memory that PyTorch's allocator does not know, as from DLPack."""
    return lambda: torch.Tensor(address, storage=torch.UntypedStorage(address, 16, False))


def test_a_storage_without_the_allocator_is_kept_again_after_a_synchronize(prepare, unowned):
    stream, tensor = cudajit.Stream(), unowned()
    launch, _ = prepare(stream=stream)
    watched = weakref.ref(tensor.storage)
    launch(tensor, None)
    launch(tensor, None)
    stream.synchronize()
    launch(None, None)  # the module is held again, and the storage is not
    launch(tensor, None)
    del tensor
    assert watched()


def test_it_is_kept_once_and_until_the_work_has_ended(fake, prepare, unowned):
    stream, tensor = cudajit.Stream(), unowned()
    launch, _ = prepare(stream=stream)
    watched = weakref.ref(tensor.storage)
    with fake.lazy():
        launch(tensor, None)
        references = sys.getrefcount(tensor.storage), sys.getrefcount(tensor)
        for _ in range(1000):
            launch(tensor, None)
        assert references == (sys.getrefcount(tensor.storage), sys.getrefcount(tensor))
        tensor.storage = torch.UntypedStorage()
        assert watched()
        stream.synchronize()
    assert not watched()


def test_our_graph_holds_a_storage(prepare, address):
    stream, tensor = cudajit.Stream(), torch.Tensor(address)
    launch, _ = prepare(stream=stream)
    watched = weakref.ref(tensor.storage)
    with stream.capture() as graph:
        launch(tensor, None)
    del tensor
    assert watched()
    graph.close()
    assert not watched()


@pytest.mark.parametrize("failing", ["cuEventRecordWithFlags", "cuStreamWaitEvent"])
def test_a_storage_is_held_if_its_stream_could_not_be_made_to_wait(fake, prepare, address, failing):
    stream, tensor = cudajit.Stream(non_blocking=True), torch.Tensor(address)
    launch, launches = prepare(stream=stream)
    watched = weakref.ref(tensor.storage)
    fake.forget()
    launch(torch.Tensor(address), None)
    names = fake.names()
    after_the_launch = names.index(failing, names.index("cuLaunchKernelEx"))
    fake.set_trap(after_the_launch + 1, status=cudajit.driver.CUDA_ERROR_UNKNOWN)
    with pytest.raises(cudajit.CudaError, match=failing):
        launch(tensor, None)
    assert fake.remove_trap() == failing
    del tensor
    assert len(launches) == 2
    assert watched()


def test_one_launch_follows_the_current_stream(fake, prepare, address, monkeypatch):
    launch, launches = prepare(stream=cudajit.CURRENT_STREAM)
    sides = [int(cudajit.driver.cuStreamCreate(1)) for _ in range(2)]
    tensor = torch.Tensor(address)
    for is_known in False, True:
        for stream in 0, *sides:
            monkeypatch.setattr(torch, "current_stream", stream)
            fake.forget()
            path = path_of(launch, tensor, None)
            assert launches[-1].stream == stream
            assert not is_known or (path, fake.names()) == (QUICKEST, ["cuLaunchKernelEx"])
    assert tensor.storage.streams == []
    launch(None, None)
    assert launches[-1].stream == 0
    assert "the current stream" in repr(launch)


def test_a_buffer_is_kept_by_the_current_stream(fake, saxpy, address, monkeypatch):
    launch, tensor = saxpy[0][1, 1, cudajit.CURRENT_STREAM], torch.Tensor(address)
    monkeypatch.setattr(torch, "current_stream", int(cudajit.driver.cuStreamCreate(1)))
    fake.check_order()
    with fake.lazy():
        for _ in range(3):
            y = cudajit.to_device(tensor, stream=cudajit.CURRENT_STREAM)
            launch(2.0, tensor, y, 4)
            assert y.__cuda_array_interface__["stream"] == 1
            cudajit.driver.cuMemsetD8Async(y.handle, 0, 1, None)
            cudajit.Stream.default().synchronize()
    assert fake.take_fault() is None


def test_libraries_that_disagree_on_the_current_stream_are_refused(saxpy, address):
    kernel, launches = saxpy
    side = cudajit.Stream()
    launch, tensor = kernel[1, 1, cudajit.CURRENT_STREAM], torch.Tensor(address)
    launch(2.0, tensor, InterfaceArray(address, stream=1), 4)
    launch(2.0, None, InterfaceArray(address, stream=int(side.handle)), 4)
    with pytest.raises(ValueError, match=r"ambiguous.*PyTorch on 0x0, a InterfaceArray on 0x"):
        launch(2.0, tensor, InterfaceArray(address, stream=int(side.handle)), 4)
    assert [it.stream for it in launches] == [0, int(side.handle)]


@pytest.mark.parametrize("kind", [torch.Stream, torch.CudaStream])
def test_streams_without_the_protocol_are_taken(saxpy, address, kind):
    kernel, launches = saxpy
    handle = int(cudajit.driver.cuStreamCreate(0))
    kernel[1, 1, kind(handle | 1)](2.0, None, None, 4)
    assert launches[0].stream == handle
    assert cudajit.Stream.wrap(kind(0, device_index=1)).device == cudajit.Device(1)


def test_an_external_stream_is_left_alone_after_the_call(fake, address):
    handle = cudajit.driver.cuStreamCreate(1)
    buffer = cudajit.empty(4).fill(1, torch.CudaStream(int(handle)))
    cudajit.driver.cuStreamDestroy(handle)
    buffer.__dlpack__()
    cudajit.stats()
    assert fake.take_fault() is None


def test_a_tensor_is_ordered_with_work_in_a_context_of_our_own(fake, address):
    fake.check_order()
    cudajit.driver.cuMemsetD8Async(address, 1, 16, None)
    with contextlib.closing(cudajit.Context()) as context, context:
        cudajit.empty(4, "float32").copy_from(torch.Tensor(address), cudajit.Stream())
    cudajit.driver.cuMemsetD8Async(address, 2, 16, None)
    assert fake.take_fault() is None


def test_a_void_pointer_takes_a_tensor_of_any_type(prepare, address):
    launch, launches = prepare("void*")
    for dtype in torch.complex32, torch.float4_e2m1fn_x2:
        launch(torch.Tensor(address, dtype=dtype), None)
    assert [it.parameters[0] for it in launches] == [struct.pack("<Q", address)] * 2


def test_a_strided_tensor_must_lie_inside_its_storage(prepare, address):
    launch, launches = prepare()
    launch(cudajit.strided(torch.Tensor(address, shape=(4,), strides=(21,))), None)
    with pytest.raises(ValueError, match="freed or shrunk"):
        launch(cudajit.strided(torch.Tensor(address, shape=(4,), strides=(22,))), None)
    assert len(launches) == 1


def test_a_tensor_without_axes_is_told_to_give_its_item(prepare, address):
    scalar = torch.Tensor(address, shape=(), strides=())
    with pytest.raises(TypeError, match=r"expected a real number, .*; pass its \.item\(\)"):
        prepare("float")[0](scalar, None)


@pytest.mark.parametrize(
    "wrap", [lambda it: {"inner": [(it,)]}, lambda it: (((cudajit.untyped(it),),),)]
)
def test_a_tensor_at_any_depth_decides_the_current_stream(load, address, monkeypatch, wrap):
    source = "struct In { float* x; }; struct Out { In inner[1]; }; __global__ void k(Out) {}"
    kernel, launches = load(source, "k")
    side = cudajit.Stream()
    monkeypatch.setattr(torch, "current_stream", int(side.handle))
    kernel[1, 1, cudajit.CURRENT_STREAM](wrap(torch.Tensor(address)))
    assert [it.stream for it in launches] == [int(side.handle)]


def test_the_current_stream_is_found_without_pytorchs_private_function(saxpy, address, monkeypatch):
    kernel, launches = saxpy
    side = cudajit.Stream()
    monkeypatch.delattr(torch._C, "_cuda_getCurrentRawStream")
    monkeypatch.setattr(torch, "current_stream", int(side.handle))
    kernel[1, 1, cudajit.CURRENT_STREAM](2.0, torch.Parameter(address), None, 4)
    assert [it.stream for it in launches] == [int(side.handle)]


def test_a_stream_of_another_kind_of_device_is_refused(address):
    stream = torch.Stream(1)
    stream.device = SimpleNamespace(type="cpu")
    with pytest.raises(TypeError, match="which is not CUDA"):
        cudajit.Stream.wrap(stream)
