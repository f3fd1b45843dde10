"""Reads a module's source, which alone has the docstrings of constants, fields and aliases."""

from __future__ import annotations

import ast
import inspect
import itertools
from types import ModuleType
from typing import NamedTuple


class Definition(NamedTuple):
    node: ast.stmt
    docstring: str

    @property
    def renames(self) -> str | None:
        """The function for which this is a further name."""
        match self.node:
            case ast.Assign(value=ast.Name(id=name)):
                return name
        return None

    @property
    def alias_of(self) -> str | None:
        match self.node:
            case ast.AnnAssign(annotation=ast.Name("TypeAlias"), value=ast.expr() as value):
                return str(value.value) if isinstance(value, ast.Constant) else ast.unparse(value)
        return None


def read(module: ModuleType) -> dict[str, Definition]:
    return definitions(ast.parse(inspect.getsource(module)).body)


def definitions(body: list[ast.stmt]) -> dict[str, Definition]:
    found = {}
    for node, following in itertools.zip_longest(body, body[1:]):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            found[node.name] = Definition(node, ast.get_docstring(node) or "")
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            below = ast.Module([following] if following else [], [])
            found[ast.unparse(target)] = Definition(node, ast.get_docstring(below) or "")
    return found
