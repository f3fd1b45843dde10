"""A kernel in NVVM's dialect of LLVM IR."""

SQUARES = """
target triple = "nvptx64-nvidia-cuda"
target datalayout = "e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-i128:128:128-f32:32:32-f64:64:64-v16:16:16-v32:32:32-v64:64:64-v128:128:128-n16:32:64"

declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()

define void @squares(i32* %out) {
  %i = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %square = mul i32 %i, %i
  %place = getelementptr i32, i32* %out, i32 %i
  store i32 %square, i32* %place
  ret void
}

!nvvm.annotations = !{!0}
!0 = !{void (i32*)* @squares, !"kernel", i32 1}
!nvvmir.version = !{!1}
!1 = !{i32 2, i32 0}
"""  # noqa: E501
