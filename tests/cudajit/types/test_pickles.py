"""What the first release pickled still loads. ../compiler does the same for a Program."""

import pickle
from pathlib import Path

import pytest

import cudajit
from tests.cudajit.types.pickles import samples

STORED = pickle.loads((Path(__file__).parent / "stored/first-release.pickle").read_bytes())


@pytest.fixture
def fake_version():
    return 13050


def test_every_kind_of_pickle_loads(fake):
    today = samples()
    for name, data in STORED.items():
        loaded, expected = pickle.loads(data), today[name]
        assert type(loaded) is type(expected), name
        if isinstance(expected, Exception):
            assert getattr(loaded, "status", None) == getattr(expected, "status", None)
        elif "IpcHandle" in name:  # whose bytes differ from run to run
            assert repr(loaded) == repr(expected)
        else:
            assert loaded == expected, name


def test_new_pickles_of_values_name_no_further_private_module(fake):
    values = [it for it in samples().values() if not callable(it)]
    data = pickle.dumps([*values, cudajit.CURRENT_STREAM], protocol=0)
    named = {word[1:] for word in data.split() if word.startswith(b"ccudajit._")}
    assert named <= {b"cudajit._dtypes", b"cudajit._types.signature"}
    assert pickle.loads(data)[-1] is cudajit.CURRENT_STREAM


def test_a_type_from_before_fields_has_none():
    ctype = pickle.loads(STORED["CType"])
    assert (ctype.fields, ctype.element.fields) == (None, None)
    assert pickle.loads(pickle.dumps(ctype)) == ctype
