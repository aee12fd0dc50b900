"""A choice model's study: its design, its prior draws, and the quantities that are ranked."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
from numpy.random import Generator

import ppl_models as ppl
from benchmarks.calibration.ranks import LOG_LIKELIHOOD, Compared, Variables, prior_draws
from ppl_models.arrays import FloatArray
from ppl_models.choice.model.posterior import Posterior
from ppl_models.choice.model.specification import MEMBERSHIP
from ppl_models.choice.model.variables import get_scalar_variables
from ppl_models.choice.results.tables import compute_mean_shares
from ppl_models.responses.binary import BINARY_CHOICE


@dataclass(frozen=True)
class ChoiceStudy:
    model: ppl.ChoiceModel
    people: int
    trials: int

    def simulate(self, replications: int, rng: Generator) -> list[Variables]:
        # The graph does not depend on the answers, so they are arbitrary.
        graph = self.model.to_pymc(self.build_rows(rng.integers(2, size=self.people * self.trials)))
        total = pm.logp(
            graph[BINARY_CHOICE.variable], graph[BINARY_CHOICE.variable], warn_rvs=False
        ).sum()
        return prior_draws(graph, replications, rng, total_log_likelihood=total)

    def compare(self, truth: Variables, **options: Any) -> Compared:
        # Dropping anyone because of their answers would change the likelihood.
        rows = self.build_rows(truth[BINARY_CHOICE.variable])
        fit = self.model.fit(rows, keep_constant_responders=True, **options)
        one_draw = {name: np.asarray(value)[None, None] for name, value in truth.items()}
        true = compute_ranked_quantities(Posterior(fit.spec, one_draw, fit.posterior.person_design))
        compared = {
            name: (true[name].item(), draws.reshape(options["chains"], -1))
            for name, draws in compute_ranked_quantities(fit.posterior).items()
        }
        total = fit.idata["sample_stats"]["total_log_likelihood"].to_numpy()
        return compared | {LOG_LIKELIHOOD: (truth["total_log_likelihood"], total)}

    def build_rows(self, chose_a: Any) -> pd.DataFrame:
        """Return the choice table. Everyone has the same gambles, each against a sure amount."""
        rng = np.random.default_rng(0)
        x, p = rng.integers(-15, 21, (2, self.trials)), rng.integers(1, 20, self.trials) / 20
        sure = (p * x[0] + (1 - p) * x[1] + rng.normal(0, 2, self.trials)).round(1)
        problems = pd.DataFrame(
            {"a_x1": x[0], "a_p1": p, "a_x2": x[1], "a_p2": 1 - p, "b_x1": sure, "b_p1": 1.0}
        ).assign(condition=np.arange(self.trials) % 2)
        people = pd.DataFrame(
            {"person": np.arange(self.people), "age": rng.integers(18, 70, self.people)}
        )
        return people.merge(problems, how="cross").assign(choice=np.where(chose_a, "a", "b"))


def compute_ranked_quantities(posterior: Posterior) -> dict[str, FloatArray]:
    """Return the quantities to rank, computed alike for the true values and for each draw."""
    spec, people = posterior.spec, posterior.get_people()
    quantities = get_scalar_variables(spec, posterior.variables)
    for class_index, latent_class in enumerate(spec.classes):
        # For an empty class this is the first person, who has values in every class.
        first = people.random_values[class_index][
            np.arange(len(posterior)), (people.membership == class_index).argmax(axis=1)
        ]
        for name, values in zip(latent_class.random_names, first.T, strict=True):
            quantities[f"{latent_class.get_label(name)} of the first member"] = values
    if spec.is_mixture:
        quantities["class of the first person"] = posterior.get_flat_draws(MEMBERSHIP)[:, 0]
    if spec.class_terms:
        shares = compute_mean_shares(posterior.populations, posterior.person_design)
        for name, share in zip(spec.names[1:], shares.T[1:], strict=True):
            quantities[f"share[{name}] over the sample"] = share
    return quantities
