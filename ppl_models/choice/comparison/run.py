"""Run a competition: every model on every fold, then the winner on all the choices."""

import json
from collections.abc import Mapping
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from ppl_models.arrays import IntArray
from ppl_models.choice.comparison.candidate_models import ListedModels, Models
from ppl_models.choice.comparison.fold import FoldFit
from ppl_models.choice.comparison.forward_selection import ForwardSelection, resolve_all_theories
from ppl_models.choice.comparison.result import GROUP, ComparisonResult
from ppl_models.choice.comparison.scores import Scores
from ppl_models.choice.comparison.selection import RULES, THRESHOLD, require_threshold
from ppl_models.choice.comparison.splits import QUESTIONS, assign_folds
from ppl_models.choice.comparison.warnings import (
    format_convergence_warning,
    list_selection_warnings,
)
from ppl_models.choice.model.arguments import Theories
from ppl_models.choice.model.specification import Specification
from ppl_models.choice.results.constant_responders import (
    find_outlying_responders,
    require_varied_answers,
)
from ppl_models.choice.results.fit import ChoiceResult
from ppl_models.choice.results.fitting import fit_specification
from ppl_models.choice.results.screening import drop_people, record_outlier_influence
from ppl_models.data.choices import Choices
from ppl_models.errors import (
    ConvergenceWarning,
    DataError,
    emit_warning,
    require_count,
    require_one_of,
)
from ppl_models.inference.jobs import (
    Arrays,
    DirectoryPath,
    Runner,
    compute_job_key,
    open_job_runner,
    resolve_resumable_settings,
)
from ppl_models.inference.settings import Settings, resolve_cores
from ppl_models.inference.storage import read_fit
from ppl_models.readers.choices import Source, read_choices


@dataclass(eq=False)
class CrossValidationPlan:
    """One data set's `(repeat, row)` folds, its models so far, and their `fits`."""

    choices: Choices
    fold_of_row: IntArray
    settings: Settings
    attrs: dict[str, Any]
    specs: dict[str, Specification] = field(default_factory=dict)
    fits: list[Arrays] = field(default_factory=list)

    def add_models(self, specs: Mapping[str, Specification]) -> list[FoldFit]:
        """Return the jobs of `specs`, whose results the caller must append to `fits`."""
        self.specs |= specs
        trials = {name: spec.build_trials(self.choices) for name, spec in specs.items()}
        return [
            FoldFit(
                f"split {r}, fold {k}",
                spec,
                trials[name],
                fold == k,
                self.by_person,
                self.settings,
                is_exploratory=spec.is_mixture and bool(self.attrs.get("forward_selection")),
            )
            for name, spec in specs.items()
            for r, fold in enumerate(self.fold_of_row)
            for k in range(fold.max() + 1)
        ]

    def compute_scores(self) -> Scores:
        return Scores.from_folds(
            self.specs, self.fold_of_row, self.unit_of_row, self.fits, self.attrs
        )

    @property
    def by_person(self) -> bool:
        return bool(self.attrs["hold_out"] == "people")

    @property
    def unit_of_row(self) -> IntArray:
        rows = self.choices.observation_rows
        return self.choices.person[rows] if self.by_person else np.arange(len(rows))


def run_comparisons(
    choices: Source | Mapping[str, Source],
    *,
    theories: Theories | None,
    models: Models | None,
    options: Mapping[str, Any],
    keep_constant_responders: bool,
    folds: int,
    repeats: int,
    hold_out: str,
    rule: str | None,
    threshold: float,
    seed: int | None,
    chains: int,
    max_sweeps: int,
    cores: int | None,
    executor: Executor | None,
    checkpoints: DirectoryPath | None,
    progress: bool,
) -> dict[str, ChoiceResult]:
    """Implement `ppl.compare`, which documents the parameters. `options` are ChoiceModel's."""
    all_theories = resolve_all_theories(theories) if models is None else None
    everyone = _read_data_sets(choices)
    if rule is None:
        # The paper's threshold suits the probability of one of two options, not of one of many.
        is_paper_design = not all_theories and all(data.is_binary for data in everyone.values())
        rule = "threshold" if is_paper_design or threshold != THRESHOLD else "elpd"
    folds, repeats = require_count("folds", folds, least=2), require_count("repeats", repeats)
    attrs = {
        "hold_out": require_one_of("hold_out", hold_out, QUESTIONS),
        "rule": require_one_of("rule", rule, RULES),
        "threshold": require_threshold(threshold),
        "forward_selection": int(bool(all_theories)),
    }
    options = {name: value for name, value in options.items() if value is not None}
    outliers = {name: find_outlying_responders(data) for name, data in everyone.items()}
    data_sets = {
        name: data if keep_constant_responders else drop_people(data, outliers[name])
        for name, data in everyone.items()
    }
    candidates = {
        name: ForwardSelection(data, all_theories, options)
        if all_theories
        else ListedModels(data, theories, models, options)
        for name, data in data_sets.items()
    }
    cores = resolve_cores(cores)
    settings = resolve_resumable_settings(seed, chains, max_sweeps, checkpoints)

    plans = {}
    for name, data in data_sets.items():
        streams = settings.create_generator("folds").spawn(repeats)
        split = np.stack([assign_folds(data, folds, hold_out, rng) for rng in streams])
        exclusions = json.dumps(candidates[name].exclusions)
        data_attrs = {"exclusions": exclusions, "is_binary": int(data.is_binary)}
        plans[name] = CrossValidationPlan(data, split, settings, attrs | data_attrs)
        for note in data.check().warnings:
            emit_warning(_format_prefix(name) + note)

    results = {}
    with open_job_runner(
        "Comparing",
        len(plans),
        executor=executor,
        cores=cores,
        checkpoints=checkpoints,
        progress=progress,
    ) as runner:
        _cross_validate(plans, candidates, runner)
        for name, plan in plans.items():
            scores = plan.compute_scores()
            winner = scores.select_winner()
            runner.bar.set_postfix_str(f"fitting {winner} to all the choices")
            fit = _refit_winner(plan, plan.specs[winner], runner)
            if len(outliers[name]):
                specify = partial(candidates[name].specify_model, winner)
                record_outlier_influence(fit, specify, everyone[name], outliers[name], cores)
            fit.idata[GROUP] = scores.dataset
            results[name] = ComparisonResult(fit)
            runner.bar.set_postfix_str("", refresh=False)
            runner.bar.update()
    for name, result in results.items():
        _emit_warnings(result, _format_prefix(name))
    return {name: result.fit for name, result in results.items()}


def _cross_validate(
    plans: Mapping[str, CrossValidationPlan],
    candidates: Mapping[str, ListedModels | ForwardSelection],
    runner: Runner,
) -> None:
    """Run the data sets' models together, in stages, until none has more to propose."""
    stage = {name: candidates[name].propose_models(None) for name in plans}
    while stage := {name: specs for name, specs in stage.items() if specs}:
        jobs = {name: plans[name].add_models(specs) for name, specs in stage.items()}
        runner.bar.total += sum(map(len, jobs.values()))
        fits = iter(runner.run([job for group in jobs.values() for job in group]))
        for name, group in jobs.items():
            plans[name].fits += islice(fits, len(group))
            stage[name] = candidates[name].propose_models(plans[name].compute_scores())


def _read_data_sets(choices: Source | Mapping[str, Source]) -> dict[str, Choices]:
    if not (sources := choices if isinstance(choices, Mapping) else {"": choices}):
        raise DataError("The dict of data sets is empty.")
    data = {}
    for name, source in sources.items():
        try:
            data[name] = read_choices(source)
            require_varied_answers(data[name])
        except DataError as error:
            if name == "":
                raise
            raise DataError(f"Data set {name}: {error}") from error
    return data


def _refit_winner(plan: CrossValidationPlan, spec: Specification, runner: Runner) -> ChoiceResult:
    choices, settings = plan.choices, plan.settings
    path = (
        runner.reserve_path(_compute_refit_key(plan, spec), ".nc") if runner.checkpoints else None
    )
    if path:
        with suppress(DataError):  # absent or damaged: fit again
            theories = [latent_class.theory for latent_class in spec.classes]
            return replace(ChoiceResult.from_stored(read_fit(path), theories), choices=choices)
    fitting = partial(fit_specification, spec, choices, settings, progress=False)
    if runner.executor:
        fit = runner.executor.submit(partial(fitting, cores=1)).result()
    else:
        fit = fitting(cores=runner.cores)
    if path:
        fit.save(path)
    return fit


def _compute_refit_key(plan: CrossValidationPlan, spec: Specification) -> str:
    settings = [spec.get_fingerprint(), asdict(plan.settings), plan.choices.people.tolist()]
    return compute_job_key(settings, *spec.build_trials(plan.choices).iterate_arrays())


def _format_prefix(name: str) -> str:
    return f"{name}: " if name else ""


def _emit_warnings(result: ComparisonResult, prefix: str) -> None:
    emitted_warnings = result.fit.choices.check().warnings
    for note in (*result.fit.notes, *list_selection_warnings(result.scores)):
        if note not in emitted_warnings:
            emit_warning(prefix + note)
    if failure := format_convergence_warning(result.scores):
        emit_warning(prefix + failure, ConvergenceWarning)
    if not result.fit.converged:
        emit_warning(f"{prefix}{result.selected}: {result.fit.verdict}", ConvergenceWarning)
