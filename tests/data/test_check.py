import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ppl_models as ppl
from ppl_models.data import check as check_module
from ppl_models.data import groups
from tests.support import reference_implementation
from tests.support.reference_implementation import table

COIN, SURE, WORSE = [(10, 0.5), (0, 0.5)], [(4, 1)], [(10, 0.4), (0, 0.6)]
BET = [(5, 0.5), (-5, 0.5)]


def check_rows(rows):
    return ppl.read_choices(table(rows)).check()


def reverse_coding(frame):
    return frame.assign(choice=frame["choice"].map({"a": "b", "b": "a"}))


def test_check_counts_match_manual_counts():
    ann = [("a", COIN, SURE), ("b", SURE, COIN[::-1]), ("b", COIN, SURE), ("a", WORSE, COIN)]
    bob = [("a", COIN, WORSE), ("a", BET, SURE), *[("a", [(-k, 1)], [(-9, 1)]) for k in (1, 2, 3)]]
    result = check_rows([("ann", *row) for row in ann] + [("bob", *row) for row in bob])
    assert (result.problems, result.domains) == (6, {"gains": 5, "losses": 3, "mixed": 1})
    assert result.people.iloc[:, :7].to_numpy().tolist() == [
        [4, 0.5, 1, 1, 3, 1, False],
        [5, 1, 4, 0, 0, 0, True],
    ]
    assert (result.dominated_rate, result.consistency) == (1 / 5, 1 / 3)
    assert result.higher_mean_rate == pytest.approx(6 / 9)
    assert "always chose a, or always b: 1 ('bob')" in str(result)


LOTTERY = st.lists(st.integers(-2, 2), min_size=1, max_size=4).map(
    lambda outcomes: [(x, 1 / len(outcomes)) for x in outcomes]
)


@given(LOTTERY, LOTTERY)
def test_check_uses_first_order_dominance(a, b):
    gaps = [sum(p for x, p in a if x <= t) - sum(p for x, p in b if x <= t) for t in range(-2, 3)]
    a_worse, b_worse = max(gaps) > 1e-9, min(gaps) < -1e-9
    person = check_rows([("p", "a", a, b)]).people.iloc[0]
    assert person["dominance_trials"] == (a_worse != b_worse)
    assert person["dominated_choices"] == (a_worse and not b_worse)


def simulate_answers(problems, values, people=20):
    """Simulated by the paper's equations."""
    rng = np.random.default_rng(0)
    chances = [
        reference_implementation.probability("cpt", ("", "a", a, b), values) for a, b in problems
    ]
    return table(
        [
            (f"p{person}", "a" if rng.random() < chance else "b", a, b)
            for person in range(people)
            for chance, (a, b) in zip(chances, problems, strict=True)
        ]
    )


AVERSE = {"alpha": 0.5, "gamma": 0.6, "delta": 0.7, "lambda": 2.5, "tau": 4}
DOMINATED = [(COIN, [(x, 1)]) for x in (-1, 0, 3, 10, 11)]
DESIGNS = {
    "dominance": DOMINATED,
    "mostly rejected": [
        ([(gain, 0.5), (-loss, 0.5)], [(0, 1)]) for gain in range(10, 41, 5) for loss in (3, 6, 9)
    ],
    "price list": [
        ([(2, p), (1.6, 1 - p)], [(3.85, p), (0.1, 1 - p)]) for p in np.arange(1, 10) / 10
    ],
}


@pytest.mark.parametrize("design", DESIGNS)
def test_check_flags_reversed_coding_but_not_risk_aversion(design):
    frame = simulate_answers(DESIGNS[design], AVERSE)
    assert ppl.read_choices(frame).check().warnings == ()
    assert "WARNING: THE CODING LOOKS REVERSED" in str(
        ppl.read_choices(reverse_coding(frame)).check()
    )


def test_check_flags_reversed_coding_at_constant_mean_difference():
    narrow, wide = (lambda mean, s=s: [(mean - s, 0.5), (mean + s, 0.5)] for s in (2, 6))
    frame = simulate_answers(
        [(narrow(11), wide(10)), (wide(11), narrow(10))], AVERSE | {"delta": 1}, 400
    )
    assert not ppl.read_choices(frame).check().looks_reversed
    assert ppl.read_choices(reverse_coding(frame)).check().looks_reversed


@pytest.mark.parametrize(
    "gains",
    [
        [([(40, 0.8), (0, 0.2)], [(30, 1)]), ([(40, 0.2), (0, 0.8)], [(30, 0.25), (0, 0.75)])],
        [([(x, 0.5), (0, 0.5)], [(0.4 * x, 1)]) for x in range(10, 110, 10)],
    ],
)
def test_check_accepts_certainty_and_reflection_effects(gains):
    losses = [tuple([(-x, p) for x, p in option] for option in pair) for pair in gains]
    result = ppl.read_choices(simulate_answers(gains + losses, AVERSE, people=100)).check()
    assert result.mean_correlation < -0.15
    assert result.warnings == ()


def test_check_flags_partly_reversed_coding():
    frame = simulate_answers(DOMINATED * 4, AVERSE)
    (half,) = ppl.read_choices(pd.concat([frame, reverse_coding(frame)])).check().warnings
    assert "hardly follow the lotteries" in half


@pytest.mark.parametrize("design", ["dominance", "mostly rejected"])
def test_check_names_person_with_reversed_keys(design):
    frame = simulate_answers(DESIGNS[design] * 5, AVERSE)
    frame = frame.mask(frame["person"] == "p3", reverse_coding(frame), axis=0)
    (warning,) = ppl.read_choices(frame).check().warnings
    assert warning.endswith("1 ('p3').")


def test_check_counts_repeated_trial_numbers():
    frame = table([(person, "a", COIN, SURE) for person in "xxyy"]).assign(trial=[1, 1, 1, 2])
    assert ppl.read_choices(frame, duplicates="keep").check().repeated_trial_numbers == 1


def make_mixed_gambles(p):
    return [([(g, p), (-x, 1 - p)], [(0, 1)]) for g, x in ((9, 3), (4, 5), (20, 7), (8, 2))]


SKEWED = [([(x, p), (0, 1 - p)], [(s, 1)]) for x, p, s in ((9, 0.1, 2), (5, 0.7, 3), (20, 0.4, 3))]


def test_check_is_invariant_to_slice_size(monkeypatch):
    rows = [("p", "a", *pair) for pair in SKEWED + make_mixed_gambles(0.5)]
    whole = str(check_rows(rows)), str(check_rows(rows[::-1]))
    monkeypatch.setattr(check_module, "_ROWS_PER_SLICE", 3)
    assert (str(check_rows(rows)), str(check_rows(rows[::-1]))) == whole


def test_check_repeat_counts_match_groupby():
    rng = np.random.default_rng(0)
    person, problem, trial = rng.integers(0, [[8], [6], [150]], (3, 120))
    swapped, took_coin = rng.random((2, 120)) < 0.5
    pairs = [(COIN, [(k, 1)])[:: -1 if s else 1] for k, s in zip(problem, swapped, strict=True)]
    answers = np.where(took_coin != swapped, "a", "b").tolist()
    frame = table([(str(i), c, *p) for i, c, p in zip(person, answers, pairs, strict=True)])
    frame["trial"] = np.where(trial < 50, np.nan, trial)
    result = ppl.read_choices(frame, duplicates="keep").check()
    for name, keys in (("repeat_pairs", [problem]), ("repeats_agreeing", [problem, took_coin])):
        n = frame.groupby([person, *keys]).size()
        assert result.people[name].tolist() == (n * (n - 1) // 2).groupby(level=0).sum().tolist()
    numbered = frame.dropna(subset="trial")
    twice = numbered["person"][numbered.duplicated(["person", "trial"])].nunique()
    assert 0 < result.repeated_trial_numbers == twice < 8


def test_extract_lotteries_survives_hash_collisions(monkeypatch):
    monkeypatch.setattr(groups, "hash_uint64", np.zeros_like)
    choices = ppl.read_choices(table([("p", "a", [(x, 1)], SURE) for x in (1, 2, 1)]))
    assert choices.lotteries.outcomes[:, 0, 0].tolist() == [1, 2, 1]


def test_check_is_cached_and_returns_copies(monkeypatch):
    choices = ppl.read_choices(table([("p", "a", WORSE, COIN)] * 9))
    first = choices.check()
    report = str(first)
    first.people["dominated_choices"] = 0
    first.domains.clear()
    first.unidentified.clear()
    monkeypatch.delattr("ppl_models.data.choices.check_design")
    assert str(choices.check()) == str(pickle.loads(pickle.dumps(choices)).check()) == report
