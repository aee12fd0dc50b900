"""Draw from the posterior by either method, into the same ArviZ layout."""

from functools import partial

import xarray as xr
from arviz_base import from_dict

from ppl_models.choice.likelihood.graph import build_marginal_graph
from ppl_models.choice.model.label_switching import relabel_classes
from ppl_models.choice.model.population import draw_classes
from ppl_models.choice.model.specification import MEMBERSHIP, Specification
from ppl_models.choice.model.variables import (
    build_observed_data,
    get_coordinates,
    get_dimensions,
    get_scalar_variables,
    list_person_variables,
    list_population_variables,
)
from ppl_models.choice.sampler.chain import Chain
from ppl_models.choice.sampler.draws import (
    get_model_variables,
    get_monitored_variables,
    get_sample_stats,
)
from ppl_models.choice.sampler.target import Target
from ppl_models.choice.sampler.warm_up import SCHEDULE, warm_up_chains
from ppl_models.data.choices import Choices
from ppl_models.errors import DataError
from ppl_models.inference.chains import Draws, run_chains
from ppl_models.inference.convergence import Verdict
from ppl_models.inference.nuts import get_nuts_statistics, run_nuts
from ppl_models.inference.settings import Settings

type SamplerOutput = tuple[xr.DataTree, Verdict]

_MAX_PERSON_DRAWS_PER_CHAIN, _PERSON_DRAWS_PER_BATCH = 2_000_000, 100_000


def sample_sweeps(
    spec: Specification, choices: Choices, settings: Settings, *, cores: int, progress: bool
) -> SamplerOutput:
    """The default sampler."""
    target = Target(spec, spec.build_trials(choices))
    chains = [Chain(target, rng) for rng in settings.spawn_chain_generators()]
    run_length = (
        settings.draws * SCHEDULE.sweeps_per_fixed_draw if settings.draws else settings.max_sweeps
    )
    max_draws = min(SCHEDULE.max_draws, _MAX_PERSON_DRAWS_PER_CHAIN // target.person_count)
    draws, verdict = run_chains(
        chains,
        partial(get_monitored_variables, target),
        settings,
        warm_up=partial(warm_up_chains, chains, max_sweeps=run_length),
        cores=cores,
        progress=progress,
        schedule=SCHEDULE._replace(
            max_draws=max(max_draws, SCHEDULE.first_draws),
            max_batch_draws=max(_PERSON_DRAWS_PER_BATCH // target.person_count, 1),
        ),
    )
    warm_up_sweeps, sweeps = chains[0].warm_up_sweeps, chains[0].sweeps
    chains.clear()  # frees their states before people's draws are completed
    variables = get_model_variables(target, draws, settings.create_generator("other classes"))
    idata = _build_inference_data(spec, choices, variables, get_sample_stats(draws))
    idata["sample_stats"].attrs["tuning_sweeps"] = warm_up_sweeps
    idata["sample_stats"].attrs["sweeps"] = sweeps - warm_up_sweeps
    return idata, verdict


def sample_nuts(
    spec: Specification, choices: Choices, settings: Settings, *, cores: int, progress: bool
) -> SamplerOutput:
    """NUTS with the classes summed out. Classes are drawn afterwards, from their conditional."""
    monitored_names = list_population_variables(spec)
    if not monitored_names:
        raise DataError("This model has nothing for NUTS to sample.")
    tree, verdict = run_nuts(
        build_marginal_graph(spec, choices),
        lambda posterior: get_scalar_variables(
            spec, relabel_classes(spec, {n: posterior[n].to_numpy() for n in monitored_names})
        ),
        settings,
        cores=cores,
        progress=progress,
    )
    names = [*monitored_names, *list_person_variables(spec)]
    variables = {name: tree["posterior"][name].to_numpy() for name in names}
    if spec.is_mixture:
        probabilities = tree["posterior"]["class_probability"].to_numpy()
        variables[MEMBERSHIP] = draw_classes(probabilities, settings.create_generator("classes"))
    return _build_inference_data(spec, choices, variables, get_nuts_statistics(tree)), verdict


def _build_inference_data(
    spec: Specification, choices: Choices, variables: Draws, stats: Draws
) -> xr.DataTree:
    groups = {
        "posterior": relabel_classes(spec, variables),
        "sample_stats": stats,
        "observed_data": build_observed_data(spec, choices),
    }
    return from_dict(
        groups,
        coords=get_coordinates(spec, choices),
        dims=get_dimensions(spec),
        sample_dims=["chain", "draw"],
    )


METHODS = {"sweep": sample_sweeps, "nuts": sample_nuts}
