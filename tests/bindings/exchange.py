"""One call of a wrapper, played from both sides: as its caller, and as the library."""

import functools
import itertools
from collections.abc import Callable
from contextlib import suppress
from types import ModuleType
from typing import NamedTuple

from generator.binding import Wrapper
from generator.binding.handlers import HANDLERS
from generator.roles.role import names_in
from tests.bindings import device_roles, roles
from tests.bindings.libraries import python_name
from tests.bindings.samples import Samples, decode, encode, read, write
from tests.bindings.stub import Stub

SIZE = 5
"""The answer of any function that a wrapper asks for a length."""
SCRIPTS = roles.SCRIPTS | device_roles.SCRIPTS


class Subject(NamedTuple):
    wrapper: Wrapper
    """The generator's model."""
    function: Callable
    package: ModuleType
    stub: Stub
    value_types: dict[int, str]
    """For a function that takes an attribute: how the type of each one's value is written."""


class Exchange:
    """``key`` is the attribute to ask about. A ``bare`` call passes None wherever it may."""

    def __init__(self, subject, *, key=None, bare=False):
        self.wrapper, self._callee, self.package, self._stub, self.value_types = subject
        self.plan, self.header = self.wrapper.plan, self._stub.header
        self.key, self.bare = key, bare
        self.function = self.header.functions[self.plan.function.symbol]
        self.types = dict(zip(self.plan.roles, self.function.parameters, strict=True))
        self.samples = Samples(self.package, seed=self.wrapper.name)
        self.arguments, self.outputs, self.own_result = {}, {}, roles.NOTHING
        self.later = []
        """What the library does once the call has returned."""
        self.asked = []
        """The other calls that the library must get first."""
        self._counts, self._next_count = {}, itertools.count(3)
        self._arrived, self._unchecked, self._replies = {}, set(self.types), {}
        self._status, self._is_answered = 0, False
        self._scripts, self._modes = {}, {}
        played = [name for name, role in self.plan.roles.items() if role.kind in HANDLERS]
        for name in sorted(
            played, key=lambda name: list(HANDLERS).index(self.plan.roles[name].kind)
        ):
            role = self.plan.roles[name]
            self._scripts[name] = SCRIPTS[role.kind](self, name, role)
            if (argument := next(self._scripts[name])) is not roles.NOTHING:
                self.arguments[name] = argument

    # For the scripts

    def is_key(self, name):
        return any(role.key == name for role in self.plan.roles.values())

    def tells_a_dtype(self, name):
        return any(name in (role.dtype, role.complex_if) for role in self.plan.roles.values())

    def is_in_a_length(self, name):
        return any(name in names_in(role.length) for role in self.plan.roles.values())

    def count(self, name, fixed=None):
        """How many items go with a count. No two counts of a call are the same."""
        return self._counts.setdefault(name, next(self._next_count) if fixed is None else fixed)

    def evaluate(self, expression, answer=SIZE):
        def ask(symbol, *arguments):
            self.asked.append((symbol, [int(each or 0) for each in arguments], answer))
            return answer

        symbols, names = self.header.symbols, names_in(expression)
        functions = {n: functools.partial(ask, symbols[n]) for n in names if n in symbols}
        return eval(
            expression, functions | self.header.constants | self.header.enumerators | self._values
        )

    def mode(self, expression):
        """The value of what tells a place or a type, which a wrapper works out only once.

        A function that it asks answers 0 in a bare call, and otherwise 1.
        """
        if expression not in self._modes:
            self._modes[expression] = self.evaluate(expression, int(not self.bare))
        return self._modes[expression]

    @property
    def _values(self):
        return self.arguments | self._counts

    def data(self, name):
        self._unchecked.discard(name)
        return self._arrived[name]

    def number(self, name):
        return decode(self.types[name], self.data(name))

    def given_count(self, name):
        """A count, whether it came by value or through a pointer."""
        if (ctype := self.types[name]).kind != "pointer":
            return self.number(name)
        return decode(ctype.target, read(self.number(name), ctype.target.size))

    def reply_count(self, name, count):
        """It is written last, since several arrays may share it."""
        self._replies[self.number(name)] = encode(self.types[name].target, count)

    # For the tests

    def call(self, *, status=0, by_keyword=False):
        self._status = status
        given = {python_name(n): self.arguments[n] for n in self.types if n in self.arguments}
        for parameter in self.wrapper.parameters:
            if self.bare and parameter.endswith(" = None"):
                assert given.pop(parameter.partition(":")[0]) is None
        with self._stub.answering(self.package, self._answer):
            # The accelerator leaves a call to Python until its symbol has been looked up.
            getattr(self.package._library.calls, self.plan.function.symbol)
            try:
                return self._callee(**given) if by_keyword else self._callee(*given.values())
            finally:
                assert self._is_answered, f"{self.plan.function.symbol} was not reached"

    @property
    def has_status(self):
        return self.function.target.name == self.header.library.status

    @property
    def status_type(self):
        """gcc's enum, which may be the first field of a struct."""
        returned = self.header.type_named(self.header.library.status)
        return returned.members[0].type if returned.kind == "record" else returned

    @property
    def results(self):
        """What a call that succeeds must return."""
        returned = [name for name, role in self.plan.roles.items() if role.on_failure != "only"]
        results = [self.own_result, *(self.outputs.get(name, roles.NOTHING) for name in returned)]
        return [each for each in results if each is not roles.NOTHING]

    @property
    def details(self):
        """What the error of a call that fails must carry."""
        explaining = [name for name, role in self.plan.roles.items() if role.on_failure]
        beside = {name: sample.value for name, sample in self._beside_status.items()}
        return beside | {python_name(name): self.outputs[name] for name in explaining}

    @functools.cached_property
    def _beside_status(self):
        """The other fields of a struct that holds the status."""
        members = self.function.target.members[1:] if self.has_status else ()
        return {each.name: self.samples.of(each.type) for each in members}

    # The library

    def _answer(self, call):
        if self._is_answered:
            assert self._status, f"{call.symbol} was called after the work was done"
        elif call.symbol != self.plan.function.symbol:
            self._answer_question(call)
        else:
            self._arrived = dict(zip(self.types, call.data, strict=True))
            if not self._answer_query():
                self._play_scripts(call)
            for address, data in self._replies.items():
                write(address, data)
            self._replies.clear()

    def _answer_question(self, call):
        """It has one output, and the inputs that the override names."""
        types, arguments = call.function.parameters, list(call.numbers)
        if call.symbol.endswith("GetAttribute") and types[2].points_to("void"):
            *arguments, address, size, _ = arguments
        else:
            (output,) = (n for n, each in enumerate(types) if each.points_to_data)
            address, size = arguments.pop(output), types[output].target.size
        symbol, inputs, answer = self.asked.pop(0)
        assert (call.symbol, arguments) == (symbol, inputs)
        write(address, answer.to_bytes(size, "little"))

    def _answer_query(self):
        """A call with null arrays asks how long they must be."""
        counts = {
            name: role.count
            for name, role in self.plan.roles.items()
            if role.kind == "array_out"
            and not (role.length or self.plan.roles[role.count].required)
        }
        if not counts or any(map(self.number, counts)):
            return False
        for count in counts.values():
            self.reply_count(count, self.count(count))
        return True

    def _play_scripts(self, call):
        self._is_answered = True
        assert self.asked == []
        for name, script in self._scripts.items():
            with suppress(StopIteration):
                self.outputs[name] = next(script)
        assert self._unchecked == set()
        if self.has_status:
            rest = b"".join(each.data for each in self._beside_status.values())
            call.returns(encode(self.status_type, self._status) + rest)
        elif self.plan.fails_if_negative:
            self.own_result = -self._status or self.samples.random.getrandbits(40)
            call.returns(encode(self.function.target, self.own_result))
        elif self.function.target.kind != "void":
            self.own_result, data = self.samples.of(self.function.target)
            call.returns(data)
