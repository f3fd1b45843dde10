"""Fetching, by real pip and uv, from an index of small wheels that the test builds."""

import base64
import functools
import hashlib
import os
import re
import socket
import sys
import threading
import zipfile
from dataclasses import replace
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import uv
from packaging.requirements import Requirement

from generator import commands
from generator.errors import GeneratorError
from generator.library import load_libraries
from generator.selection import select
from generator.toolkit import load_headers, pin, releases, wheels

TEXTS = {"cuda.h": "driver 99.1\n", "cudaTypedefs.h": "types\n", "nvJitLink.h": "link 99.1\n"}


def build_wheel(folder, name, version, headers=None, requires=()):
    stem = f"{name.replace('-', '_')}-{version}"
    metadata = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    files = {
        f"{stem}.dist-info/METADATA": "\n".join(
            metadata + [f"Requires-Dist: {r}" for r in requires]
        ),
        f"{stem}.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        **{f"nvidia/{name}/include/{header}": text for header, text in (headers or {}).items()},
    }
    record = [f"{stem}.dist-info/RECORD,,"]
    with zipfile.ZipFile(folder / f"{stem}-py3-none-any.whl", "w") as wheel:
        for path, text in files.items():
            wheel.writestr(path, text)
            digest = base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest())
            record.append(f"{path},sha256={digest.decode().rstrip('=')},{len(text)}")
        wheel.writestr(f"{stem}.dist-info/RECORD", "\n".join(record))


@pytest.fixture(autouse=True)
def index(tmp_path, monkeypatch):
    """Releases 99.1.0 and 99.1.1, which lack NVRTC and nvFatbin, and a later nvJitLink."""
    folder = tmp_path / "index"
    folder.mkdir()
    requires = ["runtime==99.1.5.*; extra == 'cudart'", "link<100,>=99.1.7; extra == 'nvjitlink'"]
    for version in ("99.1.0", "99.1.1.0"):
        build_wheel(folder, "cuda-toolkit", version, requires=requires)
    build_wheel(
        folder, "runtime", "99.1.5", {"cuda.h": "driver 99.1\r\n", "cudaTypedefs.h": "types\n"}
    )
    build_wheel(folder, "link", "99.1.7", {"nvJitLink.h": "link 99.1\n"})
    build_wheel(folder, "link", "99.2.0", {"nvJitLink.h": "link 99.2\n"})

    for name in list(os.environ):
        if name == "UV" or name.startswith(("PIP_", "UV_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    settings = tmp_path / "uv.toml"
    settings.write_text(f"[pip]\nno-index = true\nfind-links = ['{folder}']\n")
    monkeypatch.setenv("UV_CONFIG_FILE", str(settings))
    monkeypatch.setenv("UV_NO_CACHE", "1")
    monkeypatch.setenv("UV", uv.find_uv_bin())
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_DISABLE_PIP_VERSION_CHECK", "1")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", folder.as_uri())

    monkeypatch.setattr(releases, "CACHE", tmp_path / "cache")
    monkeypatch.setattr(pin, "PIN_FILE", tmp_path / "pin.toml")
    pin.Pin("99.0.0", {}, {}).save()
    releases._toolkit.cache_clear()
    yield folder
    releases._toolkit.cache_clear()


@pytest.fixture(params=["pip", "uv"])
def installer(request, monkeypatch):
    if request.param == "pip":
        monkeypatch.delenv("UV")


def take_away(index):
    for wheel in index.iterdir():
        wheel.unlink()
    releases._toolkit.cache_clear()


def test_a_release_gets_its_own_headers_and_only_once(index, installer):
    assert load_headers("99.1.0").texts == TEXTS
    take_away(index)
    again = load_headers("99.1.0")
    assert again.texts == TEXTS
    assert (again.folder / "cuda.h").read_text() == TEXTS["cuda.h"]


def test_a_header_is_sought_again_once_its_extra_is_mended():
    libraries = load_libraries()
    mistyped = [replace(each, extra=each.extra.replace("link", "lnik")) for each in libraries]
    assert "nvJitLink.h" not in load_headers("99.1.0", libraries=mistyped).texts
    assert load_headers("99.1.0", libraries=libraries).texts == TEXTS


@pytest.mark.parametrize("asked", ["99", "99.1", "99.1.1", "99.1.1.0"])
def test_a_release_given_in_part_is_the_newest(asked):
    assert load_headers(asked).release == "99.1.1"


def test_offline_a_release_given_in_part_is_the_newest_fetched(index, capsys):
    load_headers("99.1.0")
    take_away(index)
    assert load_headers("99.1").release == "99.1.0"
    assert "using 99.1.0" in capsys.readouterr().err


def test_an_unknown_release_lists_known_ones(installer):
    with pytest.raises(GeneratorError, match=r"unknown CUDA release '98\.0'.*12\.9\.1.*99\.1\.1"):
        load_headers("98.0")


def test_no_network_is_not_taken_for_an_unknown_release(monkeypatch, installer):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}/simple"
        for name in ("PIP_NO_INDEX", "PIP_FIND_LINKS", "UV_CONFIG_FILE"):
            monkeypatch.delenv(name)
        settings = {"PIP_INDEX_URL": url, "UV_DEFAULT_INDEX": url, "UV_NO_CONFIG": "1"}
        for name, value in {**settings, "PIP_RETRIES": "1", "UV_HTTP_RETRIES": "0"}.items():
            monkeypatch.setenv(name, value)
        with pytest.raises(GeneratorError, match=r"cannot download.*HEADERS=.*Connection refused"):
            load_headers("99.1.0")


def test_installed_wheels_spare_the_download_unless_overwritten(index, tmp_path, monkeypatch):
    site = tmp_path / "site"
    for name in ("cuda_toolkit-99.1.0", "runtime-99.1.5", "link-99.1.7"):
        with zipfile.ZipFile(index / f"{name}-py3-none-any.whl") as wheel:
            wheel.extractall(site)
    monkeypatch.syspath_prepend(site)
    (site / "nvidia/link/include/nvJitLink.h").write_text("of another wheel")
    (index / "runtime-99.1.5-py3-none-any.whl").unlink()
    assert load_headers("99.1.0").texts == TEXTS


def test_what_a_header_includes_comes_along_from_any_of_its_wheels(index):
    requires = ["main==99.3.1; extra == 'cudart'", "compiler==99.3.2; extra == 'nvcc'"]
    build_wheel(index, "cuda-toolkit", "99.3.0", requires=requires)
    runtime = {"cuda.h": "", "cuda_runtime_api.h": '#include "crt/a.h"\n#include <stdlib.h>\n'}
    compiler = {"crt/a.h": '#include "b.h"\n', "crt/b.h": "b\n", "nvvm.h": "nvvm\n"}
    build_wheel(index, "main", "99.3.1", runtime | {"unasked.h": "", "stdlib.h": ""})
    build_wheel(index, "compiler", "99.3.2", compiler)
    assert load_headers("99.3.0").texts == runtime | compiler
    take_away(index)
    assert load_headers("99.3.0").texts == runtime | compiler


def test_a_wheel_that_cannot_be_had_costs_only_its_library_and_is_sought_again(index, capsys):
    (index / "link-99.1.7-py3-none-any.whl").unlink()
    assert load_headers("99.1.0").texts.keys() == TEXTS.keys() - {"nvJitLink.h"}
    assert "Going on without nvjitlink: cannot download" in capsys.readouterr().err
    build_wheel(index, "link", "99.1.7", {"nvJitLink.h": "link 99.1\n"})
    assert load_headers("99.1.0").texts == TEXTS


def test_a_cache_that_cannot_be_written_is_no_obstacle(capsys):
    releases.CACHE.write_text("a file")
    assert load_headers("99.1.0").texts == TEXTS
    assert "could not be kept" in capsys.readouterr().err


def test_pinning_makes_a_release_the_default():
    commands.pin("99.1")
    headers = load_headers()
    assert (headers.release, headers.pinned, headers.texts) == ("99.1.1", True, TEXTS)
    assert pin.Pin.load().wheels["nvjitlink"] == ["link==99.1.7.*"]


def test_a_cached_header_with_the_wrong_hash_is_refused():
    commands.pin("99.1.0")
    (releases.CACHE / "99.1.0" / "cuda.h").write_text("edited")
    with pytest.raises(GeneratorError, match=r"cuda\.h in .* wrong hash.*Delete that folder"):
        load_headers()


def test_a_downloaded_header_with_the_wrong_hash_is_refused_and_not_kept():
    pin.Pin("99.1.0", {}, {"cuda.h": "0" * 64}).save()
    with pytest.raises(GeneratorError, match=r"cuda\.h from the wheel has the wrong hash"):
        load_headers()
    assert not releases.CACHE.exists()


@pytest.fixture
def further(index):
    """Release 99.4.0 has cuFFT, whose wheel is large, and NCCL is a package of its own."""
    requires = ["runtime==99.1.5.*; extra == 'cudart'"]
    requires += [f"{name}==1.0; extra == 'cufft'" for name in ("fft", "nvidia-nvjitlink")]
    build_wheel(index, "cuda-toolkit", "99.4.0", requires=requires)
    build_wheel(index, "fft", "1.0", {"cufft.h": "fft\n", "library": "x" * 12_000_000})
    build_wheel(index, "nvidia-nccl-cu99", "2.1", {"nccl.h": "nccl\n"})


def test_a_further_library_is_fetched_only_on_request(further):
    assert not {"cufft.h", "nccl.h"} & load_headers("99.4.0").texts.keys()
    assert {"cufft.h", "nccl.h"} <= load_headers("99.4.0", None, select("cufft nccl")).texts.keys()
    with pytest.raises(GeneratorError, match=r"curand needs curand\.h, which is not in CUDA 99"):
        load_headers("99.4.0", None, select("curand"))


def test_a_download_shows_its_size_and_its_progress(index, further, installer, monkeypatch, capsys):
    handler = functools.partial(SimpleHTTPRequestHandler, directory=index)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        monkeypatch.setenv("PIP_FIND_LINKS", url)
        monkeypatch.setenv("PIP_NO_CACHE_DIR", "1")
        Path(os.environ["UV_CONFIG_FILE"]).write_text(
            f"[pip]\nno-index = true\nfind-links = ['{url}']\n"
        )
        try:
            load_headers("99.4.0", None, select("cufft"))
        finally:
            server.shutdown()
    said = capsys.readouterr().err
    assert "Fetching the wheels with the headers of cufft" in said
    assert re.search(r"fft(-1\.0)?: (12\.0 MB|11\.4MiB)", said), said
    assert "100%  12 of 12 MB" in said or "fft: done" in said


@pytest.mark.parametrize(("version", "is_asked"), [("24.0", False), ("24.1", True)])
def test_only_a_pip_that_has_raw_progress_is_asked_for_it(tmp_path, monkeypatch, version, is_asked):
    (folder := tmp_path / f"pip-{version}.dist-info").mkdir()
    (folder / "METADATA").write_text(f"Name: pip\nVersion: {version}\n")
    found = functools.partial(wheels.distributions, path=[str(tmp_path)])
    monkeypatch.setattr(wheels, "distributions", found)
    monkeypatch.delenv("UV", raising=False)
    assert ("--progress-bar=raw" in wheels._installer("there")) is is_asked


def test_a_download_that_was_asked_for_and_fails_is_an_error_and_costs_no_other(
    index, further, monkeypatch
):
    monkeypatch.setenv("COLUMNS", "40")
    (index / "nvidia_nccl_cu99-2.1-py3-none-any.whl").unlink()
    with pytest.raises(GeneratorError, match=r"cannot download.*nvidia-nccl-cu99"):
        load_headers("99.4.0", None, select("cufft nccl"))
    assert (releases.CACHE / "99.4.0/cufft.h").exists()


def test_pinning_fixes_the_version_of_a_package(further):
    commands.pin("99.4", "nccl")
    assert pin.Pin.load().wheels["nvidia-nccl-cu{major}"] == ["nvidia-nccl-cu99==2.1"]


def test_a_build_asks_for_the_wheels_that_are_not_cached():
    libraries = [each for each in load_libraries() if each.name in ("driver", "nvjitlink")]
    (wanted,) = map(Requirement, releases.build_requirements("99.1", libraries))
    assert wanted.name == "cuda-toolkit" and wanted.extras >= {"cudart", "nvjitlink"}
    assert "99.1.1" in wanted.specifier and "99.2.0" not in wanted.specifier

    pin.Pin("99.1.0", {"cudart": ["runtime==99.1.5"], "nvjitlink": ["link==99.1.7"]}, {}).save()
    assert releases.build_requirements(None, libraries) == ["runtime==99.1.5", "link==99.1.7"]


def test_a_build_learns_the_full_release_from_the_installed_toolkit(index, monkeypatch):
    monkeypatch.syspath_prepend(index / "cuda_toolkit-99.1.1.0-py3-none-any.whl")
    assert releases.installed_release("99.1") == "99.1.1"
    assert releases.installed_release("99.2") is None


def test_a_damaged_pin_is_explained():
    pin.PIN_FILE.write_text("<<<<<<< HEAD\n")
    with pytest.raises(GeneratorError, match=r"cannot read the pin, .*pin\.toml"):
        load_headers()


def test_an_index_with_nothing_and_an_empty_cache_is_explained(index):
    take_away(index)
    with pytest.raises(GeneratorError, match=r"99\.1"):
        releases.resolve("99.1")


def test_without_pip_or_uv_the_error_names_both(monkeypatch):
    monkeypatch.setenv("UV", "/absent/uv")
    monkeypatch.setitem(sys.modules, "pip", None)
    with pytest.raises(GeneratorError, match="takes pip or uv"):
        load_headers("99.1.0")
