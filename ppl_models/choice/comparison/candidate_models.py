"""Specify the candidate models of a comparison."""

from collections.abc import Callable, Mapping, Sequence
from itertools import combinations
from typing import Any

from ppl_models.choice.comparison.scores import Scores
from ppl_models.choice.model.arguments import Theories, get_short_names, parse_theories
from ppl_models.choice.model.definition import ModelDefinition
from ppl_models.choice.model.priors import Priors
from ppl_models.choice.model.specification import CLASS, Specification
from ppl_models.choice.model.task_options import list_option_names, list_task_prior_names
from ppl_models.data.choices import Choices
from ppl_models.data.tasks import Task
from ppl_models.errors import DataError
from ppl_models.theories.base import Theory
from ppl_models.theories.registry import PAPER_THEORIES

MAX_LISTED_THEORIES = 8

type CandidateModel = ModelDefinition | Theories
type Models = Sequence[CandidateModel] | Mapping[str, CandidateModel]


class ListedModels:
    """The candidates of `theories=[...]` or `models=[...]`, which all run in one stage."""

    def __init__(
        self,
        choices: Choices,
        theories: Theories | None,
        models: Models | None,
        options: Mapping[str, Any],
    ) -> None:
        self._arguments, self._options = (theories, models), options
        self._specs = specify_candidate_models(choices, theories, models, **options)
        self.exclusions: dict[str, str] = {}

    def propose_models(self, scores: Scores | None) -> dict[str, Specification]:
        return self._specs if scores is None else {}

    def specify_model(self, name: str, choices: Choices) -> Specification:
        """Return the model `name` for other choices, on which its label may differ."""
        specs = specify_candidate_models(choices, *self._arguments, **self._options)
        return list(specs.values())[list(self._specs).index(name)]


def specify_candidate_models(
    choices: Choices, theories: Theories | None, models: Models | None, **options: Any
) -> dict[str, Specification]:
    """Return each model's specification by name, derived once from all the lotteries.

    `options` are arguments of `ChoiceModel`. They may name a theory that only some models have.
    """
    if models is None:
        full_model = ModelDefinition(PAPER_THEORIES if theories is None else theories, **options)
        if len(full_model.classes) > MAX_LISTED_THEORIES:
            raise DataError(
                f"theories= runs every mixture, which for {len(full_model.classes)} theories is "
                f"{2 ** len(full_model.classes) - 1:,} models. The limit is {MAX_LISTED_THEORIES} "
                "theories. Pass theories='all' for forward selection, or list models=."
            )
        pool = full_model.build_class_pool(choices)
        sizes = range(len(pool.names), 0, -1)
        subsets = [names for size in sizes for names in combinations(pool.names, size)]
        return {spec.label: spec for spec in map(pool.specify_mixture, subsets)}
    if theories is not None:
        raise DataError("Pass theories= for all their mixtures, or models= for a list, not both.")
    if isinstance(models, str) or not isinstance(models, Sequence | Mapping) or not models:
        raise DataError("models takes a list, as ['cpt', 'cpt+mvs'], or a dict of them by name.")

    candidates = list(models.values() if isinstance(models, Mapping) else models)
    if options and any(isinstance(model, ModelDefinition) for model in candidates):
        raise DataError(
            f"compare() does not accept {' and '.join(options)} when models contains a "
            "ChoiceModel. Pass them to ChoiceModel()."
        )
    options |= {k: [options[k]] for k in ("shared", "free") if isinstance(options.get(k), str)}
    specs = [model.specify(choices) for model in _build_models(candidates, options, choices.tasks)]
    if isinstance(models, Mapping):
        names = [str(name) for name in models]
    else:
        names = [spec.label for spec in specs]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise DataError(
            f"Two models are called {repeated[0]}. Name them: models={{'one': ..., 'other': ...}}."
        )
    return dict(zip(names, specs, strict=True))


def _build_models(
    candidates: list[CandidateModel], options: Mapping[str, Any], tasks: Sequence[Task]
) -> list[ModelDefinition]:
    """Build each candidate with the entries of `options` that name its theories or parameters."""
    unused = {key: set(_list_option_names(value)) for key, value in options.items()}
    models = []
    for candidate in candidates:
        if isinstance(candidate, ModelDefinition):
            models.append(candidate)
            continue
        theories = parse_theories(candidate)
        short_names = get_short_names(theories)
        known_names = {*short_names, *short_names.values(), *[CLASS] * (len(theories) > 1)}
        known_names |= list_option_names(theories, tasks)
        model_options = {
            k: _filter_option(v, known_names.__contains__)
            for k, v in options.items()
            if k != "priors"
        }
        if "priors" in options:
            model_options["priors"] = _select_priors(
                options["priors"], theories, tasks, model_options
            )
        models.append(ModelDefinition(theories, **model_options))
        unused = {
            key: names - set(_list_option_names(model_options[key]))
            for key, names in unused.items()
        }
    for key, names in unused.items():
        if names:
            raise DataError(f"{key} names {', '.join(sorted(names))}, which no model has.")
    return models


def _select_priors(
    overrides: Any, theories: Sequence[Theory], tasks: Sequence[Task], options: Mapping[str, Any]
) -> Any:
    """Return the `overrides` that apply to `theories`.

    A `Priors` object keeps its preset, because the preset determines the payoff scale.
    """
    preset = overrides.preset if isinstance(overrides, Priors) else "default"
    priors = ModelDefinition(theories, priors=preset, **options).priors
    if isinstance(overrides, Priors):
        return priors.replace_priors(_filter_option(overrides, priors.has_name))
    task_names = list_task_prior_names(theories, tasks)
    return _filter_option(overrides, lambda name: priors.has_name(name) or name in task_names)


def _list_option_names(option: Any) -> list[str]:
    return [] if isinstance(option, str | bool) else list(option)


def _filter_option(option: Any, is_known: Callable[[str], bool]) -> Any:
    if isinstance(option, Mapping):
        return {name: value for name, value in option.items() if is_known(name)}
    return option if isinstance(option, str | bool) else list(filter(is_known, option))
