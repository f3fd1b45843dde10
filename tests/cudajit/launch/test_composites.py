"""The C takes structs, wrapped arrays and tensor maps as the full check does."""

import contextlib
import dataclasses
import gc
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

import cudajit
from cudajit._launch.native import extension
from tests.cudajit.interop import pretend_cupy as cupy
from tests.cudajit.interop import pretend_torch as torch
from tests.cudajit.launch.any_arrays import arrays_over
from tests.cudajit.launch.paths import SEEDED, agreed_outcome, path_of

SOURCE = """
struct Input { const float* data; short n; };
struct Job { float a; Input inputs[2]; float2* out; };
struct alignas(64) Map { unsigned long long words[16]; };
__global__ void plain(float* x, void* y) {}
__global__ void run(Job job) {}
__global__ void tiles(Map map) {}
"""
needs_accelerator = pytest.mark.skipif(not extension, reason="needs the accelerator")


@dataclasses.dataclass
class Input:
    n: int
    data: object


@pytest.fixture
def memory(fake, pretending):
    return cudajit.empty(192, "float32")


def test_any_arrays_go_to_pointers_as_the_full_check_has_it(load, memory):
    kernel, launches = load(SOURCE, "plain")
    array = arrays_over(memory, [0, 1, 2, 9])
    streams = st.sampled_from([None, cudajit.CURRENT_STREAM, cudajit.Stream(non_blocking=True)])

    @SEEDED
    @given(streams, array, array)
    def agree(stream, x, y):
        agreed_outcome(launches, kernel[1, 1, stream], x, y)

    agree()


def test_so_do_any_in_a_struct(load, memory):
    kernel, launches = load(SOURCE, "run")
    array, n = st.just(memory) | arrays_over(memory, [1]), st.sampled_from([1, 2, 3, 2**15])
    one = st.tuples(array, n) | st.builds(Input, n, array) | st.builds(dict, n=n, data=array)
    inputs = st.tuples(one, one) | st.lists(one, min_size=1, max_size=3)
    fields = {"a": st.just(2), "inputs": inputs, "out": st.none() | array}

    @SEEDED
    @given(st.fixed_dictionaries(fields) | st.tuples(*fields.values()))
    def agree(job):
        agreed_outcome(launches, kernel[1, 1], job)

    agree()


@needs_accelerator
def test_the_common_structs_are_laid_out_in_c(load, memory):
    launch = load(SOURCE, "run")[0][1, 1]
    for x in memory, torch.Tensor(memory.handle), cupy.ndarray(memory.handle):
        inputs = {"data": x, "n": 1}, Input(2, cudajit.strided(x))
        for job in {"out": x, "a": 1, "inputs": inputs}, (1.0, ((x, 1), (None, 2)), None):
            launch(job)
            assert path_of(launch, job) == "c"


@pytest.mark.parametrize(
    "change",
    [
        lambda it: vars(it).update(vars(torch.Tensor(it.address + 16, (4, 4), (8, 1)))),
        lambda it: vars(it).update(vars(torch.Tensor(it.address, (4, 8), (8, 1)))),
        lambda it: vars(it).update(vars(torch.Tensor(it.address, (4, 4), (4, 1)))),
        lambda it: vars(it).update(vars(torch.Tensor(it.address, (4, 4), (12, 1)))),
        lambda it: setattr(it.storage, "size", 0),
    ],
)
def test_a_tensor_map_is_refused_once_its_tensor_has_changed(load, memory, change):
    kernel, launches = load(SOURCE, "tiles")
    tensor = torch.Tensor(memory.handle, (4, 4), (8, 1))
    made = cudajit.tensor_map(tensor, (4, 4))
    assert agreed_outcome(launches, kernel[1, 1], made)[0].parameters == [bytes(made)]
    assert path_of(kernel[1, 1], made) == ("c" if extension else "full")
    change(tensor)
    assert agreed_outcome(launches, kernel[1, 1], made)[0] is ValueError


def test_no_outcome_leaks_a_reference(fake, load, memory):
    kernel, launches = load(SOURCE, "run")
    fake.configure(recording=False)
    side, tensor = cudajit.Stream(non_blocking=True), torch.Tensor(memory.handle)
    array, short = cupy.ndarray(memory.handle), torch.Tensor(memory.handle, (65,))
    pairs = [(it, Input(2, cudajit.strided(it))) for it in (memory, tensor, array, short)]
    jobs = [{"a": 1, "inputs": ((x, 1), y), "out": None} for x, _ in pairs for _, y in pairs]
    watched = [*jobs, *(it for pair in pairs for it in pair), tensor.storage, short.storage]
    watched += [array.data, array.data.mem, array.dtype, array.shape, memory._claim.share]

    def counts():
        for stream in None, side, cudajit.CURRENT_STREAM:
            for job in jobs:
                with contextlib.suppress(ValueError):
                    kernel[1, 1, stream](job)
        cudajit.Context.current().synchronize()
        launches.clear()
        gc.collect()
        return [sys.getrefcount(it) for it in watched]

    assert counts() == counts()
