"""`cudajit.compile`: check the arguments, then ask the cache or the compiler."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Literal

from cudajit._compiler import building, targets
from cudajit._compiler.options import Option, OptionError, checked, values
from cudajit._compiler.program import Program, program_of
from cudajit._compiler.request import Compiler, Request
from cudajit._compiler.source import Source, path_of, read, text_of
from cudajit._compiler.targets import Arch, Target
from cudajit._compiler.with_nvrtc.compiler import Nvrtc

Folder = str | os.PathLike[str]


def compile(
    source: Source,
    *,
    options: str | Iterable[str] | None = None,
    headers: Mapping[str, Source] | None = None,
    include_dirs: Folder | Iterable[Folder] | None = None,
    kernels: str | Iterable[str] | None = None,
    arch: Arch | None = None,
    target: Target | None = None,
    name: str | None = None,
    cache: bool = True,
    compiler: Literal["nvrtc", "nvcc"] = "nvrtc",
) -> Program:
    """Compile CUDA C++.

    :param source: The code, or the path of a file that holds it.
    :param options: The compiler's options, such as ``["-DTILE=32", "--use_fast_math"]``.
    :param headers: The text of headers, by the names under which the code includes them.
    :param include_dirs: Folders to search for headers. NVIDIA's are found unasked.
    :param kernels: Instances of template kernels to make, such as ``["scale<float>"]``.
        Other kernels need not be listed.
    :param arch: The architecture, such as ``"sm_90"``. With it, no GPU or driver is needed.
        By default it is the current GPU's.
    :param target: ``"cubin"``, ``"ptx"``, ``"ltoir"`` or ``"optixir"``. By default it is what the
        architecture and the options imply, and otherwise a cubin.
    :param name: The source's file name in messages and in debug information.
    :param cache: Whether to use the disk cache.
    :param compiler: NVRTC is quicker, but takes device code only. nvcc also takes files with host
        code, Thrust or ``main``, and compiles their kernels.
    :raises CompileError: If the code does not compile.
    :raises OptionError: For a bad option, architecture or target.
    :raises ToolNotFoundError: If nvcc is asked for, and it or the host's compiler is missing.
    """
    request = request_of(
        source, options, headers, include_dirs, kernels, arch, target, name, compiler
    )
    program = building.cached(request) if cache else None
    return program or program_of(building.built(request, cache=cache))


def request_of(
    source: Source,
    options: str | Iterable[str] | None,
    headers: Mapping[str, Source] | None,
    include_dirs: Folder | Iterable[Folder] | None,
    kernels: str | Iterable[str] | None,
    arch: Arch | None,
    target: Target | None,
    name: str | None,
    compiler: str,
) -> Request:
    """Check the arguments of `compile`, and read the files that they name."""
    chosen = _compiler(compiler)
    path = path_of(source)
    name = checked(os.fspath(name or path or "kernel.cu"), "name")
    text = text_of(source if path is None else read(path), path or "the source")

    folders = [_folder(folder) for folder in _as_list(include_dirs)]
    if path is not None and os.path.dirname(path) != os.path.dirname(name):
        folders.insert(0, _folder(os.path.dirname(path)))  # compilers look beside `name` only
    parsed = [*(Option("--include-path", folder) for folder in folders), *chosen.parse(options)]
    arch, target = targets.choose(arch, target, parsed, chosen)
    if (flag := targets.TARGET_OPTIONS.get(target)) and not values(parsed, flag):
        parsed.append(Option(flag))

    return Request(
        name=name,
        source=text,
        headers=_header_texts(headers or {}),
        options=tuple(option for option in parsed if option.name != targets.ARCH_OPTION),
        toolkit_dirs=chosen.toolkit_dirs(),
        kernels=tuple(checked(kernel, "a name in kernels=") for kernel in _as_list(kernels)),
        arch=arch,
        target=target,
        compiler=chosen,
    )


def _compiler(name: str) -> Compiler:
    if name == Nvrtc.name:
        return Nvrtc()
    if name != "nvcc":
        raise OptionError(f"compiler must be 'nvrtc' or 'nvcc', not {name!r}")
    from cudajit._compiler.with_nvcc.compiler import Nvcc  # slow to import

    return Nvcc()


def _as_list(items: Folder | Iterable[Folder] | None) -> list[Folder]:
    return [items] if isinstance(items, str | bytes | os.PathLike) else list(items or ())


def _folder(folder: Folder) -> str:
    text = checked(os.fsdecode(folder), "an include folder") or "."
    # NVRTC strips an option's value, and would search another folder.
    return text if text == text.strip() else os.path.join(".", text, "")


def _header_texts(headers: Mapping[str, Source]) -> dict[str, str]:
    if not isinstance(headers, Mapping):
        raise TypeError("headers must map each name to its text: {'util.h': '...'}")
    return {checked(name, "a header's name"): text_of(text, name) for name, text in headers.items()}
