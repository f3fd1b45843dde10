"""One shared library: loads it when it is first needed, and explains its failures."""

from __future__ import annotations

import os
from collections.abc import Callable, Container, Iterable, Mapping
from typing import Any, TypeVar, cast

from . import hook, speedups
from .deferred import Unfinished, import_module
from .errors import CompileError, CudaError, Error, OutOfMemoryError, UnavailableError
from .search import Search, find

_F = TypeVar("_F", bound=Callable[..., Any])

_ROLES_WITH_CLASS = ("enum", "handle", "out enum", "out handle")
_FORKED = (
    "CUDA was in use before this process was forked, and cannot be used in the child. Start "
    'workers with spawn, as in multiprocessing.get_context("spawn").'
)
_LOST = (
    "The context is lost: every later call in it fails too, and only a new process can use CUDA "
    "again. The fault may lie in earlier work, which compute-sanitizer can find."
)


class Calls:
    """The library's C functions, as attributes. Each is looked up at its first use."""

    def __init__(self, resolve: Callable[[str], Any]) -> None:
        self.__resolve = resolve

    def __getattr__(self, symbol: str) -> Any:
        if symbol.endswith("__"):
            raise AttributeError(symbol)
        return self.__resolve(symbol)


class Library:
    def __init__(
        self,
        package: str,
        *,
        title: str,
        search: Search,
        release: str = "",
        status: str | None = None,
        status_struct: tuple[str, str] | None = None,
        describe_status: str | None = None,
        version: str | None = None,
        version_is_own: bool = False,
        same_major: bool = False,
        fallback_symbol: str | None = None,
        out_of_memory: Iterable[str] = (),
        initializer: str | None = None,
        hints: Mapping[str, str] | None = None,
        fatal: Container[str] = (),
        dtypes: Mapping[str, str] | None = None,
    ) -> None:
        self.title, self.search = title, search
        self.dtypes = dtypes or {}
        """By an enumerator's name: the type of element that it stands for."""
        self.calls = Calls(self._resolve)
        self.functions = Calls(self._resolve_name)
        """The same as ``calls``, by the names that the header maps to those symbols."""
        self._package, self._status, self._hints = package, status, hints or {}
        self._describer, self._version, self._initializer = describe_status, version, initializer
        self._fatal, self._out_of_memory = fatal, out_of_memory
        self._fallback_symbol = fallback_symbol
        self._status_struct = status_struct
        """Where functions return a struct: its name, and that of its field with the status."""
        self._major = release.partition(".")[0] if same_major else ""
        """The major release that the library must be of, if any."""
        self.version_is_own = version_is_own
        self._chosen_path: str | None = None
        self._entries: dict[str, Any] = {}
        self._era = object()
        """Replaced whenever the functions that were resolved so far must no longer be called."""
        self._opened: tuple[Any, str] | None = None
        self._is_initialized = self._is_forked = False
        hook.watchers.append(self._forget_calls)
        if initializer and hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._after_fork)

    def _module(self, name: str) -> Any:
        return import_module(f".{name}", self._package)

    @property
    def ffi(self) -> Any:
        return self._module("_cffi").ffi

    @property
    def lib(self) -> Any:
        return self._open()[0]

    @property
    def path(self) -> str:
        return self._open()[1]

    def _open(self) -> tuple[Any, str]:
        # Two threads may both open it, which is harmless. A finalizer could not take a lock.
        if (opened := self._opened) is None:
            opened = self._opened = self.search.open(
                self.ffi, self.title, self._chosen_path, objection=self._objection
            )
            _never_unloaded.append(opened)
        return opened

    def _objection(self, lib: Any) -> str | None:
        """Another major release has other structs and parameters under the same symbols."""
        if not self._major:
            return None
        _never_unloaded.append(lib)
        if (found := self._version_of(lib)) is None or str(found[0]) == self._major:
            return None
        return (
            f"it is for CUDA {found[0]}.{found[1]}, and these bindings are for CUDA {self._major}. "
            f"To use it, install cudajit with CUDAJIT_CUDA={found[0]}.{found[1]}"
        )

    def use(self, path: str | os.PathLike[str] | None) -> None:
        """Turn to another file, or with None back to the search."""
        self._chosen_path = None if path is None else os.fspath(path)
        self._opened, self._is_initialized = None, False
        self._forget_calls()

    def exports(self, symbol: str) -> bool:
        return self._find(symbol) is not None

    def _find(self, symbol: str | None) -> Any:
        function = find(self.ffi, self.lib, symbol)
        if function is None and self._fallback_symbol:
            name, _ = self._module("_index").SYMBOLS.get(symbol, ("", None))
            return find(self.ffi, self.lib, self._fallback_symbol.replace("{}", name))
        return function

    def has(self, name: str) -> bool:
        """Whether both the bindings and the installed library have a function."""
        symbol = self._module("_index").SYMBOL_OF.get(name)
        return symbol is not None and self.exports(symbol)

    def symbol(self, name: str) -> str:
        return str(self._module("_index").SYMBOL_OF.get(name, name))

    def address(self, name: str) -> int:
        return int(self.ffi.cast("uintptr_t", self._function(self.symbol(name))))

    def older(self, name: str) -> Any:
        """The wrapper of a function's superseded symbol, for a library that lacks today's."""
        symbols, wrappers = self._module("_index").SYMBOLS, self._module("_older")
        found = (it for it in symbols if symbols[it][0] == name and hasattr(wrappers, it))
        return getattr(wrappers, next(found))

    def entry(self, symbol: str) -> Any:
        """Where the accelerator finds a function. It is empty while calls go through Python."""
        entry = self._entries.setdefault(symbol, speedups.native.Entry())
        vars(self.calls).pop(symbol, None)  # so that the next call fills the entry
        return entry

    def entry_of(self, name: str) -> Any:
        """The same by a function's name, for callers who go through ``functions``."""
        entry = self.entry(self.symbol(name))
        vars(self.functions).pop(name, None)
        return entry

    def accelerated(
        self, symbol: str, *parameters: tuple[object, ...], false_on: int = 0
    ) -> Callable[[_F], _F]:
        """Lets the accelerator, if there is one, make a function's calls that have plain arguments.

        Each of C's ``parameters`` is a role and a format, perhaps followed by a class, by its name
        in the function's module, or by the position of a length. ``false_on`` is the status that is
        returned as False.
        """

        def decorate(function: _F) -> _F:
            if speedups.native is None:
                return function

            def error(register: int) -> CudaError:
                code = register if self._status_struct else register & 0xFFFFFFFF
                return self.error(code, function.__name__)

            def finish() -> Any:
                described = tuple(
                    (*each[:2], function.__globals__[str(each[2])]) if _names_class(each) else each
                    for each in parameters
                )
                return speedups.native.Call(function, entry, error, described, false_on)

            entry = self.entry(symbol)
            return cast(_F, Unfinished(finish) if any(map(_names_class, parameters)) else finish())

        return decorate

    def version(self) -> tuple[int, int] | None:
        """The installed release, if the library can tell."""
        return self._version_of(self.lib)

    def _version_of(self, lib: Any) -> tuple[int, int] | None:
        if (query := find(self.ffi, lib, self._version)) is None:
            return None
        parts = [self.ffi.new(each) for each in self.ffi.typeof(query).args]
        if self._unpack(query(*parts))[0]:
            return None
        first = parts[0][0]
        return (first, parts[1][0]) if len(parts) == 2 else (first // 1000, first % 1000 // 10)

    def _function(self, symbol: str) -> Any:
        if self._is_forked:
            raise Error(_FORKED)
        if (function := self._find(symbol)) is None:
            raise self._unavailable(symbol)
        return function

    def _resolve(self, symbol: str) -> Any:
        era = self._era
        function, hook_then = self._function(symbol), hook.current
        if symbol == self._initializer:
            self._is_initialized = True
        if hook_then is not None:
            name, _ = self._module("_index").SYMBOLS[symbol]
            function = hook.observed(function, name, self._status_reader(function))
        vars(self.calls)[symbol] = function
        if hook_then is None and (entry := self._entries.get(symbol)):
            entry.address = int(self.ffi.cast("uintptr_t", function))
        if self._era is not era:
            self._forget(symbol)
        return function

    def _status_reader(self, function: Any) -> Callable[[Any], Any]:
        """What the hook is told. A function that returns no status counts as a success."""
        if self._status is None:
            return lambda _: None
        returned = self._status_struct[0] if self._status_struct else self._status
        if self.ffi.typeof(function).result is self.ffi.typeof(returned):
            return lambda result: self.status(self._unpack(result)[0])
        return lambda _: self.status(0)

    def _resolve_name(self, name: str) -> Any:
        era = self._era
        function = vars(self.functions)[name] = getattr(self.calls, self.symbol(name))
        if self._era is not era:
            vars(self.functions).pop(name, None)
        return function

    def _forget_calls(self) -> None:
        self._era = object()
        for name in {*vars(self.functions).copy()} - {"_Calls__resolve"}:
            vars(self.functions).pop(name, None)
        for symbol in {*vars(self.calls).copy(), *self._entries.copy()} - {"_Calls__resolve"}:
            self._forget(symbol)

    def _forget(self, symbol: str) -> None:
        if entry := self._entries.get(symbol):
            entry.address = 0
        vars(self.calls).pop(symbol, None)

    def _after_fork(self) -> None:
        if self._is_initialized:
            self._is_forked = True
            self._forget_calls()

    def _unavailable(self, symbol: str) -> Exception:
        if symbol not in (symbols := self._module("_index").SYMBOLS):
            return AttributeError(f"the bindings of {self.title} declare no {symbol}")
        name, since = symbols[symbol]
        needed = f"{self.title} of CUDA {since} or newer" if since else f"a newer {self.title}"
        wording = " is version {}.{} and" if self.version_is_own else " is for CUDA {}.{} and"
        installed = wording.format(*v) if (v := self.version()) else ""
        return UnavailableError(
            f"{name} needs {needed.replace('newer the ', 'newer ')}. "
            f"The one installed, {self.path},{installed} does not export {symbol}."
        )

    def status(self, code: int) -> Any:
        return getattr(self._module("types"), self._status or "")(code)

    def _unpack(self, result: Any) -> tuple[int, dict[str, Any]]:
        """The status in what a function has returned, and the other fields of a struct."""
        if self._status_struct is None:
            return result, {}
        name, field = self._status_struct
        kind = getattr(self._module("types"), name)
        if isinstance(result, int):  # as the accelerator found it in a register
            struct = kind.from_bytes(result.to_bytes(max(kind._size, 8), "little")[: kind._size])
        else:
            struct = kind.from_bytes(self.ffi.buffer(self.ffi.addressof(result)))
        fields = {each: getattr(struct, each) for each in kind._fields}
        return fields.pop(field), fields

    def is_fatal(self, status: Any) -> bool:
        """Whether every later call in the same context will fail too."""
        return getattr(status, "name", None) in self._fatal

    def error(
        self, result: Any, name: str, log: Callable[[], str] | None = None, /, **details: Any
    ) -> CudaError:
        """The exception for a bad status. ``log`` fetches a compiler's messages."""
        code, beside = self._unpack(result)
        return self._explain(code, name, log, beside | details)

    def negative(self, result: int, name: str) -> Exception:
        """The exception for a result that is -1 with ``errno`` set, or else a negated status."""
        if result == -1 or self._status is None:
            number = self.ffi.errno
            return OSError(number, f"{name} failed: {os.strerror(number)}")
        return self._explain(-result, name, None, {})

    def _explain(
        self, code: int, name: str, log: Callable[[], str] | None, details: dict[str, Any]
    ) -> CudaError:
        from fnmatch import fnmatchcase  # here, since it imports re

        status = self.status(code)
        description = self._describe(code)
        message = f"{name} failed with {status.name} ({int(code)})"
        message += f": {description}." if description and description != status.name else "."
        if hint := _LOST if self.is_fatal(status) else self._hints.get(status.name):
            message += f" {hint}"
        message += "".join(f"\n{key}: {value!r}" for key, value in details.items())
        error: CudaError
        if any(fnmatchcase(status.name, pattern) for pattern in self._out_of_memory):
            error = OutOfMemoryError(message, status, name)
        elif log is not None and (text := _fetch(log)) is not None:
            error = CompileError(f"{message}\n{text}".rstrip(), status, name, text)
        else:
            error = CudaError(message, status, name)
        error.details = details
        return error

    def _describe(self, code: int) -> str:
        if (describe := self._find(self._describer)) is None:
            return str(self._module("_index").DESCRIPTIONS.get(code, "")).rstrip(". ")
        if len(self.ffi.typeof(describe).args) == 1:
            text = describe(code)
        else:
            out = self.ffi.new("char **")
            text = None if describe(code, out) else out[0]
        return str(self.ffi.string(text), "utf-8", "replace").rstrip(". ") if text else ""


_never_unloaded: list[object] = []
"""cffi would unload a library with its last reference, under the threads that it has started."""


def _names_class(parameter: tuple[object, ...]) -> bool:
    return len(parameter) == 3 and type(parameter[2]) is str and parameter[0] in _ROLES_WITH_CLASS


def _fetch(log: Callable[[], str]) -> str | None:
    try:
        return log()
    except Error:
        return None
