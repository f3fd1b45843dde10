"""From a header's Doxygen comments to docstrings.

comments -> tokens -> doxygen (with inline) -> tree -> outline (with attach)
         -> docstrings, options -> rst (with links, escape, quoting) -> literal
"""

from generator.docs.docstrings import PythonCall
from generator.docs.documentation import Documentation, Group, plain_text
from generator.docs.literal import literal
from generator.docs.options import Option

__all__ = ["Documentation", "Group", "Option", "PythonCall", "literal", "plain_text"]
