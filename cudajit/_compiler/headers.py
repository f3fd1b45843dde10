"""Find the device headers of the same CUDA release as the loaded NVRTC."""

from __future__ import annotations

import functools
import os
import re
import sys
from collections.abc import Iterator
from typing import NamedTuple

from cudajit._bindings import library_of
from cudajit_bindings import nvrtc


class _Part(NamedTuple):
    """A set of headers that is installed as one package."""

    brings: str
    witness: str  # a file that shows that the part is there
    pattern: str  # matches the names of its headers
    extra_12: str  # of the cuda-toolkit package; the wheel is named after it
    extra_13: str


_RUNTIME_HEADERS = (
    r"cuda\w*\.h|cuComplex\.h|mma\.h|cooperative_groups.*|(vector|device|math|sm|driver)_\w+\.h"
)
_PARTS = (
    _Part("fp16, bf16 and fp8", "cuda_fp16.h", _RUNTIME_HEADERS, "cudart", "cudart"),
    _Part("what mma.h needs", "crt/mma.h", "crt/.*", "nvcc", "crt"),
    _Part("cub and libcu++", "cuda/std/type_traits", "(cub|thrust|cuda|nv)/.*", "cccl", "cccl"),
)
_CURAND = _Part("cuRAND", "curand_kernel.h", r"curand\w*\.h", "curand", "curand")
_WHEELS = {"cudart": "cuda-runtime", "curand": "curand"}
_FOLDERS_12 = ("cuda_runtime", "cuda_nvcc", "cuda_cccl", "curand")
_SYSTEM_ROOTS = ("/usr/local/cuda-{}.{}", "/usr/local/cuda", "/opt/cuda")


class Toolkit(NamedTuple):
    """The device headers on this machine."""

    include_dirs: tuple[str, ...]
    missing: dict[str, str]  # package to install: what it brings
    skipped: dict[str, str]  # folder: its release, which is not NVRTC's


def find() -> Toolkit:
    """Search NVRTC's own installation, then wheels, conda, CUDA_HOME and the usual folders."""
    return _find(str(library_of(nvrtc).path), nvrtc.nvrtcVersion(), named_roots())


def named_roots() -> tuple[str, ...]:
    """Return the installations of CUDA that the environment names."""
    return tuple(filter(None, map(os.environ.get, ("CONDA_PREFIX", "CUDA_HOME", "CUDA_PATH"))))


def usual_roots() -> list[str]:
    """Return where a toolkit of any release is usually installed."""
    return [root for root in _SYSTEM_ROOTS if "{}" not in root]


def advice(header: str) -> str | None:
    """Say how to get a header that NVRTC could not open, if it is one of NVIDIA's."""
    part = next((part for part in (*_PARTS, _CURAND) if re.fullmatch(part.pattern, header)), None)
    toolkit = find()
    _find.cache_clear()  # whoever follows the advice, in a notebook say, need not start again
    if part is None or _has(toolkit.include_dirs, part):
        return None
    major, minor = nvrtc.nvrtcVersion()
    text = (
        f"{header} comes with {_package(part, major)}: "
        f'pip install "cuda-toolkit[{_extra(part, major)}]=={major}.{minor}.*"'
    )
    for folder, release in toolkit.skipped.items():
        text += f"\n{folder} was passed over: it is CUDA {release}, and NVRTC is {major}.{minor}."
    return text


@functools.lru_cache(maxsize=8)
def _find(library: str, version: tuple[int, int], roots: tuple[str, ...]) -> Toolkit:
    include_dirs: list[str] = []
    skipped = {}
    lacking = list(_PARTS)
    for folders, is_own in _installations(library, version, roots):
        folders = [folder for folder in folders if os.access(folder, os.R_OK)]
        if not any(_has(folders, part) for part in lacking):
            continue
        release = _release(folders)
        # Only the runtime's headers tell their release. Without them, trust NVRTC's neighbours.
        if release == version or (release is None and is_own):
            include_dirs += [folder for folder in folders if folder not in include_dirs]
            lacking = [part for part in lacking if not _has(folders, part)]
        elif release:
            skipped[folders[0]] = f"{release[0]}.{release[1]}"
        if not lacking:
            break
    missing = {_package(part, version[0]): part.brings for part in lacking}
    return Toolkit(tuple(include_dirs), missing, skipped)


def _installations(
    library: str, version: tuple[int, int], roots: tuple[str, ...]
) -> Iterator[tuple[list[str], bool]]:
    """Yield the include folders of each installation, and whether NVRTC is a part of it."""
    prefix = os.path.dirname(os.path.dirname(os.path.realpath(library)))
    wheels = os.path.dirname(prefix)
    if os.path.basename(wheels) == "nvidia":
        yield _wheel_folders(wheels, version[0]), True
    else:
        # Debian has /usr/lib/x86_64-linux-gnu beside /usr/include.
        yield _toolkit_folders(wheels if os.path.basename(prefix) == "lib" else prefix), True
    for entry in sys.path:
        yield _wheel_folders(os.path.abspath(os.path.join(entry, "nvidia")), version[0]), False
    for root in (*roots, *(root.format(*version) for root in _SYSTEM_ROOTS)):
        yield _toolkit_folders(root), False
        for platform in ("x86_64-linux", "sbsa-linux"):
            yield _toolkit_folders(os.path.join(root, "targets", platform)), False


def _wheel_folders(nvidia: str, major: int) -> list[str]:
    if major >= 13:
        return _toolkit_folders(os.path.join(nvidia, f"cu{major}"))
    return [os.path.join(nvidia, name, "include") for name in _FOLDERS_12]


def _toolkit_folders(root: str) -> list[str]:
    include = os.path.abspath(os.path.join(root, "include"))
    return [include, os.path.join(include, "cccl")]


def _has(folders: list[str] | tuple[str, ...], part: _Part) -> bool:
    return any(os.access(os.path.join(folder, part.witness), os.R_OK) for folder in folders)


def _release(folders: list[str]) -> tuple[int, int] | None:
    for folder in folders:
        path = os.path.join(folder, "cuda_runtime_api.h")
        if os.access(path, os.R_OK):
            with open(path, "rb") as file:
                if match := re.search(rb"define\s+CUDART_VERSION\s+([0-9]+)", file.read(65536)):
                    return int(match[1]) // 1000, int(match[1]) % 1000 // 10
    return None


def _extra(part: _Part, major: int) -> str:
    return part.extra_13 if major >= 13 else part.extra_12


def _package(part: _Part, major: int) -> str:
    extra = _extra(part, major)
    return f"nvidia-{_WHEELS.get(extra, f'cuda-{extra}')}{'' if major >= 13 else f'-cu{major}'}"
