"""Find a program's kernels by any of the names that they answer to."""

from __future__ import annotations

from collections import Counter, defaultdict

from cudajit._compiler.contents import Contents, Entry


class Names:
    """An index, so that a look-up takes no longer in a program of thousands of kernels."""

    def __init__(self, contents: Contents) -> None:
        self._by_symbol = {entry.symbol: entry for entry in contents.kernels}
        self._listed = {_squeezed(text): symbol for text, symbol in contents.lowered_names.items()}
        self._whole: dict[str, list[Entry]] = defaultdict(list)
        self._shortened: dict[str, list[Entry]] = defaultdict(list)
        spellings = {it.symbol: (it.name, str(it.signature or it.name)) for it in contents.kernels}
        for entry in contents.kernels:
            name, signature = map(_squeezed, spellings[entry.symbol])
            for text in {name, signature}:
                self._whole[text].append(entry)
            for text in _endings(name) | _endings(signature) | _endings(name.partition("<")[0]):
                self._shortened[text].append(entry)
        uses = Counter(text for texts in spellings.values() for text in set(texts))
        self.plainest = {
            symbol: next((text for text in texts if uses[text] == 1), symbol)
            for symbol, texts in spellings.items()
        }
        """By symbol, the plainest name that fits that kernel alone."""

    def listed_symbol(self, name: str) -> str | None:
        """Return the symbol of a kernel or a variable that ``kernels=`` listed under this name."""
        return self._listed.get(_squeezed(name))

    def fitting(self, name: str) -> list[Entry]:
        """Return the kernels that a name fits best."""
        wanted = _squeezed(name)
        if entry := self._by_symbol.get(self._listed.get(wanted, name)):
            return [entry]
        return self._whole.get(wanted) or self._shortened.get(wanted, [])


def _endings(text: str) -> set[str]:
    """Return the text, and what is left of it after each ``::``."""
    parts = text.split("::")
    return {"::".join(parts[start:]) for start in range(len(parts))}


def _squeezed(name: str) -> str:
    return "".join(name.split()).removeprefix("&").removeprefix("::")
