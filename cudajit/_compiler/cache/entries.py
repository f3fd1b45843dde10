"""Keep compiled programs on disk. Whatever goes wrong here costs only time."""

from __future__ import annotations

import contextlib
import json
import os
import re
import threading
import zlib

from cudajit._compiler import source
from cudajit._compiler.cache.digests import sha256
from cudajit._compiler.cache.includes import Snapshot
from cudajit._compiler.contents import Contents, decode, encode
from cudajit._compiler.options import values
from cudajit._compiler.request import Request
from cudajit._types.signature import CType

_MAGIC = b"cudajit cache 1\n"
# Raise this with any change that makes a request give another result, or read other files.
_KEY_VERSION = 3
_FIRST_KEY_VERSION = 2
_DEFAULT_LIMIT = "1G"
_UNITS = {"": 1, "K": 2**10, "M": 2**20, "G": 2**30}
_OUR_FILES = re.compile(r"[0-9a-f]{64}(\.[0-9]+-[0-9]+\.tmp)?")

# The tally has one byte for each block in use, so that no write needs to list the folder.
_TALLY = "tally"
_BLOCK = 4096


def folder() -> str | None:
    """Return where entries are kept, or None if the cache is off or the user has no home."""
    if not _limit():
        return None
    root = os.path.expanduser(os.environ.get("CUDAJIT_CACHE_DIR", ""))
    if not root:
        base = os.environ.get("XDG_CACHE_HOME", "")
        base = base if os.path.isabs(base) else os.path.expanduser("~/.cache")
        if not os.path.isabs(base):
            return None
        root = os.path.join(base, "cudajit")
    return os.path.abspath(os.path.join(root, "programs"))


def why_unused(place: str) -> str | None:
    """Return the reason, if the cache's folder is there and is ignored."""
    if os.access(place, os.F_OK) and not _is_private(place):
        return "it is not used, since another user owns it or may write to it"
    return None


def entry_path(request: Request) -> str | None:
    """Return the file that holds, or would hold, the result of a request. None: do not cache."""
    return _path(request, _KEY_VERSION)


def load_from_first_release(request: Request) -> Contents | None:
    """Return what the first release stored for a request, unless a compile would now tell more.

    It kept no PTX, which a program can get later. Nor did it know the fields of structs.
    """
    contents = load(path) if (path := _path(request, _FIRST_KEY_VERSION)) else None
    if contents is None or not all(entry.signature for entry in contents.kernels):
        return None
    signatures = filter(None, (entry.signature for entry in contents.kernels))
    types = [each.type for signature in signatures for each in signature.parameters]
    return contents if all(map(_is_fully_known, types)) else None


def _is_fully_known(ctype: CType) -> bool:
    if ctype.element:
        return _is_fully_known(ctype.element)
    return ctype.kind != "struct" and ctype.spelling != "long double"


def _path(request: Request, key_version: int) -> str | None:
    place = folder()
    if place is None:
        return None
    # Debug information names files by their full paths.
    debug = any(
        values(request.options, name) for name in ("--device-debug", "--generate-line-info")
    )
    try:
        if (compiler := request.compiler.identity(request)) is None:
            return None
        facts = json.dumps([key_version, _key_of(request), compiler, debug and os.getcwd()])
    except OSError:
        return None
    return os.path.join(place, sha256(facts.encode()).hex())


def _key_of(request: Request) -> list[object]:
    """Stored entries are named after these, in this order."""
    return [
        request.name,
        request.source,
        request.headers,
        request.options,
        request.toolkit_dirs,
        request.kernels,
        request.arch,
        request.target,
    ]


def load(path: str) -> Contents | None:
    """Return what an entry holds, if it is there, ours, whole and still true."""
    if not os.access(path, os.R_OK):
        return None
    try:
        if not (_is_private(os.path.dirname(path)) and _is_private(path)):
            return None
        data = source.read(path)
        body = data[len(_MAGIC) + len(sha256()) :]
        if data != _sealed(path, body):
            return None
        snapshot, _, program = zlib.decompress(body).partition(b"\n")
        if not Snapshot(**json.loads(snapshot)).holds():
            return None
        contents = decode(program)
    except (OSError, ValueError, TypeError, zlib.error):
        return None
    with contextlib.suppress(OSError):  # a cache may be read-only
        os.utime(path)  # the entries that were used last are kept longest
    return contents


def store(path: str, snapshot: Snapshot, contents: Contents) -> None:
    """Write an entry whole or not at all, and keep the cache within its limit."""
    place = os.path.dirname(path)
    body = json.dumps(snapshot._asdict()).encode() + b"\n" + encode(contents)
    data = _sealed(path, zlib.compress(body, 1))
    if _blocks(len(data)) * _BLOCK > _limit():
        return
    temporary = f"{path}.{os.getpid()}-{threading.get_ident()}.tmp"
    with contextlib.suppress(OSError):
        if not os.access(place, os.F_OK):
            os.makedirs(place, 0o700, exist_ok=True)
        if not _is_private(place):
            return
        try:
            with open(temporary, "xb", opener=_open_private) as file:
                file.write(data)
            os.replace(temporary, path)
        except OSError:
            os.unlink(temporary)
            raise
        _count(place, _blocks(len(data)))


def _count(place: str, blocks: int) -> None:
    with open(os.path.join(place, _TALLY), "ab", buffering=0, opener=_open_private) as tally:
        tally.write(bytes(blocks))
        # A tally that starts with this entry may have been lost: count anew.
        if tally.tell() == blocks or tally.tell() * _BLOCK > _limit():
            tally.truncate(0)
            tally.write(bytes(_trim(place)))


def _trim(place: str) -> int:
    """Remove the least recently used entries if there are too many, and return the blocks left."""
    entries = []
    for name in filter(_OUR_FILES.fullmatch, os.listdir(place)):
        with contextlib.suppress(FileNotFoundError):  # another process may be trimming too
            status = os.stat(path := os.path.join(place, name))
            entries.append((status.st_mtime_ns, _blocks(status.st_size), path))
    used, limit = sum(blocks for _, blocks, _ in entries), _limit() // _BLOCK
    if used > limit:
        for _, blocks, path in sorted(entries):
            if used <= 0.8 * limit:  # leave room, so that trimming is rare
                break
            with contextlib.suppress(FileNotFoundError):
                os.unlink(path)
            used -= blocks
    return used


def _limit() -> int:
    text = os.environ.get("CUDAJIT_CACHE_SIZE") or _DEFAULT_LIMIT
    match = re.fullmatch(r"([0-9]+(?:\.[0-9]+)?) *([KMG]?)I?B?", text.strip().upper())
    if not match:
        raise ValueError(f"CUDAJIT_CACHE_SIZE is {text!r}: give a size such as 500M, or 0 for none")
    return int(float(match[1]) * _UNITS[match[2]])


def _blocks(size: int) -> int:
    return -(-size // _BLOCK)


def _sealed(path: str, body: bytes) -> bytes:
    """The checksum covers the key, so that an entry is good under its own name only."""
    return _MAGIC + sha256(os.path.basename(path).encode() + body) + body


def _is_private(path: str) -> bool:
    """Whoever else could write here could choose the code that our user's GPU runs."""
    if not hasattr(os, "geteuid"):  # on Windows, the mode tells nothing
        return True
    status = os.stat(path)
    return status.st_uid == os.geteuid() and not status.st_mode & 0o022


def _open_private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
