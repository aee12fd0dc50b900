"""The survey model's PyTensor Ops and their numba kernels."""
