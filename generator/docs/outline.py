"""Sorts a header's comments among its declarations, groups and pages."""

from __future__ import annotations

import bisect
import re
from collections import defaultdict
from dataclasses import dataclass, field

from generator.docs import commands, doxygen
from generator.docs.attach import Finder
from generator.docs.comments import Comment, Source
from generator.docs.tree import Block, Marker, Paragraph, Style
from generator.model import Declaration, Header

_Key = tuple[type[Declaration], str, int]


@dataclass
class Topic:
    """A group or a page."""

    id: str
    title: str
    blocks: list[Block] = field(default_factory=list)
    leftovers: list[tuple[str, list[Block]]] = field(default_factory=list)
    """Comments on what is not bound, each with the C name that it stands before, if any."""


class Outline:
    def __init__(self, source: Source, header: Header) -> None:
        self.topics: dict[str, Topic] = {}
        self.overview = Topic("", header.name)
        """What is said of the header as a whole, or outside every group."""
        self.unknown_commands: list[tuple[str, int]] = []
        self._finder = Finder(source, header)
        self._comments: dict[_Key, list[list[Block]]] = defaultdict(list)
        self._lines: dict[_Key, list[str]] = defaultdict(list)
        self._given: set[tuple[str, ...]] = set()
        self._named_groups: dict[_Key, str] = {}
        self._open_groups: list[str] = []
        self._group_changes: list[tuple[int, str]] = [(0, "")]
        self._just_defined: Topic | None = None
        self._leftovers: list[tuple[str, str, list[Block]]] = []

        comments = source.comments
        limits = [comment.start for comment in comments[1:]] + [len(source.code)]
        for previous, comment, limit in zip([None, *comments], comments, limits, strict=False):
            self._sort(comment, previous, limit)
        for comment in source.plain_comments:
            self._adopt(comment)
        for group, name, blocks in self._leftovers:
            self.topics.get(group, self.overview).leftovers.append((name, blocks))

    def comments_on(self, declaration: Declaration) -> list[list[Block]]:
        return self._comments.get(_key(declaration), [])

    def text_on(self, declaration: Declaration) -> str:
        return "\n".join(self._lines.get(_key(declaration), []))

    def topic_of(self, declaration: Declaration) -> Topic | None:
        index = bisect.bisect_right(self._group_changes, declaration.line, key=lambda c: c[0])
        around = self._group_changes[index - 1][1]
        return self.topics.get(self._named_groups.get(_key(declaration), around))

    def _sort(self, comment: Comment, previous: Comment | None, limit: int) -> None:
        lines = _unhidden([self._without_placeholders(line) for line in comment.lines])
        reading = doxygen.read(lines)
        self.unknown_commands += [(c, comment.line + row) for c, row in reading.unknown_commands]
        own: list[Block] = []
        target, topic = own, None
        group = subject_name = ""
        for block in reading.blocks:
            if not isinstance(block, Marker):
                target.append(block)
            elif block.command in commands.TOPICS:
                topic = self._just_defined = self._define(block)
                target = topic.blocks
            elif block.command == "file":
                target = self.overview.blocks
                target.append(Paragraph.of(block.argument or self.overview.title, Style.STRONG))
            elif block.command == "ingroup":
                group = block.argument
            elif block.command in commands.SUBJECTS:
                subject_name = re.findall(r"\w+|$", block.argument.split("(")[0])[-2:][0]
            else:
                self._open_or_close(block.command, comment.line)
        if own or (group and not topic):
            subject = self._finder.subject(comment, previous, limit)
            subject = self._finder.by_name.get(subject_name, subject)
            if subject:
                self._give(subject, comment, own, group)
            else:
                self._leave_over(comment, limit, own, group or self._group_changes[-1][1])
            self._just_defined = topic

    def _give(
        self, subject: Declaration, comment: Comment, blocks: list[Block], group: str
    ) -> None:
        key = _key(subject)
        self._comments[key].append(blocks)
        self._lines[key] += comment.lines
        self._given.add(comment.lines)
        if group:
            self._named_groups[key] = group

    def _leave_over(self, comment: Comment, limit: int, blocks: list[Block], group: str) -> None:
        if not comment.looks_back:
            self._leftovers.append((group, self._finder.name_after(comment, limit), blocks))
        elif comment.lines not in self._given:
            # Older versions of a struct repeat the comments of the one that is bound.
            self._leftovers.append((group, self._finder.name_before(comment), blocks))

    def _adopt(self, comment: Comment) -> None:
        """An ordinary comment stands in for a missing one, unless it is old code or a notice."""
        subject = self._finder.plain_subject(comment)
        if subject is None or self.comments_on(subject):
            return
        if not re.search(r"(?im)[;{}] *$|copyright", "\n".join(comment.lines)):
            self._give(subject, comment, doxygen.read(comment.lines).blocks, "")

    def _define(self, marker: Marker) -> Topic:
        argument = f"main {marker.argument}" if marker.command == "mainpage" else marker.argument
        topic_id, _, title = argument.partition(" ")
        topic_id = topic_id or "unnamed"
        topic = self.topics.setdefault(topic_id, Topic(topic_id, topic_id))
        if title.strip() and (marker.command != "addtogroup" or topic.title == topic_id):
            topic.title = " ".join(title.split())
        return topic

    def _open_or_close(self, brace: str, line: int) -> None:
        if brace == "{":
            # Braces with no group of their own only gather some members of the one around them.
            around = self._group_changes[-1][1]
            self._open_groups.append(self._just_defined.id if self._just_defined else around)
        elif self._open_groups:
            self._open_groups.pop()
        self._just_defined = None
        self._group_changes.append((line, self._open_groups[-1] if self._open_groups else ""))

    def _without_placeholders(self, line: str) -> str:
        """NVIDIA's own tools mark a summary for manual pages, and fill in the file's name."""
        if "___" not in line:
            return line
        line = line.replace("___MANBRIEF___", "Summary:").replace("___ENDMANBRIEF___", "")
        return line.replace("___CURRENT_FILE___", self.overview.title)


def _unhidden(lines: list[str]) -> list[str]:
    """A comment wrapped in ``<!-- -->`` is kept from NVIDIA's site, but its function is bound."""
    filled = [index for index, line in enumerate(lines) if line.strip()]
    if filled and (lines[filled[0]].strip(), lines[filled[-1]].strip()) == ("<!--", "-->"):
        lines[filled[0]] = lines[filled[-1]] = ""
    return lines


def _key(declaration: Declaration) -> _Key:
    """Quicker to hash than a struct with all its fields."""
    return type(declaration), declaration.name, declaration.line
