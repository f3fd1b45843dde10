"""CUDAJIT_DOCSTRINGS=0 takes the headers' prose out of the bindings, and nothing else."""

import ast
import re

import pytest

from generator.__main__ import main
from generator.prose import without_prose
from generator.render import render_library
from tests.support.checkouts import CUDA_H, put, snapshot
from tests.support.headers import real_headers, real_libraries, real_output
from tests.support.prose import runs, runs_in_headers

MINE_H = """\
/* Copyright Zebra */
/** \\file
 * Zebra */
/** \\defgroup things Zebra
 * Zebra
 * @{ */
/** Zebra */
typedef enum { MINE_OK /**< Zebra */, MINE_BAD /* Zebra */ } mineStatus;
/** Zebra */
typedef struct { int a; /**< Zebra */ union { int b; /**< Zebra */ float c; }; } mineRecord;
/** Zebra */
typedef struct mineHandle_st *mineHandle;
/** Zebra */
typedef void (*mineCallback)(int a);
/** Zebra */
typedef int mineNumber;
#define MINE_MOST 3 /**< Zebra */
static inline const char *mineDescribe(mineStatus status) {
    switch (status) { case MINE_BAD: return "Zebra"; default: return "Zebra"; }
}
/** \\brief Zebra
 * \\param[out] result Zebra
 * \\param a Zebra
 * \\return Zebra */
mineStatus mineGet(int *result, int a);
/** @} */
/** \\page more Zebra
 * Zebra */
"""
MINE_TOML = 'header = "mine.h"\nstatus = "mineStatus"\ndescribe_status = "mineDescribe"\n'


@pytest.fixture
def generate(tmp_path, monkeypatch, capsys):
    """Gives the exit status and what was printed. The output is in out/."""
    files = {"cuda/cuda.h": CUDA_H, "mine.h": MINE_H, "mine.toml": MINE_TOML}
    monkeypatch.chdir(put(tmp_path, files))

    def generate(setting):
        monkeypatch.setenv("CUDAJIT_DOCSTRINGS", setting)
        status = main(["generate", "--headers=cuda", "--dest=out", "--libraries=mine.toml"])
        return status, "".join(capsys.readouterr())

    return generate


def written(folder):
    return b"".join(filter(None, snapshot(folder / "out").values())).decode()


@pytest.mark.parametrize("setting", ["", "1"])
def test_no_kind_of_comment_is_left_however_short(generate, tmp_path, setting):
    assert generate(setting)[0] == 0
    assert written(tmp_path).count("Zebra") >= MINE_H.count("Zebra") - 1  # less the default case
    status, said = generate("0")
    assert status == 0 and "without the headers' prose" in said
    assert not re.search("(?i)zebra|café|waking", written(tmp_path))


def test_a_function_still_says_how_it_is_called(generate, tmp_path):
    generate("0")
    text = (tmp_path / "out/cudajit_bindings/mine/things.py").read_text()
    assert "def mineGet(a: int) -> int:" in text
    assert "mineStatus mineGet(int *result, int a);" in text
    assert "describe" not in text  # as in "the header does not describe it"


@pytest.mark.parametrize("setting", ["no", "false", "2", " 0"])
def test_a_bad_value_is_refused_before_anything_is_written(generate, tmp_path, setting):
    status, said = generate(setting)
    assert status == 1 and re.fullmatch(f"error: CUDAJIT_DOCSTRINGS must be .*{setting!r}.\n", said)
    assert not (tmp_path / "out").exists()


def code_of(source):
    """Less its docstrings and the three other places for prose."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        match node:
            case ast.Module() | ast.ClassDef() | ast.FunctionDef():
                node.body = [each for each in node.body if not is_prose(each)]
            case ast.keyword(arg="description"):
                node.value = ast.Constant("")
    return ast.dump(tree)


def is_prose(statement):
    match statement:
        case (
            ast.Expr(ast.Constant(str()))
            | ast.Assign([ast.Name("NOTICE")])
            | ast.AnnAssign(ast.Name("DESCRIPTIONS"))
        ):
            return True
    return False


@pytest.fixture(scope="module")
def quotations():
    return runs_in_headers(real_headers().values())


@pytest.mark.parametrize("name", [each.name for each in real_libraries()])
def test_a_real_library_loses_its_prose_and_keeps_its_code(name, quotations):
    usual, bound = real_output().files, real_output().libraries[name]
    package = usual[f"cudajit_bindings/{name}/__init__.py"]
    bare = render_library(without_prose(bound), re.search(r'\nRELEASE = "(.*)"', package)[1])
    assert {path for path in usual if path.startswith(f"cudajit_bindings/{name}/")} <= bare.keys()
    assert any(run in quotations for path in bare for run in runs(usual[path]))
    assert not {run for text in bare.values() for run in runs(text)} & quotations
    for path in (path for path in bare if bare[path] != usual[path]):
        assert code_of(bare[path]) == code_of(usual[path]), path
