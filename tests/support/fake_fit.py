"""Fits whose draws are stated and not sampled, so that what a figure must show is known."""

import numpy as np
from arviz_base import from_dict

import ppl_models as ppl
from ppl_models.choice.model.class_variables import list_class_variables
from ppl_models.choice.model.variables import get_coordinates, get_dimensions, get_scalar_variables
from ppl_models.inference.convergence import Verdict
from ppl_models.inference.settings import Settings

ODD_IDS = ("<script>alert(1)</script>", "=1+1", "a_b & $c$")
_DRAWS = (2, 500)


def make_fake_fit(model, choices, values, membership=0, variables=None):
    """Everyone in class `c` has `values[c]`, in the data's units, to within a few millionths.

    Effects, SDs and correlations are 0, unless `variables` has their values by posterior name.
    """
    rng, choices = np.random.default_rng(0), ppl.read_choices(choices)
    spec, people = model.specify(choices), len(choices.people)
    draws = {}
    for latent_class, stated in zip(spec.classes, values, strict=True):
        centre = np.zeros(len(latent_class.coefficient_terms))
        for index, p in enumerate(latent_class.free_parameters):
            centre[index] = p.to_latent(stated[p.name] * p.compute_unit_factor(spec.scale, stated))
        for name, array, indices, _, _ in list_class_variables(latent_class):
            value = np.zeros(indices.shape)
            if array == "mean":
                value = centre[indices]
            elif array == "person":
                value = np.array([centre[latent_class.random_indices][indices]] * people)
            noise = 1e-6 * rng.random((*_DRAWS, *value.shape))
            draws[name] = (variables or {}).get(name, value) + noise
    if spec.is_mixture:
        draws["share"] = rng.dirichlet(np.ones(len(values)), _DRAWS)
        draws["person_class"] = np.broadcast_to(membership, (*_DRAWS, people))
    names = {"coords": get_coordinates(spec, choices), "dims": get_dimensions(spec)}
    idata = from_dict({"posterior": draws}, **names)
    verdict = Verdict.from_draws(get_scalar_variables(spec, draws))
    return ppl.ChoiceFit(spec, choices, idata, verdict, Settings("sweep", 1, 2, 500, 500), {})
