"""The files and the commands of docs/tutorial.md."""

import re

from tests.docs.samples import TUTORIAL

_BLOCK = re.compile(r"(?:`([^`\n]+)`:\n\n)?^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def steps():
    """Each is a path and text to add to it, or None and a command with some of its output."""
    for path, language, text in _BLOCK.findall(TUTORIAL.read_text("utf-8")):
        assert bool(path) != (language == "console"), text
        yield path or None, text


def add_to(path, text):
    path.parent.mkdir(exist_ok=True)
    with path.open("a", encoding="utf-8") as file:
        file.write(text)
