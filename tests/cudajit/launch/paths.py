"""A launch goes by C, by the quick packer in Python, or through the full check."""

import sys

from cudajit._launch.launching import Launcher
from cudajit._launch.native import extension

QUICKEST = "c" if extension else "python"


def launch_in_full(launch, *arguments):
    launch._launcher.launch_in_full(arguments)


def path_of(launch, *arguments, **named):
    """Launch, and return "c", "python" or "full"."""
    entered = set()
    previous = sys.getprofile()
    sys.setprofile(lambda frame, event, _: event == "call" and entered.add(frame.f_code))
    try:
        launch(*arguments, **named)
    finally:
        sys.setprofile(previous)
    if Launcher.launch_in_full.__code__ in entered:
        return "full"
    return "python" if Launcher.launch.__code__ in entered else "c"
