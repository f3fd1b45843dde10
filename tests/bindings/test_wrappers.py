"""Calls every wrapper against a stub that gcc builds from the real header.

Each call checks the symbol that is reached, that the GIL is released, every argument that arrives
and every output that comes back. roles.py says how, for each role.
"""

import gc
import re
import sys

import pytest

from cudajit_bindings import CudaError
from generator.patterns import look_up
from tests.bindings.exchange import Exchange, Subject
from tests.bindings.libraries import LIBRARIES, bindings, named
from tests.bindings.samples import typed
from tests.support.headers import real_output

pytestmark = pytest.mark.release

FUNCTIONS = [(name, each) for name in LIBRARIES for each in bindings(f"{name}._index").SYMBOL_OF]
OLDER = [
    (f"{name}._older", each) for name in LIBRARIES for each in bindings(f"{name}._older").__all__
]
SHOW_OLDER_SYMBOLS = "__CUDA_API_VERSION_INTERNAL"

every_wrapper = pytest.mark.parametrize(("module", "name"), FUNCTIONS + OLDER)


@pytest.fixture(scope="module")
def models():
    return real_output().libraries


@pytest.fixture(scope="module")
def subjects(models, stubs):
    def subject(module, name):
        library, _, is_older = module.partition(".")
        model = models[library]
        wrappers = model.older_wrappers if is_older else model.wrappers
        declared = {each.name: each.function for each in model.renames}.get(name, name)
        wrapper = next(each for each in wrappers if each.name == declared)
        stub = stubs(library, SHOW_OLDER_SYMBOLS) if is_older else stubs(library)
        function = getattr(bindings(module), name)
        return Subject(wrapper, function, bindings(library), stub, value_types(model, wrapper))

    return subject


def value_types(model, wrapper):
    """The library's file gives the type of an attribute's value, or else its comment does."""
    found = {}
    for name in (name for name, is_of_options in wrapper.value_enums if not is_of_options):
        for member in model.types.scope.types[name].members:
            said = re.search(r"\(value type = :*(.*?)\)", model.documentation.comment(member))
            if written := look_up(model.library.values.get(name, {}), member.name) or (
                said and said[1]
            ):
                found[member.value] = written
    return found


def exchanges(subject, **options):
    """A function that takes an attribute is called with each."""
    return [Exchange(subject, key=key, **options) for key in subject.value_types or [None]]


def assert_succeeds(exchange, **options):
    returned, plan = exchange.call(**options), exchange.plan
    expected = exchange.results
    if plan.false_on:
        expected.insert(0, True)
    elif plan.answers:
        expected.insert(0, status_type(exchange)(0))
    assert typed(returned) == typed(as_one_value(expected))
    if exchange.later:
        exchange.arguments.clear()
        gc.collect(1)  # The bindings alone must now keep a callback alive.
    for step in exchange.later:
        step()


def as_one_value(results):
    return tuple(results) if len(results) > 1 else next(iter(results), None)


def status_type(exchange):
    return named(exchange.package, exchange.status_type.name)


@every_wrapper
def test_wrapper(subjects, module, name):
    subject = subjects(module, name)
    for exchange in exchanges(subject):
        assert_succeeds(exchange)
    for exchange in exchanges(subject):
        assert_succeeds(exchange, by_keyword=True)
    for exchange in exchanges(subject, bare=True):
        assert_succeeds(exchange)


@every_wrapper
def test_bad_status(subjects, module, name):
    exchange = exchanges(subjects(module, name))[0]
    plan = exchange.plan
    if "*" in plan.answers:
        assert exchange.call(status=3) is status_type(exchange)(3)
        return
    if not (exchange.has_status or plan.fails_if_negative):
        assert_succeeds(exchange, status=3)
        return
    with pytest.raises(CudaError, match=plan.function.name) as raised:
        exchange.call(status=3)
    error = raised.value
    assert typed(error.status) == typed(status_type(exchange)(3))
    assert error.function == plan.function.name
    assert typed(list(error.details.items())) == typed(list(exchange.details.items()))


def subjects_where(subjects, models, condition):
    return [
        subjects(library, wrapper.name)
        for library, model in models.items()
        for wrapper in model.wrappers
        if condition(wrapper.plan)
    ]


def test_statuses_that_are_answers(subjects, models):
    found = subjects_where(subjects, models, lambda plan: plan.false_on or plan.answers)
    assert found
    for subject in found:
        plan = subject.wrapper.plan
        for name in filter(None, (plan.false_on, *plan.answers)):
            if (status := getattr(subject.package, name, None)) is not None:
                expected = False if name == plan.false_on else status
                assert Exchange(subject).call(status=status) is expected


def test_a_status_that_is_a_success_too(subjects, models):
    for subject in subjects_where(subjects, models, lambda plan: plan.succeeds_on):
        exchange = exchanges(subject)[0]
        assert_succeeds(exchange, status=getattr(subject.package, exchange.plan.succeeds_on))


def test_an_argument_is_kept_until_the_object_that_uses_it_is_released(subjects, models):
    releasers = {}
    for subject in subjects_where(subjects, models, lambda plan: plan.releases):
        ctype = Exchange(subject).types[subject.wrapper.plan.releases]
        releasers[subject.package, kind_of_object(ctype)] = subject
    keepers = subjects_where(subjects, models, lambda plan: any(kept_arguments(plan)))
    assert keepers
    for subject in keepers:
        for name, user in kept_arguments(subject.wrapper.plan):
            exchange = Exchange(subject)
            if isinstance(given := exchange.arguments[name], str):
                given = given.encode()  # Of a str, only the encoded copy is needed.
            exchange.arguments[name] = given
            exchange.call()
            gc.collect(1)
            while_in_use = sys.getrefcount(given)
            releaser = releasers[subject.package, kind_of_object(exchange.types[user])]
            release(releaser, (exchange.arguments | exchange.outputs)[user])
            gc.collect(1)
            assert sys.getrefcount(given) < while_in_use, subject.wrapper.name


def kept_arguments(plan):
    """test_options.py has the options, of which only what they point to is kept."""
    return [(n, r.kept_by) for n, r in plan.roles.items() if r.kept_by and r.kind != "options"]


def kind_of_object(ctype):
    """Its handle may be passed by value or through a pointer. Host memory has no type's name."""
    return ctype.name or ctype.target.name


def release(subject, released):
    given = Exchange(subject).arguments | {subject.wrapper.plan.releases: released}
    with subject.stub.answering(subject.package, lambda call: None):
        subject.function(**given)
