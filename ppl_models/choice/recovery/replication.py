"""Simulate one study and fit it."""

from dataclasses import asdict, dataclass, replace

import numpy as np

from ppl_models.arrays import FloatArray
from ppl_models.choice.model.label_switching import align_labels_with_truth
from ppl_models.choice.model.specification import Specification
from ppl_models.choice.recovery.quantities import PERSON, Key, compute_population_quantities
from ppl_models.choice.results.fitting import fit_specification
from ppl_models.choice.results.simulation import Study, simulate_choices
from ppl_models.choice.results.tables import MIN_CLASS_PROBABILITY, get_masked_values
from ppl_models.data.choices import Choices
from ppl_models.inference.intervals import compute_hdi
from ppl_models.inference.jobs import Arrays, compute_job_key
from ppl_models.inference.settings import Settings


@dataclass(frozen=True, eq=False)
class Replication:
    """A job for `Runner`: study `number`, fitted with `spec`."""

    number: int
    study: Study
    spec: Specification
    settings: Settings

    @property
    def key(self) -> str:
        populations = self.study.truth
        truth = [populations.share, populations.class_effect, np.array(self.study.spec.scale)]
        truth += [array for p in populations.classes for array in (p.mean, p.sigma, p.correlation)]
        models = self.study.spec.get_fingerprint(), self.spec.get_fingerprint()
        description = [self.number, *models, asdict(self.settings), self.study.ids.tolist()]
        design = self.spec.build_design(self.study.rows).matrices
        return compute_job_key(description, *truth, *self.study.problems.iterate_arrays(), *design)

    def run(self) -> Arrays:
        """`names` of what was estimated, with `values`: truth, estimate and interval. Also each
        person's `true_class` and `probabilities`, and whether the fit `converged`."""
        study, rng = self.study, self.settings.create_generator(f"study {self.number}")
        people = study.draw_people(rng)
        choices = Choices(simulate_choices(study.spec, people, study.rows, study.problems, rng))
        settings = replace(self.settings, seed=int(rng.integers(2**31)))
        fit = fit_specification(self.spec, choices, settings, cores=1, progress=False)
        positions = choices.people.get_indexer(study.ids)
        classes = [study.spec.names[c] for c in people.membership[0, positions.argsort()]]
        named = {
            str(name): array.to_numpy() for name, array in fit.idata["posterior"].data_vars.items()
        }
        posterior = replace(
            fit.posterior, variables=align_labels_with_truth(self.spec, named, classes)
        )

        estimates = compute_population_quantities(
            self.spec, posterior.populations, posterior.person_design, self.spec.scale
        )
        truth = compute_population_quantities(
            study.spec, study.truth, study.problems.person_design, 1.0
        )
        rows = {
            (*key, ""): _pair_estimates_with_truth(truth[key][0], estimates[key])
            for key in truth
            if key in estimates
        }
        for c, latent_class in enumerate(study.spec.classes):
            if latent_class.name not in self.spec.names:
                continue
            latent = people.compute_latent(c, study.problems.person_design)[0]
            true, draws = (
                latent_class.compute_data_values(latent, study.spec.scale),
                get_masked_values(posterior, self.spec.names.index(latent_class.name)),
            )
            for name in (p.name for p in latent_class.varying_parameters if p.name in draws):
                for i in np.flatnonzero(people.membership[0] == c).tolist():
                    key: Key = latent_class.name, name, PERSON
                    rows[*key, study.ids[i]] = _pair_estimates_with_truth(
                        true[name][i], draws[name][:, positions[i]]
                    )
        return {
            "names": np.array(list(rows), dtype=str).reshape(-1, 4),
            "values": np.reshape(list(rows.values()), (-1, 4)),
            "true_class": people.membership[0],
            "probabilities": posterior.class_probabilities[positions],
            "converged": np.array(fit.converged),
        }


def _pair_estimates_with_truth(truth: float, draws: FloatArray) -> list[float]:
    """Without an estimate where a person is too rarely in their true class for `people()`."""
    member_draws = draws[~np.isnan(draws)]
    if len(member_draws) < MIN_CLASS_PROBABILITY * len(draws):
        return [truth, np.nan, np.nan, np.nan]
    return [truth, float(np.median(member_draws)), *compute_hdi(member_draws)]
