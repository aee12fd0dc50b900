"""From what a user passes to `ChoiceModel` to its classes."""

import re
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real

from ppl_models.choice.model.formulas import Regression
from ppl_models.choice.model.latent_class import LatentClass
from ppl_models.choice.model.naming import resolve_labels
from ppl_models.choice.model.specification import CLASS
from ppl_models.errors import DataError
from ppl_models.theories.base import Theory
from ppl_models.theories.custom import check_theory, is_built_in
from ppl_models.theories.parameter import Parameter
from ppl_models.theories.registry import THEORIES, find_theory, name_by_reference

type Theories = str | Theory | Sequence[str | Theory]

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]*")
_RESERVED = ("p", "true", "theory", "person", "share", CLASS)


def parse_theories(names_or_theories: Theories) -> list[Theory]:
    theories: list[Theory] = []
    if isinstance(names_or_theories, str):
        names_or_theories = re.split("[+,]", names_or_theories)
    items = names_or_theories if isinstance(names_or_theories, Iterable) else [names_or_theories]
    for item in name_by_reference(list(items)):
        theory = find_theory(item) if isinstance(item, str) else item
        if not isinstance(theory, Theory):
            advice = f"Call it: {item.__name__}()." if isinstance(item, type) else ""
            raise DataError(
                f"Unknown theory {item!r}. The theories are {', '.join(THEORIES)}. {advice}"
            )
        if not is_built_in(theory):
            check_theory(theory)
        for name in (getattr(theory, "name", None), *(p.name for p in theory.parameters)):
            if not isinstance(name, str) or not _NAME.fullmatch(name) or name in _RESERVED:
                raise DataError(
                    f"{name!r} cannot name a theory or parameter. Use letters, digits and _, and "
                    f"none of {', '.join(_RESERVED)}."
                )
        if theory.name in [other.name for other in theories]:
            raise DataError(
                f"The theory {theory.name} is listed twice. For two classes of one theory, name "
                "them: ppl.CPT(name='first'), ppl.CPT(name='second')."
            )
        theories.append(theory)
    if not theories:
        raise DataError(f"Give at least one theory: {', '.join(THEORIES)}.")
    labels = [f"{theory.name}_{p.name}" for theory in theories for p in theory.parameters]
    if repeated := [label for label in labels if labels.count(label) > 1]:
        raise DataError(f"Two parameters would be called {repeated[0]}. Rename one.")
    return theories


def get_short_names(theories: Iterable[Theory]) -> dict[str, str]:
    """Each parameter's name, by its label."""
    return {f"{t.name}_{p.name}": p.name for t in theories for p in t.parameters}


def validate_fixed_value(label: str, parameter: Parameter, value: object) -> None:
    if not (isinstance(value, Real) and parameter.can_be_fixed_at(float(value))):
        bound = f"{parameter.lower:g} or " * parameter.includes_lower
        raise DataError(
            f"{label} must be fixed at {bound}{parameter.allowed_range}, not {value!r}."
        )


def build_latent_classes(
    theories: list[Theory],
    fixed: Mapping[str, float],
    shared: str | Sequence[str],
    formulas: Mapping[str, str],
    *,
    correlated: bool,
) -> tuple[LatentClass, ...]:
    """Build one class for each theory. `formulas` are those on parameters."""
    fixed = resolve_labels(fixed, get_short_names(theories), "fixed")
    free = {label: name for label, name in get_short_names(theories).items() if label not in fixed}
    shared_labels = resolve_labels(
        dict.fromkeys([shared] if isinstance(shared, str) else shared), free, "shared"
    )
    regressions = {
        label: Regression.from_text(text)
        for label, text in resolve_labels(formulas, free, "formulas").items()
    }
    for label, formula in regressions.items():
        if label in shared_labels and formula.lists_slopes:
            raise DataError(
                f"{label} is shared by everyone, so {formula.text!r} cannot give it slopes."
            )
    classes = []
    for theory in theories:
        parameters = {f"{theory.name}_{p.name}": p for p in theory.parameters}
        for label, parameter in parameters.items():
            if label in fixed:
                validate_fixed_value(label, parameter, fixed[label])
        latent_class = LatentClass(
            theory,
            {p.name: float(fixed[label]) for label, p in parameters.items() if label in fixed},
            tuple(p.name for label, p in parameters.items() if label in shared_labels),
            {p.name: regressions[label] for label, p in parameters.items() if label in regressions},
            correlated,
        )
        classes.append(latent_class)
    return tuple(classes)
