"""Read nvcc's options, and sort them into those for nvcc and those for its preprocessor.

nvcc starts its helpers through a shell, which would expand a ``$`` in a macro or a folder's name.
So those go to the preprocessor in a file, and any other option that a shell would read is refused.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator

from cudajit._compiler import options
from cudajit._compiler.options import FOLDER_OPTIONS, Known, Option, OptionError

SHELL_CHARACTER = r"[$`;&|<>()'\"\\]"

# Beside NVRTC's options, those whose value may be the next word and is of interest to us.
_TABLE = options.KNOWN | {
    spelling: Known(name, takes_value=True)
    for name, spellings in {
        "--compiler-options": "--compiler-options -Xcompiler",
        "--linker-options": "--linker-options -Xlinker",
        "--cudafe-options": "-Xcudafe",
        "--compiler-bindir": "--compiler-bindir -ccbin",
        "--system-include": "--system-include -isystem",
        "--warning-as-error": "--Werror -Werror",
    }.items()
    for spelling in spellings.split()
}
_RENAMED = {
    "--warning-as-error": "--Werror",
    "--cudafe-options": "-Xcudafe",
    "--device-c": "--relocatable-device-code=true",
    "--device-w": "--relocatable-device-code=false",
}
_FOR_THE_PREPROCESSOR = {"--define-macro": "-D", "--undefine-macro": "-U"}
_PRE_INCLUDE = "--pre-include"
_REFUSALS = {
    r"--?(gencode|generate-code|code|gpu-code)(=|\s|$)": "give one arch=, such as arch='sm_90'",
    r"--?(o|output-file|odir|output-directory|x|c|compile|cubin|ptx|fatbin|cuda|E|preprocess|M+D?"
    r"|run|lib|link|dlink|dryrun|keep|keep-dir|save-temps|h|help|V|version)(=|\s|$)": (
        "cudajit chooses what nvcc reads and writes. For another kind of image, give target="
    ),
    f".*{SHELL_CHARACTER}": "nvcc would give it to a shell. Macros and folders may hold any text",
}


def parse(given: str | Iterable[str] | None) -> list[Option]:
    parsed = options.parse(given, _TABLE)
    for word in for_nvcc(parsed):
        for pattern, reason in _REFUSALS.items():
            if re.match(pattern, word):
                raise OptionError(f"cannot pass {word} to nvcc: {reason}")
    return parsed


def for_nvcc(parsed: Iterable[Option]) -> list[str]:
    return [
        str(Option(_RENAMED.get(name, name), value))
        for name, value in parsed
        if name not in (*_FOR_THE_PREPROCESSOR, *FOLDER_OPTIONS, _PRE_INCLUDE)
    ]


def for_the_preprocessor(parsed: Iterable[Option]) -> Iterator[str]:
    for name, value in parsed:
        if name in _FOR_THE_PREPROCESSOR:
            yield f"{_FOR_THE_PREPROCESSOR[name]}{value}"
        elif name in FOLDER_OPTIONS and value:
            # gcc gives a meaning to a first "=", "@", "$" or "-".
            path = value if value[0].isalnum() else os.path.join(".", value)
            yield from (FOLDER_OPTIONS[name], path)


def folders(parsed: Iterable[Option]) -> list[str]:
    return [value for name, value in parsed if name in FOLDER_OPTIONS and value]
