"""The topic modules, and ``python -m cudajit``."""

import importlib
import json
import os
import subprocess
import sys

import pytest

import cudajit
from cudajit import driver as cu

TOPICS = {
    "device": ("Device", "cuDeviceGetName"),
    "context": ("Context", "cuCtxSynchronize"),
    "memory": ("Buffer", "cuMemAllocAsync"),
    "module": ("Module", "cuModuleLoadData"),
    "stream": ("Stream", "cuStreamCreate"),
    "event": ("DelimitedEvent", "cuEventRecord"),
    "graph": ("Graph", "cuGraphLaunch"),
    "launch": ("Kernel", "cuLaunchKernel"),
}


def python(*arguments, **environment):
    return subprocess.run(
        [sys.executable, *arguments],
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
        timeout=120,
    )


@pytest.mark.release
@pytest.mark.parametrize("topic", TOPICS)
def test_a_topic_offers_its_class_and_its_functions(topic):
    module, (owner, function) = importlib.import_module(f"cudajit.{topic}"), TOPICS[topic]
    assert getattr(module, owner) is getattr(cudajit, owner)
    assert getattr(module, function) is getattr(cu, function)
    assert {owner, function} <= set(dir(module))
    assert all(hasattr(module, name) for name in dir(module))
    assert not hasattr(module, "cuTexObjectCreate")


@pytest.mark.release
@pytest.mark.parametrize("topic", TOPICS)
def test_completion_offers_no_private_helper(topic):
    names = {it for it in dir(getattr(cudajit, topic)) if not hasattr(cu, it)}
    assert names - set(cudajit.__all__) <= {
        "EventCounts",
        "IpcHandle",
        "Launch",
        "MemoryInfo",
        "Occupancy",
    }


@pytest.mark.release
def test_every_public_name_exists():
    assert all(hasattr(cudajit, name) for name in dir(cudajit))


def test_completion_offers_the_further_libraries_that_were_generated():
    script = """if True:
        import cudajit, cudajit_bindings
        cudajit_bindings.LIBRARIES = ("driver", "cufft", "mine")
        print(*(name for name in dir(cudajit) if name not in cudajit.__all__))
        print(dir(cudajit).count("driver"))
    """
    assert python("-c", script).stdout == "__version__ cufft mine\n1\n"


def test_a_library_that_the_bindings_lack_is_named_when_it_is_used():
    script = """if True:
        import cudajit_bindings
        cudajit_bindings.LIBRARIES = ("driver", "nvrtc")
        from cudajit import *
        print(dir(nvfatbin))
        for use in (lambda: nvfatbin.nvFatbinCreate, lambda: link(b".version 8.0", arch=90)):
            try:
                use()
            except UnavailableError as error:
                print(error)
    """
    names, fatbin, link = python("-c", script).stdout.splitlines()
    assert names == "[]"
    assert "without the header of nvfatbin" in fatbin
    assert "without the header of nvjitlink" in link


def test_a_further_library_that_was_not_generated_says_how_to_get_it(monkeypatch):
    monkeypatch.setattr("cudajit_bindings.OPTIONAL", ("cuabsent",))
    with pytest.raises(ModuleNotFoundError, match="make generate LIBRARIES=cuabsent"):
        from cudajit import cuabsent  # noqa: F401
    with pytest.raises(AttributeError, match="make generate LIBRARIES=cuabsent"):
        _ = cudajit.cuabsent


def test_importing_loads_nothing_else():
    script = "import sys; old = set(sys.modules); import cudajit; print(set(sys.modules) - old)"
    assert python("-c", script).stdout == "{'cudajit'}\n"


def test_a_type_checker_sees_through_the_topics(tmp_path):
    import cudajit_bindings

    (tmp_path / "user.py").write_text(
        "import cudajit\n"
        "reveal_type(cudajit.stream.cuStreamCreate(0))\n"
        "reveal_type(cudajit.empty(4)[1:].fill(0, cudajit.Stream()))\n"
        "cudajit.stream.cuStreamCreat\n"
    )
    roots = [os.path.dirname(package.__path__[0]) for package in (cudajit, cudajit_bindings)]
    options = "--config-file=", "--follow-imports=silent", f"--cache-dir={tmp_path}"
    result = python("-m", "mypy", *options, tmp_path / "user.py", MYPYPATH=os.pathsep.join(roots))
    handle, buffer, typo, _ = result.stdout.splitlines()
    assert handle.endswith('.CUstream"')
    assert buffer.endswith('"cudajit.memory.Buffer"')
    assert 'has no attribute "cuStreamCreat"' in typo


def report(driver):
    """Return the report as text and as JSON."""
    runs = [
        python("-m", "cudajit", *flags, CUDAJIT_DRIVER_LIBRARY=str(driver))
        for flags in ([], ["--json"])
    ]
    assert [(run.returncode, run.stderr) for run in runs] == [(0, "")] * 2
    return runs[0].stdout, json.loads(runs[1].stdout)


def test_the_report_describes_each_device(fake_builds, fake_version):
    text, facts = report(fake_builds[fake_version])
    version = {12000: "12.0", 13050: "13.5"}[fake_version]
    assert f"CUDA {version} at {fake_builds[fake_version]}" in text
    assert "Fake GPU 1, compute capability 9.0" in text
    assert (facts["driver"]["version"], facts["driver"]["error"]) == (version, None)
    second = facts["devices"][1]
    assert second["uuid"] == "10111213-1415-1617-1819-1a1b1c1d1e1f"
    assert (second["peers"], second["free_memory"]) == ([0], 1 << 30)
    assert (second["attributes"]["warp_size"], second["limits"]["stack_size"]) == (32, 1024)


def test_the_report_is_useful_without_a_driver(tmp_path):
    text, facts = report(tmp_path / "absent.so")
    assert "absent.so" in facts["driver"]["error"]
    assert facts["devices"] == []
    assert "not found" in text
    assert facts["speedups"]["description"] in text
    assert facts["nvrtc"]["path"] in text
    assert facts["headers"]["include_dirs"][0] in text
    assert "sm_90" in facts["nvrtc"]["architectures"]


def test_the_report_does_not_look_for_headers_without_nvrtc(tmp_path):
    absent = str(tmp_path / "absent.so")
    text = python(
        "-m", "cudajit", CUDAJIT_DRIVER_LIBRARY=absent, CUDAJIT_NVRTC_LIBRARY=absent
    ).stdout
    assert "headers    not searched for, since they must match NVRTC" in text


def test_the_report_is_quiet_when_its_reader_has_left(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    environment = {**os.environ, "CUDAJIT_DRIVER_LIBRARY": str(tmp_path / "absent.so")}
    with open(writer, "wb") as pipe:
        command = sys.executable, "-m", "cudajit"
        result = subprocess.run(command, env=environment, stdout=pipe, stderr=subprocess.PIPE)
    assert (result.returncode, result.stderr) == (0, b"")


def test_the_report_blames_a_variable_that_names_no_program(tmp_path):
    absent = str(tmp_path / "absent")
    text = python("-m", "cudajit", CUDAJIT_DRIVER_LIBRARY=absent, CUDAJIT_NVCC=absent).stdout
    assert f"nvcc       CUDAJIT_NVCC names {absent}, which is not a program" in text


@pytest.mark.parametrize("fake_version", [13050])
def test_the_report_survives_a_device_that_refuses_a_context(run_on_fake):
    result = run_on_fake("""
        import runpy
        fake.fail("cuDevicePrimaryCtxRetain", 46)
        runpy.run_module("cudajit", run_name="__main__")
    """)
    first, second = result.stdout.split("device 1 ")
    assert "CUDA_ERROR_DEVICE_UNAVAILABLE" in first
    assert "warp_size" in first
    assert "MiB free" in second
