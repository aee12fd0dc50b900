"""From a specification and choices to a fit."""

from ppl_models.choice.model.specification import Specification
from ppl_models.choice.results.fit import ChoiceResult
from ppl_models.choice.sampler.methods import METHODS
from ppl_models.data.choices import Choices
from ppl_models.inference.settings import Settings
from ppl_models.inference.storage import get_library_versions, set_run_attributes


def fit_specification(
    spec: Specification, choices: Choices, settings: Settings, *, cores: int, progress: bool
) -> ChoiceResult:
    """Sample, and warn of nothing: this may run on a worker, where nobody would read it."""
    idata, verdict = METHODS[settings.method](
        spec, choices, settings, cores=cores, progress=progress
    )
    set_run_attributes(idata, verdict, settings, payoff_scale=spec.scale)
    return ChoiceResult(spec, choices, idata, verdict, settings, get_library_versions())
