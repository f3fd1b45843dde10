"""What import-linter cannot see of the façade's layout."""

import ast
import re
from pathlib import Path

import pytest

import cudajit

ROOT = Path(cudajit.__file__).parent
MODULES = {str(path.relative_to(ROOT)): path.read_text("utf-8") for path in ROOT.rglob("*.py")}
each_module = pytest.mark.parametrize("name", sorted(MODULES))

_OF_NAMED_TUPLES = {"_asdict", "_fields", "_replace"}
_OF_THE_BINDINGS = {"_bindings.py": {"_library", "_CUhostFn_kind"}}
_OF_OTHER_LIBRARIES = {
    "_interop/cupy.py": {"_cudajit_home"},
    "_interop/pytorch.py": {"_C"},
    "_interop/pytorch_cpp.py": {"_cdata"},
    "_ownership/registry.py": {"_getframe"},
    "_types/records.py": {"_SimpleCData", "_type_"},
    "_types/values.py": {"_SimpleCData"},
}


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def members(tree):
    """The names that a module's classes declare, or set on self."""
    for cls in (it for it in ast.walk(tree) if isinstance(it, ast.ClassDef)):
        for node in ast.walk(cls):
            match node:
                case ast.FunctionDef(name=name) | ast.Name(id=name, ctx=ast.Store()):
                    yield name
                case ast.Attribute(value=ast.Name("self"), attr=name):
                    yield name


@each_module
def test_no_module_reads_anothers_private_names(name):
    tree = ast.parse(MODULES[name])
    allowed = {*members(tree), *_OF_NAMED_TUPLES}
    allowed |= _OF_THE_BINDINGS.get(name, set()) | _OF_OTHER_LIBRARIES.get(name, set())
    read = {node.attr for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
    assert set(filter(is_private, read)) <= allowed
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    assert not [it.name for node in imports for it in node.names if is_private(it.name)]


@each_module
def test_no_import_of_our_own_is_hidden(name):
    tree = ast.parse(MODULES[name])
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    inner = [it for node in functions for it in ast.walk(node)]
    late = [ast.unparse(it) for it in inner if isinstance(it, ast.Import | ast.ImportFrom)]
    assert set(late) <= {
        "import numpy",  # which is optional
        # These bring subprocess and tempfile, for which a cached compile should not wait.
        "from cudajit._compiler.disassembly import disassemble",
        "from cudajit._compiler.with_nvcc.compiler import Nvcc",
        # Nor for what only a compile, a GPU or an error needs.
        "from cudajit._compiler.signatures import discovery",
        "from cudajit._compiler.resources import resources_of",
        "from cudajit._compiler.loading import Loader",
        "from cudajit.device import Device",
        *(f"import {it}" for it in ("difflib", "shlex", "unicodedata")),
    }
    assert name == "__main__.py" or not re.search(r"^import cudajit$", MODULES[name], re.MULTILINE)


@each_module
def test_the_driver_is_reached_by_name(name):
    assert not re.findall(r"\bcu[A-Z]\w+_(?:v\d|ptsz|ptds)\b", MODULES[name])
