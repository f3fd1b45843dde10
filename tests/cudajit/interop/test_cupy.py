"""The arrays of CuPy's pool, on the quick paths and off them."""

import weakref

import pytest

import cudajit
from tests.cudajit.interop import pretend_cupy as cupy
from tests.cudajit.launch.paths import QUICKEST, launch_in_full, path_of, work_in


@pytest.fixture
def address(fake, pretending):
    with cudajit.empty(64, "float32") as memory:
        yield memory.handle


@pytest.mark.parametrize("ours", ["current", "theirs", "default", "another"])
def test_an_array_on_its_own_stream_is_ordered_in_c_and_not_held(fake, saxpy, address, ours):
    kernel, launches = saxpy
    theirs = cudajit.Stream(non_blocking=True)
    cupy.current_stream = int(theirs.handle)
    streams = {"current": cudajit.CURRENT_STREAM, "theirs": theirs, "another": cudajit.Stream()}
    launch, x = kernel[1, 1, streams.get(ours)], cupy.ndarray(address)
    watched = weakref.ref(x.data.mem)
    with fake.lazy():
        launch(2.0, x, x, 4)
        fake.forget()
        launch_in_full(launch, 2.0, x, x, 4)
        expected = work_in(fake)
        assert path_of(launch, 2.0, x, x, 4) == QUICKEST
        assert work_in(fake) == expected
        assert launches[0] == launches[1] == launches[2]
        del x
        assert not watched()


def test_one_from_another_streams_pool_is_held_until_the_work_has_ended(fake, saxpy, address):
    side, x = cudajit.Stream(non_blocking=True), cupy.ndarray(address)
    launch, watched = saxpy[0][1, 1, side], weakref.ref(x.data.mem)
    launch(2.0, x, x, 4)  # which notes that the default stream is its home
    side.synchronize()
    cupy.current_stream = int(side.handle)
    with fake.lazy():
        launch(2.0, x, x, 4)
        del x
        assert watched()
        side.synchronize()
        assert not watched()


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"steps": (2,)}, ValueError, "not C-contiguous"),
        ({"dtype": "int32"}, TypeError, "got one of int32"),
        ({"address": 64, "device": 1}, ValueError, "on device 1"),
    ],
)
def test_no_quick_path_lets_a_wrong_array_by(saxpy, address, changes, error, message):
    kernel, launches = saxpy
    kernel[1, 1](2.0, cupy.ndarray(address), None, 4)
    with pytest.raises(error, match=rf"argument 2 \(x\).*{message}"):
        kernel[1, 1](2.0, cupy.ndarray(**{"address": address} | changes), None, 4)
    assert len(launches) == 1


def test_its_stream_object_lives_until_our_work_on_it_has_ended(fake, address):
    stream, buffer = cupy.Stream(int(cudajit.driver.cuStreamCreate(1))), cudajit.empty(4)
    watched = weakref.ref(stream)
    with fake.lazy():
        buffer.fill(1, stream)
        del stream
        others = [cudajit.driver.cuStreamCreate(1) for _ in range(40)]
        for other in others:  # these push it out of the streams that were borrowed lately
            cudajit.Stream.wrap(other)
        assert watched()
        cudajit.Context.current().synchronize()
    assert not watched()
