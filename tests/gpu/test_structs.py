"""Structs, views and tensor maps, as real kernels see them."""

import dataclasses
import random
import struct
import subprocess
import sys

import numpy as np
import pytest

import cudajit
from cudajit import driver as cu
from tests.cudajit.interop.producers import InterfaceArray
from tests.cudajit.launch import random_structs, random_views
from tests.gpu.delays import LATE_COPY


@pytest.mark.parametrize("seed", range(40))
def test_a_kernel_finds_every_field_of_a_random_struct(seed):
    writer = random_structs.Writer(seed)
    cases = writer.parameters(4)
    for k, (spelling, _, leaves) in enumerate(cases):
        forms = {"f": "__double_as_longlong", "d": "__double_as_longlong"}
        echoes = [f"*out++ = {forms.get(it.code, '(long long)')}(it{it.path});" for it in leaves]
        # The struct comes first: NVRTC 13.0 loads a packed one as if its parameter were aligned.
        writer.lines.append(
            f"__global__ void k{k}({spelling} it, long long* out) {{ {' '.join(echoes)} }}"
        )
    program = cudajit.compile("\n".join(writer.lines), cache=False)
    for k, (_, value, leaves) in enumerate(cases):
        out = cudajit.empty(len(leaves), "int64")
        program[f"k{k}"][1, 1](value, out)
        codes = "".join("d" if it.code in "fd" else "Q" if it.code == "Q" else "q" for it in leaves)
        assert list(struct.unpack(codes, out.to_bytes())) == [leaf.value for leaf in leaves]


GATHER = """
template <class View, class... Index>
__device__ void walk(View view, double*& out, Index... index) {
    if constexpr (sizeof...(index) == View::rank()) *out++ = view(index...);
    else for (int i = 0; i < view.extent(sizeof...(index)); i++) walk(view, out, index..., i);
}
template <class View> __global__ void gather(View view, double* out) { walk(view, out); }
"""


@pytest.mark.parametrize("first", range(0, 200, 40))
def test_a_kernel_finds_every_element_of_a_random_view(torch, cupy, first):
    cases = [random_views.case(seed) for seed in range(first, first + 40)]
    names = [f"gather<{case.spelling}>" for case in cases]
    options = "-DCCCL_ENABLE_DEVICE_ASSERTIONS"
    program = cudajit.compile(random_views.HEADER + GATHER, kernels=names, options=options)
    for name, case in zip(names, cases, strict=True):
        view, memory = case.view, cudajit.to_device(case.whole)
        layout = {"shape": view.shape, "strides": view.strides, "typestr": view.dtype.str}
        plain = InterfaceArray(memory.handle + case.offset, **layout)
        start, *steps = (it // view.itemsize for it in (case.offset, *view.strides))
        tensor = torch.tensor(case.whole).cuda().as_strided(view.shape, steps, start)
        pooled = cupy.asarray(case.whole).data + case.offset
        for array in plain, tensor, cupy.ndarray(view.shape, view.dtype, pooled, view.strides):
            out = cudajit.zeros(view.shape, "float64")
            program[name][1, 1](array, out)
            assert (out.to_numpy() == view).all(), name


def test_the_views_of_namespace_cuda_and_an_array_of_jax(torch):
    jnp = pytest.importorskip("jax.numpy")
    copy = cudajit.compile("""
        #include <cuda/mdspan>
        using Plane = cuda::std::dextents<int, 2>;
        __global__ void copy(cuda::restrict_mdspan<const float, Plane> in,
                             cuda::restrict_mdspan<float, Plane, cuda::std::layout_stride> out) {
            out(threadIdx.x, threadIdx.y) = in(threadIdx.x, threadIdx.y);
        }""")["copy"]
    out = torch.zeros(3, 2, device="cuda")
    copy[1, (2, 3)](jnp.arange(6.0).reshape(2, 3), out.T)
    assert out.T.tolist() == [[0, 1, 2], [3, 4, 5]]


def test_an_assertion_of_libcudacxx_catches_an_index_out_of_bounds():
    script = """if True:
        import cudajit
        put = cudajit.compile('''
            #include <cuda/std/mdspan>
            using namespace cuda::std;
            __global__ void put(mdspan<float, dextents<int, 1>> x) { x(threadIdx.x) = 1; }
        ''', options="-DCCCL_ENABLE_DEVICE_ASSERTIONS")["put"]
        x = cudajit.zeros(4, "float32")
        for threads in 4, 5:
            put[1, threads](x)
            try:
                print(x.to_numpy().sum(), flush=True)
            except cudajit.CudaError as error:
                print(error.status.name)
    """
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout.split() == ["4.0", "CUDA_ERROR_ASSERT"]
    assert "thread: [4,0,0]" in result.stderr


ATTENTION = """
#include <cuda_bf16.h>
enum class Mask : unsigned char { none, causal };
struct Strides { long batch, row, head; };
struct QkvParams {
    const __nv_bfloat16 *__restrict__ q, *__restrict__ k, *__restrict__ v;
    Strides q_strides, kv_strides;
};
struct Params : QkvParams {
    __nv_bfloat16* out;
    float* log_sums;
    int length;
    float scale;
    Mask mask;
    bool has_log_sums : 1;
};
template <int D> __global__ void attend(const __grid_constant__ Params p) {
    long row = blockIdx.x, head = blockIdx.y, batch = blockIdx.z, d = threadIdx.x;
    auto at = [=](Strides s, long i) { return batch * s.batch + i * s.row + head * s.head + d; };
    float most = -1e30f, sum = 0, value = 0;
    for (int j = 0; j < (p.mask == Mask::causal ? row + 1 : p.length); j++) {
        float score = float(p.q[at(p.q_strides, row)]) * float(p.k[at(p.kv_strides, j)]) * p.scale;
        for (int lane = D / 2; lane; lane /= 2) score += __shfl_xor_sync(~0u, score, lane);
        float top = fmaxf(most, score), shrink = expf(most - top), weight = expf(score - top);
        value = value * shrink + weight * float(p.v[at(p.kv_strides, j)]);
        sum = sum * shrink + weight, most = top;
    }
    long place = (batch * gridDim.y + head) * p.length + row;
    p.out[place * D + d] = value / sum;
    if (p.has_log_sums) p.log_sums[place] = most + logf(sum);
}
"""


def test_attention_takes_its_params_as_a_dataclass_of_tensors_on_a_side_stream(torch):
    names = "q k v q_strides kv_strides out log_sums length scale mask has_log_sums"
    params = dataclasses.make_dataclass("Params", names.split())
    attend = cudajit.compile(ATTENTION, kernels="attend<32>")["attend"]
    step = attend[(48, 4, 2), 32, cudajit.CURRENT_STREAM]
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(100_000_000)
        q, k, v = torch.randn(2, 48, 3, 4, 32, dtype=torch.bfloat16, device="cuda").unbind(2)
        out = torch.empty(2, 4, 48, 32, dtype=torch.bfloat16, device="cuda")
        rest = q.stride()[:3], k.stride()[:3], out, None, 48, 32**-0.5, 1, False
        with pytest.raises(ValueError, match=r"p\.q: the array is not C-contiguous"):
            step(params(q, k, v, *rest))
        step(params(*map(cudajit.strided, (q, k, v)), *rest))
        heads = [it.transpose(1, 2).float() for it in (q, k, v)]
        expected = torch.nn.functional.scaled_dot_product_attention(*heads, is_causal=True)
        assert torch.allclose(out.float(), expected, atol=0.02)


def test_a_decode_loop_updates_one_graph_with_fresh_tensors(torch):
    append = cudajit.compile("""
        struct Step { const float* token; float* cache; int position; };
        __global__ void append(Step step) {
            step.cache[step.position * blockDim.x + threadIdx.x] = step.token[threadIdx.x];
        }""")["append"]
    late_copy, stream = cudajit.compile(LATE_COPY)["late_copy"], cudajit.Stream()
    cache, graph, before = torch.zeros(300, 64, device="cuda"), None, torch.cuda.memory_allocated()
    for position in range(300):
        token = torch.full((64,), position, dtype=torch.float32, device="cuda")
        hidden = torch.empty(1 << 18, device="cuda")
        with stream.capture(update=graph) as graph:
            late_copy[1, 64, stream](token, hidden, 200_000)
            append[1, 64, stream]({"token": hidden, "cache": cache, "position": position})
        graph.launch(stream)
    with pytest.raises(cudajit.CudaError, match="other steps"), stream.capture(update=graph):
        late_copy[1, 64, stream](token, hidden, 0)
    stream.synchronize()
    assert cache[:, 5].tolist() == list(range(300))
    assert torch.cuda.memory_allocated() - before < 2 << 20
    cache.zero_()
    graph.launch(stream)
    assert cache.sum(1).nonzero().tolist() == [[299]]


def test_a_refused_update_changes_no_step():
    stream, x, y = cudajit.Stream(), cudajit.zeros(4, "int32"), cudajit.zeros(4, "int32")
    put = cudajit.compile("__global__ void put(int* x, int n) { *x = n; }")["put"][1, 1, stream]
    with stream.capture() as graph:
        put(x, 1)
        y.copy_from(x, stream)
    for second in lambda: put(y, 3), lambda: None:
        with pytest.raises(cudajit.CudaError, match="as it was"), stream.capture(update=graph):
            put(x, 2)
            second()
        graph.launch(stream)
        assert y.to_numpy(stream).tolist() == [1, 0, 0, 0]


@pytest.fixture
def hopper():
    if cudajit.Device().compute_capability < (9, 0):
        pytest.skip("tensor maps need compute capability 9.0")


def test_the_driver_accepts_every_tensor_map_that_we_do(hopper):
    chance, memory, made = random.Random(0), cudajit.empty(1 << 12), 0
    for _ in range(20_000):
        rank, size = chance.randint(1, 5), chance.choice([1, 2, 4, 8])
        lengths = [1, 3, 16, 100, 256, 2**31, 2**31 + 1, 2**32]
        shape = tuple(chance.choice(lengths) for _ in range(rank))
        strides = [chance.choice([0, 16, 48, 4096, 2**39, 2**40 - 16]) for _ in shape[1:]]
        typestr = f"<{chance.choice('uf') if size > 1 else 'u'}{size}"
        array = InterfaceArray(
            memory.handle, shape=shape, strides=(*strides, size), typestr=typestr
        )
        box = [chance.choice([1, 2, 16, 57, 64, 227, 228, 229, 256]) for _ in shape]
        box[-1] = chance.choice([2, 4, 16, 32, 128, 256])
        options = {
            "swizzle": chance.choice([0, 0, 32, 64, 128]),
            "steps": [chance.choice([1, 1, 3, 8]) for _ in shape[1:]] + [1],
            "l2_promotion": chance.choice([0, 64, 128, 256]),
            "fill_nan": chance.random() < 0.2,
        }
        try:
            made += len(bytes(cudajit.tensor_map(array, box, **options))) == 128
        except ValueError:
            pass
        except cudajit.CudaError:
            pytest.fail(f"no limit names {array.__cuda_array_interface__}, {box}, {options}")
    assert made > 2000


def test_a_tensor_map_of_a_slice_of_a_tensor_loads_its_tile(hopper, torch):
    from tests.gpu.driver.test_tensor_maps import SOURCE

    tiled = cudajit.compile(SOURCE)["tiled"][1, 1, cudajit.CURRENT_STREAM]
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(100_000_000)
        part = torch.arange(40 * 64, dtype=torch.int32, device="cuda").view(40, 64)[1::2, 8:]
        expected, out = part[3:7, 4:12].flatten(), cudajit.empty(32, "int32")
        tiles = cudajit.tensor_map(part, box=(4, 8))
        del part
        tiled(tiles, out, 4, 3)
        assert torch.equal(torch.from_dlpack(out), expected)


def test_a_void_pointer_takes_fp4_and_dates(torch, cupy):
    first = cudajit.compile("__global__ void first(void* x, char* out) { *out = *(char*)x; }")
    out, sevens = cudajit.zeros(1, "int8"), torch.full((8,), 7, dtype=torch.uint8, device="cuda")
    dates = np.asarray(cudajit.pinned(2, "int64").fill(7)).view("M8[ns]")
    for array in sevens.view(torch.float4_e2m1fn_x2), dates:
        first["first"][1, 1](array, out.fill(0))
        assert out.to_numpy()[0] == 7


@pytest.mark.parametrize(
    "dtype",
    [
        np.dtype([("tag", "u1"), ("weight", "f8")], align=True),
        np.dtype([("weight", "f8"), ("tag", "u1")], align=True),
        np.dtype([("inner", [("weight", "f4"), ("tag", "u1")], 2), ("n", "u1")], align=True),
        np.dtype({"names": ["a"], "formats": ["f4"], "offsets": [4], "itemsize": 32}),
        np.dtype({"names": ["i", "f"], "formats": ["i4", "f4"], "offsets": [0, 0]}),
    ],
)
def test_cupy_sees_records_with_their_true_size(cupy, dtype):
    data = bytes(range(3 * dtype.itemsize))
    theirs = cupy.asarray(cudajit.to_device(data).view(dtype))
    assert (theirs.itemsize, theirs.shape) == (dtype.itemsize, (3,))
    assert cudajit.to_device(theirs).to_bytes() == data


def test_a_managed_variable_is_reached_by_the_host():
    program = cudajit.compile("__managed__ int m = 4; __device__ int d; __constant__ int c;")
    module = program.load()
    assert [module.variable(name).kind for name in "mdc"] == ["managed", "device", "device"]
    assert np.asarray(module.variable("m", "int32")).tolist() == [4]


def test_a_handle_does_not_open_in_its_own_process():
    for owner in cudajit.empty(4), cudajit.Event(interprocess=True):
        with pytest.raises(
            cudajit.CudaError, match=r"^an IpcHandle opens only in another"
        ) as caught:
            type(owner).from_ipc(owner.ipc_handle())
        assert caught.value.status == cu.CUDA_ERROR_INVALID_CONTEXT
