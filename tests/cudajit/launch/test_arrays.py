"""Buffers as arguments, and kernels that have no signature."""

import ctypes
import gc
import struct

import numpy as np
import pytest

import cudajit
from tests.cudajit.launch import cases
from tests.cudajit.launch.paths import launch_in_full
from tests.fake import PTX


@pytest.mark.parametrize(
    ("ctype", "shape", "dtype"),
    [
        ("float*", (2, 3), "float32"),
        ("float*", 0, "float32"),
        ("void*", 3, "float64"),
        ("char*", 3, "int8"),
        ("char*", 3, "uint8"),
        ("__nv_bfloat16*", 3, "bfloat16"),
        ("Colour*", 3, "uint16"),
        ("float4*", 8, "float32"),
        ("float2*", 3, "complex64"),
        ("Row*", (2, 3), "float32"),
        ("float**", 3, "int64"),
        ("Mixed*", 3, cases.MIXED),
        ("Mixed*", 64, "uint8"),
        ("Point*", (5, 3), "float32"),
    ],
)
def test_an_array_of_the_pointee_passes_as_its_address(echo, ctype, shape, dtype):
    buffer = cudajit.empty(shape, dtype)
    assert echo(ctype, buffer) == struct.pack("<Q", buffer.handle)


@pytest.mark.parametrize(
    ("ctype", "shape", "dtype", "message"),
    [
        ("float*", 4, "float64", "array of float32, got one of float64; convert it"),
        ("float*", 4, "int32", "got one of int32"),
        ("const float*", 16, "uint8", r"got one of uint8.*\.view\(\)"),
        ("unsigned char*", 4, "int8", "array of uint8"),
        ("__nv_bfloat16*", 4, "float16", "array of bfloat16"),
        ("float2*", 4, "float64", "array of float32"),
        ("float**", 4, "float32", "array of uint64"),
        ("Mixed*", 4, [("tag", "S1"), ("weight", "f8"), ("at", "f4", 4)], "have 32 bytes"),
        ("Mixed*", 33, "uint8", "have 32 bytes"),
        ("Point*", (5, 3), "float64", "have 12 bytes"),
    ],
)
def test_an_array_of_anything_else_is_refused(echo, ctype, shape, dtype, message):
    with pytest.raises(TypeError, match=rf"argument 1 \(value\).*{message}"):
        echo(ctype, cudajit.empty(shape, dtype))


def test_a_view_passes_its_own_address_if_that_is_aligned(echo):
    buffer = cudajit.empty(16, "float32")
    assert echo("float4*", buffer[4:]) == struct.pack("<Q", buffer.handle + 16)
    with pytest.raises(ValueError, match="not a multiple of 16"):
        echo("float4*", buffer[1:])


def test_an_array_is_no_number(echo):
    with pytest.raises(TypeError, match="check the order of the arguments"):
        echo("size_t", cudajit.empty(1, "uint64"))


def test_a_closed_buffer_is_refused_by_name(saxpy):
    kernel, launches = saxpy
    x, y = cudajit.empty(4, "float32"), cudajit.empty(4, "float32")
    launch = kernel[1, 1]
    launch(2.0, x, y, 4)
    y.close()
    with pytest.raises(cudajit.ClosedError, match=r"argument 3 \(y\)"):
        launch(2.0, x, y, 4)
    assert len(launches) == 1


def test_another_devices_memory_needs_peer_access(echo):
    here, there = cudajit.Context.primary(0), cudajit.Context.primary(1)
    there.set_current()
    far, shared = cudajit.empty(4, "float32"), [cudajit.pinned(4, "f4"), cudajit.managed(4, "f4")]
    here.set_current()
    with pytest.raises(ValueError, match="array is on device 1 and the kernel on device 0"):
        echo("float*", far)
    cudajit.driver.cuCtxEnablePeerAccess(there.handle, 0)
    for buffer in far, *shared:
        assert echo("float*", buffer) == struct.pack("<Q", buffer.handle)


def test_another_contexts_memory_on_the_same_device_is_refused(fake, saxpy):
    with cudajit.Context():
        foreign = cudajit.empty(4, "float32")
    fake.fail("cuPointerGetAttribute", cudajit.driver.CUDA_ERROR_INVALID_VALUE)
    with pytest.raises(ValueError, match=r"argument 2 \(x\).*belongs to another context"):
        saxpy[0][1, 1](2.0, foreign, None, 4)


@pytest.mark.parametrize("in_full", [False, True])
def test_a_launch_keeps_its_buffers_and_its_module(fake, load, in_full):
    kernel, _ = load("__global__ void fill(float* x) {}", "fill")
    stream = cudajit.Stream()
    with fake.lazy():
        x = cudajit.empty(4, "float32")
        launch_in_full(kernel[1, 1, stream], x) if in_full else kernel[1, 1, stream](x)
        del kernel, x
        gc.collect()
        assert (fake.live("allocations"), fake.live("modules")) == (1, 1)
        stream.synchronize()
        assert (fake.live("allocations"), fake.live("modules")) == (0, 0)


def test_a_buffer_is_kept_by_each_stream_and_again_after_a_synchronize(fake, saxpy):
    one, other = cudajit.Stream(), cudajit.Stream()
    x = cudajit.empty(4, "float32")
    with fake.lazy():
        for stream in one, other, one, other:
            saxpy[0][1, 1, stream](2.0, x, x, 4)
        one.synchronize()
        saxpy[0][1, 1, one](2.0, None, None, 4)
        saxpy[0][1, 1, one](2.0, x, x, 4)
        del x
        other.synchronize()
        assert fake.live("allocations") == 1
        one.synchronize()
        assert fake.live("allocations") == 0


def test_what_launches_keep_stays_bounded_without_a_synchronize(fake, saxpy):
    fake.configure(recording=False)
    launch = saxpy[0][1, 1]
    for _ in range(3000):
        launch(2.0, None, cudajit.empty(1, "float32"), 1)
    assert fake.live("allocations") < 600


def test_a_graph_keeps_what_a_captured_launch_uses(fake, saxpy):
    stream, y = cudajit.Stream(), cudajit.empty(4, "float32")
    launch = saxpy[0][1, 1, stream]
    launch(2.0, None, y, 4)  # from now on the stream holds it too, which must not count
    with stream.capture() as graph:
        launch(2.0, None, y, 4)
    stream.synchronize()
    del y
    assert fake.live("allocations") == 1
    graph.close()
    assert fake.live("allocations") == 0


@pytest.fixture
def bare(fake):
    launches = fake.watch_launches(4, 8)
    return cudajit.Module(PTX)["scale"], launches


@pytest.mark.parametrize("fake_version", [12000, 13050])
def test_without_a_signature_values_pass_as_they_are(bare):
    kernel, launches = bare
    x = cudajit.empty(4, "float64")
    kernel[1, 1](np.float32(2), x)
    kernel[1, 1](ctypes.c_int(2), None)
    kernel[1, 1](b"abcd", ctypes.c_void_p(64))
    assert kernel.signature is None
    assert [b"".join(launch.parameters) for launch in launches] == [
        struct.pack("<fQ", 2, x.handle),
        struct.pack("<iQ", 2, 0),
        struct.pack("<4sQ", b"abcd", 64),
    ]


@pytest.mark.parametrize("fake_version", [12000, 13050])
@pytest.mark.parametrize("number", [2, 2.0, True])
def test_without_a_signature_a_numbers_width_is_never_guessed(bare, number):
    with pytest.raises(TypeError, match=r"argument 1 of scale: .*no known C type.*numpy.float32"):
        bare[0][1, 1](number, None)


def test_without_a_signature_the_driver_tells_the_count_and_sizes(bare):
    launch = bare[0][1, 1]
    with pytest.raises(TypeError, match=r"scale\(4 bytes, 8 bytes\) takes 2 arguments, got 1"):
        launch(np.float32(2))
    with pytest.raises(TypeError, match="argument 1 of scale: expected 4 bytes, got 8"):
        launch(np.float64(2), None)
    with pytest.raises(TypeError, match="argument 2 of scale: the array is in host memory"):
        launch(np.float32(2), np.ones(2, "float32"))
    with pytest.raises(TypeError, match=r"scale\(\) got an unexpected keyword argument"):
        launch(np.float32(2), x=None)


@pytest.mark.parametrize("fake_version", [12000])
def test_a_driver_that_cannot_count_reads_zeros_and_no_stray_memory(bare):
    kernel, launches = bare
    kernel[1, 1]()
    assert launches[0].parameters == [bytes(4), bytes(8)]


def test_a_compiled_kernel_provokes_no_failed_call(fake):
    program = cudajit.compile("__global__ void two(int a, int b) {}", arch="sm_90")
    fake.watch_launches(4, 4)
    program["two"]
    assert [call.arguments[1] for call in fake.calls("cuFuncGetParamInfo")] == [0, 1]


def test_nor_does_any_kernel_if_the_driver_can_count(fake, monkeypatch):
    def count(function, answer):
        answer[0] = 2
        return 0

    library = cudajit.driver._library
    monkeypatch.setattr(library, "has", lambda name: True)
    monkeypatch.setitem(vars(library.calls), "cuFuncGetParamCount", count)
    fake.watch_launches(4, 8)
    with pytest.raises(TypeError, match=r"scale\(4 bytes, 8 bytes\)"):
        cudajit.Module(PTX)["scale"][1, 1]()
    assert len(fake.calls("cuFuncGetParamInfo")) == 2


def test_another_kernels_signature_is_refused(fake, saxpy):
    fake.watch_launches(4, 8)
    with pytest.raises(ValueError, match="not the signature of scale, whose parameters have 4, 8"):
        cudajit.Module(PTX).function("scale", saxpy[0].signature)


def test_so_is_a_signature_as_text(saxpy):
    with pytest.raises(TypeError, match=r"expected what Program\.signature returns"):
        cudajit.Module(PTX).function("scale", str(saxpy[0].signature))
