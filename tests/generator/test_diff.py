"""What counts as breaking, and how changes are shown."""

import pytest

from generator.__main__ import main
from generator.diff import compare, describe, summarize
from tests.support.checkouts import ROOT

OLD = """\
# A comment
constant CUDA_VERSION: 1000
enum CUmode: IntEnum
enumerator CUmode.CU_MODE_A: 0
function cuGo: (dev: int) -> None
function cuGone: () -> None
release driver: 1.0
since cuGo: 1.0
symbol cuGo: cuGo
symbol cuGone: cuGone
"""
NEW = """\
constant CUDA_VERSION: 2000
enum CUmode: IntEnum
enumerator CUmode.CU_MODE_A: 0
enumerator CUmode.CU_MODE_B: 1
field CUbox.size: int at 0
function cuGo: (flags: int, dev: int) -> None
release driver: 2.0
since cuGo: 2.0
struct CUbox: size 4, alignment 4
symbol cuGo: cuGo_v2
"""
CHANGES = compare({"driver": OLD}, {"driver": NEW, "nvfatbin": "release nvfatbin: 2.0"})


def test_breaking_changes_come_first_and_members_go_with_their_owner():
    assert [line for line in describe(CHANGES) if line] == [
        "Breaking changes (3)",
        "  driver: 1 function removed",
        "    cuGone",
        "  driver: 1 signature changed",
        "    - cuGo(dev)",
        "    + cuGo(flags: int, dev)",
        "  driver: 1 symbol moved",
        "    cuGo: cuGo -> cuGo_v2 (since CUDA 2.0)",
        "Other changes (1)",
        "  driver: 1 constant changed",
        "    CUDA_VERSION: 1000 -> 2000",
        "Added (3)",
        "  driver: 1 enumerator added",
        "    CUmode.CU_MODE_B: 1",
        "  driver: 1 struct added",
        "    CUbox: size 4, alignment 4",
        "  nvfatbin: the whole library added",
    ]


def test_the_summary_is_a_few_lines():
    assert summarize(CHANGES) == [
        "  driver, breaking: 1 function removed, 1 signature changed, 1 symbol moved",
        "  driver: 1 enumerator added, 1 struct added, 1 constant changed",
        "  nvfatbin: the whole library added",
    ]


@pytest.mark.parametrize(
    ("fact", "old", "new", "breaking"),
    [
        ("function f", "(a: int) -> int", "(a: int, b: dict[K, V] | None = None) -> int", False),
        ("function f", "() -> int", "(b: int = 0) -> int", False),
        ("function f", "(a: X | None) -> int", "(a: X | None = None) -> int", False),
        ("function f", "() -> int", "(b: int) -> int", True),
        ("function f", "(a: int) -> int", "(a: int, b: int) -> int", True),
        ("function f", "(a: int) -> int", "(b: int) -> int", True),
        ("function f", "(a: X) -> int", "(a: X2) -> int", True),
        ("function f", "(a: int) -> int", "(a: int) -> tuple[int, int]", True),
        ("enumerator E.E_A", "1", "2", True),
        ("enumerator E.E_MAX", "1", "2", False),
        ("enumerator E.E_MAX", "1", None, True),
        ("struct S", "size 4, alignment 4", "size 8, alignment 4", True),
        ("field S.x", "int at 0", "int at 4", True),
        ("field S.reserved1", "int[4] at 0", None, False),
        ("option --fast", "-f", None, True),
        ("option --fast", "-f", "-f, takes a value", True),
        ("option --fast", None, "-f", False),
        ("alias T", "T_v1", "T_v2", False),
    ],
)
def test_what_breaks(fact, old, new, breaking):
    sides = [{"x": "" if detail is None else f"{fact}: {detail}"} for detail in (old, new)]
    assert [change.is_breaking for change in compare(*sides)] == [breaking]


def described(old, new):
    lines = describe(compare({"x": old}, {"x": new}))
    return [line.strip() for line in lines if line.startswith("    ")]


def test_a_removed_function_names_the_one_that_took_its_symbol():
    old = "function f: () -> int\nsymbol f: f\nfunction f_v2: () -> int\nsymbol f_v2: f_v2"
    new = "function f: () -> int\nsymbol f: f_v2"
    assert described(old, new) == ["f_v2 (now f)", "f: f -> f_v2"]


def test_a_signature_shows_its_result_if_that_changed():
    old, new = (f"function f: (a: dict[K, V], b: int) -> {result}" for result in ("int", "str"))
    assert described(old, new) == ["- f(a, b) -> int", "+ f(a, b) -> str"]


def test_a_constant_that_became_an_enumerator_is_compared_by_its_value():
    constants = "enum E: IntEnum\nconstant E_SAME: E(1)\nconstant E_OTHER: E(1)"
    enumerators = "enum E: IntEnum\nenumerator E.E_SAME: 1\nenumerator E.E_OTHER: 2"
    assert described(constants, enumerators) == ["E.E_OTHER: 1 -> 2"]
    assert described(enumerators, constants) == ["E_OTHER: 2 -> E(1)"]


def test_cuda_13_moves_15_symbols_as_the_manual_shows(capsys):
    assert main(["diff", "12.9.1", "13.0.2"]) == 0
    breaking = capsys.readouterr().out.partition("Other changes")[0]
    manual = (ROOT / "docs/upgrading.md").read_text("utf-8")
    excerpt = manual.partition("$ make diff FROM=12.9.1 TO=13.0.2\n")[2].partition("```")[0]
    assert set(excerpt.splitlines()) - set(breaking.splitlines()) == {"    ..."}
    moved = breaking.partition("driver: 15 symbols moved\n")[2].partition("\n\n")[0].splitlines()
    assert len(moved) == 15
    assert "    cuCtxCreate: cuCtxCreate_v2 -> cuCtxCreate_v4 (since CUDA 12.5)" in moved
    assert "    cuMemAdvise: cuMemAdvise -> cuMemAdvise_v2 (since CUDA 12.2)" in moved
