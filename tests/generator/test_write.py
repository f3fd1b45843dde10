"""The previous output gives way only to a whole new one, and other people's files never do."""

import errno
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from generator.errors import GeneratorError
from generator.write import MANIFEST, write
from tests.support.checkouts import put, snapshot

OLD = {
    "cudajit_bindings/__init__.py": "old",
    "cudajit_bindings/nvfatbin/__init__.py": "old",
    "api/driver.txt": "release driver: 1.0\n",
    "api/nvfatbin.txt": "release nvfatbin: 1.0\n",
}
NEW = {
    "cudajit_bindings/__init__.py": "new é",
    "cudajit_bindings/nvrtc/__init__.py": "new",
    "api/driver.txt": "release driver: 2.0\n",
}


@pytest.fixture(autouse=True)
def _ctrl_c_interrupts():
    """A shell starts a background job with Ctrl-C ignored."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)


@pytest.fixture
def dest(tmp_path):
    write(OLD, tmp_path / "dest")
    return tmp_path / "dest"


@pytest.fixture
def fresh(tmp_path):
    """What NEW leaves in an empty folder."""
    write(NEW, tmp_path / "fresh")
    return snapshot(tmp_path / "fresh")


def fail_at(monkeypatch, method, call, action):
    real, calls = getattr(Path, method), iter(range(1, 100))

    def failing(*arguments):
        result = real(*arguments)
        if next(calls) == call:
            action()
        return result

    monkeypatch.setattr(Path, method, failing)


def fill_disk():
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def press_ctrl_c():
    signal.raise_signal(signal.SIGINT)


def test_nothing_of_the_previous_output_is_left(dest, fresh):
    put(dest, {"cudajit_bindings/nvfatbin/__pycache__/__init__.cpython-311.pyc": "stale"})
    write(NEW, dest)
    assert snapshot(dest) == fresh
    assert fresh["cudajit_bindings/__init__.py"] == "new é".encode()


def test_other_peoples_files_stay(dest):
    theirs = {
        "notes.txt": "mine",
        "api/notes.txt": "mine",
        "api/driver-backup.txt": OLD["api/driver.txt"],
        "cudajit_bindings/extra.py": "mine",
        "cudajit_bindings/nvfatbin/extra.py": "mine",
    }
    put(dest, theirs)
    write(NEW, dest)
    assert {name: (dest / name).read_text() for name in theirs} == theirs


@pytest.mark.parametrize(
    "name",
    [
        "api",
        "api/driver.txt",
        "cudajit_bindings",
        "cudajit_bindings/__init__.py",
        "cudajit_bindings/__init__.py/inner",
        "cudajit_bindings/nvrtc",
        MANIFEST,
    ],
)
def test_someone_elses_file_in_the_way_stops_the_run(tmp_path, name):
    before = snapshot(put(tmp_path, {name: "mine"}))
    with pytest.raises(GeneratorError, match="is in the way"):
        write(NEW, tmp_path)
    assert snapshot(tmp_path) == before


def test_a_damaged_manifest_cannot_remove_what_is_outside(dest):
    put(dest, {"notes.txt": "mine"})
    with (dest / MANIFEST).open("a") as manifest:
        manifest.write("notes.txt\ncudajit_bindings/../notes.txt\n")
    write(NEW, dest)
    assert (dest / "notes.txt").read_text() == "mine"


def test_a_checkouts_listing_is_replaced_without_a_manifest(tmp_path, fresh):
    checkout = put(tmp_path / "checkout", {n: t for n, t in OLD.items() if n.startswith("api")})
    write(NEW, checkout)
    assert snapshot(checkout) == fresh


def test_the_listing_can_be_left_alone(dest):
    before = snapshot(dest / "api")
    write(NEW, dest, listing=False)
    assert snapshot(dest / "api") == before
    assert (dest / "cudajit_bindings/nvrtc/__init__.py").read_text() == "new"


@pytest.mark.parametrize("call", range(1, len(NEW) + 2))
@pytest.mark.parametrize("target", ["dest", "new/folder"])
@pytest.mark.parametrize(
    ("action", "error"), [(fill_disk, GeneratorError), (press_ctrl_c, KeyboardInterrupt)]
)
def test_a_failure_at_any_file_changes_nothing(dest, monkeypatch, call, target, action, error):
    before = snapshot(dest.parent)
    fail_at(monkeypatch, "write_bytes", call, action)
    with pytest.raises(error):
        write(NEW, dest.parent / target)
    assert snapshot(dest.parent) == before


def test_ctrl_c_while_swapping_leaves_the_whole_new_output(dest, fresh, monkeypatch):
    fail_at(monkeypatch, "replace", 1, press_ctrl_c)
    write(NEW, dest)
    assert snapshot(dest) == fresh
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_runs_at_the_same_time_leave_one_whole_output(dest, fresh):
    either = [snapshot(dest), fresh]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, [OLD, NEW] * 20, [dest] * 40))
    assert snapshot(dest) in either
