"""HEADERS= in the forms that people have."""

import codecs

import pytest

from generator.errors import GeneratorError
from generator.toolkit import load_headers
from generator.toolkit.text import MAX_HEADER_BYTES, decode
from tests.support.checkouts import CUDA_H, put

HEADERS = {"cuda.h": CUDA_H, "nvrtc.h": "/* ours */\n"}
KERNEL_H = "#ifndef _LINUX_CUDA_H\n#define _LINUX_CUDA_H\n#endif\n"


def texts_in(folder):
    return load_headers(folder=str(folder)).texts


@pytest.mark.parametrize(
    "include",
    [
        "",
        "include",
        "targets/x86_64-linux/include",
        "targets/sbsa-linux/include",
        "Library/include",
        "cu13/include",
        "nvidia/cu13/include",
        "lib/python3.12/site-packages/nvidia/cu13/include",
    ],
)
def test_headers_are_found_in_each_layout(tmp_path, include):
    root = tmp_path / "my [cuda] é*"
    put(root / include, HEADERS)
    assert texts_in(root) == HEADERS


def test_the_header_itself_may_be_named(tmp_path):
    assert texts_in(put(tmp_path, HEADERS) / "cuda.h") == HEADERS


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    put(tmp_path / "cuda", HEADERS)
    assert texts_in("~/cuda") == HEADERS


def test_cuda_12_wheels_are_gathered_without_those_of_13(tmp_path):
    put(
        tmp_path / "nvidia",
        {
            "cuda_runtime/include/cuda.h": CUDA_H,
            "cuda_nvrtc/include/nvrtc.h": HEADERS["nvrtc.h"],
            "cu13/include/nvrtc.h": "/* of another release */",
        },
    )
    assert texts_in(tmp_path) == HEADERS


@pytest.mark.parametrize("include", ["include", "targets/x86_64-linux/include"])
def test_nvvms_header_is_found_in_its_own_folder(tmp_path, include):
    put(tmp_path, {f"{include}/cuda.h": CUDA_H, "nvvm/include/nvvm.h": "/* ours */\n"})
    assert texts_in(tmp_path).keys() == {"cuda.h", "nvvm.h"}


def test_includes_are_followed_but_never_out_of_the_folder(tmp_path):
    header = '#include "sub/a.h"\n#include "../outside.h"\n#include <stdio.h>\n'
    files = {"cuda.h": header, "sub/a.h": '#include "../b.h"\n', "b.h": ""}
    put(tmp_path / "include", files | {"stdio.h": "", "../outside.h": ""})
    assert texts_in(tmp_path / "include") == files


def test_several_releases_are_not_chosen_between(tmp_path):
    put(tmp_path, {"cuda-12/include/cuda.h": CUDA_H, "cuda-13/include/cuda.h": CUDA_H + "\n"})
    with pytest.raises(GeneratorError, match=r"several CUDA releases.*cuda-12.*cuda-13"):
        texts_in(tmp_path)


def test_the_kernels_header_is_passed_over_for_nvidias(tmp_path):
    put(tmp_path, {"include/linux/cuda.h": KERNEL_H, "targets/x/include/cuda.h": CUDA_H})
    assert texts_in(tmp_path) == {"cuda.h": CUDA_H}


@pytest.mark.parametrize("named", ["", "include", "include/linux", "include/linux/cuda.h"])
def test_the_kernels_header_alone_is_explained(tmp_path, named):
    put(tmp_path, {"include/linux/cuda.h": KERNEL_H})
    with pytest.raises(GeneratorError, match="belongs to the Linux kernel"):
        texts_in(tmp_path / named)


def test_a_dangling_link_is_not_taken_for_an_absent_library(tmp_path):
    put(tmp_path, {"cuda.h": CUDA_H})
    (tmp_path / "nvrtc.h").symlink_to("gone")
    with pytest.raises(GeneratorError, match=r"cannot read .*nvrtc\.h"):
        texts_in(tmp_path)


def test_a_header_beyond_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "cuda.h").open("wb") as file:
        file.truncate(1000 * MAX_HEADER_BYTES)
    with pytest.raises(GeneratorError, match=r"cuda\.h is larger than 32 MiB"):
        texts_in(tmp_path)


@pytest.mark.parametrize(
    "data",
    [
        "5 µs\n“é”\n".encode(),
        "5 µs\r\n“é”\r\n".encode(),
        "5 µs\r“é”\r".encode(),
        codecs.BOM_UTF8 + "5 µs\n“é”\n".encode(),
        "5 µs\r\n“é”\r\n".encode("utf-16"),
        "5 µs\n“é”\n".encode("cp1252"),
        "5 µs\n".encode("latin-1") + "“é”\n".encode(),
    ],
)
def test_each_way_of_saving_gives_the_same_text(data):
    assert decode(data, "cuda.h") == "5 µs\n“é”\n"


def test_a_byte_that_windows_does_not_use_is_latin_1():
    assert decode(b"\x81", "cuda.h") == "\x81"


def test_a_binary_file_is_refused_with_the_line():
    with pytest.raises(GeneratorError, match=r"cuda\.h:3: a NUL byte"):
        decode(b"a\nb\n\0\0", "cuda.h")
