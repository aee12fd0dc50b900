"""The paper's equations in plain Python, as an oracle that shares nothing with the library.

A lottery is a list of (outcome, probability) pairs.
"""

import math
from fractions import Fraction

import pandas as pd


def compute_cpt_value(lottery, values):
    def compute_weight(p):
        weighted = values["delta"] * float(p) ** values["gamma"]
        return weighted / (weighted + float(1 - p) ** values["gamma"])

    def sum_probabilities(is_included):
        return sum(Fraction(p) for x, p in lottery if is_included(x)) / total

    total, value = sum(Fraction(p) for _, p in lottery), 0.0
    for x in {x for x, _ in lottery}:
        if x > 0:
            weight = compute_weight(sum_probabilities(lambda y, x=x: y >= x)) - compute_weight(
                sum_probabilities(lambda y, x=x: y > x)
            )
            value += weight * x ** values["alpha"]
        elif x < 0:
            weight = compute_weight(sum_probabilities(lambda y, x=x: y <= x)) - compute_weight(
                sum_probabilities(lambda y, x=x: y < x)
            )
            value -= weight * values["lambda"] * (-x) ** values["alpha"]
    return value


def compute_eut_value(lottery, values):
    return sum(p * math.copysign(abs(x) ** values["rho"], x) for x, p in lottery)


def compute_mvs_value(lottery, values):
    mean = sum(p * x for x, p in lottery)
    m2, m3 = (sum(p * (x - mean) ** power for x, p in lottery) for power in (2, 3))
    return mean + values["beta_v"] * m2 + values["beta_s"] * m3


def compute_log_odds(theory, a, b, values):
    value = {"cpt": compute_cpt_value, "eut": compute_eut_value, "mvs": compute_mvs_value}[theory]
    return values["tau"] * (value(a, values) - value(b, values))


def probability(theory, trial, values):
    """Return the probability of the observed choice in a (person, choice, a, b) trial."""
    _, choice, a, b = trial
    return 1 / (1 + math.exp(compute_log_odds(theory, a, b, values) * (-1 if choice == "a" else 1)))


def table(trials):
    """Return (person, choice, a, b) trials as a table in the standard layout."""
    rows = []
    for person, choice, *options in trials:
        row = {"person": person, "choice": choice}
        for option, lottery in zip("ab", options, strict=True):
            for slot, (x, p) in enumerate(lottery, start=1):
                row |= {f"{option}_x{slot}": x, f"{option}_p{slot}": p}
        rows.append(row)
    return pd.DataFrame(rows)


# Two people by three trials: gains, losses, mixed, a zero outcome and a sure one.
TRIALS = [
    ("ann", "a", [(10, 0.3), (0, 0.7)], [(3, 1)]),
    ("ann", "b", [(-8, 0.25), (-1, 0.75)], [(-3, 1)]),
    ("ann", "a", [(6, 0.5), (-4, 0.2), (2, 0.3)], [(1, 0.9), (-2, 0.1)]),
    ("bob", "b", [(10, 0.3), (0, 0.7)], [(3, 1)]),
    ("bob", "b", [(-9, 0.1), (-2, 0.3), (4, 0.2), (7, 0.4)], [(0, 1)]),
    ("bob", "a", [(5, 0.8), (1, 0.2)], [(12, 0.1), (3, 0.9)]),
]
