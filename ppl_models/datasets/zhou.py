"""The four files of Zhou & Hey (2018), in pounds. Probabilities are stored as chances in 10."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

_LIST_LENGTH = 10
# In lists up to this number the probability falls. In later ones the sure amount rises.
_LAST_PROBABILITY_LIST = 6
_ALWAYS_SURE, _ALWAYS_LOTTERY = -2, -1
_LOTTERY = {"a": [("x", "p"), ("y", "rest")], "out_of": 10}


def build_task_arguments(directory: Path) -> dict[str, dict[str, Any]]:
    """Return the arguments of `read_choices` for each of the four methods."""

    def read_file(name: str, columns: str) -> pd.DataFrame:
        return pd.read_csv(directory / name, names=["person", "problem", *columns.split()])

    pairs = read_file("PcAll.txt", "choice x p y b_x b_p b_y")
    prices = read_file("BDMAll.txt", "price x p y")
    tokens = read_file("AlloAll.txt", "red yellow p red_max yellow_max endowment")
    # A token pays its colour's rate in tenths of a pound, and there are 100 of them.
    tokens[["red_max", "yellow_max"]] /= 10
    tokens[["red", "yellow"]] *= tokens[["red_max", "yellow_max"]].to_numpy() / 100
    budget = {"amounts": ["red", "yellow"], "maxima": ["red_max", "yellow_max"], "probability": "p"}
    return {
        "pairs": {
            "file": pairs,
            "codes": {"a": 1, "b": 2},
            "b": [("b_x", "b_p"), ("b_y", "rest")],
            **_LOTTERY,
        },
        "prices": {
            "file": prices.assign(price=prices["price"] / 10),
            "certainty_equivalent": "price",
            **_LOTTERY,
        },
        "allocations": {"file": tokens.drop(columns="endowment"), "budget": budget, "out_of": 10},
        "lists": _build_list_arguments(read_file("PLAll.txt", "x p y sure row")),
    }


def _build_list_arguments(lines: pd.DataFrame) -> dict[str, Any]:
    """Each list has two lines: the rows before and after the switch. Zeros mean no answer."""
    before = lines[::2][lines["x"][::2] != 0]
    counts = before["row"].replace({_ALWAYS_SURE: 0, _ALWAYS_LOTTERY: _LIST_LENGTH})
    lists = lines[lines["x"] > 0].drop_duplicates("problem").drop(columns=["person", "row"])
    rows = lists.merge(pd.DataFrame({"step": np.arange(1, _LIST_LENGTH + 1)}), how="cross")
    has_falling_probability, step = rows["problem"] <= _LAST_PROBABILITY_LIST, rows.pop("step")
    rising_amount = rows["y"] + (rows["x"] - rows["y"]) * step / _LIST_LENGTH
    rows["sure"] = rising_amount.mask(has_falling_probability, rows["sure"] / 10)
    rows["p"] = rows["p"].mask(has_falling_probability, _LIST_LENGTH + 1 - step)
    answers = before[["person", "problem"]].assign(choice=counts)
    return {"file": answers, "price_list": "last a", "lotteries": rows, "b": "sure", **_LOTTERY}
