"""How the C takes in what Python tells it, and refuses what a careless change might tell it."""

import pytest

from cudajit._launch import bases
from cudajit._launch.accelerator import shortcut
from cudajit._launch.native import extension
from cudajit.launch import Launch

pytestmark = pytest.mark.skipif(not extension, reason="needs the accelerator")


def test_a_missing_part_is_named_and_changes_nothing(saxpy):
    kernel, launches = saxpy
    with pytest.raises(TypeError, match="batch_type is missing"):
        extension.connect()
    kernel[1, 1](2.0, None, None, 4)
    assert len(launches) == 1


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"kind": "other"}, ValueError, "other is unknown"),
        ({"size": None}, TypeError, "integer"),
        ({"members": ((),)}, TypeError, "arguments"),
    ],
)
def test_a_slot_that_it_cannot_read_is_refused(saxpy, monkeypatch, change, error, message):
    function = saxpy[0]._function
    slots = tuple(it._replace(**change) for it in function.native_slots())
    monkeypatch.setattr(function, "native_slots", lambda: slots)
    with pytest.raises(error, match=message):
        bases.plan(function, Launch)


def test_a_plan_makes_only_launches_and_only_from_a_config_and_a_stream(saxpy):
    kernel, _ = saxpy
    with pytest.raises(TypeError, match="is no Prepared"):
        bases.plan(kernel._function, int)
    for arguments in (), (None, None), (kernel[1, 1]._launcher.config, 0):
        with pytest.raises(TypeError, match="expected a config and a stream"):
            kernel._plan.prepare(*arguments)


def test_a_function_that_it_does_not_know_gets_no_shortcut():
    with pytest.raises(ValueError, match="there is no shortcut for"):
        shortcut(lambda: None)


def test_a_tensors_method_that_is_written_in_c_is_called_too(run_on_fake):
    """As PyTorch's are. The class is known from then on, so this takes a process of its own."""
    result = run_on_fake("""
        import sys, cudajit
        from tests.cudajit.interop import pretend_torch as torch
        from tests.cudajit.launch.paths import path_of

        class Tensor(torch.Tensor, str):
            __module__, is_neg = "torch", str.isdigit

            def __new__(cls, address, text=""):
                return str.__new__(cls, text)

        sys.modules["torch"], torch.Tensor = torch, Tensor
        fake.set_parameters(8)
        launch, memory = cudajit.Module(PTX)["bare"][1, 1], cudajit.empty(256)
        tensor = Tensor(memory.handle)
        print(path_of(launch, tensor), path_of(launch, tensor))
        launch(Tensor(memory.handle, text="1"))
    """)
    assert result.stdout == "full c\n", result.stderr
    assert "resolve_neg" in result.stderr
