"""Each operation meets each fault at its first point, then at its second, until none is left."""

import contextlib
import functools
import gc
import warnings

import pytest

import cudajit
from cudajit import driver as cu
from tests.cudajit.ownership.faults.interrupts import Interrupter
from tests.cudajit.ownership.faults.operations import OPERATIONS, SIZE
from tests.cudajit.ownership.faults.trial import Other, Trial

each_operation = pytest.mark.parametrize("prepare", OPERATIONS.values(), ids=OPERATIONS)


@pytest.fixture(autouse=True)
def _stage(fake, prepare, pretending):
    """The collector runs only when asked, and passes over all that the tests have imported."""
    fake.configure(recording=False)
    fake.set_parameters(8, 8)
    callbacks, gc.callbacks[:] = gc.callbacks.copy(), []  # Hypothesis's would swallow a Ctrl-C
    gc.freeze()
    gc.disable()
    try:
        with Trial(fake, prepare) as trial:  # a first use imports and looks up
            trial.operation()
        yield
    finally:
        gc.enable()
        gc.unfreeze()
        gc.callbacks[:] = callbacks


@pytest.fixture(scope="module")
def interrupter(tmp_path_factory):
    with Interrupter(tmp_path_factory.mktemp("interrupter")).installed() as installed:
        yield installed


def _numbers():
    yield from range(1, 5000)
    raise AssertionError("the points never end")


@contextlib.contextmanager
def noting(*facts):
    try:
        yield
    except BaseException as error:
        error.add_note(" ".join(map(str, facts)))
        raise


@each_operation
def test_ctrl_c_at_each_point(fake, prepare, interrupter, record_property):
    for point in _numbers():
        with noting("at point", point), Trial(fake, prepare) as trial:
            trial.may_leak = 1  # between the driver's call and its record
            has_fired, interrupt = interrupter.run(point, trial.operation)
            # Its traceback lives on meanwhile, as it would in a notebook.
            assert has_fired == (interrupt is not None), f"swallowed: {trial.unraisable}"
            trial.check_the_thread()
            trial.check_the_next_operation()
            del interrupt
        if not has_fired:
            break
    record_property("points", point - 1)
    assert point > 1


# If one of these fails, nothing can put the thread back as it was.
_UNDOING = ("cuCtxPopCurrent", "cuThreadExchangeStreamCaptureMode")


@each_operation
def test_each_driver_call_fails(fake, prepare, record_property):
    for number in _numbers():
        with noting("at call", number), Trial(fake, prepare) as trial:
            with contextlib.suppress(cudajit.CudaError), warnings.catch_warnings():
                warnings.simplefilter("ignore", RuntimeWarning)
                try:
                    fake.set_trap(number, status=cu.CUDA_ERROR_UNKNOWN)
                    trial.operation()
                finally:
                    failed = fake.remove_trap()
            # The call that failed may be the one that frees, even a whole context.
            ends_a_context = trial.context.closed or "context" in trial.scene.objects
            trial.may_leak = 10 if ends_a_context else 1
            if failed in _UNDOING:
                cu.cuThreadExchangeStreamCaptureMode(0)
            else:
                trial.check_the_thread()
            trial.check_the_next_operation()
        if not failed:
            break
    record_property("points", number - 1)


def _close(name, trial):
    if (it := trial.scene.objects.get(name)) is not None:
        it.close()


def _drop_all(trial):
    has_a_context = "context" in trial.scene.objects
    trial.scene.objects.clear()
    if has_a_context:
        gc.collect()


def _synchronize(trial):
    """This takes the operands that the parked call has just given its stream."""
    for it in list(trial.scene.objects.values()):
        if isinstance(it, cudajit.Stream) and not it.is_capturing:
            it.synchronize()
    cudajit.stats()


def _queue_as_well(trial):
    """The array's memory is freed as soon as nothing keeps it."""
    if stream := trial.scene.objects.get("stream"):
        cudajit.Device(0).set_current()
        cudajit.empty(SIZE).copy_from(trial.scene.foreign(), stream)


def _end_the_context(trial):
    trial.context.device.reset() if trial.context.is_primary else trial.context.close()


@each_operation
def test_another_thread_interferes_during_each_driver_call(fake, prepare, record_property):
    with Trial(fake, prepare) as trial:
        closable = [name for name, it in trial.scene.objects.items() if hasattr(it, "close")]
        names = set(trial.scene.objects)
    is_on_trust = names & {"handle", "ticket"}  # these must stay good, as the manual says
    ways = [(functools.partial(_close, name), False) for name in closable]
    ways += [(_synchronize, False), (_queue_as_well, False)]
    if not is_on_trust:
        ways += [(_drop_all, False), (_end_the_context, False), (_end_the_context, True)]
    elif "ticket" not in names:
        ways += [(_drop_all, False)]
    record_property("points", sum(_at_each_call(fake, prepare, *way) for way in ways))


def _at_each_call(fake, prepare, interfere, own_context):
    for number in _numbers():
        with (
            noting(interfere, "at call", number),
            Trial(fake, prepare, own_context=own_context) as trial,
        ):
            others = []

            def park(trial=trial, others=others):
                others.append(Other(functools.partial(interfere, trial)))
                # A reset waits for this call to return, once it has closed the context.
                while others[0].is_alive() and not trial.context.closed:
                    others[0].join(0.001)
                others[0].join(0.001)

            with contextlib.suppress(cudajit.ClosedError):
                try:
                    fake.set_trap(number, pause=park)
                    trial.operation()
                finally:
                    fake.remove_trap()
            for other in others:
                other.finish(cudajit.ClosedError)
            trial.check_the_thread()
            trial.check_the_next_operation()
        if not others:
            break
    return number - 1
