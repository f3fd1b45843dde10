"""Random structs and views arrive where the compiler looks for them.

The compiler says so in the initial values of variables, which owe nothing to debug information.
tests/gpu/test_structs.py has kernels echo the same cases.
"""

import re

import pytest

import cudajit
from tests.cudajit.compiler.support import build
from tests.cudajit.interop.producers import InterfaceArray
from tests.cudajit.launch import random_structs, random_views
from tests.cudajit.launch.paths import agreed_outcome


def initial_bytes(program, name):
    pattern = rb"\.b8 %b\[(\d+)\](?: = \{([^}]*)\})?;" % name.encode()
    size, items = re.search(pattern, program.image).groups()
    return bytes(map(int, items.split(b",") if items else ())).ljust(int(size), b"\0")


def questions(name, spelling, leaf):
    """Define variables that tell where a leaf is. A bit-field has no offsetof, so set it to 1."""
    if not leaf.bits:
        return f"__device__ Place {name} = {{offsetof({spelling}, {leaf.path[1:]})}};"
    path, _, member = leaf.path.rpartition(".")
    holder = f"decltype((({spelling}*)0)[0]{path})" if path else spelling
    offset = f"offsetof({spelling}, {path[1:]})" if path else "0"
    return f"""
        __device__ Place {name} = {{{offset}}};
        __device__ constexpr auto make_{name}() {{
            Bare<{holder}>::type it{{}}; it.{member} = 1; return it;
        }}
        __device__ auto {name}_bit = make_{name}();"""


PRELUDE = """
#ifndef offsetof
#define offsetof(T, member) __INTADDR__(&((T*)0)->member)
#endif
struct Place { unsigned long offset; char unused; };
template <class T> struct Bare { typedef T type; };
template <class T> struct Bare<T&> { typedef T type; };
"""


@pytest.mark.parametrize("seed", range(20))
def test_every_field_of_a_random_struct_is_where_offsetof_says(load, seed):
    writer = random_structs.Writer(seed)
    cases = writer.parameters(4)
    lines = [PRELUDE, *writer.lines]
    for k, (spelling, _, leaves) in enumerate(cases):
        lines.append(f"__global__ void k{k}({spelling} value) {{}}")
        lines += [questions(f"at_{k}_{n}", spelling, leaf) for n, leaf in enumerate(leaves)]
    program = build("\n".join(lines), arch="compute_90", cache=False)

    for k, (_, value, leaves) in enumerate(cases):
        kernel, launches = load(program, f"k{k}")
        for _ in range(10):
            agreed_outcome(launches, kernel[1, 1], writer.spoil(value))
        agreed_outcome(launches, kernel[1, 1], value)
        expected = 0
        for n, leaf in enumerate(leaves):
            first_bit = 8 * int.from_bytes(initial_bytes(program, f"at_{k}_{n}")[:8], "little")
            bits = int.from_bytes(leaf.data, "little")
            if leaf.bits:
                one = int.from_bytes(initial_bytes(program, f"at_{k}_{n}_bit"), "little")
                first_bit, bits = first_bit + one.bit_length() - 1, bits % (1 << leaf.bits)
            expected |= bits << first_bit
        (received,) = launches[0].parameters
        assert received == expected.to_bytes(len(received), "little")


def test_a_random_view_has_the_bytes_that_its_constructor_gives_it(load):
    cases, lines = [random_views.case(seed) for seed in range(40)], [random_views.HEADER]
    for k, case in enumerate(cases):
        # The stride of an axis of one element is free, so these are the ones that we choose.
        view = case.view.copy() if case.view.flags.c_contiguous else case.view
        axes = zip(view.shape, view.strides, strict=True)
        steps = [stride // view.itemsize or int(length == 1) for length, stride in axes]
        mapping = f"V{k}::extents_type({', '.join(map(str, case.view.shape))})"
        if case.layout == "stride":
            mapping += f", s::array<int, {len(steps)}>{{{', '.join(map(str, steps))}}}"
        lines += [
            f"using V{k} = {case.spelling}; __global__ void k{k}(V{k} view) {{}}",
            f"__device__ V{k} made{k}(nullptr, V{k}::mapping_type{{{mapping}}});",
        ]
    program = build("\n".join(lines), arch="compute_90", cache=False)

    for k, case in enumerate(cases):
        kernel, launches = load(program, f"k{k}")
        memory = cudajit.to_device(case.whole)
        address, view = memory.handle + case.offset, case.view
        layout = {"shape": view.shape, "strides": view.strides, "typestr": view.dtype.str}
        kernel[1, 1](InterfaceArray(address, **layout))
        expected = address.to_bytes(8, "little") + initial_bytes(program, f"made{k}")[8:]
        assert launches[0].parameters == [expected], case.spelling
