"""The public function for parameter recovery studies."""

from collections.abc import Mapping
from concurrent.futures import Executor

from ppl_models.api.choice_model import ChoiceModel
from ppl_models.api.results import Recovery
from ppl_models.choice.model.arguments import Theories
from ppl_models.choice.model.true_parameters import Correlations, Effects, PopulationParameters
from ppl_models.choice.recovery.run import run_recovery
from ppl_models.inference.jobs import DirectoryPath
from ppl_models.readers.choices import Source


def recover(
    model: ChoiceModel | Theories,
    problems: Source,
    *,
    population: PopulationParameters,
    shares: Mapping[str, float] | None = None,
    effects: Effects | None = None,
    correlations: Correlations | None = None,
    people: int | None = None,
    studies: int = 20,
    fitted: ChoiceModel | Theories | None = None,
    seed: int | None = None,
    chains: int = 4,
    max_sweeps: int = 50_000,
    cores: int | None = None,
    executor: Executor | None = None,
    checkpoints: DirectoryPath | None = None,
    progress: bool = True,
) -> Recovery:
    """Estimate how well a design recovers known parameters, before collecting data.

    Each study is simulated from `model` with new people, and fitted as by `ChoiceModel.fit`.

    Parameters
    ----------
    model
        The model to simulate from, or its theories.
    problems, population, shares, effects, correlations, people
        As for `ChoiceModel.simulate`.
    studies
        The number of simulated studies. With `checkpoints`, a later call reuses completed ones.
    fitted
        The model to fit, by default `model`. Parameters with the same names are compared.
    seed, chains, max_sweeps, cores, executor, checkpoints, progress
        As for `compare`.

    Returns
    -------
    Recovery
        Each study's estimates and true values, with their bias, error and interval coverage.
    """
    return Recovery.from_result(
        run_recovery(
            model,
            problems,
            population=population,
            shares=shares,
            effects=effects,
            correlations=correlations,
            people=people,
            studies=studies,
            fitted=fitted,
            seed=seed,
            chains=chains,
            max_sweeps=max_sweeps,
            cores=cores,
            executor=executor,
            checkpoints=checkpoints,
            progress=progress,
        )
    )
