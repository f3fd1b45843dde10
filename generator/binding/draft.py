"""The code of one wrapper, while its parameters add to it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from generator.binding.python_types import PythonTypes
from generator.library import Library
from generator.model import CType, Parameter, Pointer
from generator.names import python_name
from generator.roles import Plan
from generator.roles.role import names_in, rename
from generator.scope import Unbindable, spell

_MODULE_NAMES = {
    *("_arrays", "_scalars"),
    *("_attributes", "_calls", "_check", "_ffi", "_kept", "_kinds", "_library", "_options"),
    *("_pointers", "_storage", "_structs", "_values"),
}


@dataclass(frozen=True)
class Input:
    name: str
    annotation: str
    optional: bool = False


@dataclass(frozen=True)
class Result:
    code: str
    annotation: str


class Draft:
    """Every mapping is by a parameter's C name."""

    def __init__(self, plan: Plan, types: PythonTypes, library: Library) -> None:
        self.library = library
        self.plan, self.types, self.scope = plan, types, types.scope
        self.parameters = {each.name: each for each in plan.function.parameters}
        self.names: dict[str, str] = {}
        self._taken = set(_MODULE_NAMES)
        for name in self.parameters:
            self.names[name] = self.fresh(name)
        self.inputs: dict[str, Input] = {}
        self.arguments: dict[str, str] = {}
        self.results: dict[str, Result] = {}
        self.details: dict[str, str] = {}
        """What an exception carries."""
        self.notes: dict[str, str] = {}
        self.identities: dict[str, str] = {}
        """The address that stands for the object in a parameter, once the call has returned."""
        self.kept: dict[str, list[str]] = {}
        """What each such object goes on using."""
        self.value_enums: set[tuple[str, bool]] = set()
        self.setup: list[str] = []
        self.sized_by_query: dict[str, str] = {}
        """The statements that make room for arrays, once a first call has told their length."""
        self.query_condition = ""
        self.switches: dict[str, str] = {}
        """The parameters that C lacks, which are true by default, and a sentence on each."""
        self.after_call: list[str] = []
        self.on_success: list[str] = []
        self._counts: dict[str, str] = {}
        self._checked: set[str] = set()
        self._shared: dict[str, str] = {}

    def fresh(self, name: str) -> str:
        """A name for a variable that hides no other."""
        name = python_name(name, self._taken)
        self._taken.add(name)
        return name

    def take(self, parameter: Parameter, annotation: str, *, optional: bool = False) -> str:
        """Adds to the Python signature. Returns the usual first arguments of a converter."""
        name = self.names[parameter.name]
        shows_none = optional and not annotation.startswith("Like[")
        self.inputs[parameter.name] = Input(name, annotation + " | None" * shows_none, optional)
        return f'{name}, "{name}"'

    def let(self, name: str, code: str) -> str:
        """Gives a variable the C form of a parameter."""
        variable = self.fresh(f"c_{name}")
        self.setup.append(f"{variable} = {code}")
        return variable

    def shared(self, name: str, code: str) -> str:
        """As `let`, for what several parameters need and should be worked out once."""
        if code not in self._shared:
            self._shared[code] = self.let(name, code)
        return self._shared[code]

    def cell(self, name: str, initial: str = "", *, of: CType | None = None) -> str:
        """Passes a pointer to one value, and returns the code that reads the value."""
        pointer = Pointer(of) if of else self.parameters[name].type
        arguments = ", ".join(filter(None, [f'"{self.pointer_to(pointer)}"', initial]))
        self.arguments[name] = self.let(name, f"_ffi.new({arguments})")
        return f"{self.arguments[name]}[0]"

    def pointer_to(self, pointer: CType) -> str:
        target = spell(self.target(pointer)).removeprefix("const ")
        target = "signed char" if target == "char" else target
        return f"{target}{' ' * (not target.endswith('*'))}*"

    def target(self, pointer: CType) -> CType:
        if (target := self.scope.item(pointer)) is None:
            raise Unbindable(f"an override takes {spell(pointer)} for a pointer")
        return target

    def count(self, name: str, initial: str = "") -> str:
        """Fills a count in, unless an earlier array has. Returns the code that reads it."""
        if name not in self._counts:
            if self.scope.item(self.parameters[name].type):
                self._counts[name] = self.cell(name, initial)
            elif initial:
                self._counts[name] = self.arguments[name] = initial
            else:
                raise Unbindable(f"an override expects {name} to be a pointer")
        return self._counts[name]

    def has_count(self, name: str | None) -> bool:
        return name in self._counts

    def evaluate(self, expression: str) -> str:
        """An override's expression, with each number in it checked beforehand."""
        spellings = {}
        for name in filter(self.parameters.__contains__, names_in(expression)):
            spellings[name] = self._counts.get(name) or self.names[name]
            is_input = name in self.inputs and self.inputs[name].annotation == "int"
            if is_input and name not in self._checked:
                self._checked.add(name)
                self.setup.append(f"{self.names[name]} = {self.arguments[name]}")
                self.arguments[name] = self.names[name]
        return rename(expression, spellings)

    def variable(self, name: str) -> str:
        """A parameter's argument, which is needed more than once."""
        if not self.arguments[name].isidentifier():
            self.arguments[name] = self.let(name, self.arguments[name])
        return self.arguments[name]

    def user(self, name: str) -> str:
        """The key under which the runtime keeps what the object in a parameter uses."""
        ctype = self.parameters[name].type
        if name in self.identities:
            return f'("{spell(self.target(ctype))}", {self.identities[name]})'
        if self.scope.item(ctype):
            return f"(_library, _storage.address_of({self.variable(name)}))"
        return f'("{spell(ctype)}", {self.variable(name)})'

    def keep(self, user: str | None, objects: Sequence[str]) -> None:
        if user:
            self.kept.setdefault(user, []).extend(objects)

    def give(self, parameter: Parameter, result: Result) -> None:
        on_failure = self.plan.roles[parameter.name].on_failure
        if on_failure:
            self.details[parameter.name] = result.code
            self.notes[parameter.name] = "If the call fails, this is in the error's ``details``."
        if on_failure != "only":
            self.results[parameter.name] = result
