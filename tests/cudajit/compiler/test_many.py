"""`cudajit.compile_many`, on its own workers and on other executors."""

import os
import pty
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import Executor, ThreadPoolExecutor

import pytest

import cudajit
from cudajit_bindings import CompileError
from tests.cudajit.compiler.support import SAXPY, build, commands_naming, interruptible, output_of

STORE = "__global__ void k(int* p) { *p = VALUE; }"
SLOW = "#include <cub/block/block_radix_sort.cuh>"


def variant(value, **arguments):
    return {"source": STORE, "options": [f"-DVALUE={value}"], "arch": 90, **arguments}


def check_a_mix(executor):
    variants = [
        variant(1001),
        variant("missing"),
        variant(1, source="absent.cu"),
        variant(1, arch="hopper"),
        variant(1002, compiler="nvcc", cache=False),
    ]
    first, wrong, absent, refused, last = cudajit.compile_many(iter(variants), executor)
    assert " 1001;" in first.ptx and " 1002;" in last.ptx
    assert str(last.signature("k")) == "k(int*)"
    assert all(isinstance(each, CompileError) for each in (wrong, absent, refused))
    assert '"missing" is undefined' in wrong.diagnostics[0].message
    assert "variant 2" in str(absent) and isinstance(absent.__cause__, FileNotFoundError)
    assert isinstance(refused, cudajit.OptionError)


def test_outcomes_come_in_order_and_the_cache_is_shared(runs, monkeypatch, capfd):
    check_a_mix(None)
    assert " 1001;" in cudajit.compile(**variant(1001)).ptx
    assert (runs, capfd.readouterr()) == ([], ("", ""))
    monkeypatch.setattr(subprocess, "Popen", None)  # hits need no workers
    assert cudajit.compile_many([variant(1001)])[0].kernels == ("k",)
    assert cudajit.compile_many([]) == []


def test_an_executor_is_left_running():
    with ThreadPoolExecutor(2) as executor:
        check_a_mix(executor)
        assert executor.submit(int).result() == 0


def test_an_executor_that_takes_no_more_work_fails_each_variant():
    with ThreadPoolExecutor() as executor:
        pass
    outcomes = cudajit.compile_many([variant(1), variant(2)], executor)
    assert [type(outcome.__cause__) for outcome in outcomes] == [RuntimeError] * 2


def test_a_dask_cluster_whose_workers_are_in_another_folder(write):
    from distributed import Client

    settings = {"n_workers": 1, "threads_per_worker": 2, "host": "127.0.0.1"}
    with Client(dashboard_address=None, **settings) as client:
        check_a_mix(client.get_executor())
        write("inc/v.h", "#error this is the workers' folder\n")
        os.chdir(write("project/k.cu", f"#include <v.h>\n{STORE}").parent)
        for number in 1003, 1004:
            write("project/inc/v.h", f"#define VALUE {number}\n")
            variants = [{"source": "k.cu", "include_dirs": "inc", "arch": 90}]
            (program,) = cudajit.compile_many(variants, executor=client.get_executor())
            assert (program.name, f" {number};" in program.ptx) == ("k.cu", True)
        with pytest.raises(TypeError, match=r"client\.get_executor\(\)"):
            cudajit.compile_many(variants, client)


def test_a_script_needs_no_guard_and_a_terminal_shows_progress(write):
    variants = [variant(1), variant("missing"), variant(2)]
    script = f"import cudajit\nprint('start')\nprint(len(cudajit.compile_many({variants})))"
    terminal, its_end = pty.openpty()
    command = [sys.executable, write("script.py", script)]
    assert subprocess.check_output(command, stderr=its_end, timeout=120) == b"start\n3\n"
    assert os.read(terminal, 4096).endswith(b"\rcompiling: 3 of 3 done, 1 failed\r\n")


def test_what_python_prints_as_it_starts_is_no_answer(write, monkeypatch):
    folder = write("sitecustomize.py", "print('Tracing is on', end='', flush=True)").parent
    monkeypatch.setenv("PYTHONPATH", str(folder))
    assert cudajit.compile_many([variant(1)])[0].kernels == ("k",)


def test_workers_import_nothing_from_the_working_folder(write, monkeypatch):
    write("signal.py", "raise ImportError('a module for signal processing')")
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if os.path.isabs(entry)])
    assert cudajit.compile_many([variant(1)])[0].kernels == ("k",)


def test_workers_need_no_gpu_for_the_default_architecture(fake, monkeypatch):
    fake.configure(capability=(8, 6))
    monkeypatch.setenv("CUDAJIT_DRIVER_LIBRARY", "/nowhere")
    assert cudajit.compile_many([{"source": SAXPY}])[0].arch == "sm_86"


def workers_of_this_process():
    tasks = os.listdir("/proc/self/task")
    texts = [open(f"/proc/self/task/{task}/children").read() for task in tasks]  # noqa: SIM115
    return " ".join(texts).split()


def test_a_worker_that_dies_fails_only_its_own_variant():
    before = {*workers_of_this_process()}

    def kill_the_first():
        while not (new := {*workers_of_this_process()} - before):
            time.sleep(0.01)
        os.kill(int(new.pop()), signal.SIGKILL)

    (killer := threading.Thread(target=kill_the_first)).start()
    lost, kept = cudajit.compile_many([variant(1, source=SLOW), variant(2)], workers=1)
    killer.join()
    assert "variant 0" in str(lost) and "signal 9" in str(lost)
    assert kept.image == build(STORE, options="-DVALUE=2", cache=False).image
    assert {*workers_of_this_process()} == before


def test_ctrl_c_stops_the_workers(tmp_path):
    code = f"""if True:
        import sys, cudajit
        sys.path.append(sys.argv[1] + "/mark")
        try:
            cudajit.compile_many([dict(source={SLOW!r}, arch=90, cache=False)] * 500, workers=2)
        except KeyboardInterrupt:
            print("stopped")
    """
    with interruptible(code, tmp_path) as process:
        while len(commands_naming(tmp_path / "mark")) < 2:
            assert process.poll() is None, process.communicate()
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        assert (output_of(process), commands_naming(tmp_path / "mark")) == ("stopped", [])


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"variants": variant(1)}, TypeError, "list of dicts"),
        ({"variants": [SAXPY]}, TypeError, "variant 0: expected a dict"),
        ({"variants": [variant(1), variant(1, flags="")]}, TypeError, "variant 1.*'flags'"),
        ({"variants": [{}]}, TypeError, "variant 0.*'source'"),
        ({"variants": [], "executor": 4}, TypeError, "Executor"),
        ({"variants": [], "workers": 0}, ValueError, "1 or more, not 0"),
        ({"variants": [], "workers": 2.0}, ValueError, "an int of 1 or more, not 2.0"),
        ({"variants": [], "workers": 2, "executor": Executor()}, ValueError, "not both"),
    ],
)
def test_a_mistake_in_the_call_is_raised_before_any_work(arguments, error, message, cache_folder):
    with pytest.raises(error, match=message):
        cudajit.compile_many(**arguments)
    assert not cache_folder.exists()
