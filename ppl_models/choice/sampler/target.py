"""A posterior in the form that the sampler reads. All its chains share one."""

import math
from functools import cache

import numpy as np
from scipy.special import softmax

from custom_ops.jit.lanes import LANE_COUNT
from ppl_models.arrays import FloatArray, IntArray
from ppl_models.choice.likelihood.tables import Likelihood
from ppl_models.choice.model.class_variables import list_prior_variables
from ppl_models.choice.model.label_switching import get_exchangeable_group_ids
from ppl_models.choice.model.population import Population, Populations
from ppl_models.choice.model.specification import CLASS_EFFECT, Specification
from ppl_models.choice.model.trials import Trials
from ppl_models.choice.sampler.scalar_priors import (
    NO_PRIOR,
    PRIOR,
    build_prior_record,
    unconstrain_values,
)
from ppl_models.choice.sampler.state import CLASS_LAYOUT, Model
from ppl_models.inference.prior import Prior


class Target:
    """The constant arrays of a posterior, and the layout of its position.

    Attributes
    ----------
    priors
        Of each element of the position. Correlations and class log odds have None.
    model
        With kernels that compute in float32.
    """

    def __init__(self, spec: Specification, trials: Trials) -> None:
        self.spec, self.trials = spec, trials
        self.get_likelihood = cache(self._build_likelihood)
        self.person_count = len(trials.person_design.membership)
        layouts, self.priors = _build_layouts(spec)
        class_count, padded_count = len(layouts), -(-self.person_count // LANE_COUNT) * LANE_COUNT
        coefficient_count = max(len(c.coefficient_terms) for c in spec.classes)
        random_index, common_index = np.zeros((2, class_count, coefficient_count), np.int64)
        mean_target = np.full(len(self.priors), -1)
        mean_design = np.zeros((class_count, coefficient_count, padded_count))
        self._kernel_inputs = []
        for class_index, (latent_class, layout) in enumerate(
            zip(spec.classes, layouts, strict=True)
        ):
            targets, person_design, row_design = self._split_design(class_index)
            random = latent_class.random_indices
            common = np.setdiff1d(np.flatnonzero(row_design.any(axis=0)), random)
            inputs = np.concatenate([random, common])
            self._kernel_inputs.append(
                (row_design[:, inputs], latent_class.coefficient_targets[inputs])
            )
            layout["common_count"] = len(common)
            random_index[class_index, : len(random)] = layout["start"] + random
            common_index[class_index, : len(common)] = layout["start"] + common
            mean_target[layout["start"] : layout["sigma_start"]] = targets
            mean_design[class_index, : len(targets), : self.person_count] = person_design.T
        class_design = np.zeros((1 + len(spec.class_terms), padded_count))
        class_design[0, : self.person_count] = 1
        class_design[1:, : self.person_count] = trials.person_design.membership.T
        prior_records = [
            build_prior_record(prior)[0] if prior else NO_PRIOR for prior in self.priors
        ]
        likelihoods = np.stack(
            [self.get_likelihood(c, np.float32).records for c in range(class_count)]
        )
        self.model = Model(
            layouts,
            np.array(prior_records, PRIOR),
            random_index,
            common_index,
            mean_target,
            mean_design,
            class_design,
            likelihoods,
        )

    def unpack_populations(self, parameters: FloatArray) -> Populations:
        """Split the `(..., parameter)` values of a trace. The leading axes become one."""
        parameters = parameters.reshape(math.prod(parameters.shape[:-1]), parameters.shape[-1])
        classes = []
        for latent_class, layout in zip(self.spec.classes, self.model.classes, strict=True):
            bounds = [layout[name] for name in ("start", "sigma_start", "pair_start", "stop")]
            classes.append(Population(latent_class, *np.split(parameters, bounds, axis=1)[1:4]))
        class_parameters = np.zeros((len(parameters), len(classes), len(self.model.class_design)))
        class_parameters[:, 1:] = parameters[:, self.model.classes["logit_start"][0] :].reshape(
            class_parameters[:, 1:].shape
        )
        return Populations(
            softmax(class_parameters[..., 0], axis=1), class_parameters[..., 1:], tuple(classes)
        )

    def compute_position(self, populations: Populations) -> FloatArray:
        """Return the position of the first draw of `populations`."""
        parts = []
        for population in populations.classes:
            if population.latent_class.population_owner:
                continue
            parts += [population.mean[0], population.sigma[0]]
            if population.correlation.size:
                factor = population.cholesky_factor[0]
                remaining_lengths = np.sqrt(np.cumsum(factor[:, ::-1] ** 2, axis=1)[:, ::-1])
                columns, rows = np.triu_indices(len(factor), 1)
                parts.append(np.arctanh(factor[rows, columns] / remaining_lengths[rows, columns]))
        log_odds = np.log(populations.share[0, 1:] / populations.share[0, 0])
        parts.append(np.column_stack([log_odds, populations.class_effect[0, 1:]]).ravel())
        return unconstrain_values(self.model.priors, np.concatenate(parts))

    def _split_design(self, class_index: int) -> tuple[IntArray, FloatArray, FloatArray]:
        """Divide each coefficient's column between the means of people's values and the kernel.

        Returns the index of the value whose mean each coefficient adds to (or -1), the `(person,
        coefficient)` design of the means, and the `(row, coefficient)` design of the kernel.
        """
        latent_class, trials = self.spec.classes[class_index], self.trials
        random, targets = latent_class.random_indices, latent_class.coefficient_targets.copy()
        targets[targets >= len(latent_class.varying_parameters)] = -1
        person_design = latent_class.build_coefficient_design(
            trials.person_design.effects[class_index]
        )
        person_design[:, targets < 0] = person_design[:, random] = 0
        row_design = latent_class.build_coefficient_design(trials.design.effects[class_index])
        row_design -= person_design[trials.person]
        targets[random], person_design[:, random] = np.arange(len(random)), 1
        return targets, person_design, row_design

    def _build_likelihood(self, class_index: int, dtype: type) -> Likelihood:
        design, targets = self._kernel_inputs[class_index]
        return Likelihood(
            self.spec, class_index, self.trials, design=design, targets=targets, dtype=dtype
        )


def _build_layouts(spec: Specification) -> tuple[np.ndarray, list[Prior | None]]:
    layouts, priors = np.zeros(len(spec.classes), CLASS_LAYOUT), list[Prior | None]()
    for class_index, (latent_class, layout) in enumerate(zip(spec.classes, layouts, strict=True)):
        if latent_class.population_owner:
            layouts[class_index] = layouts[spec.owners[class_index]]
            continue
        layout["start"], layout["random_count"] = len(priors), len(latent_class.random_indices)
        layout["sigma_start"] = layout["start"] + len(latent_class.coefficient_terms)
        layout["pair_start"] = layout["sigma_start"] + layout["random_count"]
        layout["stop"] = layout["start"] + latent_class.parameter_count
        layout["lkj_eta"] = spec.lkj_etas.get(latent_class.name, np.nan)
        priors += [None] * latent_class.parameter_count
        for variable in list_prior_variables(latent_class):
            for index in np.atleast_1d(variable.indices):
                start = layout["start" if variable.array == "mean" else "sigma_start"]
                priors[start + index] = spec.priors[variable.name]
    layouts["swap_group"], layouts["owner"] = get_exchangeable_group_ids(spec), spec.owners
    layouts["concentration"], layouts["logit_start"] = spec.concentration, len(priors)
    for layout in layouts[1:]:
        layout["logit_start"] = len(priors)
        priors += [None, *[spec.priors.get(CLASS_EFFECT)] * len(spec.class_terms)]
    return layouts, priors
