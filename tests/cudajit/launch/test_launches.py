"""The shape of a launch, its attributes, its context and its threads."""

import copy
import gc
import pickle
import struct
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import cudajit
from cudajit import driver as cu
from tests.cudajit.launch.paths import launch_in_full

ARGUMENTS = (2.0, None, None, 4)


@pytest.mark.parametrize(
    ("grid", "block", "expected"),
    [
        (4, 256, ((4, 1, 1), (256, 1, 1))),
        ((2, 3), [8, 4, 2], ((2, 3, 1), (8, 4, 2))),
        (np.int64(5), (np.uint8(32),), ((5, 1, 1), (32, 1, 1))),
    ],
)
def test_grid_and_block_have_up_to_three_axes(saxpy, grid, block, expected):
    kernel, launches = saxpy
    launch = kernel[grid, block]
    launch(*ARGUMENTS)
    assert (launches[0].grid, launches[0].block) == (launch.grid, launch.block) == expected
    assert (launches[0].stream, launches[0].shared_bytes, launches[0].attributes) == (0, 0, {})


@pytest.mark.parametrize(
    ("key", "error", "message"),
    [
        (4, TypeError, r"saxpy.*\[grid, block\]"),
        ((1, 1, None, 0, 0), TypeError, r"\[grid, block\]"),
        ((4.0, 256), TypeError, "the grid is an integer"),
        (((4.0, 1), 256), TypeError, "the grid is an integer"),
        ((4, "256"), TypeError, "the block is an integer"),
        ((0, 256), ValueError, "the grid must be at least 1"),
        ((4, (1, -1)), ValueError, "the block must be at least 1"),
        (((), 1), ValueError, "one to three axes, not 0"),
        (((1, 1, 1, 1), 1), ValueError, "one to three axes, not 4"),
        ((2**32 + 1, 1), ValueError, "the grid .* exceeds the device's"),
        (((1, 65536), 1), ValueError, "the grid .* exceeds the device's"),
        ((1, (1, 1, 128)), ValueError, "the block .* exceeds the device's"),
        ((1, (64, 32)), ValueError, "2048 threads is too large.*1024"),
        ((1, 1, "stream"), TypeError, "expected a Stream"),
        ((1, 1, None, -1), ValueError, "shared_bytes cannot be negative"),
        ((1, 1, None, 1.0), TypeError, "shared_bytes is an integer"),
        ((1, 1, None, 2**32), ValueError, "dynamic shared memory are too many.*232448"),
    ],
)
def test_a_wrong_configuration_is_refused_at_once(saxpy, key, error, message):
    kernel, _ = saxpy
    kernel[4, 256]  # an equal key in the cache must not let a float through
    with pytest.raises(error, match=message):
        kernel[key]


def test_a_kernel_without_a_grid_says_how_to_give_one(saxpy):
    with pytest.raises(TypeError, match=r"\[grid, block\]\(\.\.\.\)"):
        saxpy[0](*ARGUMENTS)


def test_large_shared_memory_is_opted_into_once_and_never_lowered(fake, saxpy):
    kernel, launches = saxpy
    small, large = kernel[1, 1, None, 48 << 10], kernel[1, 1, None, 200 << 10]
    for launch in small, kernel[1, 1, None, 100 << 10], large:
        launch(*ARGUMENTS)
    assert [launch.shared_bytes >> 10 for launch in launches] == [48, 100, 200]
    assert [call.arguments[2] for call in fake.calls("cuFuncSetAttribute")] == [200 << 10]

    kernel.set_attribute("max_dynamic_shared_size_bytes", 0)
    kernel[1, 1, None, 200 << 10](*ARGUMENTS)
    assert kernel.attribute("max_dynamic_shared_size_bytes") == 200 << 10


@pytest.mark.parametrize(
    ("options", "key", "value"),
    [
        ({"cooperative": True}, "COOPERATIVE", [1]),
        ({"cluster": (2, 3)}, "CLUSTER_DIMENSION", [2, 3, 1]),
        ({"dependent": True}, "PROGRAMMATIC_STREAM_SERIALIZATION", [1]),
    ],
)
def test_each_option_passes_its_own_attribute(saxpy, options, key, value):
    kernel, launches = saxpy
    kernel.configure((4, 3), 32)(*ARGUMENTS)
    kernel.configure((4, 3), 32, **options)(*ARGUMENTS)
    expected = struct.pack(f"<{len(value)}I", *value).ljust(64, b"\0")
    attribute = getattr(cu, f"CU_LAUNCH_ATTRIBUTE_{key}")
    assert [launch.attributes for launch in launches] == [{}, {attribute: expected}]


def test_other_attributes_are_copied(saxpy):
    kernel, launches = saxpy
    value = cu.CUlaunchAttributeValue(priority=-1)
    urgent = cu.CUlaunchAttribute(id=cu.CU_LAUNCH_ATTRIBUTE_PRIORITY, value=value)
    launch = kernel.configure(2, 32, cluster=2, attributes=[urgent])
    urgent.id = cu.CU_LAUNCH_ATTRIBUTE_IGNORE
    launch(*ARGUMENTS)
    assert len(launches[0].attributes) == 2
    assert launches[0].attributes[cu.CU_LAUNCH_ATTRIBUTE_PRIORITY][:4] == b"\xff" * 4
    with pytest.raises(TypeError, match="CUlaunchAttribute structs"):
        kernel.configure(2, 32, attributes={"priority": -1})


def test_a_grid_that_cannot_run_as_asked_is_refused(saxpy):
    kernel, _ = saxpy
    most = kernel.occupancy(256).resident_blocks
    assert kernel.configure(most, 256, cooperative=True).grid == (most, 1, 1)
    with pytest.raises(ValueError, match=f"the device holds {most}"):
        kernel.configure(most + 1, 256, cooperative=True)
    with pytest.raises(ValueError, match="not a whole number of clusters"):
        kernel.configure(5, 32, cluster=2)


def test_attributes_and_occupancy(saxpy):
    kernel, _ = saxpy
    assert kernel.attribute(cu.CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK) == 1024
    kernel.set_attribute("preferred_shared_memory_carveout", 50)
    assert kernel.attributes()["preferred_shared_memory_carveout"] == 50
    with pytest.raises(ValueError, match="did you mean 'num_regs'"):
        kernel.attribute("num_reg")
    assert kernel.occupancy((16, 16)) == (8, 8 * 132, 1.0)
    assert kernel.occupancy(768) == (2, 2 * 132, 0.75)
    assert (kernel.best_block_size(), kernel.best_block_size(limit=128)) == (1024, 128)
    assert kernel.resident_clusters(4, 256) == 8 * 132 // 4


def test_a_prepared_launch_makes_one_driver_call_and_raises_nothing_inside(fake, saxpy):
    x = cudajit.empty(4, "float32")
    launch = saxpy[0][1, 1, cudajit.Stream()]
    raised = []

    def trace(frame, event, argument):
        if event == "exception":
            raised.append(argument)
        return trace

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        launch(2.0, x, x, 4)
        launch(a=np.float32(2), x=x, y=x, n=4)
        launch_in_full(launch, 2.0, x, x, 4)
        fake.forget()
        launch(np.float32(2), x, x.handle, np.int64(4))
    finally:
        sys.settrace(previous)
    assert fake.names() == ["cuLaunchKernelEx"]
    assert not raised


def test_the_call_hook_sees_a_launch_that_was_prepared_before_it(saxpy):
    launch, seen = saxpy[0][1, 1], []
    launch(*ARGUMENTS)
    previous = cudajit.set_call_hook(lambda *call: seen.append(repr(call)))
    try:
        launch(*ARGUMENTS)
    finally:
        cudajit.set_call_hook(previous)
    launch(*ARGUMENTS)
    assert sum("cuLaunchKernelEx" in call for call in seen) == 1


@pytest.mark.parametrize("in_full", [False, True])
def test_a_failed_launch_names_the_kernel_and_is_not_repeated(fake, saxpy, in_full):
    kernel, launches = saxpy
    kernel[1, 1](*ARGUMENTS)
    fake.fail("cuLaunchKernelEx", cu.CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES)
    with pytest.raises(cudajit.CudaError, match="saxpy") as caught:
        launch_in_full(kernel[1, 1], *ARGUMENTS) if in_full else kernel[1, 1](*ARGUMENTS)
    assert caught.value.status == cu.CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES
    assert caught.value.function == "cuLaunchKernelEx"
    assert len(launches) == 1


def test_a_closed_stream_or_module_stops_a_prepared_launch(saxpy):
    kernel, launches = saxpy
    stream = cudajit.Stream()
    on_stream, on_default = kernel[1, 1, stream], kernel[1, 1]
    stream.close()
    for attempt in lambda: on_stream(*ARGUMENTS), lambda: kernel[1, 1, stream]:
        with pytest.raises(cudajit.ClosedError, match="stream"):
            attempt()
    kernel.module.close()
    for attempt in lambda: on_default(*ARGUMENTS), lambda: kernel.handle, kernel.attributes:
        with pytest.raises(cudajit.ClosedError, match="module"):
            attempt()
    assert not launches
    assert "closed" in repr(kernel)


def test_a_launch_holds_its_stream_and_module_and_no_cycle_outlives_it(fake, load):
    kernel, launches = load("__global__ void nothing() {}", "nothing")
    gc.disable()
    try:
        kernel[1, 1]()
        launch = kernel[1, 1, cudajit.Stream()]
        del kernel
        launch()
        cudajit.Device().synchronize()
        assert (fake.live("streams"), fake.live("modules"), len(launches)) == (1, 1, 2)
        del launch
        assert (fake.live("streams"), fake.live("modules")) == (0, 0)
    finally:
        gc.enable()


def test_a_kernel_does_not_keep_the_streams_that_it_ran_on(fake, saxpy):
    saxpy[0][1, 1, cudajit.Stream()](*ARGUMENTS)
    assert fake.live("streams") == 0


def test_a_kernel_runs_in_its_own_context_whichever_is_current(fake, saxpy):
    kernel, launches = saxpy
    home = int(cu.cuCtxGetCurrent())
    cudajit.Device(1).set_current()
    other = cu.cuCtxGetCurrent()
    kernel[1, 1](*ARGUMENTS)
    assert len(launches) == 1
    assert fake.calls("cuLaunchKernelEx")[-1].context == home
    assert cu.cuCtxGetCurrent() == other
    with pytest.raises(ValueError, match=r"stream is on device 1 and .*saxpy.* on device 0"):
        kernel[1, 1, cudajit.Stream()]


def test_32_threads_share_one_kernel_and_each_launch_gets_its_own_arguments(fake, saxpy):
    kernel, launches = saxpy
    fake.configure(recording=False)
    start = threading.Barrier(32)

    def work(thread):
        start.wait()
        for n in range(100 * thread, 100 * thread + 100):
            kernel[1, 1](float(n), 4 * n, 8 * n, n)

    with ThreadPoolExecutor(32) as pool:
        list(pool.map(work, range(32)))
    received = sorted(struct.unpack("<fQQi", b"".join(it.parameters)) for it in launches)
    assert received == [(n, 4 * n, 8 * n, n) for n in range(3200)]


def test_kernels_and_launches_show_themselves_and_do_not_pickle(saxpy):
    kernel, launches = saxpy
    launch = kernel[4, 256]
    launch(*ARGUMENTS)
    assert int(kernel.handle) == launches[0].function
    assert repr(kernel) == "<Kernel saxpy(float, const float*, float*, int) on device 0>"
    assert "grid (4, 1, 1), block (256, 1, 1)" in repr(launch)
    for thing in kernel, launch:
        with pytest.raises(TypeError, match="pickle its Program"):
            pickle.dumps(thing)


def test_a_copy_shares_the_kernel(saxpy):
    kernel, launch = saxpy[0], saxpy[0][1, 1]
    assert (
        copy.deepcopy([kernel, launch])
        == [copy.copy(kernel), copy.copy(launch)]
        == [kernel, launch]
    )


def test_a_launch_that_fails_since_other_code_has_reset_the_context_says_so(fake, saxpy):
    launch = saxpy[0][1, 1]
    launch(2.0, None, None, 4)
    cudajit.driver.cuDevicePrimaryCtxReset(0)
    fake.fail("cuLaunchKernelEx", cudajit.driver.CUDA_ERROR_CONTEXT_IS_DESTROYED)
    with pytest.raises(cudajit.ClosedError, match="reset or destroyed by other code"):
        launch(2.0, None, None, 4)
