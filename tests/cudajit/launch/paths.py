"""A launch goes by C, by the quick packer in Python, or through the full check."""

import contextlib
import sys

from hypothesis import HealthCheck, settings

from cudajit._launch.native import extension

QUICKEST = "c" if extension else "python"
SEEDED = settings(
    derandomize=True,
    deadline=None,
    max_examples=200,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


def launch_in_full(launch, *arguments):
    launch._launcher.launch_in_full(arguments)


@contextlib.contextmanager
def entered_functions():
    """Gather the qualified names of the Python functions that run."""
    entered, previous = set(), sys.getprofile()
    sys.setprofile(
        lambda frame, event, _: event == "call" and entered.add(frame.f_code.co_qualname)
    )
    try:
        yield entered
    finally:
        sys.setprofile(previous)


def path_of(launch, *arguments, **named):
    """Launch, and return "c", "python" or "full"."""
    with entered_functions() as entered:
        launch(*arguments, **named)
    if "Launcher.launch_in_full" in entered:
        return "full"
    return "python" if "Launcher.launch" in entered else "c"


def outcome(launches, action):
    """Return what reached the driver, or the error."""
    launches.clear()
    try:
        action()
    except Exception as error:
        return type(error), str(error), len(launches)
    return list(launches)


def agreed_outcome(launches, launch, *arguments):
    """Return the outcome of a launch, which must be the same before and after the full check's."""
    quick = outcome(launches, lambda: launch(*arguments))
    assert quick == outcome(launches, lambda: launch_in_full(launch, *arguments))
    assert quick == outcome(launches, lambda: launch(*arguments))
    return quick


def work_in(fake):
    """Return, and forget, the calls that have put something on a stream."""
    names = "cuEventRecordWithFlags", "cuStreamWaitEvent", "cuMemcpyAsync", "cuLaunchKernelEx"
    calls = [
        # Streams 0 and 1 are both the default one. A launch's arguments point to its own frame.
        (it.name, "Launch" in it.name or [word * (word != 1) for word in it.arguments])
        for it in fake.calls(*names)
    ]
    fake.forget()
    return calls
