"""Delivers a Ctrl-C at the nth of the points where this Python looks for one.

The handler of SIGINT is C code that counts down and raises the signal again, so it runs at each of
those points and at no other.
"""

import contextlib
import ctypes
import signal
import sys

from tests.support.gcc import shared_library

_SOURCE = """
int (*raise_again)(void);
void (*set_error)(void *), *keyboard_interrupt;
int countdown, has_fired;

void handle(void) {
    if (countdown > 1) countdown--, raise_again();
    else if (countdown == 1) has_fired = 1, set_error(keyboard_interrupt);
}

void arm(int number) { countdown = number, has_fired = 0, raise_again(); }
"""


class Interrupter:
    def __init__(self, folder):
        self._library = ctypes.PyDLL(str(shared_library(folder / "interrupter.so", _SOURCE)))
        for name, address in {
            "raise_again": ctypes.cast(ctypes.pythonapi.PyErr_SetInterrupt, ctypes.c_void_p).value,
            "set_error": ctypes.cast(ctypes.pythonapi.PyErr_SetNone, ctypes.c_void_p).value,
            "keyboard_interrupt": id(KeyboardInterrupt),
        }.items():
            ctypes.c_void_p.in_dll(self._library, name).value = address
        self._countdown = ctypes.c_int.in_dll(self._library, "countdown")
        self._has_fired = ctypes.c_int.in_dll(self._library, "has_fired")

    @contextlib.contextmanager
    def installed(self):
        handler = self._library["handle"]
        handler.argtypes = ctypes.c_int, ctypes.py_object
        previous = signal.signal(signal.SIGINT, handler)
        try:
            yield self
        finally:
            signal.signal(signal.SIGINT, previous)

    def run(self, number, action):
        """Return whether the action reached its `number`th point, and the interrupt that came."""
        profile = sys.getprofile()
        # Code that has run often loses its points after `len` and the like, except under a
        # profiler. Python 3.11 would then never get past a function's first point.
        sys.setprofile(slice if sys.version_info >= (3, 12) else profile)
        try:
            self._library.arm(number)
            action()
            int()  # noqa: UP018 - one more point, for what a last finalizer has passed on
        except KeyboardInterrupt as interrupt:
            return True, interrupt
        finally:
            self._countdown.value = 0
            sys.setprofile(profile)
        return bool(self._has_fired.value), None
