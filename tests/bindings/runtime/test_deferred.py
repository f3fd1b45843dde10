"""Names are made at their first use, and must be as if their module had always held them."""

import ast
import builtins
import dis
import enum
import importlib
import importlib.util
import inspect
import itertools
import pickle
import subprocess
import sys
import threading
import types
import typing
from pathlib import Path
from unittest import mock

import pytest

import cudajit_bindings
from cudajit_bindings import driver as cu
from tests.generator.toy import Toy

each_library = pytest.mark.parametrize("library", cudajit_bindings.LIBRARIES)


def new_copy(name):
    """A generated module of which nothing has been used yet."""
    spec = importlib.util.find_spec(f"cudajit_bindings.{name}")
    module = importlib.util.module_from_spec(spec)
    with mock.patch.dict(sys.modules, {spec.name: module}):
        spec.loader.exec_module(module)
    return module


def output_of(script, given=b""):
    return subprocess.check_output([sys.executable, "-c", script], input=given).decode().split()


def facts(value):
    """All that tells one definition from another, in a form that two runs of it share."""
    if isinstance(value, enum.EnumType):
        members = [(name, repr(member)) for name, member in value.__members__.items()]
        return repr(value), value.__module__, value.__base__, inspect.getdoc(value), members
    if isinstance(value, type) and value.__module__.startswith("cudajit_bindings"):
        fields = getattr(value, "_fields", {}).values()
        layout = [(each.name, each.offset, type(each.kind), each.kind.size) for each in fields]
        keys = "_size", "_alignment", "_presets", "_accepts", "_protocol", "__doc__", "__base__"
        return repr(value), layout, [getattr(value, key, None) for key in keys]
    return repr(value)


@pytest.mark.release
@each_library
def test_the_stub_shows_what_is_made(library):
    made = new_copy(f"{library}.types")
    shown = {"__name__": made.__name__, "__spec__": made.__spec__, "__package__": made.__package__}
    exec(inspect.getsource(made), shown)
    assert "__getattr__" not in shown
    assert made.__all__ == shown["__all__"]
    assert set(made.__all__) <= set(dir(made))
    for name in made.__all__:
        assert facts(getattr(made, name)) == facts(shown[name]), name
        assert name in vars(made)


@pytest.mark.release
@each_library
def test_a_struct_brings_the_names_in_its_annotations(library):
    module = new_copy(f"{library}.types")
    at_first = vars(module).copy()
    definitions = ast.parse(inspect.getsource(module)).body
    for name in (each.name for each in definitions if isinstance(each, ast.ClassDef)):
        for made in vars(module).keys() - at_first.keys():
            delattr(module, made)
        module._later._made.clear()
        kind = getattr(module, name)
        if issubclass(kind, cudajit_bindings.Struct):
            for annotation in kind.__annotations__.values():
                assert eval(annotation, vars(module)), name


def globals_in(code):
    yield from (it.argval for it in dis.get_instructions(code) if it.opname == "LOAD_GLOBAL")
    for inner in code.co_consts:
        yield from globals_in(inner) if isinstance(inner, types.CodeType) else ()


@pytest.mark.release
@each_library
def test_a_function_brings_every_name_that_it_uses(library):
    package = importlib.import_module(f"cudajit_bindings.{library}")
    for group in {*package.GROUPS, "_older"} - {"types"}:
        module = new_copy(f"{library}.{group}")
        at_first = set(vars(module))
        for name in module.__all__:
            for made in vars(module).keys() - at_first:
                delattr(module, made)
            if inspect.isfunction(function := getattr(module, name)):
                used = set(globals_in(function.__code__))
                assert used <= {*vars(module), *vars(builtins)}, name
                assert "return" in typing.get_type_hints(function)


@pytest.mark.release
@each_library
def test_a_struct_reaches_other_types_only_through_their_module(library):
    module = importlib.import_module(f"cudajit_bindings.{library}._makers")
    makers = {name: each for name, each in vars(module).items() if inspect.isfunction(each)}
    for name, make in makers.items():
        assert set(globals_in(make.__code__)) <= {*vars(module), *vars(builtins)} - {*makers}, name


def test_functions_without_structs_import_and_compile_no_more_than_they_need():
    script = """
import builtins, sys
before, real, compiled = set(sys.modules), compile, []
builtins.compile = lambda *given, **named: compiled.append(given[0]) or real(*given, **named)
from cudajit import driver, nvrtc
driver.cuLaunchKernel, nvrtc.nvrtcCreateProgram
new = {name.rpartition(".")[2] for name in sys.modules.keys() - before}
print(*new & {"_makers", "_index", "_values", "glob", "threading", "weakref"})
print(*(each for each in compiled if isinstance(each, str)))  # a module's source is bytes
"""
    assert output_of(script) == []


def test_only_what_is_used_is_made():
    script = """
from cudajit import driver as cu
from cudajit_bindings._runtime import enums, structs
cu.cuFuncSetAttribute, cu.CU_STREAM_NON_BLOCKING
bases = enums.Enum, enums.Status, enums.Flags, structs.Struct
made = [it.__name__ for base in bases for it in base.__subclasses__() if it not in bases]
print(*made, "CU_STREAM_NON_BLOCKING" in vars(cu))
"""
    assert output_of(script) == ["CUfunction_attribute", "CUstream_flags", "True"]


def test_a_pickle_may_be_the_first_use():
    things = cu.CUDA_ERROR_NOT_READY, cu.CUresult(12345), cu.CUmemLocation(id=3), cu.CUevent(8)
    things += (cu.cuEventRecord,)
    script = "import pickle, sys; print(*map(repr, pickle.load(sys.stdin.buffer)[:4]))"
    assert output_of(script, pickle.dumps(things)) == " ".join(map(repr, things[:4])).split()


def test_a_handle_of_another_package_is_refused_before_its_class_is_made():
    script = """
from cudajit import driver as cu
try:
    cu.CUstream(type("CUevent", (int,), {})(8))
except TypeError as error:
    print(error)
"""
    assert output_of(script) == "address must be a CUstream, not CUevent".split()  # noqa: SIM905


NAMES = "CUDA_ERROR_NOT_READY", "CUresult", "CUlaunchAttribute", "CU_STREAM_LEGACY", "CUstream"


def assert_consistent(module):
    assert type(module.CUDA_ERROR_NOT_READY) is module.CUresult
    assert type(module.CU_STREAM_LEGACY) is module.CUstream
    assert type(module.CUlaunchAttribute().id) is module.CUlaunchAttributeID


def test_threads_that_all_make_a_class_get_the_same_one():
    module, count, found = new_copy("driver.types"), 4, []
    barrier = threading.Barrier(count, timeout=60)
    make = module._later._makers["CUresult"]
    module._later._makers["CUresult"] = lambda: (make(), barrier.wait())[0]
    threads = [
        threading.Thread(target=lambda: found.append([getattr(module, each) for each in NAMES]))
        for _ in range(count)
    ]
    for step in ("start", "join"):
        for thread in threads:
            getattr(thread, step)()
    assert len(found) == count
    assert {tuple(map(id, each)) for each in found} == {tuple(id(vars(module)[n]) for n in NAMES)}
    assert_consistent(module)


def interrupted(action, at):
    """Raises a Ctrl-C before that line, counted over all files. Says whether it was reached."""
    lines = itertools.count()

    def trace(frame, event, argument):
        if event == "line" and next(lines) == at:
            raise KeyboardInterrupt
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        action()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(before)
    return False


CYCLE = """
typedef enum { TOY_RED, TOY_BLUE } toyColor;
typedef struct toyNode { toyColor color; struct toyNode *next; } toyNode;
toyResult toyPaint(toyColor color);
"""


def test_a_ctrl_c_at_any_line_leaves_the_first_use_to_be_tried_again(tmp_path):
    toy = Toy(tmp_path, CYCLE).load("toyResult toyPaint(toyColor c) { return c != TOY_BLUE; }")
    prefix, group = toy.__name__, toy.toyPaint.__module__
    code = {
        name: sys.modules[name].__spec__.loader.get_code(name)
        for name in (f"{prefix}.types", group)
    }
    for line in itertools.count():
        for name, each in code.items():
            sys.modules[name] = importlib.util.module_from_spec(sys.modules[name].__spec__)
            exec(each, vars(sys.modules[name]))
        kinds, functions = (sys.modules[name] for name in code)

        def use(kinds=kinds, functions=functions):
            return kinds.TOY_BLUE, kinds.toyNode, functions.toyPaint

        was_interrupted = interrupted(use, line)
        blue, node, paint = use()
        assert paint(blue) is None
        assert node(next=node(color=blue)).next.color is blue is kinds.toyColor(1)
        if not was_interrupted:
            break
    assert line > 100


def test_a_finalizer_at_any_line_of_an_import_may_call_that_module(tmp_path):
    toy = Toy(tmp_path, CYCLE).load("toyResult toyPaint(toyColor c) { return c != TOY_BLUE; }")
    group, results = toy.toyPaint.__module__, []

    def trace(frame, event, argument):
        if frame.f_globals is not getattr(sys.modules.get(group), "__dict__", None):
            return None
        vars(toy).pop("toyPaint", None)
        results.append(toy.toyPaint(toy.TOY_BLUE))
        return trace

    del sys.modules[group], toy.toyPaint
    before = sys.gettrace()
    sys.settrace(trace)
    try:
        module = importlib.import_module(group)
    finally:
        sys.settrace(before)
    assert len(results) > 20
    assert set(results) == {toy.toyPaint(1), module.toyPaint(1)} == {None}


def test_a_name_comes_back_from_a_mock_as_it_was():
    module = new_copy("driver.types")
    member = module.CUDA_SUCCESS
    with mock.patch.object(module, "CUresult", None):
        pass
    assert module.CUresult is type(member)


def test_an_unknown_name_is_no_attribute():
    for module in (cu.types, cu.event):
        with pytest.raises(AttributeError, match=f"{module.__name__}' has no attribute 'CUnone'"):
            _ = module.CUnone


def test_the_source_shown_is_the_plain_one():
    assert Path(cu.types.__file__).name == "types.pyi"
    assert "\nclass CUresult(" in inspect.getsource(cu.types)


def test_it_behaves_as_an_enum():
    kind, member = cu.CUresult, cu.CUDA_ERROR_INVALID_VALUE
    assert kind(1) is kind["CUDA_ERROR_INVALID_VALUE"] is pickle.loads(pickle.dumps(member))
    assert member in kind
    assert type(kind) is enum.EnumType
    assert (member.name, member.value, f"{member}") == ("CUDA_ERROR_INVALID_VALUE", 1, "1")
    with pytest.raises(AttributeError, match="cannot reassign"):
        kind.CUDA_SUCCESS = 3
    with pytest.raises(TypeError, match="cannot extend"):
        types.new_class("More", (kind,), exec_body=lambda body: body.update(A=1))
