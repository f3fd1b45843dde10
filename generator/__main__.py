"""The command line: ``python -m generator --help``."""

from __future__ import annotations

import argparse
import gc
import io
import os
import signal
import sys
from collections.abc import Sequence

from generator.errors import GeneratorError


def main(argv: Sequence[str] | None = None) -> int:
    arguments = vars(_parser().parse_args(argv))
    try:
        # Imported here, so that Ctrl-C is quiet during the imports too.
        from generator import commands

        getattr(commands, arguments.pop("command"))(**arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        print("\nInterrupted.", file=sys.stderr)
        return 128 + signal.SIGINT
    except BrokenPipeError:
        # The reader was `head` or a pager. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (GeneratorError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m generator", description="Turns CUDA's headers into Python bindings."
    )
    commands = parser.add_subparsers(dest="command", required=True)

    generate = commands.add_parser(
        "generate",
        help="write the bindings and their listing",
        epilog="With CUDAJIT_DOCSTRINGS=0 in the environment, the headers' prose is left out.",
    )
    generate.add_argument("--cuda", metavar="RELEASE", help="such as 12.9.1 (default: the pin)")
    generate.add_argument("--headers", metavar="DIR", help="a toolkit's root or include folder")
    generate.add_argument("--dest", metavar="DIR", help="where to write (default: generated)")
    generate.add_argument("--quiet", action="store_true", help="print no report")
    generate.add_argument(
        "--no-listing", dest="listing", action="store_false", help="leave the api folder as it is"
    )

    diff = commands.add_parser("diff", help="say what changes, breaking changes first")
    for name, metavar in (("old", "FROM"), ("new", "TO")):
        diff.add_argument(
            name, metavar=metavar, help="a release, a folder of headers, or an earlier --dest"
        )

    pin = commands.add_parser("pin", help="make a release the default")
    pin.add_argument("release", metavar="RELEASE")
    for command in (generate, diff, pin):
        command.add_argument(
            "--libraries",
            metavar="'NAME FILE.toml ...'",
            help="further libraries: names such as cublas, all, or paths of TOML files",
        )
    return parser


if __name__ == "__main__":
    # Being terminated then cleans up as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Nearly all that the generator makes lives to the end, so collecting it is wasted time.
    gc.set_threshold(200_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    sys.exit(main())
