"""Ready-made designs: example problems, and the field's standard tasks."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from ppl_models.data.tasks import (
    ALLOCATION,
    ALLOCATION_MAX,
    ALLOCATION_STEPS,
    DEFAULT_ALLOCATION_STEPS,
    MENU,
    OPTION_NAMES,
    RESPONSE_TYPE,
)
from ppl_models.errors import DataError, require_count, require_positive

type _Slots = tuple[tuple[float, float], ...]

_ECKEL_GROSSMAN_PAYOFFS = ((16, 16), (24, 12), (32, 8), (40, 4), (48, 0))

# Outcomes and probabilities of a, the same of b, and the constants added to make variants.
_GAINS, _LOSSES = (0, 1, 2, 3), (0, -1)
_PROTOTYPES = (
    ((3, 8, 11), (0.25, 0.5, 0.25), (0, 1, 15), (0.2, 0.6, 0.2), _GAINS),
    ((3, 4, 20), (0.25, 0.5, 0.25), (0, 6, 8), (0.2, 0.6, 0.2), _GAINS),
    ((7, 8, 10), (0.25, 0.25, 0.5), (0, 1, 12), (0.25, 0.25, 0.5), _GAINS),
    ((0, 5, 20), (0.5, 0.4, 0.1), (0, 4, 8), (0.3, 0.4, 0.3), _GAINS),
    ((0, 3, 9), (0.1, 0.6, 0.3), (2, 5, 6), (0.3, 0.3, 0.4), _GAINS),
    ((-4, -5, -6), (0.25, 0.5, 0.25), (-1, -7, -21), (0.25, 0.5, 0.25), _LOSSES),
    ((0, -7, -8), (0.25, 0.5, 0.25), (-4, -5, -16), (0.25, 0.5, 0.25), _LOSSES),
    ((-2, -6, -8), (0.5, 0.25, 0.25), (0, -12, -16), (0.5, 0.25, 0.25), _LOSSES),
    ((0, -3, -9), (0.1, 0.6, 0.3), (-2, -5, -6), (0.3, 0.3, 0.4), _LOSSES),
    ((0, -5, -20), (0.5, 0.4, 0.1), (0, -4, -8), (0.3, 0.4, 0.3), _LOSSES),
)


def example_lotteries() -> pd.DataFrame:
    """The 30 problems of Table F.12 of Spiliopoulos & Hertwig (2019), in the standard layout.

    Each has two three-outcome lotteries, of gains only or of losses only.

    Returns
    -------
    DataFrame
        One row per problem, with its id in `problem`.

    Examples
    --------
    >>> example_lotteries().shape
    (30, 13)
    """
    rows = []
    for number, (a_x, a_p, b_x, b_p, shifts) in enumerate(_PROTOTYPES, start=1):
        for letter, shift in zip("abcd", shifts, strict=False):
            row: dict[str, object] = {"problem": f"{number}{letter}"}
            for option, outcomes, probabilities in (("a", a_x, a_p), ("b", b_x, b_p)):
                for slot, (x, p) in enumerate(zip(outcomes, probabilities, strict=True), start=1):
                    row |= {f"{option}_x{slot}": float(x + shift), f"{option}_p{slot}": p}
            rows.append(row)
    return pd.DataFrame(rows)


def holt_laury(stakes: float = 1) -> pd.DataFrame:
    """The ten rows of Holt & Laury's (2002) price list, in dollars times `stakes`.

    Option a is the safer: 2.00 or 1.60, against 3.85 or 0.10. The chance of the higher payoff
    rises from 0.1 in problem 1 to 1 in problem 10.

    Parameters
    ----------
    stakes
        The factor by which all payoffs are multiplied.

    Returns
    -------
    DataFrame
        One row per problem, in the standard layout.

    Examples
    --------
    >>> float(holt_laury(stakes=20)["b_x1"][0])
    77.0
    """
    require_positive(stakes=stakes)
    row = pd.Series(range(1, 11))
    columns: dict[str, object] = {"problem": row}
    for option, (high, low) in (("a", (2.0, 1.6)), ("b", (3.85, 0.1))):
        columns |= {f"{option}_x1": round(high * stakes, 10), f"{option}_p1": row / 10}
        columns |= {f"{option}_x2": round(low * stakes, 10), f"{option}_p2": (10 - row) / 10}
    return pd.DataFrame(columns)


def is_holt_laury(problems: pd.DataFrame) -> bool:
    """Return whether the distinct rows of `problems` are those of `holt_laury`, at any stakes."""
    expected = holt_laury().drop(columns="problem")
    rows = problems.reindex(columns=expected.columns).drop_duplicates().sort_values("a_p1")
    if len(rows) != len(expected):
        return False
    stakes = rows["a_x1"].iloc[0] / expected["a_x1"].iloc[0]
    scaled = expected * np.where(expected.columns.str.contains("_x"), stakes, 1)
    return bool(0 < stakes < np.inf) and np.allclose(rows, scaled)


def eckel_grossman(
    stakes: float = 1, payoffs: Sequence[tuple[float, float]] = _ECKEL_GROSSMAN_PAYOFFS
) -> pd.DataFrame:
    """The menu of 50/50 gambles of Eckel & Grossman (2002). An answer is a gamble's number, from 1.

    Parameters
    ----------
    stakes
        The factor by which all payoffs are multiplied.
    payoffs
        The two payoffs of each gamble. By default from a sure 16 to 48 or 0.

    Returns
    -------
    DataFrame
        One row in the standard layout.

    Examples
    --------
    >>> eckel_grossman(stakes=0.25)[["b_x1", "b_x2"]].to_numpy().tolist()
    [[6.0, 3.0]]
    """
    require_positive(stakes=stakes)
    if np.shape(payoffs)[1:] != (2,) or len(payoffs) < 3:
        raise DataError(f"payoffs must be three or more pairs of amounts, not {payoffs!r}.")
    row: dict[str, object] = {RESPONSE_TYPE: MENU}
    for option, pair in zip(OPTION_NAMES, payoffs, strict=False):
        for slot, payoff in enumerate(pair, start=1):
            row |= {
                f"{option}_x{slot}": round(float(payoff) * stakes, 10),
                f"{option}_p{slot}": 0.5,
            }
    return pd.DataFrame([row])


def bomb_task(boxes: int = 100, box_value: float = 0.1) -> pd.DataFrame:
    """The bomb task of Crosetto & Filippin (2013). An answer is the number of boxes collected.

    Collecting k boxes pays k times `box_value`, or nothing if the one bomb is among them.

    Parameters
    ----------
    boxes
        The number of boxes.
    box_value
        The payoff of each box.

    Returns
    -------
    DataFrame
        One row in the standard layout: an allocation from no box to all.

    Examples
    --------
    >>> int(bomb_task(boxes=25)["allocation_steps"][0])
    25
    """
    require_positive(box_value=box_value)
    boxes = require_count("boxes", boxes, least=2)
    return _build_allocation(((0, 1), (0, 0)), ((boxes * box_value, 0), (0, 1)), boxes, boxes)


def gneezy_potters(
    endowment: float, multiplier: float, probability: float, steps: int = DEFAULT_ALLOCATION_STEPS
) -> pd.DataFrame:
    """The investment task of Gneezy & Potters (1997). An answer is the amount invested.

    Studies differ in all three stakes, so these have no defaults.

    Parameters
    ----------
    endowment
        The most that can be invested. The rest is kept.
    multiplier
        What each unit invested pays back on success, the unit itself included. On failure it is
        lost.
    probability
        The probability of success.
    steps
        The number of intervals of the grid to which answers are rounded.

    Returns
    -------
    DataFrame
        One row in the standard layout: an allocation from nothing to the endowment.

    Examples
    --------
    >>> float(gneezy_potters(endowment=4, multiplier=2.5, probability=0.5)["b_x1"][0])
    10.0
    """
    require_positive(endowment=endowment, multiplier=multiplier, probability=probability)
    if probability >= 1 or multiplier <= 1:
        raise DataError(
            f"probability ({probability}) must be below 1, and multiplier ({multiplier}) above 1."
        )
    nothing = (endowment, probability), (endowment, 1 - probability)
    everything = (endowment * multiplier, probability), (0, 1 - probability)
    return _build_allocation(nothing, everything, endowment, require_count("steps", steps, least=2))


def _build_allocation(a: _Slots, b: _Slots, maximum: float, steps: int) -> pd.DataFrame:
    row: dict[str, object] = {RESPONSE_TYPE: ALLOCATION}
    for option, slots in (("a", a), ("b", b)):
        for slot, (outcome, probability) in enumerate(slots, start=1):
            row |= {f"{option}_x{slot}": float(outcome), f"{option}_p{slot}": float(probability)}
    return pd.DataFrame([row | {ALLOCATION_MAX: float(maximum), ALLOCATION_STEPS: steps}])


STANDARD_TASKS: dict[str, Callable[..., pd.DataFrame]] = {
    "holt-laury": holt_laury,
    "eckel-grossman": eckel_grossman,
    "bomb": bomb_task,
    "gneezy-potters": gneezy_potters,
}
