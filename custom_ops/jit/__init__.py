"""Compile PyTensor formulas and numba kernels, and cache the machine code."""
