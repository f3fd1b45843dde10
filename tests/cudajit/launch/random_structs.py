"""Random structs with random values, for the tests that have the real compiler lay them out.

Nothing here works out an offset. A `Leaf` is a number with the C++ that reaches it.
"""

import dataclasses
import random
import struct
from typing import NamedTuple

INTEGERS = {
    "signed char": "b", "unsigned char": "B", "short": "h", "unsigned short": "H", "int": "i",
    "unsigned": "I", "long long": "q", "unsigned long": "Q",
}  # fmt: skip
REALS = {"float": "f", "double": "d"}
VECTORS = {"float4": "float", "uchar3": "unsigned char", "int2": "int", "double2": "double"}


class Leaf(NamedTuple):
    path: str  # such as ".m1[2].m0"
    value: int | float
    code: str  # for `struct`
    bits: int = 0
    owner: str = ""  # of a bit-field: the struct that has it

    @property
    def data(self):
        return struct.pack("<" + self.code, self.value)


class Type(NamedTuple):
    spelling: str
    make: object  # takes a path, and returns an argument and its leaves


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.lines = ["template <class T, int N> struct Box { char tag; T items[N]; };"]
        self.count = 0

    def name(self, prefix):
        self.count += 1
        return f"{prefix}{self.count}"

    def any(self, depth):
        simple = [self.integer, self.integer, self.real, self.vector, self.enum, self.pointer]
        nested = [self.struct, self.struct, self.union, self.array, self.box, self.empty]
        return self.random.choice(simple + nested * (depth < 3))(depth + 1)

    def number(self, spelling, code, bits=0, owner=""):
        def make(path):
            width = bits or 8 * struct.calcsize(code)
            if code in "fd":
                value = self.random.randint(1, 1 << 20) / -8
            else:
                value = self.random.getrandbits(width) - (code.islower() << width - 1)
            return value, [Leaf(path, value, code, bits, owner)]

        return Type(spelling, make)

    def integer(self, depth):
        return self.number(*self.random.choice(list(INTEGERS.items())))

    def real(self, depth):
        return self.number(*self.random.choice(list(REALS.items())))

    def enum(self, depth):
        base, name = self.integer(depth), self.name("E")
        self.lines.append(f"enum class {name} : {base.spelling} {{ first }};")
        return base._replace(spelling=name)

    def pointer(self, depth):
        return self.number(self.random.choice(["const float*", "void*", "int2*"]), "Q")

    def vector(self, depth):
        spelling, component = self.random.choice(list(VECTORS.items()))
        part = self.number(component, (INTEGERS | REALS)[component])
        return self.sequence(spelling, part, [f".{it}" for it in "xyzw"[: int(spelling[-1])]])

    def sequence(self, spelling, item, steps):
        def make(path):
            made = [item.make(path + step) for step in steps]
            return [value for value, _ in made], [leaf for _, leaves in made for leaf in leaves]

        return Type(spelling, make)

    def array(self, depth):
        item, count, name = self.any(depth), self.random.randint(1, 3), self.name("A")
        self.lines.append(f"typedef {item.spelling} {name}[{count}];")
        return self.sequence(name, item, [f"[{index}]" for index in range(count)])

    def box(self, depth):
        item, count = self.any(depth), self.random.randint(1, 2)
        items = self.sequence("", item, [f"[{index}]" for index in range(count)])
        members = [[("tag", self.number("char", "b"))], [("items", items)]]
        return self.record(f"Box<{item.spelling}, {count}>", members)

    def empty(self, depth):
        self.lines.append(f"struct {(name := self.name('N'))} {{}};")
        return Type(name, lambda path: (self.random.choice([(), {}, None]), []))

    def choices(self, depth):
        members = [(self.name("m"), self.any(depth)) for _ in range(self.random.randint(2, 3))]
        # An empty member of a union would be no rival of the others.
        members = [(name, it if it.make("")[1] else self.real(0)) for name, it in members]
        return members, "".join(f"{it.spelling} {name}; " for name, it in members)

    def union(self, depth):
        members, body = self.choices(depth)
        self.lines.append(f"union {(name := self.name('U'))} {{ {body}}};")
        return self.record(name, [members])

    def struct(self, depth):
        name, members = self.define_struct(depth)
        return self.record(name, members)

    def define_struct(self, depth):
        """Return its name, and for each member of it or of its bases, the alternatives."""
        name, body, members, bases = self.name("S"), "", [], []
        for _ in range(self.random.choice([0, 0, 0, 1, 2]) if depth < 3 else 0):
            base, inherited = self.define_struct(depth + 1)
            bases.append(base)
            members += inherited
        is_packed = not bases and self.random.random() < 0.15
        for _ in range(self.random.randint(1, 5)):
            member, form = self.name("m"), self.random.random()
            if form < 0.3:
                spelling, code = self.random.choice(list(INTEGERS.items()))
                width = 8 * struct.calcsize(code)
                bits = min(self.random.randint(1, width + 8), width)
                members.append([(member, self.number(spelling, code, bits, name))])
                body += f"{spelling} {member} : {bits}; " + self.random.choice(
                    ["", "", "int : 3; "]
                )
            elif form < 0.4 and not is_packed:
                alternatives, inner = self.choices(depth)
                members.append(alternatives)
                body += f"union {{ {inner}}}; "
            else:
                ctype = self.integer(depth) if is_packed else self.any(depth)
                members.append([(member, ctype)])
                body += f"{ctype.spelling} {member}; "
        style = self.random.choice(["", "", "", "alignas(32) "])
        style = "__attribute__((packed)) " if is_packed else style
        heading = f"struct {style}{name}{' : ' * bool(bases)}{', '.join(bases)}"
        self.lines.append(f"{heading} {{ {body}}};")
        return name, members

    def record(self, spelling, members):
        def make(path):
            form = self.random.choice(["dict", "dict", "tuple", "dataclass"])
            chosen = [it[0] if form == "tuple" else self.random.choice(it) for it in members]
            made = {name: ctype.make(f"{path}.{name}") for name, ctype in chosen}
            leaves = [leaf for _, inner in made.values() for leaf in inner]
            if form == "tuple":
                return tuple(value for value, _ in made.values()), leaves
            shuffled = {name: made[name][0] for name in self.random.sample(list(made), len(made))}
            if form == "dict":
                return shuffled, leaves
            return dataclasses.make_dataclass("Given", shuffled)(**shuffled), leaves

        return Type(spelling, make)

    def spoil(self, value):
        """Return an argument with one part changed, dropped or repeated. It may still be right."""
        if dataclasses.is_dataclass(value):
            value = vars(value)
        if not (value and isinstance(value, dict | tuple | list)) or self.random.random() < 0.1:
            return self.random.choice([None, -1, 2**40, 2**70, 0.5, True, b"a", (), (value,), {}])
        parts = list(value.items() if isinstance(value, dict) else enumerate(value))
        key, part = parts[at := self.random.randrange(len(parts))]
        changed = [(key, self.spoil(part))]
        parts[at : at + 1] = self.random.choice([changed] * 6 + [[], [parts[at], ("more", part)]])
        return dict(parts) if isinstance(value, dict) else tuple(part for _, part in parts)

    def parameters(self, count):
        """Return the spelling, an argument and its leaves for each of some new structs."""
        types = [self.struct(1) for _ in range(count)]
        return [(it.spelling, *it.make("")) for it in types]
