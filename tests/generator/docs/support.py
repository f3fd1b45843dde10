"""Documents a small header, and reads a docstring back as docutils sees it."""

import functools
import textwrap

from docutils import frontend, nodes, utils
from docutils.parsers.rst import Parser
from docutils.transforms import misc, references

from generator.docs import Documentation, PythonCall
from generator.docs.attach import members, top_level
from generator.parse import parse

# The passes after parsing that can warn. The others would rearrange the tree.
_CHECKS = [
    references.Substitutions,
    references.AnonymousHyperlinks,
    references.Footnotes,
    references.DanglingReferences,
    misc.Transitions,
]


@functools.cache
def _settings():
    settings = frontend.get_default_settings(Parser)
    settings.report_level = settings.halt_level = 5
    settings.file_insertion_enabled = settings.raw_enabled = False
    return settings


def parse_rst(docstring):
    """The document tree. Any warning fails the test."""
    document = utils.new_document("docstring", _settings())
    Parser().parse(docstring, document)
    document.transformer.add_transforms(_CHECKS)
    document.transformer.apply_transforms()
    messages = [*document.parse_messages, *document.transform_messages]
    warnings = [message.astext() for message in messages if message["level"] > 1]
    assert not warnings, docstring
    for remark in list(document.findall(nodes.system_message)):
        remark.parent.remove(remark)
    return document


def shown(docstring):
    """The text that a reader of the rendered docstring sees, on one line."""
    return " ".join(parse_rst(docstring).astext().split())


def texts_of(docstring, node_type):
    return [node.astext() for node in parse_rst(docstring).findall(node_type)]


class Sample:
    """``sample["name"]`` and ``sample["Type.member"]`` are docstrings."""

    def __init__(self, text):
        text = textwrap.dedent(text).removeprefix("\n")
        self.header = parse("sample.h", text)
        self.docs = Documentation(text, self.header, "sample")
        self.declarations = {}
        for declaration in top_level(self.header):
            self.declarations[declaration.name] = declaration
            for member in members(declaration):
                self.declarations[f"{declaration.name}.{member.name}"] = member

    def __getitem__(self, name):
        return self.docs.docstring(self.declarations[name])

    def function(self, name, *, pages=(), **call):
        function = self.declarations[name]
        call.setdefault("parameters", tuple((p.name, p.name) for p in function.parameters))
        return self.docs.function_docstring(function, PythonCall(**call), pages=pages)


def as_comment(text):
    return "/**\n" + "".join(f" * {line}\n" for line in text.split("\n")) + " */\n"


_NAMES = "typedef struct { int width; } Shape; typedef enum { SHAPE_ROUND } Kind;\n#define IT 1\n"


@functools.cache
def _parsed(lines):
    return parse("sample.h", _NAMES.replace("#", "\n" * lines + "#"))


def docstring_of(text):
    """The docstring for a comment of this text, in a header that declares Shape and Kind."""
    comment = as_comment(text)
    header = _parsed(comment.count("\n"))
    docs = Documentation(_NAMES.replace("#", comment + "#"), header, "sample")
    return docs.docstring(header.constants[0])
