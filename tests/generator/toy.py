"""Generates bindings for a small library of our own, builds it with gcc, and imports them."""

import importlib
import importlib.util
import itertools
import sys
from dataclasses import dataclass, field
from pathlib import Path

from generator import pipeline
from generator.library import load_libraries
from tests.support.gcc import shared_library

PRELUDE = """\
#include <stddef.h>
#include <stdint.h>
typedef enum { TOY_SUCCESS = 0, TOY_ERROR_BUSY = 1, TOY_ERROR_OUT_OF_MEMORY = 2 } toyResult;
toyResult toyInit(void);
"""
TOML = """\
title = "Toy"
header = "toy.h"
extra = "toy"
order = 0
loader = { variable = "TOY_LIBRARY", install = "Build it." }
"""

_numbers = itertools.count()


@dataclass
class Toy:
    folder: Path
    header: str
    toml: str = ""
    pinned: bool = False
    others: dict[str, str] = field(default_factory=dict)
    """More headers and more libraries' files, by name."""
    status: str | None = "toyResult"

    def __post_init__(self):
        status = f'status = "{self.status}"\n' if self.status else ""
        files = {
            "toy.h": PRELUDE + self.header,
            "toy.toml": TOML + status + self.toml,
            **self.others,
        }
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)
        libraries = load_libraries(self.folder)
        self.output = pipeline.generate(files, libraries=libraries, pinned=self.pinned)
        self.report = "\n".join(self.output.report.lines())
        self.wrappers = {each.name: each for each in self.output.libraries["toy"].wrappers}

    def roles(self, function):
        return [role.kind for role in self.wrappers[function].plan.roles.values()]

    def load(self, source=""):
        """The library's package, which calls the functions that `source` defines."""
        for name, text in self.output.files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text, encoding="utf-8")
        name, root = f"toy_bindings_{next(_numbers)}", self.folder / "cudajit_bindings"
        spec = importlib.util.spec_from_file_location(name, root / "__init__.py")
        self.bindings = sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(self.bindings)
        package = importlib.import_module(f"{name}.toy")
        code, flags = PRELUDE + self.header + source, ("-w", f"-I{self.folder}")
        self.shared = shared_library(self.folder / "libtoy.so", code, *flags)
        package._library.use(self.shared)
        return package

    def load_other(self, name):
        """Another library's package, after `load`. It calls the same shared library."""
        package = importlib.import_module(f"{self.bindings.__name__}.{name}")
        package._library.use(self.shared)
        return package
