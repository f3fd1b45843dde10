"""The signatures of kernels, as the compiler tells them."""
