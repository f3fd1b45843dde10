"""Each way of installing gives a package that works outside the checkout. Needs the network."""

import sys
import tarfile
import zipfile

import pytest
import uv

from generator.toolkit.pin import Pin
from tests.docs.tutorial import add_to, steps
from tests.support.checkouts import commit_all, copy_checkout, put, run, snapshot
from tests.support.headers import header_folder, real_headers
from tests.support.prose import runs, runs_in_headers

pytestmark = pytest.mark.install

UV = uv.find_uv_bin()
NVIDIAS = ("headers/nvidia", "generated/cudajit_bindings", "build", "docs/_build", "docs/reference")
REPORT = """
import importlib.util, cudajit
from cudajit import driver
assert not importlib.util.find_spec("pcpp"), "the generator's dependencies were installed"
assert "bytesize" in driver.cuMemAlloc.__doc__
print(driver.CUDA_VERSION)
"""
COMPILE = """
import cudajit
source = '#include <cuda_fp16.h>\\n#include <mma.h>\\n__global__ void k(__half* x) { *x = 1.0f; }'
print(cudajit.compile(source, arch="sm_80", cache=False).image[1:4].decode())
"""
WITHOUT_PROSE = """
import cudajit, numpy
from cudajit import driver
assert "CUresult cuMemAlloc(" in driver.cuMemAlloc.__doc__
program = cudajit.compile("__global__ void k(float* x) {}", options=["-lineinfo"], cache=False)
x = cudajit.to_device(numpy.arange(3, dtype="float32"))
program["k"][1, 1](x)
print(x.to_numpy())
for mistake in (lambda: driver.cuDeviceGet(9), lambda: cudajit.compile("", options=["-linefo"])):
    try:
        mistake()
    except Exception as error:
        print(error)
"""


class Environment:
    def __init__(self, folder, installer):
        self.folder, self.python = folder, folder / "bin" / "python"
        run(sys.executable, "-m", "venv", "--without-pip", folder)
        self.installer = {
            "pip": (sys.executable, "-m", "pip", "--python", self.python, "install"),
            "uv": (UV, "pip", "install", "--python", self.python),
        }[installer]

    def install(self, *arguments, **settings):
        run(*self.installer, *arguments, cwd=self.folder, **settings)

    def is_accelerated(self):
        program = "from cudajit_bindings._runtime import speedups; print(bool(speedups.native))"
        return self.output(program) == "True"

    def output(self, program, **settings):
        return run(self.python, "-c", program, cwd=self.folder, **settings).strip()


@pytest.fixture(params=["pip", "uv"])
def environment(request, tmp_path):
    return Environment(tmp_path / "environment", request.param)


@pytest.fixture
def checkout(tmp_path):
    return copy_checkout(tmp_path / "checkout")


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    """An sdist and a wheel, from a checkout that has NVIDIA's text lying in it."""
    checkout = copy_checkout(tmp_path_factory.mktemp("checkout"))
    (checkout / ".gitignore").unlink()
    put(checkout, {f"{folder}/a.py": "not ours" for folder in NVIDIAS})
    run(UV, "build", "--sdist", "--wheel", cwd=checkout, CUDAJIT_HEADERS=header_folder("12.4.1"))
    return checkout / "dist"


def test_the_sdist_holds_nothing_of_nvidias(dist):
    with tarfile.open(next(dist.glob("*.tar.gz"))) as sdist:
        names = sdist.getnames()
    assert any(name.endswith("headers/pin.toml") for name in names)
    assert not [name for name in names for folder in NVIDIAS if f"/{folder}/" in name]


def test_the_wheel_holds_the_two_packages_with_their_types(dist):
    names = zipfile.ZipFile(next(dist.glob("*.whl"))).namelist()
    packages = {name.partition("/")[0] for name in names if ".dist-info/" not in name}
    assert packages == {"cudajit", "cudajit_bindings"}
    assert {"cudajit/py.typed", "cudajit_bindings/py.typed"} <= set(names)
    assert "cudajit_bindings/a.py" not in names


def test_the_wheel_installs(dist, environment):
    environment.install(next(dist.glob("*.whl")))
    assert environment.output(REPORT) == "12040"
    assert environment.is_accelerated()


def test_a_wheel_without_nvidias_prose_works(checkout, tmp_path, fake_builds):
    run(UV, "build", "--wheel", cwd=checkout, CUDAJIT_DOCSTRINGS=0)
    (path,) = checkout.glob("dist/*.whl")
    quotations = runs_in_headers(real_headers().values())
    assert len(quotations) > 10_000
    with zipfile.ZipFile(path) as wheel:
        texts = {name: wheel.read(name).decode(errors="replace") for name in wheel.namelist()}
    assert not {(name, it) for name in texts for it in runs(texts[name]) if it in quotations}

    environment = Environment(tmp_path / "environment", "uv")
    environment.install(f"{path}[cu13]", "numpy")
    assert environment.is_accelerated()
    output = environment.output(WITHOUT_PROSE, CUDAJIT_DRIVER_LIBRARY=fake_builds[13050])
    assert output.startswith("[0. 1. 2.]")
    assert "CUDA_ERROR_INVALID_DEVICE" in output and "-lineinfo" in output


def test_the_sdist_installs_for_a_chosen_release_with_no_compiler(dist, environment):
    environment.install(f"{next(dist.glob('*.tar.gz'))}[cu12]", CUDAJIT_CUDA="12.9", CC="false")
    assert not environment.is_accelerated()
    assert environment.output(REPORT) == "12090"
    assert environment.output(COMPILE) == "ELF"


def test_a_git_url_installs_with_nvrtc_and_further_libraries(checkout, environment):
    commit_all(checkout)
    for path, text in steps():
        if path:
            add_to(checkout / path, text)
    run("gcc", "-shared", "-fPIC", "-o", "libtally.so", "tally.c", cwd=checkout / "../tally")
    # The path starts where the installer is run, and not in the clone that it builds in.
    further = {"CUDAJIT_LIBRARIES": "nvtx ../tally/tally.toml", "PWD": environment.folder}
    environment.install(f"cudajit[cu13] @ git+file://localhost{checkout}", **further)
    assert environment.output((checkout / "../tally/use.py").read_text()).endswith("3.0")
    assert environment.output("import cudajit.nvtx as it; print(it.NVTX_VERSION)") == "3"
    assert list(environment.folder.glob("lib/*/site-packages/cudajit-stubs/tally.pyi"))
    major, minor = map(int, Pin.load().release.split(".")[:2])
    assert int(environment.output(REPORT)) == 1000 * major + 10 * minor
    assert environment.is_accelerated()
    assert environment.output(COMPILE) == "ELF"


def test_an_editable_install_uses_the_checkout(checkout, environment):
    listing = snapshot(checkout / "generated/api")
    environment.install("-e", checkout, CUDAJIT_HEADERS=header_folder("11.8.0"))
    assert environment.output(REPORT) == "11080"
    where = environment.output("import cudajit_bindings; print(cudajit_bindings.__file__)")
    assert where == str(checkout / "generated/cudajit_bindings/__init__.py")
    assert snapshot(checkout / "generated/api") == listing
    assert environment.is_accelerated()


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"CUDAJIT_CUDA": "latest"}, r"error: unknown CUDA release 'latest'\. Known releases"),
        ({"CUDAJIT_CUDA": "12.7"}, r"cuda-toolkit\S*==12\.7\.\*"),
        ({"CUDAJIT_HEADERS": "/nowhere"}, "error: /nowhere does not exist"),
        ({"CUDAJIT_LIBRARIES": "cudnn"}, "error: unknown library 'cudnn'"),
        ({"CUDAJIT_DOCSTRINGS": "no"}, "error: CUDAJIT_DOCSTRINGS must be 1 to keep"),
    ],
    ids=["no-release", "never-released", "no-folder", "no-library", "no-switch"],
)
def test_a_bad_choice_of_headers_is_explained(checkout, environment, setting, message):
    with pytest.raises(AssertionError, match=message) as failure:
        environment.install(checkout, **setting)
    assert "Traceback" not in str(failure.value)
