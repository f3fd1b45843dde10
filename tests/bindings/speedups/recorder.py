"""A library that has every accelerated function, and only records how it was called."""

import ast
import ctypes
import functools
import importlib
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import pytest

import cudajit_bindings
from cudajit_bindings._runtime import speedups
from tests.support.gcc import shared_library

needs_accelerator = pytest.mark.skipif(speedups.native is None, reason=speedups.describe())

_PRELUDE = """
#include <stdint.h>
#include <string.h>
typedef uint64_t W;
W words[11], sizes[11], pattern, status, calls, held_gil;
int (*holds_gil)(void);
void (*during)(void);

static unsigned receive(const W *given) {
    memcpy(words, given, sizeof words);
    __atomic_add_fetch(&calls, 1, __ATOMIC_RELAXED);
    held_gil = holds_gil();
    for (int i = 0; i < 11; i++)
        if (sizes[i]) memcpy((void *)given[i], &pattern, sizes[i]);
    if (during) during();
    return status;
}
#define FUNCTION(name) unsigned name(W a, W b, W c, W d, W e, W f, W g, W h, W i, W j, W k) \\
    { return receive((W[]){a, b, c, d, e, f, g, h, i, j, k}); }
"""


class Parameter(NamedTuple):
    role: str
    format: str
    detail: object = None


class Subject(NamedTuple):
    package: ModuleType
    function: object
    symbol: str
    parameters: list[Parameter]

    @property
    def inputs(self):
        return [each for each in self.parameters if not each.role.startswith("out")]

    @property
    def c_types(self):
        library = self.package._library
        return library.ffi.typeof(getattr(library.lib, self.symbol)).args


@functools.cache
def subjects():
    """Every function that the generated code describes to the accelerator, by name."""
    found = {}
    for library in cudajit_bindings.LIBRARIES:
        package = importlib.import_module(f"cudajit_bindings.{library}")
        for group in (*package.GROUPS, "_older"):
            if group != "types":
                found |= _subjects_in(package, getattr(package, group))
    return found


def _subjects_in(package, module):
    for node in ast.parse(Path(module.__file__).read_text("utf-8")).body:
        if isinstance(node, ast.FunctionDef) and node.decorator_list:
            arguments = node.decorator_list[0].args
            symbol, *described = map(ast.literal_eval, arguments)
            parameters = [_parameter(module, *each) for each in described]
            name = "older " * module.__name__.endswith("._older") + node.name
            yield name, Subject(package, getattr(module, node.name), symbol, parameters)


def _parameter(module, role, format, detail=None):
    return Parameter(role, format, getattr(module, detail) if isinstance(detail, str) else detail)


def build(path):
    symbols = sorted({each.symbol for each in subjects().values()})
    source = _PRELUDE + "".join(f"FUNCTION({symbol})\n" for symbol in symbols)
    return shared_library(path, source)


class Recorder:
    def __init__(self, path):
        self.path, self._library = str(path), ctypes.CDLL(str(path))
        self.words, self._sizes = (self._variable(name, 11) for name in ("words", "sizes"))
        self["holds_gil"] = ctypes.cast(ctypes.pythonapi.PyGILState_Check, ctypes.c_void_p).value
        self.in_python = 0
        """How many calls went through the generated Python function."""

    def _variable(self, name, length=1):
        return (ctypes.c_uint64 * length).in_dll(self._library, name)

    def __getitem__(self, name):
        return self._variable(name)[0]

    def __setitem__(self, name, value):
        self._variable(name)[0] = value

    def during(self, function):
        """Has the library call `function` before it returns."""
        self._during = ctypes.CFUNCTYPE(None)(function)
        self["during"] = ctypes.cast(self._during, ctypes.c_void_p).value

    def prepare(self, name):
        """Returns the function, with its symbol looked up and its outputs known to the library."""
        subject = subjects()[name]
        library = subject.package._library
        library.use(self.path)
        self._sizes[:] = [0] * 11
        for position, (each, ctype) in enumerate(
            zip(subject.parameters, subject.c_types, strict=True)
        ):
            if each.role.startswith("out"):
                self._sizes[position] = library.ffi.sizeof(ctype.item)
        through_cffi = getattr(library.calls, subject.symbol)

        def count(*arguments):
            self.in_python += 1
            return through_cffi(*arguments)

        vars(library.calls)[subject.symbol] = count
        return subject.function


def good_arguments(subject):
    """Each differs from the others, and is too large for the next smaller format."""
    arguments = []
    for position, each in enumerate(subject.inputs, 1):
        number = (1 << int(each.format.lstrip("uint")) - 2) + position
        arguments.append(each.detail(number) if each.role == "handle" else number)
    return arguments
