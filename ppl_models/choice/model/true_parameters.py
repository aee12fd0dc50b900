"""A population that the user states, to simulate from."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from ppl_models.arrays import FloatArray
from ppl_models.choice.model.formulas import Regression
from ppl_models.choice.model.latent_class import LatentClass
from ppl_models.choice.model.naming import resolve_labels
from ppl_models.choice.model.population import Population, Populations
from ppl_models.choice.model.specification import CLASS, Specification
from ppl_models.errors import DataError
from ppl_models.theories.parameter import Parameter

type PopulationParameters = Mapping[str, float | tuple[float, float]]
type Effects = Mapping[str, Mapping[str, float | tuple[float, float]]]
type Correlations = Mapping[tuple[str, str], float]


def build_true_populations(
    spec: Specification,
    population: PopulationParameters,
    shares: Mapping[str, float] | None,
    effects: Effects,
    correlations: Correlations,
) -> Populations:
    """Return one draw with these medians, SDs, shares, effects and correlations, in data units."""
    short_names = {c.get_label(p.name): p.name for c in spec.classes for p in c.free_parameters}
    population = resolve_labels(population, short_names, "population")
    if missing := [label for label in short_names if label not in population]:
        raise DataError(f"population needs a (median, sd) for {', '.join(missing)}, or fix them.")
    class_labels = {f"{name}_{CLASS}": CLASS for name in spec.names[1:] if spec.class_formula}
    formula_labels = {label: name for label, name in short_names.items() if label in spec.formulas}
    effects = resolve_labels(effects, formula_labels | class_labels, "effects")

    classes = tuple(
        _build_population(latent_class, population, effects, correlation)
        for latent_class, correlation in zip(
            spec.classes, _parse_correlations(spec, correlations), strict=True
        )
    )
    class_effect = np.zeros((1, len(spec.classes), len(spec.class_terms)))
    if spec.class_formula:
        class_effect[0, 1:] = [
            _parse_effects(n, effects, spec.class_formula, ())[:, 0] for n in class_labels
        ]
    return Populations(_parse_shares(spec.names, shares), class_effect, classes)


def _build_population(
    latent_class: LatentClass,
    population: PopulationParameters,
    effects: Effects,
    correlation: FloatArray,
) -> Population:
    rows = [np.empty((0, 2))]  # each coefficient's mean and SD
    for label, parameter in zip(
        latent_class.free_labels, latent_class.free_parameters, strict=True
    ):
        rows.append(
            _parse_parameter(
                label, population[label], parameter, parameter.name in latent_class.shared
            )
        )
    for index, formula in latent_class.indexed_formulas:
        slopes = formula.slopes if index < len(latent_class.varying_parameters) else ()
        rows.append(_parse_effects(latent_class.free_labels[index], effects, formula, slopes))
    mean, sigma = np.vstack(rows).T
    result = Population(
        latent_class, mean[None], sigma[None, latent_class.random_indices], correlation[None]
    )
    if np.linalg.eigvalsh(result.correlation_matrix).min(initial=1) < 1e-9:
        raise DataError(
            f"correlations: those of {latent_class.name} do not form a positive definite matrix. "
            "Pairs that are left out are 0."
        )
    return result


def _parse_pair(name: str, value: Any, allows_scalar: bool) -> tuple[float, float]:
    pair = (value, 0) if allows_scalar and _is_number(value) else value
    is_pair = np.array(pair, dtype=object).shape == (2,)
    if not is_pair or not all(map(_is_number, pair)) or pair[1] < 0:
        raise DataError(f"{name}, with sd >= 0, not {value!r}.")
    return pair[0], pair[1]


def _parse_parameter(label: str, value: Any, parameter: Parameter, is_shared: bool) -> FloatArray:
    median, sd = _parse_pair(f"population: {label} needs (median, sd)", value, is_shared)
    if is_shared and sd:
        raise DataError(f"population: {label} is shared by everyone, so give it one number.")
    if not parameter.lower < median < parameter.upper:
        raise DataError(
            f"population: the median of {label} must be {parameter.allowed_range}, not {median}."
        )
    return np.array([parameter.to_latent(median), sd])


def _parse_effects(
    label: str, effects: Effects, formula: Regression, slopes: tuple[str, ...]
) -> FloatArray:
    """Return each term's scaled mean and SD. A term that is left out has no effect."""
    by_term = effects.get(label, {})
    if not isinstance(by_term, Mapping) or not set(by_term) <= set(formula.terms):
        raise DataError(
            f"effects: {label} takes a dict of numbers for its terms {', '.join(formula.terms)}, "
            f"not {by_term!r}."
        )
    pairs = []
    for term in formula.terms:
        pairs.append(
            _parse_pair(
                f"effects: {term} on {label} needs a number or (mean, sd)",
                by_term.get(term, 0),
                True,
            )
        )
        if pairs[-1][1] and term not in slopes:
            raise DataError(
                f"effects: {term} on {label} has no slope per person, so give it one number."
            )
    return np.array(pairs) * np.array(formula.spreads)[:, None]


def _parse_correlations(spec: Specification, correlations: Correlations) -> list[FloatArray]:
    """Return each class's correlations, in the order of its pairs."""
    if not isinstance(correlations, Mapping):
        raise DataError("correlations takes a dict, as {('alpha', 'gamma'): 0.6}.")
    result = [np.zeros(len(latent_class.correlation_pairs)) for latent_class in spec.classes]
    assigned: set[tuple[int, int]] = set()
    for names, value in correlations.items():
        matches = [
            (class_index, pair_index)
            for class_index, c in enumerate(spec.classes)
            for pair_index, pair in enumerate(c.correlation_pairs)
            if isinstance(names, tuple)
            and len(names) == 2
            and {name.removeprefix(f"{c.name}_") for name in map(str, names)} == set(pair)
        ]
        if not matches:
            known = [
                c.get_label(name) for c in spec.classes if c.correlated for name in c.random_names
            ]
            raise DataError(
                f"correlations names {names!r}, which is no pair of parameters of one correlated "
                f"class. These can correlate: {', '.join(known) or 'none'}."
            )
        if not _is_number(value) or abs(value) >= 1:
            raise DataError(f"correlations: {names!r} must be between -1 and 1, not {value!r}.")
        if assigned.intersection(matches):
            raise DataError(f"correlations has the pair {names!r} twice.")
        assigned.update(matches)
        for class_index, pair_index in matches:
            result[class_index][pair_index] = value
    return result


def _parse_shares(names: list[str], shares: Mapping[str, float] | None) -> FloatArray:
    shares = dict.fromkeys(names, 1 / len(names)) if shares is None else shares
    shares = shares if isinstance(shares, Mapping) else {}
    share = np.array([[shares.get(name, np.nan) for name in names]], dtype=float)
    if len(shares) != len(names) or not (share.min() >= 0 and np.isclose(share.sum(), 1)):
        raise DataError(
            f"shares needs a dict with a share for each of {', '.join(names)}, summing to 1."
        )
    return share


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and bool(np.isfinite(float(value)))
