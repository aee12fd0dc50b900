"""One sampler on one case. Each imports only what it needs, since wall time includes imports."""

import time
import warnings

import numpy as np

from benchmarks.peers.measure import Metrics, Peer, compute_metrics, get_cpu_seconds, run_peer
from benchmarks.peers.study import Study

SAMPLERS = ["ours", "nutpie", "stan", "jags", "nutpie_centred", "stan_centred"]


def measure_sampler(
    sampler: str, study: Study, minutes: float, seeds: int, start_time: float
) -> Metrics:
    """Return the sampler's metrics, with the wall seconds since `start_time`."""
    warnings.simplefilter("ignore")
    metrics = (
        _measure_ppl_models(study, seeds)
        if sampler == "ours"
        else run_peer(create_peer(sampler, study), minutes)
    )
    end_time = metrics.pop("ended")
    return metrics | {"wall": end_time - start_time}


def create_peer(sampler: str, study: Study, seed: int = 1) -> Peer:
    centred = sampler.endswith("_centred")
    if sampler == "jags":
        from benchmarks.peers import with_jags

        return with_jags.start_sampling(study, seed)
    if sampler.startswith("stan"):
        from benchmarks.peers import with_stan

        return with_stan.start_sampling(study, seed, centred=centred)
    from benchmarks.peers import with_nutpie

    return with_nutpie.sample_plain_model(study, seed, centred=centred)


def _measure_ppl_models(study: Study, seeds: int) -> Metrics:
    """Return the metrics of a default fit, for the seed with the median ESS rate."""
    import ppl_models as ppl
    from ppl_models.choice.model.variables import get_scalar_variables

    model = ppl.ChoiceModel(study.model, correlated=study.is_correlated)
    start_cpu = get_cpu_seconds()
    # With every pair of lotteries it fixes the same parameters and compiles the same code.
    distinct_rows = study.table.drop_duplicates(study.table.columns.drop(["person", "choice"]))
    model.fit(distinct_rows, draws=4, chains=2, progress=False)
    compile_seconds, ready_time, runs = get_cpu_seconds() - start_cpu, time.time(), []
    for seed in range(1, seeds + 1):
        start_cpu, start_time = get_cpu_seconds(), time.time()
        fit = model.fit(study.table, seed=seed, progress=False)
        seconds, wall = get_cpu_seconds() - start_cpu, time.time() - start_time
        draws = get_scalar_variables(fit.spec, fit.posterior.variables)
        draws["share"] = draws.get("share[cpt]", np.empty(0))
        for name in study.correlation_pairs:
            variable, index = name.rsplit("_", 1)
            draws[name] = fit.idata["posterior"][variable].to_numpy()[..., int(index)]
        metrics = compute_metrics({name: draws[name] for name in study.population_names}, seconds)
        runs.append(metrics | {"converged": fit.converged, "ended": ready_time + wall})
    median = sorted(runs, key=lambda run: run["rate"])[(seeds - 1) // 2]
    converged = all(run["converged"] for run in runs)
    return median | {
        "converged": converged,
        "compile": compile_seconds,
        "rates": [run["rate"] for run in runs],
    }
