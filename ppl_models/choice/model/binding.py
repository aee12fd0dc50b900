"""Bind a class to an experiment: its form, its identified parameters and its formulas' terms."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ppl_models.arrays import IntArray
from ppl_models.choice.model.formulas import Regression
from ppl_models.choice.model.latent_class import LatentClass
from ppl_models.choice.model.trials import compute_person_means
from ppl_models.data.identification import REASONS, IndifferencePoints, Role
from ppl_models.data.lotteries import Lotteries
from ppl_models.data.menu_references import assign_menu_references, get_reference_column
from ppl_models.errors import DataError
from ppl_models.theories.base import Theory
from ppl_models.theories.builtin import BuiltIn
from ppl_models.theories.cpt import CPT
from ppl_models.theories.eut import EUT
from ppl_models.theories.identification import find_unidentified_numerically
from ppl_models.theories.parameter import Parameter

MAX_RANDOM_COEFFICIENTS = 60


def find_unidentified_parameters(
    latent_class: LatentClass, *designs: Lotteries, freed: Collection[Parameter] = ()
) -> list[Parameter]:
    """Return the free parameters that all `designs` together cannot identify.

    The parameters in `freed` count as free, although `latent_class` fixes them.
    """
    theory = latent_class.theory
    parameters = [p for p in theory.parameters if p.name not in latent_class.fixed or p in freed]
    if type(theory) is CPT:
        column = get_reference_column(theory.options["reference"])
        if any(column in design.columns for design in designs):  # a pair's own would differ
            options: dict[str, Any] = theory.options | {"reference": column}
            theory = CPT(**options)
            designs = tuple(
                d if column in d.columns else assign_menu_references(d, d) for d in designs
            )
    loss_averse = any(
        p.role == "lambda" and (p in parameters or latent_class.fixed[p.name] != 1)
        for p in theory.parameters
    )
    if isinstance(theory, BuiltIn):
        designs = tuple(_fill_missing_columns(theory, design) for design in designs)
        if theory.is_checked_numerically:
            unidentified = find_unidentified_numerically(
                theory, parameters, designs, loss_averse=loss_averse
            )
            return [parameter for parameter in parameters if parameter.name in unidentified]
    if isinstance(theory, CPT):  # gains and losses are against its reference point
        designs = tuple(map(theory.prepare_lotteries, designs))
    roles = {p.name: _get_role(theory, p) for p in parameters if p.role}
    points = IndifferencePoints(designs, loss_averse=loss_averse)
    # Two curvatures are identified only if one common exponent would be. Otherwise the second takes
    # the place of the first, and makes lambda depend on the shape of the noise.
    common = {role.name: Role(role.name) for role in roles.values()}
    weighting = _get_option(theory, "weighting") or "log_odds"
    names = []
    if "alpha" in points.find_unidentified(common, weighting):
        names = [name for name, role in roles.items() if role.name in ("alpha", "saturation")]
    remaining = {name: role for name, role in roles.items() if name not in names}
    names += points.find_unidentified(remaining, weighting)
    return [p for p in parameters if p.name in names and p.threshold is not None]


def _fill_missing_columns(theory: BuiltIn, design: Lotteries) -> Lotteries:
    """Return `design` with the theory's columns alone. A missing one is 0, which is neutral."""
    zeros = np.zeros(design.outcomes.shape[:2])
    columns = {column.name: design.columns.get(column.name, zeros) for column in theory.columns}
    return replace(design, columns=columns, states=design.states if theory.reads_states else None)


def _get_option(theory: Theory, name: str) -> str | None:
    return getattr(theory, "options", {}).get(name)


def _get_role(theory: Theory, parameter: Parameter) -> Role:
    """`a` is a second curvature under expo-power utility, and under EUT also weighs losses."""
    utility = _get_option(theory, "utility")
    if parameter.name == "a" and utility == "expo_power":
        return Role("saturation")
    if parameter.name == "a" and utility == "exponential" and isinstance(theory, EUT):
        return Role("absolute_aversion")
    return Role(str(parameter.role), parameter.domain)


def get_unidentified_reason(theory: Theory, parameter: Parameter) -> str:
    """Return the clause that says why `find_unidentified_parameters` names `parameter`."""
    if isinstance(theory, BuiltIn) and theory.is_checked_numerically:
        return "it moves the points of indifference only as other parameters do, if at all"
    role = _get_role(theory, parameter).name
    if role not in REASONS or (role == "alpha" and isinstance(theory, EUT)):
        role = "a" if role == "saturation" else "rho"
    among = {None: "", "gain": "among gains, ", "loss": "among losses, "}
    return among[parameter.domain] + REASONS[role]


def fix_parameters(latent_class: LatentClass, names: Collection[str]) -> LatentClass:
    """Fix the unidentified parameters `names` at their neutral values."""
    neutral_values = {}
    for parameter in latent_class.theory.parameters:
        name, label = parameter.name, latent_class.get_label(parameter.name)
        if name not in names or parameter.threshold is None:
            continue
        if name in latent_class.formulas:
            raise DataError(
                f"{label} has a formula, but is not identified, because "
                f"{get_unidentified_reason(latent_class.theory, parameter)}. Remove the formula, "
                f"or pass free=['{name}'] to estimate it from the shape of the noise."
            )
        neutral_values[name] = parameter.threshold
    shared = tuple(name for name in latent_class.shared if name not in neutral_values)
    return replace(latent_class, fixed={**latent_class.fixed, **neutral_values}, shared=shared)


def select_theory_form(latent_class: LatentClass, lotteries: Lotteries) -> LatentClass:
    """The class with the form of its theory that is defined for these lotteries."""
    theory = latent_class.theory.select_form(lotteries)
    for parameter in theory.parameters:
        value = latent_class.fixed.get(parameter.name)
        if value is not None and not parameter.can_be_fixed_at(value):
            raise DataError(
                f"With payoffs of 0 or less, {parameter.name} must be {parameter.allowed_range}."
            )
    return replace(latent_class, theory=theory)


def bind_formulas(latent_class: LatentClass, rows: pd.DataFrame, person: IntArray) -> LatentClass:
    """Return the class with its formulas' terms. A shared parameter has no slopes per person."""
    formulas = {name: formula.bind(rows, person) for name, formula in latent_class.formulas.items()}
    formulas |= {
        name: replace(formulas[name], slopes=()) for name in latent_class.shared if name in formulas
    }
    bound = replace(latent_class, formulas=formulas)
    if len(bound.random_indices) > MAX_RANDOM_COEFFICIENTS:
        raise DataError(
            f"{bound.name} has {len(bound.random_indices):,} parameters and slopes per person; the "
            f"limit is {MAX_RANDOM_COEFFICIENTS}. Name the terms that vary, as "
            "+ (condition | person)."
        )
    return bound


def bind_class_formula(
    formula: Regression | None, rows: pd.DataFrame, person: IntArray
) -> Regression | None:
    if formula is None:
        return None
    formula = formula.bind(rows, person)
    matrix = formula.build_matrix(rows)
    if (within := (matrix != compute_person_means(matrix, person)[person]).any(axis=0)).any():
        raise DataError(
            f"A person has one class, but {formula.terms[within.argmax()]} in the formula on class "
            "varies within people."
        )
    return formula
