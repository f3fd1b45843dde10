"""Devices, contexts and modules."""

import pickle
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

import cudajit
from cudajit import driver as cu

pytestmark = [pytest.mark.usefixtures("driver"), pytest.mark.release]

PTX = """
.version 7.0
.target sm_75
.address_size 64
.visible .global .align 4 .b8 table[64];
.visible .entry nothing() { ret; }
"""


def test_a_device_describes_itself():
    device = cudajit.Device(0)
    assert len(cudajit.Device.all()) == cudajit.Device.count() >= 1
    assert device.uuid == uuid.UUID(bytes=bytes(cu.cuDeviceGetUuid(device)))
    free, total = device.memory_info()
    assert 0 < free <= total <= device.total_memory
    assert repr(device) == "<Device 0 {}, sm_{}{}>".format(device.name, *device.compute_capability)
    assert pickle.loads(pickle.dumps(device)) == device == cudajit.Device.current()
    assert not device.can_access_peer(device)
    with pytest.raises(cudajit.CudaError, match="there is no device 99"):
        cudajit.Device(99)


def test_attributes_come_from_the_generated_enum():
    device = cudajit.Device(0)
    spellings = "warp_size", "CU_DEVICE_ATTRIBUTE_WARP_SIZE", cu.CU_DEVICE_ATTRIBUTE_WARP_SIZE, 10
    assert [device.attribute(it) for it in spellings] == [32] * 4
    attributes = device.attributes()
    assert len(attributes) > 115
    assert attributes == {name: device.attribute(name) for name in attributes}
    with pytest.raises(ValueError, match="did you mean 'warp_size'"):
        device.attribute("warpsize")


def test_a_new_thread_gets_the_primary_context_of_device_0():
    def first_use():
        assert not cu.cuCtxGetCurrent()
        return cudajit.empty(1).context, cu.cuCtxGetCurrent()

    primary = cudajit.Context.primary(0)
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(first_use).result() == (primary, primary.handle)
    assert primary.is_primary


def test_contexts_nest():
    outer = cudajit.Context.current()
    context = cudajit.Context(0, cu.CU_CTX_SCHED_YIELD)
    assert cudajit.Context.current() == outer != context
    assert context.flags & cu.CU_CTX_SCHED_MASK == cu.CU_CTX_SCHED_YIELD
    with context:
        with outer:
            assert cudajit.Context.current() == outer
            with pytest.raises(cudajit.Error, match="not this thread's current"):
                context.pop()
        buffer = cudajit.to_device(b"ab")
    assert (cudajit.Context.current(), buffer.context) == (outer, context)
    assert cudajit.to_device(buffer).to_bytes() == b"ab"
    context.close()
    context.close()
    with pytest.raises(cudajit.ClosedError, match="its context was closed"):
        buffer.to_bytes()
    with pytest.raises(cudajit.ClosedError):
        context.push()


def test_closing_the_current_context_leaves_the_one_before():
    outer = cudajit.Context.current()
    with cudajit.Context() as context:
        context.close()
    assert cudajit.Context.current() == outer


def test_closing_a_primary_context_closes_only_that_object():
    buffer, context = cudajit.to_device(b"ab"), cudajit.Context.current()
    context.close()
    assert context.closed
    assert buffer.to_bytes() == b"ab"


def test_limits():
    context = cudajit.Context()
    context.set_limit("stack_size", 4096)
    assert context.limit(cu.CU_LIMIT_STACK_SIZE) == context.limits()["stack_size"] == 4096
    context.close()


def test_a_module_gives_its_kernels_and_variables(tmp_path):
    (tmp_path / "a.ptx").write_text(PTX)
    for image in (PTX, PTX.encode(), tmp_path / "a.ptx"):
        module = cudajit.Module(image, {"max_registers": 32, cu.CU_JIT_OPTIMIZATION_LEVEL: 1})
        assert isinstance(module["nothing"], cudajit.Kernel)
        assert module.variable("table", "int32").fill(-2).to_numpy().tolist() == [-2] * 16
    variable = module.variable("table")
    for find in (module.function, module.variable):
        with pytest.raises(KeyError, match="missing"):
            find("missing")
    module.close()
    with pytest.raises(cudajit.ClosedError, match="module"):
        variable.to_bytes()


def test_a_refused_image_comes_with_the_log():
    with pytest.raises(cudajit.CompileError, match="target") as caught:
        cudajit.Module(".version 7.0\n.address_size 64\n.entry a() { ret; }")
    assert caught.value.log in str(caught.value)
    assert pickle.loads(pickle.dumps(caught.value)).log == caught.value.log


@pytest.mark.parametrize(
    ("image", "words"),
    [(b"", "empty"), ("kernel.ptx", "pathlib.Path"), (b"\x7fELF\2\1", "cut short")],
)
def test_what_is_no_image_never_reaches_the_driver(image, words):
    with pytest.raises(ValueError, match=words):
        cudajit.Module(image)


@pytest.mark.parametrize(
    ("use", "words"),
    [
        (lambda: cudajit.Module(None), "not NoneType"),
        (lambda: cudajit.Module(PTX, ["max_registers"]), "must map"),
        (lambda: list(cudajit.Module(PTX)), "not iterable"),
    ],
)
def test_a_module_names_an_argument_of_the_wrong_type(use, words):
    with pytest.raises(TypeError, match=words):
        use()


def test_the_hook_sees_the_facades_calls():
    stream, event, seen = cudajit.Stream(), cudajit.Event(), []
    previous = cudajit.set_call_hook(lambda name, status: seen.append((name, status.is_success)))
    try:
        event.record(stream)
        with cudajit.empty(4, stream=stream) as buffer:
            buffer.copy_from(b"abcd", stream)
    finally:
        cudajit.set_call_hook(previous)
    names = "cuEventRecordWithFlags", "cuMemAllocAsync", "cuMemcpyHtoDAsync", "cuMemFreeAsync"
    assert [it for it in seen if it[0] in names] == [(name, True) for name in names]
