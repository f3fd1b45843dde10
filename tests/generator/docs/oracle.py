"""What a header's comments hold, found with plain patterns that share no code with the reader."""

import itertools
import re
from collections import Counter
from dataclasses import dataclass

from docutils import nodes

_COMMENT = re.compile(r"/\*.*?\*/|//[^\n]*(?:\n[ \t]*///[^\n]*)*", re.DOTALL)
_RUN_OF_COMMENTS = re.compile(r"/\*.*?\*/(?!\n/\*\*\n)", re.DOTALL)
# The last is a description whose second star was forgotten.
_OPENING = re.compile(r"(?:/\*\*(?!\*)|/\*!|///(?!/)|//!)<?|/\*(?=\n.*@param)", re.DOTALL)
_CODE = re.compile(
    r"[\\@](?:code\b|latexonly(?=\s*\\begin))(.*?)[\\@]end(?:code|latexonly)", re.DOTALL
)
_BULLET = re.compile(r"^\s*(?:@note 1\.|[-+*]|\(?\d\d?[.)]|\(?[a-z]\)|[a-z]\.) +\S")
_TOPIC = re.compile(r"(?=[\\@](?:defgroup|addtogroup|page|mainpage|file)\b)")
_BELOW = re.compile(
    r"\s*(?:#if.*\s*)?(?:DEPRECATED\(.*?\))?"
    r"(?:#define +(\w+) +\S|[\w\s*]*?(\w+)\s*(?:[=;]|\((?!\w* ?\*\w+\)\s*\()))"
)
_PARAMETER = re.compile(r"\*\s*\w+,\s*$")
_BESIDE = re.compile(r"[\s,]*(?:#define +(\w+) .*|[\w\s*]*?(\w+)\s*(?:[=\[].*|[,;]\s*)?)")

# Markup, which is not part of the body. Commands that are misspelt are, as they must stay.
_MARKUP = re.compile(
    r"""
      [\\@](?:defgroup|addtogroup|ingroup|page|section|subsection|ref|link|anchor)\s+\#?[\w:/]+
    | [\\@](?:typedef|struct|cond)\ .*
    | [\\@](?:end)?(?:cond|latexonly|htmlonly|xmlonly)\b | &(?:tm|reg);
    | [\\@]param\s*\[[a-z, ]+\] | (?<=\w)\s*\[(?:in|out|in,\s?out)\]
    | [\\@](?:[abcep]|em|brief|param|returns?|sa|see|note|notefnerr|note_\w+|link_sync_behavior
        |warning|deprecated|code|endcode|endlink|par|li|details|file
        |copydoc|name|mainpage|remarks|retval|tableofcontents|version)\b
    | \\n\b
    | </?(?:b|c|i|em|tt|ul|ol|li|br|table|tr|td|th|small|code)(?:\ \w+=[^>]*|/)?>
    | ___[A-Z_]+___
    """,
    re.VERBOSE,
)


@dataclass(frozen=True)
class Comment:
    line: int
    text: str
    subject: str | None
    """The function, member or macro that the comment stands beside, where that is plain."""

    def words_by_topic(self):
        """One comment may open several groups or pages."""
        return [_body_words(text) for text in _TOPIC.split(self.text)]

    def structure(self):
        prose = _CODE.sub(" ", self.text)
        lines = ["", *prose.split("\n")]
        bullets = sum(map(_is_item, lines, lines[1:]))
        return Counter(
            items=bullets + len(re.findall(r"<li>|\\li\b", prose)),
            code_blocks=len(_CODE.findall(self.text)),
            cells=sum(int(n or 1) for n in re.findall(r'<t[dh](?: rowspan="(\d)")?[ >]', prose)),
        )

    def outline(self):
        """The depth and the first word of each list item, going by the bullets' columns alone."""
        columns = []
        for line in filter(_BULLET.match, self.text.split("\n")):
            column = len(line) - len(line.lstrip())
            columns = [*(each for each in columns if each < column), column]
            yield len(columns) - 1, re.search(r"[A-Za-z0-9]+", _MARKUP.sub(" ", line))[0]

    def code_lines(self):
        lines = "\n".join(_CODE.findall(self.text)).split("\n")
        return [" ".join(line.split()) for line in lines if line.strip()]


def _body_words(text):
    prose = [
        line[bullet.end() - 1 :] if (bullet := _BULLET.match(line)) else line
        for line in _CODE.sub(" ", text).split("\n")
    ]
    return words(_MARKUP.sub(" ", "\n".join(prose))) + words(" ".join(_CODE.findall(text)))


def _is_item(above, line):
    is_wrapped_sum = line.lstrip().startswith("+") and re.search(r"[*/] \d+\s*$", above)
    return bool(_BULLET.match(line)) and not is_wrapped_sum


def _joined(run):
    """A description may be written as several comments, one right below the other."""
    parts = run[0].split("\n */\n/**\n")
    alone = [bool(_TOPIC.search(part) or re.search("@[{}]", part)) for part in parts]
    seams = ("\n */\n/**\n" if any(pair) else "\n\n\n" for pair in itertools.pairwise(alone))
    return parts[0] + "".join(map(str.__add__, seams, parts[1:]))


def comments(header):
    header = _RUN_OF_COMMENTS.sub(_joined, header)
    for match in _COMMENT.finditer(header):
        if opening := _OPENING.match(match[0]):
            body = match[0][opening.end() :].removesuffix("*/")
            if opening[0].endswith("<"):
                line_start = header.rfind("\n", 0, match.start()) + 1
                name = _BESIDE.fullmatch(header, line_start, match.start())
                name = None if _PARAMETER.search(header, line_start, match.start()) else name
            else:
                name = _BELOW.match(header, match.end(), match.end() + 300)
            yield Comment(
                header.count("\n", 0, match.start()) + 1,
                re.sub(r"\n[ \t\xa0]*(?:\*|///<?)", "\n", body),
                name[name.lastindex] if name and not _TOPIC.search(body) else None,
            )


def words(text):
    return Counter(re.findall(r"[^\W_]+", text))


def structure(document):
    def count(node_type):
        return sum(1 for _ in document.findall(node_type))

    return Counter(
        items=count(nodes.list_item),
        code_blocks=count(nodes.literal_block),
        cells=count(nodes.entry),
    )
