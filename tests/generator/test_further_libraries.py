"""Libraries that are asked for by name or by path, from end to end, on small headers."""

import re
import sys

import pytest

from generator import pipeline
from generator.__main__ import main
from generator.errors import GeneratorError
from generator.library import Origin, load_libraries, load_library
from generator.selection import optional_names, select
from generator.toolkit.pin import Pin
from tests.support.checkouts import CUDA_H, ROOT, put, run, snapshot

MINE_H = """
#include "common.h"
typedef enum { MINE_OK, MINE_BAD } mineStatus;
mineStatus mineFill(mineNumber *values, int n);
"""
MINE_TOML = 'header = "mine.h"\nstatus = "mineStatus"\n'
OVERRIDE = '[[override]]\nreason = "R."\nfunctions = ["mineFill"]\n'


def further(request):
    return [each.name for each in select(request)[len(load_libraries()) :]]


@pytest.fixture
def generate(tmp_path, monkeypatch, capsys):
    """Gives the exit status and all that was printed. The output is in out/."""
    common = {"a/common.h": "typedef float mineNumber;"}
    put(tmp_path, {"cuda/cuda.h": CUDA_H, "a/mine.h": MINE_H, "a/mine.toml": MINE_TOML, **common})
    monkeypatch.chdir(tmp_path)

    def generate(libraries):
        status = main(["generate", "--headers=cuda", "--dest=out", f"--libraries={libraries}"])
        return status, "".join(capsys.readouterr())

    return generate


def test_names_may_be_written_as_people_write_them():
    assert further("") == further("runtime") == []
    assert further(" cuFFT,  NCCL\tcufft,") == ["cufft", "nccl"]
    assert further("cublasLt") == ["cublas", "cublaslt"]
    assert further("all") == optional_names()


def test_a_users_file_may_stand_for_an_optional_library(tmp_path):
    put(tmp_path, {"a, b #1/cublas.toml": MINE_TOML})
    chosen = select(f"cublaslt '{tmp_path}/a, b #1/cublas.toml'")
    assert [each.header for each in chosen[-2:]] == ["mine.h", "cublasLt.h"]


def test_an_installer_finds_a_path_from_the_shells_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PWD", str(put(tmp_path, {"mine.toml": MINE_TOML})))
    assert select("mine.toml")[-1].path == tmp_path / "mine.toml"


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ("cudnn", "unknown library 'cudnn'. Name any of cublas, cublaslt,"),
        ("a/mine.h", "or the path of a .toml file"),
        ("gone.toml", r"cannot read .*gone\.toml: No such file"),
        ("'a/mine.toml", "a quote is not closed"),
        ("a/mine.toml b/mine.toml", "would both be cudajit.mine"),
        *((f"{it}.toml", f"cudajit.{it} exists already") for it in ("driver", "memory", "link")),
    ],
)
def test_a_bad_request_is_explained(tmp_path, monkeypatch, request_, message):
    names = "a/mine", "b/mine", "driver", "memory", "link"
    monkeypatch.chdir(put(tmp_path, {f"{name}.toml": MINE_TOML for name in names}))
    with pytest.raises(GeneratorError, match=message):
        select(request_)


def test_the_pin_has_every_library_of_ours():
    """`make pin` records only those that its LIBRARIES names."""
    pin = Pin.load()
    for library in select("all"):
        assert library.header in pin.sha256 and set(library.sources) <= pin.wheels.keys()


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ('heder = "mine.h"', "unknown key 'heder'. Did you mean header?"),
        ('status = "mineStatus"', "a key is missing: 'header'"),
        ('header = "mein.h"', "header: there is no mein.h in "),
        ('header = "common.h"', "header: common.h declares no function"),
        ('header = "mine.h"\nstatus = "mineResult"', "status: mine.h declares no mineResult"),
        (MINE_TOML + 'name = "other"', "unknown key 'name'"),
        (MINE_TOML + 'pointers = "gpu"', 'pointers can only be "device"'),
        (MINE_TOML + 'uses = ["cuda"]', "uses: 'cuda' is none of"),
        (MINE_TOML + 'uses = ["nvrtc"]', "uses the types of nvrtc, which was not generated"),
        (MINE_TOML + 'more_headers = ["more.h"]', "more_headers: there is no more.h"),
        (MINE_TOML + 'packages = ["a b"]', "packages: pip cannot read 'a b'"),
        (MINE_TOML + 'handles = ["mineHandle"]', "handles: mineHandle is not declared"),
        (MINE_TOML + 'dtypes.MINE_OK = "f32"', "dtypes.MINE_OK: 'f32' is no name"),
        (MINE_TOML + 'loader.linux = "libmine.so"', "loader: linux must be a list"),
        (MINE_TOML + OVERRIDE + 'roles.values = "gpu"', "override 1: values: unknown role"),
        (MINE_TOML + OVERRIDE + 'roles.value = "device"', "override 1: mineFill has no parameter"),
        (MINE_TOML + OVERRIDE + 'roles.n = "device"', "mineFill: an override takes int for a"),
        (
            MINE_TOML + OVERRIDE + 'roles.values = { role = "out", type = "char" }',
            "mineFill: an override has the type char for values, which points to mineNumber",
        ),
        (MINE_TOML + "flags = [", "Invalid value"),
    ],
)
def test_a_mistake_names_the_file_and_the_key_and_changes_nothing(
    generate, tmp_path, toml, message
):
    assert generate("a/mine.toml")[0] == 0
    before = snapshot(tmp_path / "out")
    (tmp_path / "a/mine.toml").write_text(toml)
    status, said = generate("a/mine.toml")
    assert status == 1 and f"{tmp_path}/a/mine.toml: " in said and message in said, said
    assert snapshot(tmp_path / "out") == before


def test_headers_that_lack_a_library_which_was_asked_for_are_refused(generate):
    status, said = generate("cufft")
    assert status == 1 and re.match(r"error: cufft needs cufft\.h, .* leave HEADERS out", said)


def test_two_libraries_may_each_have_a_header_of_one_name(generate, tmp_path):
    theirs = {"other.toml": MINE_TOML + 'folders = ["include"]', "include/mine.h": MINE_H}
    put(tmp_path / "b", theirs | {"include/common.h": "typedef double mineNumber;"})
    assert generate("a/mine.toml b/other.toml")[0] == 0
    for name, ctype in {"mine": "float", "other": "double"}.items():
        declared = (tmp_path / f"out/cudajit_bindings/{name}/declarations.h").read_text()
        assert f"typedef {ctype} mineNumber;" in declared


def test_a_library_that_is_no_longer_named_goes_with_a_note(generate, tmp_path):
    generate("")
    plain = snapshot(tmp_path / "out")
    generate("a/mine.toml")
    assert snapshot(tmp_path / "out/api").keys() == {"driver.txt"}
    assert "Removed what LIBRARIES did not name: mine" in generate("")[1]
    assert snapshot(tmp_path / "out") == plain


def test_diff_compares_the_further_libraries_too(generate, tmp_path, capsys):
    generate("a/mine.toml")
    (tmp_path / "a/mine.h").write_text(MINE_H.replace("mineFill", "minePour"))
    assert main(["diff", "--libraries=a/mine.toml", "out", "cuda"]) == 0
    assert "mine: 1 function removed\n    mineFill" in capsys.readouterr().out


def test_a_users_words_stay_text(generate, tmp_path):
    words = 'a "b" \\N{c} `d` *e* """ \'\'\' é'
    quoted = words.replace("\\", "\\\\").replace('"', '\\"')
    toml = f'{MINE_TOML}title = "{quoted}"\nloader.install = "{quoted}"\n'
    put(tmp_path, {"a/mine.toml": toml})
    assert generate("a/mine.toml")[0] == 0
    program = "from cudajit import mine; mine.mineFill(0, 0)"
    with pytest.raises(AssertionError) as failure:
        run(sys.executable, "-c", program, PYTHONPATH=f"{tmp_path}/out:{ROOT}", PYTHONUTF8=1)
    assert f"cannot find {words}. Tried:" in str(failure.value)
    assert "libmine.so" in str(failure.value) and "CUDAJIT_MINE_LIBRARY" in str(failure.value)


@pytest.mark.parametrize(
    "statement",
    ["import cudajit.cufft", "from cudajit import cufft", "import cudajit; cudajit.cufft"],
)
def test_importing_one_that_was_not_generated_says_how_to_get_it(generate, tmp_path, statement):
    generate("")
    with pytest.raises(AssertionError, match=r"LIBRARIES=cufft`.*CUDAJIT_LIBRARIES=cufft"):
        run(sys.executable, "-c", statement, PYTHONPATH=f"{tmp_path}/out:{ROOT}")
    program = "import cudajit; print(hasattr(cudajit, 'cufft'), hasattr(cudajit, 'nothing'))"
    assert run(sys.executable, "-c", program, PYTHONPATH=tmp_path / "out") == "False False\n"


def test_the_report_shows_a_user_what_was_taken_for_a_device_array_and_what_may_be_one(tmp_path):
    (tmp_path / "own.toml").write_text('header = "own.h"\npointers = "device"')
    texts = {"own.h": "void ownScale(float *x, void *work);"}
    library = load_library(tmp_path / "own.toml", Origin.USER)
    report = "\n".join(pipeline.generate(texts, libraries=[library]).report.lines())
    assert 'pointers = "device" made device arrays of: x (1)' in report
    assert 'roles.work = "device"' in report
