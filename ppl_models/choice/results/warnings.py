"""The notes of a fit: on its design, its classes and its priors."""

from collections.abc import Collection
from itertools import product
from typing import NamedTuple

import numpy as np

from ppl_models.arrays import FloatArray
from ppl_models.choice.model.binding import find_unidentified_parameters, get_unidentified_reason
from ppl_models.choice.model.class_variables import EFFECT
from ppl_models.choice.model.label_switching import list_relabelling_notes
from ppl_models.choice.model.latent_class import LatentClass
from ppl_models.choice.model.posterior import Posterior
from ppl_models.choice.model.specification import CLASS, Specification
from ppl_models.choice.results.unit_notes import list_unit_notes
from ppl_models.data.choices import Choices
from ppl_models.data.lotteries import Lotteries
from ppl_models.errors import emit_warning
from ppl_models.inference.prior import Prior
from ppl_models.theories.parameter import Parameter

_MIN_EMPTY_SHARE = 0.05
MAX_CLASS_OVERLAP = 0.7
_MIN_MEMBERS = 5
_PRIOR_TAIL, MAX_TAIL_MASS = 0.01, 0.1
_CENTRAL_QUANTILES, _MAX_WIDTH_RATIO = (0.1, 0.9), 0.8


class ClassWarning(NamedTuple):
    """What is wrong with a class: a few words for tables, and a sentence. Blank if nothing is."""

    label: str = ""
    sentence: str = ""
    empty: bool = False


def compute_class_overlap(first: FloatArray, second: FloatArray) -> float:
    """How alike two classes look, from each person's probability of being in each.

    It is the share of the variance of "which of the two" that knowing the person leaves:
    0 if everyone is clearly in one, and 1 if everyone has the same odds.
    """
    within = np.sum(first * second / np.maximum(first + second, 1e-12))
    return float(within * (first.sum() + second.sum()) / max(first.sum() * second.sum(), 1e-12))


def find_class_warnings(posterior: Posterior) -> list[ClassWarning]:
    """Return one `ClassWarning` for each class."""
    classes, names = posterior.spec.classes, posterior.spec.names
    probabilities, membership = posterior.class_probabilities.T, posterior.membership
    empty_shares = [float(np.mean(~(membership == c).any(axis=1))) for c in range(len(names))]
    empty = [
        v >= _MIN_EMPTY_SHARE and p.max() < 0.5
        for v, p in zip(empty_shares, probabilities, strict=True)
    ]

    class_warnings = []
    for c, name in enumerate(names):
        nested = [
            f" {inner.name} is a special case of {outer.name}, so the same people can be in either."
            for inner, outer in product(classes, classes)
            if inner.theory.is_special_case_of(outer.theory) and name in (inner.name, outer.name)
        ]
        overlapping = [
            other
            for k, other in enumerate(names)
            if k != c
            and not empty[k]
            and compute_class_overlap(probabilities[c], probabilities[k]) > MAX_CLASS_OVERLAP
        ]
        group = posterior.spec.list_population_classes(c)
        if empty[c]:
            source = "mostly repeat the prior" if len(group) == 1 else "describe other people"
            sentence = (
                f"The {name} class may well be empty: nobody is more likely in it than not, and "
                f"it has no member in {empty_shares[c]:.0%} of draws. Its parameters would "
                f"{source}, so they are left blank."
            )
            class_warnings.append(ClassWarning("empty", sentence + "".join(nested), empty=True))
        elif overlapping:
            label = f"cannot be told from {' or '.join(overlapping)}"
            sentence = (
                f"The {name} class {label} by these choices. How people divide between them, "
                "and so its share, rests largely on the priors."
            )
            class_warnings.append(ClassWarning(label, sentence + "".join(nested)))
        elif probabilities[group].sum() < _MIN_MEMBERS and classes[c].varying_parameters:
            sentence = (
                f"The {name} class has fewer than {_MIN_MEMBERS} members, so the spread between "
                "people is mostly prior."
            )
            class_warnings.append(ClassWarning("few members", sentence))
        else:
            class_warnings.append(ClassWarning())
    return class_warnings


def find_prior_dominated_parameters(posterior: Posterior, c: int) -> list[str]:
    """The labels of class `c`'s parameters whose mu the choices neither narrow nor move."""
    spec = posterior.spec
    names = [f"{label}_mu" for label in spec.classes[spec.owners[c]].free_labels]
    return [
        label
        for label, name in zip(spec.classes[c].free_labels, names, strict=True)
        if _is_prior_dominated(posterior.get_flat_draws(name), spec.priors[name])
    ]


def find_prior_dominated_effects(posterior: Posterior) -> list[tuple[str, str]]:
    """The same for effects, each as a label such as `cpt_lambda` or `mvs_class`, and a term."""
    spec, effects = posterior.spec, []
    sources = {
        label: source
        for latent_class, owner in zip(spec.classes, spec.owners, strict=True)
        for label, source in zip(
            latent_class.free_labels, spec.classes[owner].free_labels, strict=True
        )
    }
    for label, formula in spec.formulas.items():
        variable = f"{sources.get(label, label)}_{EFFECT}"
        owners = [f"{name}_{CLASS}" for name in spec.names[1:]] if label == CLASS else [label]
        draws = posterior.get_flat_draws(variable).reshape(len(posterior), -1).T
        pairs = zip(product(owners, formula.terms), draws, strict=True)
        effects += [
            pair
            for pair, term_draws in pairs
            if _is_prior_dominated(term_draws, spec.priors[variable])
        ]
    return effects


def _is_prior_dominated(draws: FloatArray, prior: Prior) -> bool:
    low, high = prior.compute_quantile(_CENTRAL_QUANTILES)
    wide = np.ptp(np.quantile(draws, _CENTRAL_QUANTILES)) > _MAX_WIDTH_RATIO * (high - low)
    return bool(wide and low < np.median(draws) < high)


def list_specification_notes(spec: Specification) -> list[str]:
    """Return a note for each assumption that the user did not state."""
    fixed = [
        f"{latent_class.get_label(p.name)} is fixed at {latent_class.fixed[p.name]:g}, because "
        f"{get_unidentified_reason(latent_class.theory, p)}: it is not identified."
        for latent_class, p in _list_assumed_parameters(spec)
    ]
    common = [
        f"{', '.join(spec.names[k] for k in group)} differ only in their reference point, so they "
        f"have one population, whose variables are named after {spec.names[c]}. Pass "
        "common_population=False to give each its own."
        for c in sorted(set(spec.owners))
        if len(group := spec.list_population_classes(c)) > 1
    ]
    bounded = [
        f"{latent_class.get_label('r')} is kept below 1, where CRRA is defined for payoffs of 0 "
        "or less."
        for latent_class in spec.classes
        if getattr(latent_class.theory, "options", {}).get("utility") == "crra_below_one"
    ]
    return common + fixed + bounded


def find_unidentified_labels(
    spec: Specification, lotteries: Lotteries, excluded_classes: Collection[int] = ()
) -> list[str]:
    """Return the labels of the parameters that `spec` estimates, but `lotteries` do not identify.

    They come from `free=`, or from a fit that was saved under another identification rule. In a
    common population, any class except the `excluded_classes` identifies a parameter for all.
    """
    names = [[p.name for p in find_unidentified_parameters(c, lotteries)] for c in spec.classes]
    return [
        latent_class.get_label(name)
        for c, latent_class in enumerate(spec.classes)
        for name in names[c]
        if all(name in names[k] or k in excluded_classes for k in spec.list_population_classes(c))
    ]


def list_design_notes(spec: Specification, choices: Choices) -> list[str]:
    """Return the notes known before sampling: on the answers, on reading and on identification."""
    notes = [*choices.check().warnings, *choices.notes, *list_specification_notes(spec)]
    pairs = spec.build_trials(choices).design_pairs
    if labels := find_unidentified_labels(spec, pairs):
        notes.append(
            f"This fit estimates {', '.join(labels)}, which these lotteries do not identify. The "
            "shape of the noise decides such a value, and the class's other parameters follow it. "
            "Report summarize_risk_attitudes(), or refit with the default, which fixes it."
        )
    if any(latent_class.population_owner for latent_class in spec.classes):
        within_class = find_unidentified_labels(spec, pairs, range(len(spec.classes)))
        if indirect := [label for label in within_class if label not in labels]:
            notes.append(
                f"These lotteries identify {', '.join(indirect)} only through other classes of the "
                "common population. If those have few members, the priors or the shape of the "
                "noise decide the estimate, and the class's other parameters follow it."
            )
    return notes + list_unit_notes(spec) + _list_saved_formula_notes(spec, choices)


def _list_saved_formula_notes(spec: Specification, choices: Choices) -> list[str]:
    """Return a note for each formula that a saved fit applied otherwise than a new fit does."""
    notes = [
        f"The formula {formula.text!r} on {label} was computed with integer overflow, or with + as "
        "a logical OR, so the term is not what the formula says. Refit."
        for label, formula in spec.formulas.items()
        if formula.is_integer_arithmetic
    ]
    omitted_slopes = [
        f"{term} on {c.get_label(name)}"
        for c in spec.classes
        for name, formula in c.formulas.items()
        if not formula.slopes and name not in c.shared
        for term in formula.find_omitted_slopes(choices.frame, choices.person)
    ]
    if omitted_slopes:
        notes.append(
            "This fit was saved by release 0.2.0 or earlier, and has no slope per person for "
            f"{', '.join(omitted_slopes)}. If people differ in such an effect, its interval is too "
            "narrow. Refit."
        )
    return notes


def warn_of_assumptions(spec: Specification, fitted: Lotteries, new: Lotteries) -> None:
    """Warn if choices between the `new` lotteries depend on a parameter that was not measured."""
    assumptions = [
        f"{latent_class.get_label(p.name)} = {latent_class.fixed[p.name]:g}"
        for latent_class, p in _list_assumed_parameters(spec)
        if p not in find_unidentified_parameters(latent_class, fitted, new, freed=[p])
    ]
    if assumptions:
        emit_warning(
            f"These problems depend on what the fitted ones could not identify. The result rests "
            f"on {' and '.join(assumptions)}, which was assumed and not measured."
        )


def _list_assumed_parameters(spec: Specification) -> list[tuple[LatentClass, Parameter]]:
    return [
        (latent_class, parameter)
        for latent_class in spec.classes
        for parameter in latent_class.theory.parameters
        if latent_class.get_label(parameter.name) in spec.assumed
    ]


def list_posterior_notes(
    posterior: Posterior, unidentified: Collection[str] = (), *, fails_grossly: bool = False
) -> list[str]:
    """Return the notes on empty or overlapping classes, and on priors that decide an estimate.

    `unidentified` holds the labels of free parameters that the lotteries do not identify.
    """
    class_warnings = find_class_warnings(posterior)
    notes = [warning.sentence for warning in class_warnings if warning.sentence]
    notes += list_relabelling_notes(posterior.spec, posterior.variables)
    occupied = [c for c, warning in enumerate(class_warnings) if not warning.empty]
    labels = [label for c in occupied for label in find_prior_dominated_parameters(posterior, c)]
    labels += [
        f"the effect of {term} on {label}"
        for label, term in find_prior_dominated_effects(posterior)
    ]
    if labels:
        notes.append(
            f"These choices say little about {', '.join(labels)}: the estimates are mostly prior."
        )
    # A wider prior cannot help a class that is empty or not identified, nor can one that is wider
    # than the default help a model that does not describe the choices.
    classes = [posterior.spec.classes[posterior.spec.owners[c]] for c in occupied]
    classes = [c for c in classes if not set(c.free_labels) & set(unidentified)]
    prefixes = (f"{CLASS}_", *(f"{label}_" for c in classes for label in c.free_labels))
    defaults = [prior for c in classes for p in c.free_parameters for prior in (p.mu, p.sigma)]
    conflicts = [
        f"{name} ~ {prior}"
        for name, prior in posterior.spec.priors.items()
        if name.startswith(prefixes)
        and not (fails_grossly and prior in defaults)
        and _is_in_prior_tail(name, posterior.get_flat_draws(name), prior)
    ]
    if conflicts:
        notes.append(
            f"The posterior lies at the edge of these priors, which may distort it: "
            f"{'; '.join(conflicts)}. Refit with wider ones to check."
        )
    return notes


def _is_in_prior_tail(name: str, draws: FloatArray, prior: Prior) -> bool:
    low, high = prior.compute_quantile([_PRIOR_TAIL, 1 - _PRIOR_TAIL])
    # A sigma near 0 is a result, not a conflict.
    outside = (draws > high) | ((draws < low) & (not name.endswith("_sigma")))
    return bool(outside.mean(axis=0).max() > MAX_TAIL_MASS)
