"""Asking the driver about every member of an enum."""

import pytest

import cudajit
from cudajit import driver as cu


def test_a_member_that_the_driver_refuses_is_left_out(fake):
    context = cudajit.Context.current()
    _, *others = context.limits()
    fake.fail("cuCtxGetLimit", cu.CUDA_ERROR_UNSUPPORTED_LIMIT)
    assert list(context.limits()) == others


def test_a_driver_that_refuses_them_all_is_an_error(fake):
    context = cudajit.Context.current()
    fake.fail("cuCtxGetLimit", cu.CUDA_ERROR_ILLEGAL_ADDRESS, times=len(cu.CUlimit))
    with pytest.raises(cudajit.CudaError, match="cuCtxGetLimit failed with CUDA_ERROR_ILLEGAL"):
        context.limits()
    fake.stop_failing()
