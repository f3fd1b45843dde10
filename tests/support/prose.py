"""Finds a header's prose in other text, with patterns that share no code with the generator."""

import re

RUN = 6
"""So many words in a row are a quotation."""
_PROSE = re.compile(r'/\*.*?\*/|//[^\n]*|"(?:[^"\\\n]|\\.)*"', re.DOTALL)
_TOKEN = re.compile(r"\\n|[\\@]?\w+|(?<!\w)--?\w[-\w]*")
# Not an identifier or a compiler's option, which are also in the code.
_WORD = re.compile(r"[A-Za-z][a-z]*")
_OF_C = {"char", "const", "double", "float", "int", "long", "short", "struct", "unsigned", "void"}


def runs(text):
    """Each run of plain words, whatever marks and line breaks stand between them."""
    words = []
    for token in _TOKEN.findall(text):
        if token[0] in "\\@":  # Doxygen's commands, and line breaks in a literal
            continue
        words = [*words, token.lower()][-RUN:] if _WORD.fullmatch(token) else []
        if len(words) == RUN and _OF_C.isdisjoint(words):
            yield " ".join(words)


def runs_in_headers(texts):
    """Those in comments, and in strings such as the descriptions of errors."""
    return {run for text in texts for prose in _PROSE.findall(text) for run in runs(prose)}
