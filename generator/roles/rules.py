"""The roles that are safe to tell from a prototype and its comment. The rest stay raw."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from generator.dtypes import ADDRESSES, dtype_of
from generator.model import Callback, CType, Declaration, Function, Handle, Parameter, Record
from generator.roles.role import Role
from generator.scope import NUMBERS, Scope, spell

BYTES = ("char", "signed char", "unsigned char", "uint8_t", "int8_t", "void")

_COUNTS = {"n", "num", "nb", "count", "cnt", "len", "length", "capacity", "rank", "dims", "max"}
_SIZES = {"size", "bytes"}
_MANY = {"list", "buffer", "buf", "data", "table", "vector", "entry", "array", "arr"}
# Words in the singular that yet name several numbers.
_TUPLES = {"rgb", "rgba", "xy", "xyz", "extent", "shape", "coord", "matrix", "vec", "pair", "tuple"}
_FLOAT_TUPLES = _TUPLES | {"color", "colour", "position", "point"}
# Words that end in s and yet name one value.
_SINGULAR = re.compile(r".*(ss|us|flags|params|props|properties|requirements|bytes|seconds|bias)")
_SAYS_MANY = re.compile(
    r"\b(arrays?|lists?|buffers?|vectors?|tables?|entries|elements|values|per|each|\d+)\b",
    re.IGNORECASE,
)
_SAYS_OUT = re.compile(r"\[out\]|\b(return|receiv|stor|output|written|filled)", re.IGNORECASE)
_SAYS_IN = re.compile(
    r"\[in\b|\b(in/out|inout|input|on entry|in place|optional|updated)\b", re.IGNORECASE
)
# How the comment of a struct's field says that the caller fills it in.
_FIELD_SAYS_IN = re.compile(
    r"\b(IN|INOUT)\b|(?i:\[in\b|\(in(put)?\)|^\W*input\b|\b(caller|client)\b|\bto query\b)"
)
_SELF_DESCRIBING = {"version", "structsize", "structversion", "cbsize"}
_GETS = {"get", "create", "alloc", "load", "import", "open", "query", "version", "retain"}
_TAKES = {"destroy", "free", "release", "set", "exchange", "update", "replace", "unregister"}


@functools.cache
def words(name: str) -> tuple[str, ...]:
    return tuple(map(str.lower, re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name))) or ("",)


def is_size(parameter: Parameter) -> bool:
    return not (_COUNTS - {"max"} | _SIZES).isdisjoint(words(parameter.name))


@dataclass(frozen=True)
class Rules:
    """For one function. ``functions`` are all of its library's, by name."""

    function: Function
    comment: str
    scope: Scope
    functions: Mapping[str, Function]
    comment_on: Callable[[Declaration], str]
    has_device_pointers: bool = False

    @property
    def gives(self) -> bool:
        """Whether the function's verb says that it hands something back."""
        return not _GETS.isdisjoint(words(self.function.name)) and not self.takes

    @property
    def takes(self) -> bool:
        """Whether the function's verb says that it reads what it is given."""
        return not _TAKES.isdisjoint(words(self.function.name))

    def pair(self, parameter: Parameter, free: Mapping[str, Parameter]) -> Role | None:
        """A role that explains one of the ``free`` parameters too."""
        declaration = self.scope.declaration(parameter.type)
        if isinstance(declaration, Callback):
            has_slot = any(self._points_to(each.type) == "void" for each in declaration.parameters)
            slots = [p for p in free.values() if self._points_to(p.type) == "void"]
            slot = next((p.name for p in slots if "user" in words(p.name)), None)
            return Role("callback", user_data=slot if has_slot else None)
        target = self.scope.item(parameter.type)
        if (
            target
            and not (self.has_device_pointers and self.points_to_numbers(parameter))
            and self.scope.builtin(target) not in ("char", "void")
            and self.scope.is_const(target)
        ):
            for count in (f"num{parameter.name}", f"{parameter.name}Count"):
                for other in free.values():
                    if other.name.lower() == count.lower() and self.scope.number(other.type):
                        return Role("array", optional=True, count=other.name)
        return None

    def single(self, parameter: Parameter, free: Mapping[str, Parameter]) -> Role:
        """``free`` holds the parameters that no other role accounts for."""
        role = self._on_the_host(parameter, free)
        if not (self.has_device_pointers and self.points_to_numbers(parameter)):
            return role
        # Here "out" in a name means an array too. Only a getter's integer is one value.
        number = self.scope.number(self.scope.item(parameter.type) or parameter.type)
        is_answer = role.kind == "out" and self.gives and number and not number.floating
        return role if is_answer or role.kind == "array" else Role("device")

    def points_to_numbers(self, parameter: Parameter) -> bool:
        """Or to a table of such pointers. Characters, sizes and identifiers do not count."""
        target = self.scope.item(parameter.type)
        if target and self.scope.is_const(target):
            target = self.scope.target(target) or target
        return not (
            target is None
            or dtype_of(target, self.scope) in (None, ADDRESSES)
            or self.scope.builtin(target) in ("char", "wchar_t", "size_t")
            or self.scope.is_id(target)
        )

    def _on_the_host(self, parameter: Parameter, free: Mapping[str, Parameter]) -> Role:
        target = self.scope.item(parameter.type)
        if target is None:
            return Role("value")
        builtin, is_const = self.scope.builtin(target), self.scope.is_const(target)
        array = self.scope.array(parameter.type)
        count = self.count_beside(parameter, free)
        if array and array.length and is_const:
            return Role("array", length=str(array.length))
        if not is_const and builtin in ("char", "void") and (blob := self._blob(parameter)):
            return blob
        if count:
            return _raw(f"it may be an array that goes with {count.name}")
        if self.is_text(parameter.type) or (builtin == "wchar_t" and is_const):
            return Role("text")
        if builtin in BYTES:
            return _raw("nothing says how many bytes it points to")
        if array or self.may_be_many(parameter, target):
            return _raw("its name or description suggests an array")
        if isinstance(record := self.scope.declaration(target), Record):
            if self._is_vector(record):
                return _raw(f"a {spell(target).removeprefix('const ')} is often one of an array")
            if is_const:
                return Role("in")
            if field := self._input_field(record):
                return _raw(f"the library may read its field {field}")
        if is_const:
            return _raw("nothing says how many values it points to")
        if self.scope.item(target) and not self._is_simple_pointer(target):
            return _raw("nothing says who owns what it points to")
        if self._is_output(parameter, target, free):
            return Role("out")
        return _raw("nothing says whether it is read or written")

    def _is_vector(self, record: Record) -> bool:
        """Such as a complex number, of which libraries take arrays as they do of plain ones."""
        numbers = [self.scope.number(field.type) for field in record.fields]
        has_axes = all(field.name in ("x", "y", "z", "w") for field in record.fields)
        return all(number and (number.floating or has_axes) for number in numbers)

    def _input_field(self, record: Record) -> str | None:
        """A struct that tells its own version or size is a request as much as an answer."""
        for index, field in enumerate(self.scope.members(record)):
            name, comment = "".join(words(field.name)), self.comment_on(field)
            is_own_size = (name, index) == ("size", 0) and (not comment or "struct" in comment)
            if name in _SELF_DESCRIBING or is_own_size or _FIELD_SAYS_IN.search(comment):
                return field.name
        return None

    def count_beside(self, parameter: Parameter, free: Mapping[str, Parameter]) -> Parameter | None:
        """A parameter that may tell how many items this one points to."""
        target = self.scope.item(parameter.type) or parameter.type
        # Beside one handle or device pointer, a size is that of the thing which is made.
        is_thing = isinstance(self.scope.declaration(target), Handle) or self.scope.is_id(target)
        hints = _COUNTS if is_thing or self.scope.item(target) else _COUNTS | _SIZES
        is_number = self.scope.builtin(target) not in (None, "char", "void")
        for other in free.values():
            pointed = self.scope.item(other.type)
            number = self.scope.number(pointed or other.type)
            if other is parameter or not number or number.floating:
                continue
            # Sizes come in twos, such as an offset and a size, and a string has its own end.
            only_counts = pointed and (is_number or self.scope.is_const(target))
            named = set(words(other.name))
            if named & (_COUNTS if only_counts else hints) and not self._is_count(parameter):
                return other
        return None

    def _is_count(self, parameter: Parameter) -> bool:
        return bool(set(words(parameter.name)[-1:]) & {"count", "size"})

    def _points_to(self, ctype: CType) -> str | None:
        target = self.scope.item(ctype)
        return self.scope.builtin(target) if target else None

    def is_text(self, ctype: CType) -> bool:
        target = self.scope.item(ctype)
        return bool(target and self.scope.builtin(target) == "char" and self.scope.is_const(target))

    def _is_simple_pointer(self, pointer: CType) -> bool:
        """An address, or a string that the library owns."""
        return self.is_text(pointer) or self._points_to(pointer) == "void"

    def _description(self, parameter: Parameter) -> str:
        pattern = rf"[\\@]param\s*(\[[a-z, ]*\])?\s*{parameter.name}\b(.*?)(?=\n\s*[\\@\n]|\Z)"
        found = re.search(pattern, self.comment, re.DOTALL)
        return f"{found[1] or ''}{found[2]}" if found else ""

    def may_be_many(self, parameter: Parameter, target: CType) -> bool:
        # A CUDA array is one object.
        own = {"array"} if "array" in spell(target).lower() else set()
        named = words(parameter.name)
        last = next((word for word in reversed(named) if word not in ("out", "ret")), "")
        is_plural = last.endswith("s") and not _SINGULAR.fullmatch(last) and "num" not in named
        said = {word.lower() for word in _SAYS_MANY.findall(self._description(parameter))}
        is_indexed = re.search(rf"\b{parameter.name}\[", self.comment) is not None
        is_tuple = self._is_tuple(target, {last, words(self.function.name)[-1]})
        return is_plural or is_indexed or is_tuple or last in _MANY - own or bool(said - own)

    def _is_tuple(self, target: CType, names: set[str]) -> bool:
        number = NUMBERS.get(self.scope.builtin(target) or "")
        return bool(number and names & (_FLOAT_TUPLES if number.floating else _TUPLES))

    def _is_output(
        self, parameter: Parameter, target: CType, free: Mapping[str, Parameter]
    ) -> bool:
        description, named = self._description(parameter), words(parameter.name)
        if "out" in named and "in" not in named and "[in" not in description:
            return True
        if _SAYS_IN.search(description):
            return False
        # "The stream on which to return the frame" is no more than where something happens.
        if _SAYS_OUT.search(re.split(r"\bon which\b", description)[0]):
            return True
        is_handle = isinstance(self.scope.declaration(target), Handle)
        if is_handle and self._may_be_subject(parameter, free):
            return False
        # A struct that is passed to a getter may well be the question rather than the answer.
        is_record = isinstance(self.scope.declaration(target), Record)
        return not is_record and self.gives

    def _may_be_subject(self, handle: Parameter, free: Mapping[str, Parameter]) -> bool:
        """Whether a pointer to a handle may be what the function is asked about."""
        others = (each for each in free.values() if each is not handle)
        targets = filter(None, (self.scope.item(each.type) for each in others))
        return not all(map(self.scope.is_const, targets))

    def _blob(self, parameter: Parameter) -> Role | None:
        """The last parameter of ``getX``, where ``getXSize`` takes the same ones before it."""
        *same, last = self.function.parameters
        sizer = self.functions.get(f"{self.function.name}Size")
        if not sizer or last is not parameter or not sizer.parameters:
            return None
        if [each.type for each in sizer.parameters[:-1]] != [each.type for each in same]:
            return None
        if self._points_to(sizer.parameters[-1].type) != "size_t":
            return None
        length = f"{sizer.name}({', '.join(each.name for each in same)})"
        subject = words(self.function.name)[-1]
        if subject == "log":
            return Role("text_out", length=length)
        return Role("bytes_out", length=length, terminated=subject == "ptx")


def _raw(reason: str) -> Role:
    return Role("raw", reason=reason)
