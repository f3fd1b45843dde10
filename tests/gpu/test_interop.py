"""Arrays and streams to and from real PyTorch, CuPy and JAX."""

import gc
import weakref

import numpy as np
import pytest

import cudajit
from tests.cudajit.launch.paths import QUICKEST, path_of

# The delay makes a missing wait show as a wrong result.
SOURCE = """
#include <cuda_bf16.h>
#include <cuda_fp8.h>

template <typename T> __global__ void widen(const T* in, float* out, long long delay) {
    for (long long start = clock64(); clock64() - start < delay;) {}
    out[threadIdx.x] = float(in[threadIdx.x]);
}
"""
TYPES = {
    "float32": "float",
    "int64": "long long",
    "bool": "bool",
    "float16": "__half",
    "bfloat16": "__nv_bfloat16",
    "float8_e4m3fn": "__nv_fp8_e4m3",
}
SLOW = 100_000_000  # cycles
VALUES = [0.0, 1.0, 1.0, 0.0]


@pytest.fixture(scope="module")
def widen():
    program = cudajit.compile(SOURCE, kernels=[f"widen<{ctype}>" for ctype in TYPES.values()])

    def widen(source, target=None, stream=None, delay=0, dtype="float32"):
        target = cudajit.empty(4, "float32") if target is None else target
        program[f"widen<{TYPES[dtype]}>"][1, 4, stream](source, target, delay)
        return target

    return widen


@pytest.fixture
def jnp():
    return pytest.importorskip("jax.numpy")


def on_device(values=VALUES):
    return cudajit.to_device(np.array(values, "float32"))


@pytest.mark.parametrize("dtype", TYPES)
def test_torch_tensors_of_each_type_go_both_ways(widen, torch, dtype):
    tensor = torch.tensor(VALUES).to(getattr(torch, dtype)).cuda()
    assert widen(tensor, dtype=dtype).to_numpy().tolist() == VALUES
    shared = torch.from_dlpack(buffer := cudajit.empty((2, 2), dtype))
    assert (shared.data_ptr(), shared.dtype, shared.shape) == (buffer.handle, tensor.dtype, (2, 2))


def test_torch_parameters_slices_and_pinned_tensors_pass(widen, torch):
    tensor = torch.tensor([9.0, *VALUES])
    for source in torch.nn.Parameter(tensor.cuda()), tensor.pin_memory():
        assert widen(source[1:]).to_numpy().tolist() == VALUES


@pytest.mark.filterwarnings("ignore::UserWarning")  # of torch's, about its prototypes
def test_wrong_tensors_are_refused_by_name(widen, torch):
    matrix = torch.ones(4, 4, device="cuda")
    freed = matrix.clone()
    freed.untyped_storage().resize_(0)
    widen(matrix)  # so that any quick path is in use
    for wrong, error, message in [
        (matrix[:, 0], ValueError, r"not C-contiguous.*\.contiguous\(\)"),
        (matrix.T, ValueError, "not C-contiguous"),
        (matrix.double(), TypeError, "array of float32, got one of float64"),
        (matrix.cpu(), TypeError, r"move it with \.cuda\(\)"),
        (matrix.to_sparse(), ValueError, "to_dense"),
        (matrix.to_sparse_csr(), ValueError, "to_dense"),
        (matrix[0].expand(4, 4), ValueError, "not C-contiguous"),
        (torch._neg_view(matrix), ValueError, "resolve_neg"),
        (torch.nested.nested_tensor(list(matrix)), ValueError, "nested tensor"),
        (torch.empty(4, device="meta"), TypeError, "on the meta device"),
        (freed, ValueError, "no memory of its own"),
    ]:
        with pytest.raises(error, match=rf"argument 1 \(in\).*{message}"):
            widen(wrong)


@pytest.fixture(scope="module")
def copy():
    source = (
        "__global__ void copy(const float* in, float* out) { out[threadIdx.x] = in[threadIdx.x]; }"
    )
    return cudajit.compile(source)["copy"]


def test_tensors_take_the_quickest_path_on_any_stream(copy, torch):
    source = torch.nn.Parameter(torch.tensor([9.0, *VALUES], device="cuda"))[1:].view(2, 1, 2)
    target, side = torch.zeros(4, device="cuda"), torch.cuda.Stream()
    quickest = QUICKEST if hasattr(source, "__dlpack_c_exchange_api__") else "python"
    for theirs, ours in [
        *((None, it) for it in (None, cudajit.Stream(), cudajit.Stream(non_blocking=True))),
        *((side, it) for it in (side, None, cudajit.CURRENT_STREAM)),
    ]:
        torch.cuda.synchronize()
        with torch.cuda.stream(theirs):
            copy[1, 4, ours](source, target)
            assert path_of(copy[1, 4, ours], source, target.zero_()) == quickest
            assert target.tolist() == VALUES


def test_a_lazily_conjugated_tensor_is_refused(torch):
    launch = cudajit.compile("__global__ void take(float2* z, void* any) {}")["take"][1, 1]
    z = torch.ones(4, dtype=torch.complex64, device="cuda")
    launch(z, z)
    for arguments in (z.conj(), None), (None, z.conj()):
        with pytest.raises(ValueError, match="resolve_conj"):
            launch(*arguments)


def test_a_tensors_memory_outlives_a_launch_even_if_its_data_is_replaced(widen, torch):
    stream, tensor = cudajit.Stream(), torch.ones(4, device="cuda")
    for _ in range(3):
        target = widen(tensor, stream=stream, delay=SLOW)
        tensor.data = torch.ones(4, device="cuda")
        torch.zeros(4, device="cuda")  # takes the freed block
        assert target.to_numpy(stream).tolist() == [1] * 4


@pytest.mark.parametrize("ours", ["theirs", "default", "blocking", "non-blocking"])
@pytest.mark.parametrize("side", [False, True])
def test_a_launch_is_ordered_with_torchs_work_on_any_stream(widen, torch, ours, side):
    theirs = torch.cuda.Stream() if side else torch.cuda.default_stream()
    streams = {"theirs": theirs, "default": None}
    stream = streams.get(ours, cudajit.Stream(non_blocking=ours == "non-blocking"))
    source, target = torch.zeros(2, 4, device="cuda")
    widen(source.add_(0), target)  # loading a kernel can synchronize
    torch.cuda.synchronize()
    with torch.cuda.stream(theirs):
        torch.cuda._sleep(2 * SLOW)
        source.add_(3)
        widen(source, target, stream, SLOW)
        assert target.tolist() == [3] * 4


def test_a_temporary_tensor_outlives_the_launch(widen, torch):
    stream = cudajit.Stream(non_blocking=True)
    before = torch.cuda.memory_allocated()
    target = widen(torch.full((4,), 5.0, device="cuda"), stream=stream, delay=SLOW)
    torch.zeros(4, device="cuda")  # takes the freed block
    assert target.to_numpy(stream).tolist() == [5] * 4
    stream.synchronize()
    assert torch.cuda.memory_allocated() <= before


def test_a_launch_joins_a_graph_that_torch_captures(widen, torch):
    source, target = torch.zeros(2, 4, device="cuda")
    widen(source, target)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        widen(source, target, torch.cuda.current_stream())
    source.fill_(2)
    graph.replay()
    assert target.tolist() == [2] * 4


def test_our_graph_keeps_the_tensors_that_it_captured(widen, torch):
    stream, target = cudajit.Stream(), cudajit.empty(4, "float32")
    source = torch.full((4,), 6.0, device="cuda")
    with stream.capture() as graph:
        widen(source, target, stream)
    del source
    torch.zeros(4, device="cuda")  # would take the freed block
    graph.launch(stream)
    assert target.to_numpy(stream).tolist() == [6] * 4


def test_torch_shares_a_buffer_and_frees_it_when_done(widen, torch):
    source, stream = on_device(), cudajit.Stream(non_blocking=True)
    gc.collect()
    before = cudajit.stats().buffers
    with torch.cuda.stream(torch.cuda.Stream()):
        buffer = widen(source, cudajit.zeros(4, "float32"), stream, SLOW)
        tensor = torch.from_dlpack(buffer)
        buffer.close()
        assert tensor.tolist() == VALUES
    stream.synchronize()
    assert cudajit.stats().buffers == before + 1
    del tensor
    assert cudajit.stats().buffers == before


def test_torch_takes_the_array_interface_and_our_streams(torch):
    buffer, stream = on_device(), cudajit.Stream()
    with torch.cuda.stream(torch.cuda.ExternalStream(int(stream.handle))):
        torch.as_tensor(buffer, device="cuda").add_(1)
    assert buffer.to_numpy(stream).tolist() == [1, 2, 2, 1]


def test_cupy_arrays_pass_and_wrong_ones_are_refused(widen, cupy):
    matrix = cupy.arange(16, dtype="float32").reshape(4, 4)
    assert widen(matrix[1], cupy.empty(4, "float32")).tolist() == [4, 5, 6, 7]
    with pytest.raises(ValueError, match="not C-contiguous"):
        widen(matrix[:, 1])
    with pytest.raises(TypeError, match="got one of float64"):
        widen(cupy.ones(4))


def test_cupy_arrays_take_the_quickest_path_on_the_stream_that_allocated_them(copy, cupy):
    source, target = cupy.array([[9] * 4, VALUES], "float32")[1], cupy.zeros(4, "float32")
    side = cupy.cuda.Stream(non_blocking=True)
    for theirs, ours, path in [
        (cupy.cuda.Stream.null, None, QUICKEST),
        (cupy.cuda.Stream.null, side, QUICKEST),
        (side, cudajit.CURRENT_STREAM, QUICKEST),
        (side, side, "python"),
        (side, None, "python"),
    ]:
        cupy.cuda.Device().synchronize()
        with theirs:
            copy[1, 4, ours](source, target)
            target.fill(7)
            assert path_of(copy[1, 4, ours], source, target) == path
            assert target.tolist() == VALUES


@pytest.mark.parametrize("same_stream", [False, True])
def test_a_launch_is_ordered_with_cupys_work(widen, cupy, same_stream):
    source, target = cupy.zeros((2, 4), "float32")
    values, theirs = on_device(), cupy.cuda.Stream(non_blocking=True)
    cupy.cuda.Device().synchronize()
    with theirs:
        widen(values, source.data.ptr, theirs, 2 * SLOW)
        widen(source, target, theirs if same_stream else cudajit.Stream(non_blocking=True), SLOW)
        assert target.tolist() == VALUES


def test_a_cupy_stream_is_kept_alive_by_its_launch(cupy):
    kernel = cudajit.compile("__global__ void one(int* x) { *x = 1; }")["one"]
    theirs, x = cupy.cuda.Stream(non_blocking=True), cudajit.zeros(1, "int32")
    watched, launch = weakref.ref(theirs), kernel[1, 1, theirs]
    del theirs
    gc.collect()
    launch(x)
    watched().synchronize()
    assert x.to_numpy()[0] == 1


@pytest.mark.parametrize("protocol", ["asarray", "from_dlpack"])
def test_cupy_shares_a_buffer_after_our_work(widen, cupy, protocol):
    ours = cudajit.Stream(non_blocking=True)
    with cupy.cuda.Stream(non_blocking=True):
        buffer = widen(on_device(), cudajit.zeros(4, "float32"), ours, SLOW)
        array = getattr(cupy, protocol)(buffer)
        assert (array.data.ptr, array.tolist()) == (buffer.handle, VALUES)


def test_cupy_takes_our_streams(cupy):
    if not hasattr(cupy.cuda.Stream, "from_external"):
        pytest.skip("needs CuPy 14")
    stream = cudajit.Stream()
    assert cupy.cuda.Stream.from_external(stream).ptr == int(stream.handle)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float8_e4m3fn"])
def test_jax_arrays_are_inputs(widen, jnp, dtype):
    array = jnp.array(VALUES).astype(getattr(jnp, dtype))
    for stream in None, cudajit.Stream(non_blocking=True):
        assert widen(array, stream=stream, dtype=dtype).to_numpy(stream).tolist() == VALUES


def test_jax_arrays_are_immutable(widen, jnp):
    with pytest.raises(ValueError, match=r"argument 2 \(out\).*read-only"):
        widen(on_device(), jnp.zeros(4))


def test_jax_shares_a_buffer_after_our_work(widen, jnp):
    stream = cudajit.Stream(non_blocking=True)
    buffer = widen(on_device(), cudajit.zeros(4, "float32"), stream, SLOW)
    array = jnp.from_dlpack(buffer)
    assert (array.unsafe_buffer_pointer(), (array + 0).tolist()) == (buffer.handle, VALUES)


def test_numpy_takes_pinned_memory_and_copies_of_device_memory(widen):
    stream = cudajit.Stream(non_blocking=True)
    pinned = widen(on_device(), cudajit.pinned(4, "float32").fill(0), stream, SLOW)
    assert np.from_dlpack(pinned).tolist() == VALUES
    assert np.from_dlpack(on_device(), device="cpu").tolist() == VALUES
