"""Compile a request, and recover the signature of every kernel in its image.

The compile itself answers for the kernels that are listed or written out plainly. The image shows
whether there are others (overloaded, made by a macro, in a header), and a second run of the front
end answers for those. An answer counts only if it comes with the symbol that the image has.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from cudajit._compiler import targets
from cudajit._compiler.cache.includes import Includes
from cudajit._compiler.contents import Contents, Entry
from cudajit._compiler.options import Option, values
from cudajit._compiler.request import NAMES_FILE, Output, Request
from cudajit._compiler.signatures import demangle, fields, probe, scan
from cudajit._types.images import kernel_symbols
from cudajit._types.signature import CType, Parameter, Signature
from cudajit_bindings import CompileError

Types = tuple[CType, ...]

# A run whose image is not kept should write no file, and fail for no warning.
_ONLY_FOR_THE_IMAGE = re.compile(
    r"--(dlink-time-opt|gen-opt-lto|warning-as-error|.*pch.*|time|fdevice-(time-trace|syntax-only))"
)
_REDECLARED = re.compile(r'incompatible with previous "([^"]*::(\w+))"')


def build(request: Request, includes: Includes | None) -> Contents:
    """Compile. Without `includes`, headers are read only if a kernel is not in the source."""
    definitions = scan.definitions(request.source)
    output, types = _compile(request, definitions)
    symbols = _kernel_symbols(request, output)
    functions = {symbol: demangle.function(symbol) for symbol in symbols}

    written = {_last_name(each.name) for each in definitions if not each.is_conditional}
    if any(_last_name(function.name) not in written for function in functions.values()):
        header_texts = (includes or Includes(request)).own_texts()
        definitions += [each for text in header_texts for each in scan.definitions(text)]
    namesakes = defaultdict(list)  # the definitions, by their names without namespaces
    for definition in definitions:
        namesakes[_last_name(definition.name)].append(definition)

    lowered_names = {expression: output.lowered_names[expression] for expression in request.kernels}
    listed_as = {symbol: expression for expression, symbol in lowered_names.items()}
    types = _matched(symbols, types)
    types |= _ask_again(request, [s for s in symbols if s not in types], listed_as, namesakes)

    entries = []
    for symbol, (name, _) in functions.items():
        if name == symbol and symbol.startswith("_Z"):  # beyond the demangler
            name = listed_as.get(symbol, symbol)
        candidates = namesakes[_last_name(name)]
        signature = _signature(name, types[symbol], candidates) if symbol in types else None
        entries.append(Entry(symbol, name, signature))
    entries, remark = fields.with_fields(_for_inspection(request), entries)
    return Contents(
        name=request.name,
        arch=request.arch,
        target=request.target,
        log=output.log + remark,
        kernels=tuple(sorted(entries, key=lambda entry: entry.name)),
        lowered_names=lowered_names,
        image=output.image,
        ptx=output.ptx,
    )


def _compile(request: Request, found: list[scan.Definition]) -> tuple[Output, dict[str, Types]]:
    """Make the image, and if possible learn the types of the obvious kernels on the way."""
    counts = Counter(each.name for each in found)
    plain = [each.name for each in found if not (each.is_template or each.is_conditional)]
    kernels = [*request.kernels, *(f"&::{name}" for name in plain if counts[name] == 1)]
    # Listed kernels have to be lowered in any case, so more names add no run.
    costs_no_run = request.compiler.lowers_while_compiling or request.kernels
    if kernels and costs_no_run and not _is_cpp03(request):
        try:
            output = request.run(_questions(kernels), probe.SOURCE)
        except CompileError as error:
            if _is_about_the_source(error.log):
                raise
        else:
            if probe.FILE_NAME not in output.log:
                return output, _answers(kernels, output.lowered_names)
    return request.run(), {}


def _is_about_the_source(log: str) -> bool:
    """Say whether the bare source would fail with this same log."""
    return not any(word in log for word in (probe.FILE_NAME, NAMES_FILE, "__cudajit", "At end of"))


def _questions(kernels: list[str]) -> list[str]:
    return [*kernels, *map(probe.expression, kernels)]


def _answers(kernels: list[str], lowered: dict[str, str]) -> dict[str, Types]:
    answers = {lowered[each]: probe.read(lowered[probe.expression(each)]) for each in kernels}
    return {symbol: types for symbol, types in answers.items() if types is not None}


def _kernel_symbols(request: Request, output: Output) -> list[str]:
    if request.target == "optixir":  # only OptiX can run it
        return []
    if request.target == "ltoir":  # its format is not published
        output = _for_inspection(request).run()
    return kernel_symbols(output.image)


def _ask_again(
    request: Request,
    symbols: list[str],
    listed_as: dict[str, str],
    namesakes: dict[str, list[scan.Definition]],
) -> dict[str, Types]:
    """Try each way to name these kernels, the likeliest first."""
    if not symbols:
        return {}
    request = _for_inspection(request)._replace(kernels=())

    def ask(kernels: list[str]) -> dict[str, Types]:
        return _matched(symbols, _ask_those_that_compile(request, kernels, listed_as.values()))

    ways = {symbol: _ways_to_name(symbol, listed_as.get(symbol)) for symbol in symbols}
    for symbol in namesakes.keys() & symbols:  # a C name, whose namespace the source may show
        written = (f"&::{definition.name}" for definition in namesakes[symbol])
        ways[symbol] = [*dict.fromkeys((*written, *ways[symbol]))]
    types: dict[str, Types] = {}
    while kernels := [ways[s].pop(0) for s in symbols if s not in types and ways[s]]:
        types |= ask(kernels)
    c_names = [s for s in symbols if s not in types and not s.startswith("_Z")]
    return types | ask([f"&::{name}" for name in _with_namespaces(request, c_names)])


def _ways_to_name(symbol: str, listed: str | None) -> list[str]:
    name, parameters = demangle.function(symbol)
    if listed:
        return [listed]
    if name.startswith("_Z") or "{" in name:  # beyond the demangler, or a lambda or a local class
        return []
    if parameters is None:
        return [f"&::{name}"]
    return [f"static_cast<void (*)({', '.join(parameters)})>(&::{name})", f"&::{name}"]


def _with_namespaces(request: Request, c_names: list[str]) -> list[str]:
    """A C name does not tell its namespace, but the error for declaring it differently does."""
    full_names: list[str] = []
    while c_names:  # the compiler stops after a hundred errors
        clashes = [f'\n#undef {name}\nextern "C" __device__ int {name};' for name in c_names]
        try:
            log = request.run(appendix="\n" + "".join(clashes)).log
        except CompileError as error:
            log = error.log
        found = {name: full for full, name in _REDECLARED.findall(log) if name in c_names}
        full_names += found.values()
        c_names = [name for name in c_names if found and name not in found]
    return full_names


def _ask_those_that_compile(
    request: Request, kernels: list[str], listed: Iterable[str]
) -> dict[str, Types]:
    """One bad name fails a whole run. Leave out those that the log blames, or else halve."""
    if not kernels:
        return {}
    appendix = probe.SOURCE + probe.without_macros(kernels, but_for=listed)
    questions = [*dict.fromkeys(_questions(kernels))]
    try:
        return _answers(kernels, request.lower(questions, appendix))
    except CompileError as error:
        blamed = request.compiler.refused(error.log, questions)
    rest = [kernel for kernel in kernels if blamed.isdisjoint(_questions([kernel]))]
    if rest != kernels:
        return _ask_those_that_compile(request, rest, listed)
    types: dict[str, Types] = {}
    for half in (kernels[0::2], kernels[1::2]) if len(kernels) > 1 else ():
        types |= _ask_those_that_compile(request, half, listed)
    return types


def _matched(symbols: list[str], answers: dict[str, Types]) -> dict[str, Types]:
    """Return the answers that are surely about these symbols, whichever run they are from."""
    alike = defaultdict(list)
    for symbol, types in answers.items():
        alike[demangle.identity(symbol)].append(types)
    fits = {s: [answers[s]] if s in answers else alike[demangle.identity(s)] for s in symbols}
    return {symbol: found[0] for symbol, found in fits.items() if len(found) == 1}


def _for_inspection(request: Request) -> Request:
    """Return a request for the same code as PTX, in a dialect that the probe can use."""
    options = [
        option for option in request.options if not _ONLY_FOR_THE_IMAGE.fullmatch(option.name)
    ]
    if _is_cpp03(request):
        options = [
            *(option for option in options if option.name != "--std"),
            Option("--std", "c++11"),
        ]
    relocatable = values(options, "--device-c") or values(options, "--relocatable-device-code")
    if request.target == "ltoir" and not relocatable:
        options.append(Option("--device-c"))
    return request._replace(
        options=tuple(options), arch=targets.virtual(request.arch), target="ptx"
    )


def _is_cpp03(request: Request) -> bool:
    return values(request.options, "--std")[-1:] == ["c++03"]


def _signature(name: str, types: Types, namesakes: list[scan.Definition]) -> Signature:
    """Give each parameter the name on which all the definitions that could be meant agree."""
    fitting = [kernel for kernel in namesakes if kernel.names_for(len(types)) is not None]
    meant = [kernel for kernel in fitting if kernel.name == name.partition("<")[0]] or fitting
    rows = [kernel.names_for(len(types)) or () for kernel in meant]
    parameters = []
    for position, ctype in enumerate(types):
        names = {row[position] for row in rows}
        parameters.append(Parameter(ctype, names.pop() if len(names) == 1 else None))
    return Signature(name, tuple(parameters))


def _last_name(name: str) -> str:
    return name.partition("<")[0].rpartition("::")[2]
