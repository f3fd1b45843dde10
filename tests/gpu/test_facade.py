"""The façade on a GPU: the tests that also run on the fake driver, and those that only can here."""

import gc
import multiprocessing
import os
import subprocess
import sys
import textwrap
import weakref

import numpy as np
import pytest

import cudajit
from cudajit import driver as cu
from tests.cudajit import test_devices
from tests.cudajit.memory import test_memory
from tests.cudajit.ownership import test_processes, test_streams
from tests.cudajit.ownership.test_streams import held_up

pytestmark = [pytest.mark.usefixtures("driver"), pytest.mark.release]

SOURCE = """
extern "C" __global__ void late_add(int* x, long long cycles) {
    for (long long start = clock64(); clock64() - start < cycles;) {}
    x[threadIdx.x] += 1;
}
"""
A_WHILE = 100_000_000  # cycles


def rerun(module):
    """A class of the module's tests. Collected here, they get this file's fixtures."""
    tests = {name: test for name, test in vars(module).items() if name.startswith("test_")}
    return type(module.__name__, (), {name: staticmethod(test) for name, test in tests.items()})


TestDevices = rerun(test_devices)
TestMemory = rerun(test_memory)
TestProcesses = rerun(test_processes)
TestStreams = rerun(test_streams)


@pytest.fixture
def driver():
    yield
    gc.collect()
    cudajit.Context.current().synchronize()


@pytest.fixture
def run_script():
    def run(script, **environment):
        return subprocess.run(
            [sys.executable, "-c", f"SOURCE = {SOURCE!r}\n{textwrap.dedent(script)}"],
            env={**os.environ, **environment},
            capture_output=True,
            text=True,
            timeout=120,
        )

    return run


@pytest.fixture(scope="module")
def program():
    return cudajit.compile(SOURCE)


@pytest.mark.parametrize("kind", ["device", "pinned", "managed", "registered", "ordered", "module"])
def test_closing_under_a_running_kernel_is_safe(program, kind):
    stream, module = cudajit.Stream(non_blocking=True), cudajit.Module(program.image)
    kernel = module.function("late_add", program.signature("late_add"))
    if kind == "registered":
        buffer = cudajit.register(np.zeros(1 << 20, "int32"))
    elif kind in ("ordered", "module"):
        buffer = cudajit.empty(1 << 20, "int32", stream=stream)
    else:
        buffer = cudajit.Buffer(1 << 20, "int32", kind=kind)
    kernel[1, 32, stream](buffer, A_WHILE)
    (module if kind == "module" else buffer).close()
    assert kind == "ordered" or stream.is_ready()  # the driver waited
    stream.synchronize()


def test_a_temporary_outlives_its_kernel(program):
    stream, result = cudajit.Stream(non_blocking=True), cudajit.pinned(32, "int32")
    temporary = cudajit.zeros(32, "int32")
    launch = program["late_add"][1, 32, stream]
    launch(temporary, 0)  # the first launch loads the kernel, which may wait
    with held_up(stream):
        launch(temporary, 0)
        result.copy_from(temporary, stream)
        del temporary
        gc.collect()
        assert not stream.is_ready()
    assert result.to_numpy(stream).tolist() == [2] * 32


def test_another_context_can_end_during_a_capture(run_script):
    result = run_script("""
        import cudajit
        x, stream = cudajit.zeros(4), cudajit.Stream()
        with cudajit.Context() as other:
            theirs = cudajit.zeros(4)
        with stream.capture() as graph:
            x.fill(7, stream)
            other.close()
        graph.launch(stream)
        print(x.to_numpy(stream).tolist(), theirs.closed)
    """)
    assert (result.stdout, result.stderr) == ("[7, 7, 7, 7] True\n", "")


def test_a_graph_owns_the_work_that_a_tensor_draws_into_its_capture(program, torch):
    captured, other = cudajit.Stream(non_blocking=True), cudajit.Stream(non_blocking=True)
    launch, x = program["late_add"][1, 32, other], torch.zeros(32, dtype=torch.int32, device="cuda")
    launch(x, 0)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.ExternalStream(int(captured.handle))):  # noqa: SIM117
        with captured.capture() as graph:
            launch(x, 0)
    graph.launch(captured)
    captured.synchronize()
    assert x.tolist() == [2] * 32
    watched = weakref.ref(x.untyped_storage())
    del x
    assert watched()
    graph.close()
    assert not watched()


def test_a_temporary_in_a_pointer_field_or_an_option_survives_a_collection():
    target = cudajit.zeros(64)
    copy = cu.CUDA_MEMCPY2D(
        srcMemoryType=cu.CU_MEMORYTYPE_HOST,
        srcHost=np.arange(64, dtype="uint8"),
        dstMemoryType=cu.CU_MEMORYTYPE_DEVICE,
        dstDevice=target.handle,
        WidthInBytes=64,
        Height=1,
    )
    link = cu.cuLinkCreate({cu.CU_JIT_ERROR_LOG_BUFFER: bytearray(4096)})
    gc.collect()
    others = [np.full(64, 255, "uint8") for _ in range(50)], [bytearray(4096) for _ in range(50)]
    cu.cuMemcpy2D(copy)
    with pytest.raises(cudajit.CudaError):
        cu.cuLinkAddData(link, cu.CU_JIT_INPUT_PTX, b".version 7.0 nonsense\0", "bad.ptx")
    cu.cuLinkDestroy(link)
    assert target.to_bytes() == bytes(range(64))
    assert not any(map(any, others[1]))


def test_a_module_loads_a_fatbin(program):
    from cudajit import nvfatbin

    fatbin = nvfatbin.nvFatbinCreate([])
    nvfatbin.nvFatbinAddCubin(fatbin, program.image, program.arch.removeprefix("sm_"), "add")
    image = nvfatbin.nvFatbinGet(fatbin)
    nvfatbin.nvFatbinDestroy(fatbin)
    x = cudajit.zeros(32, "int32")
    cudajit.Module(image)["late_add"][1, 32](x, np.int64(0))
    assert x.to_numpy().tolist() == [1] * 32
    with pytest.raises(ValueError, match="cut short"):
        cudajit.Module(image[:-16])


def add_in_another_process(program, memory, event):
    with cudajit.Buffer.from_ipc(memory) as shared, cudajit.Stream() as stream:
        stream.wait(cudajit.Event.from_ipc(event))
        program["late_add"][1, len(shared), stream](shared, 0)
        stream.synchronize()


def test_another_process_shares_a_buffer_and_an_event(program):
    stream, buffer = cudajit.Stream(), cudajit.empty(6, "int32")
    event = cudajit.Event(interprocess=True)
    buffer.fill(4, stream)
    handles = buffer[2:5].ipc_handle(), event.record(stream).ipc_handle()
    spawn = multiprocessing.get_context("spawn")
    process = spawn.Process(target=add_in_another_process, args=(program, *handles))
    process.start()
    process.join(120)
    assert process.exitcode == 0
    assert buffer.to_numpy().tolist() == [4, 4, 5, 5, 5, 4]


def test_a_kernel_fault_is_reported_once(run_script):
    result = run_script(f"""
        import gc, cudajit
        kernel, stream = cudajit.compile(SOURCE)["late_add"], cudajit.Stream()
        kept = [cudajit.empty(8), cudajit.zeros(8, stream=stream), stream.record()]
        kernel[1, 1, stream](8, 0)
        try:
            stream.synchronize()
        except cudajit.CudaError as error:
            print(error.status == {cu.CUDA_ERROR_ILLEGAL_ADDRESS:d}, cudajit.stats().streams)
        del kept, kernel, stream
        gc.collect()
    """)
    assert (result.returncode, result.stderr, result.stdout) == (0, "", "True 1\n")


def test_exit_under_a_running_kernel(run_script):
    result = run_script(f"""
        import cudajit
        stream = cudajit.Stream()
        cudajit.compile(SOURCE)["late_add"][1, 1, stream](cudajit.zeros(1, "int32"), {A_WHILE})
    """)
    assert (result.returncode, result.stderr) == (0, "")


def test_a_million_launches_without_a_synchronize_take_no_memory(run_script):
    result = run_script("""
        import resource, cudajit
        stream, x = cudajit.Stream(), cudajit.zeros(2, "int32")
        launch = cudajit.compile(SOURCE)["late_add"][1, 1, stream]
        for count in (10_000, 1_000_000):
            before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
            for _ in range(count):
                launch(x, 0)
        print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before, x.to_numpy()[0])
    """)
    kibibytes, total = map(int, result.stdout.split())
    assert (kibibytes < 10_000, total) == (True, 1_010_000)


def test_out_of_memory_collects_garbage():
    # Two of these cannot fit, and one leaves room for other processes on the GPU.
    size = cudajit.Device(0).memory_info().free * 11 // 20
    cycle = [cudajit.empty(size, stream=cudajit.Stream())]
    cycle.append(cycle)
    del cycle
    with cudajit.empty(size) as buffer:
        assert buffer[-4:].fill(1).to_bytes() == b"\1" * 4


@pytest.mark.parametrize("on_a_stream", [False, True])
def test_a_copy_without_a_stream_follows_the_other_contexts_work(program, on_a_stream):
    here, context = cudajit.empty(1, "int32"), cudajit.Context(0)
    with context:
        there, stream = cudajit.zeros(1, "int32"), cudajit.Stream() if on_a_stream else None
        program["late_add"][1, 1, stream](there, A_WHILE)
    assert here.copy_from(there).to_numpy().tolist() == [1]
    context.close()


def test_the_time_between_unrecorded_events_is_explained():
    with pytest.raises(cudajit.CudaError, match="must have been recorded"):
        cudajit.Event(timing=True).elapsed_ms(cudajit.Event(timing=True))
