"""Which entry a piece of code in the manual stands for. test_site.py follows the links."""

import importlib

import pytest

from tests.conftest import ROOT


@pytest.fixture
def target_of(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "docs/_ext")
    return importlib.import_module("reference.manual").target_of


@pytest.mark.parametrize(
    ("code", "target"),
    [
        ("kernel[4, 256](x)", "cudajit.Kernel.__getitem__"),
        ("buffer.dtype.name", "cudajit.Buffer.dtype"),
        ("start.elapsed_ms(end)", "cudajit.Event.elapsed_ms"),
        ("occupancy(block).resident_blocks", "cudajit.Kernel.occupancy"),
        ("zeros(shape)", "cudajit.zeros"),
        (".nvrtc", "cudajit.nvrtc"),
        (".launch", "cudajit.launch"),
        ("griddepcontrol.wait", "griddepcontrol.wait"),  # which names nothing, and stays as it is
        ("-rdc=true", "-rdc"),
        ("close()", None),
        ("size", None),
        ("bytes(struct)", None),
        ("stream", None),
        ("stream.sync()", None),
        ("torch.cuda.synchronize()", None),
        ("const float *x", None),
    ],
)
def test_code_alone(target_of, code, target):
    assert target_of(code) == target


def test_a_method_of_several_classes_is_that_of_the_one_named_last(target_of):
    assert target_of("close()", ["buffer", "stream", "kernel"]) == "cudajit.Stream.close"


def test_a_plain_word_is_a_member_only_of_a_class_in_its_paragraph(target_of):
    assert target_of("log", ["compileerror"]) is None
    assert target_of("log", ["compileerror"], ["compileerror"]) == "cudajit.CompileError.log"
