"""Numerical building blocks on PyTensor and numba. Nothing here knows of `ppl_models`."""

import lazy_loader

from custom_ops.jit.cache_directory import ensure_writable_cache_directory

ensure_writable_cache_directory()

# The names of __init__.pyi load on first use, so importing the package does not import PyTensor.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
