"""Random nested lists, written as comments, come back from docutils as the same tree."""

import random
import textwrap

import pytest
from docutils import nodes

from tests.generator.docs.support import Sample, as_comment, docstring_of, parse_rst

WORDS = ["alpha", "beta", "2D", "x_", "*star", "a|b", "--flag", "<n>", "{y}", "é", "100%", "[1]_"]
BULLETS = ["-", "+", "*"]
ORDINALS = ["{}.", "{})", "({})"]
SEEDS = range(10)


def random_text(rng):
    return " ".join(["word", *rng.choices(WORDS, k=rng.randint(0, 14))])


def random_list(rng, depth):
    """(is numbered, items). An item is a list of paragraphs and inner lists."""
    items = []
    for _ in range(rng.randint(1, 3)):
        item = [random_text(rng)]
        if rng.random() < 0.2:
            item.append(random_text(rng))
        if depth and rng.random() < 0.5:
            item.append(random_list(rng, depth - 1))
            if rng.random() < 0.3:
                item.append(random_text(rng))
        items.append(item)
    return rng.random() < 0.4, items


def with_markers(rng, tree, indent):
    is_numbered, items = tree
    style = rng.choice(ORDINALS if is_numbered else BULLETS)
    for number, (first, *rest) in enumerate(items, 1):
        marker = " " * indent + style.format(number) + " "
        # NVIDIA's wrapped lines stand under the text or under the marker.
        hang = rng.choice([len(marker), indent])
        yield from wrapped(rng, first, marker, " " * hang)
        for block in rest:
            if isinstance(block, str):
                yield ""
                yield from wrapped(rng, block, " " * len(marker), " " * len(marker))
            else:
                yield from [""] * rng.randint(0, 1)
                yield from with_markers(rng, block, len(marker) + rng.randint(0, 3))
        yield from [""] * rng.randint(0, 1)


def wrapped(rng, text, first, rest):
    lines = textwrap.wrap(text, rng.randint(20, 70), break_on_hyphens=False)
    return [first + lines[0], *(rest + line for line in lines[1:])]


def as_html(rng, tree, indent):
    is_numbered, items = tree
    tag = "ol" if is_numbered else "ul"
    yield " " * indent + f"<{tag}>"
    for item in items:
        yield " " * rng.randint(0, 8) + "<li>"
        for block in item:
            if isinstance(block, str):
                yield from [*wrapped(rng, block, " " * rng.randint(0, 8), ""), ""]
            else:
                yield from as_html(rng, block, rng.randint(0, 8))
        yield from ["</li>"] * rng.randint(0, 1)
    yield f"</{tag}>"


def tree_of(node):
    if isinstance(node, nodes.paragraph):
        return " ".join(node.astext().split())
    items = [[tree_of(block) for block in item] for item in node]
    return isinstance(node, nodes.enumerated_list), items


def cases(seed, write):
    rng = random.Random(seed)
    for _ in range(12):
        tree = random_list(rng, depth=5)
        yield tree, "\n".join(write(rng, tree, rng.randint(0, 4)))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("write", [with_markers, as_html])
def test_a_list_in_the_body(write, seed):
    for tree, text in cases(seed, write):
        document = parse_rst(docstring_of(f"Before:\n{text}\n\nAfter."))
        assert [tree_of(node) for node in document] == ["Before:", tree, "After."], text


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("write", [with_markers, as_html])
def test_a_list_in_a_note(write, seed):
    for tree, text in cases(seed, write):
        note, after = parse_rst(docstring_of(f"\\note Before:\n{text}\n\nAfter."))
        assert [tree_of(node) for node in note] == ["Before:", tree], text
        assert tree_of(after) == "After."


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("write", [with_markers, as_html])
def test_a_list_in_a_parameter(write, seed):
    for tree, text in cases(seed, write):
        comment = as_comment(f"\\param a - Before:\n{text}\n\\param b - After.")
        document = parse_rst(Sample(comment + "void f(int a, int b);").function("f"))
        found = [[tree_of(node) for node in each] for each in document.findall(nodes.definition)]
        assert found == [["Before:", tree], ["After."]], text
