"""One run of one operation, and what must hold after it whatever went wrong."""

import gc
import sys
import threading
import traceback
import warnings

import cudajit
from cudajit import driver as cu
from tests.cudajit.ownership.faults.operations import Scene

_KINDS = ("allocations", "streams", "modules", "templates", "graphs", "contexts")
_PATIENCE = 10  # seconds


class Other(threading.Thread):
    """A thread that may hang without hanging the tests."""

    def __init__(self, action):
        super().__init__(daemon=True)
        self.action, self.error = action, None
        self.start()

    def run(self):
        try:
            self.action()
        except BaseException as error:
            self.error = error
        self.action = None

    def finish(self, *harmless):
        self.join(_PATIENCE)
        assert not self.is_alive(), "another thread hangs"
        error, self.error = self.error, None
        if error and not isinstance(error, harmless):
            raise error


class Trial:
    """While this is entered, the GPU does nothing that nobody waits for."""

    def __init__(self, fake, prepare, *, own_context=False):
        self.fake, self._prepare, self._own_context = fake, prepare, own_context
        self.may_leak = 0

    def __enter__(self):
        for device in 1, 0:
            cudajit.Device(device).set_current()
        self._before = self._live()
        self.fake.check_order("frees")
        self._lazy = self.fake.lazy()
        self._lazy.__enter__()
        self.unraisable, self._hook = [], sys.unraisablehook
        sys.unraisablehook = lambda report: self.unraisable.append(
            "".join(traceback.format_exception(report.exc_value))
        )
        self.context = cudajit.Context() if self._own_context else cudajit.Context.current()
        self.context.set_current()
        self._handle = self.context.handle
        self.scene = Scene(self.fake)
        self.operation = self._prepare(self.scene)
        return self

    def _live(self):
        return sum(map(self.fake.live, _KINDS))

    def check_the_thread(self):
        """It has the context and the capture mode that it had, and no stream is being captured."""
        if not self.context.closed:
            assert cu.cuCtxGetCurrent() == self._handle
        assert cu.cuThreadExchangeStreamCaptureMode(0) == 0
        for it in self.scene.objects.values():
            assert not (isinstance(it, cudajit.Stream) and not it.closed and it.is_capturing)

    def check_the_next_operation(self):
        """On another thread, which any lock that is still held would stop. Nothing here waits."""

        def use_everything():
            for it in list(self.scene.objects.values()):
                if isinstance(it, cudajit.Buffer) and not it.closed:
                    assert it.__cuda_array_interface__["data"][0] == it.handle
                if isinstance(it, cudajit.Stream) and not it.closed:
                    cudajit.zeros(4, stream=it)
                if isinstance(it, cudajit.Graph) and not it.closed:
                    it.launch()
                if isinstance(it, cudajit.Kernel) and not it.module.closed:
                    it.set_attribute("max_dynamic_shared_size_bytes", 0)
            cudajit.stats()

        Other(use_everything).finish()

    def __exit__(self, kind, *details):
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("error")
                self._wind_up(is_checked=kind is None)
        finally:
            sys.unraisablehook = self._hook

    def _wind_up(self, is_checked):
        # All is dropped before the work runs, so the fake sees whatever was not kept.
        self.operation = None
        has_a_context = "context" in self.scene.objects
        self.scene.objects.clear()
        if has_a_context:  # nothing else may need the collector
            gc.collect()
        self._lazy.__exit__(None, None, None)
        if not is_checked:
            return
        for _ in range(2):  # the first round frees stream-ordered memory, and the second waits
            for context in self.context, cudajit.Context.primary(1), cudajit.Context.primary(0):
                if not context.closed:
                    context.synchronize()
        if not self.context.closed:
            for handle in self.scene.handles:
                cu.cuStreamDestroy(handle)
        self.scene.pool.clear()
        assert (self.fake.take_fault(), self.unraisable) == (None, [])
        assert cudajit.stats() == (0, 0, 0, 0, 0, 0)
        self.context.close()
        for device in 1, 0:
            cudajit.Device(device).set_current()
        assert self._live() - self._before <= self.may_leak
        assert cudajit.to_device(b"ab").to_bytes() == b"ab"
