"""Ask the compiler for a kernel's parameter types.

NVRTC gives the mangled name of any kernel. So we append a kernel template to the source and ask
for the name of its instance for a type that lists each parameter with its layout. The template is
never defined, so it leaves nothing in the image, as a variable would.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace

from cudajit._compiler.signatures import demangle
from cudajit._compiler.signatures.demangle import Node
from cudajit._types.dtypes import BY_NAME
from cudajit._types.signature import POINTER_SIZE, CType, Kind

FILE_NAME = "<cudajit>"  # of the appended text, in a log

# Every name is reserved, out of the reach of the user's macros. The "core" of a type is what is
# left without pointers, arrays and qualifiers: the only part whose layout we cannot work out.
SOURCE = """

#line 1 "<cudajit>"
#pragma nv_diag_suppress 177, 1215, 1444
namespace __cudajit {
template <class...> struct __list;
template <class _T, class _Number, decltype(sizeof 0)... _Layout> struct __fact;
template <class _T> struct __core { typedef _T __t; };
template <class _T> struct __bare : __core<_T> {};
template <class _T> struct __bare<const volatile _T> : __core<_T> {};
template <class _T> struct __core<_T*> : __bare<const volatile _T> {};
template <class _T> struct __core<_T&> : __bare<const volatile _T> {};
template <class _T> struct __core<_T* __restrict__> : __core<_T*> {};
template <class _T> struct __core<_T[]> : __core<_T*> {};
template <class _T, decltype(sizeof 0) _N> struct __core<_T[_N]> : __core<_T*> {};
template <class _T, bool = __is_enum(_T)> struct __number { typedef void __t; };
template <class _T> struct __number<_T, true> { typedef __underlying_type(_T) __t; };
template <class _T, class _C = typename __core<_T>::__t>
__device__ __fact<_T, typename __number<_C>::__t, sizeof(_C), alignof(_C)>* __measure(void*);
template <class _T> __device__ __fact<_T, void, 0, 0>* __measure(...);
template <class... _T>
__device__ __list<decltype(__measure<_T>(nullptr))...>* __describe(void (*)(_T...));
__device__ void __describe(...);
template <class, bool _Signed = ('\\xff' < 0)> __global__ void __answer();
}
"""

# The compiler gives it the host's size, but passes it as a double.
_LONG_DOUBLE = CType("long double", "float", 8, 8, "float64")
_INTEGERS = ("char", "short", "int", "long", "__int128")
_FLOATS = {
    "float": "float32",
    "double": "float64",
    "_Float16": "float16",
    "__bf16": "bfloat16",
    "__half": "float16",
    "__nv_bfloat16": "bfloat16",
    "__nv_fp8_e4m3": "float8_e4m3fn",
    "__nv_fp8_e5m2": "float8_e5m2",
    "__nv_fp8_e8m0": "float8_e8m0fnu",
}
_COMPONENTS = {
    "char": "int8", "short": "int16", "int": "int32", "long": "int64", "longlong": "int64",
    "uchar": "uint8", "ushort": "uint16", "uint": "uint32", "ulong": "uint64",
    "ulonglong": "uint64", **_FLOATS,
}  # fmt: skip
_VECTOR = re.compile(r"(\w+?)x?([1-4])(?:_16a|_32a)?(_e[0-9]m[0-9])?")
_COMPLEX = re.compile(r"(?:cuda::std|thrust)::(?:\w+::)*complex<(float|double)>")


def expression(kernel: str) -> str:
    """Return the name expression whose lowered name describes the kernel that C++ names so."""
    return f"&__cudajit::__answer<decltype(__cudajit::__describe({kernel}))>"


def without_macros(names: Iterable[str], but_for: Iterable[str] = ()) -> str:
    """Return an ``#undef`` for each word in `names` that is not also in `but_for`.

    A name that the compiler has told us is past the preprocessor, which must not change it again.
    """
    words, kept = (set(re.findall(r"[A-Za-z_]\w*", " ".join(it))) for it in (names, but_for))
    return "".join(f"#undef {word}\n" for word in sorted(words - kept))


def read(lowered: str) -> tuple[CType, ...] | None:
    """Return the types that a lowered `expression` holds, or None if they cannot be read."""
    types = []
    try:
        answer, signed = demangle.template_arguments(lowered)
        if answer.form != "pointer":  # the expression named a variable
            return None
        for fact in answer.parts[0].parts:
            node, number, size, alignment = fact.parts[0].parts
            core = CType("", "opaque", int(size.left), int(alignment.left))
            ctype = _describe(node, core, number, signed.left == "true")
            types.append(_LONG_DOUBLE if ctype.spelling == _LONG_DOUBLE.spelling else ctype)
    except (ValueError, IndexError):  # a name of another shape must not fail the compile
        return None
    return tuple(types)


def builtin(name: str, size: int, signed_char: bool) -> CType:
    """Return one of the language's own numbers."""
    core = CType("", "opaque", size, size)
    return _describe(Node("builtin", name), core, Node("builtin", "void"), signed_char)


def library_number(name: str) -> CType | None:
    """Return a float or one of CUDA's vectors, such as ``__half`` or ``float4``, by its name."""
    if dtype := _FLOATS.get(name):
        return CType(name, "float", BY_NAME[dtype].itemsize, BY_NAME[dtype].itemsize, dtype)
    vector = _VECTOR.fullmatch("uint3" if name == "dim3" else name)
    if not vector or not (dtype := _COMPONENTS.get(vector[1] + (vector[3] or ""))):
        return None
    count, itemsize = int(vector[2]), BY_NAME[dtype].itemsize
    alignment = itemsize if count == 3 else min(count * itemsize, 32 if "_32a" in name else 16)
    return CType(name, "vector", count * itemsize, alignment, dtype, count)


def _describe(node: Node, core: CType, number: Node, signed_char: bool) -> CType:
    spelling = str(node)
    if node.form not in ("const", "qualified", "pointer", "array"):
        kind, dtype, count = _classify(node, core.size, number, signed_char)
        return replace(core, spelling=spelling, kind=kind, dtype=dtype, count=count)
    inner = _describe(node.parts[0], core, number, signed_char)
    if node.form == "pointer":
        return CType(spelling, "pointer", POINTER_SIZE, POINTER_SIZE, element=inner)
    if node.form == "array":
        size = node.length * inner.size
        return CType(
            spelling, "array", size, inner.alignment, None, node.length, inner.const, inner
        )
    return replace(inner, spelling=spelling, const=inner.const or node.form == "const")


def _classify(
    node: Node, size: int, number: Node, signed_char: bool
) -> tuple[Kind, str | None, int]:
    name = node.left
    if not size or node.form not in ("builtin", "named"):
        return "opaque", None, 1
    if number.left != "void":
        return "enum", _classify(number, size, Node("builtin", "void"), signed_char)[1], 1
    if name == "bool":
        return "bool", "bool", 1
    if (known := library_number(name)) and known.size == size:
        return known.kind, known.dtype, known.count
    if node.form == "builtin":
        if name == "long double" or not any(word in name for word in _INTEGERS):
            return "opaque", None, 1
        plain = name in ("char", "wchar_t")  # their sign is the host's choice
        signed = signed_char if plain else not name.startswith(("unsigned", "char"))
        return "int", f"{'' if signed else 'u'}int{8 * size}", 1
    return "struct", f"complex{8 * size}" if _COMPLEX.fullmatch(name) else None, 1
