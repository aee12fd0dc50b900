"""Reading every response type besides binary choice, alone and combined."""

import numpy as np
import pandas as pd
import pytest

import ppl_models as ppl
from ppl_models.readers.choices import list_input_files

WIDE = pd.DataFrame(
    {"person": "ann", "choice": [3, 1], "x": [5, 6], "y": [9, 8], "z": [30, None], "p": [20, None]}
)
MENU = {"a": "x", "b": [("y", 0.5), (2, 0.5)], "c": [("z", "p"), (0, "rest")], "out_of": 100}
MENU |= {"codes": {1: "a", 2: "b", 3: "c"}}
PAIRS = pd.DataFrame({"person": "ann", "x": [4, 5, 6]})
PAIR = {"a": [(10, 0.5), (0, 0.5)], "b": "x"}
LISTS = pd.DataFrame({"list": np.repeat(["u", "v"], 3), "x": [2, 4, 6, 7, 5, 3]})
PRICES = pd.DataFrame({"person": "ann", "ce": [4.0, 0, 10], "high": 10})
PRICE = {"certainty_equivalent": "ce", "a": [("high", 0.5), (0, 0.5)]}
BUDGETS = pd.DataFrame({"person": "ann", "x1": [10, 0], "x2": [29.9, 20], "m1": 40, "m2": [40, 20]})
BUDGET = {"budget": {"amounts": ["x1", "x2"], "maxima": ["m1", "m2"], "probability": 0.25}}
TASKS = pd.DataFrame({"person": ["ann", "bob"], "choice": [2, 4]})
INVESTMENT = {"task": "gneezy-potters", "endowment": 4, "multiplier": 2.5, "probability": 0.5}


def list_options(choices, row):
    lotteries = choices.lotteries
    pairs = zip(lotteries.outcomes[row], lotteries.probabilities[row], strict=True)
    return [{x: round(p, 9) for x, p in zip(*pair, strict=True) if p} for pair in pairs]


def test_wide_menu_has_blank_options():
    choices = ppl.read_choices(WIDE, MENU)
    assert list(choices.frame["choice"]) == ["c", "a"]
    assert list_options(choices, 0) == [{5: 1}, {2: 0.5, 9: 0.5}, {0: 0.8, 30: 0.2}]
    assert list_options(choices, 1)[2] == {}


def test_option_rows_keep_their_labels_in_menus_of_any_size():
    rows = pd.DataFrame({"obs": [1] * 30 + [2, 2], "alt": [*range(30), 3, 29], "person": "ann"})
    rows = rows.assign(x=rows["alt"] + 1, picked=1 * (rows["alt"] == 29))
    choices = ppl.read_choices(rows, problem="obs", option="alt", chosen="picked", a="x")
    assert list(choices.frame["choice"]) == ["ad", "ad"]
    assert [option for option in list_options(choices, 1) if option] == [{4: 1}, {30: 1}]
    assert ppl.read_choices(choices.frame).lotteries.outcomes.shape == (2, 30, 1)


def test_counts_repeat_menus_and_whole_lists():
    assert (
        repr(ppl.read_choices(WIDE.assign(n=[2, 3]), MENU, count="n"))
        == "5 menu choices by 1 person"
    )
    lists = ppl.read_choices(
        TASKS.assign(n=2), count="n", price_list="last a", lotteries="holt-laury"
    )
    assert lists.task_rows[0].sizes.tolist() == [10] * 4


def test_indifference_and_ratings_are_ordered_from_b_to_a():
    tied = ppl.read_choices(
        PAIRS.assign(choice=list("a=b")), PAIR, codes={"a": "a", "b": "b", "indifferent": "="}
    )
    assert tied.task_rows[0].answers.tolist() == [2, 1, 0]
    rows = PAIRS.assign(choice=["yes!", "no", "yes!"], flipped=[0, 0, 1])
    rated = ppl.read_choices(
        rows, PAIR, ratings=["no!", "no", "yes", "yes!"], swapped={"flipped": 1}
    )
    assert rated.frame[["choice", "rating"]].to_numpy().tolist() == [["a", 4], ["b", 2], ["b", 1]]


@pytest.mark.parametrize("is_joined", [False, True])
def test_list_rows_run_from_a_to_b_in_any_order(is_joined):
    rows = LISTS.assign(person="ann", choice=list("aabbaa"))
    if is_joined:
        choices = ppl.read_choices(
            rows.drop(columns="x"), PAIR, price_list="rows", problem="list", lotteries=LISTS
        )
    else:
        choices = ppl.read_choices(
            rows.iloc[[1, 4, 0, 5, 2, 3]], PAIR, price_list="rows", problem="list"
        )
    (part,) = choices.task_rows
    assert part.lotteries.outcomes[:, 1, 0].tolist() == [2, 4, 6, 3, 5, 7]
    assert (part.answers.tolist(), part.sizes.tolist()) == ([1, 1, 0, 1, 1, 0], [3, 3])


@pytest.mark.parametrize(
    "lotteries", ["holt-laury", ppl.holt_laury(20), {"task": "holt-laury", "stakes": 3}]
)
def test_holt_laury_implies_a_list_for_each_presentation(lotteries):
    rows = pd.DataFrame(
        {"person": "ann", "problem": [*range(1, 11)] * 2, "choice": list("aaaabbbbbb") * 2}
    )
    assert repr(ppl.read_choices(rows, lotteries=lotteries)) == "2 price lists by 1 person"
    assert ppl.read_choices(rows, lotteries=lotteries, price_list=False).is_binary


def test_switch_towards_the_worsening_option_is_flagged():
    choices = ppl.read_choices(TASKS, price_list="last b", lotteries="holt-laury")
    assert any("switch to the option that gets worse" in text for text in choices.check().warnings)


def test_certainty_equivalent_is_a_position_in_the_range():
    assert ppl.read_choices(PRICES, PRICE).task_rows[0].answers.tolist() == [0.4, 0, 1]
    losses = ppl.read_choices(PRICES, PRICE, losses=["ce", "high"])
    assert losses.task_rows[0].answers.tolist() == [0.6, 1, 0]


def test_allocation_is_the_nearest_point_of_the_line():
    choices = ppl.read_choices(BUDGETS, BUDGET)
    assert choices.task_rows[0].answers.tolist() == [5, 0]
    options = list_options(choices, 0)
    assert (options[5], options[10], options[20]) == (
        {10: 0.25, 30: 0.75},
        {20: 1},
        {0: 0.75, 40: 0.25},
    )


@pytest.mark.parametrize(
    ("lotteries", "expected"),
    [
        ("eckel-grossman", {12: 0.5, 24: 0.5}),
        ({"task": "bomb", "box_value": 2}, {0: 0.02, 4: 0.98}),
        (INVESTMENT, {2: 0.5, 7: 0.5}),
        (ppl.bomb_task(boxes=4, box_value=1), {0: 0.5, 2: 0.5}),
    ],
)
def test_standard_task_gives_the_chosen_lottery(lotteries, expected):
    choices = ppl.read_choices(TASKS, lotteries=lotteries)
    assert list_options(choices, 0)[int(choices.task_rows[0].answers[0])] == expected


@pytest.mark.parametrize("rho", [0.25, 1, 1.5])
def test_bomb_task_optimum_matches_its_formula(rho):
    lotteries = ppl.read_choices(TASKS, lotteries="bomb").lotteries
    utilities = (lotteries.probabilities * lotteries.outcomes**rho).sum(axis=-1)[0]
    assert utilities.argmax() == round(100 * rho / (1 + rho))


def test_mapping_file_names_a_task_with_its_stakes(write):
    mapping = write("mapping.toml", 'lotteries = { task = "bomb", boxes = 25 }')
    assert ppl.read_choices(TASKS, mapping).lotteries.outcomes.shape[1] == 26


@pytest.mark.parametrize(
    ("rows", "layout", "message"),
    [
        (WIDE.assign(choice=3), MENU, "row 1: the answer is c, but that option was not offered"),
        (WIDE.assign(p=20), MENU, "row 1: z is blank"),
        (PAIRS.assign(choice=[1, 2, 5]), PAIR | {"ratings": [1, 2, 3]}, "row 2: choice is '5'"),
        (PRICES.assign(ce=[4, 11, 2]), PRICE, "row 1: ce is 11, outside the lottery's outcomes"),
        (PRICES.assign(high=[10, 0, 10]), PRICE, "row 1: the lottery pays 0 for sure"),
        (BUDGETS.assign(x2=[30, 10]), BUDGET, r"row 1: x1 / m1 \+ x2 / m2 = 0.5, not 1"),
        (TASKS.assign(choice=[2, 5]), {"lotteries": INVESTMENT}, "row 1: choice is 5, not between"),
        (TASKS.assign(choice=[2, 6]), {"lotteries": "eckel-grossman"}, "row 1: choice is '6'"),
        (TASKS, {"lotteries": "gneezy-potters"}, "needs its stakes"),
        (PRICES, PRICE | {"b": 0}, "leave out b"),
        (
            PAIRS.assign(choice=list("aba"), response_type="switch_a_to_b"),
            PAIR,
            "row 2: choice returns to a",
        ),
        (
            pd.concat([ppl.holt_laury(), ppl.holt_laury(9)], ignore_index=True).assign(
                person=1, choice="a"
            ),
            {"price_list": "rows"},
            "name the column that tells",
        ),
        (
            pd.concat([ppl.holt_laury(), ppl.holt_laury(9)]).assign(
                person=1, choice="a", problem=1
            ),
            {"price_list": "rows", "problem": "problem"},
            "do not form one list",
        ),
    ],
)
def test_impossible_answer_names_its_row(rows, layout, message):
    with pytest.raises(ppl.DataError, match=message):
        ppl.read_choices(rows, layout)


def test_unrelated_response_type_column_is_a_covariate():
    assert ppl.read_choices(PAIRS.assign(choice="a", response_type="key"), PAIR).is_binary


def test_combined_choices_survive_a_csv_file(tmp_path):
    tasks = {
        "pairs": ppl.read_choices(PAIRS.assign(choice="a", age=30, task="own"), PAIR),
        "rated": ppl.read_choices(PAIRS.assign(choice=[1, 2, 3]), PAIR, ratings=[1, 2, 3]),
        "menus": ppl.read_choices(WIDE, MENU),
        "Holt-Laury": ppl.read_choices(TASKS, price_list="last a", lotteries="holt-laury"),
        "prices": ppl.read_choices(PRICES, PRICE),
        "budgets": ppl.read_choices(BUDGETS, BUDGET),
    }
    combined = ppl.combine_choices(tasks)
    assert combined.frame["task"].unique().tolist() == list(tasks)
    assert (combined.frame.query("person == 'ann'")["age"] == 30).all()
    combined.frame.to_csv(tmp_path / "all.csv", index=False)
    for part, expected in zip(
        ppl.read_choices(tmp_path / "all.csv").task_rows, combined.task_rows, strict=True
    ):
        assert part.task == expected.task
        for array, expected_array in zip(
            part.iterate_arrays(), expected.iterate_arrays(), strict=True
        ):
            np.testing.assert_allclose(array, expected_array)
    assert ppl.read_choices(combined.frame, where={"task": "pairs"}).is_binary


def test_mapping_file_combines_tasks(write):
    bomb, lists = write("bomb.csv", "id,boxes\nann,40\n"), write("lists.csv", "id,choice\nann,4\n")
    text = 'person = "id"\n[tasks.bomb]\nchoice = "boxes"\nlotteries = "bomb"\n'
    text += '[tasks.lists]\nfile = "lists.csv"\nprice_list = "last a"\nlotteries = "holt-laury"\n'
    mapping = write("mapping.toml", text)
    assert (
        repr(ppl.read_choices(bomb, mapping))
        == "1 allocation (bomb) and 1 price list (lists) by 1 person"
    )
    assert list_input_files(bomb, mapping) == [bomb, lists]
