"""Name expressions, which nvcc lacks.

Host code that takes an address makes the instance, and adds nothing else to the image. To learn
the symbol, a second run has a kernel store that address, and we read it from the PTX.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from cudajit._compiler.request import NAMES_FILE
from cudajit._compiler.with_nvcc.inputs import line_directive

_ASKER = r"(?s)\.entry __cudajit_name_([0-9]+)\b(.*?)\n\}"
_OPERAND = r",\s*(?!__local_depot)([A-Za-z_][\w$]*);"
_START = f"\n\n{line_directive(NAMES_FILE)}"


def instantiation(expressions: Sequence[str]) -> str:
    """Return code to append to a source, so that its image has what the expressions name."""
    return _START * bool(expressions) + "".join(
        f"void __cudajit_listed_{index}(const void** __p) "
        f"{{ *__p = (const void*)({expression}); }}\n"
        for index, expression in enumerate(expressions)
    )


def questions(expressions: Sequence[str]) -> str:
    """Return code to append to a source, one line for each expression."""
    return _START + "".join(
        f'extern "C" __global__ void __cudajit_name_{index}(const void** __p) '
        f"{{ *__p = (const void*)({expression}); }}\n"
        for index, expression in enumerate(expressions)
    )


def answers(ptx: bytes, expressions: Sequence[str]) -> dict[str, str]:
    """Return each expression's symbol. One that names no kernel or variable is left out."""
    found = {}
    for index, body in re.findall(_ASKER, ptx.decode(errors="replace")):
        if symbol := re.search(_OPERAND, body):
            found[expressions[int(index)]] = symbol[1]
    return found


def refused(log: str, expressions: Sequence[str]) -> set[str]:
    """Return the expressions on whose lines the log has an error."""
    places = re.findall(rf'{NAMES_FILE}\(([0-9]+)\): error|line ([0-9]+) of "?{NAMES_FILE}', log)
    numbers = {int("".join(place)) for place in places}
    return {each for number, each in enumerate(expressions, 1) if number in numbers}
