"""Compiling with nvcc, which also takes host code."""
