"""Bayesian measurement of risk preferences from lottery choices."""

import lazy_loader

import custom_ops  # noqa: F401 - it sets PyTensor's cache directory, so it must precede PyTensor

# The names of __init__.pyi load on first use, so reading a file does not import PyMC.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
