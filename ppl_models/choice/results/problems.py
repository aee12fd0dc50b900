"""Group choices by problem."""

import numpy as np
import pandas as pd

from ppl_models.data.choices import Choices
from ppl_models.errors import DataError


def group_by_problem(choices: Choices) -> pd.DataFrame:
    """Return `label_problems` with `chose_a`, in which a mirrored row is turned back."""
    chose_a, table = choices.chose_a, label_problems(choices)
    table.insert(1, "chose_a", chose_a ^ table["mirrored"].to_numpy())
    return table


def label_problems(choices: Choices) -> pd.DataFrame:
    """Each row's `problem`, and whether it is `mirrored`.

    Without a problem column, rows with the same lotteries are one problem. A mirrored row has
    the two options of its problem's first row the other way round.
    """
    frame, tables = choices.frame, []
    for part in choices.task_rows:
        rows, lotteries = np.sort(part.rows), part.lotteries.select_rows(part.rows.argsort())
        problem = (
            frame["problem"].to_numpy()[rows] if "problem" in frame else lotteries.problem_index + 1
        )
        if len(choices.tasks) > 1 and ("problem" not in frame or pd.isna(problem).all()):
            problem = np.strings.add(
                f"{part.task.name}/", (lotteries.problem_index + 1).astype(str)
            )
        if blank := np.count_nonzero(pd.isna(problem)):
            raise DataError(
                f"The column problem is blank in {blank:,} rows. Fill it in, or drop it."
            )
        first = pd.Series(np.arange(len(rows))).groupby(problem).transform("first").to_numpy()
        options = np.concatenate([lotteries.outcomes, lotteries.probabilities], axis=-1)
        same = (options == options[first]).all(axis=(1, 2))
        mirrored = ~same & (options[:, ::-1] == options[first]).all(axis=(1, 2))
        tables.append(pd.DataFrame({"problem": problem, "mirrored": mirrored}, rows))
    table = pd.concat(tables).sort_index()
    if table["problem"].value_counts().median() < 2:
        raise DataError(
            "Most problems were answered only once, as when experienced frequencies differ from "
            "person to person. Add a column problem that names the underlying problem."
        )
    return table
