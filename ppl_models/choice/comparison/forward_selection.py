"""The candidates of `theories="all"`: every applicable theory, then ever larger mixtures."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ppl_models.choice.comparison.scores import Scores
from ppl_models.choice.model.arguments import Theories, parse_theories
from ppl_models.choice.model.definition import ModelDefinition
from ppl_models.choice.model.specification import Specification
from ppl_models.data.choices import Choices
from ppl_models.data.lotteries import Lotteries
from ppl_models.errors import DataError
from ppl_models.theories.base import Theory
from ppl_models.theories.cpt import CPT
from ppl_models.theories.power_utility import PowerUtilityTheory
from ppl_models.theories.registry import NAMED_FORMS, THEORIES

ALL = "all"
MAX_CLASSES = MAX_MIXTURES_PER_STAGE = 4
_SCREENING_SHARES = np.array([[0.05], [0.15], [0.3], [0.5]])
# The best of many mixtures gains a little by chance, so one standard error is too little.
_MIN_GAIN_Z_SCORE = 2


def resolve_all_theories(theories: Theories | None) -> list[Theory] | None:
    """Return the built-in theories and those listed beside "all", or None if it is not listed."""
    items: list[Any] = list(theories) if isinstance(theories, list | tuple) else [theories]
    others = [item for item in items if not (isinstance(item, str) and item.lower() == ALL)]
    if len(others) == len(items):
        return None
    added = {theory.name: theory for theory in parse_theories(others)} if others else {}
    return list({**THEORIES, **NAMED_FORMS, **added}.values())


class ForwardSelection:
    """Proposes each theory alone, then the best model by elpd with one more theory added.

    Attributes
    ----------
    exclusions
        Why each theory that does not compete was left out, by name.
    """

    def __init__(
        self, choices: Choices, theories: Sequence[Theory], options: Mapping[str, Any]
    ) -> None:
        reasons = {theory.name: _find_undefined_reason(theory, choices) for theory in theories}
        self._model = ModelDefinition([t for t in theories if not reasons[t.name]], **options)
        self._pool = self._model.build_class_pool(choices)
        menus = _list_menus(self._pool.specify_mixture(self._pool.names), choices)
        singles = [self._pool.specify_mixture([name]) for name in self._pool.names]
        reasons |= _find_redundancies(singles, menus)
        self.exclusions = {name: reason for name, reason in reasons.items() if reason}
        self._names = [name for name in self._pool.names if name not in self.exclusions]
        self._person = choices.person[choices.observation_rows]
        self._members: dict[str, list[str]] = {}

    def propose_models(self, scores: Scores | None) -> dict[str, Specification]:
        """Return the next models, given the scores of all earlier ones; none at the end."""
        members: list[str] = []
        additions = self._names
        if scores is not None:
            best_by_size = scores.table.groupby("classes")["elpd"].idxmax().tolist()
            *smaller, best = best_by_size
            has_gained = not smaller or scores.is_ahead(best, smaller[-1], _MIN_GAIN_Z_SCORE)
            if not has_gained or len(best_by_size) == MAX_CLASSES:
                return {}
            members = self._members[best]
            additions = self._screen_additions(scores, best)
        subsets = (
            [name for name in self._names if name in (*members, added)] for added in additions
        )
        specs = {spec.label: spec for spec in map(self._pool.specify_mixture, subsets)}
        self._members |= {label: spec.names for label, spec in specs.items()}
        return specs

    def _screen_additions(self, scores: Scores, base: str) -> list[str]:
        """Return the theories that best predict the people whom `base` predicts badly.

        A theory's gain is that of a mixture of the two separate fits, with one class per person.
        """
        by_person = scores.pointwise_elpd
        if scores.dataset.attrs["hold_out"] == "choices":
            by_person = np.array([np.bincount(self._person, row) for row in by_person])
        gains, shares = {}, _SCREENING_SHARES
        for label, elpd in zip(scores.model_names, by_person, strict=True):
            name, *others = self._members[label]
            if not others and name not in self._members[base]:
                lead = elpd - by_person[scores.model_names.index(base)]
                gains[name] = np.logaddexp(np.log1p(-shares), np.log(shares) + lead).sum(1).max()
        return sorted(gains, key=gains.__getitem__, reverse=True)[:MAX_MIXTURES_PER_STAGE]

    def specify_model(self, name: str, choices: Choices) -> Specification:
        """Return the model `name` for other choices."""
        return self._model.build_class_pool(choices).specify_mixture(self._members[name])


def _list_menus(spec: Specification, choices: Choices) -> list[Lotteries]:
    """Return each task's lotteries. A certainty equivalent stands for choices between pairs."""
    trials = spec.build_trials(choices)
    menus = (part.lotteries for part in trials.parts)
    return [menu if menu.outcomes.shape[1] > 1 else trials.design_pairs for menu in menus]


def _find_undefined_reason(theory: Theory, choices: Choices) -> str:
    """Return the error that fitting `theory` to `choices` would raise, or ""."""
    try:
        spec = ModelDefinition(theory).specify(choices)
        for lotteries in _list_menus(spec, choices):
            spec.classes[0].scale_lotteries(lotteries, spec.scale)
    except DataError as error:
        return str(error)
    return ""


def _find_redundancies(
    singles: Sequence[Specification], menus: Sequence[Lotteries]
) -> dict[str, str]:
    """Return a reason for each theory that equals another one on `menus`."""
    reasons: dict[str, str] = {}
    outcomes_by_name: dict[str, tuple[Any, Any]] = {}
    for spec in singles:
        (latent_class,) = spec.classes
        theory = latent_class.theory
        if isinstance(theory, PowerUtilityTheory):
            names = [parameter.name for parameter in theory.effect_parameters]
            if all(latent_class.get_label(name) in spec.assumed for name in names):
                reasons[theory.name] = (
                    f"These lotteries do not identify {' or '.join(names)}, so it equals eut."
                )
        elif type(theory) is CPT and not theory.is_checked_numerically:
            form = theory.options | {"reference": None}, dict(latent_class.fixed)
            outcomes = np.concatenate(
                [theory.prepare_lotteries(menu).outcomes.ravel() for menu in menus]
            )
            for name, (other_form, other_outcomes) in outcomes_by_name.items():
                if form == other_form and np.array_equal(outcomes, other_outcomes):
                    reasons[theory.name] = f"It has the reference point of {name} in every problem."
                    break
            outcomes_by_name[theory.name] = form, outcomes
    return reasons
