"""The tests' own layout."""

import ast

from tests.conftest import ROOT


def test_no_test_module_has_a_star_import():
    """It would hide where a fixture or a mark comes from, and let one test replace another."""
    modules = {path: ast.parse(path.read_bytes()) for path in ROOT.glob("tests/**/*.py")}
    assert ROOT / "tests/gpu/test_facade.py" in modules
    assert not [
        f"{path.relative_to(ROOT)}:{node.lineno}"
        for path, module in modules.items()
        for node in ast.walk(module)
        if isinstance(node, ast.alias) and node.name == "*"
    ]


def test_every_folder_of_tests_is_a_package():
    """Otherwise pytest puts its parent on the path, where tests/cudajit would hide cudajit."""
    folders = {path.parent for path in ROOT.glob("tests/**/*.py")}
    assert not [folder for folder in folders if not (folder / "__init__.py").exists()]
