"""What needs a process of its own: exit, fork, reset and first use."""

import pytest

pytestmark = pytest.mark.release


def check(result, output=""):
    assert (result.returncode, result.stderr, result.stdout.strip()) == (0, "", output)


def test_exit_with_live_objects_and_queued_work(run_script):
    script = """
        import time, cudajit
        stream, other = cudajit.Stream(), cudajit.Stream(non_blocking=True)
        kept = [cudajit.pinned(8), cudajit.managed(8), cudajit.register(bytearray(8))]
        kept += [cudajit.empty(8, stream=other), cudajit.Event(), cudajit.Context(), kept]
        kept += [kept[0].host_view(), cudajit.Stream.wrap(stream)]
        with other.capture() as graph:
            kept[3].fill(1, other)
            other.add_callback(print, "graph")
        stream.add_callback(time.sleep, 0.2)
        cudajit.empty(8).copy_from(kept[0], stream)
        other.wait(stream.record())
        graph.launch(other)
    """
    check(run_script(script), "graph")


def test_use_after_exit_is_a_closed_error(run_script):
    script = """
        import atexit
        @atexit.register
        def late():
            for use in (buffer.to_bytes, cudajit.Stream):
                try:
                    use()
                except cudajit.ClosedError as error:
                    print(str(error).endswith("is exiting"))
        import cudajit
        buffer = cudajit.empty(8)
    """
    check(run_script(script), "True\nTrue")


def test_a_forked_child_is_told_to_spawn_and_releases_nothing(run_script):
    script = """
        import gc, os, sys, warnings, cudajit
        warnings.simplefilter("ignore", DeprecationWarning)  # forking with threads
        stream = cudajit.Stream()
        buffer = cudajit.to_device(b"abcd", stream=stream)
        stream.synchronize()
        if not os.fork():
            for use in (buffer.to_bytes, cudajit.Stream, cudajit.Device, lambda: cudajit.empty(1)):
                try:
                    use()
                except cudajit.Error as error:
                    print("spawn" in str(error))
            cudajit.set_call_hook(print)
            buffer.close()
            del buffer, stream
            gc.collect()
            sys.exit()
        print(os.wait()[1], buffer.to_bytes())
    """
    check(run_script(script), "True\nTrue\nTrue\nTrue\n0 b'abcd'")


@pytest.mark.parametrize("reset", ["cudajit.Device(0).reset()", "cu.cuDevicePrimaryCtxReset(0)"])
def test_life_goes_on_after_a_reset(run_script, reset):
    script = f"""
        import cudajit
        from cudajit import driver as cu
        stream = cudajit.Stream()
        old = [cudajit.empty(8).fill(1, stream), cudajit.zeros(8, stream=stream), stream.record()]
        cu.cuCtxSynchronize()
        {reset}
        new = cudajit.to_device(b"ab")
        print([it.closed for it in (stream, *old)])
        del stream, old
        print(new.to_bytes(), cudajit.stats().buffers)
    """
    check(run_script(script), "[True, True, True, True]\nb'ab' 1")


def test_a_context_of_other_code_is_used_and_may_be_destroyed_by_it(run_script):
    script = """
        import cudajit
        from cudajit import driver as cu
        cu.cuInit(0)
        handle = cu._older.cuCtxCreate_v2(0, 0)
        buffer = cudajit.to_device(b"ab")
        print(buffer.context.handle == handle, cu.cuDevicePrimaryCtxGetState(0)[1])
        cu.cuCtxDestroy(handle)
        del buffer
        print(cudajit.to_device(b"cd").context.is_primary)
    """
    check(run_script(script), "True 0\nTrue")


def test_32_threads_make_their_first_calls_at_once(run_script):
    script = """
        import threading, cudajit
        from concurrent.futures import ThreadPoolExecutor
        start = threading.Barrier(32)
        def work(number):
            start.wait()
            make = (cudajit.Stream, cudajit.Event, cudajit.Device, lambda: cudajit.empty(1))
            make[number % 4]()
            buffer = cudajit.to_device(bytes([number]))
            return buffer.context, buffer.to_bytes()[0]
        contexts, numbers = zip(*ThreadPoolExecutor(32).map(work, range(32)))
        print(len(set(contexts)), numbers == tuple(range(32)))
    """
    check(run_script(script), "1 True")


def test_numpy_is_never_imported_and_no_exception_is_raised_on_the_way(run_script):
    script = """
        import sys, cudajit
        def work():
            stream = cudajit.Stream()
            buffer = cudajit.to_device(b"abcd", stream=stream)
            with stream.capture() as graph:
                cudajit.empty(4).copy_from(buffer[:].fill(1, stream), stream)
            graph.launch(stream)
            cudajit.Stream().wait(stream.record())
            stream.is_ready(), buffer.to_bytes(), cudajit.Device(0).attributes(), cudajit.stats()
        def trace(frame, event, argument):
            if event == "exception" and argument[0] not in (StopIteration, GeneratorExit):
                print(frame.f_code.co_filename, frame.f_lineno, argument[1])
            return trace
        work()  # importing raises and catches plenty
        sys.settrace(trace)
        work()
        sys.settrace(None)
        print("numpy" in sys.modules)
    """
    check(run_script(script), "False")


def test_trace_prints_each_call(run_script):
    result = run_script("import cudajit; cudajit.empty(1).close()", CUDAJIT_TRACE="1")
    assert (result.returncode, result.stdout) == (0, "")
    assert 0 < result.stderr.index("cuMemAlloc") < result.stderr.index("cuMemFree")
