"""Runs the C preprocessor over a library's headers, keeping each token's line."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import pcpp

from generator.errors import GeneratorError
from generator.unit import Unit, candidates

MAX_NESTING = 64
"""How deep brackets, conditionals and macros may nest. Real headers stay under 8."""

_PLATFORM = (
    "__LP64__ 1",  # or CUdeviceptr is 32 bits wide
    "__STDC_VERSION__ 201112L",  # or structs lose _Alignas
    "__STDC__ 1",
    "__GNUC__ 12",  # or vector types lose their alignment
    # gcc's own words, which pycparser does not know.
    "__inline__ inline",
    "__inline inline",
    "__restrict__",
    "__restrict",
    "__extension__",
    "__alignof__ _Alignof",
    "_Pragma(text)",
)
_ROOT = "<library>"
_NOT_AGAIN = "__cudajit_not_again_"
"""Put before a macro's name in its own body, where C leaves it alone and pcpp would not."""

_STRING_OR_COMMENT = re.compile(
    r""" "(?:[^"\\\n]|\\.)*" | '(?:[^'\\\n]|\\.){1,4}' | //(?:[^\n\\]|\\.)*
    | /\*(?:[^*]++|\*(?!/))*+(?:\*/|\Z) """,
    re.DOTALL | re.VERBOSE,
)
_CONDITIONAL = re.compile(r"^[ \t]*#[ \t]*(if|endif)", re.MULTILINE)


class Token(NamedTuple):
    text: str
    """One space stands for any run of white space."""
    line: int


@dataclass(frozen=True)
class Macro:
    name: str
    line: int
    expansion: str
    takes_arguments: bool


@dataclass(frozen=True)
class Preprocessed:
    tokens: tuple[Token, ...]
    macros: tuple[Macro, ...]
    """The library's own macros that are still defined at the end."""
    packs: tuple[tuple[int, int | None], ...]
    """The line of each ``#pragma pack``, and the limit that holds after it."""
    unread: tuple[str, ...]


def whole_code(name: str, text: str) -> str:
    """The header without its comments. One that ends inside a comment or an ``#if`` is refused."""
    code = _without_comments(name, text)
    _check_conditionals(name, code)
    return code


def preprocess(
    unit: Unit,
    *,
    first: Iterable[str] = (),
    defines: Iterable[str] = (),
    known: Collection[str] = (),
) -> Preprocessed:
    """Of the ``known`` files, whose declarations another library has, only the macros count."""
    preprocessor = _Preprocessor(unit)
    for definition in (*_PLATFORM, *(each.replace("=", " ", 1) for each in defines)):
        preprocessor.define(definition)
    preprocessor.parse("".join(f'#include "{name}"\n' for name in (*first, *unit.own)), _ROOT)
    try:
        tokens = tuple(preprocessor.tokens_with_lines(known))
        packs, unread = tuple(sorted(preprocessor.packs.items())), tuple(preprocessor.unread)
        return Preprocessed(tokens, preprocessor.own_macros(), packs, unread)
    except RecursionError:
        raise preprocessor.too_deep() from None


def truncated(name: str, last_line: int, what: str, line: int) -> GeneratorError:
    return GeneratorError(
        f"{name}:{last_line}: the header ends inside {what} that starts on line {line}. "
        "Is the file truncated?"
    )


def _line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def _without_comments(name: str, text: str) -> str:
    """Comments are nine tenths of a header, and pcpp would spend seconds on them."""

    def blank(match: re.Match[str]) -> str:
        found = match[0]
        if found[0] != "/":
            return found
        if found[1] == "*" and (len(found) < 4 or not found.endswith("*/")):
            last_line = _line_at(text, len(text) - 1)
            raise truncated(name, last_line, "a comment", _line_at(text, match.start()))
        if "\n" not in found:
            return " "
        # A directive goes on after a comment, whatever number of lines that spans.
        before = text[text.rfind("\n", 0, match.start()) + 1 : match.start()]
        line_end = "\\\n" if before.lstrip().startswith("#") else "\n"
        return " " + line_end * found.count("\n")

    return _STRING_OR_COMMENT.sub(blank, text)


def _check_conditionals(name: str, code: str) -> None:
    opened: list[int] = []
    for match in _CONDITIONAL.finditer(code):
        if match[1] == "if":
            opened.append(match.start())
        elif opened:
            opened.pop()
        if len(opened) > MAX_NESTING:
            line = _line_at(code, match.start())
            raise GeneratorError(f"{name}:{line}: #if is nested over the limit of {MAX_NESTING}")
    if opened:
        raise truncated(name, _line_at(code, len(code) - 1), "an #if", _line_at(code, opened[-1]))


class _Preprocessor(pcpp.Preprocessor):  # type: ignore[misc]
    def __init__(self, unit: Unit) -> None:
        super().__init__()
        self.rewrite_paths: list[object] = []
        self.packs: dict[int, int | None] = {}
        self.unread: dict[str, None] = {}
        self._unit = unit
        self._expansions_left = 100_000
        self._definitions: dict[str, int] = {}
        self._pack_stack: list[int | None] = [None]
        self._open_files: list[str] = [_ROOT]
        self._included: set[str] = set()
        self._line = 1

    def tokens_with_lines(self, known: Collection[str]) -> Iterator[Token]:
        while (token := self.token()) is not None:
            if token.source in self._unit.texts and token.source not in known:
                text = token.value.replace(_NOT_AGAIN, "") if token.value.strip() else " "
                yield Token(text, self._unit.offset_of(token.source) + token.lineno)

    def own_macros(self) -> tuple[Macro, ...]:
        return tuple(
            Macro(name, line, self._expansion(name), self.macros[name].arglist is not None)
            for name, line in self._definitions.items()
            if name in self.macros
        )

    def too_deep(self, what: str = "macros expand") -> GeneratorError:
        return GeneratorError(
            f"{self._unit.where(self._line)}: {what} without end, or nest over the limit of "
            f"{MAX_NESTING}"
        )

    def _expansion(self, name: str) -> str:
        self._line = self._definitions[name]
        text = "".join(token.value for token in self.expand_macros(self.tokenize(name)))
        return text.replace(_NOT_AGAIN, "").strip()

    def include(self, tokens: list[Any], directive: Any) -> Iterator[Any]:
        """Reads from the unit and never from the disk, so the output depends on its texts alone."""
        written = "".join(token.value for token in tokens).strip()[1:-1]
        includer = self._open_files[-1]
        name = next(filter(self._unit.texts.__contains__, candidates(written, includer)), None)
        if name is None:
            self.unread[written] = None
        elif name not in self.include_once and not (includer == _ROOT and name in self._included):
            if len(self._open_files) > MAX_NESTING:
                raise self.too_deep("files include each other")
            code = whole_code(name, self._unit.texts[name])
            self._expansions_left += 0 if name in self._included else len(code)
            self._included.add(name)
            self._open_files.append(name)
            yield from self.parsegen(code + "\n", name, name)
            self._open_files.pop()

    def expand_macros(self, tokens: list[Any], expanding_from: list[str] | None = None) -> Any:
        if expanding_from:
            self._expansions_left -= 1 + len(tokens)
            if len(expanding_from) > MAX_NESTING or self._expansions_left < 0:
                raise self.too_deep()
        return super().expand_macros(tokens, expanding_from or [])

    def on_directive_handle(self, directive: Any, tokens: list[Any], *rest: Any) -> Any:
        words = [token.value for token in tokens if token.value.strip()]
        if directive.source in self._unit.texts:
            self._line = self._unit.offset_of(directive.source) + directive.lineno
        if directive.value == "define" and words:
            for token in tokens[1:]:
                if token.value == words[0]:
                    token.value = _NOT_AGAIN + token.value
            if self._unit.is_own(self._line):
                self._definitions[words[0]] = self._line
        elif directive.value == "pragma" and words != ["once"]:
            if words[:1] == ["pack"]:
                self._pack(words)
            raise _ignore()
        return super().on_directive_handle(directive, tokens, *rest)

    def _pack(self, words: list[str]) -> None:
        stack = self._pack_stack
        limit = next((int(word) for word in words if word.isdigit()), None)
        if "push" in words:
            stack.append(limit or stack[-1])
        elif "pop" in words:
            del stack[max(len(stack) - 1, 1) :]
        else:
            stack[-1] = limit
        self.packs[self._line] = stack[-1]

    def on_directive_unknown(self, directive: Any, tokens: list[Any], *rest: Any) -> bool:
        if directive.value == "error":
            message = "".join(token.value for token in tokens).strip()
            self.on_error(directive.source, directive.lineno, f"#error {message}")
        return True

    def on_error(self, file: str, line: int, message: str) -> None:
        raise GeneratorError(f"{file}:{line}: {message}")


def _ignore() -> Exception:
    signal: Exception = pcpp.OutputDirective(pcpp.Action.IgnoreAndRemove)
    return signal
