"""The specification of the survey model."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real

import numpy as np
import pandas as pd
import pymc as pm

from custom_ops.survey.normaliser import MAX_PARAMETER_SUM
from ppl_models.arrays import FloatArray
from ppl_models.data.survey_answers import PRIZE, TOSSES, Survey
from ppl_models.errors import (
    DataError,
    emit_warning,
)
from ppl_models.inference.settings import resolve_seed
from ppl_models.readers.survey import SurveySource, read_survey
from ppl_models.survey.model import importance
from ppl_models.survey.model.graph import build_collapsed_graph, build_latent_graph
from ppl_models.survey.model.hyperparameters import NAMES, get_free_names, stack_hyperparameters
from ppl_models.survey.model.quantities import compute_implied_quantities
from ppl_models.survey.model.simulation import simulate_survey

type Population = Mapping[str, float]

# The paper's estimates of a, b, c and d at each e, as populations to simulate from.
TABLE_3 = {
    0.1: (4.6305, 8.5007, 0.7207, 3.1777),
    0.05: (4.5005, 8.2155, 0.7142, 3.2730),
    0.01: (4.7623, 8.5973, 0.7283, 3.6653),
}
_MIN_E, _MAX_E = 1e-6, 100


@dataclass(frozen=True, kw_only=True)
class SurveyDefinition:
    """The survey model before it is fitted. `SurveyModel` documents the arguments."""

    e: float | None = 0.01

    def __post_init__(self) -> None:
        if self.e is not None:
            advice = " At 0 the mean risk tolerance is infinite. Use e=None to estimate it."
            object.__setattr__(self, "e", _validate_number("e", self.e, _MIN_E, _MAX_E, advice))

    def to_pymc(self, answers: SurveySource, *, latent: bool = False) -> pm.Model:
        """Build the PyMC model of `answers`.

        Parameters
        ----------
        answers
            A `Survey`, or anything that `read_survey` reads with its defaults.
        latent
            If True, each person's (pi, p) is a variable, for NUTS or `hybrid_steps`. By default
            people are integrated out.

        Returns
        -------
        pymc.Model
        """
        answers = read_survey(answers)
        for note in answers.notes:
            emit_warning(note)
        return (build_latent_graph if latent else build_collapsed_graph)(answers, self.e)

    def simulate(
        self,
        population: Population | None = None,
        *,
        people: int = 1536,
        link: bool = True,
        tosses: int = TOSSES,
        prize: float = PRIZE,
        seed: int | None = None,
    ) -> Survey:
        """Simulate answers, with binomial reporting of `heads`.

        Parameters
        ----------
        population
            `a`, `b`, `c` and `d`, and `e` if the model estimates it. By default the row of the
            paper's Table 3 for the model's e.
        people
            The number of answers.
        link
            If False, z is shuffled between people, which keeps both margins and leaves no link.
        tosses, prize
            The number of coin tosses, and the amount that one head pays.
        seed
            The random seed.

        Returns
        -------
        Survey
            In its `frame`, the `true_` columns hold each person's pi, p and z.
        """
        values, rng = (
            self._resolve_population(population),
            np.random.default_rng(resolve_seed(seed)),
        )
        return simulate_survey(values, people, tosses=tosses, prize=prize, link=link, rng=rng)

    def implied(self, population: Population | None = None) -> pd.Series:
        """Compute the quantities of `SurveyFit.summary` for a population, by quadrature.

        Parameters
        ----------
        population
            As in `simulate`.

        Returns
        -------
        pandas.Series
            The value of each quantity.

        Examples
        --------
        >>> round(float(SurveyDefinition(e=0.01).implied()["mean_belief"]), 4)
        0.3734
        """
        quantities = compute_implied_quantities(
            self._resolve_population(population)[None]
        )._asdict()
        return pd.Series({name: values[0] for name, values in quantities.items()})

    def importance_sampling(
        self,
        population: Population | None = None,
        *,
        draws: int = importance.DRAWS,
        seed: int | None = None,
    ) -> pd.DataFrame:
        """Estimate I3, I4 and their ratio for a population, by the paper's importance sampler.

        Parameters
        ----------
        population, seed
            As in `simulate`.
        draws
            The number of importance draws.

        Returns
        -------
        pandas.DataFrame
            `quantity`, `estimate` and `monte_carlo_error`.
        """
        rng = np.random.default_rng(resolve_seed(seed))
        return importance.estimate_by_importance_sampling(
            self._resolve_population(population)[None], draws, rng
        )

    def _resolve_population(self, population: Population | None) -> FloatArray:
        names = get_free_names(self.e)
        if population is None and self.e in TABLE_3:
            return np.array([*TABLE_3[self.e], self.e])
        if population is None or set(population.keys()) != set(names):
            raise DataError(f"population must have exactly the keys {', '.join(names)}.")
        maximum = MAX_PARAMETER_SUM / len(NAMES)
        return stack_hyperparameters(
            {n: _validate_number(n, population[n], _MIN_E, maximum) for n in names}, self.e
        )


def _validate_number(
    name: str, value: object, minimum: float, maximum: float, advice: str = ""
) -> float:
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not minimum <= number <= maximum:
        raise DataError(f"{name} must be from {minimum:g} to {maximum:g}, not {value!r}.{advice}")
    return number
