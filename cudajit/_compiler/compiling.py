"""`cudajit.compile`: check the arguments, then ask the cache or the compiler."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping

from cudajit._compiler import errors, targets
from cudajit._compiler import headers as device_headers
from cudajit._compiler.cache import entries as disk_cache
from cudajit._compiler.cache.includes import Includes
from cudajit._compiler.contents import Contents
from cudajit._compiler.options import Option, allow_caching, checked, parse, values
from cudajit._compiler.program import Program, program_of
from cudajit._compiler.request import Request
from cudajit._compiler.signatures import discovery
from cudajit._compiler.source import Source, path_of, read, text_of
from cudajit._compiler.targets import Arch, Target
from cudajit_bindings import CompileError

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
) -> Program:
    """Compile CUDA C++ with NVRTC.

    :param source: The code, or the path of a file that holds it.
    :param options: Any of NVRTC's options, such as ``["-DTILE=32", "--use_fast_math"]``.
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
    :raises CompileError: If the code does not compile.
    :raises OptionError: For a bad option, architecture or target.
    """
    path = path_of(source)
    name = checked(os.fspath(name or path or "kernel.cu"), "name")
    text = text_of(source if path is None else read(path), path or "the source")

    folders = [_folder(folder) for folder in _as_list(include_dirs)]
    if path is not None and os.path.dirname(path) != os.path.dirname(name):
        folders.insert(0, _folder(os.path.dirname(path)))  # NVRTC looks beside `name` only
    parsed = [*(Option("--include-path", folder) for folder in folders), *parse(options)]
    arch, target = targets.choose(arch, target, parsed)
    if (flag := targets.TARGET_OPTIONS.get(target)) and not values(parsed, flag):
        parsed.append(Option(flag))

    request = Request(
        name=name,
        source=text,
        headers=_header_texts(headers or {}),
        options=tuple(option for option in parsed if option.name != targets.ARCH_OPTION),
        toolkit_dirs=device_headers.find().include_dirs,
        kernels=tuple(checked(kernel, "a name in kernels=") for kernel in _as_list(kernels)),
        arch=arch,
        target=target,
    )
    entry = disk_cache.entry_path(request) if cache and allow_caching(request.options) else None
    if entry is None:
        return program_of(_build(request, None))
    contents = disk_cache.load(entry)
    if contents is None:
        includes = Includes(request)
        contents = _build(request, includes)
        if snapshot := includes.snapshot():
            disk_cache.store(entry, snapshot, contents)
    return program_of(contents)


def _build(request: Request, includes: Includes | None) -> Contents:
    try:
        contents = discovery.build(request, lambda: (includes or Includes(request)).own_texts())
    except CompileError as error:
        raise errors.explained(error, request) from None
    if not contents.image:
        given = " ".join(map(str, request.options))
        raise CompileError(
            f"NVRTC made no {request.target} for {request.arch} with the options [{given}]",
            log=contents.log,
        )
    return contents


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
