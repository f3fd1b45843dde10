"""Drivers that are older or newer than the bindings, and machines unlike the one with the GPU."""

import pytest

import cudajit
from cudajit import driver as cu

pytestmark = pytest.mark.release


def test_each_driver_gets_symbols_that_it_has(fake, fake_version):
    cudajit.Context()
    event = cudajit.Event(timing=True).record()
    event.elapsed_ms(event)
    newest = min(fake_version, cu.CUDA_VERSION)
    assert [it.symbol for it in fake.calls("cuCtxCreate", "cuEventElapsedTime")] == [
        "cuCtxCreate_v4" if newest >= 13000 else "cuCtxCreate_v2",
        "cuEventElapsedTime_v2" if newest >= 13000 else "cuEventElapsedTime",
    ]


def test_a_missing_symbol_fails_only_its_own_call(fake):
    with pytest.raises(cudajit.UnavailableError, match=r"cuMemAllocFromPoolAsync.*11\.2"):
        cu.cuMemAllocFromPoolAsync(1, None)
    assert cudajit.zeros(1).to_bytes() == b"\0"


def test_an_unknown_status_is_kept(fake):
    stream = cudajit.Stream()
    fake.fail("cuStreamSynchronize", 12345)
    with pytest.raises(cudajit.CudaError, match="12345") as caught:
        stream.synchronize()
    assert (caught.value.status, caught.value.status.is_success) == (12345, False)


def test_an_unknown_flag_is_kept(fake):
    assert cudajit.Context(0, 1 << 20 | 1).flags == 1 << 20 | 1


def test_what_the_driver_does_not_know_is_left_out(fake):
    assert "multicast_supported" not in cudajit.Device(0).attributes()
    assert list(cudajit.Context.current().limits().values()) == [1024, 2048, 4096]


def test_no_device(fake):
    fake.fail("cuInit", cu.CUDA_ERROR_NO_DEVICE, times=3)
    assert (cudajit.Device.count(), cudajit.Device.all()) == (0, [])
    with pytest.raises(cudajit.CudaError, match="CUDA_ERROR_NO_DEVICE"):
        cudajit.empty(1)


def test_two_devices(fake):
    first, second = cudajit.Device.all()
    assert first.can_access_peer(second)
    assert first.p2p_attributes(1)["access_supported"] == 1
    context = first.primary_context()
    context.enable_peer_access(second)
    context.enable_peer_access(1)
    context.disable_peer_access(second.primary_context())
    with pytest.raises(cudajit.CudaError, match="NOT_ENABLED"):
        context.disable_peer_access(second)
    here = cudajit.to_device(b"ab")
    second.set_current()
    there = cudajit.to_device(here)
    assert (here.device, there.device, cudajit.Device.current()) == (first, second, second)
    first.reset()
    assert (here.closed, there.to_bytes()) == (True, b"ab")


def test_bindings_from_before_cuda_12_are_refused_by_name(fake, monkeypatch):
    monkeypatch.setattr("cudajit_bindings.driver.CUDA_VERSION", 11080)
    with pytest.raises(cudajit.UnavailableError, match=r"12\.0 or later"):
        cudajit.Stream()
