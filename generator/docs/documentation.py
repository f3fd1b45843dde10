"""The documentation of one header: what the renderer asks for, by declaration."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from generator.docs import rst
from generator.docs.attach import members, top_level
from generator.docs.comments import Source
from generator.docs.docstrings import PythonCall, definitions, describe, describe_function, section
from generator.docs.inline import read_paragraphs
from generator.docs.links import Links
from generator.docs.options import Option, read_options, set_synopses_apart
from generator.docs.outline import Outline, Topic
from generator.docs.tree import Block, Heading
from generator.model import Alias, CType, Declaration, Enum, Field, Function, Header, Named, Record
from generator.names import python_name

_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_PACKAGE_ATTRIBUTES = ("ffi", "lib", "is_available")
"""Importing a submodule of such a name would replace the attribute."""


@dataclass(frozen=True)
class Group:
    """A group of declarations, or a page that stands alone."""

    id: str
    title: str
    docstring: str
    """Its first line is the title."""
    module: str
    """The name of its submodule."""


class Documentation:
    """Docstrings for ``header``, which was parsed from ``text`` and is bound as ``package``.

    A group's module is named after its id, less the ``prefix``.
    """

    def __init__(self, text: str, header: Header, package: str, prefix: str = "CUDA_") -> None:
        source = Source(text)
        self._outline = outline = Outline(source, header)
        self._by_name = {declaration.name: declaration for declaration in top_level(header)}
        self._aliases: dict[str, list[Alias]] = defaultdict(list)
        self._targets: dict[str, Declaration] = {}
        for alias in header.aliases:
            if target := self._resolve(alias.target):
                self._targets[alias.name] = target
                self._aliases[target.name].append(alias)
        enumerators = {member.name for enum in header.enums for member in enum.members}
        self._modules = _module_names(outline.topics, prefix)
        # A name for `void` has no counterpart in Python.
        names = enumerators.union(self._by_name) - {
            alias.name for alias in header.aliases if alias.target == Named("void")
        }
        names.update(each.name for each in header.renames)
        self._links = Links(names, dict(self._topic_links(package)))
        self._groups = {topic.id: self._group(topic) for topic in outline.topics.values()}
        filled = {topic.id for topic in map(outline.topic_of, top_level(header)) if topic}

        self.groups = tuple(group for group in self._groups.values() if group.id in filled)
        self.pages = tuple(group for group in self._groups.values() if group.id not in filled)
        self.overview = rst.write(_topic_blocks(outline.overview), self._links)
        """What the header says of itself, and its comments that belong to nothing else."""
        self.notice = source.notice()
        self.unknown_commands = tuple(outline.unknown_commands)

    def group_of(self, declaration: Declaration) -> Group | None:
        topic = self._outline.topic_of(declaration)
        return self._groups[topic.id] if topic else None

    def comment(self, declaration: Declaration) -> str:
        """The declaration's comments as they were written, without their stars."""
        return self._outline.text_on(declaration)

    def docstring(self, declaration: Declaration, remark: str = "") -> str:
        return self._write(describe(self._remarked(declaration, remark)), declaration)

    def class_docstring(
        self,
        declaration: Enum | Record,
        remark: str = "",
        on_members: Mapping[str, str] | None = None,
    ) -> str:
        """With the members' texts, as ``help()`` cannot see the docstrings of attributes."""
        entries = [
            (python_name(member.name), describe(blocks))
            for member in self._named_members(declaration)
            if (blocks := self._remarked(member, (on_members or {}).get(member.name, "")))
        ]
        title = "Members" if isinstance(declaration, Enum) else "Attributes"
        blocks = describe(self._remarked(declaration, remark))
        blocks += section(title, definitions(entries))
        return self._write(blocks, declaration)

    def function_docstring(
        self, function: Function, call: PythonCall, *, pages: Iterable[str] = ()
    ) -> str:
        blocks = describe_function(self._blocks(function), function, call)
        for topic in filter(None, map(self._outline.topics.get, pages)):
            blocks += section(topic.title, describe(topic.blocks))
        renamed = {name: python for python, name in call.parameters if python == name + "_"}
        return rst.write(blocks, replace(self._links, subject=function.name, renamed=renamed))

    def options(self, page_id: str) -> tuple[Option, ...]:
        topic = self._outline.topics.get(page_id)
        return read_options(topic.blocks if topic else [], lambda b: rst.write(b, self._links))

    def _write(self, blocks: Sequence[Block], subject: Declaration) -> str:
        return rst.write(blocks, replace(self._links, subject=subject.name)) if blocks else ""

    def _group(self, topic: Topic) -> Group:
        set_synopses_apart(topic.blocks)
        title = rst.write_line(topic.title)
        docstring = f"{title}\n\n{rst.write(_topic_blocks(topic), self._links)}".rstrip()
        return Group(topic.id, topic.title, docstring, self._modules[topic.id])

    def _topic_links(self, package: str) -> Iterator[tuple[str, tuple[str, str]]]:
        for topic in self._outline.topics.values():
            module = f"{package}.{self._modules[topic.id]}"
            yield topic.id, (topic.title, module)
            yield from ((b.id, (b.title, module)) for b in topic.blocks if isinstance(b, Heading))

    def _resolve(self, ctype: CType) -> Declaration | None:
        """The declaration behind a type's name and any aliases."""
        if not isinstance(ctype, Named):
            return None
        declaration = self._by_name.get(ctype.name)
        return self._targets.get(ctype.name) if isinstance(declaration, Alias) else declaration

    def _inner_record(self, member: Declaration) -> Record | None:
        """The struct or union that is declared together with a field."""
        if isinstance(member, Field) and isinstance(member.type, Named):
            record = self._by_name.get(member.type.name)
            if isinstance(record, Record) and (
                not member.name or record.name.endswith(f"_{member.name}")
            ):
                return record
        return None

    def _named_members(self, declaration: Declaration) -> Iterator[Declaration]:
        for member in members(declaration):
            if member.name:
                yield member
            elif anonymous := self._inner_record(member):
                yield from self._named_members(anonymous)

    def _remarked(self, declaration: Declaration, remark: str) -> list[Block]:
        return [*self._blocks(declaration), *(read_paragraphs([remark]) if remark else ())]

    def _blocks(self, declaration: Declaration) -> list[Block]:
        """A declaration's comments, and those on what Python shows as the same thing."""
        related: list[Declaration | None] = [declaration, self._inner_record(declaration)]
        if isinstance(declaration, Enum | Record):
            related += self._aliases.get(declaration.name, [])
        if isinstance(declaration, Alias) and not self.comment(declaration):
            related.append(self._resolve(declaration.target))
        comments = [c for each in related if each for c in self._outline.comments_on(each)]
        if len(comments) > 1:
            comments = list({repr(comment): comment for comment in comments}.values())
        blocks = [block for comment in comments for block in comment]
        return blocks + definitions(list(self._anonymous_members(declaration)))

    def _anonymous_members(self, record: Declaration) -> Iterator[tuple[str, list[Block]]]:
        """What is said of each anonymous struct or union, under the names of its fields."""
        for member in members(record):
            inner = None if member.name else self._inner_record(member)
            if inner and (blocks := self._blocks(inner)):
                yield ", ".join(field.name for field in self._named_members(inner)), blocks


def plain_text(text: str) -> str:
    """A docstring that shows ``text`` as it is."""
    return rst.write_line(text)


def _topic_blocks(topic: Topic) -> list[Block]:
    remarks = [block for name, blocks in topic.leftovers if not name for block in describe(blocks)]
    unbound = [(name, describe(blocks)) for name, blocks in topic.leftovers if name]
    return [
        *describe(topic.blocks),
        *section("Other remarks in the header", remarks),
        *section("Only in C", definitions(unbound)),
    ]


def _module_names(topic_ids: Iterable[str], prefix: str) -> dict[str, str]:
    """Ids that differ only in case or prefix must not share a module."""
    names: dict[str, str] = {}
    taken = set(_PACKAGE_ATTRIBUTES)
    for number, topic_id in enumerate(topic_ids, 1):
        name = _WORD_START.sub("_", topic_id.removeprefix(prefix).lstrip("_"))
        name = re.sub(r"[^a-z0-9_]", "_", name.lower())
        name = python_name(name) if name[:1].isalpha() else f"group_{name}"
        while name in taken:
            name += f"_{number}"
        names[topic_id] = name
        taken.add(name)
    return names
