"""Divide choices into folds."""

import numpy as np
from numpy.random import Generator

from ppl_models.arrays import IntArray
from ppl_models.data.choices import Choices
from ppl_models.data.task_rows import compute_sort_keys
from ppl_models.errors import DataError

QUESTIONS = {
    "choices": "How well does each model predict more choices by the same people?",
    "people": "How well does each model predict the choices of new people?",
}


def assign_folds(choices: Choices, folds: int, hold_out: str, rng: Generator) -> IntArray:
    """Return each observation's fold index, so that a price list stays whole.

    Fold sizes are balanced.

    With `hold_out="choices"` they are also balanced within each person.
    """
    person = choices.person[choices.observation_rows]
    unit_count = len(person if hold_out == "choices" else choices.people)
    if unit_count < folds:
        raise DataError(f"{folds} folds need at least {folds} {hold_out}; there are {unit_count}.")
    person_rank = rng.permutation(len(choices.people))[person]
    if hold_out == "people":
        return person_rank % folds
    # Shuffling from a fixed order makes the folds independent of the order of the rows.
    rows = rng.permutation(np.lexsort((*compute_sort_keys(choices.task_rows), person)))
    fold = np.empty(len(person), dtype=np.int64)
    fold[rows[np.argsort(person_rank[rows], kind="stable")]] = np.arange(len(person)) % folds
    return fold
