"""The report on a library with thousands of pointers."""

import re

from hypothesis import given, settings
from hypothesis import strategies as st

from generator.patterns import any_matches, covering
from tests.generator.toy import Toy

TYPES = {"S": "float", "D": "double"}
HEADER = "".join(
    f"toyResult toy{letter}op{n}(const {ctype} *A, {ctype} *B, void *work, int *rare{n % 30});\n"
    f"toyResult toy{letter}op{n}_size(int *lwork);\n"
    for letter, ctype in TYPES.items()
    for n in range(200)
)


def test_it_is_short_and_its_patterns_reach_their_group_alone(tmp_path):
    settled = '[[override]]\nreason = "R."\nfunctions = ["toySop1*"]\nroles.lwork = "in"\n'
    report = Toy(tmp_path, HEADER, settled).report
    assert len(report.splitlines()) < 120
    assert "1889 raw pointers, of 34 kinds" in report and 'say pointers = "device"' in report
    suggested = re.findall(r"^ {6}(.*)", report, re.MULTILINE)
    toml = "\n".join(suggested).replace("(how many)", "8")
    toy = Toy(tmp_path, HEADER, settled + toml, pinned=True)
    assert toy.roles("toySop17_size") == ["in"] and toy.roles("toySop27_size") == ["out"]
    assert toy.roles("toyDop0") == ["in", "out", "memory", "out"]
    assert "of 22 kinds" in toy.report


def test_many_skipped_declarations_are_grouped_by_their_reason(tmp_path):
    header = "".join(f"toyResult toyPrint{n}(int x, ...);\n" for n in range(100))
    (line,) = (each for each in Toy(tmp_path, header).report.splitlines() if "skipped" in each)
    assert "toyPrint2 and 97 more: it takes a variable number of arguments" in line


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.dictionaries(st.text("abc", min_size=1, max_size=5), st.booleans()))
def test_patterns_cover_some_names_and_no_other(chosen):
    names = [name for name in chosen if chosen[name]]
    patterns = covering(names, chosen.keys() - names) if names else []
    assert {name: any_matches(patterns, name) for name in chosen} == chosen
