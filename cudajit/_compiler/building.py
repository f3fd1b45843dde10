"""Answer a request: from the cache, or else from the compiler."""

from __future__ import annotations

from cudajit._compiler import messages
from cudajit._compiler.cache import entries
from cudajit._compiler.cache.includes import Includes
from cudajit._compiler.contents import Contents
from cudajit._compiler.program import Program, program_of
from cudajit._compiler.request import Request
from cudajit_bindings import CompileError


def cached(request: Request) -> Program | None:
    """Return the program, if the cache has it."""
    if (entry := entries.entry_path(request)) is None:
        return None
    if contents := entries.load(entry):
        return program_of(contents)
    if contents := entries.load_from_first_release(request):
        return program_of(contents, compile_again=lambda: built(request, cache=True))
    return None


def built(request: Request, *, cache: bool) -> Contents:
    """Compile, and with `cache` store the result."""
    entry = entries.entry_path(request) if cache else None
    contents, includes = _compile(request, watch_files=entry is not None)
    if not contents.image:
        given = " ".join(map(str, request.options))
        raise CompileError(
            f"{request.compiler.title} made no {request.target} for {request.arch} "
            f"with the options [{given}]",
            log=contents.log,
        )
    has_tiles = "__tile_global__" in request.source and "--enable-tile" in map(str, request.options)
    if has_tiles or messages.TILES_IGNORED in contents.log:
        contents = contents._replace(log=f"{contents.log}remark: {messages.TILE_KERNELS}\n")
    if entry and includes and (snapshot := includes.snapshot()):
        entries.store(entry, snapshot, contents)
    return contents


def _compile(request: Request, watch_files: bool) -> tuple[Contents, Includes | None]:
    """Try again for as long as the compiler can supply something that the source lacks."""
    from cudajit._compiler.signatures import discovery  # slow to import

    compiler = request.compiler
    request = compiler.completed(request)
    while True:
        includes = Includes(request) if watch_files else None
        try:
            return discovery.build(request, includes), includes
        except CompileError as error:
            amended = compiler.amended(request, error.log)
            if amended is None:
                raise compiler.explained(error, request) from None
            request = amended
