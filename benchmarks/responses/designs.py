"""Designs of every response type in the standard layout, and simulated answers to them."""

import numpy as np
import pandas as pd

import ppl_models as ppl
from ppl_models.data.task_rows import split_tasks
from ppl_models.readers.choices import read_problems

# Parameter values for payoffs near 10. A task's own parameter, as tau_menu, takes that of its stem.
VALUES = {"rho": 0.7, "tau": 1.5, "threshold": 0.8, "threshold2": 0.6, "tremble": 0.1, "noise": 0.4}
VALUES |= {"alpha": 0.8, "gamma": 0.7, "delta": 0.9, "lambda": 1.5, "r": 0.3, "a": 0.05}
VALUES |= {"lapse": 0.1, "beta_v": -0.02, "beta_s": 0.001}


def draw_lotteries(count: int, options: str, rng: np.random.Generator) -> pd.DataFrame:
    columns: dict[str, np.ndarray] = {}
    for option in options:
        p = rng.integers(1, 10, count) / 10
        columns |= {f"{option}_x1": rng.integers(8, 21, count), f"{option}_p1": p}
        columns |= {f"{option}_x2": rng.integers(0, 8, count), f"{option}_p2": 1 - p}
    return pd.DataFrame(columns).astype(float)


def build_lists(lengths: list[int]) -> pd.DataFrame:
    """Return lists of a lottery against a rising sure amount."""
    lists = []
    for index, length in enumerate(lengths):
        p, high = (0.5, 0.25, 0.8)[index % 3], 20.0 + 5 * index
        lottery = {"a_x1": high, "a_p1": p, "a_x2": 0.0, "a_p2": 1 - p}
        sure = high * np.arange(1, length + 1) / (length + 1)
        lists.append(pd.DataFrame({"list_id": index, **lottery, "b_x1": sure, "b_p1": 1.0}))
    return pd.concat(lists, ignore_index=True)


def build_designs(count: int, list_lengths: list[int], steps: int) -> dict[str, pd.DataFrame]:
    """Return `count` problems of each response type, or else the lists. Menus differ in size."""
    rng = np.random.default_rng(0)
    menus = draw_lotteries(count, "abcd", rng)
    menus.loc[:2, "d_x1":"d_p2"] = menus.loc[2:3, "a_x1":"a_p2"] = np.nan
    first, second = rng.integers(8, 26, (2, count)).astype(float)
    budgets = pd.DataFrame({"a_x1": 0.0, "a_p1": 0.4, "a_x2": second, "a_p2": 0.6, "b_x1": first})
    budgets = budgets.assign(b_p1=0.4, b_x2=0.0, b_p2=0.6, allocation_max=first)
    pairs = ("indifference", "rating_1_to_4", "rating_1_to_5")
    lists = ("switch_a_to_b", "price_list", "price_list_with_indifference")
    designs = {
        "menu": menus,
        **{name: draw_lotteries(count, "ab", rng) for name in pairs},
        **dict.fromkeys(lists, build_lists(list_lengths)),
        "certainty_equivalent": draw_lotteries(count, "a", rng),
        "allocation": budgets.assign(allocation_steps=steps),
    }
    return {name: design.assign(response_type=name) for name, design in designs.items()}


def simulate_answers(
    design: pd.DataFrame, people: int, model: ppl.ChoiceModel | None = None, sd: float = 0.2
) -> pd.DataFrame:
    """Simulate people around `VALUES`, by default under expected utility."""
    model, parts = (
        model or ppl.ChoiceModel("eut"),
        split_tasks(read_problems(design), has_answers=False),
    )
    population = {
        c.get_label(p.name): (VALUES.get(p.name) or VALUES[p.name.partition("_")[0]], sd)
        for c in model.bind_to_data(design, np.zeros(len(design), np.int64), parts).classes
        for p in c.free_parameters
    }
    return model.simulate(design, population=population, people=people, seed=0)
