"""A library with a header's functions, each of which hands its call to the test.

gcc compiles the definitions against the header, so it alone decides where each argument is found.
"""

import ctypes
from contextlib import contextmanager

from tests.bindings.samples import decode, read, write

_PRELUDE = """
int (*holds_gil)(void);
void (*receive)(const char *symbol, int held_gil, void *result, void **parameters);
"""
_Receive = ctypes.CFUNCTYPE(
    None, ctypes.c_char_p, ctypes.c_int, ctypes.c_void_p, ctypes.POINTER(ctypes.c_void_p)
)


def _definition(prototype):
    symbol, is_void = prototype.name, prototype.result.strip() == "void"
    parameters = [f"__typeof__({each}) p{n}" for n, each in enumerate(prototype.parameters)]
    addresses = "".join(f"(void *)&p{n}, " for n in range(len(parameters)))
    # C's name may be taken by an inline function or a macro.
    head = f"{prototype.result} exported_{symbol}({', '.join(parameters) or 'void'})"
    return f"""
{head} __asm__("{symbol}");
{head} {{
    {"int" if is_void else prototype.result} result = {{0}};
    receive("{symbol}", holds_gil(), &result, (void *[]){{{addresses}0}});
    return {"" if is_void else "result"};
}}"""


class Call:
    """A call as the library sees it. What it returns is zero, unless it is told otherwise."""

    def __init__(self, symbol, function, result, parameters):
        self.symbol, self.function, self._result = symbol, function, result
        self.data = [read(parameters[n], each.size) for n, each in enumerate(function.parameters)]
        self.numbers = list(map(decode, function.parameters, self.data))

    def returns(self, data):
        write(self._result, data)


class Stub:
    def __init__(self, header):
        self.header = header
        source = _PRELUDE + "".join(map(_definition, header.exports.values()))
        self.path = header.compile("stub.so", source, "-shared", "-fPIC")
        self._library, self._receiver = ctypes.CDLL(self.path), _Receive(self._receive)
        self._set("holds_gil", ctypes.pythonapi.PyGILState_Check)
        self._set("receive", self._receiver)
        self._answer, self._failures = None, []

    def _set(self, variable, function):
        address = ctypes.cast(function, ctypes.c_void_p).value
        ctypes.c_void_p.in_dll(self._library, variable).value = address

    def _receive(self, symbol, held_gil, result, parameters):
        try:
            symbol = symbol.decode()
            assert not held_gil, f"{symbol} was called with the GIL held"
            self._answer(Call(symbol, self.header.functions[symbol], result, parameters))
        except Exception as failure:
            self._failures.append(failure)

    @contextmanager
    def answering(self, package, answer):
        """Has ``answer`` play the library. What it raises cannot cross C, and so comes here."""
        self._answer, self._failures = answer, []
        package._library.use(self.path)
        try:
            yield
        finally:
            package._library.use(None)
            self._answer = None
            if self._failures:
                raise self._failures[0]
