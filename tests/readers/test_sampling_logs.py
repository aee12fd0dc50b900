import pandas as pd
import pytest

import ppl_models as ppl
from tests.support.expected_choices import list_trials

LOG = pd.DataFrame(
    [
        ("ann", 1, 1, "L", 4, "R"),
        ("ann", 1, 2, "R", 3, "R"),
        ("ann", 1, 3, "L", 0, "R"),
        ("ann", 1, 4, "L", 0, "R"),
        ("ann", 2, 1, "L", 9, "L"),
        ("bob", 1, 1, "R", 3, "L"),
        ("bob", 1, 2, "L", 4, "L"),
    ],
    columns=["person", "problem", "Trial", "deck", "points", "final"],
)
LAYOUT = {"sampled": "deck", "payoff": "points", "choice": "final", "codes": {"a": "L", "b": "R"}}
EXPECTED = [
    ("ann", "b", {0: round(2 / 3, 9), 4: round(1 / 3, 9)}, {3: 1}),
    ("bob", "a", {4: 1}, {3: 1}),
]


def test_draws_become_frequencies_and_unsampled_trials_are_counted():
    choices = ppl.read_choices(LOG, **LAYOUT)
    assert list_trials(choices) == EXPECTED
    assert choices.frame["a_draws"].tolist() == [3, 1]
    assert choices.notes == (
        "Trials in which an option was never sampled were dropped: 1 (ann: 1).",
    )


def test_final_choice_in_separate_row_or_table():
    finals = LOG[["person", "problem", "final"]].drop_duplicates()
    draws = LOG.drop(columns="final")
    assert list_trials(ppl.read_choices(pd.concat([draws, finals]), LAYOUT)) == EXPECTED
    assert list_trials(ppl.read_choices(draws, LAYOUT, answers=finals)) == EXPECTED


def test_swapped_applies_to_draws_and_choices():
    flipped = LOG["person"] == "ann"
    log = LOG.mask(flipped, LOG.replace({"L": "R", "R": "L"}), axis=0).assign(flipped=flipped)
    assert list_trials(ppl.read_choices(log, LAYOUT, swapped={"flipped": True})) == EXPECTED


def test_described_option_needs_no_draws():
    choices = ppl.read_choices(LOG[LOG["deck"] == "L"], LAYOUT, sampled=None, b=3)
    assert list_trials(choices) == [EXPECTED[0], ("ann", "a", {9: 1}, {3: 1}), EXPECTED[1]]


@pytest.mark.parametrize(
    ("recency", "expected"), [(0.5, {0: round(6 / 7, 9), 4: round(1 / 7, 9)}), (1, {0: 1})]
)
def test_recency_discounts_by_later_draws_of_the_same_option(recency, expected):
    choices = ppl.read_choices(LOG[::-1], LAYOUT, draw="Trial", recency=recency)
    assert list_trials(choices)[1][2] == expected


TWICE = pd.concat([LOG.assign(block=1), LOG.assign(block=2)])


def test_trial_separates_repeated_problems():
    assert list_trials(ppl.read_choices(TWICE, LAYOUT, trial="block", draw="Trial")) == EXPECTED * 2


@pytest.mark.parametrize(
    ("log", "options", "message"),
    [
        (TWICE, {}, "trial changes within a problem"),
        (TWICE.drop(columns="Trial"), {}, "start again"),
        (TWICE, {"draw": "Trial"}, "has Trial 1 twice"),
        (LOG, {"trial": "Trial"}, "no trial has draws from both"),
        (LOG.assign(final=list("LRRRLLL")), {}, "row 0: the final choice differs"),
        (LOG.assign(points=[None, *[1] * 6]), {}, "row 0: points is blank"),
        (LOG.assign(deck=[None, *"LRLRLR"]), {}, "row 0: deck is blank"),
        (LOG.assign(deck=[0, 1] * 3 + [0]), {}, "sampled_codes="),
        (LOG, {"recency": 2}, "recency"),
    ],
)
def test_invalid_log_raises_data_error(log, options, message):
    with pytest.raises(ppl.DataError, match=message):
        ppl.read_choices(log, LAYOUT | options)


def test_final_rows_are_not_draws():
    steps = [("sample", "L", 4), ("sample", "R", 3), ("choice", "L", 0)]
    rows = [("ann", problem, *step) for problem in range(20) for step in steps]
    log = pd.DataFrame(rows, columns=["person", "problem", "phase", "deck", "points"])
    log["final"] = log["deck"].where(log["phase"] == "choice")
    with pytest.raises(ppl.DataError, match="may be what it paid"):
        ppl.read_choices(log, LAYOUT)
    assert list_trials(ppl.read_choices(log, LAYOUT, final={}))[0][2] == {0: 0.5, 4: 0.5}
    for column in ("deck", "final"):
        choices = ppl.read_choices(log, LAYOUT, choice=column, final={"phase": "choice"})
        assert list_trials(choices) == [("ann", "a", {4: 1}, {3: 1})] * 20


def test_sampled_codes_override_missing():
    log = LOG.assign(deck=LOG["deck"].map({"L": 0, "R": 1}), final=[0, 0, 0, "R", "L", 0, "L"])
    choices = ppl.read_choices(log, LAYOUT, missing=0, sampled_codes={"a": 0, "b": 1})
    assert list_trials(choices) == EXPECTED
