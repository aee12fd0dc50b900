"""Run NUTS on a PyMC model under the same convergence rule as the default sampler."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pymc as pm
import xarray as xr

from ppl_models.arrays import FloatArray
from ppl_models.inference.convergence import Verdict
from ppl_models.inference.settings import Settings

# NUTS cannot resume, so a run that falls short starts again at the next length.
_LENGTHS = (1000, 4000)
_ADVICE = "Use more draws, or the default method: NUTS mixes poorly on many of these posteriors."


def run_nuts(
    graph: pm.Model | Any,
    watched: Callable[[xr.Dataset], Mapping[str, FloatArray]],
    settings: Settings,
    *,
    cores: int,
    progress: bool,
    stored: Sequence[str] | None = None,
) -> tuple[xr.DataTree, Verdict]:
    """Sample with nutpie, whose chains are threads, so that no script needs a main guard.

    `graph` may be a model of nutpie's own. `stored` names the variables to keep; by default all.
    """
    import nutpie  # slow to import, and only this method needs it

    compiled = graph
    if isinstance(graph, pm.Model):
        compiled = nutpie.compile_pymc_model(graph, backend="numba", var_names=stored)
    for draws in [settings.draws] if settings.draws else _LENGTHS:
        # A blocking call would answer Ctrl-C by returning the partial run.
        sampler = nutpie.sample(
            compiled,
            draws=draws,
            tune=1000,
            chains=settings.chains,
            cores=cores,
            seed=int(settings.create_generator("nuts").integers(2**63)),
            target_accept=0.9,
            save_warmup=False,
            progress_bar=progress,
            blocking=False,
        )
        try:
            tree = sampler.wait()
        except KeyboardInterrupt:
            sampler.cancel()
            raise
        divergent = float(tree["sample_stats"]["diverging"].mean())
        verdict = Verdict.from_draws(watched(tree["posterior"].to_dataset()), _ADVICE, divergent)
        if not verdict.failing_names:
            break
    return tree, verdict


def get_nuts_statistics(tree: xr.DataTree) -> dict[str, FloatArray]:
    """The sampler's statistics that a fit keeps."""
    kept = ("diverging", "energy", "logp", "n_steps", "step_size")
    return {name: tree["sample_stats"][name].to_numpy() for name in kept}
