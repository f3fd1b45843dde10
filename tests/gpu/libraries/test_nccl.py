"""NCCL, with one rank."""

import pickle
import time

import numpy as np
import pytest

import cudajit

from .support import library

VALUES = np.arange(1000, dtype="float32")


@pytest.fixture(scope="module")
def nccl():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NCCL_SOCKET_IFNAME", "lo")
        yield library("nccl")


@pytest.fixture(scope="module")
def comm(nccl):
    cudajit.empty(1)  # makes a context current
    sent = pickle.dumps(nccl.ncclGetUniqueId())  # as it would be to the other ranks
    comm = nccl.ncclCommInitRank(1, pickle.loads(sent), 0)
    yield comm
    nccl.ncclCommDestroy(comm)


def test_an_all_reduce_between_two_kernels(nccl, comm, stream, late_scale):
    assert (nccl.ncclCommCount(comm), nccl.ncclCommUserRank(comm)) == (1, 0)
    x, total = cudajit.to_device(VALUES), cudajit.zeros(VALUES.shape, "float32")
    late_scale(x, 2.0, stream)
    nccl.ncclAllReduce(x, total, x.size, nccl.ncclFloat32, nccl.ncclSum, comm, stream)
    late_scale(total, 3.0, stream)
    assert (total.to_numpy(stream) == 6 * VALUES).all()


def test_a_sum_with_a_factor_on_pytorchs_tensors(torch, nccl, comm):
    x = torch.arange(64, device="cuda").bfloat16()
    total, kind = torch.zeros_like(x), nccl.ncclBfloat16
    operation = nccl.ncclRedOpCreatePreMulSum(0.5, kind, nccl.ncclScalarHostImmediate, comm)
    nccl.ncclAllReduce(x, total, 64, kind, operation, comm, torch.cuda.current_stream())
    assert torch.equal(total, x / 2)
    nccl.ncclRedOpDestroy(operation, comm)


def test_arrays_are_checked_against_the_type_and_the_count(nccl, comm):
    x = cudajit.to_device(VALUES)
    with pytest.raises(TypeError, match="sendbuff must be an array of int32, not of float32"):
        nccl.ncclAllReduce(x, x, x.size, nccl.ncclInt32, nccl.ncclSum, comm)
    with pytest.raises(ValueError, match="recvbuff holds 999 items"):
        nccl.ncclAllGather(x, x[1:], x.size, nccl.ncclFloat32, comm)


def test_a_configuration_that_does_not_block(nccl, comm):
    config = nccl.ncclConfig_t(blocking=0)
    other = nccl.ncclCommInitRankConfig(1, nccl.ncclGetUniqueId(), 0, config)
    deadline = time.monotonic() + 60
    while nccl.ncclCommGetAsyncError(other) == nccl.ncclInProgress:
        assert time.monotonic() < deadline
        time.sleep(0.01)
    assert nccl.ncclCommGetAsyncError(other) == nccl.ncclSuccess
    assert nccl.ncclCommCount(other) == 1
    nccl.ncclCommAbort(other)
