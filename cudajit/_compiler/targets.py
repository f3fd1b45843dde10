"""Settle what to compile for, and to which kind of image."""

from __future__ import annotations

import re
from typing import Literal, get_args

from cudajit._compiler.options import Option, OptionError, values
from cudajit.device import Device
from cudajit_bindings import CudaError, LibraryNotFoundError, nvrtc

Target = Literal["cubin", "ptx", "ltoir", "optixir"]
Arch = str | int | tuple[int, int]

# The option that makes NVRTC give each of the less usual images, and no other.
TARGET_OPTIONS: dict[Target, str] = {"ltoir": "--dlink-time-opt", "optixir": "--optix-ir"}
ARCH_OPTION = "--gpu-architecture"

_ARCH = re.compile(r"(sm_|compute_|)([0-9]{1,2})\.?([0-9])([af]?)")
_FIRST_WITH_SUFFIX = {"": 0, "a": 90, "f": 100}


def choose(arch: Arch | None, target: Target | None, options: list[Option]) -> tuple[str, Target]:
    """Return the architecture, as NVRTC spells it, and the target. Refuse what contradicts."""
    target = _requested_target(target, options)
    supported = nvrtc.nvrtcGetSupportedArchs()
    given = [*values(options, ARCH_OPTION), *([] if arch is None else [arch])]
    spellings = {parse(each, supported) for each in given}
    if len({spelling[1] for spelling in spellings}) > 1:
        raise OptionError(f"more than one architecture is given: {', '.join(map(str, given))}")
    prefix, number = max(spellings) if spellings else _for_this_gpu(supported, target)
    if prefix == "compute_" and target == "cubin":
        raise OptionError(
            f"compute_{number} is a virtual architecture, which has no cubin: "
            f"ask for arch='sm_{number}' or for target='ptx'"
        )
    target = target or ("ptx" if prefix == "compute_" else "cubin")
    return f"{'compute_' if target == 'ptx' else prefix or 'sm_'}{number}", target


def parse(arch: Arch, supported: list[int] | None = None) -> tuple[str, str]:
    """Split an architecture into its prefix, which may be empty, and a number such as ``90a``."""
    text = ".".join(map(str, arch)) if isinstance(arch, tuple | list) else str(arch)
    if match := _ARCH.fullmatch(text.strip().lower()):
        number, suffix = int(match[2] + match[3]), match[4]
        if number >= _FIRST_WITH_SUFFIX[suffix] and (supported is None or number in supported):
            return match[1], f"{number}{suffix}"
    if supported is None:
        raise OptionError(f"{arch!r} is not an architecture such as 'sm_90'")
    raise OptionError(f"{arch!r} is not an architecture of {_listing(supported)}")


def current_capability() -> int:
    """Return the compute capability of the current context's GPU, or else of the first: 90."""
    try:
        major, minor = Device.current().compute_capability
    except (LibraryNotFoundError, CudaError) as error:
        error.add_note("To compile without a GPU, name the architecture: arch='sm_90'.")
        raise
    return 10 * major + minor


def release() -> str:
    """Return the loaded NVRTC's version, such as ``13.0``."""
    return ".".join(map(str, nvrtc.nvrtcVersion()))


def _requested_target(target: Target | None, options: list[Option]) -> Target | None:
    if target is not None and target not in get_args(Target):
        raise OptionError(f"target must be one of {', '.join(get_args(Target))}, not {target!r}")
    for implied, name in TARGET_OPTIONS.items():
        if values(options, name):
            if target not in (None, implied):
                raise OptionError(f"with {name}, NVRTC makes {implied} and no {target}")
            target = implied
    return target


def _for_this_gpu(supported: list[int], target: Target | None) -> tuple[str, str]:
    capability = current_capability()
    if capability in supported:
        return "sm_", str(capability)
    older = [number for number in supported if number < capability]
    if not older:
        raise OptionError(
            f"this GPU (sm_{capability}) is too old for {_listing(supported)}. "
            "Install an older NVRTC, such as cudajit[cu12]'s"
        )
    if target == "cubin":
        raise OptionError(
            f"NVRTC {release()} has no cubin for this GPU (sm_{capability}): "
            "upgrade NVRTC, or leave out target= to get PTX, which the driver compiles"
        )
    return "compute_", str(max(older))


def _listing(supported: list[int]) -> str:
    names = ", ".join(f"sm_{number}" for number in supported)
    return f"NVRTC {release()}, which has {names} (each also as compute_NN)"
