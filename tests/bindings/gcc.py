"""What gcc makes of the headers of one library."""

import ast
import re
import subprocess
from functools import cached_property
from typing import NamedTuple

from generator.patterns import any_matches
from tests.bindings.dwarf import DebugInfo, Type
from tests.bindings.libraries import bindings
from tests.conftest import ROOT
from tests.support.headers import real_headers

_PROTOTYPE = re.compile(r"/\* (.*):(\d+):\w+ \*/ (extern|static) (.*?)(\w+) \((.*?)\);")
_OUTER_COMMA = re.compile(r", (?![^()]*\))")


class Prototype(NamedTuple):
    """As C's source spells it."""

    name: str
    written: str
    """The header's line."""
    result: str
    parameters: list[str]
    is_inline: bool


def _parameters(listed):
    return [] if listed in ("void", "/* ??? */") else _OUTER_COMMA.split(listed)


class Record(NamedTuple):
    type: Type
    spelling: str
    typedef: str
    path: tuple[str, ...]
    """The members that lead from the typedef to a record which has no name of its own."""


class CompiledHeader:
    def __init__(self, library, folder, *defines):
        self.library, self._folder = library, folder
        texts, self._include = real_headers(), folder / "include"
        for name, text in texts.items():
            (self._include / name).parent.mkdir(parents=True, exist_ok=True)
            (self._include / name).write_text(text, "utf-8")
        self._own = {
            f"{self._include / name}": texts[name] for name in library.headers if name in texts
        }
        self._text = "\n".join(self._own.values())
        # The C library's headers are the system's. For the others we have only our stand-ins.
        folders = self._include, *(ROOT / "headers" / it for it in ("graphics", "cuda", "fallback"))
        macros = *library.defines, *defines
        self._flags = [
            "-std=gnu11",
            "-w",
            *(f"-I{f}" for f in folders),
            *(f"-D{d}" for d in macros),
        ]

    def compile(self, output, source, *flags):
        """Compiles the headers and then ``source``. Returns the output's path."""
        file = self._folder / f"{output}.c"
        includes = (f'#include "{each}"\n' for each in (*self.library.include_first, *self._own))
        file.write_text("".join(includes) + f"{source}\n")
        command = ["gcc", *self._flags, *flags, file.name, "-o", output]
        subprocess.run(command, cwd=self._folder, check=True)
        return self._folder / output

    def _is_own(self, path):
        return path in self._own

    @cached_property
    def _declarations(self):
        self.compile("prototypes.o", "", "-c", "-aux-info", "prototypes.txt")
        found = _PROTOTYPE.findall((self._folder / "prototypes.txt").read_text())
        lines = {path: text.split("\n") for path, text in self._own.items()}
        return [
            Prototype(name, lines[path][int(n) - 1], result, _parameters(listed), kind == "static")
            for path, n, kind, result, name, listed in found
            if self._is_own(path) and not any_matches(self.library.left_out, name)
        ]

    @cached_property
    def prototypes(self):
        """Every function, by the name that it has once macros are expanded."""
        return {each.name: each for each in self._declarations}

    @cached_property
    def written_names(self):
        """The functions, as the header's own lines name them."""
        return {
            next(word for word in re.findall(r"\w+", each.written) if word in self.symbols)
            for each in self._declarations
        }

    @cached_property
    def macros(self):
        """The expansion of each macro that takes no arguments."""
        names, is_own = [], False
        for line in self.compile("defined.i", "", "-E", "-dD").read_text().splitlines():
            if marker := re.match(r'# \d+ "(.*)"', line):
                is_own = self._is_own(marker[1])
            elif is_own and (definition := re.match(r"#define (\w+) ", line)):
                names += [definition[1]] * (not any_matches(self.library.left_out, definition[1]))
        source = "\n".join(f'@"{name}" {name}' for name in names)
        text = self.compile("expanded.i", source, "-E", "-P").read_text()
        expansions = re.findall(r'@"(\w+)" *(.*)', text)
        return {name: expansion for name, expansion in expansions if expansion != name}

    @cached_property
    def _inline_callees(self):
        self.compile("inline.o", "", "-c", "-fkeep-inline-functions", "-fcallgraph-info")
        graph = (self._folder / "inline.ci").read_text()
        return dict(re.findall(r'sourcename: ".*?(\w+)" targetname: "(\w+)"', graph))

    @cached_property
    def exports(self):
        """The shared library's functions. A header may say that its inline ones are among them."""
        found = {name: each for name, each in self.prototypes.items() if not each.is_inline}
        if (word := self.library.exports_inline_names) and word in self._text:
            for name, callee in self._inline_callees.items():
                found[name] = found[callee]._replace(name=name)
        return found

    @cached_property
    def symbols(self):
        """The export that stands behind each name that a C program can call."""
        declared = {name: self.macros.get(name, name) for name in (*self.prototypes, *self.macros)}
        return {
            name: function if function in self.exports else self._inline_callees.get(function)
            for name, function in declared.items()
            if function in self.prototypes
        }

    @cached_property
    def _debug_info(self):
        source = "\n".join(f"__typeof__({name}) *to_{name};" for name in self.prototypes)
        flags = "-c", "-gdwarf-5", "-fno-eliminate-unused-debug-types"
        return DebugInfo(self.compile("types.o", source, *flags))

    @cached_property
    def functions(self):
        """The type of each of ``prototypes``."""
        pointers = self._debug_info.variables()
        return {name: pointers[f"to_{name}"].target for name in self.prototypes}

    @cached_property
    def types(self):
        """Also the system's types that the bindings have taken from a stand-in."""
        return self._debug_info.types_in(self._is_own, set(bindings(self.library.name).__all__))

    @cached_property
    def enumerators(self):
        return {name: n for each in self.types for name, n in each.enumerators.items()}

    @cached_property
    def typedefs(self):
        return {each.name: each for each in self.types if each.name}

    def type_named(self, name):
        """It may be another library's."""
        return self.typedefs.get(name) or self._debug_info.types_in(lambda _: False, {name})[0]

    @cached_property
    def records(self):
        """Every struct and union, once for each of its names."""

        def descend(ctype, spelling, typedef, path):
            yield Record(ctype, spelling, typedef, path)
            for member in ctype.members:
                inner, access = member.type, f"(({spelling} *)0)->{member.name}"
                while inner.kind == "array":
                    inner, access = inner.target, f"{access}[0]"
                if inner.kind == "record" and not inner.name:
                    yield from descend(
                        inner, f"__typeof__({access})", typedef, (*path, member.name)
                    )

        named = (each for each in self.typedefs.values() if each.kind == "record")
        return [it for t in named for it in descend(t, f"{t.keyword} {t.name}", t.name, ())]

    @cached_property
    def alignments(self):
        """By a record's identity."""
        values = self._evaluate([f"_Alignof({each.spelling})" for each in self.records])
        return dict(zip((each.type.identity for each in self.records), values, strict=True))

    @cached_property
    def constants(self):
        """The macros that stand for a value."""
        others = {"", *self.prototypes, *self.typedefs}
        values = {
            name: expansion
            for name, expansion in self.macros.items()
            if expansion not in others and "__attribute__" not in expansion and name[0] != "_"
        }
        values = {name: it for name, it in values.items() if it[0] != "{"}  # an initializer
        strings = {name: ast.literal_eval(it) for name, it in values.items() if it[0] == '"'}
        names = [name for name in values if name not in strings]
        return dict(zip(names, self._evaluate(names), strict=True)) | strings

    def initialized(self, record, macro):
        """The bytes of a struct that starts as a macro says."""
        source = f"""#include <stdio.h>
            static {record.spelling} value = {macro};
            int main(void) {{ fwrite(&value, sizeof value, 1, stdout); }}"""
        return subprocess.check_output([self.compile("initialized", source)])

    def _evaluate(self, expressions):
        prints = "\n".join(
            f'printf(({each}) < 0 ? "%lld " : "%llu ", (long long)({each}));'
            for each in expressions
        )
        program = self.compile("values", f"#include <stdio.h>\nint main(void) {{\n{prints}\n}}")
        return [int(word) for word in subprocess.check_output([program]).split()]
