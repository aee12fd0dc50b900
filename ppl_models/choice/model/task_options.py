"""Apply a model's options to the parameters that only the data's tasks bring, as `tremble`."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from ppl_models.choice.model.arguments import validate_fixed_value
from ppl_models.choice.model.formulas import Regression
from ppl_models.choice.model.latent_class import LatentClass
from ppl_models.choice.model.task_parameters import list_parameter_aliases, select_list_priors
from ppl_models.data.tasks import Task
from ppl_models.errors import DataError
from ppl_models.inference.prior import Prior
from ppl_models.responses.registry import get_response
from ppl_models.theories.base import Theory

_TASK_PARAMETER = re.compile(
    r"(\w+_)?((tau|theta|error|nu)_\w+|(tremble|noise|threshold\d*)(_\w+)?)"
)
_PRIOR_SUFFIXES = ("_mu", "_sigma", "_scaled_effect", "_scaled_slope_sigma")


def split_task_options(options: Any, known_names: Collection[str]) -> tuple[Any, dict[str, Any]]:
    """Return the entries of `options` that can be checked now, and those that wait for the data."""
    if not isinstance(options, Mapping):
        return options, {}
    pending = {
        name: value
        for name, value in options.items()
        if name not in known_names and _TASK_PARAMETER.fullmatch(str(name))
    }
    return {name: value for name, value in options.items() if name not in pending}, pending


@dataclass(frozen=True)
class TaskOptions:
    """The entries of `ChoiceModel`'s arguments that may name a task's parameter.

    `noise` means that parameter of every task and class, `noise_sell` that of one task, and
    `cpt_noise` that of one class. The most specific name counts.
    """

    fixed: Mapping[str, float] = field(default_factory=dict)
    shared: Mapping[str, None] = field(default_factory=dict)
    formulas: Mapping[str, str] = field(default_factory=dict)
    priors: Mapping[str, Prior] = field(default_factory=dict)

    def add_priors(self, priors: Mapping[str, Prior]) -> Self:
        return replace(self, priors={**self.priors, **priors})

    def attach_tasks(
        self, classes: Sequence[LatentClass], tasks: tuple[Task, ...]
    ) -> tuple[LatentClass, ...]:
        """Return `classes` with the parameters of `tasks`, and these options applied to them."""
        for latent_class in classes:
            for task in tasks:
                get_response(task).validate_theory(latent_class.theory)
        attached = tuple(self._attach_to_class(latent_class, tasks) for latent_class in classes)
        valid = list_option_names([c.theory for c in classes], tasks)
        for argument in ("fixed", "shared", "formulas"):
            _require_known(argument, getattr(self, argument), valid, attached)
        return attached

    def _attach_to_class(self, latent_class: LatentClass, tasks: tuple[Task, ...]) -> LatentClass:
        attached = replace(latent_class, tasks=tasks)
        aliases = list_parameter_aliases(attached.theory, tasks)

        def resolve_names(
            inherited: Mapping[str, Any], pending: Mapping[str, Any]
        ) -> dict[str, Any]:
            options = {**inherited, **pending}
            return {n: options[a] for n in aliases for a in aliases[n] if a in options}

        fixed = resolve_names(latent_class.fixed, self.fixed)
        for parameter in (p for p in attached.parameters if p.name in fixed):
            validate_fixed_value(
                attached.get_label(parameter.name), parameter, fixed[parameter.name]
            )
        shared = resolve_names(dict.fromkeys(latent_class.shared), self.shared)
        regressions = {name: Regression.from_text(text) for name, text in self.formulas.items()}
        formulas = resolve_names(latent_class.formulas, regressions)
        return replace(
            attached,
            fixed={name: float(value) for name, value in fixed.items()},
            shared=tuple(name for name in shared if name not in fixed),
            formulas={name: formula for name, formula in formulas.items() if name not in fixed},
        )

    def resolve_priors(
        self,
        classes: Sequence[LatentClass],
        overrides: Mapping[str, Prior],
        preset: Mapping[str, Prior],
    ) -> dict[str, Prior]:
        """Return the replacements in `preset`: the tasks', `overrides` by label, and `priors`."""
        options, valid = {**overrides, **self.priors}, set()
        resolved: dict[str, Prior | None] = {}
        task_priors: dict[str, Prior] = {}
        for latent_class in classes:
            theory, tasks = latent_class.theory, latent_class.tasks
            task_priors |= select_list_priors(theory, tasks, preset)
            for name, aliases in list_parameter_aliases(theory, tasks).items():
                for alias, suffix in ((a, s) for a in aliases for s in _PRIOR_SUFFIXES):
                    if (label := latent_class.get_label(name) + suffix) in preset:
                        valid.add(alias + suffix)
                        resolved[label] = options.get(alias + suffix, resolved.get(label))
        _require_known("priors", self.priors, valid, classes)
        inherited = task_priors | {name: p for name, p in overrides.items() if name in preset}
        return inherited | {name: prior for name, prior in resolved.items() if prior is not None}


def list_option_names(theories: Sequence[Theory], tasks: Sequence[Task]) -> set[str]:
    """Return every name by which `fixed`, `shared` and `formulas` can mean a parameter."""
    by_theory = (list_parameter_aliases(theory, tasks).values() for theory in theories)
    return {alias for parameters in by_theory for aliases in parameters for alias in aliases}


def list_task_prior_names(theories: Sequence[Theory], tasks: Sequence[Task]) -> set[str]:
    """Return the names in `priors` that can mean a parameter of one of `tasks`."""
    names = filter(_TASK_PARAMETER.fullmatch, list_option_names(theories, tasks))
    return {name + suffix for name in names for suffix in _PRIOR_SUFFIXES}


def _require_known(
    argument: str, names: Collection[str], valid: Collection[str], classes: Sequence[LatentClass]
) -> None:
    if unknown := [name for name in names if name not in valid]:
        labels = ", ".join(c.get_label(p.name) for c in classes for p in c.parameters)
        raise DataError(
            f"{argument} names {', '.join(map(repr, unknown))}, which this model does not have "
            f"free for these data. Its parameters are {labels}."
        )
