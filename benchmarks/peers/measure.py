"""Time a sampler, and compute its convergence diagnostics."""

import os
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import pandas as pd
import psutil
from arviz_stats.base import array_stats

from ppl_models.inference.convergence import MAX_R_HAT, MIN_ESS

CHAINS = 4
NUTS_WARM_UP = 400
MAX_DRAWS = 1_000_000
_MIN_DRAWS = 10
_POLLING_STEP = 0.04

type Metrics = dict[str, Any]
# Gives each chain's iterations so far: the population's variables, and these three columns.
type Reader = Callable[[], list[pd.DataFrame]]
STATISTIC_COLUMNS = ["warm_up", "work", "diverged"]
# Entering it compiles and starts the chains, and leaving it stops them.
type Peer = AbstractContextManager[Reader]


def get_target_accept(*, mixture: bool) -> float:
    return 0.9 if mixture else 0.8


def get_cpu_seconds() -> float:
    """Return the CPU time of this process and its children, running or finished."""
    running = sum(sum(child.cpu_times()[:4]) for child in psutil.Process().children(recursive=True))
    return time.process_time() + sum(os.times()[2:4]) + running


def compute_metrics(draws: Mapping[str, Any], seconds: float) -> Metrics:
    """Return the metrics of `(chain, draw)` arrays that took `seconds` of CPU time."""
    with np.errstate(all="ignore"):
        ess = float(np.min([array_stats.ess(values) for values in draws.values()]))
        r_hat = float(np.max([array_stats.rhat(values) for values in draws.values()]))
        errors = {name: float(array_stats.mcse(values)) for name, values in draws.items()}
    return {
        "cpu": seconds,
        "ess": ess,
        "r_hat": r_hat,
        "converged": ess >= MIN_ESS and r_hat <= MAX_R_HAT,
        "rate": ess / seconds,
        "mean": {name: float(np.mean(values)) for name, values in draws.items()},
        "mcse": errors,
    }


def run_peer(peer: Peer, minutes: float) -> Metrics:
    """Sample until the draws converge, or `minutes` of CPU time are spent."""

    def get_sampling_seconds() -> float:
        return get_cpu_seconds() - time.thread_time()  # this thread only polls

    start_cpu, max_seconds, cores = (
        get_cpu_seconds(),
        60 * minutes,
        min(CHAINS, psutil.cpu_count() or 1),
    )
    with peer as read_chains:
        compile_seconds, start, spent = get_cpu_seconds() - start_cpu, get_sampling_seconds(), 0.0
        while True:
            pause = min(max(1, _POLLING_STEP * spent), max_seconds - spent)
            time.sleep(max(0.2, pause / cores))
            spent = get_sampling_seconds() - start
            metrics = _summarize_progress(read_chains(), spent)
            if metrics["converged"] or spent >= max_seconds:
                return metrics | {"compile": compile_seconds, "ended": time.time()}


def _summarize_progress(chains: list[pd.DataFrame], spent: float) -> Metrics:
    """Truncate the chains to the shortest, and exclude the CPU time of the discarded draws."""
    length = min(int((~chain["warm_up"]).sum()) for chain in chains)
    work = sum(int(chain["work"].sum()) for chain in chains)
    record = {"spent": spent, "work": work, "iterations": [len(chain) for chain in chains]}
    if length < _MIN_DRAWS:
        return record | {"cpu": spent, "converged": False}
    truncated = [chain[~chain["warm_up"]].head(length) for chain in chains]
    warm_up = spent / work * sum(chain["work"][chain["warm_up"]].sum() for chain in chains)
    sampling = spent / work * sum(chain["work"].sum() for chain in truncated)
    names = truncated[0].columns.drop(STATISTIC_COLUMNS)
    draws = {name: np.array([chain[name] for chain in truncated]) for name in names}
    divergences = sum(int(chain["diverged"].sum()) for chain in truncated)
    metrics = compute_metrics(draws, warm_up + sampling)
    if not metrics["converged"]:  # a longer run would spread its warm-up over more draws
        metrics["rate"] = metrics["ess"] / sampling
    return record | metrics | {"warm_up": warm_up, "diverged": divergences}
