"""PyTorch's and CuPy's arrays follow those libraries' own rules for reusing memory."""

import contextlib
import copy

import numpy as np
import pytest

import cudajit
from cudajit._interop import pytorch_cpp
from tests.gpu.delays import LATE_COPY

SLOW = 100_000_000  # nanoseconds, or for PyTorch cycles
LENGTH, LAYERS = 16 << 20, 200  # 64 MiB each


@pytest.fixture(scope="module")
def kernel():
    kernel = cudajit.compile(LATE_COPY)["late_copy"]
    kernel[1, 1](cudajit.zeros(1, "float32"), cudajit.zeros(1, "float32"), 0)  # loading waits
    return kernel


def choose(name, theirs):
    return {
        "current": lambda: cudajit.CURRENT_STREAM,
        "theirs": lambda: theirs,
        "default": lambda: None,
        "another": lambda: cudajit.Stream(non_blocking=True),
    }[name]()


@pytest.mark.parametrize(
    ("place", "ours"),
    [
        *((it, ours) for it in ("default", "side") for ours in ("current", "theirs", "another")),
        ("side", "default"),
        ("graph", "current"),
        ("graph", "theirs"),
    ],
)
def test_tensors_take_no_more_memory_than_their_addresses(kernel, torch, place, ours):
    def peak(spell):
        side, graph, head = torch.cuda.Stream(), torch.cuda.CUDAGraph(), cudajit.empty(4, "float32")
        scope = {
            "default": contextlib.nullcontext,
            "side": lambda: torch.cuda.stream(side),
            "graph": lambda: torch.cuda.graph(graph),
        }[place]
        torch.cuda.synchronize()
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_reserved()
        with scope():
            stream = choose(ours if spell else "theirs", torch.cuda.current_stream())
            x = torch.ones(LENGTH, device="cuda")
            for _ in range(LAYERS):
                x = 2 * x / 2
                y = torch.empty_like(x)
                arrays = (x[:8], y) if spell else (x.data_ptr(), y.data_ptr())
                kernel[1, 4, stream](*arrays, 500_000)
                if spell and stream is not None:
                    head.copy_from(y[:4], stream)
                x = y
                del arrays
        if place == "graph":
            graph.replay()
        torch.cuda.synchronize()
        assert x[:4].tolist() == [1] * 4
        return torch.cuda.max_memory_reserved() - before

    assert peak(spell=True) <= peak(spell=False) <= 4 * 4 * LENGTH


@pytest.mark.parametrize(
    ("place", "ours"),
    [
        *((it, ours) for it in ("default", "side") for ours in ("current", "theirs", "another")),
        ("graph", "current"),
        ("graph", "theirs"),
    ],
)
def test_cupy_arrays_take_no_more_memory_than_their_addresses(kernel, cupy, place, ours):
    theirs = cupy.cuda.Stream.null if place == "default" else cupy.cuda.Stream(non_blocking=True)
    pool = cupy.cuda.MemoryPool()
    with cupy.cuda.using_allocator(pool.malloc), theirs:
        stream, x, y = choose(ours, theirs), cupy.ones(LENGTH, "float32"), cupy.empty(LENGTH, "f")
        del y  # CuPy cannot allocate during a capture
        if place == "graph":
            theirs.begin_capture()
        for _ in range(LAYERS):
            y = cupy.empty_like(x)
            kernel[1, 4, stream](x[:8], y, 500_000)
            x = y
        if place == "graph":
            graph = theirs.end_capture()
            graph.launch(theirs)
        assert x[:4].tolist() == [1] * 4
    assert 2 * 4 * LENGTH <= pool.total_bytes() < 3 * 4 * LENGTH


@pytest.mark.parametrize("ours", ["theirs", "another"])
@pytest.mark.parametrize("end", ["drop", "resize"])
def test_a_tensor_from_another_stream_is_not_reused_under_its_kernel(kernel, torch, ours, end):
    home, side, target = torch.cuda.Stream(), torch.cuda.Stream(), cudajit.zeros(4, "float32")
    with torch.cuda.stream(home):
        source = torch.full((4,), 5.0, device="cuda")
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        stream = choose(ours, side)
        kernel[1, 4, stream](source, target, SLOW)
    if end == "resize":
        source.resize_(1 << 20)
    else:
        del source
    with torch.cuda.stream(home):
        others = [torch.full((4,), 9.0, device="cuda") for _ in range(8)]
    assert target.to_numpy(stream).tolist() == [5] * 4
    assert all(it.tolist() == [9] * 4 for it in others)


def test_so_it_is_after_its_storage_has_been_emptied_and_filled_again(kernel, torch):
    """FSDP does this, and gets a new block at the old address."""
    home, side, target = torch.cuda.Stream(), torch.cuda.Stream(), cudajit.zeros(4, "float32")
    with torch.cuda.stream(home):
        source = torch.empty(4, device="cuda")
    for value in range(4):
        with torch.cuda.stream(home):
            source.untyped_storage().resize_(16)
            source.fill_(value)
        home.synchronize()
        with torch.cuda.stream(side):
            kernel[1, 4, side](source, target, SLOW)
        source.untyped_storage().resize_(0)
        with torch.cuda.stream(home):
            others = [torch.full((4,), 9.0, device="cuda") for _ in range(8)]
        assert target.to_numpy(side).tolist() == [value] * 4
        del others


def test_the_internals_of_a_known_pytorch_are_found_and_a_wrong_layout_is_noticed(torch):
    if not torch.__version__.startswith(pytorch_cpp._KNOWN_RELEASES):
        pytest.skip("the accelerator calls this release's methods")
    found = pytorch_cpp.find(torch)
    assert all(found)
    for field in "data_offset", "nbytes_offset", "resizable_offset":
        assert not pytorch_cpp._is_true_of(found._replace(**{field: 8}), torch)


@pytest.mark.parametrize("home_is_current", [False, True])
def test_a_cupy_temporary_is_not_reused_under_its_kernel(kernel, cupy, home_is_current):
    home, side = cupy.cuda.Stream(non_blocking=True), cupy.cuda.Stream(non_blocking=True)
    stream, target = cudajit.Stream(non_blocking=True), cudajit.zeros(4, "float32")
    with home:
        source = cupy.full(4, 5, "float32")
    home.synchronize()
    with home if home_is_current else side:
        kernel[1, 4, stream](source, target, SLOW)
    del source
    with home:
        others = [cupy.full(4, 9, "float32") for _ in range(8)]
    assert target.to_numpy(stream).tolist() == [5] * 4
    assert len(others) == 8


def test_a_tensor_over_another_librarys_memory_is_held(kernel, torch, cupy):
    side, target = torch.cuda.Stream(), cudajit.zeros(4, "float32")
    with cupy.cuda.Stream(non_blocking=True) as home:
        source = torch.from_dlpack(cupy.full(4, 5, "float32"))
        home.synchronize()
        with torch.cuda.stream(side):
            kernel[1, 4, side](source, target, SLOW)
        del source
        cupy.full(4, 9, "float32")
    assert target.to_numpy(side).tolist() == [5] * 4


def test_one_launch_follows_both_libraries_current_streams(kernel, torch, cupy):
    step = kernel[1, 4, cudajit.CURRENT_STREAM]
    for _ in range(2):
        with torch.cuda.stream(torch.cuda.Stream()):
            x, y = torch.zeros(2, 4, device="cuda")
            torch.cuda._sleep(SLOW)
            step(x.add_(3), y, SLOW)
            assert y.tolist() == [3] * 4
        with cupy.cuda.Stream(non_blocking=True):
            a, b = cupy.full((2, 4), 4, "float32")
            b.fill(0)
            step(a, b, SLOW)
            assert b.tolist() == [4] * 4
            with pytest.raises(ValueError, match=r"ambiguous.*PyTorch on 0x0, CuPy on 0x"):
                step(x, b, 0)
    step(x, b, 0)
    assert b.tolist() == [3] * 4


def test_a_view_of_a_freed_or_shrunk_storage_is_refused(kernel, torch):
    for size in 0, 40:
        base = torch.ones(16, device="cuda")
        view = base[8:]
        kernel[1, 4](view, view, 0)
        base.untyped_storage().resize_(size)
        with pytest.raises(ValueError, match="freed or shrunk"):
            kernel[1, 4](view, view, 0)


def test_every_kind_of_pytorchs_streams_is_taken(kernel, torch):
    x, handle = torch.ones(4, device="cuda"), cudajit.driver.cuStreamCreate(1)
    side = torch.cuda.Stream()
    with torch.cuda.stream(side):
        general = torch.accelerator.current_stream()
    assert int(cudajit.Stream.wrap(general).handle) == side.cuda_stream
    y = cudajit.empty(4, "float32")
    kernel[1, 4, torch.cuda.get_stream_from_external(int(handle))](x, y, SLOW)
    cudajit.driver.cuStreamDestroy(handle)
    assert torch.from_dlpack(y).tolist() == [1] * 4
    with pytest.raises(TypeError, match="cpu device"):
        cudajit.Stream.wrap(torch.Stream("cpu"))


def test_tensors_on_the_host_are_copied(torch):
    plain = torch.arange(6.0).reshape(2, 3)
    for tensor in (
        plain.bfloat16(),
        plain.to(torch.float8_e4m3fn),
        plain.clone().requires_grad_(),
        plain.pin_memory().T,
        plain.T,
        torch.complex(plain, plain).conj(),
        plain[:0],
    ):
        arrived = torch.from_dlpack(cudajit.to_device(tensor)).cpu()
        assert (arrived.dtype, arrived.tolist()) == (tensor.dtype, tensor.tolist())
    target = torch.zeros(2, 3, dtype=torch.bfloat16)
    cudajit.to_device(plain.bfloat16()).copy_to(target)
    assert target.tolist() == plain.tolist()


@pytest.mark.parametrize("allocate", [cudajit.pinned, cudajit.managed])
def test_numpy_views_of_memory_that_the_gpu_reaches_are_taken(kernel, allocate):
    source, target = np.asarray(allocate(8, "float32")), np.from_dlpack(allocate(4, "float32"))
    source[:] = range(8)
    kernel[1, 4](source[4:], target, 0)
    cudajit.Device().synchronize()
    assert target.tolist() == [4, 5, 6, 7]


def test_jax_keeps_a_buffer_that_it_is_given():
    jnp = pytest.importorskip("jax.numpy")
    array = jnp.asarray(cudajit.to_device(np.arange(1 << 20, dtype="int32")))
    cudajit.Device().synchronize()
    cudajit.empty(1 << 20, "int32").fill(-1)
    assert (array[:4] + 0).tolist() == [0, 1, 2, 3]


def test_a_model_that_holds_a_kernel_is_copied(kernel, torch):
    model = torch.nn.Linear(2, 2)
    model.kernel, model.step = kernel, kernel[1, 4]
    twin = copy.deepcopy(model)
    assert (twin.kernel, twin.step) == (kernel, model.step)
