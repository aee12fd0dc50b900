"""The hierarchical mixture (eqs. 5 to 15) as a PyMC model."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from ppl_models.arrays import IntArray
from ppl_models.choice.likelihood import correlations
from ppl_models.choice.model.class_variables import (
    CORRELATION,
    ClassVariable,
    list_class_variables,
    list_prior_variables,
)
from ppl_models.choice.model.latent_class import LatentClass
from ppl_models.choice.model.specification import CLASS_EFFECT, MEMBERSHIP, SHARE, Specification
from ppl_models.choice.model.trials import Trials
from ppl_models.choice.model.variables import (
    build_observed_data,
    get_coordinates,
    get_dimensions,
    get_observed_name,
)
from ppl_models.data.choices import Choices
from ppl_models.data.task_rows import TaskRows
from ppl_models.inference.graph import BuiltGraph
from ppl_models.responses.registry import get_response


class ChoiceGraph(BuiltGraph):
    """A PyMC model that records what it was built from, so that `ChoiceStep` can sample it."""

    spec: Specification
    choices: Choices


def build_graph(spec: Specification, choices: Choices) -> ChoiceGraph:
    """Build the paper's form: each person has a class, and parameters in every class."""
    trials = spec.build_trials(choices)
    with ChoiceGraph(coords=get_coordinates(spec, choices), model=None) as graph:
        latent = [_build_latent(spec, c, trials, centred=True) for c in range(len(spec.classes))]
        if spec.is_mixture:
            membership = pm.Categorical(
                MEMBERSHIP, _build_class_priors(spec, trials), dims="person"
            )
        observed_data = build_observed_data(spec, choices)
        for rows, task_trials in trials.iterate_tasks():
            (part,) = task_trials.parts
            by_class = [_build_inputs(spec, c, part, rows, x) for c, x in enumerate(latent)]
            inputs = by_class[0]
            if spec.is_mixture:
                index = membership[task_trials.person], np.arange(len(rows))
                inputs = [pt.stack(tensors)[index] for tensors in zip(*by_class, strict=True)]
            predictors, *arguments = inputs
            distribution = get_response(part.task).create_distribution(
                predictors, part.padded_rows[1], *arguments
            )
            name = get_observed_name(spec, part.task)
            dims = get_dimensions(spec)[name]
            graph.register_rv(distribution, name, observed=observed_data[name], dims=dims)
    graph.spec, graph.choices = spec, choices
    graph.record_model_signature()
    return graph


def build_marginal_graph(spec: Specification, choices: Choices) -> pm.Model:
    """Build the same model with the classes summed out and people non-centred, for NUTS."""
    trials = spec.build_trials(choices)
    with pm.Model(coords=get_coordinates(spec, choices), model=None) as graph:
        by_class = []
        for class_index in range(len(spec.classes)):
            latent = _build_latent(spec, class_index, trials, centred=False)
            total = pt.zeros(len(choices.people))
            for rows, task_trials in trials.iterate_tasks():
                (part,) = task_trials.parts
                predictors, *arguments = _build_inputs(spec, class_index, part, rows, latent)
                answers, exists = map(
                    pt.as_tensor, (part.padded_answers, 1.0 * part.padded_rows[1])
                )
                by_observation = get_response(part.task).compute_log_likelihood(
                    answers, predictors, exists, *arguments
                )
                total = total[task_trials.person].inc(by_observation)
            by_class.append(total)
        joint = pt.stack(by_class, axis=1)
        joint += pt.log(_build_class_priors(spec, trials)) if spec.is_mixture else 0
        pm.Deterministic(
            "class_probability", pt.special.softmax(joint, axis=1), dims=("person", "theory")
        )
        pm.Potential("likelihood", pt.logsumexp(joint, axis=1), dims="person")
    return graph


def _get_variable(spec: Specification, name: str) -> TensorVariable:
    """Return the variable `name`. The first class of its population creates it."""
    if name in (graph := pm.modelcontext(None)).named_vars:
        return graph[name]
    return spec.priors[name].create_variable(name, dims=get_dimensions(spec).get(name))


def _build_class_priors(spec: Specification, trials: Trials) -> TensorVariable:
    """Return the probability of each class, by person if a formula shifts it."""
    share = pm.Dirichlet(SHARE, np.array(spec.concentration), dims="theory")
    if not spec.class_terms:
        return share
    effects = pt.concatenate(
        [pt.zeros((1, len(spec.class_terms))), _get_variable(spec, CLASS_EFFECT)]
    )
    return pt.special.softmax(pt.log(share) + trials.person_design.membership @ effects.T, axis=1)


def _build_coefficients(
    spec: Specification, class_index: int, *, centred: bool
) -> list[TensorVariable]:
    """Return each coefficient: a scalar, or if it is random a vector over people."""
    latent_class, owner = spec.classes[class_index], spec.classes[spec.owners[class_index]]
    elements: dict[str, dict[int, TensorVariable]] = {"mean": {}, "sigma": {}}
    for name, array, index, _, _ in list_prior_variables(owner):
        variable = _get_variable(spec, name)
        elements[array] |= (
            {i: variable[k] for k, i in enumerate(index)}
            if index.ndim
            else {index.item(): variable}
        )
    coefficients = [elements["mean"][index] for index in range(len(elements["mean"]))]
    if len(random_indices := latent_class.random_indices):
        mean = pt.stack([coefficients[index] for index in random_indices])
        sigma = pt.stack([elements["sigma"][k] for k in range(len(random_indices))])
        factor = None
        if latent_class.correlation_pairs:
            factor = _get_correlation_factor(spec, owner, centred=centred)
        build_people = _build_centred_people if centred else _build_noncentred_people
        people = build_people(spec, latent_class, mean, sigma, factor)
        for k, index in enumerate(random_indices):
            coefficients[index] = people[:, k]
    return coefficients


def _get_correlation_factor(
    spec: Specification, owner: LatentClass, *, centred: bool
) -> TensorVariable:
    """Return the Cholesky factor of the correlations of the population of `owner`."""
    graph, size, eta = pm.modelcontext(None), len(owner.random_indices), spec.lkj_etas[owner.name]
    name, factor_name, dims = map(owner.get_label, (CORRELATION, "correlation_cholesky", "pair"))
    if name not in graph.named_vars:
        if centred:
            correlations.create_correlations(name, size, eta, dims)
        else:
            factor = pm.LKJCorr(factor_name, n=size, eta=eta)
            pm.Deterministic(name, correlations.compute_correlations(factor, size), dims=dims)
    if centred:
        return correlations.compute_cholesky_factor(graph[name], size)
    return graph[factor_name]


def _list_person_variables(latent_class: LatentClass) -> list[ClassVariable]:
    variables = [v for v in list_class_variables(latent_class) if v.array == "person"]
    return sorted(variables, key=lambda variable: variable.indices.min())


def _build_centred_people(
    spec: Specification,
    latent_class: LatentClass,
    mean: TensorVariable,
    sigma: TensorVariable,
    correlation_factor: TensorVariable | None,
) -> TensorVariable:
    """Return the `(person, size)` random coefficients, each variable given the preceding ones.

    So the free variables are exactly those that a fit stores.
    """
    factor = None if correlation_factor is None else sigma[:, None] * correlation_factor
    columns: list[TensorVariable] = []
    for name, _, index, _, _ in _list_person_variables(latent_class):
        dims, start, centre = get_dimensions(spec)[name], index.min(), mean[index]
        if factor is not None and start:
            weights = pt.linalg.solve_triangular(factor[:start, :start].T, factor[index, :start].T)
            centre += (pt.concatenate(columns, axis=1) - mean[:start]) @ weights
        if factor is not None and index.ndim:
            values = pm.MvNormal(name, centre, chol=factor[np.ix_(index, index)], dims=dims)
        else:
            sd = sigma[index] if factor is None else factor[index, index]
            values = pm.Normal(name, centre, sd, dims=dims)
        columns.append(values if index.ndim else values[:, None])
    return pt.concatenate(columns, axis=1)


def _build_noncentred_people(
    spec: Specification,
    latent_class: LatentClass,
    mean: TensorVariable,
    sigma: TensorVariable,
    correlation_factor: TensorVariable | None,
) -> TensorVariable:
    """Return the `(person, size)` random coefficients, from standard normal offsets."""
    get_label = latent_class.get_label
    pm.modelcontext(None).add_coord(get_label("coefficient"), latent_class.random_names)
    offsets = pm.Normal(get_label("people_offset"), dims=("person", get_label("coefficient")))
    if correlation_factor is not None:
        offsets @= correlation_factor.T
    people = mean + sigma * offsets
    for name, _, index, _, _ in _list_person_variables(latent_class):
        pm.Deterministic(name, people[:, index], dims=get_dimensions(spec)[name])
    return people


def _build_latent(
    spec: Specification, class_index: int, trials: Trials, *, centred: bool
) -> list[TensorVariable]:
    """Return each free parameter on its latent scale: a scalar, or a vector over observations."""
    latent_class, design = spec.classes[class_index], trials.design.effects[class_index]
    coefficients = _build_coefficients(spec, class_index, centred=centred)
    by_row = [values[trials.person] if values.ndim else values for values in coefficients]
    count = len(latent_class.free_parameters)
    latent = by_row[:count]
    for target, effect, column in zip(
        latent_class.coefficient_targets[count:], by_row[count:], design.T, strict=True
    ):
        latent[target] = latent[target] + effect * column
    return latent


def _build_inputs(
    spec: Specification,
    class_index: int,
    part: TaskRows,
    rows: IntArray,
    latent: list[TensorVariable],
) -> list[TensorVariable]:
    """Return the response's predictors and arguments for `part`, the observations at `rows`."""
    latent_class, sources = spec.classes[class_index].select_task(part.task)
    theory, response = latent_class.theory, latent_class.response
    latent = [
        x[rows] if x.ndim and len(spec.tasks) > 1 else x for x in (latent[k] for k in sources)
    ]
    values = latent_class.compute_model_values(latent, pt.constant(spec.scale, dtype="float64"))
    arguments = latent_class.compute_response_arguments(values)

    lotteries = latent_class.arrange_lotteries(part.lotteries, spec.scale)
    if len(lotteries) > len(part):
        owner = np.arange(len(part)).repeat(part.sizes * (len(lotteries) // len(part.rows)))
        values = {name: value[owner] if value.ndim else value for name, value in values.items()}
    outputs = response.compute_predictors(theory, theory.build_options(values, lotteries), values)
    predictors = pt.stack([pt.broadcast_to(x, (len(lotteries),)) for x in outputs], axis=-1)
    width = len(lotteries) * len(outputs) // len(part.rows)
    predictors = response.reduce_predictors(predictors.reshape((len(part.rows), width)))
    if part.task.is_list:
        predictors = predictors[:, 0][part.padded_rows[0]]
    return [
        predictors,
        *(pt.broadcast_to(pt.as_tensor(x, dtype="float64"), (len(part),)) for x in arguments),
    ]
