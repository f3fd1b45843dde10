"""Has cffi read a library's declarations now, so that importing the bindings parses no C."""

from __future__ import annotations

import io
import re

import cffi
from cffi import recompiler

from generator.binding import PACKAGE
from generator.binding.cdef import PACKED_END, PACKED_START
from generator.errors import GeneratorError

_PACKING = re.compile(f"{re.escape(PACKED_START)}|{re.escape(PACKED_END)}")


def compile_declarations(library: str, text: str) -> str:
    """A Python module that holds them in cffi's own form."""
    ffi, source = cffi.FFI(), io.StringIO()
    try:
        # cffi ignores the pragma, so every second piece goes in as packed.
        for index, piece in enumerate(_PACKING.split(text)):
            ffi.cdef(piece, packed=bool(index % 2))
        recompiler.make_py_source(ffi, f"{PACKAGE}.{library}._cffi", source)
    except (cffi.CDefError, cffi.FFIError, cffi.VerificationError) as error:
        cause = " ".join(str(error).split())
        raise GeneratorError(f"cffi refuses the declarations of {library}: {cause}") from None
    return source.getvalue().replace("\nffi = ", "\nfrom typing import Any\n\nffi: Any = ", 1)
