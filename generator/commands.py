"""What each command of the command line does."""

from __future__ import annotations

import os
import shlex
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PurePosixPath

from generator import pipeline, prose
from generator.diff import Listings, compare, describe, release_of, summarize
from generator.errors import GeneratorError
from generator.library import Library, Origin
from generator.selection import select
from generator.toolkit import Headers, load_headers, releases, user_path
from generator.toolkit.pin import PIN_FILE, Pin, digest
from generator.write import LISTING, PACKAGE, STUBS, is_listing, write

GENERATED = Path(__file__).resolve().parents[1] / "generated"


def generate(
    cuda: str | None = None,
    headers: str | None = None,
    dest: str | None = None,
    *,
    quiet: bool = False,
    listing: bool = True,
    libraries: str | None = None,
) -> None:
    has_prose = prose.is_wanted()
    chosen = select(libraries)
    source = load_headers(cuda, headers, chosen)
    output = pipeline.generate(
        source.texts, pinned=source.pinned, libraries=chosen, local=source.local, prose=has_prose
    )
    folder = user_path(dest) if dest else GENERATED
    # Read first: outside a git checkout, writing replaces the only copy.
    committed = {} if quiet else committed_listings()
    dropped = [it.stem for it in (folder / STUBS).glob("*.pyi") if it.stem not in output.libraries]
    write(output.files, folder, listing=listing)
    if dropped:
        print(f"Removed what LIBRARIES did not name: {', '.join(sorted(dropped))}", file=sys.stderr)
    if quiet:
        sys.stderr.writelines(f"{line}\n" for line in output.report.failure_lines())
    else:
        print(*output.report.lines(), sep="\n")
        lack = "" if has_prose else ", without the headers' prose"
        print(f"Wrote {folder / PACKAGE} from {_origin(source)}{lack}.")
        if committed:
            details = _how_to_compare(source, folder)
            default = {n: text for n, text in output.files.items() if n.startswith(f"{LISTING}/")}
            print(*_what_changed(committed, listings_in(default), details), sep="\n")


def diff(old: str, new: str, libraries: str | None = None) -> None:
    if not old and not new:
        raise GeneratorError("name what to compare, as in: make diff FROM=12.9.1 TO=13.0.2")
    chosen = select(libraries)
    (old_origin, before), (new_origin, after) = (_listings_of(it, chosen) for it in (old, new))
    changes = compare(before, after)
    print(f"From {old_origin} to {new_origin}")
    print(*(describe(changes) if changes else ["No differences."]), sep="\n")


def pin(release: str, libraries: str | None = None) -> None:
    if not release:
        raise GeneratorError("name the release to pin, as in: make pin CUDA=13.5")
    release = releases.resolve(release)
    ours = [each for each in select(libraries) if each.origin is not Origin.USER]
    wheels = {k: v for each in ours for k, v in releases.exact_wheels(release, each).items()}
    texts = releases.fetch(release, ours, Pin(release, wheels, {}))
    Pin(release, wheels, {name: digest(text) for name, text in texts.items()}).save()
    print(f"Pinned CUDA {release} in {PIN_FILE}. Now run: make generate")


def listings_in(files: Mapping[str, str]) -> Listings:
    """The listings among `files`, which are given by their path below a DEST."""
    paths = {PurePosixPath(name): text for name, text in files.items()}
    return {path.stem: text for path, text in paths.items() if is_listing(path.name, text)}


def written_listings(dest: Path, further: Iterable[str] = ()) -> Listings:
    """Those of the default libraries, and of the ``further`` ones that are there."""
    others = (dest / PACKAGE / name / f"{name}.txt" for name in further)
    paths = filter(Path.is_file, [*(dest / LISTING).glob("*.txt"), *others])
    return listings_in({path.as_posix(): path.read_text("utf-8", "replace") for path in paths})


def committed_listings() -> Listings:
    """The listing of the last commit, or where git cannot say, the one in generated/."""

    def git(*arguments: str) -> str:
        command = ["git", "-C", str(GENERATED.parent), *arguments]
        return subprocess.run(command, capture_output=True, check=True).stdout.decode()

    try:
        names = git("ls-tree", "--name-only", "HEAD", f"{GENERATED.name}/{LISTING}/").splitlines()
        listings = listings_in({name: git("show", f"HEAD:./{name}") for name in names})
    except (OSError, UnicodeError, subprocess.CalledProcessError):
        listings = {}
    return listings or written_listings(GENERATED)


def _how_to_compare(source: Headers, folder: Path) -> str:
    if not source.pinned:
        return f"make diff TO={shlex.quote(source.release or str(folder.absolute()))}"
    # `make diff` starts from the pin, which has itself moved or been bound differently.
    committed = f"{GENERATED.name}/{LISTING}"
    if folder == GENERATED:
        return f"git diff {committed}"
    return shlex.join(["diff", committed, str(folder / LISTING)])


def _what_changed(committed: Listings, new: Listings, details: str) -> list[str]:
    against = f"the committed listing (CUDA {release_of(committed)})"
    changes = compare(committed, new)
    if not changes:
        return [f"No change against {against}."]
    return [f"Against {against}; `{details}` has the details:", *summarize(changes)]


def _listings_of(what: str, libraries: Sequence[Library]) -> tuple[str, Listings]:
    """A description and the listings of a release, a folder, or with neither the pin."""
    is_folder = "/" in what or (os.path.exists(what) and not releases.is_release(what))
    names = [each.name for each in libraries]
    if is_folder and (listings := written_listings(user_path(what), names)):
        return f"the bindings in {what}", listings
    source = (
        load_headers(None, what, libraries) if is_folder else load_headers(what, None, libraries)
    )
    output = pipeline.generate(source.texts, libraries=libraries, local=source.local)
    return _origin(source), listings_in(output.files)


def _origin(source: Headers) -> str:
    return f"CUDA {source.release}" if source.release else f"the headers in {source.folder}"
