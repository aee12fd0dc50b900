"""The default sampler: Metropolis and slice moves, compiled with numba."""
