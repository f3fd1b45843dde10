"""Leaves a header's prose out of its bindings, for CUDAJIT_DOCSTRINGS=0.

Comments also decide code: the roles of pointers, the types of attributes, and the modules. So a
library is first bound with them, and then only its texts are replaced, by those that it would have
if the header said nothing. Our own sentences stay, such as how a function is called.
"""

from __future__ import annotations

import copy
import os
from dataclasses import replace

from generator.binding import Bound, Wrapper, bind
from generator.binding.dating import Dates
from generator.binding.enums import EnumClass
from generator.docs import Documentation, Group, plain_text
from generator.errors import GeneratorError
from generator.unit import Unit


def is_wanted() -> bool:
    setting = os.environ.get("CUDAJIT_DOCSTRINGS") or "1"
    if setting not in ("0", "1"):
        raise GeneratorError(
            "CUDAJIT_DOCSTRINGS must be 1 to keep the headers' prose (the default) or 0 to leave "
            f"it out, not {setting!r}."
        )
    return setting == "1"


def without_prose(bound: Bound) -> Bound:
    header = replace(bound.header, descriptions={})
    only_types = replace(header, functions=(), older_functions=(), renames=())
    bare = bind(bound.library, only_types, Unit({}, ()), Dates(()), bound.used)
    return replace(
        bound,
        header=header,
        documentation=_only_groups(bound.documentation),
        wrappers=tuple(_wrapper(each, bare.documentation) for each in bound.wrappers),
        enums=tuple(map(_enum, bound.enums, bare.enums)),
        structs=bare.structs,
        callbacks=bare.callbacks,
        handles=bare.handles,
        aliases=bare.aliases,
        constants=bare.constants,
        options=tuple(each._replace(description="") for each in bound.options),
    )


def _only_groups(documentation: Documentation) -> Documentation:
    """It still says which module a declaration belongs in."""
    result = copy.copy(documentation)
    result.groups = tuple(map(_untitled, documentation.groups))
    result.pages = tuple(map(_untitled, documentation.pages))
    result.overview = result.notice = ""
    return result


def _untitled(group: Group) -> Group:
    return replace(group, title=group.module, docstring=plain_text(group.module))


def _wrapper(wrapper: Wrapper, bare: Documentation) -> Wrapper:
    text = bare.function_docstring(wrapper.plan.function, wrapper.call)
    # These would be untrue of the real header.
    text = text.replace(", which the header does not describe", "")
    return replace(wrapper, docstring=text.replace("Not described in the header", "See the header"))


def _enum(enum: EnumClass, bare: EnumClass) -> EnumClass:
    """The members keep their order, which comments decide where two have one value."""
    members = tuple(replace(each, docstring="") for each in enum.members)
    return replace(bare, members=members)
