"""The arrays of one chain. Their sizes come from the model.

The *position* is the vector of all population parameters on unconstrained scales. Each class has
a slice with its mean coefficients, its SDs and its partial correlations. Classes with a common
population have one slice, which the first of them *owns*. After these come, for every class but the
first, its log odds and its class effects. They start at the first class's `logit_start`.

A person's *values* are their random coefficients, plus the fixed effects at the mean of their
rows. So a covariate that varies only between people shifts the mean of their values, and is absent
from the likelihood. The population parameters that the likelihood does read are the *common*
coefficients: shared parameters, and fixed effects that vary within people.

Axes named `person` are padded to a multiple of `LANE_COUNT`. Axes named `random`, `coefficient` and
`input` have the size of the largest class. The kernel's inputs are a person's values, followed by
the common coefficients.
"""

from typing import NamedTuple

import numpy as np

from ppl_models.arrays import FloatArray, IntArray, Records

CLASS_LAYOUT = np.dtype(
    [(name, np.intp) for name in ("start", "sigma_start", "pair_start", "stop", "logit_start")]
    + [(name, np.intp) for name in ("random_count", "common_count", "swap_group", "owner")]
    + [("lkj_eta", float), ("concentration", float)]
)
# Another thread may read `sweep` and set `is_cancelled` while the chain runs.
COUNTERS = np.dtype([(name, np.intp) for name in ("sweep", "phase", "is_cancelled")])
# The phases of a chain. Each moves more than the one before, and only the last adapts nothing.
MOVING_PEOPLE, MOVING_POPULATIONS, MOVING_CLASSES, SAMPLING = range(4)
MOVES = ("particle", "population", "transport", "scale", "random_walk", "swap")
PARTICLE, POPULATION, TRANSPORT, SCALE, RANDOM_WALK, SWAP = range(len(MOVES))


class Model(NamedTuple):
    """The constants of the target."""

    classes: Records  # (class,) of CLASS_LAYOUT
    priors: Records  # (parameter,) of PRIOR
    random_index: IntArray  # (class, random): the index of each value's mean in the position
    common_index: IntArray  # (class, input): the same for each common coefficient
    mean_target: IntArray  # (parameter,): the value whose mean a coefficient adds to, or -1
    mean_design: FloatArray  # (class, coefficient, person): what it is multiplied by
    class_design: FloatArray  # (1 + term, person), starting with the intercept
    likelihoods: Records  # (class, person), not padded


class People(NamedTuple):
    """Only the values in a person's own class are part of the Markov chain's state."""

    membership: IntArray  # (person,), not padded
    values: FloatArray  # (class, random, person)
    log_likelihood: FloatArray  # (class, person)


class PopulationTerms(NamedTuple):
    """What follows from a position."""

    values: FloatArray  # (parameter,): constrained, with correlations in place of partial ones
    derivatives: FloatArray  # (parameter,): of `values`
    prior_gradient: FloatArray  # (parameter,)
    cholesky_factor: FloatArray  # (random, random, class)
    precision: FloatArray  # (random, random, class)
    log_determinant: FloatArray  # (class,), of `cholesky_factor`
    means: FloatArray  # (class, random, person)
    log_class_prior: FloatArray  # (class, person)


class Sites(NamedTuple):
    """What warm-up learns about each person in each class.

    Their log-likelihood is approximated by `information . x - x . precision . x / 2`, their *site*.
    The site times a population is their *Gaussian*.
    """

    precision: FloatArray  # (class, input, input, person)
    information: FloatArray  # (class, input, person)
    residual_mean: FloatArray  # (class, random, person): of their z-scores under their Gaussian
    residual_moment: FloatArray  # (class, random, random, person): the raw second moment
    velocity_scale: FloatArray  # (class, random, person): of their z-scores in the transport move
    class_frequency: FloatArray  # (class, person)
    stay_probability: FloatArray  # (class, person): that no new particle of the class is selected


class Gaussians(NamedTuple):
    centre: FloatArray  # (class, random, person)
    precision_factor: FloatArray  # (class, random, random, person): lower Cholesky factor
    residual_factor: FloatArray  # (class, random, random, person): of the residuals' covariance
    log_determinant: FloatArray  # (class, person), of `precision_factor`


class Tuning(NamedTuple):
    """What warm-up sets for the moves. Metric 0 is the population move's, and 1 transport's."""

    metric_factors: FloatArray  # (2, parameter, parameter): times its transpose, the inverse mass
    metric_scales: FloatArray  # (2, parameter): of the last estimates, before any weighting
    prior_scales: FloatArray  # (parameter,)
    step_sizes: FloatArray  # (1 + class,): of the population move, then of each class's transport
    location: FloatArray  # (parameter,): the posterior mean
    noise: FloatArray  # (parameter,): the SD of the noisy copy, or 0 if the reference is exact
    shrinkage: FloatArray  # (parameter,): of the noisy copy towards `location`, for the reference
    transport_rates: FloatArray  # (class,): the probability of a transport move in a sweep
    scale_rates: FloatArray  # (2, parameter): the same for the scale moves of each SD
    scale_spacings: FloatArray  # (2, parameter): between those moves' candidates
    member_counts: FloatArray  # (class,): the posterior mean
    particle_blocks: FloatArray  # (class, person): lanes of particles; below 1, a probability
    walk_counts: FloatArray  # (class, person): the mean number of random-walk steps in a sweep


class Particles(NamedTuple):
    """Candidate values. Those of one person are consecutive, in blocks of `LANE_COUNT`."""

    first_block: IntArray  # (person * class + 1,), not padded
    values: FloatArray  # (random, particle)
    log_likelihood: FloatArray  # (particle,)
    log_proposal: FloatArray  # (particle,): the log density times the expected number of particles
    log_weight: FloatArray  # (particle,)
    weight: FloatArray  # (particle,), summing to 1 for each person


class PersonWork(NamedTuple):
    """Scratch space for one block of lanes."""

    inputs: FloatArray  # (input * lane,)
    kernel: FloatArray
    output: FloatArray  # (row * lane,)
    vectors: FloatArray  # (4, input * lane)


class PopulationWork(NamedTuple):
    """Scratch space for Hamiltonian trajectories."""

    vectors: FloatArray  # (5, parameter)
    gradients: FloatArray  # (2, parameter): at the start of each metric's last trajectory
    matrix: FloatArray  # (random, random, 1)
    class_weights: FloatArray  # (class, person)
    deviations: FloatArray  # (class, random, person): the weighted mean of values less means
    second_moments: FloatArray  # (class, random, random * lane): of the same, summed over people
    residuals: FloatArray  # (random, person)
    person_momenta: FloatArray  # (random, person)
    person_forces: FloatArray  # (random, person)
    likelihood_gradients: FloatArray  # (input, person)
    lane_matrix: FloatArray  # (random, random * lane)
    candidate_positions: FloatArray  # (lane, parameter)
    candidate_values: FloatArray  # (lane, random, person)
    candidate_log_likelihood: FloatArray  # (person * lane,)
    row_scores: FloatArray  # (input, row)
    source_classes: IntArray  # (person,), not padded: the membership while classes are merged


class State(NamedTuple):
    model: Model
    position: FloatArray  # (parameter,)
    people: People
    population: PopulationTerms
    sites: Sites
    gaussians: Gaussians
    tuning: Tuning
    particles: Particles
    person_work: PersonWork
    work: PopulationWork
    counters: Records  # (1,) of COUNTERS


class Trace(NamedTuple):
    """Stored draws."""

    parameters: FloatArray  # (draw, parameter): `PopulationTerms.values`
    membership: IntArray  # (draw, person)
    random_values: FloatArray  # (draw, person, random): in their class, without any fixed effect
    log_likelihood: FloatArray  # (draw,)
    acceptance: FloatArray  # (draw, move, 2): accepted and attempted since the previous draw
    position: FloatArray  # (draw, parameter)
    gradients: FloatArray  # (draw, 2, parameter)
