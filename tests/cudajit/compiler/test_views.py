"""Arrays as ``cuda::std::span`` and ``mdspan``, with the real libcu++ and the fake driver."""

import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cudajit
from cudajit._launch.native import extension
from cudajit._types import views
from tests.cudajit.compiler.support import build
from tests.cudajit.interop import pretend_cupy, pretend_torch
from tests.cudajit.interop.producers import DLPackArray, InterfaceArray
from tests.cudajit.launch.any_arrays import arrays_over
from tests.cudajit.launch.paths import SEEDED, agreed_outcome, launch_in_full, path_of

TYPES = {
    "span": "s::span<float>",
    "fixed": "s::span<const float, 6>",
    "vectors": "s::span<float4>",
    "points": "s::mdspan<Point, s::dextents<int, 1>>",
    "right": "s::mdspan<float, Plane>",
    "left": "s::mdspan<float, Plane, s::layout_left>",
    "any": "s::mdspan<float, Plane, s::layout_stride>",
    "reading": "s::mdspan<const float, Plane, s::layout_stride>",
    "rows": "s::mdspan<float, s::extents<int, s::dynamic_extent, 3>>",
    "tiny": "s::mdspan<float, s::dextents<signed char, 2>, s::layout_stride>",
    "scalar": "s::mdspan<float, s::extents<int>>",
    "single": "s::span<double, 1>",
    "aligned": "s::mdspan<float, Plane, s::layout_right, s::aligned_accessor<float, 64>>",
    "odd": "s::mdspan<float, Plane, s::layout_right, Odd>",
    "nested": "Holder",
    "pair": "s::array<double, 2>",
    "square": "s::array<s::array<float, 2>, 2>",
}
SOURCE = """
#include <cuda/std/array>
#include <cuda/std/mdspan>
#include <cuda/std/span>
namespace s = cuda::std;
using Plane = s::dextents<int, 2>;
struct Point { float x, y, z; };
struct Odd : s::default_accessor<float> {};
struct Holder { int n; s::mdspan<float, Plane, s::layout_stride> x; };
""" + "".join(f"__global__ void {name}({it} view) {{}}\n" for name, it in TYPES.items())


@pytest.fixture(scope="module")
def program():
    return build(SOURCE, cache=False)


@pytest.fixture
def memory(fake):
    return cudajit.empty((64, 3), "float32")


@pytest.fixture
def send(load, program):
    """Return the bytes that a value becomes, on which all the paths of a launch must agree."""

    def send(name, value):
        kernel, launches = load(program, name)
        kernel[1, 1](value)
        launch_in_full(kernel[1, 1], value)
        assert launches[0] == launches[1]
        return launches[0].parameters[0]

    return send


def view(memory, shape, steps=None, start=0, readonly=False, **changes):
    strides = steps and tuple(int(4 * step) for step in steps)
    data = memory.handle + start, readonly
    return InterfaceArray(0, shape=shape, strides=strides, data=data, **changes)


@pytest.mark.parametrize(
    ("name", "shape", "steps", "layout", "numbers"),
    [
        ("span", (2, 3), None, "Q", [6]),
        ("fixed", (6,), None, "", []),
        ("vectors", (3, 8), None, "Q", [6]),
        ("points", (5, 3), None, "i4x", [5]),
        ("right", (2, 3), None, "2i", [2, 3]),
        ("left", (2, 3), (1, 2), "2i", [2, 3]),
        ("any", (2, 3), None, "4i", [2, 3, 3, 1]),
        ("any", (2, 3), (2, 10), "4i", [2, 3, 2, 10]),
        ("any", (1, 3), (-7, 2), "4i", [1, 3, 1, 2]),
        ("reading", (2, 3), (0, 1), "4i", [2, 3, 0, 1]),
        ("rows", (5, 3), None, "i4x", [5]),
        ("tiny", (2, 63), (64, 1), "4b4x", [2, 63, 64, 1]),
        ("scalar", (), None, "", []),
        ("aligned", (2, 3), None, "2i", [2, 3]),
    ],
)
def test_an_array_brings_its_extents_and_strides(send, memory, name, shape, steps, layout, numbers):
    expected = struct.pack("<Q" + layout, memory.handle, *numbers)
    assert send(name, view(memory, shape, steps)) == expected
    assert send(name, DLPackArray(memory.handle, shape, steps)) == expected


@pytest.mark.parametrize(
    ("name", "changes", "error", "message"),
    [
        ("span", {"steps": (1, 2)}, ValueError, "not C-contiguous, as a span must be"),
        ("fixed", {"shape": (7,)}, ValueError, "axis 0 is fixed at 6, got 7"),
        ("vectors", {}, ValueError, "whole elements of 16 bytes"),
        ("vectors", {"shape": (4,), "start": 4}, ValueError, "not a multiple of 16"),
        ("right", {"shape": (6,)}, ValueError, r"rank 2, got one of the shape \(6,\)"),
        ("right", {"steps": (1, 2)}, ValueError, "as layout_right needs.*layout_stride"),
        ("left", {}, ValueError, "Fortran order, as layout_left needs"),
        ("rows", {"shape": (3, 2)}, ValueError, "axis 1 is fixed at 3, got 2"),
        ("any", {"typestr": "<i4"}, TypeError, "float32, got one of int32.*cudajit.untyped"),
        ("any", {"readonly": True}, ValueError, "read-only"),
        ("any", {"steps": (3, -1), "start": 8}, ValueError, "axis 1 has a stride of -4 bytes"),
        ("any", {"steps": (3.5, 1)}, ValueError, "axis 0 has a stride of 14 bytes"),
        ("any", {"steps": (0, 1)}, ValueError, "axis 0 is broadcast"),
        ("tiny", {"shape": (2, 64)}, OverflowError, "128 elements.*signed char, ends at 127"),
        ("tiny", {"steps": (125, 1)}, OverflowError, "128 elements"),
        ("right", {"shape": (1 << 16, 1 << 15)}, OverflowError, "int, ends at 2147483647"),
        ("aligned", {"start": 32}, ValueError, "not a multiple of 64"),
        ("odd", {}, TypeError, "standard layouts and accessors"),
    ],
)
def test_an_array_that_does_not_fit_is_refused(send, memory, name, changes, error, message):
    with pytest.raises(error, match=rf"^argument 1 \(view\) of {name}\(.{{0,200}}\): .*{message}"):
        send(name, view(memory, **{"shape": (2, 3)} | changes))


def test_an_error_spells_a_view_as_its_user_does(send):
    with pytest.raises(TypeError, match=r"of span\(cuda::std::span<float, dynamic_extent>\): "):
        send("span", 1.5)


def test_a_view_in_a_struct_follows_the_same_rules(send, memory):
    assert send("nested", (7, memory)) == struct.pack("<i4xQ4i", 7, memory.handle, 64, 3, 3, 1)
    with pytest.raises(ValueError, match=r"view\.x: expected an array of rank 2"):
        send("nested", {"n": 7, "x": memory[0]})


@pytest.mark.parametrize("dtype", ["int32", "int64", "float32", "float64"])
def test_a_std_array_takes_a_numpy_arrays_items_whatever_their_size(send, dtype):
    assert send("pair", np.array([1, 2], dtype)) == struct.pack("<2d", 1, 2)
    assert send("square", np.array([[1, 2], [3, 4]], dtype)) == struct.pack("<4f", 1, 2, 3, 4)


def test_a_std_array_still_takes_its_bytes(send):
    assert send("pair", np.arange(16, dtype="uint8")) == bytes(range(16))


def test_records_are_elements(send, program, memory):
    point = program.signature("points").parameters[0].type.fields[0].type.element.numpy_dtype
    records = memory.reshape(-1).view(point)
    assert send("points", records) == struct.pack("<Qi4x", memory.handle, 64)
    with pytest.raises(TypeError, match="the mirror has x at byte 8"):
        send("points", records.view([(name, "f4") for name in "zyx"]))


def test_the_wrappers_lift_their_checks(send, memory):
    halves = cudajit.untyped(memory.reshape(2, 96).view("float16"))
    assert send("right", halves) == struct.pack("<Q2i", memory.handle, 2, 96)
    turned = cudajit.strided(view(memory, (2, 3), (1, 2)))
    assert send("right", turned) == struct.pack("<Q2i", memory.handle, 2, 3)


@pytest.mark.parametrize("offsets", [[8], [8, 12, 16], [8, 16]])
def test_a_view_with_other_numbers_inside_gets_no_plain_fields(program, offsets):
    """As a later libcu++ might lay it out."""
    ctype = program.signature("right").parameters[0].type
    data, extents = ctype.fields
    index = extents.type.element
    assert views.fields(ctype, data, [(8, index), (12, index)]) == ctype.fields
    assert views.fields(ctype, data, [(offset, index) for offset in offsets]) == ()


def test_nor_does_a_type_that_is_no_view(program):
    data, _ = program.signature("right").parameters[0].type.fields
    assert views.fields(program.signature("nested").parameters[0].type, data, []) == ()


def test_none_and_an_empty_array_are_empty_views(send):
    assert send("span", None) == send("span", cudajit.empty(0, "float32")) == bytes(16)
    assert send("any", cudajit.empty((0, 3), "float32"))[8:16] == struct.pack("<2i", 0, 3)
    with pytest.raises(TypeError, match="expected a GPU array, got None"):
        send("fixed", None)


def test_a_view_that_is_packed_by_hand_still_passes(send, memory):
    expected = struct.pack("<QQ", memory.handle, 5)
    record = np.array((memory.handle, 5), [("pointer", "u8"), ("count", "u8")])
    words = np.array([memory.handle, 5], "uint64")
    for value in expected, record, record[()], record[None], words, {"data": memory, "size": 5}:
        assert send("span", value) == expected


def test_so_does_an_empty_one(send):
    assert send("span", np.zeros(2, "uint64")) == bytes(16)


@pytest.mark.parametrize("array", [np.zeros(4, "float32"), np.arange(1, 3), np.ones(5, "float32")])
def test_a_host_array_is_not_taken_for_a_views_bytes(send, array):
    with pytest.raises(TypeError, match="host memory"):
        send("span", array)


def test_a_numpy_view_of_pinned_memory_is_an_array_whatever_its_size(send):
    pinned = cudajit.pinned((2, 2), "float32")
    assert send("span", np.asarray(pinned)) == struct.pack("<QQ", pinned.handle, 4)
    assert send("any", np.asarray(pinned).T) == struct.pack("<Q4i", pinned.handle, 2, 2, 1, 2)
    with pytest.raises(TypeError, match="float32, got one of uint64"):
        send("span", np.asarray(pinned.view("uint64")))


def test_so_is_one_without_axes_that_has_the_views_own_size(send):
    managed = cudajit.managed((), "float64")
    assert send("single", np.asarray(managed)) == struct.pack("<Q", managed.handle)
    with pytest.raises(TypeError, match="host memory"):
        send("single", np.array(2.5))


@pytest.mark.parametrize("name", [it for it in TYPES if it not in ("odd", "pair", "square")])
def test_any_array_has_the_outcome_that_the_full_check_gives_it(
    load, program, memory, pretending, name
):
    kernel, launches = load(program, name)
    ranks = {"scalar": [0, 1], "points": [1, 2]}.get(name, [2, 2, 2, 2, 1, 3])
    arrays = arrays_over(memory, ranks)

    @settings(SEEDED, max_examples=120)
    @given(st.tuples(st.just(1), arrays) if name == "nested" else arrays)
    def agree(array):
        agreed_outcome(launches, kernel[1, 1], array)

    agree()


@pytest.mark.skipif(not extension, reason="needs the accelerator")
def test_the_common_views_are_laid_out_in_c(load, program, memory, pretending):
    column = pretend_torch.Tensor(memory.handle, (3, 2), (1, 3))
    for name, array in [
        ("span", memory),
        ("rows", memory),
        ("right", cudajit.untyped(memory.view("int32"))),
        ("left", column),
        ("any", pretend_cupy.ndarray(memory.handle, (3, 2), (8, 2))),
        ("nested", {"n": 1, "x": column}),
    ]:
        launch = load(program, name)[0][1, 1]
        launch(array)
        assert path_of(launch, array) == "c", name


@pytest.mark.parametrize(("step", "fits"), [(62, True), (63, False)])
def test_the_c_too_knows_where_an_index_type_ends(load, program, memory, pretending, step, fits):
    kernel, launches = load(program, "tiny")
    array = pretend_cupy.ndarray(memory.handle, (3, 3), (step, 1))
    assert (agreed_outcome(launches, kernel[1, 1], array)[0] is not OverflowError) == fits
