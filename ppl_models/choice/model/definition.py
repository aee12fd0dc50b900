"""The latent-class model, before it meets data."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Self

import pandas as pd

from ppl_models.arrays import IntArray
from ppl_models.choice.model import binding
from ppl_models.choice.model.arguments import (
    Theories,
    build_latent_classes,
    get_short_names,
    parse_theories,
)
from ppl_models.choice.model.class_pool import ClassPool
from ppl_models.choice.model.formulas import Regression
from ppl_models.choice.model.latent_class import LatentClass, describe_assumptions
from ppl_models.choice.model.naming import resolve_labels
from ppl_models.choice.model.priors import Priors
from ppl_models.choice.model.specification import (
    CLASS,
    Specification,
    list_theory_columns,
)
from ppl_models.choice.model.task_options import TaskOptions, split_task_options
from ppl_models.data.choices import Choices
from ppl_models.data.lotteries import Lotteries
from ppl_models.data.task_rows import TaskRows, pool_design_pairs
from ppl_models.errors import DataError, require_bool
from ppl_models.inference.prior import Prior


class ModelDefinition:
    """A model before it is bound to data. `ChoiceModel` documents the arguments."""

    def __init__(
        self,
        theories: Theories,
        *,
        priors: str | Mapping[str, Prior] = "default",
        fixed: Mapping[str, float] | None = None,
        free: str | Sequence[str] | None = None,
        shared: str | Sequence[str] | None = None,
        formulas: Mapping[str, str] | None = None,
        correlated: bool | None = None,
        common_population: bool = True,
    ) -> None:
        preset = (
            priors.preset
            if isinstance(priors, Priors)
            else priors
            if isinstance(priors, str)
            else "default"
        )
        if not isinstance(correlated, bool | None):
            raise DataError(f"correlated must be True or False, not {correlated!r}.")
        self._common_population = require_bool("common_population", common_population)
        correlated = preset != "paper" if correlated is None else correlated
        if not isinstance(formulas := formulas or {}, Mapping):
            raise DataError("formulas takes a dict, as {'lambda': '~ condition + age'}.")
        on_parameters = {name: text for name, text in formulas.items() if name != CLASS}
        parsed = parse_theories(theories)
        known_names = {name for pair in get_short_names(parsed).items() for name in pair}
        shared_names = dict.fromkeys([shared] if isinstance(shared, str) else shared or ())
        checked, pending = zip(
            *(
                split_task_options(o, known_names)
                for o in (fixed or {}, shared_names, on_parameters)
            ),
            strict=True,
        )
        self.classes = build_latent_classes(parsed, *checked, correlated=correlated)
        self._task_options = TaskOptions(*pending)
        names = {c.get_label(p.name): p.name for c in self.classes for p in c.free_parameters}
        requested = dict.fromkeys([free] if isinstance(free, str) else free or ())
        self.free_labels = tuple(resolve_labels(requested, names, "free"))
        self.class_formula = Regression.from_text(formulas[CLASS]) if CLASS in formulas else None
        if self.class_formula and len(self.classes) == 1:
            raise DataError("A formula on class needs at least two theories.")
        if not isinstance(priors, str | Mapping):
            raise DataError(f"priors must be 'default', 'paper' or a dict, not {priors!r}.")
        self.priors = Priors.from_preset(self.classes, preset, self.class_formula)
        if isinstance(priors, Priors):  # another model's, whose defaults are not the user's choice
            stated = priors.replaced_names
            priors = {n: p for n, p in priors.items() if n in stated or p != self.priors.get(n)}
        if isinstance(priors, Mapping):
            self._replace_priors(priors)

    def _replace_priors(self, priors: Mapping[str, Prior]) -> None:
        checked, pending = split_task_options(priors, list(filter(self.priors.has_name, priors)))
        self.priors = self.priors.replace_priors(checked)
        self._task_options = self._task_options.add_priors(pending)

    def with_priors(self, **priors: Prior) -> Self:
        """Return a copy of the model with some priors replaced.

        Parameters
        ----------
        **priors
            By the names that `priors` prints, as `tau_mu=Prior("Normal", mu=0, sigma=3)`. Without
            the theory, a name means every class.

        Returns
        -------
        ChoiceModel
            The new model.
        """
        changed = copy.copy(self)
        changed._replace_priors(priors)
        return changed

    def specify(self, choices: Choices) -> Specification:
        """Decide what depends on the experiment, though not on its answers: the payoff scale, the
        formulas' terms, and which parameters are fixed because the lotteries cannot identify them.
        """
        pool = self.build_class_pool(choices)
        return pool.specify_mixture(pool.names)

    def build_class_pool(self, choices: Choices) -> ClassPool:
        columns = list_theory_columns(self.classes)
        parts = [part.attach_columns(choices.frame, columns) for part in choices.task_rows]
        lotteries = pool_design_pairs(parts)
        lotteries = lotteries.select_rows(lotteries.distinct_rows)
        bound = self.bind_to_data(choices.frame, choices.person, parts)
        return ClassPool(
            replace(bound, scale=self.get_payoff_scale(lotteries)),
            self._resolve_priors(bound.classes),
            lotteries,
            self.free_labels,
            common_population=self._common_population,
        )

    def get_payoff_scale(self, lotteries: Lotteries) -> float:
        """Return the number that the model divides payoffs by."""
        return 1.0 if self.priors.preset == "paper" else lotteries.payoff_scale

    def bind_to_data(
        self, rows: pd.DataFrame, person: IntArray, parts: Sequence[TaskRows]
    ) -> Specification:
        """In the data's units, and without priors."""
        with_forms = self.classes
        for part in parts:
            with_forms = tuple(binding.select_theory_form(c, part.lotteries) for c in with_forms)
        with_tasks = self._task_options.attach_tasks(with_forms, tuple(p.task for p in parts))
        classes = tuple(binding.bind_formulas(c, rows, person) for c in with_tasks)
        class_formula = binding.bind_class_formula(self.class_formula, rows, person)
        return Specification(classes, {}, (), 1.0, class_formula=class_formula)

    def _resolve_priors(self, classes: Sequence[LatentClass]) -> Priors:
        """The preset's, where the lotteries changed a theory's form, and the user's as they are."""
        after = Priors.from_preset(classes, self.priors.preset, self.class_formula)
        overrides = {name: self.priors[name] for name in sorted(self.priors.replaced_names)}
        return after.replace_priors(self._task_options.resolve_priors(classes, overrides, after))

    def __repr__(self) -> str:
        assumptions = describe_assumptions(self.classes, self.class_formula)
        label = "+".join(latent_class.theory.label for latent_class in self.classes)
        return f"ChoiceModel of {label}{assumptions}\n{self.priors}"
