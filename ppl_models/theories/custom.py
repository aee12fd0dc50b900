"""Validate and serialize theories, including user-defined ones."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt

from custom_ops.jit.formula import INTERPRETED
from custom_ops.jit.native import synchronize_calls
from ppl_models.arrays import FloatArray
from ppl_models.data.lotteries import Lotteries
from ppl_models.data.trial_columns import Column
from ppl_models.errors import DataError, require_one_of
from ppl_models.theories.base import Theory
from ppl_models.theories.builtin import BuiltIn
from ppl_models.theories.cpt import CPT
from ppl_models.theories.parameter import Parameter
from ppl_models.theories.registry import THEORIES

# A saved fit holds its theory's log odds on these problems, so they must never change.
_PROBE_LOTTERIES = Lotteries.from_arrays(
    np.array(
        [
            [[1, 4, 9], [3, 5, 6]],
            [[0.2, 0.5, 70], [2, 2, 2]],
            [[-6, 0, 8], [-1, 0.5, 2]],
            [[-9, -4, -0.3], [-30, -2, 0]],
        ]
    ),
    np.array([[[0.2, 0.5, 0.3], [0.6, 0.35, 0.05]], [[0.88, 0.1, 0.02], [0.1, 0.2, 0.7]]] * 2),
)


def is_built_in(theory: Theory) -> bool:
    """Return whether `theory` is built in. A subclass of a built-in theory is user-defined."""
    return isinstance(theory, BuiltIn) and type(theory) is type(THEORIES[theory.kind])


def check_theory(theory: Theory) -> None:
    """Raise DataError if `theory` cannot be evaluated or a `payoff_power` is inconsistent."""
    class_name = type(theory).__name__
    parameters = getattr(theory, "parameters", None)
    if not isinstance(parameters, Sequence) or not all(
        isinstance(p, Parameter) for p in parameters
    ):
        raise DataError(f"{class_name} needs parameters = [ppl.Parameter('tau'), ...].")
    if not isinstance(theory.columns, Sequence) or not all(
        isinstance(column, Column) for column in theory.columns
    ):
        raise DataError(f"{class_name} needs columns = [ppl.Column('endowment'), ...].")
    try:
        unscaled, rescaled = (
            _compute_probe_log_odds(theory),
            _compute_probe_log_odds(theory, scale=4.0),
        )
    except KeyError as error:
        raise DataError(
            f"{class_name} uses {error}, which is not among its parameters or its columns."
        ) from error
    except NotImplementedError as error:
        raise DataError(f"{class_name} cannot be used: {error}.") from error
    is_unit_free = theory.is_scaled and not (isinstance(theory, CPT) and theory.has_consumption)
    if is_unit_free and not np.allclose(unscaled, rescaled, rtol=1e-7, equal_nan=True):
        raise DataError(
            f"{class_name} changes with the currency unit in a way that its parameters' "
            "payoff_power does not cancel. Correct each payoff_power, or omit all of them to use "
            "unscaled payoffs. A column of amounts needs is_payoff=True."
        )


def require_defined(
    theory: Theory, fixed: Mapping[str, float], lotteries: Lotteries, unit: float
) -> None:
    """Raise DataError if a problem's log odds are non-finite at every tested prior quantile."""
    distinct = lotteries.select_rows(lotteries.distinct_rows)
    is_undefined = np.ones(len(distinct), bool)
    for quantile_level in (0.5, 0.3, 0.7, 0.02):
        values = {
            p.name: p.from_latent(p.mu.compute_quantile(quantile_level)) for p in theory.parameters
        }
        fixed_parameters = {p.name: p for p in theory.parameters if p.name in fixed}
        values |= {
            name: fixed[name] * p.compute_unit_factor(unit, {**values, **fixed})
            for name, p in fixed_parameters.items()
        }
        is_undefined &= ~np.isfinite(
            _evaluate_log_odds(theory, values, theory.prepare_lotteries(distinct, unit))
        )
        if not is_undefined.any():
            return
    row = is_undefined.argmax()
    payoffs = np.unique(distinct.outcomes[row][distinct.probabilities[row] > 0])
    raise DataError(
        f"The theory {theory.name} gives no number on {is_undefined.sum():,} problems: log_odds is "
        f"NaN or infinite. The first has the outcomes {', '.join(f'{x:g}' for x in payoffs)}. "
        "Check for a power of a negative outcome, log(0) or division by zero."
    )


def get_formula_text(theory: Theory) -> str:
    """Return a cache key for the formulas and the parameters' ranges and order.

    The text is stable only within one PyTensor version.
    """
    if is_built_in(theory):
        return repr(theory)
    values = {p.name: p.from_latent(pt.dscalar(p.name)) for p in theory.parameters}
    unit_factors = [
        pt.as_tensor(p.compute_unit_factor(pt.dscalar("scale"), values)) for p in theory.parameters
    ]
    probe = _prepare_probe_lotteries(theory)
    graphs = [
        theory.compute_row_log_odds(values, probe),
        *unit_factors,
        *values.values(),
    ]
    data = [theory.columns, *(array.tolist() for array in probe.iterate_arrays())]
    return f"{pytensor.dprint(graphs, file='str')}{data}"


def theory_to_dict(theory: Theory) -> dict[str, Any]:
    """Return a JSON-serializable description of `theory` that contains no code."""
    if is_built_in(theory):
        assert isinstance(theory, BuiltIn)
        return {"theory": theory.kind, "name": theory.name, "options": theory.options}
    return {
        "theory": None,
        "name": theory.name,
        "class": type(theory).__name__,
        "parameters": [parameter.name for parameter in theory.parameters],
        "probe": _compute_probe_log_odds(theory).tolist(),
    }


def theory_from_dict(stored: Mapping[str, Any], custom_theories: Sequence[Theory]) -> Theory:
    """Invert `theory_to_dict`. A user-defined theory must be in `custom_theories`, unchanged."""
    if stored["theory"]:
        require_one_of("A saved theory", stored["theory"], THEORIES)
        return type(THEORIES[stored["theory"]])(name=stored["name"], **stored["options"])
    theory = next((custom for custom in custom_theories if custom.name == stored["name"]), None)
    if theory is None:
        raise DataError(
            f"This fit uses the user-defined theory {stored['name']}. A saved fit contains no "
            "code, so define the class and pass it: "
            f"ppl.load(path, theories=[{stored['class']}()])."
        )
    current = theory_to_dict(theory)
    has_same_parameters = current.get("parameters") == stored["parameters"]
    if not has_same_parameters or not np.allclose(
        current["probe"], stored["probe"], rtol=1e-9, equal_nan=True
    ):
        raise DataError(
            f"{type(theory).__name__} is not the {stored['name']} that was fitted: its parameters "
            "or formulas differ. Load the fit with the original definition."
        )
    return theory


def _prepare_probe_lotteries(theory: Theory, scale: float = 1.0) -> Lotteries:
    """Return `_PROBE_LOTTERIES` as `theory` sees them, with values in (0, 1) for its columns."""
    cells = np.arange(1, 9).reshape(4, 2)
    columns = {c.name: 0.5 + 0.4 * np.sin(k * cells) for k, c in enumerate(theory.columns, start=1)}
    return theory.prepare_lotteries(_PROBE_LOTTERIES.assign_columns(**columns), scale)


def _compute_probe_log_odds(theory: Theory, scale: float = 1.0) -> FloatArray:
    """Return the log odds on `_PROBE_LOTTERIES` for three fixed parameter vectors."""
    rows = []
    for person in (1, 2, 3):
        latent = 0.4 * np.sin(person * np.arange(1, len(theory.parameters) + 1))
        values = {p.name: p.from_latent(z) for p, z in zip(theory.parameters, latent, strict=True)}
        scaled = {
            p.name: values[p.name] * p.compute_unit_factor(scale, values) for p in theory.parameters
        }
        rows.append(_evaluate_log_odds(theory, scaled, _prepare_probe_lotteries(theory, scale)))
    return np.array(rows)


@synchronize_calls
def _evaluate_log_odds(
    theory: Theory, values: Mapping[str, float], lotteries: Lotteries
) -> FloatArray:
    constants = {name: pt.constant(value, dtype="float64") for name, value in values.items()}
    with np.errstate(all="ignore"):
        return theory.compute_row_log_odds(constants, lotteries).eval(mode=INTERPRETED)
