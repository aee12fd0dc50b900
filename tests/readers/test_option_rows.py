"""Tables with one row per option."""

import pandas as pd
import pytest

import ppl_models as ppl
from tests.support.expected_choices import list_trials

ROWS = pd.DataFrame(
    [(1, 10, 0, 4, 1), (2, 2, 0, 30, 0.2), (1, 2, 1, 12, 0.5), (2, 10, 1, 7, 1)],
    columns=["obs", "alt", "picked", "x", "p"],
).assign(person="ann")
LAYOUT = {"problem": "obs", "option": "alt", "chosen": "picked", "a": [("x", "p"), (0, "rest")]}
EXPECTED = [("ann", "a", {0: 0.5, 12: 0.5}, {4: 1}), ("ann", "b", {0: 0.8, 30: 0.2}, {7: 1})]


@pytest.mark.parametrize("picked", [[0, 0, 1, 1], ["no", "", "yes", "yes"], [2, 10, 2, 10]])
def test_options_follow_the_order_of_their_labels(picked):
    assert list_trials(ppl.read_choices(ROWS.assign(picked=picked), LAYOUT)) == EXPECTED


def test_codes_assign_labels_to_options(write):
    text = 'problem = "obs"\noption = "alt"\nchosen = "picked"\na = [["x", "p"], [0, "rest"]]\n'
    mapping = write("mapping.toml", text + 'codes = { a = 10, b = 2 }\nlosses = "x"')
    assert list_trials(ppl.read_choices(ROWS, mapping))[0] == (
        "ann",
        "b",
        {-4: 1},
        {-12: 0.5, 0: 0.5},
    )


def test_choice_without_a_chosen_option_is_unanswered():
    choices = ppl.read_choices(ROWS.assign(picked=[0, 0, 1, 0]), LAYOUT)
    assert list_trials(choices) == EXPECTED[:1]
    assert "without an answer" in choices.notes[0]


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"picked": [1, 0, 1, 1]}, {}, "marks more than one option"),
        ({"picked": [0, 0, 1, 7]}, {}, "row 3: picked is '7'"),
        ({"obs": 1}, {}, "has 4 rows with 2 values of alt"),
        ({"alt": 1}, {}, "has 2 rows with 1 values of alt"),
        ({}, {"chosen": None}, "needs option, chosen"),
        ({}, {"b": 0}, "leave out b"),
    ],
)
def test_invalid_option_rows_raise_data_error(columns, options, message):
    with pytest.raises(ppl.DataError, match=message):
        ppl.read_choices(ROWS.assign(**columns), LAYOUT | options)
