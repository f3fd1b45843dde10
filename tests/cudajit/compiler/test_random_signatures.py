"""Write kernels with random parameters, compile them, and get back what was written.

The expected layouts are worked out here, by C's rules, and owe nothing to the compiler.
"""

import random
from dataclasses import replace

import pytest

from cudajit._types.signature import CType
from tests.cudajit.compiler.support import build

NUMBERS = [
    CType(spelling, kind, size, size, dtype)
    for spelling, kind, size, dtype in [
        ("bool", "bool", 1, "bool"),
        ("signed char", "int", 1, "int8"),
        ("unsigned char", "int", 1, "uint8"),
        ("short", "int", 2, "int16"),
        ("unsigned short", "int", 2, "uint16"),
        ("char16_t", "int", 2, "uint16"),
        ("int", "int", 4, "int32"),
        ("unsigned int", "int", 4, "uint32"),
        ("long", "int", 8, "int64"),
        ("unsigned long", "int", 8, "uint64"),
        ("long long", "int", 8, "int64"),
        ("unsigned long long", "int", 8, "uint64"),
        ("float", "float", 4, "float32"),
        ("double", "float", 8, "float64"),
    ]
]
VECTORS = [
    CType("uchar4", "vector", 4, 4, "uint8", 4),
    CType("short3", "vector", 6, 2, "int16", 3),
    CType("int1", "vector", 4, 4, "int32", 1),
    CType("float3", "vector", 12, 4, "float32", 3),
    CType("float4", "vector", 16, 16, "float32", 4),
    CType("ulonglong2", "vector", 16, 16, "uint64", 2),
    CType("double2", "vector", 16, 16, "float64", 2),
]
# How to define the kernel {k} with parameters {p}, and the name that it then has.
FORMS = [
    ("__global__ void {k}({p}) {{}}", "{k}"),
    ('extern "C" __global__ void {k}({p}) {{}}', "{k}"),
    ("static __global__ void {k}({p}) {{}}", "{k}"),
    ("namespace {{ __global__ void {k}({p}) {{}} }}", "{k}"),
    ("namespace a {{ namespace b {{ __global__ void {k}({p}) {{}} }} }}", "a::b::{k}"),
    ("#if 1\n__global__ void {k}({p}) {{}}\n#endif", "{k}"),
    ("#define MAKE_{k} __global__ void {k}({p}) {{}}\nMAKE_{k}", "{k}"),
    ('#define MAKE_{k} extern "C" __global__ void {k}({p}) {{}}\nMAKE_{k}', "{k}"),
    ("__global__ void {k}({p}) {{}}\n__global__ void {k}(wchar_t) {{}}", "{k}"),
    ("template <int> __global__ void {k}({p}) {{}}\ntemplate __global__ void {k}<7>({p});",
     "{k}<7>"),
]  # fmt: skip


def rounded_up(size, alignment):
    return -(-size // alignment) * alignment


class Writer:
    """Makes up types. Each is written through a typedef, and expected under its true spelling."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.lines = ["template <class T, int N> struct Box { T items[N]; };"]
        self.values = []  # used again, since a repeated type is mangled as a back-reference

    def alias(self, text):
        self.lines.append(f"using A{len(self.lines)} = {text};")
        return f"A{len(self.lines) - 1}"

    def value(self, depth=0):
        makers = [self.number, self.number, self.enum, self.struct, self.box, self.again]
        ctype = self.random.choice(makers if depth < 3 else [self.number])(depth + 1)
        self.values.append(ctype)
        return ctype

    def again(self, depth):
        return self.random.choice(self.values or NUMBERS)

    def number(self, depth):
        return self.random.choice(NUMBERS + VECTORS)

    def declare(self, text):
        name, space = f"T{len(self.lines)}", self.random.choice(["", "n", "m"])
        self.lines.append(f"namespace {space} {{ {text.replace('@', name)}; }}")
        return f"{space}::{name}" if space else name

    def enum(self, depth):
        base = self.random.choice([each for each in NUMBERS if each.kind == "int"])
        return replace(base, spelling=self.declare(f"enum class @ : {base} {{ x }}"), kind="enum")

    def struct(self, depth):
        members = [self.value(depth) for _ in range(self.random.randint(1, 3))]
        alignment = max(self.random.choice([1, 1, 32]), *(each.alignment for each in members))
        size = 0
        for member in members:
            size = rounded_up(size, member.alignment) + member.size
        body = " ".join(f"{member} m{index};" for index, member in enumerate(members))
        name = self.declare(f"struct alignas({alignment}) @ {{ {body} }}")
        return CType(name, "struct", rounded_up(size, alignment), alignment)

    def box(self, depth):
        item, count = self.value(depth), self.random.randint(1, 2)
        return CType(f"Box<{item}, {count}>", "struct", item.size * count, item.alignment)

    def parameter(self):
        ctype = self.value()
        if ctype.size < 300 and self.random.random() < 0.5:
            return ctype
        if self.random.random() < 0.5:
            ctype = replace(ctype, spelling=f"const {ctype}", const=True)
        for _ in range(self.random.choice([1, 1, 2])):
            ctype = CType(f"{ctype}*", "pointer", 8, 8, element=ctype)
        return ctype

    def kernel(self, name):
        """Define a kernel, and return the name and the types that it should be found with."""
        types = [self.parameter() for _ in range(self.random.randint(0, 8))]
        written = ", ".join(f"{self.alias(ctype)} p{index}" for index, ctype in enumerate(types))
        form, full_name = self.random.choice(FORMS)
        self.lines.append(form.format(k=name, p=written))
        return full_name.format(k=name), types


@pytest.mark.parametrize("seed", range(30))
def test_random_signatures_are_recovered(seed):
    writer = Writer(seed)
    expected = [writer.kernel(f"k{index}") for index in range(5)]
    writer.lines.append("template <class... T> __global__ void listed(T...) {}")
    types = [writer.parameter() for _ in range(3)]
    listed = f"listed<{', '.join(map(str, types))}>"
    expected.append((listed, types))

    target = writer.random.choice(["cubin", "ptx", "ltoir"])
    program = build("\n".join(writer.lines), kernels=[listed], target=target, cache=False)
    for name, types in expected:
        signature = program.signature(f"{name}({', '.join(map(str, types))})")
        assert signature.name == name
        assert [parameter.type for parameter in signature.parameters] == types
