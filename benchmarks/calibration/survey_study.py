"""The survey model's study: its prior draws, and the quantities that are ranked."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

import ppl_models as ppl
from benchmarks.calibration.ranks import LOG_LIKELIHOOD, Compared, Variables, prior_draws
from ppl_models.survey.model import answer_probabilities
from ppl_models.survey.model.graph import PEOPLE
from ppl_models.survey.model.hyperparameters import get_free_names, stack_hyperparameters


@dataclass(frozen=True)
class SurveyStudy:
    model: ppl.SurveyModel
    method: str
    people: int

    def simulate(self, replications: int, rng: Generator) -> list[Variables]:
        answers = pd.DataFrame({"heads": [5] * self.people, "price": 20})  # any will do
        return prior_draws(self.model.to_pymc(answers, latent=True), replications, rng)

    def compare(self, truth: Variables, **options: Any) -> Compared:
        # In the default game a step of the price is 1.
        answers = pd.DataFrame({"heads": truth["heads"], "price": truth["price_steps"]})
        fit = self.model.fit(answers, method=self.method, calibration=0, **options)
        posterior, person = fit.idata["posterior"], fit.person_draws([0])
        compared = {
            name: (truth[name], posterior[name].to_numpy()) for name in get_free_names(fit.e)
        }
        for name, value in zip(("pi", "p"), truth[PEOPLE][0], strict=True):
            compared[f"{name} of the first person"] = value, np.asarray(person[name])[..., 0]
        (true,) = answer_probabilities.log_likelihood(
            stack_hyperparameters(truth, fit.e)[None], fit.answers.counts
        )
        total = fit.idata["sample_stats"]["total_log_likelihood"].to_numpy()
        return compared | {LOG_LIKELIHOOD: (true, total)}
