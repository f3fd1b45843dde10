"""What docs/migrating.md offers in cudajit exists, and takes the arguments that it shows."""

import ast
import functools
import inspect
import re

import pytest

import cudajit
from tests.docs.samples import ROOT

ROWS = re.findall(r"^\| .+ \| (.+) \|$", (ROOT / "docs/migrating.md").read_text(), re.MULTILINE)
SNIPPETS = sorted({snippet for cell in ROWS for snippet in re.findall(r"`(.+?)`", cell)})

# What the page's variables stand for.
MODULES = {name: getattr(cudajit, name) for name in ("nvjitlink", "nvml", "nvrtc")}
MODULES |= {"cudajit": cudajit, "cu": cudajit.driver}
CLASSES = {
    name: getattr(cudajit, name.title())
    for name in ("buffer", "device", "event", "kernel", "module", "program", "stream")
}
CLASSES["start"] = cudajit.Event
RESULTS = {cudajit.Device: cudajit.Device, cudajit.Program.load: cudajit.Module}
OTHERS = ("np", "Path", "print")


def resolve(node):
    """Return the module, class or function that an expression names, or None if it is not ours."""
    match node:
        case ast.Name(name):
            return None if name in OTHERS else (MODULES | CLASSES)[name]
        case ast.Attribute(owner, name):
            return (found := resolve(owner)) and getattr(found, name)
        case ast.Call(function):
            return RESULTS[resolve(function)]
    return None


def check(snippet):
    for node in ast.walk(ast.parse(snippet)):
        match node:
            case ast.ImportFrom(names=names):
                for alias in names:
                    getattr(cudajit, alias.name)
            case ast.Attribute():
                resolve(node)
            case ast.Call(ast.Attribute(owner) as attribute) if function := resolve(attribute):
                if inspect.isclass(resolve(owner)):
                    function = functools.partial(function, "self")
                keywords = {keyword.arg: None for keyword in node.keywords}
                inspect.signature(function).bind(*node.args, **keywords)


def test_the_tables_are_read():
    assert ROWS.count("cudajit") == 4 and len(SNIPPETS) > 60


@pytest.mark.parametrize("snippet", SNIPPETS)
def test_it_exists_and_takes_those_arguments(snippet):
    check(snippet)


@pytest.mark.parametrize(
    "snippet",
    [
        "from cudajit import drive",
        "stream.sync()",
        "streams.synchronize()",
        "program.load().get_global(name)",
        "cudajit.Event(timing_enabled=True)",
        "cu.cuDeviceGetName(256, device)",
        "start.elapsed_ms()",
    ],
)
def test_a_mistake_is_noticed(snippet):
    with pytest.raises((AttributeError, KeyError, TypeError)):
        check(snippet)
