"""A model bound to one experiment: its scale, free parameters, terms and priors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from ppl_models.arrays import FloatArray, IntArray
from ppl_models.choice.model.class_variables import EFFECT, list_prior_variables
from ppl_models.choice.model.formulas import Regression
from ppl_models.choice.model.latent_class import LatentClass
from ppl_models.choice.model.trials import DesignMatrices, Trials
from ppl_models.data.choices import Choices
from ppl_models.data.states import ALIGNED_STATES
from ppl_models.data.task_rows import TaskRows, split_tasks
from ppl_models.data.tasks import Task
from ppl_models.data.trial_columns import Column, list_source_columns
from ppl_models.inference.prior import Prior
from ppl_models.theories.base import Theory
from ppl_models.theories.custom import get_formula_text, theory_from_dict, theory_to_dict

SHARE = "share"
MEMBERSHIP = "person_class"
CLASS = "class"
CLASS_EFFECT = f"{CLASS}_{EFFECT}"


def list_population_names(
    classes: Sequence[LatentClass], class_formula: Regression | None
) -> list[str]:
    """List the variables whose elements each have a scalar prior."""
    names = [v.name for latent_class in classes for v in list_prior_variables(latent_class)]
    return names + [CLASS_EFFECT] * bool(class_formula)


def list_theory_columns(classes: Sequence[LatentClass]) -> list[Column]:
    return [column for latent_class in classes for column in latent_class.theory.columns]


@dataclass(frozen=True)
class Specification:
    """All that defines the posterior, apart from the data.

    Attributes
    ----------
    priors
        The scalar priors by variable, as `cpt_alpha_mu`.
    concentration
        Of the Dirichlet prior on the class shares.
    scale
        The model sees payoffs divided by this.
    assumed
        The parameters that are fixed because the lotteries cannot identify them.
    class_formula
        It shifts each class's log odds against the first.
    lkj_etas
        By class name, the shape of the LKJ prior of each population that has correlations.
    aligns_states
        Whether a theory reads states and the fitted rows have aligned ones. New problems then have
        aligned states too, unless their column `aligned_states` says otherwise.
    """

    classes: tuple[LatentClass, ...]
    priors: Mapping[str, Prior]
    concentration: tuple[float, ...]
    scale: float
    assumed: tuple[str, ...] = ()
    class_formula: Regression | None = None
    lkj_etas: Mapping[str, float] = field(default_factory=dict)
    aligns_states: bool = False

    @property
    def names(self) -> list[str]:
        return [latent_class.name for latent_class in self.classes]

    @property
    def tasks(self) -> tuple[Task, ...]:
        return self.classes[0].tasks

    @property
    def label(self) -> str:
        """As `cpt+mvs`, or `cpt(prelec2)+mvs`."""
        return "+".join(latent_class.theory.label for latent_class in self.classes)

    @property
    def is_mixture(self) -> bool:
        return len(self.classes) > 1

    @property
    def owners(self) -> list[int]:
        """For each class, the index of the class whose variables hold its population."""
        return [self.names.index(c.population_owner or c.name) for c in self.classes]

    def list_population_classes(self, class_index: int) -> list[int]:
        """Return the indices of all classes that have the population of this one."""
        owners = self.owners
        return [index for index, owner in enumerate(owners) if owner == owners[class_index]]

    @property
    def parameter_count(self) -> int:
        """The number of population parameters, apart from the shares."""
        class_effect_count = len(self.class_terms) * (len(self.classes) - 1)
        return sum(c.parameter_count for c in self.classes) + class_effect_count

    @property
    def class_terms(self) -> tuple[str, ...]:
        return self.class_formula.terms if self.class_formula else ()

    @property
    def formulas(self) -> dict[str, Regression]:
        """By label, as `cpt_lambda`, or `class`."""
        formulas = {c.free_labels[k]: f for c in self.classes for k, f in c.indexed_formulas}
        return formulas | ({CLASS: self.class_formula} if self.class_formula else {})

    def build_design(self, rows: pd.DataFrame) -> DesignMatrices:
        def stack_matrices(formulas: list[Regression]) -> FloatArray:
            matrices = (formula.build_matrix(rows) for formula in formulas)
            return np.hstack([np.empty((len(rows), 0)), *matrices])

        effects = (stack_matrices([f for _, f in c.indexed_formulas]) for c in self.classes)
        membership = stack_matrices([self.class_formula] if self.class_formula else [])
        return DesignMatrices(tuple(effects), membership)

    def build_person_design(self, choices: Choices, at: Mapping[str, Any]) -> DesignMatrices:
        """Return each person's mean row of the design, with the values in `at`."""
        rows = choices.observation_rows
        design = self.build_design(choices.frame.assign(**at)).select_rows(rows)
        return design.compute_person_means(choices.person[rows])

    def build_trials(self, choices: Choices) -> Trials:
        return self._assemble_trials(choices.task_rows, choices.frame, choices.person)

    def build_problems(self, rows: pd.DataFrame, person: IntArray) -> Trials:
        """Return validated problems as trials. Their answers are placeholders."""
        if self.aligns_states and ALIGNED_STATES not in rows:
            rows = rows.assign(**{ALIGNED_STATES: True})
        return self._assemble_trials(split_tasks(rows, has_answers=False), rows, person)

    def _assemble_trials(
        self, parts: Sequence[TaskRows], rows: pd.DataFrame, person: IntArray
    ) -> Trials:
        parts = [part.attach_columns(rows, list_theory_columns(self.classes)) for part in parts]
        return Trials.from_rows(parts, person, self.build_design(rows))

    def list_trial_columns(self, rows: pd.DataFrame) -> list[str]:
        """Return the names in `rows` that define a problem besides its lottery columns."""
        names = list_source_columns(rows, list_theory_columns(self.classes))
        return names + [ALIGNED_STATES] * (ALIGNED_STATES in rows)

    def to_dict(self) -> dict[str, Any]:
        """Return a JSON-serializable form. It is complete, so a saved fit outlives any default."""
        return {
            "classes": [class_to_dict(latent_class) for latent_class in self.classes],
            "priors": {name: prior.to_dict() for name, prior in self.priors.items()},
            "concentration": self.concentration,
            "scale": self.scale,
            "assumed": self.assumed,
            "class_formula": self.class_formula and self.class_formula.to_dict(),
            "lkj_etas": dict(self.lkj_etas),
            "aligns_states": self.aligns_states,
            "tasks": self.tasks,
        }

    def get_fingerprint(self) -> list[Any]:
        """Return `to_dict`, and text that changes with any edit to a user's theory."""
        return [self.to_dict(), *(get_formula_text(c.theory) for c in self.classes)]

    @classmethod
    def from_dict(
        cls, stored: Mapping[str, Any], rows: pd.DataFrame, custom_theories: Sequence[Theory]
    ) -> Self:
        """Invert `to_dict`. `rows` must be the fitted rows."""
        classes = (
            LatentClass(
                theory_from_dict(fields, custom_theories),
                fields["fixed"],
                tuple(fields["shared"]),
                {name: Regression.from_dict(f, rows) for name, f in fields["formulas"].items()},
                fields["correlated"],
                fields["shares_in_data_units"],
                tuple(Task(*task) for task in stored["tasks"]),
                fields["population_owner"],
            )
            for fields in stored["classes"]
        )
        return cls(
            tuple(classes),
            {name: Prior.from_dict(prior) for name, prior in stored["priors"].items()},
            tuple(stored["concentration"]),
            stored["scale"],
            tuple(stored["assumed"]),
            stored["class_formula"] and Regression.from_dict(stored["class_formula"], rows),
            stored["lkj_etas"],
            aligns_states=stored["aligns_states"],
        )


def class_to_dict(latent_class: LatentClass) -> dict[str, Any]:
    return theory_to_dict(latent_class.theory) | {
        "fixed": dict(latent_class.fixed),
        "shared": latent_class.shared,
        "formulas": {name: formula.to_dict() for name, formula in latent_class.formulas.items()},
        "correlated": latent_class.correlated,
        "shares_in_data_units": latent_class.shares_in_data_units,
        "population_owner": latent_class.population_owner,
    }
