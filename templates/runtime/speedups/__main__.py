"""Builds the C accelerator for this Python, unless that is done."""

import argparse
import os
import sys

from . import FOLDER
from .build import BuildError, build


def main() -> int:
    parser = argparse.ArgumentParser(prog=f"python -m {__package__}", description=__doc__)
    parser.add_argument("folders", nargs="*", help="other packages' C, to build as well")
    parser.add_argument("--strict", action="store_true", help="fail if it cannot, or on a warning")
    parser.add_argument("--force", action="store_true", help="build even if that is done")
    options = parser.parse_args()
    try:
        for folder in FOLDER, *map(os.path.abspath, options.folders):
            print(build(folder, strict=options.strict, force=options.force))
    except BuildError as error:
        level = "error" if options.strict else "note"
        print(f"{level}: the optional C accelerator was not built: {error}", file=sys.stderr)
        return int(options.strict)
    return 0


if __name__ == "__main__":
    sys.exit(main())
