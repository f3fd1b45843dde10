"""Compiling with NVRTC, in this process."""
