"""The docstrings that are generated from NVIDIA's headers, held against those headers."""

import ast
import functools
import inspect
import itertools
import re
from collections import Counter, defaultdict
from dataclasses import dataclass

import pytest
from docutils import nodes

from tests.generator.docs import oracle
from tests.generator.docs.support import parse_rst
from tests.support.headers import real_output

pytestmark = pytest.mark.release


@dataclass(frozen=True)
class Docstring:
    name: str
    """Such as ``cuInit``, ``CUresult.CUDA_SUCCESS`` or, for a module, ``mem.py``."""
    definition: ast.AST
    text: str
    document: nodes.document

    @functools.cached_property
    def words(self):
        return oracle.words(self.document.astext())


@dataclass(frozen=True)
class Library:
    comments: list[oracle.Comment]
    docstrings: dict[str, Docstring]
    functions: dict[str, Docstring]
    pages: list[str]
    """The titles of the pages that a function's docstring shows."""

    @property
    def options_page(self):
        return next(each for each in self.comments if re.search(r"defgroup\s+options", each.text))


def docstrings_in(node, name, prefix=""):
    """Those of attributes too, which editors show."""
    if text := ast.get_docstring(node):
        yield name, node, text
    for child, following in itertools.zip_longest(node.body, node.body[1:]):
        if isinstance(child, ast.ClassDef | ast.FunctionDef):
            yield from docstrings_in(child, prefix + child.name, f"{child.name}.")
        elif isinstance(child, ast.Assign | ast.AnnAssign) and isinstance(following, ast.Expr):
            target = child.targets[0] if isinstance(child, ast.Assign) else child.target
            if isinstance(following.value, ast.Constant):
                yield prefix + ast.unparse(target), child, inspect.cleandoc(following.value.value)


@pytest.fixture(scope="module")
def output():
    return real_output()


@pytest.fixture(scope="module")
def libraries(output):
    """Any warning of docutils fails here."""
    parse, libraries = functools.cache(parse_rst), {}
    for name, bound in output.libraries.items():
        docstrings = {
            owner: Docstring(owner, definition, text, parse(text))
            for path, source in output.files.items()
            if re.fullmatch(rf"cudajit_bindings/{name}/(__init__|[a-z]\w*)\.pyi?", path)
            and f"{path}i" not in output.files  # where there is a stub, it has the docstrings
            for owner, definition, text in docstrings_in(ast.parse(source), path.split("/")[-1])
        }
        header = bound.unit.text
        shown = {page for wrapper in bound.wrappers for page in wrapper.plan.pages}
        pages = [page.title for page in bound.documentation.pages if page.id in shown]
        functions = {wrapper.name: docstrings[wrapper.name] for wrapper in bound.wrappers}
        libraries[name] = Library(list(oracle.comments(header)), docstrings, functions, pages)
    return libraries


def test_docutils_reads_a_docstring_for_every_function_and_class(output, libraries):
    assert {"driver", "nvrtc"} <= set(libraries)
    for name, bound in output.libraries.items():
        expected = {each.name for each in (*bound.wrappers, *bound.enums, *bound.structs)}
        assert expected <= set(libraries[name].docstrings)


def test_every_word_of_a_comment_is_in_its_subjects_docstring(libraries):
    """A comment that has no plain subject must be whole in some one docstring."""
    lost = []
    for name, library in libraries.items():
        by_word, by_subject = defaultdict(list), defaultdict(list)
        for docstring in library.docstrings.values():
            by_subject[docstring.name.rpartition(".")[2]].append(docstring)
            for word in docstring.words:
                by_word[word].append(docstring)
        plain = [comment for comment in library.comments if by_subject[comment.subject]]
        worded = [comment for comment in library.comments if any(comment.words_by_topic())]
        assert len(plain) >= len(worded) // 2
        for comment in library.comments:
            for words in filter(None, comment.words_by_topic()):
                holders = by_subject[comment.subject] or min(
                    map(by_word.__getitem__, words), key=len
                )
                if missing := min((words - each.words for each in holders), key=len, default=words):
                    lost.append((name, comment.line, dict(missing)))
    assert not lost


def sections(docstring):
    return {n[0].astext(): n for n in docstring.document if isinstance(n, nodes.section)}


def own_structure(docstring, pages):
    """Less what a docstring repeats or adds: its members' texts, a page, the C prototype."""
    counts = oracle.structure(docstring.document)
    for title, section in sections(docstring).items():
        if title == "C prototype":
            counts["code_blocks"] -= 1
        elif title in ("Members", "Attributes", *pages):
            counts.subtract(oracle.structure(section))
    return counts


def in_doxygen(libraries):
    """NCCL has only plain comments, which the oracle does not read."""
    return [library for library in libraries.values() if library.comments]


def test_a_function_has_the_items_code_blocks_and_cells_of_its_comment(libraries):
    for library in in_doxygen(libraries):
        expected = {name: Counter() for name in library.functions}
        for comment in library.comments:
            expected.get(comment.subject, Counter()).update(comment.structure())
        found = {n: own_structure(each, library.pages) for n, each in library.functions.items()}
        assert found == expected


def is_alias(docstring):
    node = docstring.definition
    return isinstance(node, ast.AnnAssign) and ast.unparse(node.annotation) == "TypeAlias"


def test_a_library_has_the_items_code_blocks_and_cells_of_its_header(libraries):
    for library in in_doxygen(libraries):
        # An inner struct, Outer_field, has the text of Outer.field.
        inner = {name.replace(".", "_") for name in library.docstrings if "." in name}
        # So has an alias with no comment of its own that of its target.
        described = {comment.subject for comment in library.comments}
        inner |= {n for n, d in library.docstrings.items() if is_alias(d) and n not in described}
        found = (
            own_structure(d, library.pages) for n, d in library.docstrings.items() if n not in inner
        )
        expected = (comment.structure() for comment in library.comments)
        assert sum(found, Counter()) == sum(expected, Counter())


def test_every_line_of_code_is_kept_as_code(libraries):
    for library in libraries.values():
        kept = {
            " ".join(line.split())
            for docstring in library.docstrings.values()
            for block in docstring.document.findall(nodes.literal_block)
            for line in block.astext().split("\n")
        }
        written = {line for comment in library.comments for line in comment.code_lines()}
        assert {line.replace(r"\/\*", "/*").replace(r"\*\/", "*/") for line in written} <= kept


def test_the_documented_parameters_are_those_of_the_signature(libraries):
    for library in libraries.values():
        for name, function in library.functions.items():
            entries = sections(function).get("Parameters", [[], []])[1]
            signature = [each.arg for each in function.definition.args.args]
            assert [entry[0].astext() for entry in entries] == signature, name


def names_offered(files, library):
    for path, text in files.items():
        if module := re.fullmatch(rf"(cudajit_bindings/{library}/[a-z]\w*)\.py", path):
            yield module[1].replace("/", ".")
            listed = re.search(r"^__all__\b.* = (\[[^]]*\])", text, re.MULTILINE)
            yield from ast.literal_eval(listed[1])


def test_every_link_names_something_that_exists(output, libraries):
    for name, library in libraries.items():
        offered = set(names_offered(output.files, name))
        links = {
            link.astext()
            for docstring in library.docstrings.values()
            for link in docstring.document.findall(nodes.title_reference)
        }
        assert links
        assert {
            link for link in links - offered if re.match(r"\w+", link)[0] not in offered
        } == set()


def outline(node, depth=0):
    """The depth and the first word of each list item."""
    for child in node.children:
        is_item = isinstance(child, nodes.list_item)
        if is_item:
            yield depth, re.search(r"[A-Za-z0-9]+", child.astext())[0]
        yield from outline(child, depth + is_item)


def test_nvrtcs_options_are_nested_as_in_the_header(libraries):
    nvrtc = libraries["nvrtc"]
    shown = list(outline(sections(nvrtc.functions["nvrtcCompileProgram"])[nvrtc.pages[0]]))
    assert shown == list(outline(nvrtc.docstrings["options.py"].document))
    assert shown == list(nvrtc.options_page.outline())


def test_every_listed_option_is_data(output, libraries):
    for name in (name for name, bound in output.libraries.items() if bound.library.options_page):
        page, options = libraries[name].options_page.text, output.libraries[name].options
        listed = set(re.findall(r"^ +- \\c (--?\w[-\w+]*)", page, re.MULTILINE))
        assert listed and listed == {option.name for option in options}
        assert all(option.description for option in options)


def test_help_shows_no_backslash_but_those_of_the_header(libraries):
    for library in libraries.values():
        for name, docstring in library.docstrings.items():
            document = docstring.document
            assert docstring.text.count("\\") == document.astext().count("\\"), name
            words = {node.astext() for node in document.findall(nodes.literal)}
            assert not words & {r"\ref", r"\name", r"\copydoc"}, name


def test_the_parameters_come_before_a_long_description(libraries):
    for library in libraries.values():
        for name, function in library.functions.items():
            assert function.text.find("\nParameters\n---") < 800, name


def test_each_dropped_parameter_says_what_is_passed_for_it(output):
    for bound in output.libraries.values():
        for wrapper in bound.wrappers:
            call = wrapper.call
            shown = {*call.outputs, *(name for _, name in call.parameters)}
            dropped = {each.name for each in wrapper.plan.function.parameters} - shown
            assert dropped <= set(call.notes), wrapper.name


def test_a_dropped_count_is_explained_where_it_matters(libraries):
    function = libraries["driver"].functions.get("cuTensorMapEncodeTiled")
    if function is None:
        pytest.skip("needs the headers of CUDA 12")
    parts = {title: " ".join(it.astext().split()) for title, it in sections(function).items()}
    assert list(parts)[:3] == ["Parameters", "Returns", "Description"]
    assert "Its length is passed as tensorRank." in parts["Parameters"]
    assert "tensorRank - 1, where tensorRank is the length of globalDim." in parts["Parameters"]
    assert parts["C prototype"].endswith("It is the length of globalDim.")


def test_a_pointer_field_names_its_items_and_its_count(libraries):
    text = " ".join(libraries["driver"].docstrings["CUlaunchConfig.attrs"].text.split())
    assert "Its items are `CUlaunchAttribute`. Assigning a sequence sets ``numAttrs``" in text
