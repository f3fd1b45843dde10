"""Find the fields of the structs that kernels take, directly or by pointer.

C++ cannot list a struct's members, but debug information does. So the source is compiled again, to
PTX with debug information, and once more if `layouts` has questions about members' types. Neither
run optimizes, assembles, or instantiates the template kernels. If one fails, the structs go without
what it would have told, and are still checked by size. A remark in the program's log says so.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from cudajit._compiler.contents import Entry
from cudajit._compiler.options import Option, values
from cudajit._compiler.request import Request
from cudajit._compiler.signatures import dwarf, probe
from cudajit._compiler.signatures.layouts import Answer, Layouts, Path
from cudajit._types.signature import CType
from cudajit_bindings import CompileError, Error

_FAILURES = (Error, ValueError, LookupError, RecursionError)
_MOST_QUESTIONS = 1000
_AT_ODDS_WITH_DEBUGGING = ("--dopt", "--generate-line-info", "--Ofast-compile")

# The debug information has a struct's members only if some code needs them, as `__whole` does.
_SOURCE = """
namespace __cudajit {
template <class _T, class = void> struct __whole { char __end; };
template <class _T> struct __whole<_T, decltype(void(sizeof(_T[1])))> { _T __value; char __end; };
}
"""
# A member that is private, or does not exist, gives void.
_MEMBER = """
template <class _T> __device__ auto __cudajit_member{n}(_T* __p) -> {step}*;
__device__ void* __cudajit_member{n}(...);
typedef decltype(__cudajit_member{n}((__cudajit_core{parent}*)0)) __cudajit_pointer{n};"""
# The function's symbol holds the type's facts, and its parameter leads to the debug information.
# It is no kernel, since unnamed and private types cannot be a kernel's template arguments.
_QUESTION = """
typedef __cudajit::__core<__cudajit_pointer{n}>::__t __cudajit_core{n};
template <class, bool = ('\\xff' < 0)> __device__ __attribute__((noinline))
void __cudajit_answer{n}_(__cudajit::__whole<__cudajit_core{n}>* __p) {{ __p->__end = 0; }}
extern "C" __global__ void __cudajit_ask{n}() {{
    __cudajit_answer{n}_<decltype(__cudajit::__describe((void (*)(__cudajit_pointer{n}))0))>(0);
}}
"""

_Functions = dict[str, list[dwarf.Entry | None]]


def with_fields(request: Request, entries: Sequence[Entry]) -> tuple[list[Entry], str]:
    """Return the entries with fields in their structs, and a remark for the log if that failed.

    `request` must be one for PTX.
    """
    result = list(entries)
    roots = list(dict.fromkeys(path for entry in entries for _, path in _structs_of(entry)))
    if not roots:
        return result, ""
    request = _with_debug_information(request)
    paths = [path for path in roots if "{" not in path[0]]  # a lambda or a local class has no name
    has_unnamed = paths != roots  # which only the kernels' own debug information describes
    try:
        try:
            functions = _run(request, paths, with_kernels=has_unnamed)
        except Error:  # perhaps a name that the appendix cannot use
            paths = []
            functions = _run(request, paths, with_kernels=True)
        result, questions = _apply(entries, functions, paths)
        if questions := [path for path in questions if path[:1] in paths][:_MOST_QUESTIONS]:
            functions = _run(request, paths + questions, with_kernels=has_unnamed)
            result, _ = _apply(entries, functions, paths + questions)
    except _FAILURES as error:
        return result, f"remark: some structs are checked by size alone, since {_cause(error)}\n"
    return result, ""


def _cause(error: Exception) -> str:
    if not isinstance(error, CompileError):
        return f"the debug information on their fields cannot be read: {error!r}"
    errors = (it.message for it in error.diagnostics if it.severity == "error")
    return f"a compile with --device-debug, to learn their fields, failed: {next(errors, error)}"


def _structs_of(entry: Entry) -> Iterator[tuple[int, Path]]:
    """Yield the position of each parameter whose core is a struct, and that struct's path."""
    for position, parameter in enumerate(entry.signature.parameters if entry.signature else ()):
        core = _core(parameter.type)
        name = re.sub("^(const |volatile )+", "", core.spelling)
        # A complex number has a dtype, and a tensor map has nothing that a user could fill in.
        if core.kind == "struct" and not core.dtype and name != "CUtensorMap_st":
            yield position, (name,)


def _core(ctype: CType) -> CType:
    return _core(ctype.element) if ctype.element else ctype


def _with_debug_information(request: Request) -> Request:
    options = [it for it in request.options if it.name not in _AT_ODDS_WITH_DEBUGGING]
    if not values(options, "--device-debug"):  # its macro could change what the source declares
        options += Option("--device-debug"), Option("--undefine-macro", "__CUDACC_DEBUG__")
    return request._replace(options=tuple(options))


def _run(request: Request, paths: list[Path], *, with_kernels: bool) -> _Functions:
    """Compile with a question for each path. A path must come after its parent."""
    lines = [probe.SOURCE, _SOURCE, probe.without_macros(path[-1] for path in paths)]
    numbers = {path: n for n, path in enumerate(paths)}
    for path, n in numbers.items():
        if len(path) == 1:
            lines.append(f"typedef {path[0]}* __cudajit_pointer{n};")
        else:
            lines.append(_MEMBER.format(n=n, step=path[-1], parent=numbers[path[:-1]]))
        lines.append(_QUESTION.format(n=n))
    request = request if with_kernels else request._replace(kernels=())
    return dwarf.parameter_types(request.run(appendix="".join(lines) if paths else "").image)


def _answers(functions: _Functions, paths: list[Path]) -> dict[Path, Answer]:
    answers = {}
    for symbol, types in functions.items():
        number = re.search(r"__cudajit_answer(\d+)_I", symbol)
        facts = probe.read(symbol) if number else None
        if number and facts and (ctype := facts[0].element) and ctype.size:
            whole = types[0] and types[0].type
            members = {member.name: member.type for member in (whole.children if whole else ())}
            answers[paths[int(number[1])]] = Answer(ctype, members.get("__value"))
    return answers


def _apply(
    entries: Sequence[Entry], functions: _Functions, paths: list[Path]
) -> tuple[list[Entry], list[Path]]:
    """Return the entries with what one run tells, and the questions that it leaves."""
    answers = _answers(functions, paths)
    layouts, result = Layouts(answers), []
    for entry in entries:
        if signature := entry.signature:
            parameters, own = list(signature.parameters), functions.get(entry.symbol, [])
            for position, path in _structs_of(entry):
                if path in answers:
                    debugged = answers[path].core
                else:
                    debugged = own[position] if len(own) == len(parameters) else None
                ctype = layouts.with_fields(parameters[position].type, debugged, path)
                parameters[position] = replace(parameters[position], type=ctype)
            entry = entry._replace(signature=replace(signature, parameters=tuple(parameters)))
        result.append(entry)
    return result, list(layouts.questions)
