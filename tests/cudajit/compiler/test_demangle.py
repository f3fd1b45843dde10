"""The demangler reads what NVRTC writes, and survives anything else."""

import random

import pytest

from cudajit._compiler.signatures import demangle, probe

SYMBOLS = {
    "saxpy": ("saxpy", None),
    "_Z1kv": ("k", ()),
    "_ZN2v13inlEi": ("v1::inl", ("int",)),
    "_Z4i128nPo": ("i128", ("__int128", "unsigned __int128*")),
    "_Z2alSaIiE": ("al", ("std::allocator<int>",)),
    "_Z3memM1SiMS_KFiiEDn": ("mem", ("int S::*", "int (S::*)(int) const", "decltype(nullptr)")),
    "_Z4nestN3OutIiE2InIcEEPNS1_IdEE": ("nest", ("Out<int>::In<char>", "Out<int>::In<double>*")),
    "_Z3volPKPVKfPA2_A3_Ki": ("vol", ("const volatile float* const*", "const int (*)[2][3]")),
    "_ZN12_GLOBAL__N_11kENS_1SE": ("k", ("S",)),
    "_Z2apI1SEvT_i": ("ap<S>", None),
    "_Z2auIL1E1EEvi": ("au<(E)1>", None),
    "_Z2flILf3fc00000EEvi": ("fl<1.5f>", None),
    "_Z2fpIXadL_Z1giEEEvi": ("fp<&g>", None),
    "_Z2ttISt3fooEvT_IiE": ("tt<std::foo>", None),
    "_Z3cfgIXtl3CfgLi1EtlA2_iLi2ELi3EEEEEvi": ("cfg<Cfg{1, int[2]{2, 3}}>", None),
    "_Z3depI1SEvNT_1IEDTstS1_E": ("dep<S>", None),
    "_Z3litILb1ELln5ELy18446744073709551615EEvi": ("lit<true, -5, 18446744073709551615>", None),
    "_Z2fpIXadL_Z1gIJiEEvDpT_EEEvi": ("fp<&g<int>>", None),
    "_Z2apIZ6parentvEUliE_EvT_": ("ap<{{lambda} in parent}>", None),
}
LONG_NAME = "_Z1k200000" + "n" * 200_000
ANSWER = (
    "_ZN9__cudajit8__answerIPNS_6__listIJPNS_6__factIfvJLm4ELm4EEEE"
    "PNS2_IPKfvJLm4ELm4EEEEEEELb1EEEvv"
)


@pytest.mark.parametrize(("symbol", "expected"), SYMBOLS.items())
def test_symbols(symbol, expected):
    assert demangle.function(symbol) == expected


def test_an_answer():
    assert [str(ctype) for ctype in probe.read(ANSWER)] == ["float", "const float*"]


@pytest.mark.parametrize(
    "lowered",
    [
        "_Z1E",
        "_ZN9__cudajit8__answerIPNS_6__listIJPNS_6__factIiEEEEELb1EEEvv",
        "_ZN9__cudajit8__answerIPNS_6__listIJPNS_6__factI2FrvJm1EEEEEEELb1EEEvv",
        "_ZN9__cudajit8__answerIPNS_6__li__6__factIivJLm4ELm4EEEE1EEEvv",
    ],
)
def test_an_answer_of_another_shape_is_no_answer(lowered):
    assert probe.read(lowered) is None


def doubling(times):
    """A short symbol for Pair<Pair<...>, Pair<...>>, whose spelling doubles at each level."""
    digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    return "_Z1k1PIiiE" + "".join(f"S_IS{digit}_S{digit}_E" for digit in digits[:times])


@pytest.mark.parametrize(
    "symbol",
    [
        "_Z",
        "_Z99k",
        "_Z1kS5_",
        "_Z1k" + "P" * 5000 + "i",
        "_Z" + "Z" * 5000,
        doubling(36),
        LONG_NAME,
    ],
    ids=lambda symbol: symbol[:12],
)
def test_what_cannot_be_read_is_its_own_name(symbol):
    assert demangle.function(symbol) == (symbol, None)


@pytest.mark.parametrize("seed", range(4))
def test_mutated_symbols_raise_nothing(seed):
    chance = random.Random(seed)
    samples = [*SYMBOLS, doubling(5), ANSWER, ANSWER]
    understood = 0
    for _ in range(1500):
        symbol = chance.choice(samples)
        for _ in range(chance.randint(1, 3)):
            start = chance.randint(2, len(symbol))
            end = start + chance.randint(0, 6)
            foreign = chance.choice(samples)[start : end + 6]
            repeated = symbol[start:end] * chance.choice([2, 200])
            insert = chance.choice(["", foreign, repeated, chance.choice("NESIJLZPKAFMT_019n²")])
            symbol = symbol[:start] + insert + symbol[end:]
        understood += demangle.function(symbol).name != symbol
        assert all(ctype.size >= 0 for ctype in probe.read(symbol) or ())
    assert 100 < understood < 1400  # the mutations reach both outcomes
