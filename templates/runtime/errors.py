"""The exceptions. All of them pickle, so they can cross from a worker process."""

# Annotations are not postponed here: NamedTuple would compile each of them at every import.
# `Status` is quoted so that help() and the reference show its name.

from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias

Status: TypeAlias = Any
"""A member of a library's status enum, such as `CUDA_ERROR_ILLEGAL_ADDRESS`."""


class Error(Exception):
    """The base of every exception that cudajit defines."""


class CudaError(Error):
    """A function returned a status that is not success."""

    status: "Status"
    """A member of the library's status enum, even if the header does not list its value."""
    function: str | None
    """The name of the C function that failed."""
    details: dict[str, Any]
    """The outputs that explain a failure, such as the index of the item at fault, by name."""

    def __init__(self, message: str, status: "Status" = None, function: str | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.function = function
        self.details = {}


class OutOfMemoryError(CudaError):
    """The library could not get the memory that it needed."""


class Diagnostic(NamedTuple):
    """One message of a compiler's log."""

    file: str | None
    line: int | None
    severity: str
    message: str
    column: int | None = None


Diagnostic.file.__doc__ = "The file that it is about, if it names one."
Diagnostic.line.__doc__ = "The line in that file, from 1."
Diagnostic.severity.__doc__ = '``"error"``, ``"warning"`` or ``"remark"``.'
Diagnostic.message.__doc__ = "Its text, without the place and the severity."
Diagnostic.column.__doc__ = "The column in that line, from 1, if the log shows it."


class CompileError(CudaError):
    """Compiling or linking failed."""

    log: str
    """All that the compiler or the linker said."""
    diagnostics: list[Diagnostic]
    """The log's messages, one by one."""

    def __init__(
        self,
        message: str,
        status: "Status" = None,
        function: str | None = None,
        log: str = "",
        diagnostics: Iterable[Diagnostic] | None = None,
    ) -> None:
        from .diagnostics import read_diagnostics

        super().__init__(message, status, function)
        self.log = log
        self.diagnostics = list(read_diagnostics(log) if diagnostics is None else diagnostics)


class LibraryNotFoundError(Error):
    """A shared library could not be loaded. The message says what was tried and what to install."""


class UnavailableError(Error):
    """The installed library is too old to have a function."""


class ClosedError(Error):
    """A resource was used after its release."""
