"""Turns the plan for a function into the code of its wrapper."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from keyword import iskeyword

from generator.binding import sizes
from generator.binding.by_value import passed_as
from generator.binding.draft import Draft, Input, Result
from generator.binding.handlers import HANDLERS
from generator.binding.python_types import PythonTypes
from generator.binding.status import Status
from generator.docs import PythonCall
from generator.library import Library
from generator.model import Record
from generator.names import python_name
from generator.patterns import any_matches
from generator.roles import Plan
from generator.roles.role import names_in
from generator.scope import Unbindable, parts_of, prototype, spell, spell_parameter

_WIDEST_PROTOTYPE = 88
_NEGATIVE = "Nothing negative is returned: -1 raises ``OSError``, and a status ``CudaError``."
_ATTEMPTS = 8
"""How often to make room again, for an array that grows between two calls."""


@dataclass(frozen=True)
class Wrapper:
    plan: Plan
    name: str
    parameters: tuple[str, ...]
    returns: str
    body: tuple[str, ...]
    """Statements, each indented as it is within the function."""
    call: PythonCall
    value_enums: frozenset[tuple[str, bool]]
    """The enums whose members tell the type of a value, and whether each is one of options."""
    needs: frozenset[str]
    """The types, constants and other functions that it names."""
    decorator: str | None = None
    """The line that hands it to the accelerator, if it qualifies."""
    docstring: str = ""

    @property
    def signature(self) -> str:
        return f"({', '.join(self.parameters)}) -> {self.returns}"


def wrap(
    plan: Plan, types: PythonTypes, library: Library, status: Status | None, since: str | None
) -> Wrapper:
    draft, function = _draft(plan, types, library), plan.function
    body = _Body(draft, status, library.too_small)
    statements = tuple(body.statements())
    order = [name for name in draft.parameters if name in draft.inputs]
    switches = draft.switches
    call = PythonCall(
        parameters=(*((draft.names[name], name) for name in order), *((s, s) for s in switches)),
        outputs=tuple(name for name in draft.parameters if name in draft.results),
        notes=sizes.notes(draft) | switches,
        returns=_NEGATIVE if plan.fails_if_negative else body.remark,
        not_raised=tuple(body.answers),
        never_fails="*" in plan.answers,
        successes=tuple(body.successes),
        prototype=_prototype(plan),
        symbol=function.symbol,
        since=since,
        error="CompileError" if plan.log else "CudaError",
    )
    annotations = [result.annotation for result in body.results]
    returns = f"tuple[{', '.join(annotations)}]" if annotations[1:] else "".join(annotations)
    mentioned = {name for role in plan.roles.values() for name in role.mentions}
    mentioned = mentioned.union(names_in(plan.log)) - draft.parameters.keys()
    ctypes = parts_of(function) if not body.has_status else (p.type for p in function.parameters)
    return Wrapper(
        plan,
        python_name(function.name),
        (*_parameters([draft.inputs[n] for n in order]), *(f"{s}: bool = True" for s in switches)),
        returns or "None",
        statements,
        call,
        frozenset(draft.value_enums),
        types.needs(ctypes) | mentioned | body.needs,
    )


def _draft(plan: Plan, types: PythonTypes, library: Library) -> Draft:
    draft, phases = Draft(plan, types, library), list(HANDLERS)
    roles = {name: role for name, role in plan.roles.items() if role.kind in HANDLERS}
    for name in sorted(roles, key=lambda name: phases.index(roles[name].kind)):
        parameter, role = draft.parameters[name], roles[name]
        if spell(parameter.type) in library.default_handles and name != next(iter(plan.roles)):
            role = replace(role, optional=True)
        HANDLERS[role.kind](draft, parameter, role)
    return draft


def _parameters(given: Sequence[Input]) -> tuple[str, ...]:
    """Those that may be None default to it, if all that follow them do."""
    required = max((index for index, each in enumerate(given, 1) if not each.optional), default=0)
    return tuple(
        f"{each.name}: {each.annotation}{' = None' * (index >= required)}"
        for index, each in enumerate(given)
    )


def _prototype(plan: Plan) -> str:
    whole = prototype(plan.function) + ";"
    if len(whole) <= _WIDEST_PROTOTYPE:
        return whole
    parameters = (
        f"    {spell_parameter(each.type, each.name)}" for each in plan.function.parameters
    )
    return spell(plan.function.result, plan.function.name) + "(\n" + ",\n".join(parameters) + ");"


class _Body:
    """The statements around the call."""

    def __init__(self, draft: Draft, status: Status | None, too_small: str | None) -> None:
        self._draft, self._plan, self._function = draft, draft.plan, draft.plan.function
        if status and not status.is_result_of(self._function, draft.scope):
            status = None
        self.has_status = status is not None
        self.needs: set[str] = set()
        self._status_type = draft.types.name(status.enum.name) if status else ""
        self._answer = draft.fresh("status" if status else "result")
        self._code = f"{self._answer}.{status.field}" if status and status.field else self._answer
        known = {member.name: member.value for member in (status.enum.members if status else ())}
        self._too_small = too_small if too_small in known else None
        self._also_success = self._plan.succeeds_on if self._plan.succeeds_on in known else None
        self.successes = [n for n, value in known.items() if value == 0 or n == self._also_success]
        patterns = [self._plan.false_on or "", *self._plan.answers]
        self.answers = [name for name in known if any_matches(patterns, name)]
        """The statuses that are results rather than errors."""
        self._never_fails = "*" in self._plan.answers
        self.remark = ""
        self.results = [
            *self._own_result(),
            *(draft.results[name] for name in draft.parameters if name in draft.results),
        ]

    def _own_result(self) -> Iterator[Result]:
        draft, result = self._draft, self._function.result
        record, number = draft.scope.declaration(result), draft.scope.number(result)
        if self._plan.fails_if_negative and (self.has_status or not (number and number.signed)):
            raise Unbindable(f"an override takes {spell(result)} for a signed number")
        if isinstance(record, Record):
            passed_as(record, draft.types)  # to refuse what libffi would get wrong
        if not self.has_status and draft.scope.builtin(result) != "void":
            python = draft.types.of(result)
            code = python.from_c or f"_structs.returned({python.gives}, _ffi, {{}})"
            yield Result(code.format(self._answer), python.gives)
        elif self._plan.false_on in self.answers:
            self.remark = f"False for ``{self._plan.false_on}``, and True for success."
            yield Result(f"not {self._code}", "bool")
        elif self.answers:
            self.remark = f"The status, as a ``{self._status_type}``."
            self.needs.add(self._status_type)
            yield Result(f"{self._status_type}({self._code})", self._status_type)

    def statements(self) -> Iterator[str]:
        draft = self._draft
        # These may add variables to the setup, and so come first.
        released = draft.user(self._plan.releases) if self._plan.releases else ""
        held = [f"{draft.user(user)}, {', '.join(each)}" for user, each in draft.kept.items()]
        failure = [self._raise()]
        yield from draft.setup
        if draft.sized_by_query:
            query = [self._call(dict.fromkeys(draft.sized_by_query, "_ffi.NULL"))]
            query += self._check(failure, also_fine=self._too_small)
            yield from (
                _under(f"if {draft.query_condition}:", query) if draft.query_condition else query
            )
        if released:
            user, kept = draft.fresh("user"), draft.fresh("kept")
            yield from (f"{user} = {released}", f"{kept} = _kept.take({user})")
            failure.insert(0, give_back := f"_kept.hold({user}, *{kept})")
            # A refused argument or a Ctrl-C may leave the object as it was.
            yield from _under("try:", self._sized_call())
            yield from _under("except BaseException:", [give_back, "raise"])
        else:
            yield from self._sized_call()
        yield from draft.after_call
        yield from self._check(failure)
        yield from (f"_kept.hold({each})" for each in held)
        yield from draft.on_success
        if self.results[1:]:
            yield f"return ({', '.join(result.code for result in self.results)})"
        elif self.results:
            yield f"return {self.results[0].code}"

    def _sized_call(self) -> list[str]:
        making = list(self._draft.sized_by_query.values())
        if not (making and self._too_small):
            return [*making, self._call({})]
        too_small, roles = self._member(self._too_small), self._plan.roles
        counts = {self._draft.count(roles[name].count or "") for name in self._draft.sized_by_query}
        # With nothing to give, a library may still find no room too little.
        at_least_one = [f"{count} = {count} or 1" for count in sorted(counts)]
        if not self._draft.query_condition:
            making[:0] = _under(f"if {self._code} == {too_small}:", at_least_one)
        stop = _under(f"if {self._code} != {too_small}:", ["break"])
        return _under(f"for _ in range({_ATTEMPTS}):", [*making, self._call({}), *stop])

    def _member(self, name: str) -> str:
        self.needs.add(self._status_type)
        return f"{self._status_type}.{name}"

    def _call(self, instead: dict[str, str]) -> str:
        arguments = ", ".join((self._draft.arguments | instead)[n] for n in self._draft.parameters)
        symbol = self._function.symbol
        callee = f'getattr(_calls, "{symbol}")' if iskeyword(symbol) else f"_calls.{symbol}"
        is_void = self._draft.scope.builtin(self._function.result) == "void"
        return f"{'' if is_void else f'{self._answer} = '}{callee}({arguments})"

    def _check(self, failure: list[str], also_fine: str | None = None) -> list[str]:
        if self._plan.fails_if_negative:
            error = f'raise _library.negative({self._answer}, "{self._function.name}")'
            return _under(f"if {self._answer} < 0:", [*failure[:-1], error])
        if not self.has_status or self._never_fails:
            return []
        condition = self._code
        not_raised = (*self.answers, self._also_success, also_fine)
        if fine := [self._member(name) for name in not_raised if name]:
            differs = f"not in ({', '.join(fine)})" if fine[1:] else f"!= {fine[0]}"
            condition += f" and {self._code} {differs}"
        return _under(f"if {condition}:", failure)

    def _raise(self) -> str:
        draft = self._draft
        arguments = [self._answer, f'"{self._function.name}"']
        if self._plan.log:
            arguments.append(f"lambda: {draft.evaluate(self._plan.log)}")
        arguments += [f"{draft.names[name]}={code}" for name, code in draft.details.items()]
        return f"raise _library.error({', '.join(arguments)})"


def _under(head: str, statements: list[str]) -> list[str]:
    return [head, *(f"    {each}" for each in statements)]
