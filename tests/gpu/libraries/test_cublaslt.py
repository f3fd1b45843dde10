"""cuBLASLt, against PyTorch."""

from contextlib import ExitStack

import pytest

import cudajit
from cudajit import runtime as rt

from .support import library

M, N, K = 128, 96, 64
WORKSPACE = 1 << 22
CONVERT = """
#include <cuda_bf16.h>
__global__ void narrow(const float* x, __nv_bfloat16* y) {
    for (long long start = clock64(); clock64() - start < 40'000'000;) {}
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    y[i] = x[i];
}
__global__ void widen(const __nv_bfloat16* x, float* y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    y[i] = x[i];
}
"""


@pytest.fixture
def lt():
    return library("cublaslt")


@pytest.fixture
def create(lt):
    """Makes an object of a kind, and destroys it after the test."""
    cudajit.empty(1)  # makes a context current
    with ExitStack() as stack:

        def create(kind, *arguments):
            made = getattr(lt, f"cublasLt{kind}Create")(*arguments)
            stack.callback(getattr(lt, f"cublasLt{kind}Destroy"), made)
            return made

        yield create


@pytest.fixture
def product(create):
    """The description of c = a @ b in bfloat16, and the layouts of b, a, c and c again."""
    description = create("MatmulDesc", library("cublas").CUBLAS_COMPUTE_32F, rt.CUDA_R_32F)
    shapes = (N, K), (K, M), (N, M), (N, M)
    return description, *(create("MatrixLayout", rt.CUDA_R_16BF, *it, it[0]) for it in shapes)


def best_algorithm(lt, create, handle, product):
    preference = create("MatmulPreference")
    limit = lt.CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES
    lt.cublasLtMatmulPreferenceSetAttribute(preference, limit, WORKSPACE)
    found = lt.cublasLtMatmulAlgoGetHeuristic(handle, *product, preference, 4)
    assert 1 <= len(found) <= 4 and found[0].workspaceSize <= WORKSPACE
    return found[0].algo


@pytest.mark.parametrize("on_device", [False, True])
def test_a_bf16_product_between_two_kernels(torch, lt, create, product, stream, on_device):
    torch.manual_seed(0)
    x, y, bias = (torch.randn(*shape, device="cuda") for shape in ((M, K), (K, N), (N,)))
    b, bias = y.bfloat16(), bias.bfloat16()
    alpha, beta = torch.tensor([0.5, 0], device="cuda") if on_device else (0.5, 0)
    torch.cuda.synchronize()
    source, result = cudajit.to_device(x.cpu().numpy()), cudajit.empty((M, N), "float32")
    a, c = cudajit.zeros((M, K), "bfloat16"), cudajit.zeros((M, N), "bfloat16")
    program, workspace = cudajit.compile(CONVERT), cudajit.empty(WORKSPACE)

    description, of_b, of_a, of_c, _ = product
    for attribute, value in {
        lt.CUBLASLT_MATMUL_DESC_EPILOGUE: lt.CUBLASLT_EPILOGUE_RELU_BIAS,
        lt.CUBLASLT_MATMUL_DESC_BIAS_POINTER: bias,
        lt.CUBLASLT_MATMUL_DESC_POINTER_MODE: int(on_device),
    }.items():
        lt.cublasLtMatmulDescSetAttribute(description, attribute, value)
    handle = create("")
    how = best_algorithm(lt, create, handle, product), workspace, WORKSPACE, stream
    for _ in range(2):  # Loading a kernel at its first use would wait for the device.
        a.fill(bytes(2), stream)
        program["narrow"][M * K // 256, 256, stream](source, a)
        lt.cublasLtMatmul(
            handle, description, alpha, b, of_b, a, of_a, beta, c, of_c, c, of_c, *how
        )
        program["widen"][M * N // 256, 256, stream](c, result)

    expected = torch.relu(0.5 * x.bfloat16().float() @ b.float() + bias.float())
    found = torch.from_numpy(result.to_numpy(stream))
    torch.testing.assert_close(found, expected.cpu(), atol=0.02, rtol=0.01)


def test_the_library_agrees_on_the_size_of_each_attribute(lt, create, product):
    """It refuses a buffer of another size. One that it does not know is newer than it is."""
    algorithm = best_algorithm(lt, create, create(""), product)
    subjects = {
        "MatrixLayout": (product[1], lt.cublasLtMatrixLayoutAttribute_t),
        "MatmulDesc": (product[0], lt.cublasLtMatmulDescAttributes_t),
        "MatmulPreference": (create("MatmulPreference"), lt.cublasLtMatmulPreferenceAttributes_t),
        "MatmulAlgoConfig": (algorithm, lt.cublasLtMatmulAlgoConfigAttributes_t),
        "MatmulAlgoCap": (algorithm, lt.cublasLtMatmulAlgoCapAttributes_t),
    }
    read = 0
    for kind, (subject, attributes) in subjects.items():
        name, size = f"cublasLt{kind}GetAttribute", lt.ffi.new("size_t *")
        bare = subject._pointer if subject is algorithm else int(subject)
        for attribute in attributes:
            if not getattr(lt.lib, name)(bare, attribute, lt.ffi.NULL, 0, size):
                value = getattr(lt, name)(subject, attribute)
                assert not isinstance(value, list) or 4 * len(value) == size[0]
                read += 1
    assert read > 60
