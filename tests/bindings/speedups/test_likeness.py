"""An accelerated function passes for the Python function that it stands in for."""

import copy
import functools
import inspect
import pickle
import pydoc
import subprocess
import sys
import typing
import weakref
from unittest import mock

import pytest

from cudajit_bindings import driver as cu
from cudajit_bindings._runtime import speedups
from tests.bindings.speedups.recorder import needs_accelerator, subjects

pytestmark = [pytest.mark.release, needs_accelerator]


@pytest.mark.parametrize(
    "look",
    [
        *(repr, str, dir, vars, callable, inspect.signature, inspect.getfullargspec),
        *(inspect.getdoc, inspect.getmodule, inspect.isfunction, inspect.isbuiltin),
        *(inspect.isroutine, inspect.getsourcefile, inspect.getsource, typing.get_type_hints),
        pydoc.render_doc,
    ],
    ids=lambda look: look.__name__,
)
@pytest.mark.parametrize("name", ["cuInit", "cuEventRecord", "cuMemcpyHtoDAsync"])
def test_it_looks_the_same(name, look):
    function = getattr(cu, name)
    assert type(function) is speedups.native.Call
    assert look(function) == look(function._reference)


def test_help_on_a_module_is_the_same():
    script = (
        "import pydoc; from cudajit_bindings.driver import event; print(pydoc.render_doc(event))"
    )

    def shown(switch):
        with mock.patch.dict("os.environ", CUDAJIT_NO_SPEEDUPS=switch):
            return subprocess.check_output([sys.executable, "-c", script])

    with_accelerator = shown("0")
    assert b"hEvent" in with_accelerator
    assert with_accelerator == shown("1")


def test_every_function_pickles_and_copies_as_itself():
    for function in (each.function for each in subjects().values()):
        for protocol in (0, pickle.HIGHEST_PROTOCOL):
            assert pickle.loads(pickle.dumps(function, protocol)) is function
        assert copy.copy(function) is copy.deepcopy(function) is weakref.ref(function)() is function


def test_a_pickle_opens_without_the_accelerator(monkeypatch):
    monkeypatch.setenv("CUDAJIT_NO_SPEEDUPS", "1")
    script = "import pickle, sys; f = pickle.load(sys.stdin.buffer); print(type(f), f.__name__)"
    output = subprocess.check_output([sys.executable, "-c", script], input=pickle.dumps(cu.cuInit))
    assert output == b"<class 'function'> cuInit\n"


def test_it_binds_as_a_method(recorder):
    class Event:
        handle = 8
        record = recorder.prepare("cuEventRecord")

    Event().record(16)
    assert recorder.words[:2] == [8, 16]
    assert Event.record is cu.cuEventRecord


def test_it_can_be_wrapped_mocked_and_given_attributes(monkeypatch):
    wrapper = functools.wraps(cu.cuInit)(lambda *arguments: None)
    assert (wrapper.__name__, wrapper.__doc__) == ("cuInit", cu.cuInit.__doc__)
    with pytest.raises(TypeError):
        mock.create_autospec(cu.cuInit)(1, 2)
    monkeypatch.setattr(cu.cuInit, "note", 1, raising=False)
    assert vars(cu.cuInit) == {"note": 1}


@pytest.mark.parametrize(
    "parameters",
    [
        ["number"],
        [("number",)],
        [("nonsense", "int32")],
        [("number", "int7")],
        [("number", "float32")],
        [("number", "int32", 0)],
        [("handle", "uint64")],
        [("handle", "uint64", int)],
        [("enum", "uint32", str)],
        [("memory", "uint64", 1)],
        [("memory", "uint64", "size")],
        [("number", "int32")] * 12,
    ],
    ids=str,
)
def test_a_bad_description_is_refused(parameters):
    with pytest.raises((TypeError, ValueError, AttributeError)):
        cu._library.accelerated("cuInit", *parameters)(lambda value: None)
