"""Buffers, their views, copies and fills."""

import array
import ctypes
import gc
import pickle
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import cudajit
from cudajit import driver as cu

pytestmark = [pytest.mark.usefixtures("driver"), pytest.mark.release]

RECORD = np.dtype([("a", "u1"), ("b", "<i2")])
PADDED = np.dtype([("On", "u1"), ("count", "<i4")], align=True)
KINDS = {
    "device": cudajit.empty,
    "pinned": cudajit.pinned,
    "managed": cudajit.managed,
    "ordered": lambda *layout: cudajit.empty(*layout, stream=cudajit.Stream()),
    "registered": lambda *layout: cudajit.register(np.empty(*layout)),
}


@pytest.mark.parametrize("dtype", ["bool", "int8", "float16", "uint64", "complex128", RECORD])
@pytest.mark.parametrize("shape", [(), (0,), (5,), (2, 0, 3), (2, 3)])
def test_round_trip(shape, dtype):
    host = np.arange(np.prod(shape, dtype=int)).astype(dtype).reshape(shape)
    buffer = cudajit.to_device(host)
    assert (buffer.shape, buffer.nbytes, buffer.size) == (shape, host.nbytes, host.size)
    assert not shape or len(buffer) == len(host)
    np.testing.assert_array_equal(buffer.to_numpy(), host, strict=True)
    assert buffer.to_bytes() == host.tobytes()


@pytest.mark.parametrize("queued", [False, True], ids=["now", "queued"])
@pytest.mark.parametrize("second", KINDS)
@pytest.mark.parametrize("first", KINDS)
def test_copies_between_every_kind(first, second, queued):
    stream = cudajit.Stream() if queued else None
    a, b = KINDS[first](4096, "int32"), KINDS[second](4096, "int32")
    cudajit.Context.current().synchronize()
    source, result = np.arange(4096, dtype="int32"), np.zeros(4096, "int32")
    a.copy_from(source, stream)[:2].fill(-1, stream)
    a.copy_to(b, stream)
    b.copy_to(result, stream)
    if stream:
        stream.synchronize()
    assert result.tolist() == [-1, -1, *range(2, 4096)]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (b"ab", np.array([97, 98], "uint8")),
        (bytearray(b"ab"), np.array([97, 98], "uint8")),
        (memoryview(b"abcd")[::2], np.array([97, 99], "uint8")),
        (array.array("d", [1.5]), np.array([1.5])),
        ((ctypes.c_int16 * 2)(1, -2), np.array([1, -2], "int16")),
        (np.float32(2), np.array(2, "float32")),
        (np.arange(6).reshape(2, 3).T, np.array([[0, 3], [1, 4], [2, 5]])),
    ],
    ids=lambda it: type(it).__name__,
)
def test_what_can_go_to_the_device(source, expected):
    np.testing.assert_array_equal(cudajit.to_device(source).to_numpy(), expected, strict=True)


def test_arrays_of_other_libraries_are_copied_on_the_device():
    class Other:
        def __init__(self, buffer):
            self.buffer, self.__cuda_array_interface__ = buffer, buffer.__cuda_array_interface__

    source, target = cudajit.to_device(np.arange(3.0)), cudajit.empty(3, "float64")
    cudajit.to_device(Other(source)).copy_to(Other(target), cudajit.Stream())
    assert target.to_numpy().tolist() == [0, 1, 2]


class Copies:
    def __array__(self):
        return np.zeros(4, "int32")


def test_an_array_that_numpy_can_reach_is_read_and_written():
    class Wrapper:
        host = np.arange(4, dtype="int32")

        def __array__(self):
            return self.host[:]

    cudajit.to_device(Copies()).copy_to(Wrapper())
    assert Wrapper.host.tolist() == [0, 0, 0, 0]


@pytest.mark.parametrize("shape", [[2, 3], range(2, 4), np.array([2, 3]), (np.int8(2), 3)])
def test_forms_of_a_shape(shape):
    assert cudajit.empty(shape).shape == cudajit.empty(6).reshape(shape).shape == (2, 3)


def test_a_host_array_cannot_be_resized_under_a_copy():
    source, stream = bytearray(b"abcd"), cudajit.Stream()
    buffer = cudajit.to_device(source, stream=stream)
    with pytest.raises(BufferError):
        source.clear()
    assert buffer.to_bytes(stream) == b"abcd"
    source.clear()


@pytest.mark.parametrize(
    ("use", "error", "words"),
    [
        (lambda x: x.copy_from(np.zeros(5, "int32")), ValueError, "20 bytes to 16"),
        (lambda x: x.copy_to(np.zeros(3, "int32")), ValueError, "16 bytes to 12"),
        (lambda x: x.copy_from(np.zeros(4, "float32")), TypeError, "float32 to int32"),
        (lambda x: x.copy_to(cudajit.empty(4, "float32")), TypeError, "int32 to float32"),
        (lambda x: x.copy_from(np.zeros(8, "int32")[::2]), ValueError, "contiguous"),
        (lambda x: x.copy_from(memoryview(bytes(32))[::2]), ValueError, "contiguous"),
        (lambda x: x.copy_from(np.zeros(4, ">i4")), TypeError, "big-endian"),
        (lambda x: x.copy_from(np.zeros(2, object)), TypeError, "object"),
        (lambda x: x.copy_to(bytes(16)), ValueError, "writable"),
        (lambda x: x.copy_from([1, 2, 3, 4]), TypeError, "not list"),
        (lambda x: x.copy_from(cudajit.Event()), TypeError, "Event"),
        (lambda x: x.copy_from(bytes(16), "default"), TypeError, "expected a Stream"),
        (lambda x: x[1:].copy_from(x[:3]), ValueError, "overlap"),
        (lambda x: x.fill(2**31), OverflowError, "out of range"),
        (lambda x: x.fill(1.5), TypeError, "integer"),
        (lambda x: x.fill(b"abc"), ValueError, "4 bytes"),
        (lambda x: x.view("V8").fill(()), TypeError, "V8 with the bytes of one item"),
        (lambda x: x.view("V2").fill((b"ab", b"cd")), TypeError, "bytes of one item"),
        (lambda x: x.view("V2").fill(np.void(b"abc")), ValueError, "2 bytes, not 3"),
        (lambda x: x.view(PADDED).fill(0), TypeError, "with a tuple"),
        (lambda x: x.view(PADDED).fill(np.array([(256, 0)], "i8,i8")[0]), OverflowError, "256"),
        (lambda x: x.view("float8_e4m3b11fnuz").fill(1.0), TypeError, "the byte of one item"),
        (lambda x: x.copy_to((ctypes.py_object * 2)()), TypeError, "Python objects"),
        (lambda x: x.copy_to(memoryview(np.zeros(1, "O,i8"))), TypeError, "Python objects"),
        (lambda x: len(x[0]), TypeError, "no length"),
        (lambda x: x[4], IndexError, "outside"),
        (lambda x: x[2:5], IndexError, "outside"),
        (lambda x: x[-5:], IndexError, "outside"),
        (lambda x: x[True], TypeError, "integers and slices"),
        (lambda x: x[[0, 1]], TypeError, "integers and slices"),
        (lambda x: x.copy_to(Copies()), TypeError, "only hands out copies"),
        (lambda x: x[0, 0], IndexError, "2 indices"),
        (lambda x: x[::2], ValueError, "contiguous"),
        (lambda x: x.reshape(2, 2)[:, 0], ValueError, "contiguous"),
        (lambda x: x.reshape(3, -1), ValueError, "cannot reshape"),
        (lambda x: x[:3].view("int64"), ValueError, "no whole number"),
        (lambda x: x[1:3].view("int64"), ValueError, "aligned"),
        (lambda x: np.asarray(x), TypeError, "to_numpy"),
        (lambda x: x.attach(cudajit.Stream()), ValueError, "managed"),
        (lambda x: pickle.dumps(x), TypeError, "one process"),
        (lambda x: cudajit.empty(-1), ValueError, "negative"),
        (lambda x: cudajit.empty(1.5), TypeError, "a shape is"),
        (lambda x: cudajit.empty(1, "float31"), TypeError, "float31"),
        (lambda x: cudajit.empty(1 << 50), cudajit.OutOfMemoryError, "cuMemAlloc"),
        (lambda x: cudajit.empty(1 << 64), OverflowError, "bytes"),
        (lambda x: cudajit.Buffer(1, kind="shared"), ValueError, "'pinned'"),
        (lambda x: cudajit.Buffer(1, kind="pinned", stream=0), ValueError, "not 'pinned'"),
        (lambda x: cudajit.pinned(1).ipc_handle(), ValueError, "only device memory"),
        (lambda x: cudajit.empty(0).ipc_handle(), ValueError, "it is empty"),
        (lambda x: cudajit.register(bytearray()), ValueError, "empty array"),
        (lambda x: cudajit.register(np.zeros(9, "u1")[1:].view("f8")), ValueError, "aligned"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(use, error, words):
    buffer = cudajit.to_device(np.arange(4, dtype="int32"))
    with pytest.raises(error, match=words):
        use(buffer)
    assert buffer.to_numpy().tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("dtype", "value"),
    [
        ("bool", True),
        ("int8", -3),
        ("float16", 1.5),
        ("float32", -0.0),
        ("int64", 2**40 + 5),
        ("float64", 0.1),
        ("complex128", 1 - 2j),
        (RECORD, (1, -2)),
    ],
)
def test_a_fill_covers_its_view_and_no_more(dtype, value):
    buffer, expected = cudajit.zeros(13, dtype), np.zeros(13, dtype)
    buffer[1:12].fill(value)
    expected[1:12] = value
    assert buffer.to_bytes() == expected.tobytes()


@pytest.mark.parametrize(
    "value", [(1, 2), np.array([(1, 2)], RECORD)[0], np.void(b"\1\0\0\0\2\0\0\0")]
)
def test_a_fill_leaves_zeros_between_a_records_fields(value):
    np.full(8, 255, "uint8")  # NumPy reuses the memory of small arrays
    assert cudajit.empty(2, PADDED).fill(value).to_bytes() == b"\1\0\0\0\2\0\0\0" * 2


def test_records_without_numpys_dtype_go_as_raw_bytes():
    records = np.array([(1, 2), (3, 4)], PADDED)
    buffer = cudajit.to_device(memoryview(records))
    assert (buffer.dtype, buffer.shape, buffer.to_bytes()) == ("V8", (2,), records.tobytes())


def test_a_fill_rounds_to_types_that_numpy_lacks():
    assert cudajit.empty(2, "bfloat16").fill(1.5).to_bytes() == b"\xc0\x3f" * 2


_BOUND = st.none() | st.integers(-3, 3)
_INDEX = st.integers(-3, 2) | st.builds(slice, _BOUND, _BOUND)


@settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(_INDEX, max_size=3).map(tuple))
def test_a_view_is_what_numpy_selects_or_is_refused(key):
    host = np.arange(60, dtype="int16").reshape(3, 4, 5)
    buffer = cudajit.to_device(host)
    if host[key].flags.c_contiguous:
        np.testing.assert_array_equal(buffer[key].to_numpy(), host[key], strict=True)
    else:
        with pytest.raises(ValueError, match="contiguous"):
            buffer[key]


def test_equality_is_of_memory_shape_and_dtype():
    buffer = cudajit.empty(4, "int32")
    assert {buffer, buffer[:], buffer.reshape(-1)} == {buffer}
    others = buffer[1:], buffer.view("float32"), buffer.reshape(2, 2), cudajit.empty(4, "int32"), 0
    assert buffer not in others


def test_a_view_holds_its_buffer():
    view = cudajit.to_device(b"abcd")[1:3]
    gc.collect()
    assert view.to_bytes() == b"bc"


@pytest.mark.parametrize(
    "use",
    [
        lambda x: x.handle,
        lambda x: x[:1],
        lambda x: x.to_numpy(),
        lambda x: x.fill(0),
        lambda x: x.copy_from(bytes(2)),
        lambda x: cudajit.empty(2).copy_from(x),
        lambda x: cudajit.to_device(x),
        lambda x: x.host_view(),
        lambda x: x.__dlpack__(),
        lambda x: x.__cuda_array_interface__,
        lambda x: cu.cuMemcpyHtoD(x, bytes(2), 2),
    ],
)
def test_use_after_free_is_detected_through_a_view(use):
    buffer = cudajit.managed(4)
    view = buffer[:2]
    buffer.close()
    with pytest.raises(cudajit.ClosedError, match="it was closed"):
        use(view)


def test_closing_a_view_spares_its_buffer():
    buffer = cudajit.to_device(b"abcd")
    with buffer[:2] as view:
        pass
    assert view.closed
    assert buffer.to_bytes() == b"abcd"


@pytest.mark.parametrize("make", [cudajit.pinned, cudajit.managed])
def test_a_host_array_outlives_close(make):
    gc.collect()
    before = cudajit.stats().buffers
    buffer = make((2, 3), "float32").fill(2)
    host = np.asarray(buffer)
    host[0] = 1
    assert buffer.to_numpy().tolist() == [[1, 1, 1], [2, 2, 2]]
    assert not np.shares_memory(np.array(buffer), host)
    with pytest.raises(ValueError, match="copy"):
        np.asarray(buffer, "float64", copy=False)
    buffer.close()
    assert (host.sum(), cudajit.stats().buffers) == (9, before + 1)
    del host
    assert cudajit.stats().buffers == before


def test_a_registered_array_cannot_move_until_it_is_released():
    data = bytearray(8192)
    with cudajit.register(data) as buffer:
        buffer.fill(7)
        with pytest.raises(BufferError):
            data.clear()
    assert set(data) == {7}
    data.clear()


def test_attaching_managed_memory():
    buffer, stream = cudajit.managed(8), cudajit.Stream()
    for scope in ("host", "global", "single"):
        buffer.attach(stream, scope)
    assert buffer.fill(3, stream).to_bytes(stream) == b"\3" * 8
    with pytest.raises(ValueError, match="default stream"):
        buffer.attach()
    with pytest.raises(ValueError, match="whole"):
        buffer[:4].attach(stream)


def test_an_ipc_handle_pickles_with_its_layout():
    handle = pickle.loads(pickle.dumps(cudajit.empty((2, 3), "int16").ipc_handle()))
    assert repr(handle) == "<IpcHandle buffer, int16[2, 3]>"


def test_stats_count_owners_and_not_views():
    gc.collect()
    before = cudajit.stats()
    buffer, stream = cudajit.empty(100, "int32"), cudajit.Stream()
    held = [buffer[:5], cudajit.Stream.wrap(stream), cudajit.pinned(24), cudajit.Event()]
    assert np.subtract(cudajit.stats(), before).tolist() == [1, 2, 424, 1, 0, 0]
    del buffer, stream, held
    assert cudajit.stats() == before


def test_another_librarys_view_may_not_overlap_either():
    x = cudajit.to_device(np.arange(4, dtype="int32"))
    tail = SimpleNamespace(__cuda_array_interface__=x[1:].__cuda_array_interface__)
    for copy in (x[:3].copy_from, x[:3].copy_to):
        with pytest.raises(ValueError, match="overlap"):
            copy(tail)
    assert x[1:].copy_from(tail).to_numpy().tolist() == [1, 2, 3]


@pytest.mark.parametrize("make", [cudajit.pinned, cudajit.managed])
def test_nor_may_the_hosts_view_of_the_same_memory(make):
    x = make(4, "int32").copy_from(np.arange(4, dtype="int32"))
    tail = np.asarray(x)[1:]
    for copy in (x[:3].copy_from, x[:3].copy_to):
        with pytest.raises(ValueError, match="overlap"):
            copy(tail)
    assert x[1:].copy_from(tail).to_numpy().tolist() == [1, 2, 3]


@pytest.mark.parametrize("array", [np.ones(2, "float32"), np.ones(1, "float32")])
def test_fill_with_an_array_points_to_copy_from(array):
    with pytest.raises(TypeError, match="copy_from"):
        cudajit.empty(2, "float32").fill(array)


def test_records_whose_fields_another_library_leaves_out():
    records = np.array([(1, 2), (3, 4)], RECORD)
    source = cudajit.to_device(records)
    interface = source.view(f"V{RECORD.itemsize}").__cuda_array_interface__
    foreign = SimpleNamespace(__cuda_array_interface__=interface)
    assert (cudajit.empty(2, RECORD).copy_from(foreign).to_numpy() == records).all()
    with pytest.raises(TypeError, match="cannot copy V3 to int16"):
        cudajit.empty(3, "int16").copy_from(foreign)


def test_iterating_gives_the_rows_and_needs_an_axis():
    buffer = cudajit.empty((2, 3))
    assert list(buffer) == [buffer[0], buffer[1]]
    with pytest.raises(TypeError, match="without axes"):
        list(buffer[0, 0])
