"""Copies of the checkout, commands to run in them, and a small header of our own."""

import os
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

CUDA_H = """\
#ifndef __cuda_cuda_h__
#define __cuda_cuda_h__
#include <stddef.h>

#define CUDA_VERSION 99010

typedef enum cudaError_enum {
        CUDA_SUCCESS = 0,               /**< All went well. */
        CUDA_ERROR_INVALID_VALUE = 1    /**< A naïve value. */
} CUresult;

/**
 * \\defgroup CUDA_INITIALIZE Waking up
 * @{
 */

/**
 * \\brief Wakes the driver, in about 5 µs
 *
 * It checks:
 *      - the café
 *              - and its terrace
 *
 * \\param Flags - Must be 0
 */
CUresult cuInit(unsigned int Flags);

/** @} */

#endif
"""


def snapshot(folder):
    """Everything below a folder: a file's bytes, or None for a folder."""
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() if path.is_file() else None
        for path in folder.rglob("*")
    }


def put(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def copy_checkout(folder):
    """What a clone would hold, with uncommitted work and without the tests."""
    ignore = shutil.ignore_patterns("__pycache__", "nvidia", "cudajit_bindings", "*.so")
    for name in ("cudajit", "generated", "generator", "headers", "scripts", "templates"):
        shutil.copytree(ROOT / name, folder / name, ignore=ignore)
    files = ".gitignore Makefile README.md hatch_build.py pyproject.toml requirements.lock"
    for name in files.split():
        shutil.copy(ROOT / name, folder)
    return folder


def clean_environment(**settings):
    """Ours, less what the test run or an enclosing make has added to it."""
    added = ("CUDAJIT_", "PYTHONPATH", "VIRTUAL_ENV", "MAKE", "MFLAGS")
    arguments = ("CUDA", "HEADERS", "LIBRARIES", "DEST", "FROM", "TO", "PYTHON")
    kept = {n: v for n, v in os.environ.items() if not n.startswith(added) and n not in arguments}
    return kept | {name: str(value) for name, value in settings.items()}


def run(*command, cwd=ROOT, **settings):
    """The output of a command that must succeed."""
    environment = clean_environment(**settings)
    result = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def commit_all(folder):
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    run("git", "init", "-q", cwd=folder)
    run("git", "add", ".", cwd=folder)
    run("git", *identity, "commit", "-q", "--no-gpg-sign", "-m", "Test", cwd=folder)
