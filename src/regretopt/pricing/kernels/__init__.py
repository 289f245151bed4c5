"""Compiled loops over paths, written once for the CPU and the GPU."""
