"""Settle what to compile for, and to which kind of image."""

from __future__ import annotations

import re
from typing import Literal, Protocol, get_args

from cudajit._compiler.options import Option, OptionError, values
from cudajit_bindings import CudaError, LibraryNotFoundError

Target = Literal["cubin", "ptx", "ltoir", "optixir"]
Arch = str | int | tuple[int, int]

# The option that makes a compiler give each of the less usual images, and no other.
TARGET_OPTIONS: dict[Target, str] = {"ltoir": "--dlink-time-opt", "optixir": "--optix-ir"}
ARCH_OPTION = "--gpu-architecture"

_ARCH = re.compile(r"(sm_|compute_|)([0-9]{1,2})\.?([0-9])([af]?)")
_FIRST_WITH_SUFFIX = {"": 0, "a": 90, "f": 100}


class _Compiler(Protocol):
    title: str

    def release(self) -> str: ...

    def architectures(self) -> list[int]: ...


def choose(
    arch: Arch | None, target: Target | None, options: list[Option], compiler: _Compiler
) -> tuple[str, Target]:
    """Return the architecture, as compilers spell it, and the target. Refuse what contradicts."""
    target = _requested_target(target, options, compiler.title)
    given = [*values(options, ARCH_OPTION), *([] if arch is None else [arch])]
    spellings = {parse(each, compiler) for each in given}
    if len({spelling[1] for spelling in spellings}) > 1:
        raise OptionError(f"more than one architecture is given: {', '.join(map(str, given))}")
    prefix, number = max(spellings) if spellings else _for_this_gpu(compiler, target)
    if prefix == "compute_" and target == "cubin":
        raise OptionError(
            f"compute_{number} is a virtual architecture, which has no cubin: "
            f"ask for arch='sm_{number}' or for target='ptx'"
        )
    target = target or ("ptx" if prefix == "compute_" else "cubin")
    return f"{'compute_' if target == 'ptx' else prefix or 'sm_'}{number}", target


def parse(arch: Arch, compiler: _Compiler | None = None) -> tuple[str, str]:
    """Split an architecture into its prefix, which may be empty, and a number such as ``90a``."""
    text = ".".join(map(str, arch)) if isinstance(arch, tuple | list) else str(arch)
    if match := _ARCH.fullmatch(text.strip().lower()):
        number, suffix = int(match[2] + match[3]), match[4]
        is_supported = compiler is None or number in compiler.architectures()
        if is_supported and number >= _FIRST_WITH_SUFFIX[suffix]:
            return match[1], f"{number}{suffix}"
    if compiler is None:
        raise OptionError(f"{arch!r} is not an architecture such as 'sm_90'")
    raise OptionError(f"{arch!r} is not an architecture of {_listing(compiler)}")


def capability_of(arch: Arch) -> int:
    """Return an architecture's number without its suffix: 90 for ``sm_90a``."""
    return int(parse(arch)[1].rstrip("af"))


def virtual(arch: str) -> str:
    """Return the architecture of the PTX that is behind a cubin for `arch`."""
    return arch.replace("sm_", "compute_")


def current_capability() -> int:
    """Return the compute capability of the current context's GPU, or else of the first: 90."""
    from cudajit.device import Device  # slow to import

    try:
        major, minor = Device.current().compute_capability
    except (LibraryNotFoundError, CudaError) as error:
        error.add_note("To compile without a GPU, name the architecture: arch='sm_90'.")
        raise
    return 10 * major + minor


def _requested_target(target: Target | None, options: list[Option], title: str) -> Target | None:
    if target is not None and target not in get_args(Target):
        raise OptionError(f"target must be one of {', '.join(get_args(Target))}, not {target!r}")
    for implied, name in TARGET_OPTIONS.items():
        if values(options, name):
            if target not in (None, implied):
                raise OptionError(f"with {name}, {title} makes {implied} and no {target}")
            target = implied
    return target


def _for_this_gpu(compiler: _Compiler, target: Target | None) -> tuple[str, str]:
    supported, capability, title = compiler.architectures(), current_capability(), compiler.title
    if capability in supported:
        return "sm_", str(capability)
    older = [number for number in supported if number < capability]
    if not older:
        raise OptionError(
            f"this GPU (sm_{capability}) is too old for {_listing(compiler)}. "
            f"Install an older {title}, such as CUDA 12's, whose NVRTC is in cudajit[cu12]"
        )
    if target == "cubin":
        raise OptionError(
            f"{title} {compiler.release()} has no cubin for this GPU (sm_{capability}): "
            f"upgrade {title}, or leave out target= to get PTX, which the driver compiles"
        )
    return "compute_", str(max(older))


def _listing(compiler: _Compiler) -> str:
    names = ", ".join(f"sm_{number}" for number in compiler.architectures())
    return f"{compiler.title} {compiler.release()}, which has {names} (each also as compute_NN)"
