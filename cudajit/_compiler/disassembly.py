"""Show a cubin's instructions, through nvdisasm."""

from __future__ import annotations

import os
import tempfile

from cudajit._compiler import tools
from cudajit._types import images
from cudajit_bindings import Error


def disassemble(cubin: bytes, symbol: str | None) -> str:
    command = [tools.find("nvdisasm"), "--print-code", "--print-line-info"]
    if symbol:
        command.append(f"--cuda-function-index={images.symbol_index(cubin, symbol)}")
    with tempfile.TemporaryDirectory(prefix="cudajit-") as scratch:
        with open(path := os.path.join(scratch, "program.cubin"), "wb") as file:
            file.write(cubin)
        result = tools.run([*command, path], scratch)
    if result.returncode:
        raise Error(
            f"{command[0]} cannot read this cubin, and may be older than its compiler:\n"
            f"{result.stderr.strip()}"
        )
    return result.stdout
