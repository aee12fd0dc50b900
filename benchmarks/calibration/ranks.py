"""Run a study: simulate from the prior, fit, and rank the truth among the posterior's draws."""

import time
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np
import pymc as pm
from arviz_stats.base import array_stats
from joblib import Parallel, delayed
from numpy.random import Generator
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from benchmarks.calibration import uniformity
from ppl_models.arrays import FloatArray, IntArray
from ppl_models.errors import ConvergenceWarning, ModelWarning

type Variables = Mapping[str, Any]
# By name, the true value and the `(chain, draw)` values of the posterior.
type Compared = dict[str, tuple[float, FloatArray]]

LOG_LIKELIHOOD = "log-likelihood"
CHAINS, RANKED_DRAWS_PER_CHAIN = 2, 20
RANK_VALUES = CHAINS * RANKED_DRAWS_PER_CHAIN + 1
# The probability that a study rejects a correct sampler is at most this.
LEVEL = 0.01


class Study(Protocol):
    def simulate(self, replications: int, rng: Generator) -> list[Variables]:
        """Draws of the parameters from the prior, each with data."""

    def compare(self, truth: Variables, **options: Any) -> Compared:
        """Fit the data of one such draw. `options` are for `fit`."""


@dataclass(frozen=True)
class Ranks:
    """A study's result. `ranks` and `ess` are `(replication, quantity)`."""

    quantities: Sequence[str]
    ranks: IntArray
    ess: FloatArray
    cpu_seconds: float

    @property
    def p_values(self) -> dict[str, float]:
        """Each quantity's p-value, multiplied by the number of quantities (Bonferroni)."""
        return {
            str(name): min(
                uniformity.compute_p_value(quantity_ranks, RANK_VALUES) * len(self.quantities), 1.0
            )
            for name, quantity_ranks in zip(self.quantities, self.ranks.T, strict=True)
        }

    @property
    def is_rejected(self) -> bool:
        return min(self.p_values.values()) <= LEVEL

    def save(self, path: Path) -> None:
        np.savez_compressed(path, **asdict(self))

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as saved:
            return cls(**saved)


def prior_draws(
    graph: pm.Model, replications: int, rng: Generator, **derived: Any
) -> list[Variables]:
    """Every variable of the graph, drawn forwards by PyMC. No Markov chain is involved."""
    variables = {rv.name: rv for rv in (*graph.basic_RVs, *graph.deterministics)} | derived
    seed = int(rng.integers(2**31))
    draw = pm.compile([], list(variables.values()), random_seed=seed, mode="FAST_COMPILE")
    with np.errstate(all="ignore"):  # in the branch of a switch that is not taken
        return [dict(zip(variables, draw(), strict=True)) for _ in range(replications)]


def compute_rank(truth: float, draws: FloatArray, rng: Generator) -> int:
    """Return the number of `draws` below `truth`, with ties broken at random."""
    if np.isnan(truth) or np.isnan(draws).any():
        raise ValueError("Cannot compute a rank: truth or draws contains NaN.")
    return int((draws < truth).sum() + rng.integers((draws == truth).sum() + 1))


def run_study(
    study: Study, replications: int, *, thinning: int, seed: int, cores: int = 1
) -> Ranks:
    """Rank among every `thinning`-th draw. No replication is dropped, converged or not."""
    start_time, (prior_rng, fit_rng) = time.process_time(), np.random.default_rng(seed).spawn(2)
    with warnings.catch_warnings(action="ignore", category=ModelWarning):
        truths = study.simulate(replications, prior_rng)
    seconds = time.process_time() - start_time
    jobs = (
        delayed(_run_replication)(study, truth, thinning, rng)
        for truth, rng in zip(truths, fit_rng.spawn(replications), strict=True)
    )
    finished = Parallel(cores, return_as="generator")(jobs)
    names, ranks, ess, times = zip(
        *tqdm(finished, total=replications, leave=False, disable=None), strict=True
    )
    return Ranks(names[0], np.array(ranks), np.array(ess), seconds + sum(times))


def _run_replication(
    study: Study, truth: Variables, thinning: int, rng: Generator
) -> tuple[list[str], list[int], list[float], float]:
    start_time = time.process_time()
    with warnings.catch_warnings(), threadpool_limits(1):
        for category in (ConvergenceWarning, ModelWarning):
            warnings.simplefilter("ignore", category)
        draws, seed = RANKED_DRAWS_PER_CHAIN * thinning, int(rng.integers(2**31))
        compared = study.compare(
            truth, draws=draws, chains=CHAINS, seed=seed, cores=1, progress=False
        )
    ranks = [
        compute_rank(true, x[:, thinning - 1 :: thinning], rng) for true, x in compared.values()
    ]
    ess = array_stats.ess(np.array([x for _, x in compared.values()], dtype=float))
    return list(compared), ranks, list(ess), time.process_time() - start_time
