"""`compare`."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from typing import Any

from ppl_models.api.results import ChoiceFit, Comparison, Comparisons
from ppl_models.choice.comparison.candidate_models import Models
from ppl_models.choice.comparison.run import run_comparisons
from ppl_models.choice.comparison.selection import THRESHOLD
from ppl_models.choice.model.arguments import Theories
from ppl_models.inference.checkpoints import DirectoryPath
from ppl_models.inference.prior import Prior
from ppl_models.inference.settings import MAX_SWEEPS
from ppl_models.readers.choices import Source


def compare(
    choices: Source | Mapping[str, Source],
    *,
    theories: Theories | None = None,
    models: Models | None = None,
    priors: str | Mapping[str, Prior] | None = None,
    fixed: Mapping[str, float] | None = None,
    free: str | Sequence[str] | None = None,
    shared: str | Sequence[str] | None = None,
    formulas: Mapping[str, str] | None = None,
    correlated: bool | None = None,
    common_population: bool | None = None,
    keep_constant_responders: bool = False,
    folds: int = 3,
    repeats: int = 1,
    hold_out: str = "choices",
    rule: str | None = None,
    threshold: float = THRESHOLD,
    seed: int | None = None,
    chains: int = 4,
    max_sweeps: int = MAX_SWEEPS,
    cores: int | None = None,
    executor: Executor | None = None,
    checkpoints: DirectoryPath | None = None,
    progress: bool = True,
) -> Any:
    """Cross-validate mixtures of theories, select one, and fit it to all the choices.

    This is the model competition of Spiliopoulos & Hertwig (2019, appendix D.5).

    Parameters
    ----------
    choices
        Anything that `read_choices` reads, or a dict of data sets by name.
    theories
        Every mixture of these competes. By default they are CPT, MVS and EUT. `"all"` runs every
        built-in theory that is defined on the data, then mixtures by forward selection;
        `["all", theory]` adds a theory to these.
    models
        Instead of `theories`, a list such as `["cpt", "cpt+mvs"]`, or of `ChoiceModel`s, or a
        dict of either by name.
    priors, fixed, free, shared, formulas, correlated, common_population
        As for `ChoiceModel`, for every model that has the parameter.
    keep_constant_responders
        As for `ChoiceModel.fit`.
    folds
        The number of cross-validation folds.
    repeats
        The number of random splits to average over.
    hold_out
        `"choices"` splits each person's choices, as in the paper; `"people"` whole people.
    rule, threshold
        Select the most parsimonious model within `threshold` of the best lcv, or with
        `"one_se"` within one standard error. `"elpd"` selects it within one paired standard error
        of the best elpd. That is the default with `theories="all"` and for answers other than
        binary choices, unless `threshold` is changed. Otherwise the default is `"threshold"`.
    seed
        The same seed gives the same result, wherever the fits run.
    chains, max_sweeps
        The number of chains, and the maximum sweeps per chain, of each fit.
    cores
        The number of concurrent fits without an executor. By default the number of CPU cores.
    executor
        Any `concurrent.futures.Executor`, to run the fits on.
    checkpoints
        A directory that stores each finished fit, so that the same call resumes.
    progress
        Show a progress bar.

    Returns
    -------
    Comparison or Comparisons
        `Comparisons` if `choices` is a dict.
    """
    fits = run_comparisons(
        choices,
        theories=theories,
        models=models,
        options={
            "priors": priors,
            "fixed": fixed,
            "free": free,
            "shared": shared,
            "formulas": formulas,
            "correlated": correlated,
            "common_population": common_population,
        },
        keep_constant_responders=keep_constant_responders,
        folds=folds,
        repeats=repeats,
        hold_out=hold_out,
        rule=rule,
        threshold=threshold,
        seed=seed,
        chains=chains,
        max_sweeps=max_sweeps,
        cores=cores,
        executor=executor,
        checkpoints=checkpoints,
        progress=progress,
    )
    results = {name: Comparison(ChoiceFit.from_result(fit)) for name, fit in fits.items()}
    return Comparisons(results) if isinstance(choices, Mapping) else results[""]
