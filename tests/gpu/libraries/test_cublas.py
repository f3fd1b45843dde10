"""cuBLAS, against NumPy and PyTorch."""

import numpy as np
import pytest

import cudajit
from cudajit import runtime as rt
from cudajit import to_device

from .support import library

M, N, K = 96, 64, 80


@pytest.fixture
def blas():
    return library("cublas")


@pytest.fixture
def handle(blas):
    cudajit.empty(1)  # makes a context current
    handle = blas.cublasCreate()
    yield handle
    blas.cublasDestroy(handle)


def matrices(dtype):
    random = np.random.default_rng(0)
    parts = (random.standard_normal((*shape, 2)) for shape in ((M, K), (K, N), (M, N)))
    is_complex = np.dtype(dtype).kind == "c"
    return [(it.view(complex) if is_complex else it)[..., 0].astype(dtype) for it in parts]


def test_a_product_between_two_kernels(blas, handle, stream, late_scale):
    x, y, _ = matrices("float32")
    a, b, c = to_device(x), to_device(y), cudajit.zeros((M, N), "float32")
    blas.cublasSetStream(handle, stream)
    assert blas.cublasGetStream(handle) == stream.handle
    for _ in range(2):  # Loading a kernel at its first use would wait for the device.
        late_scale(a, 2.0, stream)
        blas.cublasSgemm(handle, 0, 0, N, M, K, 1, b, N, a, K, 0, c, N)
        late_scale(c, 0.25, stream)
    np.testing.assert_allclose(c.to_numpy(stream), x @ y, atol=1e-4)


@pytest.mark.parametrize(("letter", "dtype"), [("S", "f4"), ("D", "f8"), ("C", "c8"), ("Z", "c16")])
@pytest.mark.parametrize("is_untyped", [False, True])
def test_each_precision_with_both_factors(blas, handle, letter, dtype, is_untyped):
    x, y, z = matrices(dtype)
    a, b, c = map(to_device, (x, y, z))
    alpha, beta = (1.5 - 2j, 0.5j) if letter in "CZ" else (1.5, -2)
    if is_untyped:
        bits = 32 if letter in "SC" else 64
        kind = getattr(rt, f"CUDA_{'C' if letter in 'CZ' else 'R'}_{bits}F")
        how = getattr(blas, f"CUBLAS_COMPUTE_{bits}F"), blas.CUBLAS_GEMM_DEFAULT
        blas.cublasGemmEx(
            handle, 0, 0, N, M, K, alpha, b, kind, N, a, kind, K, beta, c, kind, N, *how
        )
    else:
        getattr(blas, f"cublas{letter}gemm")(handle, 0, 0, N, M, K, alpha, b, N, a, K, beta, c, N)
    np.testing.assert_allclose(c.to_numpy(), alpha * x @ y + beta * z, atol=1e-3)


def test_a_result_is_returned_or_left_on_the_device_as_the_mode_says(blas, handle):
    x, result = to_device(np.float32([3, -4, 0])), cudajit.zeros(1, "float32")
    assert blas.cublasSnrm2(handle, 3, x, 1) == pytest.approx(5)
    assert blas.cublasIsamax(handle, 3, x, 1) == blas.cublasIsamax_64(handle, 3, x, 1) == 2
    assert blas.cublasCdotc(handle, 1, *[x[:2].view("complex64"), 1] * 2) == 25
    assert blas.cublasSrotg(handle, 3, 4)[::2] == pytest.approx((5, 0.6))
    with pytest.raises(TypeError, match="the pointer mode is the host's"):
        blas.cublasSnrm2(handle, 3, x, 1, result)

    blas.cublasSetPointerMode(handle, blas.CUBLAS_POINTER_MODE_DEVICE)
    assert blas.cublasSnrm2(handle, 3, x, 1, result) is None
    blas.cublasSscal(handle, 3, result, x, 1)
    assert x.to_numpy() == pytest.approx([15, -20, 0])
    with pytest.raises(TypeError, match="alpha must be a device array"):
        blas.cublasSscal(handle, 3, 2.0, x, 1)


def test_batches_take_a_table_of_addresses(blas, handle):
    x = np.random.default_rng(1).standard_normal((3, 4, 4)).astype("float32")
    a, inverse, info = to_device(x), cudajit.empty(x.shape, "float32"), cudajit.empty(3, "int32")
    tables = [to_device(np.uint64([it[i].handle for i in range(3)])) for it in (a, inverse)]
    blas.cublasSmatinvBatched(handle, 4, tables[0], 4, tables[1], 4, info, 3)
    assert not info.to_numpy().any()
    np.testing.assert_allclose(inverse.to_numpy(), np.linalg.inv(x), rtol=1e-2, atol=1e-4)

    product = cudajit.zeros(x.shape, "float32")
    table, four = to_device(np.uint64([product[i].handle for i in range(3)])), [4, 4]
    shapes = [0, 0], [0, 0], four, four, four
    operands = tables[0], four, tables[1], four, [0, 0], table, four
    blas.cublasSgemmGroupedBatched(handle, *shapes, [1, 2], *operands, [1, 2])
    np.testing.assert_allclose(product.to_numpy(), [k * np.eye(4) for k in (1, 2, 2)], atol=1e-3)
    assert blas.cublasSgeqrfBatched(handle, 4, 4, tables[0], 4, tables[1], 3) == 0


def test_copies_have_the_host_on_one_side(blas, handle):
    x, back = cudajit.zeros(3, "float32"), np.zeros(5, "float32")
    blas.cublasSetVector(3, 4, np.float32([1, 2, 3]), 1, x, 1)
    blas.cublasGetVector(3, 4, x, 1, back, 2)
    assert back.tolist() == [1, 0, 2, 0, 3]


def test_host_memory_is_taken_only_if_the_device_reaches_it(blas, handle):
    pinned = np.asarray(cudajit.pinned(2, "float32"))
    pinned[:] = 3, 4
    assert blas.cublasSasum(handle, 2, pinned, 1) == 7
    with pytest.raises(TypeError, match="x is in ordinary host memory"):
        blas.cublasSasum(handle, 2, pinned.copy(), 1)
    with pytest.raises(TypeError, match="x must be an array of float64, not of float32"):
        blas.cublasDasum(handle, 2, to_device(pinned), 1)


def test_pytorchs_tensors_with_its_own_handle(torch, blas):
    wide, b = torch.randn(M, 2 * K, device="cuda"), torch.randn(N, K, device="cuda")
    a, c = wide[:, :K].requires_grad_(), torch.empty(M, N, device="cuda")
    with torch.cuda.stream(side := torch.cuda.Stream()):
        side.wait_stream(torch.cuda.default_stream())
        expected, handle = a @ b.T, torch.cuda.current_blas_handle()
        blas.cublasSgemm(handle, blas.CUBLAS_OP_T, 0, N, M, K, 1, b, K, a, a.stride(0), 0, c, N)
        torch.testing.assert_close(c, expected, atol=1e-4, rtol=1e-4)
    with open("/proc/self/maps") as maps:
        loaded = {line.split()[-1] for line in maps if "/libcublas.so" in line}
    assert len(loaded) == 1
    with pytest.raises(TypeError, match="ordinary host memory"):
        blas.cublasSasum(handle, 2, c.cpu(), 1)
    with pytest.raises(TypeError, match="of float32, not of bfloat16"):
        blas.cublasSasum(handle, 2, c.bfloat16(), 1)
    with pytest.raises(ValueError, match="resolve_conj"):
        blas.cublasScasum(handle, 2, c.cfloat().conj(), 1)
    assert blas.cublasSasum(handle, 2, torch.ones(2).pin_memory(), 1) == 2


def test_cupys_arrays_and_those_that_have_only_dlpack(cupy, blas, handle):
    class OnlyDLPack:
        def __dlpack__(self):
            return x[1:].__dlpack__()

    x = cupy.arange(6, dtype="float64")
    assert blas.cublasDasum(handle, 3, x[1::2], 2) == 9
    assert blas.cublasDasum(handle, 5, OnlyDLPack(), 1) == 15


def test_jaxs_arrays_are_only_read(blas, handle):
    x = pytest.importorskip("jax.numpy").arange(4.0).block_until_ready()
    assert blas.cublasSasum(handle, 4, x, 1) == 6
    for array, kind in ((x, rt.CUDA_R_32F), (x.astype("bfloat16"), rt.CUDA_R_16BF)):
        with pytest.raises(TypeError, match="x is read-only"):
            blas.cublasScalEx(handle, 4, 2, rt.CUDA_R_32F, array, kind, 1, rt.CUDA_R_32F)
