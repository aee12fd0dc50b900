"""Convert between the standard layout's answers and the codes that likelihoods read.

| Task | Code |
|---|---|
| Pairwise | The level, from 0 for the surest b to `level_count - 1` for the surest a |
| Menu | The index of the option |
| Allocation | The index of the nearest grid point |
| Certainty equivalent | Its position in the lottery's range, from 0 to 1 |
"""

from typing import Any

import numpy as np
import pandas as pd

from ppl_models.arrays import FloatArray
from ppl_models.data.lotteries import Lotteries
from ppl_models.data.tasks import (
    ALLOCATION,
    ALLOCATION_MAX,
    CERTAINTY_EQUIVALENT,
    INDIFFERENT,
    MENU,
    OPTION_NAMES,
    RATING,
    Task,
)

# A certainty equivalent this close to an end of the range, as a share of it, is at that end.
RANGE_TOLERANCE = 1e-6


def compute_outcome_range(lotteries: Lotteries) -> tuple[FloatArray, FloatArray]:
    """Return the lowest and the highest outcome of option a in each row."""
    outcomes = np.where(lotteries.probabilities[:, 0] > 0, lotteries.outcomes[:, 0], -np.inf)
    return outcomes[:, 0], outcomes.max(axis=1)


def list_level_choices(level_count: int) -> list[str]:
    """Return the value of the column `choice` for each level of a pairwise task."""
    return (
        ["b"] * (level_count // 2) + [INDIFFERENT] * (level_count % 2) + ["a"] * (level_count // 2)
    )


def get_max_code(task: Task, lotteries: Lotteries) -> int:
    if task.response_type == CERTAINTY_EQUIVALENT:
        return 1
    return task.level_count - 1 if task.is_pairwise else lotteries.outcomes.shape[1] - 1


def encode_answers(task: Task, frame: pd.DataFrame, lotteries: Lotteries) -> FloatArray:
    """Return the code of each row's answer."""
    column = frame[task.answer_column]
    if task.response_type == CERTAINTY_EQUIVALENT:
        low, high = compute_outcome_range(lotteries)
        position = (column.to_numpy(float) - low) / (high - low)
        is_end = np.abs(position - position.round()) <= RANGE_TOLERANCE
        return np.where(is_end, np.abs(position.round()), position)
    if task.response_type == ALLOCATION:
        share = column.to_numpy(float) / frame[ALLOCATION_MAX].to_numpy(float)
        return np.round(share * get_max_code(task, lotteries))
    if task.is_rating:
        return column.to_numpy(float) - 1
    names = OPTION_NAMES if task.response_type == MENU else list_level_choices(task.level_count)
    code, values = pd.factorize(column)
    return pd.Index(names).get_indexer(values).astype(float)[code]


def decode_answers(
    task: Task, frame: pd.DataFrame, lotteries: Lotteries, codes: FloatArray
) -> dict[str, Any]:
    """Invert `encode_answers`: return the columns of the standard layout that hold `codes`."""
    if task.response_type == CERTAINTY_EQUIVALENT:
        low, high = compute_outcome_range(lotteries)
        return {CERTAINTY_EQUIVALENT: low * (1 - codes) + high * codes}
    if task.response_type == ALLOCATION:
        share = codes / get_max_code(task, lotteries)
        return {ALLOCATION: (share * frame[ALLOCATION_MAX].to_numpy(float)).round(12)}
    names = OPTION_NAMES if task.response_type == MENU else list_level_choices(task.level_count)
    indices = codes.astype(np.int64)
    return {"choice": np.array(names)[indices]} | ({RATING: indices + 1} if task.is_rating else {})


def build_prediction_weights(
    task: Task, frame: pd.DataFrame, lotteries: Lotteries
) -> dict[str, FloatArray]:
    """Return, for each column of a prediction, `(row, code)` weights of the codes' probabilities.

    For a certainty equivalent the two "probabilities" are 1 - m and m, with m the expected code.
    """
    codes = np.arange(get_max_code(task, lotteries) + 1.0)
    weights: dict[str, Any]
    if task.response_type == CERTAINTY_EQUIVALENT:
        weights = {f"predicted_{task.answer_column}": np.stack(compute_outcome_range(lotteries), 1)}
    elif task.response_type == ALLOCATION:
        amounts = np.outer(frame[ALLOCATION_MAX].to_numpy(float), codes / codes[-1])
        weights = {f"predicted_{task.answer_column}": amounts}
    elif task.response_type == MENU:
        weights = {f"p_{OPTION_NAMES[int(code)]}": codes == code for code in codes}
    else:
        choices = np.array(list_level_choices(task.level_count))
        weights = {"p_a": choices == "a"}
        if INDIFFERENT in choices:
            weights |= {f"p_{name}": choices == name for name in (INDIFFERENT, "b")}
        if task.is_rating:
            weights |= {f"p_{RATING}_{int(code) + 1}": codes == code for code in codes}
    shape = len(frame), len(codes)
    return {name: np.broadcast_to(np.asarray(w, float), shape) for name, w in weights.items()}
