"""The Python samples of the README and the manual: those of each page as one script."""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# Line breaks and addresses may differ from those that a transcript shows.
TRANSCRIPT = """
import re as _re
def _plain(text):
    return _re.sub(r"0x[0-9a-f]+", "0x", " ".join(text.split()))
for _entry in {!r}.split(">>> ")[1:]:
    _line, _, _expected = _entry.partition("\\n")
    try:
        _shown = repr(eval(_line))
    except Exception as _error:
        _shown = f"{{type(_error).__name__}}: {{_error}}"
    assert _plain(_shown) == _plain(_expected), _shown
"""


def _script(text):
    blocks = re.findall(r"^```(python|pycon)\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)
    return "\n".join(code if kind == "python" else TRANSCRIPT.format(code) for kind, code in blocks)


TUTORIAL = ROOT / "docs/tutorial.md"
"""Its samples need the files and commands around them. tests/docs/test_tutorial.py runs all."""
RECIPES = ROOT / "docs/recipes.md"
"""A reader copies one recipe, so each runs alone, after the lines that the page starts with."""
PAGES = (ROOT / "README.md", *sorted(set(ROOT.glob("docs/*.md")) - {TUTORIAL, RECIPES}))


def _recipes():
    start, *sections = RECIPES.read_text("utf-8").split("\n## ")
    return {f"{RECIPES.name}: {text.splitlines()[0]}": _script(start + text) for text in sections}


SAMPLES = {page.name: script for page in PAGES if (script := _script(page.read_text("utf-8")))}
SAMPLES |= _recipes()


def run_sample(name, folder):
    """From a file, since a sample may start processes that import it."""
    (folder / "sample.py").write_text(SAMPLES[name], encoding="utf-8")
    command = [sys.executable, "sample.py"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
