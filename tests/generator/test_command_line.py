"""`generate` and `diff` from end to end, on a small header."""

import codecs
import os
import signal
import subprocess
import sys

import pytest

from generator import commands
from generator.__main__ import main
from generator.parse import MAX_NESTING
from tests.support.checkouts import CUDA_H, ROOT, commit_all, put, snapshot

LONGER_H = CUDA_H.replace("/** @} */", "CUresult cuNap(int seconds);\n/** @} */")


def generate(headers, dest):
    return main(["generate", f"--headers={headers}", f"--dest={dest}"])


@pytest.fixture
def dest(tmp_path, capsys):
    """A folder with the output for CUDA_H."""
    assert generate(put(tmp_path / "first", {"cuda.h": CUDA_H}), tmp_path / "generated") == 0
    capsys.readouterr()
    return tmp_path / "generated"


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(CUDA_H.replace("\n", "\r\n").encode(), id="crlf"),
        pytest.param(codecs.BOM_UTF8 + CUDA_H.encode(), id="bom"),
        pytest.param(CUDA_H.encode("latin-1"), id="latin-1"),
        pytest.param(CUDA_H.encode("utf-16"), id="utf-16"),
        pytest.param(CUDA_H.replace(" *      ", " *\t").replace(" " * 8, "\t").encode(), id="tabs"),
        pytest.param(CUDA_H.rstrip().encode(), id="no-final-newline"),
    ],
)
def test_however_a_header_was_saved_the_bindings_are_the_same(dest, tmp_path, data):
    assert generate(put(tmp_path / "ré p", {"cuda.h": data}), tmp_path / "ö ut") == 0
    assert snapshot(tmp_path / "ö ut") == snapshot(dest)


def test_a_library_without_its_header_is_skipped_with_a_note(dest, tmp_path, capsys):
    assert generate(tmp_path / "first", dest) == 0
    assert "nvrtc.h" in capsys.readouterr().out
    assert sorted(snapshot(dest / "api")) == ["driver.txt"]


DEEP = "#define X " + "(" * 100 * MAX_NESTING + "1" + ")" * 100 * MAX_NESTING
BAD_INPUT = {
    "release": ({}, ["--cuda=banana"], "Known releases include 11.8.0"),
    "both": ({}, ["--cuda=12.9.1", "--headers=."], "Choose one"),
    "no-folder": ({}, ["--headers=nowhere"], "nowhere does not exist"),
    "long-name": ({}, ["--headers=" + "x" * 5000], "xxx"),
    "no-cuda.h": ({"nvrtc.h": ""}, ["--headers=."], "no cuda.h in"),
    "kernel": ({"cuda.h": "#define _LINUX_CUDA_H\n"}, ["--headers=."], "Linux kernel"),
    "empty": ({"cuda.h": ""}, ["--headers=."], "cuda.h"),
    "cut-in-enum": ({"cuda.h": CUDA_H.partition("= 1")[0]}, ["--headers=."], "cuda.h:"),
    "cut-in-comment": ({"cuda.h": CUDA_H.partition("checks")[0]}, ["--headers=."], "cuda.h:"),
    "cut-cleanly": ({"cuda.h": CUDA_H.partition("#endif")[0]}, ["--headers=."], "cuda.h:"),
    "cut-dates": (
        {"cuda.h": CUDA_H, "cudaTypedefs.h": "#ifndef GUARD\ntypedef CUresult (*PFN_cuInit_v20"},
        ["--headers=."],
        "cudaTypedefs.h:2:",
    ),
    "deep": ({"cuda.h": f"{DEEP}\n{CUDA_H}int a[X];"}, ["--headers=."], str(MAX_NESTING)),
}


@pytest.mark.parametrize(("files", "options", "message"), BAD_INPUT.values(), ids=BAD_INPUT)
def test_bad_input_gets_one_message_and_changes_nothing(
    dest, tmp_path, monkeypatch, capsys, files, options, message
):
    before = snapshot(dest)
    monkeypatch.chdir(put(tmp_path / "input", {"readme": "", **files}))
    assert main(["generate", f"--dest={dest}", *options]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("error: ")
    assert message in line
    assert snapshot(dest) == before


def start(*arguments, **options):
    command = [sys.executable, "-m", "generator", *arguments]
    return subprocess.Popen(command, cwd=ROOT, stderr=subprocess.PIPE, text=True, **options)


def test_a_disk_that_takes_no_more_gets_one_message(dest, tmp_path):
    import resource

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    before = snapshot(dest)
    headers = put(tmp_path / "longer", {"cuda.h": LONGER_H})
    process = start(
        "generate",
        f"--headers={headers}",
        f"--dest={dest}",
        preexec_fn=limit_file_size,
        env={**os.environ, "PYTHONDONTWRITEBYTECODE": "1"},
    )
    (line,) = process.communicate()[1].splitlines()
    assert (process.returncode, line) == (1, f"error: cannot write {dest}: File too large.")
    assert snapshot(dest) == before


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_gets_one_message(dest, tmp_path, number):
    before = snapshot(dest)
    # Reading from a pipe holds the run at a known point, in the middle of its work.
    os.mkfifo(tmp_path / "first" / "nvrtc.h")
    process = start(
        "generate",
        f"--headers={tmp_path / 'first'}",
        f"--dest={dest}",
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    with (tmp_path / "first" / "nvrtc.h").open("w"):
        process.send_signal(number)
    assert (process.communicate()[1].strip(), process.returncode) == ("Interrupted.", 130)
    assert snapshot(dest) == before


def test_a_run_is_compared_with_the_commit_not_the_last_run(dest, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(commands, "GENERATED", dest)
    commit_all(tmp_path)
    for _ in range(2):
        assert generate(put(tmp_path / "longer", {"cuda.h": LONGER_H}), dest) == 0
        assert capsys.readouterr().out.endswith("  driver: 1 function added\n")
    assert generate(tmp_path / "first", dest) == 0
    assert "No change against the committed listing" in capsys.readouterr().out


def test_the_report_names_a_command_that_shows_the_details(dest, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(commands, "GENERATED", dest)
    assert generate(put(tmp_path / "longer", {"cuda.h": LONGER_H}), tmp_path / "a b") == 0
    assert f"`make diff TO='{tmp_path}/a b'` has the details" in capsys.readouterr().out


def test_diff_takes_earlier_output_and_folders_of_headers(dest, tmp_path, capsys):
    longer = put(tmp_path / "longer", {"cuda.h": LONGER_H})
    assert main(["diff", str(longer), str(dest)]) == 0
    assert "1 function removed\n    cuNap\n" in capsys.readouterr().out
    assert main(["diff", str(dest), str(tmp_path / "first")]) == 0
    assert capsys.readouterr().out.endswith("No differences.\n")


@pytest.mark.parametrize(
    ("arguments", "example"),
    [(["diff", "", ""], "make diff FROM="), (["pin", ""], "make pin CUDA=")],
)
def test_a_missing_release_gets_an_example(arguments, example, capsys):
    assert main(arguments) == 1
    assert example in capsys.readouterr().err


def test_a_quiet_run_still_tells_of_a_library_that_failed(tmp_path, capsys):
    headers = put(tmp_path / "headers", {"cuda.h": CUDA_H, "nvrtc.h": "#error Not this one.\n"})
    assert main(["generate", f"--headers={headers}", f"--dest={tmp_path / 'out'}", "--quiet"]) == 0
    output = capsys.readouterr()
    assert not output.out and "#error Not this one." in output.err


def test_a_reader_that_stops_early_gets_no_complaint(tmp_path):
    headers = put(tmp_path / "headers", {"cuda.h": CUDA_H})
    command = [sys.executable, "-m", "generator", "generate", f"--headers={headers}"]
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as pipe:
        command.append(f"--dest={tmp_path / 'out'}")
        run = subprocess.run(command, cwd=ROOT, stdout=pipe, stderr=subprocess.PIPE)
    assert (run.returncode, run.stderr) == (0, b"")
