"""What `help()` shows of the classes. tests/generator/docs has the generated docstrings."""

import importlib
import inspect
import pydoc

import pytest

import cudajit
from cudajit.launch import Kernel, Launch
from cudajit_bindings.nvrtc.options import OPTIONS

MODULES = ["cudajit", "cudajit_bindings"] + [
    f"cudajit.{name}"
    for name in ("context", "device", "event", "graph", "launch", "memory", "module", "stream")
]


def shown(thing):
    return pydoc.render_doc(thing, renderer=pydoc.plaintext)


@pytest.mark.parametrize("module", MODULES)
def test_no_field_is_described_by_its_number_and_no_text_has_a_backslash(module):
    module = importlib.import_module(module)
    ours = [name for name in module.__all__ if name not in cudajit.driver.__all__]
    things = [getattr(module, name) for name in ours]
    assert any(map(inspect.isclass, things))
    for thing in filter(callable, things):
        assert "Alias for field number" not in shown(thing) and "\\" not in shown(thing), thing


def test_the_fields_of_a_compilers_option_are_described():
    assert "Alias for field number" not in shown(type(OPTIONS[0]))


def test_help_says_how_to_launch():
    assert "kernel[grid, block](*arguments)" in shown(Kernel) and "shared_bytes" in Kernel.__doc__
    for text in shown(Kernel), shown(Launch):
        assert "Call self as a function" not in text and "Return self[key]" not in text
    assert "Call it with the kernel's arguments" in shown(Launch)
