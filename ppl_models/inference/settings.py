"""How a fit is to be sampled."""

import secrets
from dataclasses import dataclass

import joblib
import numpy as np
from numpy.random import Generator

from ppl_models.errors import require_count

MAX_SWEEPS = 500_000


def resolve_seed(seed: int | None) -> int:
    """The user's seed, or a fresh one that can be reported."""
    return secrets.randbelow(2**31) if seed is None else require_count("seed", seed, least=0)


def resolve_cores(cores: int | None) -> int:
    """The user's number of cores, or all that this process may use."""
    return joblib.cpu_count() if cores is None else require_count("cores", cores)


@dataclass(frozen=True)
class Settings:
    """All that decides the draws. `draws` is per chain; `None` samples until convergence."""

    method: str
    seed: int
    chains: int
    draws: int | None
    max_sweeps: int

    def __post_init__(self) -> None:
        # R-hat needs two chains, and four draws in each.
        for name, least in (("chains", 2), ("draws", 4), ("max_sweeps", 100)):
            if name != "draws" or self.draws is not None:
                object.__setattr__(self, name, require_count(name, getattr(self, name), least))

    def spawn_chain_generators(self) -> list[Generator]:
        return self.create_generator("chains").spawn(self.chains)

    def create_generator(self, purpose: str) -> Generator:
        """A stream of random numbers that is the same for the same seed and purpose."""
        return np.random.default_rng([*purpose.encode(), self.seed])
