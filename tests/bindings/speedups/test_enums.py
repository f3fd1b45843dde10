"""The bindings make their enums themselves, and must end up with what `enum` would make."""

import enum
import pickle
import types

import pytest

from cudajit_bindings import driver as cu
from cudajit_bindings._runtime import enums


def both(base, values):
    """The class as the bindings make it, and as `enum` does."""
    ours = types.new_class("Kind", (base,), exec_body=lambda body: body.update(values))
    body = enum.EnumType.__prepare__("Kind", (base,))
    body.update(values)
    return ours, enum.EnumType.__new__(type(base), "Kind", (base,), body)


def assert_same(ours, theirs):
    """In everything that the classes and their members hold, private or not."""
    assert vars(ours).keys() <= vars(theirs).keys()
    for name in vars(theirs).keys() - {"__module__", "__doc__", "__dict__"}:
        assert repr(getattr(ours, name)) == repr(getattr(theirs, name)), name
    members = [[vars(m) for m in kind.__members__.values()] for kind in (ours, theirs)]
    assert repr(members[0]) == repr(members[1])
    assert dir(ours) == dir(theirs)
    for value in range(20):
        assert repr(ours(value)) == repr(theirs(value))
        assert repr(~ours(value)) == repr(~theirs(value))


@pytest.mark.release
def test_every_enum_is_as_python_would_make_it():
    kinds = {each for each in vars(cu.types).values() if isinstance(each, enum.EnumType)}
    assert {cu.CUresult, cu.CUevent_flags} <= kinds
    for kind in kinds:
        # A new one, as other tests have had the real one keep values that it does not list.
        values = {name: int(member) for name, member in kind.__members__.items()}
        ours, theirs = both(kind.__base__, values)
        assert [(m.name, m.value) for m in kind] == [(m.name, m.value) for m in theirs]
        assert_same(ours, theirs)


@pytest.mark.parametrize("base", [enums.Enum, enums.Status, enums.Flags])
@pytest.mark.parametrize(
    "values",
    [
        {"A": 1, "ALIAS": 1, "LARGE": 1 << 40},
        {"NONE": 0, "HIGH": 8, "LOW": 1, "MASK": 7},
        {"A": 1, "NEGATIVE": -(1 << 31)},
        {"A": 1, "lower": 2},
        {"A": 1, "B": 2, "_order_": "A B"},
    ],
)
def test_unusual_members(base, values):
    assert_same(*both(base, values))


def test_it_behaves_as_an_enum():
    kind, member = cu.CUresult, cu.CUDA_ERROR_INVALID_VALUE
    assert kind(1) is kind["CUDA_ERROR_INVALID_VALUE"] is pickle.loads(pickle.dumps(member))
    assert member in kind
    assert isinstance(member, enum.IntEnum)
    assert (member.name, member.value, f"{member}") == ("CUDA_ERROR_INVALID_VALUE", 1, "1")
    with pytest.raises(AttributeError, match="cannot reassign"):
        kind.CUDA_SUCCESS = 3
    with pytest.raises(TypeError, match="cannot extend"):
        types.new_class("More", (kind,), exec_body=lambda body: body.update(A=1))
