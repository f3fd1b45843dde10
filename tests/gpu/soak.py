"""Sixteen threads of mixed work. `python -m tests.gpu.soak OPERATIONS` prints what it left behind.

Each thread adds to a total on the GPU and to one on the host, and they must agree. The threads also
use some objects in common and close them under one another, and the main thread is sent Ctrl-Cs.
"""

import collections
import contextlib
import ctypes
import faulthandler
import gc
import itertools
import json
import os
import random
import signal
import sys
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

import cudajit
from cudajit import driver as cu

THREADS = 16
WIDTH = 32
SECONDS = 240
COMMON = ("plain", "ordered", "stream", "event", "kernel", "graph")
SOURCE = """
__global__ void add(long long *total, long long amount) {
    total[threadIdx.x] += amount;
}
__global__ void gather(long long *total, const int *x) { total[threadIdx.x] += x[threadIdx.x]; }
"""
# What a thread puts here is dropped by whichever thread comes next.
handed_over: collections.deque[object] = collections.deque(maxlen=8)

common: dict[str, Any] = {}  # any thread may use, close or replace these
interrupts = collections.Counter[str]()


def renew(name, program):
    """Close one of the common objects, which other threads are using, and put another there."""
    if old := common.get(name):
        (old.module if name == "kernel" else old).close()
    if name == "kernel":
        module = cudajit.Module(program.image)
        common[name] = module.function(program.lowered_name("add"), program.signature("add"))
    elif name == "graph":
        with cudajit.Stream(non_blocking=True) as stream, stream.capture() as graph:
            program["add"][1, WIDTH, stream](cudajit.empty(WIDTH, "int64"), 1)
        common[name] = graph
    elif name == "ordered":
        with cudajit.Stream(non_blocking=True) as stream:
            buffer = cudajit.empty(WIDTH, "int64", stream=stream)
            stream.synchronize()
        common[name] = buffer
    else:
        common[name] = {
            "plain": lambda: cudajit.empty(WIDTH, "int64"),
            "stream": lambda: cudajit.Stream(non_blocking=True),
            "event": cudajit.Event,
        }[name]()


def use_the_common_objects(own_stream):
    with contextlib.suppress(cudajit.ClosedError):
        stream, event = common["stream"], common["event"]
        common["kernel"][1, WIDTH, stream](common["plain"], 1)
        common["kernel"][1, WIDTH, own_stream](common["ordered"], 1)
        common["graph"].launch(stream)
        common["ordered"].__dlpack__(stream=int(own_stream.handle))
        event.record(stream).synchronize()
        stream.is_ready()


class Worker:
    """Each step returns how many operations it made."""

    kernels_run = True

    def __init__(self, program, seed):
        self.program, self.add, self.gather = program, program["add"], program["gather"]
        self.random = random.Random(seed)
        # A capture on a blocking stream would forbid every thread the default stream.
        self.stream = cudajit.Stream(non_blocking=True)
        self.side = cudajit.Stream(non_blocking=True)
        self.total = cudajit.zeros(WIDTH, "int64", stream=self.stream)
        self.expected = self.expected_callbacks = 0
        self.callbacks = collections.Counter[str]()

    def amount(self, times=1):
        amount = self.random.randrange(1, 1000)
        self.expected += times * amount
        return amount

    def launches(self):
        for _ in range(10):
            self.add[1, WIDTH, self.stream](self.total, self.amount())
        return 10

    def consume(self, buffer):
        self.gather[1, WIDTH, self.stream](self.total, buffer)
        return buffer

    def filled(self, stream):
        return cudajit.empty(WIDTH, "int32", stream=stream).fill(self.amount(), stream)

    def temporary(self):
        self.consume(self.filled(self.stream))
        return 3

    def upload(self):
        self.consume(cudajit.to_device(np.full(WIDTH, self.amount(), "int32"), stream=self.stream))
        return 3

    def across_streams(self):
        buffer = self.filled(self.side)
        self.stream.wait(self.side.record())
        self.consume(buffer)
        return 5

    def garbage(self):
        cycle = [self.consume(self.filled(self.stream)), cudajit.Event().record(self.stream)]
        cycle.append(cycle)
        return 5

    def plain_memory(self):
        handed_over.append(
            self.consume(cudajit.empty(WIDTH, "int32").fill(self.amount(), self.stream))
        )
        return 3

    def pinned_memory(self):
        staging = cudajit.pinned(WIDTH, "int32")
        np.asarray(staging)[:] = self.amount()
        self.consume(staging)
        return 2

    def new_stream(self):
        handed_over.append(self.side)
        self.side = cudajit.Stream(non_blocking=True)
        return 1

    def callback(self):
        """The buffer dies on the driver's thread."""
        self.stream.add_callback(self.called, self.consume(self.filled(self.stream)))
        self.expected_callbacks += 1
        return 4

    def called(self, *operands):
        self.callbacks["all"] += 1

    def capture(self):
        doomed = self.consume(self.filled(self.stream))
        with self.stream.capture() as graph:
            self.add[1, WIDTH, self.stream](self.total, self.amount(times=3))
            del doomed
            gc.collect(0)
            self.stream.add_callback(self.called)
        for _ in range(3):
            graph.launch(self.stream)
        self.expected_callbacks += 3
        handed_over.append(graph)
        return 9

    def share(self):
        use_the_common_objects(self.stream)
        return 7

    def close_under_others(self):
        renew(self.random.choice(COMMON), self.program)
        return 2

    def collect(self):
        gc.collect(1)
        return 1

    def check(self):
        totals = self.total.to_numpy(self.stream).tolist()
        assert totals == [self.expected if self.kernels_run else 0] * WIDTH
        self.stream.synchronize()
        assert self.callbacks["all"] == self.expected_callbacks
        return 2

    def run(self, operations):
        weights = {
            self.launches: 1000,
            self.temporary: 200,
            self.upload: 100,
            self.across_streams: 100,
            self.garbage: 50,
            self.share: 50,
            self.callback: 30,
            self.check: 20,
            self.capture: 10,
            self.collect: 10,
            self.close_under_others: 10,
            self.new_stream: 5,
            self.plain_memory: 2,
            self.pinned_memory: 1,
        }
        done = collections.Counter[str]()
        while done.total() < operations:
            for step in self.random.choices(list(weights), list(weights.values()), k=20):
                done[step.__name__] += step()
        self.check()
        return done


def fork():
    """The child inherits every thread's objects, and must free none of them."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        child = os.fork()
    if not child:
        is_told = False
        try:
            handed_over.clear()
            gc.collect()
            cudajit.empty(1)
        except cudajit.Error as error:
            is_told = "spawn" in str(error)
        finally:
            os._exit(0 if is_told else 1)
    assert os.waitpid(child, 0)[1] == 0


def interrupt(number, frame):
    interrupts["sent"] += 1
    raise KeyboardInterrupt


def be_interrupted(program, is_over):
    """Work on the main thread, with a Ctrl-C at a random moment of each stretch."""
    worker = Worker(program, seed=-1)
    steps = worker.temporary, worker.upload, worker.across_streams, worker.capture, worker.share
    signal.signal(signal.SIGALRM, interrupt)
    for stretch in itertools.count():
        if stretch >= 50 and is_over():
            return
        try:
            signal.setitimer(signal.ITIMER_REAL, worker.random.uniform(0.0001, 0.02))
            while True:  # for ever, if the interrupt is swallowed
                worker.random.choice(steps)()
        except KeyboardInterrupt:
            interrupts["arrived"] += 1
        assert not worker.stream.is_capturing
        worker.stream.synchronize()


def work(program, operations, first_seed):
    def thread(seed):
        return Worker(program, seed).run(operations / THREADS)

    for name in COMMON:
        renew(name, program)
    with ThreadPoolExecutor(THREADS) as pool:
        results = [pool.submit(thread, first_seed + number) for number in range(THREADS)]
        time.sleep(0.2)
        fork()
        be_interrupted(program, lambda: all(it.done() for it in results))
    common.clear()
    return sum((it.result() for it in results), collections.Counter())


def warm_up(program, operations):
    """The driver keeps half a MiB for each of the most streams that were ever open at once.

    How many that is in the soak depends on timing, so more are opened here.
    """
    total = cudajit.zeros(WIDTH, "int64")
    for stream in [cudajit.Stream(non_blocking=True) for _ in range(200)]:
        program["add"][1, WIDTH, stream](total, 1)
    work(program, operations, first_seed=0)


def usage(context):
    handed_over.clear()
    for _ in range(3):
        gc.collect()
        context.synchronize()
    # Otherwise the resident size would show what malloc keeps for later, not what is in use.
    ctypes.CDLL(None).malloc_trim(0)
    free, total = cu.cuMemGetInfo()
    resident_pages = int(Path("/proc/self/statm").read_text().split()[1])
    return {
        "device_bytes": total - free,
        "host_bytes": resident_pages * os.sysconf("SC_PAGE_SIZE"),
        "python_blocks": sys.getallocatedblocks(),
        **cudajit.stats()._asdict(),
    }


def main(operations):
    faulthandler.enable()
    faulthandler.dump_traceback_later(SECONDS, exit=True)
    context = cudajit.Context.primary(cudajit.Device(0))
    context.set_current()
    program = cudajit.compile(SOURCE)
    warm_up(program, operations // 10)
    before, start = usage(context), time.monotonic()
    done = work(program, operations, first_seed=THREADS)
    seconds, after = time.monotonic() - start, usage(context)
    growth = {name: after[name] - before[name] for name in before}
    report = {"operations": done, "seconds": seconds, "interrupts": interrupts}
    print(json.dumps({**report, "growth": growth, "after": after}))


if __name__ == "__main__":
    main(int(sys.argv[1]))
