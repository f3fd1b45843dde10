"""NVVM turns IR into a kernel that runs."""

import cudajit
from tests.support.ir import SQUARES

from .support import library


def test_ir_becomes_a_kernel_that_runs():
    nvvm = library("nvvm")
    program = nvvm.nvvmCreateProgram()
    nvvm.nvvmAddModuleToProgram(program, SQUARES, "squares.ll")
    nvvm.nvvmCompileProgram(program, ["-arch=compute_75"])
    ptx = nvvm.nvvmGetCompiledResult(program)
    nvvm.nvvmDestroyProgram(program)
    out = cudajit.zeros(5, "int32")
    # A cubin, since PTX that is newer than the driver would not load.
    cudajit.link(ptx)["squares"][1, 5](out)
    assert out.to_numpy().tolist() == [0, 1, 4, 9, 16]
