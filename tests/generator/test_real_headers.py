"""What the generator makes of NVIDIA's headers."""

import pytest

from generator.binding.dating import Dates
from generator.patterns import any_matches
from tests.support.headers import real_output

pytestmark = pytest.mark.release


@pytest.fixture(scope="module")
def libraries():
    return real_output().libraries


def test_no_library_fails():
    assert real_output().report.failures == {}


def test_nothing_is_skipped_but_what_a_librarys_file_expects(libraries):
    skipped = {
        each.name
        for bound in libraries.values()
        for each in bound.skipped
        if not any_matches(bound.library.left_out, each.name)
    }
    assert skipped <= {"cudaDevicePropDontCare"}  # an initializer of CUDA 11's


def test_at_most_2_percent_of_a_librarys_functions_keep_a_raw_pointer_with_a_reason(libraries):
    for name, bound in libraries.items():
        raw = {
            wrapper.name: role.reason
            for wrapper in bound.wrappers
            for role in wrapper.plan.roles.values()
            if role.kind == "raw"
        }
        assert len(raw) <= 0.02 * len(bound.wrappers), name
        assert all(raw.values())


def test_every_attribute_has_a_type(libraries):
    assert libraries["driver"].value_tables
    tables = [table for bound in libraries.values() for table in bound.value_tables]
    assert [member for table in tables for member in table.untyped] == []


def test_every_library_uses_the_accelerator(libraries):
    """It takes only functions whose one success is a status of zero."""
    with_status = [bound for name, bound in libraries.items() if name not in ("nccl", "nvtx")]
    assert all(any(it.decorator for it in bound.wrappers) for bound in with_status)


def test_no_rule_takes_a_struct_with_a_version_for_an_output(libraries):
    for bound in libraries.values():
        scope = bound.types.scope
        for plan in (wrapper.plan for wrapper in bound.wrappers):
            for each in plan.function.parameters:
                if each.name in plan.by_rule and plan.roles[each.name].kind == "out":
                    fields = getattr(scope.declaration(scope.item(each.type)), "fields", ())
                    assert "version" not in [field.name for field in fields], plan.function.name


def test_symbols_are_dated(libraries):
    since = {each.call.symbol: each.call.since for each in libraries["driver"].wrappers}
    assert since["cuInit"] == "2.0"
    assert since["cuMemAlloc_v2"] == "3.2"
    assert since["cuGraphInstantiateWithFlags"] == "11.4"
    assert since.get("cuCtxCreate_v4", "12.5") == "12.5"
    assert [symbol for symbol, release in since.items() if not release] == []


def test_dating_counts_versions_and_ignores_per_thread_twins():
    names = ["f_v12080", "f_v2000", "f_v7000_ptsz", "g_v11040"]
    dates = Dates(f"typedef int (API *PFN_{name})(void);" for name in names)
    assert [dates.since(each) for each in ("f", "f_v2", "g_v2", "h")] == [
        "2.0",
        "12.8",
        "11.4",
        None,
    ]
