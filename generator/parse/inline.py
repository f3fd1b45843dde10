"""What can be made of the inline functions in a header, which no library exports."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator

from pycparser import c_ast

from generator.scope import Unbindable


def forwarded_to(node: c_ast.FuncDef, parameters: list[str]) -> str:
    """The symbol behind an inline function that only passes its arguments on."""
    match node.body.block_items:
        case [c_ast.Return(expr=c_ast.FuncCall(name=c_ast.ID()) as call)]:
            arguments = call.args.exprs if call.args else []
            if [getattr(each, "name", None) for each in arguments] == parameters:
                return str(call.name.name)
    raise Unbindable("it is an inline function, which no library exports")


def texts_by_case(
    node: c_ast.FuncDef, fold: Callable[[c_ast.Node], int]
) -> Iterator[tuple[int, str]]:
    """What a function that is one ``switch`` returns for each value, where that is a string."""
    match node.body.block_items:
        case [c_ast.Switch(stmt=c_ast.Compound(block_items=[*cases])), *_]:
            for each in cases:
                match each:
                    case c_ast.Case(stmts=[c_ast.Return(expr=c_ast.Constant(type="string") as it)]):
                        yield fold(each.expr), string(it.value)


def string(literals: str) -> str:
    try:
        return str(ast.literal_eval(literals))
    except (SyntaxError, ValueError):
        raise Unbindable("its string has an escape that cannot be read") from None
