"""Draw the hyperparameters by any method, and store them for ArviZ with the implied quantities."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import xarray as xr
from arviz_base import from_dict

from ppl_models.arrays import FloatArray
from ppl_models.data.survey_answers import Survey
from ppl_models.inference.chains import Chain, Draws, run_chains
from ppl_models.inference.convergence import Verdict
from ppl_models.inference.nuts import get_nuts_statistics, run_nuts
from ppl_models.inference.settings import Settings
from ppl_models.survey.model import answer_probabilities
from ppl_models.survey.model.graph import build_latent_graph
from ppl_models.survey.model.hyperparameters import get_free_names, stack_hyperparameters
from ppl_models.survey.model.quantities import compute_implied_quantities
from ppl_models.survey.samplers import collapsed
from ppl_models.survey.samplers.hybrid import HybridChain, hybrid_steps

# The `(chain, draw)` values of each free hyperparameter, the sampler's statistics, the verdict.
type SamplerResult = tuple[Draws, Draws, Verdict]

# It is infinite in most fits, which ArviZ's summaries of the posterior cannot handle.
UNBOUNDED = "mean_risk_aversion"
_HYBRID_WARM_UP = {"gamma": 500, "slice": 2000}


def sample_posterior(
    answers: Survey, e: float | None, settings: Settings, *, cores: int, progress: bool
) -> tuple[xr.DataTree, Verdict]:
    free, stats, verdict = METHODS[settings.method](answers, e, settings, cores, progress)
    parameters = stack_hyperparameters(free, e)
    rows, shape = parameters.reshape(-1, 5), parameters.shape[:2]
    implied = {
        name: x.reshape(shape) for name, x in compute_implied_quantities(rows)._asdict().items()
    }
    total = answer_probabilities.log_likelihood(rows, answers.counts).reshape(shape)
    groups = {
        "unbounded": {UNBOUNDED: implied.pop(UNBOUNDED)},
        "posterior": free | implied,
        "sample_stats": stats | {"total_log_likelihood": total},
        "observed_data": {"counts": answers.counts},
    }
    dims = {"counts": ["heads", "price_step"]}
    return from_dict(groups, dims=dims, sample_dims=["chain", "draw"]), verdict


def _sample_collapsed(
    answers: Survey, e: float | None, settings: Settings, cores: int, progress: bool
) -> SamplerResult:
    proposal = collapsed.fit_proposal(answers.counts, e, settings.create_generator("proposal"))
    chains = [collapsed.CollapsedChain(proposal, rng) for rng in settings.spawn_chain_generators()]
    return _run_survey_chains(chains, collapsed.WARM_UP_SWEEPS, e, settings, cores, progress)


def _sample_hybrid(
    move: str, answers: Survey, e: float | None, settings: Settings, cores: int, progress: bool
) -> SamplerResult:
    graph, tune = build_latent_graph(answers, e), _HYBRID_WARM_UP[move]
    chains = [
        HybridChain(hybrid_steps(graph, hyperparameters=move), tune, rng)
        for rng in settings.spawn_chain_generators()
    ]
    return _run_survey_chains(chains, tune, e, settings, cores, progress)


def _run_survey_chains(
    chains: Sequence[Chain],
    tune: int,
    e: float | None,
    settings: Settings,
    cores: int,
    progress: bool,
) -> SamplerResult:
    def split_by_name(draws: Draws) -> dict[str, FloatArray]:
        return dict(zip(get_free_names(e), np.moveaxis(draws["free"], -1, 0), strict=True))

    draws, verdict = run_chains(
        chains,
        split_by_name,
        settings,
        warm_up=lambda advance: advance(1, tune),
        cores=cores,
        progress=progress,
    )
    return split_by_name(draws), {}, verdict


def _sample_nuts(
    answers: Survey, e: float | None, settings: Settings, cores: int, progress: bool
) -> SamplerResult:
    def split_by_name(posterior: xr.Dataset) -> dict[str, FloatArray]:
        return {name: posterior[name].to_numpy() for name in get_free_names(e)}

    graph = build_latent_graph(answers, e)
    tree, verdict = run_nuts(
        graph, split_by_name, settings, cores=cores, progress=progress, stored=get_free_names(e)
    )
    return split_by_name(tree["posterior"].to_dataset()), get_nuts_statistics(tree), verdict


METHODS: dict[str, Callable[[Survey, float | None, Settings, int, bool], SamplerResult]] = {
    "collapsed": _sample_collapsed,
    "hybrid": partial(_sample_hybrid, "gamma"),
    "hybrid-slice": partial(_sample_hybrid, "slice"),
    "nuts": _sample_nuts,
}
