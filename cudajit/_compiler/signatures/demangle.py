"""Read the names that NVIDIA's compilers mangle, by the Itanium C++ ABI.

This covers concrete types and the names of functions. It leaves out dependent expressions, which
occur only in the parameters of a function template, and those we ask the compiler for instead.
"""

from __future__ import annotations

import re
import struct
from collections import defaultdict
from typing import NamedTuple

from cudajit._types import images

_BUILTINS = {
    "v": "void", "b": "bool", "c": "char", "a": "signed char", "h": "unsigned char",
    "s": "short", "t": "unsigned short", "i": "int", "j": "unsigned int", "z": "...",
    "l": "long", "m": "unsigned long", "x": "long long", "y": "unsigned long long",
    "n": "__int128", "o": "unsigned __int128", "g": "__float128", "w": "wchar_t",
    "f": "float", "d": "double", "e": "long double", "DF16_": "_Float16", "DF16b": "__bf16",
    "Du": "char8_t", "Ds": "char16_t", "Di": "char32_t", "Dn": "decltype(nullptr)",
}  # fmt: skip
_BUILTIN = re.compile("|".join(_BUILTINS))
_QUALIFIERS = {"K": "const", "V": "volatile", "r": "__restrict__"}
_INDIRECTIONS = {"P": "*", "R": "&", "O": "&&"}
# Namespaces that the compiler invents for what has internal linkage. Source code never names them.
_INVISIBLE = ("_GLOBAL__N_", "_INTERNAL_")
# With -rdc, what is static gets this prefix, then a mark of the length that it gives, then "_".
_OF_ONE_FILE = re.compile("__nv_static_([0-9]{1,6})_")
_MAX_DEPTH = 100
_MAX_SPELLING = 100_000  # substitutions let a short name stand for an exponentially long one


class DemangleError(ValueError):
    """The name is malformed, or uses a part of the grammar that is left out."""


class Node(NamedTuple):
    """A type, a name or a template argument."""

    form: str  # builtin, named, qualified, const, pointer, array, function, member or value
    left: str  # the spelling before the place of a declarator's name
    right: str = ""  # and after it
    parts: tuple[Node, ...] = ()  # template arguments, or the type that this one is made from
    length: int = 0  # of an array

    def __str__(self) -> str:
        return self.left + self.right


class Function(NamedTuple):
    """What a symbol tells of its function."""

    name: str
    parameters: tuple[str, ...] | None  # None for a template's instance and for a C name


def function(symbol: str) -> Function:
    """Return a symbol's name and parameters. One that cannot be read is its own name."""
    if prefix := _OF_ONE_FILE.match(symbol):
        return function(symbol[prefix.end() + int(prefix[1]) + 1 :] or "?")
    if not symbol.startswith("_Z"):
        return Function(symbol, None)
    try:
        reader = _Reader(symbol)
        name = reader.name()
        if name.left.endswith(">"):
            return Function(name.left, None)
        return Function(name.left, tuple(map(str, reader.parameters())))
    except DemangleError:
        return Function(symbol, None)


def identity(symbol: str) -> str | Function:
    """Return what stays the same from compile to compile, unlike an anonymous namespace."""
    return function(symbol) if _is_of_one_compile(symbol) else symbol


def as_in_image(lowered: dict[str, str], image: bytes) -> dict[str, str]:
    """Replace each symbol from another compile with the image's, if that has just one like it."""
    if not any(map(_is_of_one_compile, lowered.values())):
        return lowered
    alike = defaultdict(list)
    for symbol in images.mangled_symbols(image):
        alike[identity(symbol)].append(symbol)
    found = {expression: alike[identity(symbol)] for expression, symbol in lowered.items()}
    return lowered | {expression: it[0] for expression, it in found.items() if len(it) == 1}


def _is_of_one_compile(symbol: str) -> bool:
    """Say whether a symbol holds a mark that the compiler invented for its file."""
    return symbol.startswith("__nv_static_") or any(mark in symbol for mark in _INVISIBLE)


def template_arguments(symbol: str) -> tuple[Node, ...]:
    """Return the template arguments in the name of a variable or a function."""
    return _Reader(symbol).name().parts


class _Reader:
    def __init__(self, symbol: str) -> None:
        self.symbol = symbol
        self.position = 0
        self.depth = 0
        self.substitutions: list[Node] = []
        self.expect("_Z")

    def take(self, text: str) -> bool:
        found = self.symbol.startswith(text, self.position)
        self.position += len(text) * found
        return found

    def match(self, pattern: str | re.Pattern[str]) -> str:
        """Consume and return what the pattern matches here, or nothing."""
        found = re.compile(pattern).match(self.symbol, self.position)
        self.position = found.end() if found else self.position
        return found[0] if found else ""

    def expect(self, pattern: str) -> str:
        if text := self.match(pattern):
            return text
        raise self.error()

    def error(self) -> DemangleError:
        return DemangleError(f"cannot read {self.symbol!r} at offset {self.position}")

    def peek(self) -> str:
        return self.symbol[self.position : self.position + 1]

    def remember(self, node: Node) -> Node:
        if len(node.left) + len(node.right) > _MAX_SPELLING:
            raise self.error()
        self.substitutions.append(node)
        return node

    def descend(self) -> None:
        self.depth += 1
        if self.depth > _MAX_DEPTH:
            raise self.error()

    def name(self) -> Node:
        """Read a name, and remember each proper prefix of it."""
        if self.take("Z"):
            scope = self.encoding()
            self.descend()
            local = self.name()
            self.depth -= 1
            self.match(r"_[0-9]|__[0-9]+_")
            return Node("named", f"{{{local} in {scope}}}")
        nested = self.match("N[rVK]*[RO]?")
        node, is_new = self.first_component()
        while not self.take("E") if nested else self.peek() == "I" and not node.parts:
            if is_new:
                self.remember(node)
            self.take("M")  # a variable, as the scope of the lambda that initializes it
            node = self.instance(node) if self.take("I") else self.component(node.left)
            is_new = True
        return node

    def first_component(self) -> tuple[Node, bool]:
        if self.take("St"):
            return self.component("std"), True
        if self.peek() == "S":
            return self.substitution(), False
        return self.component(""), True

    def component(self, scope: str) -> Node:
        if self.take("Ul"):
            self.parameters()
            self.expect("E[0-9]*_")
            text = "{lambda}"
        elif self.match("Ut[0-9]*_"):
            text = "{unnamed}"
        else:
            self.take("L")
            text = self.identifier()
        while self.take("B"):
            self.identifier()  # an ABI tag
        if text.startswith(_INVISIBLE):
            return Node("named", scope)
        return Node("named", f"{scope}::{text}" if scope else text)

    def identifier(self) -> str:
        length = int(self.expect("[1-9][0-9]{0,5}"))
        self.position += length
        if self.position > len(self.symbol):
            raise self.error()
        return self.symbol[self.position - length : self.position]

    def substitution(self) -> Node:
        if code := self.match("S[ab]"):
            return Node("named", "std::allocator" if code == "Sa" else "std::basic_string")
        digits = self.expect("S[0-9A-Z]{0,6}_")[1:-1]
        index = int(digits, 36) + 1 if digits else 0
        if index >= len(self.substitutions):
            raise self.error()
        return self.substitutions[index]

    def instance(self, template: Node) -> Node:
        arguments = self.arguments()
        # The probe's own templates are never shown, and may list thousands of parameters.
        listed = "" if template.left.startswith("__cudajit::") else _listed(arguments)
        return Node("named", f"{template}<{listed}>", parts=arguments)

    def arguments(self) -> tuple[Node, ...]:
        """Read template arguments up to their closing E, with packs flattened."""
        self.descend()
        arguments: list[Node] = []
        while not self.take("E"):
            if self.match("[JXI]"):
                arguments += self.arguments()
            elif self.take("L") or self.take("adL"):
                arguments.append(Node("value", self.literal()))
            elif self.take("tl"):
                arguments.append(Node("value", f"{self.type()}{{{_listed(self.arguments())}}}"))
            else:
                arguments.append(self.type())
        self.depth -= 1
        return tuple(arguments)

    def literal(self) -> str:
        if self.take("_Z"):
            return f"&{self.encoding()}"
        kind = self.type()
        text = self.expect("n?[0-9a-f]{0,40}E")[:-1].replace("n", "-")
        if kind.left == "bool":
            return "false" if text == "0" else "true"
        if (kind.left, len(text)) in (("float", 8), ("double", 16)) and "-" not in text:
            (value,) = struct.unpack(f">{kind.left[0]}", bytes.fromhex(text))
            return f"{value!r}f" if kind.left == "float" else repr(value)
        if kind.form == "builtin" and text:
            return text
        return f"({kind}){text or 'nullptr'}"

    def encoding(self) -> Node:
        """Read a function or a variable named inside another name, and the E that ends it."""
        self.descend()
        name = self.name()
        self.parameters()
        self.expect("E")
        self.depth -= 1
        return name

    def parameters(self) -> tuple[Node, ...]:
        types = []
        while self.peek() not in ("", "E"):
            types.append(self.type())
        return () if [node.left for node in types] == ["void"] and not types[0].right else (*types,)

    def type(self) -> Node:
        if code := self.match(_BUILTIN):
            return Node("builtin", _BUILTINS[code])
        if self.peek() == "S" and not self.symbol.startswith("St", self.position):
            node = self.substitution()
            return self.remember(self.instance(node)) if self.take("I") else node
        self.descend()
        node = self.remember(self.new_type())
        self.depth -= 1
        return node

    def new_type(self) -> Node:
        if codes := self.match("r?V?K?"):
            inner = self.type()
            words = " ".join(_QUALIFIERS[code] for code in reversed(codes))
            if inner.form == "function":
                return inner._replace(right=f"{inner.right} {words}")
            is_pointer = inner.form in ("pointer", "member")
            left = f"{inner.left} {words}" if is_pointer else f"{words} {inner.left}"
            return Node("const" if "K" in codes else "qualified", left, inner.right, (inner,))
        if code := self.match("[PRO]"):
            return _indirect("pointer", _INDIRECTIONS[code], self.type())
        if self.take("M"):
            return _indirect("member", f" {self.type()}::*", self.type())
        if self.take("A"):
            length = self.expect("[0-9]{0,20}_")[:-1]
            inner = self.type()
            return Node("array", inner.left, f"[{length}]{inner.right}", (inner,), int(length or 0))
        if opening := self.match("(Do)?FY?"):
            result, parameters = self.type(), self.parameters()
            self.expect("E")
            noexcept = " noexcept" if opening.startswith("Do") else ""
            return Node("function", result.left, f"({_listed(parameters)}){noexcept}{result.right}")
        if self.take("Dp"):
            return self.type()
        if self.match("T[0-9]*_"):
            return Node("named", "auto")
        if self.take("u"):
            return Node("builtin", self.identifier())
        return self.name()


def _indirect(form: str, mark: str, target: Node) -> Node:
    if target.right.startswith(("[", "(")):
        return Node(form, f"{target.left} ({mark.lstrip()}", f"){target.right}", (target,))
    return Node(form, target.left + mark, target.right, (target,))


def _listed(nodes: tuple[Node, ...]) -> str:
    if sum(len(node.left) + len(node.right) for node in nodes) > _MAX_SPELLING:
        raise DemangleError("the name is too long to spell")
    return ", ".join(map(str, nodes))
