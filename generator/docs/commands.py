"""The Doxygen commands that the reader knows. Any other stays as text and is reported."""

import tomllib
from pathlib import Path

ADMONITIONS = {
    "note": "Note",
    "remark": "Note",
    "remarks": "Note",
    "warning": "Warning",
    "attention": "Warning",
    "deprecated": "Deprecated",
    "since": "Since",
    "version": "Version",
    "pre": "Precondition",
    "post": "Postcondition",
}

PARTS = {
    "brief": "brief",
    "short": "brief",
    "param": "param",
    "return": "return",
    "returns": "return",
    "result": "return",
    "retval": "return",
    "sa": "see",
    "see": "see",
}

HEADINGS = {"section", "subsection", "subsubsection"}

TOPICS = {"defgroup", "addtogroup", "page", "mainpage"}
SUBJECTS = {"def", "enum", "fn", "struct", "typedef", "union", "var"}
MARKERS = TOPICS | SUBJECTS | {"file", "ingroup", "{", "}"}

VERBATIM = {"code": "endcode", "verbatim": "endverbatim"}

_ALIASES = tomllib.loads(Path(__file__).with_name("aliases.toml").read_text("utf-8"))
STOCK_NOTES: dict[str, str] = _ALIASES["notes"]
PHRASES: dict[str, str] = _ALIASES["phrases"]

# These choose the formats in which Doxygen shows a text. Here it is always shown.
SWITCHES = {
    "cond",
    "endcond",
    "latexonly",
    "endlatexonly",
    "htmlonly",
    "endhtmlonly",
    "xmlonly",
    "endxmlonly",
}

# These only serve Doxygen's own navigation.
PLACES = {"anchor", "tableofcontents"}

INLINE = {"a", "b", "c", "e", "em", "p", "ref", "link", "endlink", *PHRASES}

BLOCK = {
    *ADMONITIONS,
    *PARTS,
    *HEADINGS,
    *MARKERS,
    *VERBATIM,
    *STOCK_NOTES,
    *SWITCHES,
    *PLACES,
    "arg",
    "details",
    "li",
    "name",
    "par",
}
