"""What people with given classes and parameters choose: probabilities, likelihoods, choices."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import groupby, starmap
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator

from ppl_models.arrays import FloatArray, IntArray
from ppl_models.choice.likelihood.tables import build_class_likelihoods
from ppl_models.choice.model.population import PersonDraws, Populations, draw_classes
from ppl_models.choice.model.posterior import Posterior
from ppl_models.choice.model.specification import Specification
from ppl_models.choice.model.trials import Trials
from ppl_models.data.answers import build_prediction_weights
from ppl_models.data.groups import index_distinct_rows
from ppl_models.data.task_rows import TaskRows
from ppl_models.inference.intervals import compute_hdi
from ppl_models.responses.binary import BINARY_CHOICE
from ppl_models.responses.registry import get_response

# In rows of two options. A certainty equivalent may need a grid of such rows.
_BATCH_ROW_COUNT, _CERTAINTY_EQUIVALENT_COST = 256, 8
_NEW_PERSON_COUNT = 16_000


class _PersonSample(NamedTuple):
    """One person's `(draw,)` class indices, and `(draw, coefficient)` values for each class."""

    membership: IntArray
    coefficients: list[FloatArray]

    def iterate_classes(self) -> Iterator[tuple[int, FloatArray, IntArray]]:
        """Yield each class's index, its coefficients, and the draws with the person in it."""
        for class_index, coefficients in enumerate(self.coefficients):
            yield class_index, coefficients, np.flatnonzero(self.membership == class_index)


class Batch(NamedTuple):
    """Some `observations` of `part`, with the `inputs` of its response's NumPy methods."""

    part: TaskRows
    observations: IntArray
    inputs: tuple[Any, ...]

    @property
    def rows(self) -> IntArray:
        """The indices of the observations' rows in `part`."""
        return self.part.find_rows(self.observations)

    def compute_probabilities(self) -> FloatArray:
        """Return the `(draw, row, code)` probabilities of the answers."""
        padded = get_response(self.part.task).compute_probabilities(*self.inputs)
        return padded[:, self.inputs[1]] if self.part.task.is_list else padded[:, :, 0]

    def draw_answers(self, rng: Generator) -> FloatArray:
        """Simulate the `(draw, row)` codes."""
        return get_response(self.part.task).draw_answers(rng, *self.inputs)[:, self.inputs[1]]


class LogOdds:
    """Evaluates `trials` for any draws of people, without holding all draws by all rows."""

    def __init__(self, spec: Specification, trials: Trials) -> None:
        self._tasks = [(rows, _TaskEvaluator(spec, task)) for rows, task in trials.iterate_tasks()]

    def iterate_batches(self, people: PersonDraws) -> Iterator[Batch]:
        """Yield batches of one person and one task."""
        for _, task in self._tasks:
            yield from starmap(
                task.build_batch, task.iterate_groups(partial(_select_person, people))
            )

    def iterate_whole_tasks(self, people: PersonDraws) -> Iterator[Batch]:
        """Yield one batch for each task. It is meant for few draws."""
        for _, task in self._tasks:
            groups = task.iterate_groups(partial(_select_person, people))
            batches = list(starmap(task.build_batch, groups))
            order = np.concatenate([batch.observations for batch in batches]).argsort()
            predictors, _, *arguments = zip(*(batch.inputs for batch in batches), strict=True)
            first, *others = (np.hstack(arrays)[:, order] for arrays in (predictors, *arguments))
            yield Batch(
                task.part, np.arange(len(order)), (first, task.part.padded_rows[1], *others)
            )

    def iterate_log_likelihoods(self, people: PersonDraws) -> Iterator[tuple[IntArray, FloatArray]]:
        """Yield batches of observations, with the `(draw, observation)` log-likelihoods."""
        for rows, task in self._tasks:
            for group, sample in task.iterate_groups(partial(_select_person, people)):
                observations, values = task.compute_log_likelihoods(group, sample)
                yield rows[observations], values


def _select_person(people: PersonDraws, person: int) -> _PersonSample:
    coefficients = [people.get_coefficients(c, person) for c in range(len(people.populations))]
    return _PersonSample(people.membership[:, person], coefficients)


class _TaskEvaluator:
    """The trials of one task, in groups of one person's observations."""

    def __init__(self, spec: Specification, trials: Trials) -> None:
        (self.part,), self._trials, self._spec, person = trials.parts, trials, spec, trials.person
        option_count = trials.lotteries.outcomes.shape[1]
        costs = self.part.sizes * (option_count // 2 or _CERTAINTY_EQUIVALENT_COST)
        batch = (pd.Series(costs).groupby(person).cumsum().to_numpy() - 1) // _BATCH_ROW_COUNT
        stride = batch.max() + 1
        keys, group = np.unique(person * stride + batch, return_inverse=True)
        self._likelihoods = build_class_likelihoods(spec, replace(trials, person=group))
        self._views = [latent_class.select_task(self.part.task) for latent_class in spec.classes]
        self._group_people: list[int] = (keys // stride).tolist()

    def iterate_groups(
        self, select_person: Callable[[int], _PersonSample]
    ) -> Iterator[tuple[int, _PersonSample]]:
        """Yield each group with its person's sample. `select_person` is called once per person."""
        for person, groups in groupby(enumerate(self._group_people), key=itemgetter(1)):
            sample = select_person(person)
            yield from ((group, sample) for group, _ in groups)

    def compute_log_likelihoods(
        self, group: int, sample: _PersonSample
    ) -> tuple[IntArray, FloatArray]:
        observations = np.sort(self._likelihoods[0].get_rows(group))
        result = np.empty((len(sample.membership), len(observations)))
        for c, coefficients, draws in sample.iterate_classes():
            values = self._likelihoods[c].compute_log_likelihoods(group, coefficients, draws)
            result[draws] = values[:, self._likelihoods[c].get_rows(group).argsort()]
        return observations, result

    def summarize_probabilities(
        self, group: int, sample: _PersonSample, weights: FloatArray
    ) -> tuple[IntArray, FloatArray]:
        """Return the group's rows, and their columns of `_summarize_task`."""
        if get_response(self.part.task) is not BINARY_CHOICE:
            batch = self.build_batch(group, sample)
            probabilities = batch.compute_probabilities()
            hdi = compute_hdi(_sum_codes(probabilities, weights[batch.rows]))
            return batch.rows, np.column_stack([*hdi, probabilities.mean(axis=0)])
        # A summary ignores the order of the draws, so those of the classes are not interleaved.
        rows, start = np.sort(self._likelihoods[0].get_rows(group)), 0
        p_a = np.empty((len(sample.membership), len(rows)), order="F")
        for c, coefficients, draws in sample.iterate_classes():
            likelihood = self._likelihoods[c]
            values = likelihood.compute_log_odds(group, coefficients, draws, applies_sigmoid=True)
            p_a[start : start + len(draws), rows.searchsorted(likelihood.get_rows(group))] = values
            start += len(draws)
        mean = p_a.mean(axis=0)
        return rows, np.column_stack([*compute_hdi(p_a), 1 - mean, mean])

    def build_batch(self, group: int, sample: _PersonSample) -> Batch:
        observations, inputs = np.sort(self._likelihoods[0].get_rows(group)), list[FloatArray]()
        for c, all_coefficients, draws in sample.iterate_classes():
            coefficients = all_coefficients[draws]
            predictors = self._compute_predictors(c, group, coefficients)
            arrays = [predictors, *self._compute_arguments(c, observations, coefficients)]
            inputs = inputs or [np.empty((len(all_coefficients), *x.shape[1:])) for x in arrays]
            for target, array in zip(inputs, arrays, strict=True):
                target[draws] = array
        exists = self.part.padded_rows[1][observations]
        return Batch(self.part, observations, (inputs[0], exists, *inputs[1:]))

    def _compute_predictors(
        self, class_index: int, group: int, coefficients: FloatArray
    ) -> FloatArray:
        """Return `(draw, observation, position)` predictors, in the order of the observations."""
        likelihood, part = self._likelihoods[class_index], self.part
        observations = likelihood.get_rows(group)
        sizes, order = part.sizes[observations], observations.argsort()
        flat = likelihood.compute_log_odds(group, coefficients)
        by_row = flat.reshape(len(flat), sizes.sum(), likelihood.predictor_width)
        by_row = get_response(part.task).reduce_predictors(by_row)
        if not part.task.is_list:
            return by_row[:, order]
        offsets = sizes.cumsum() - sizes - part.starts[observations]
        return by_row[:, (part.padded_rows[0][observations] + offsets[:, None])[order], 0]

    def _compute_arguments(
        self, class_index: int, observations: IntArray, coefficients: FloatArray
    ) -> list[FloatArray]:
        view, sources = self._views[class_index]
        values: dict[str, Any] = {}
        if view.response.parameters:
            design = self._trials.design.effects[class_index][observations]
            loadings = self._spec.classes[class_index].compute_loadings(design)[..., sources]
            values = view.compute_data_values(
                (coefficients @ loadings).swapaxes(0, 1), self._spec.scale
            )
        with np.errstate(divide="ignore"):
            arguments = view.compute_response_arguments({**view.fixed, **values})
        return [np.broadcast_to(x, (len(coefficients), len(observations))) for x in arguments]


def compute_pointwise_log_likelihood(posterior: Posterior, trials: Trials) -> FloatArray:
    """Return `(draw, observation)` values, given people's classes and parameters in each draw."""
    result = np.empty((len(posterior), len(trials)))
    for rows, values in LogOdds(posterior.spec, trials).iterate_log_likelihoods(
        posterior.get_people()
    ):
        result[:, rows] = values
    return result


def predict_choices(
    posterior: Posterior, rows: pd.DataFrame, problems: Trials, rng: Generator
) -> pd.DataFrame:
    """Return the columns that `ChoiceFit.predict` adds to `rows`. A new person is -1."""
    tables = []
    for _, trials in problems.iterate_tasks():
        (part,) = trials.parts
        weights = build_prediction_weights(part.task, rows.iloc[part.rows], part.lotteries)
        first_name = next(iter(weights))
        summary = _summarize_task(posterior, trials, weights[first_name], rng)
        means = {name: (summary[:, 2:] * array).sum(axis=1) for name, array in weights.items()}
        columns = {
            first_name: means[first_name],
            "hdi_low": summary[:, 0],
            "hdi_high": summary[:, 1],
        }
        is_new = (trials.person < 0).repeat(part.sizes)
        tables.append(pd.DataFrame(columns | means | {"new_person": is_new}, part.rows))
    return pd.concat(tables).sort_index()


def _summarize_task(
    posterior: Posterior, problems: Trials, weights: FloatArray, rng: Generator
) -> FloatArray:
    """Return for each row the HDI of the probabilities times `weights`, then their means."""
    (part,) = problems.parts

    def summarize_rows(
        select_person: Callable[[int], _PersonSample], observations: IntArray, person: IntArray
    ) -> FloatArray:
        # A problem that comes again, for the same person and covariates, is evaluated once.
        covariates = problems.design.select_rows(observations).effects
        keys = part.problem_index[observations], weights[part.starts[observations], -1]
        first, inverse = index_distinct_rows(person, *keys, *covariates)
        distinct = replace(problems.select_rows(observations[first]), person=person[first])
        distinct_weights = weights[part.find_rows(observations[first])]
        summary = np.empty((len(distinct_weights), 2 + weights.shape[1]))
        evaluator = _TaskEvaluator(posterior.spec, distinct)
        for group, sample in evaluator.iterate_groups(select_person):
            rows, values = evaluator.summarize_probabilities(group, sample, distinct_weights)
            summary[rows] = values
        return summary[distinct.parts[0].find_rows(inverse)]

    result = np.empty((len(part.rows), 2 + weights.shape[1]))
    person, design = problems.person, problems.design
    known, new = np.flatnonzero(person >= 0), np.flatnonzero(person < 0)
    if len(known):
        select_fitted = partial(_select_person, posterior.get_people())
        result[part.find_rows(known)] = summarize_rows(select_fitted, known, person[known])
    if len(new):
        # New people with the same covariates of the formula on class are alike.
        first, inverse = index_distinct_rows(0 * new, design.membership[new])
        select_person = _draw_new_people(posterior.populations, design.membership[new[first]], rng)
        result[part.find_rows(new)] = summarize_rows(select_person, new, inverse)
    return result


def _draw_new_people(
    populations: Populations, covariates: FloatArray, rng: Generator
) -> Callable[[int], _PersonSample]:
    """Return a function from a row index of `covariates` to about `_NEW_PERSON_COUNT` draws.

    All rows use the same random coefficients, and differ in their classes.
    """
    repeats = -(-_NEW_PERSON_COUNT // len(populations.share))
    coefficients = [
        np.concatenate(
            [
                population.complete_coefficients(values)
                for values in population.draw_random_values(repeats, rng).swapaxes(0, 1)
            ]
        )
        for population in populations.classes
    ]

    def select_person(row: int) -> _PersonSample:
        shares = populations.compute_class_probabilities(covariates[[row]])[:, 0]
        return _PersonSample(draw_classes(np.tile(shares, (repeats, 1)), rng), coefficients)

    return select_person


def _sum_codes(probabilities: FloatArray, weights: FloatArray) -> FloatArray:
    """Return the `(draw, row)` sums under `(row, code)` weights, most of which are usually 0."""
    total = np.zeros(probabilities.shape[:2])
    for code in np.flatnonzero(weights.any(axis=0)):
        total += probabilities[..., code] * weights[:, code]
    return total
