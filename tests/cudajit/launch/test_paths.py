"""The quick paths, in C and in Python, do what the full check does."""

import contextlib
import ctypes
import functools
import gc
import struct
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cudajit
from cudajit._launch import quick_types
from cudajit._launch.packing import by_position
from tests.cudajit.interop.producers import ForeignStream
from tests.cudajit.launch import cases
from tests.cudajit.launch.leaks import assert_no_leak
from tests.cudajit.launch.paths import (
    QUICKEST,
    SEEDED,
    agreed_outcome,
    launch_in_full,
    outcome,
    path_of,
)
from tests.fake import PTX
from tests.support.gcc import shared_library

JOB = """
struct Pair { int n; float a; };
struct Job { float* data; Pair pair; };
__global__ void run(Job job, Pair* pairs) {}
"""
EDGES = [
    sign * (2**bits + step)
    for bits in (0, 7, 8, 15, 16, 31, 32, 63, 64)
    for step in (-1, 0, 1)
    for sign in (1, -1)
]
NUMPY_SCALARS = st.one_of(
    st.binary(min_size=8, max_size=8).map(lambda data, code=code: np.frombuffer(data, code)[0])
    for code in "bBhHiIlLqQefdF"
)
VALUES = (
    st.sampled_from([*EDGES, 65519.9, 65520.0, 3.4028235e38, 3.4028236e38, 10**400, None, b"a"])
    | st.booleans()
    | st.floats()
    | NUMPY_SCALARS
)


@pytest.fixture(autouse=True)
def _numpy_is_familiar():
    quick_types.learn(np.float32(0))


@pytest.mark.parametrize(
    "ctype",
    [
        "bool",
        "char",
        "unsigned char",
        "short",
        "Colour",
        "int",
        "unsigned",
        "long long",
        "size_t",
        "__half",
        "float",
        "double",
        "__nv_bfloat16",
        "float*",
    ],
)
def test_any_value_has_the_outcome_that_the_full_check_gives_it(load, ctype):
    kernel, launches = load(cases.echoes("sm_90"), f"echo<{ctype}>")
    launch = kernel[1, 1]

    def agree(value):
        expected = outcome(launches, lambda: launch_in_full(launch, value, None))
        assert outcome(launches, lambda: launch(value, None)) == expected

    for edge in EDGES:
        agree(edge)
    SEEDED(given(VALUES)(agree))()


@pytest.mark.parametrize("size", [1, 2, 4, 8])
def test_so_it_has_without_a_signature(fake, size):
    launches = fake.watch_launches(size)
    launch = cudajit.Module(PTX)["bare"][1, 1]
    others = [ctypes.c_int(-1), ctypes.c_void_p(64), ctypes.c_bool(True), cudajit.empty(3, "f8")]

    @SEEDED
    @given(VALUES | st.sampled_from(others))
    def agree(value):
        expected = outcome(launches, lambda: launch_in_full(launch, value))
        assert outcome(launches, lambda: launch(value)) == expected

    agree()


def test_so_has_any_struct_and_any_array_of_structs(load):
    kernel, launches = load(JOB, "run")
    launch, x = kernel[1, 1], cudajit.empty(4, "float32")
    job = kernel.signature.parameters[0].type.numpy_dtype
    pair = kernel.signature.parameters[1].type.element.numpy_dtype
    swapped = np.dtype([("a", "f4"), ("n", "i4")])
    arrays = [cudajit.empty(2, it) for it in (pair, swapped, np.dtype("i4,f4"), "V8", "f8", "f4")]
    array = st.sampled_from([None, 64, x, *arrays])
    array |= array.map(cudajit.untyped) | array.map(cudajit.strided)
    fields = {"data": array, "pair": st.tuples(VALUES, VALUES) | st.just((1, 2.0))}
    wrong = np.dtype([("pair", pair), ("data", "u8")])
    mirrors = st.sampled_from([np.zeros((), job), np.zeros((), wrong), bytes(16), bytes(15)])
    structs = st.fixed_dictionaries(fields) | st.tuples(*fields.values()) | mirrors | VALUES

    @SEEDED
    @given(structs, array)
    def agree(value, pairs):
        agreed_outcome(launches, launch, value, pairs)

    agree()


def test_a_mirror_and_records_that_have_passed_once_take_the_quickest_path(load):
    kernel, _ = load(JOB, "run")
    job, pairs = (it.type for it in kernel.signature.parameters)
    arguments = np.zeros((), job.numpy_dtype), cudajit.empty(2, pairs.element.numpy_dtype)
    assert [path_of(kernel[1, 1], *arguments) for _ in range(2)] == ["full", QUICKEST]


def test_so_has_a_tensor_map_with_and_without_a_signature(fake, load):
    source = "struct alignas(64) Map { char bytes[128]; }; __global__ void k(Map) {}"
    kernel, launches = load(source, "k")
    tensor_map = cudajit.tensor_map(cudajit.empty((8, 8), "float32"), (4, 4))
    for launch in kernel[1, 1], cudajit.Module(PTX)["bare"][1, 1]:
        launch(tensor_map)
        launch_in_full(launch, tensor_map)
    assert [it.parameters for it in launches] == [[bytes(tensor_map)]] * 4


def test_any_brackets_mean_what_configure_means(saxpy):
    kernel, launches = saxpy
    closed = cudajit.Stream()
    closed.close()
    length = st.sampled_from([1, 2, 32, 64, 65, 1024, 1025, 65535, 65536, True, np.int64(2)])
    length |= st.sampled_from([1, 2, 0, -1, 2**31 - 1, 2**31, 2**32 + 1, 2**64 + 1, 2.0, None])
    extent = length | st.lists(length, max_size=4).flatmap(
        lambda it: st.sampled_from([it, tuple(it)])
    )
    ours = cudajit.Stream()
    stream = st.sampled_from([None, ours, cudajit.Stream.default(), ours.handle, closed, 0, "no"])
    shared = st.sampled_from([0, 8, 100 << 10, 300 << 10, 2**32, -1, 8.0, np.uint8(8)])
    grid, block = (st.sampled_from([3, (2, 3), (2, 3, 4)]) | extent,) * 2

    @settings(SEEDED, max_examples=600)
    @given(st.tuples(grid, block, stream, shared), st.integers(2, 4))
    def agree(parts, count):
        key = parts[:count]
        expected = outcome(launches, lambda: kernel.configure(*key)(2.0, None, None, 4))
        assert outcome(launches, lambda: kernel[key](2.0, None, None, 4)) == expected
        assert (
            outcome(launches, lambda: launch_in_full(kernel[key], 2.0, None, None, 4)) == expected
        )

    agree()


def test_any_names_put_the_arguments_where_the_full_check_does(saxpy):
    kernel, launches = saxpy
    launch, signature = kernel[1, 1], kernel.signature
    names = st.sampled_from(["x", "y", "n", "a", "other", ""])

    @SEEDED
    @given(st.integers(0, 4), st.lists(names, max_size=4) | st.permutations("xyn"))
    def agree(count, keys):
        given, named = range(count), {key: 8 * at for at, key in enumerate(keys, 1)}
        expected = outcome(
            launches,
            lambda: launch_in_full(launch, *by_position(kernel.name, signature, given, named)),
        )
        assert outcome(launches, lambda: launch(*given, **named)) == expected

    agree()


def test_repeated_arguments_are_checked_each_time_and_new_ones_arrive(saxpy):
    kernel, launches = saxpy
    launch, x, y = kernel[1, 1], cudajit.empty(4, "float32"), cudajit.empty(4, "float32")
    rows = [(0.0, x, y, 4), (-0.0, x, y, 4), (0.0, y, x, 4), (0.0, x, None, 4), (0.0, x, y, 5)]
    rows = [row for row in rows for _ in range(300)] + rows * 300
    for row in rows:
        launch(*row)
    assert [b"".join(it.parameters) for it in launches] == [
        struct.pack("<fQQi", a, x.handle, y.handle if y else 0, n) for a, x, y, n in rows
    ]
    for _ in range(300):
        launch(*rows[0])
    y.close()
    with pytest.raises(cudajit.ClosedError):
        launch(*rows[0])


def test_a_struct_that_changes_in_place_arrives_as_it_is_now(load):
    kernel, launches = load(cases.echoes("sm_90"), "echo<Mixed>")
    launch, value = kernel[1, 1], cases.Mixed()
    for value.weight in range(5):
        launch(value, None)
    assert [cases.Mixed.from_buffer_copy(it.parameters[0]).weight for it in launches] == [*range(5)]


@pytest.mark.release
def test_the_launch_configuration_has_the_layout_that_the_quick_paths_assume():
    ffi = cudajit.driver.ffi
    names = [f"{extent}Dim{axis}" for extent in ("grid", "block") for axis in "XYZ"]
    names += ["sharedMemBytes", "hStream", "attrs", "numAttrs"]
    fields = [(name, field.offset) for name, field in ffi.typeof("CUlaunchConfig").fields]
    assert fields == list(zip(names, [*range(0, 28, 4), 32, 40, 48], strict=True))
    assert ffi.sizeof("CUlaunchConfig") == 56


def test_common_arguments_take_the_quickest_path(fake, saxpy):
    kernel, _ = saxpy
    x, stream = cudajit.empty(4, "float32"), cudajit.Stream()
    kernel[1, 1](2.0, x, x, 4)
    for launch in kernel[1, 1], kernel[(2, 2), 1, stream, 8], kernel.configure(2, 1, cluster=2):
        assert path_of(launch, 2.0, x, x[1:], 4) == QUICKEST
        assert path_of(launch, np.float64(2), None, x.handle, np.uint8(4)) == QUICKEST
        assert path_of(launch, 2.0, x, x, n=4) == QUICKEST
        assert path_of(launch, ctypes.c_float(2), x, x, 4) == "full"
    fake.watch_launches(4, 8, 8)
    bare = cudajit.Module(PTX)["bare"][1, 1]
    assert path_of(bare, np.float32(2), x, ctypes.c_void_p(64)) == QUICKEST


def test_the_call_hook_sees_the_one_call_of_an_inline_launch(saxpy):
    kernel, _ = saxpy
    x, seen = cudajit.empty(4, "float32"), []
    kernel[1, 1](2.0, x, x, 4)
    previous = cudajit.set_call_hook(lambda *call: seen.append(call))
    try:
        kernel[7, 9](2.0, x, x, 4)
    finally:
        cudajit.set_call_hook(previous)
    assert seen == [("cuLaunchKernelEx", cudajit.driver.CUDA_SUCCESS)]


def test_a_struct_too_large_for_the_accelerators_frame_arrives_whole(load):
    source = "struct Big { char bytes[20000]; }; __global__ void big(Big value, int n) {}"
    kernel, launches = load(source, "big")
    data = bytes(range(250)) * 80
    for _ in range(2):
        kernel[1, 1](data, 1)
    assert [it.parameters for it in launches] == [[data, b"\1\0\0\0"]] * 2


@pytest.mark.parametrize("error", [KeyboardInterrupt, TimeoutError, RuntimeError])
def test_what_a_signals_handler_raises_during_a_conversion_is_not_swallowed(load, error):
    kernel, launches = load(cases.echoes("sm_90"), "echo<float2>")
    interrupts = []

    class Interrupted:
        def __index__(self):
            if interrupts:
                raise interrupts.pop()
            return 1

    class Pair(tuple):
        def __len__(self):
            return 1 + Interrupted().__index__()

    kernel[1, 1]((1, 2), None)
    for action in lambda: kernel[Interrupted(), 1], lambda: kernel[1, 1](Pair((1, 2)), None):
        interrupts.append(error)
        with pytest.raises(error):
            action()
    assert len(launches) == 1


_GIL_PROBE = """
int (*holds_the_gil)(void), answer = -1;
void on_launch(void) { answer = holds_the_gil(); }
"""


def test_the_gil_is_released_during_the_drivers_call(fake, saxpy, tmp_path):
    path = shared_library(tmp_path / "probe.so", _GIL_PROBE)
    probe, pointer = ctypes.CDLL(path), ctypes.c_void_p
    check = ctypes.cast(ctypes.pythonapi.PyGILState_Check, pointer)
    pointer.in_dll(probe, "holds_the_gil").value = check.value
    launch = saxpy[0][1, 1]
    launch(2.0, None, None, 4)
    fake._variable("on_launch", pointer).value = ctypes.cast(probe.on_launch, pointer).value
    assert path_of(launch, 2.0, None, None, 4) == QUICKEST
    assert ctypes.c_int.in_dll(probe, "answer").value == 0


def test_no_outcome_leaks_a_reference(fake, load):
    source = "__global__ void mixed(float a, float* x, size_t n, float2 at) {}"
    kernel, launches = load(source, "mixed")
    fake.configure(recording=False)
    stream, x, wrong = cudajit.Stream(), cudajit.empty(4, "float32"), cudajit.empty(4, "float64")
    a, n, at = float("2.5"), int("1" * 12), (1.0, float("2.5"))
    function, queue = kernel._function, stream._claim.queue
    watched = [a, n, at, x, x._span, x.handle, x.dtype, wrong, wrong.dtype, stream]
    watched += [queue, queue.batches, queue.context.share, function]
    for claim in x._claim, wrong._claim, stream._claim, function.claim:
        watched += [claim, claim.resource, claim.share]

    def exercise():
        for launch in kernel[1, 1, stream], kernel.configure(2, 1, stream, cluster=2):
            launch(a, x, n, at)
            launch(a, x, n, at=at)
            for arguments in (a, wrong, n, at), (a, x, a, at), (a, x, n, n), (a, x):
                with contextlib.suppress(TypeError):
                    launch(*arguments)
            fake.fail("cuLaunchKernelEx", cudajit.driver.CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES)
            with contextlib.suppress(cudajit.CudaError):
                launch(a, x, n, at)
        with contextlib.suppress(ValueError):
            kernel[1, n, stream]
        stream.synchronize()
        launches.clear()

    assert_no_leak(exercise, watched)


def test_a_launch_in_a_forked_child_says_to_use_spawn(run_on_fake):
    result = run_on_fake("""
        import os, warnings, cudajit
        warnings.simplefilter("ignore", DeprecationWarning)
        module = cudajit.Module(PTX)
        module["first"][1, 1]()
        launch = module["second"][1, 1]
        launch()
        if not os.fork():
            try:
                launch()
            except cudajit.ClosedError as error:
                print("spawn" in str(error), flush=True)
            os._exit(0)
        os.wait()
        launch()
    """)
    assert (result.returncode, result.stdout, result.stderr) == (0, "True\n", "")


def test_a_cycle_through_a_launch_is_collected(saxpy):
    class Holder(cudajit.Stream):
        pass

    stream = Holder()
    stream.launch = saxpy[0][1, 1, stream]
    watched = weakref.ref(stream)
    del stream
    gc.collect()
    assert not watched()


def test_a_finalizer_queues_nothing_in_a_context_that_was_collected_just_before(fake):
    outcomes = []

    class Worker:
        def __del__(self):
            fake.forget()
            for action in self.actions:
                with contextlib.suppress(cudajit.ClosedError):
                    action()
            outcomes.append(fake.names("cuLaunchKernelEx", "cuEventRecordWithFlags"))

    gc.collect()
    gc.disable()  # so that the finalizers run in the order of making
    try:
        with cudajit.Context():
            worker, stream = Worker(), cudajit.Stream()
            worker.cycle = worker
            launch = cudajit.Module(PTX)["first"][1, 1, stream]
            worker.actions = launch, functools.partial(cudajit.Event().record, stream)
            for action in worker.actions * 2:
                action()
        del worker, stream, launch, action
        gc.collect()
    finally:
        gc.enable()
    # Without the GIL the order is another, and the context may still have been there.
    assert outcomes == [[]] or not getattr(sys, "_is_gil_enabled", lambda: True)()
    assert fake.take_fault() is None


def test_memory_stays_flat_over_launches_of_ever_new_shapes(fake, saxpy):
    kernel, launches = saxpy
    fake.configure(recording=False)
    x, stream = cudajit.empty(4, "float32"), cudajit.Stream()
    foreign = ForeignStream(cudajit.driver.cuStreamCreate(0))

    def run(grids):
        for grid in grids:
            kernel[grid, 1](2.0, x, x[1:], 4)
            kernel[grid, 1, stream if grid % 2 else foreign](2.0, x, x, 4)
            launches.clear()
        return sys.getallocatedblocks()

    assert -run(range(1, 2049)) + run(range(2049, 4 * 2048 + 1)) < 1000


def test_threads_launch_while_others_close_and_synchronize(fake, saxpy):
    kernel, launches = saxpy
    fake.configure(recording=False)
    stream, context = cudajit.Stream(), cudajit.Context.current()
    base = cudajit.empty(4, "float32")
    views, start = [base[:]], threading.Barrier(8)

    def work(thread):
        context.set_current()
        made = 0
        start.wait()
        for step in range(300):
            if thread == 0:
                views[0].close()
                views[0] = base[:]
                stream.synchronize()
            with contextlib.suppress(cudajit.ClosedError):
                kernel[step + 1, thread + 1, stream](2.0, views[0], base, step)
                made += 1
        return made

    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(work, range(8))) == len(launches) >= 300
    assert all(it.grid[0] == int.from_bytes(it.parameters[3], "little") + 1 for it in launches)
