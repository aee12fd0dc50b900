"""Simulate a study's choices."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

from ppl_models.arrays import FloatArray
from ppl_models.choice.model.definition import ModelDefinition
from ppl_models.choice.model.population import PersonDraws, Population, Populations
from ppl_models.choice.model.specification import Specification
from ppl_models.choice.model.trials import Trials
from ppl_models.choice.model.true_parameters import (
    Correlations,
    Effects,
    PopulationParameters,
    build_true_populations,
)
from ppl_models.choice.results.effects import compute_effect_unit
from ppl_models.choice.results.prediction import LogOdds
from ppl_models.data.answers import decode_answers
from ppl_models.data.choices import Choices, get_lottery_columns, get_response_columns
from ppl_models.data.task_rows import TaskRows, pool_design_pairs, split_tasks
from ppl_models.data.tasks import LIST_ID
from ppl_models.errors import (
    DataError,
    require_count,
)
from ppl_models.readers.choices import Source, read_problems


@dataclass(frozen=True, eq=False)
class Study:
    """Rows to answer, the same as `problems`, and one draw of the `truth` in the data's units."""

    spec: Specification
    truth: Populations
    rows: pd.DataFrame
    problems: Trials

    @cached_property
    def ids(self) -> pd.Index:
        """In the order of the people's numbers."""
        person = self.problems.person[self.problems.find_row_observations()]
        return pd.Index(self.rows["person"].iloc[np.unique(person, return_index=True)[1]])

    @property
    def design(self) -> Choices:
        """The rows with placeholder answers, for what depends on the design alone."""
        return Choices(assign_answers(self.rows, [(p, p.answers) for p in self.problems.parts])[0])

    def draw_people(self, rng: Generator) -> PersonDraws:
        """Draw people from the truth, and convert their coefficients to scaled payoffs."""
        people = self.truth.draw_people(self.problems.person_design.membership, rng)
        converted = map(self._rescale_class, people.populations, people.random_values, strict=True)
        populations, random_values = zip(*converted, strict=True)
        return PersonDraws(people.membership, random_values, populations)

    def _rescale_class(
        self, population: Population, random_values: FloatArray
    ) -> tuple[Population, FloatArray]:
        """Effects and shared parameters are converted at the centre, so they act as in a fit."""
        latent_class, scale = population.latent_class, self.spec.scale
        count, varying_count = (
            len(latent_class.free_parameters),
            len(latent_class.varying_parameters),
        )
        units = np.array(
            [compute_effect_unit(population, k, scale)[0] for k in latent_class.coefficient_targets]
        )
        mean, scaled_values = (
            population.mean * units,
            random_values * units[latent_class.random_indices],
        )
        mean[:, :count] = latent_class.rescale_latent(population.mean[:, :count], scale)
        latent = population.compute_latent(random_values, np.zeros(len(units) - count))
        scaled_values[..., :varying_count] = latent_class.rescale_latent(latent, scale)[
            ..., :varying_count
        ]
        return replace(population, mean=mean), scaled_values

    def simulate_choices(self, rng: Generator) -> pd.DataFrame:
        return simulate_choices(self.spec, self.draw_people(rng), self.rows, self.problems, rng)


def assign_people(problems: pd.DataFrame, people: int | None) -> pd.DataFrame:
    """The rows to simulate: all of `problems` for each of `people`, or as they name people."""
    if people is None:
        if "person" not in problems:
            raise DataError("Say how many people to simulate (people=40), or add a person column.")
        return problems
    if "person" in problems:
        raise DataError("Give either people= or a person column, not both.")
    ids = [f"sim{i + 1}" for i in range(require_count("people", people))]
    return pd.DataFrame({"person": ids}).merge(problems, how="cross")


def select_distinct_problems(
    spec: Specification, rows: pd.DataFrame, trials: Trials
) -> pd.DataFrame:
    """Return each distinct problem or price list of `rows`, without people and answers."""
    columns = [*get_lottery_columns(rows), *spec.list_trial_columns(rows)]
    columns += get_response_columns(rows, with_answers=False)
    tables = []
    for part in trials.parts:
        distinct = part.select_observations(np.unique(part.problem_index, return_index=True)[1])
        tables.append(rows.iloc[distinct.rows][columns])
        if part.task.is_list:
            tables[-1][LIST_ID] = np.arange(1, len(distinct) + 1).repeat(distinct.sizes)
    return pd.concat(tables)


def assign_answers(
    rows: pd.DataFrame, answers: Sequence[tuple[TaskRows, FloatArray]]
) -> tuple[pd.DataFrame, list[str]]:
    """Return `rows` with the codes of each task's rows, and the names of the answers' columns."""
    tables = [
        pd.DataFrame(
            decode_answers(part.task, rows.iloc[part.rows], part.lotteries, codes), part.rows
        )
        for part, codes in answers
    ]
    table = pd.concat(tables).sort_index()
    return rows.assign(**{name: table[name].array for name in table.columns}), list(table.columns)


def simulate_choices(
    spec: Specification, people: PersonDraws, rows: pd.DataFrame, problems: Trials, rng: Generator
) -> pd.DataFrame:
    """Return `rows` with answers from the one draw in `people`, and the parameters behind them.

    `problems` are the same rows, from `Specification.build_problems`.
    """
    batches = LogOdds(spec, problems).iterate_whole_tasks(people)
    rows, answer_columns = assign_answers(rows, [(b.part, b.draw_answers(rng)[0]) for b in batches])
    observation = problems.find_row_observations()
    person = problems.person[observation]
    membership, columns = people.membership[0, person], dict[str, Any]()
    columns["true_theory"] = np.array(spec.names)[membership]
    for class_index, latent_class in enumerate(spec.classes):
        by_row, design = (
            people.random_values[class_index][:, person],
            problems.design.effects[class_index][observation],
        )
        latent = people.populations[class_index].compute_latent(by_row, design)[0]
        for name, values in latent_class.compute_data_values(latent, spec.scale).items():
            columns[f"true_{latent_class.get_label(name)}"] = np.where(
                membership == class_index, values, np.nan
            )
    if "true_theory" in rows:  # what an earlier simulation wrote is not true of these choices
        earlier = tuple(f"true_{name}_" for name in rows["true_theory"].unique())
        stale = [n for n in rows.columns if n.startswith("true_") and rows[n].isna().all()]
        stale += [n for n in rows.columns if n == "converged" or n.startswith(earlier)]
        rows = rows.drop(columns=stale)
    simulated = rows.assign(**columns)
    return simulated[list(dict.fromkeys(["person", *answer_columns, *simulated.columns]))]


def build_study(
    model: ModelDefinition,
    problems: Source,
    population: PopulationParameters,
    shares: Mapping[str, float] | None,
    effects: Effects | None,
    correlations: Correlations | None,
    people: int | None,
) -> Study:
    """What `simulate` draws from."""
    rows = assign_people(read_problems(problems), people)
    person = pd.factorize(rows["person"], sort=True)[0]
    parts = split_tasks(rows, has_answers=False)
    scale = model.get_payoff_scale(pool_design_pairs(parts))
    spec = replace(model.bind_to_data(rows, person, parts), scale=scale)
    truth = build_true_populations(spec, population, shares, effects or {}, correlations or {})
    return Study(spec, truth, rows, spec.build_problems(rows, person))
