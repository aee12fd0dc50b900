import numpy as np
import pandas as pd
import pytest

import ppl_models as ppl
from tests.support.expected_choices import list_trials

PROBLEMS = "id,high,p,sure,frame\nG2,20,0.25,6,loss\nG1,10,0.5,4,gain\n,,,,total\n"
OPTIONS = {"a": [("high", "p"), (0, "rest")], "b": "sure"}
G1, G2 = ({0: 0.5, 10: 0.5}, {4: 1}), ({0: 0.75, 20: 0.25}, {6: 1})
EXPECTED = [("ann", "a", *G1), ("ann", "b", *G2), ("bob", "b", *G1), ("bob", "b", *G2)]
LONG = pd.DataFrame(
    {"person": ["ann", "ann", "bob", "bob"], "problem": ["G1", "G2"] * 2, "choice": list("abbb")}
)
GAMBLES = pd.DataFrame(
    {"subjID": 1, "gain": [9, 4], "loss": [6.5, 0], "cert": [0, 2], "gamble": [1, 0]}
)
ACCEPT = {
    "person": "subjID",
    "choice": "gamble",
    "codes": {"a": 1, "b": 0},
    "a": [("gain", 0.5), ("loss", 0.5)],
    "b": "cert",
    "losses": "loss",
}


@pytest.fixture
def joined_layout(write):
    return OPTIONS | {"lotteries": {"file": write("problems.csv", PROBLEMS), "key": "id"}}


@pytest.mark.parametrize("sign", [1, -1])
def test_losses_become_negative(sign):
    choices = ppl.read_choices(GAMBLES.assign(loss=sign * GAMBLES["loss"]), **ACCEPT)
    assert list_trials(choices) == [
        ("1", "a", {-6.5: 0.5, 9: 0.5}, {0: 1}),
        ("1", "b", {0: 0.5, 4: 0.5}, {2: 1}),
    ]


@pytest.mark.parametrize(
    ("answers", "codes"),
    [
        (["1E+00", "0E+00"], {"a": 1, "b": 0}),
        ([True, False], {"a": 1, "b": 0}),
        (["1,0", "0.00"], {1: "a", 0: "b"}),
        (["Strongly  agree ", "none"], {"A": ["agree", "strongly agree"], "B": "None"}),
        (["B", "A"], {"a": "b", "b": "a"}),
        (pd.Categorical([2.0, 1.0]), {"a": np.int64(2), "b": np.int64(1)}),
    ],
)
def test_codes_match_however_they_are_spelled(answers, codes):
    choices = ppl.read_choices(GAMBLES.assign(gamble=answers), ACCEPT, codes=codes)
    assert choices.chose_a.tolist() == [True, False]


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({}, {"codes": None}, r'codes=\{"a": 0, "b": 1\} or the other way round'),
        ({"gamble": [1, 9]}, {}, "row 1: gamble is '9', which is not a code"),
        ({}, {"codes": {"a": 1}}, "codes of both options"),
        ({}, {"codes": {"a": 1, "b": [0, 1]}}, "two meanings"),
        ({}, {"missing": 0}, "two meanings"),
        ({}, {"losses": None}, "loss holds no negative number"),
        ({}, {"losses": "los"}, "losses names los"),
        ({"loss": [3, -3]}, {}, "both signs"),
        ({}, {"a": [("gain", 0.5), ("loss", 0.4)]}, "0.9, not 1"),
        ({}, {"a": ["gain", 0.5]}, "Give an option as"),
        ({"p": [3, 7]}, {"a": [("gain", "p"), ("loss", "rest")]}, "out_of=10"),
        ({"p": [0.3, 0.7]}, {"a": [("gain", "p"), ("loss", "rest")], "out_of": 100}, "never above"),
        ({"p": [0.3, None]}, {"a": [("gain", "p"), ("loss", "rest")]}, "row 1: p is blank"),
        ({}, {"b": [(1, np.inf)]}, "must be finite"),
        ({"p": [50, "10%"]}, {"a": [("gain", "p"), ("loss", "rest")]}, "both '10%' and plain"),
        ({"LossAmt": 3}, {"a": [("gain", 0.5), ("LossAmt", 0.5)], "losses": None}, "no negative"),
        ({}, {"b": "sure"}, "missing columns: sure"),
        ({}, {"persons": "subjID"}, "Did you mean person"),
        ({}, {"where": {"cert": [0, 3]}}, "No row has cert = '3'"),
        ({}, {"where": {"block": 1}}, "missing columns: block"),
        ({}, {"exclude": {"subjID": 1}}, "no row is left"),
        ({}, {"recency": 0.1}, "needs payoff"),
        ({"x": ["a/b", "a"], "y": ["c", "b/c"]}, {"person": ["x", "y"]}, "give the id 'a/b/c'"),
        ({"x": [1, None]}, {"person": ["x", "subjID"]}, "row 1: person is blank"),
    ],
)
def test_invalid_mapping_raises_data_error(columns, options, message):
    with pytest.raises(ppl.DataError, match=message):
        ppl.read_choices(GAMBLES.assign(**columns), ACCEPT | options)


@pytest.mark.parametrize(("p", "out_of"), [([30, 90], None), ([3, 9], 10), (["30%", "9/10"], None)])
def test_rest_probability_supports_any_scale(p, out_of):
    gamble = [("gain", "p"), ("loss", "rest")]
    choices = ppl.read_choices(GAMBLES.assign(p=p), ACCEPT, a=gamble, out_of=out_of)
    assert [row[2] for row in list_trials(choices)] == [{-6.5: 0.7, 9: 0.3}, {0: 0.1, 4: 0.9}]


def test_excluded_rows_are_counted_and_not_validated():
    frame = pd.concat([GAMBLES] * 3).assign(
        lab=["x"] * 5 + ["y"], block=["practice", *["main"] * 5], gamble=[7, 1, -99, None, 0, 1]
    )
    choices = ppl.read_choices(
        frame, ACCEPT, person=["lab", "subjID"], exclude={"block": "Practice"}, missing=-99
    )
    assert [row[:2] for row in list_trials(choices)] == [("x/1", "a"), ("x/1", "b"), ("y/1", "a")]
    assert choices.notes == (
        "Rows where block is Practice were left out: 1.",
        "Rows without an answer were dropped: 2 (x/1: 2).",
    )


def test_mapping_overrides_standard_column_names():
    frame = ppl.read_choices(GAMBLES.assign(choice="b", a_x3=5), ACCEPT).frame
    assert frame[["choice", "choice (as given)", "a_x3 (as given)"]].iloc[0].tolist() == [
        "a",
        "b",
        5,
    ]


def test_lotteries_join_with_swapped_sides(joined_layout):
    sides = LONG.assign(choice=["left", "left", "right", "left"], flipped=[0, 1, 0, 1])
    choices = ppl.read_choices(
        sides, joined_layout, codes={"a": "left", "b": "right"}, swapped={"flipped": 1}
    )
    assert list_trials(choices) == EXPECTED
    assert choices.frame["frame"].tolist() == ["gain", "loss"] * 2
    assert (
        list_trials(ppl.read_choices(LONG, joined_layout, where={"frame": "gain"})) == EXPECTED[::2]
    )


def test_lotteries_join_per_option_with_prefix():
    single = pd.DataFrame({"id": [1, 2], "x": [5, 9], "p": [1, 0.5]})
    frame = pd.DataFrame({"person": 1, "left": ["01", "02"], "right": [2.0, 1.0], "choice": "a"})
    choices = ppl.read_choices(
        frame,
        lotteries=[{"file": single, "key": "id", "on": s, "prefix": s} for s in ("left", "right")],
        a=[("leftx", "leftp"), (0, "rest")],
        b=[("rightx", "rightp"), (0, "rest")],
    )
    sure, risky = {5: 1}, {0: 0.5, 9: 0.5}
    assert list_trials(choices) == [("1", "a", sure, risky), ("1", "a", risky, sure)]


@pytest.mark.parametrize(
    ("columns", "options", "problems", "message"),
    [
        ({"problem": ["G1", "G3"] * 2}, {}, PROBLEMS, "row 1: problem 'G3' is not in"),
        ({"problem": ["G1", ""] * 2}, {}, PROBLEMS, "row 1: problem '' is not in"),
        ({}, {}, PROBLEMS + "G1,11,0.5,4,gain\n", "row 5: id 'G1' is in an earlier row"),
        ({}, {}, PROBLEMS.replace("20", "2O"), r"row 1 \(with row 2 of .*\): high is '2O'"),
        ({"sure": 1}, {}, PROBLEMS, "both have a column sure"),
        ({"side": [1, 2, 3, 1]}, {"swapped": {"side": 2}}, PROBLEMS, "list every value"),
        ({"side": ["L", "R"] * 2}, {"swapped": {"side": "right"}}, PROBLEMS, "list every value"),
        ({"side": [1, 2, None, 1]}, {"swapped": {"side": 2}}, PROBLEMS, "row 2.*side is unknown"),
    ],
)
def test_invalid_join_raises_data_error(joined_layout, write, columns, options, problems, message):
    write("problems.csv", problems)
    with pytest.raises(ppl.DataError, match=message):
        ppl.read_choices(LONG.assign(**columns), joined_layout | options)


def test_positional_join_requires_row_key(joined_layout):
    numbered, file = LONG.assign(problem=[2, 1] * 2), joined_layout["lotteries"]["file"]
    with pytest.raises(ppl.DataError, match="say which of its columns"):
        ppl.read_choices(numbered, joined_layout, lotteries=file)
    by_row = {"file": file, "key": "row"}
    assert list_trials(ppl.read_choices(numbered, joined_layout, lotteries=by_row)) == EXPECTED


def test_people_join_adds_covariates(joined_layout, write):
    people = write("participants.tsv", "participant_id\tage\tgroup\ncy\t50\tx\nbob\t31\ty\n")
    choices = ppl.read_choices(LONG, joined_layout, people=people)
    np.testing.assert_array_equal(choices.frame["age"], [np.nan, np.nan, 31, 31])
    assert choices.notes[0].endswith("participants.tsv: 2 (ann: 2).")
    assert (
        list_trials(ppl.read_choices(LONG, joined_layout, people=people, where={"group": "y"}))
        == EXPECTED[2:]
    )
    with pytest.raises(ppl.DataError, match="person 'ann' is not in"):
        ppl.read_choices(LONG, joined_layout, people=pd.DataFrame({"person": [1, 2], "age": 20}))


QUALTRICS = (
    "StartDate,ResponseId,G2,G1,age\n"
    'Start Date,Response ID,"Which, if any,\nwould you take?",And here?,Age\n'
    + ",".join(f'"{{""ImportId"":""{name}""}}"' for name in "vwxyz")
    + "\n2024-05-01,ann,2,1,30\n2024-05-01,bob,2,2,40\n"
)
OTREE = (
    "participant.code,task.1.player.item,task.1.player.pick,task.1.player.time,"
    "task.2.player.item,task.2.player.pick,task.2.player.time\n"
    "ann,G1,1,3.5,G2,2,4\nbob,G2,2,5,G1,2,6\nabsent,,,,,,\n"
)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (QUALTRICS, {"person": "ResponseId", "choice": "G*"}),
        (QUALTRICS, {"person": "ResponseId", "choice": ["G1", "G2"]}),
        (
            OTREE,
            {
                "person": "participant.code",
                "choice": "task.*.player.pick",
                "problem": "task.*.player.item",
            },
        ),
        (",G1,G2\nann,1,2\nbob,2,2\n", {"people_in": "rows"}),
        ("problem,ann,bob\nG2,2,2\nG1,1,2\n", {"people_in": "columns"}),
    ],
)
def test_unstack_matrix_gives_one_row_per_answer(joined_layout, write, text, options):
    choices = ppl.read_choices(
        write("wide.csv", text), joined_layout | options, codes={"a": 1, "b": 2}
    )
    assert sorted(list_trials(choices), key=lambda row: (row[0], max(row[2]))) == EXPECTED


def test_unstack_matrix_keeps_sibling_fields(joined_layout, write):
    patterns = {"choice": "task.*.player.pick", "problem": "task.*.player.item"}
    choices = ppl.read_choices(
        write("wide.csv", OTREE),
        joined_layout | patterns,
        person="participant.code",
        codes={1: "a", 2: "b"},
    )
    assert choices.frame["task.*.player.time"].tolist() == [3.5, 4, 5, 6]
    assert choices.notes == ("Rows without an answer were dropped: 2 (absent: 2).",)


@pytest.fixture
def headerless_layout(write):
    lotteries = write("problems.txt", "10 .5 4\n20 .25 6\n")
    names = {"file": lotteries, "names": ["high", "p", "sure"]}
    return OPTIONS | {"header": False, "codes": {"a": 0, "b": 1}, "lotteries": names}


@pytest.mark.parametrize(
    ("text", "people_in"), [("0\t1\n1\t1\n0\t0\n", "rows"), ("0;1;0\n1;1;0\n", "columns")]
)
def test_headerless_matrix_is_numbered(headerless_layout, write, text, people_in):
    path = write("answers.txt", text)
    assert list_trials(ppl.read_choices(path, headerless_layout, people_in=people_in)) == [
        (person, choice, *problem)
        for person, answers in {"1": "ab", "2": "bb", "3": "aa"}.items()
        for choice, problem in zip(answers, (G1, G2), strict=True)
    ]
    with pytest.raises(ppl.DataError, match=r"has 3 problems, but .* has 2"):
        ppl.read_choices(
            path, headerless_layout, people_in="columns" if people_in == "rows" else "rows"
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"choice": "*"}, "which way round"),
        ({"people_in": "rows", "header": True}, "give header=False"),
        ({"people_in": "rows"}, "row 2, column 2: the answer is '7'"),
    ],
)
def test_invalid_matrix_raises_data_error(headerless_layout, write, options, message):
    with pytest.raises(ppl.DataError, match=message):
        ppl.read_choices(write("answers.csv", "1,1\n0,7\n"), headerless_layout | options)


def test_holt_laury_matches_published_expected_values():
    answers = pd.DataFrame([["a"] * 10]).rename(columns=lambda i: f"row_{i + 1}")
    (mean_a, *_), (mean_b, *_) = ppl.read_choices(
        answers, choice="row_*", lotteries="holt-laury"
    ).lotteries.moments
    printed = [1.17, 0.83, 0.50, 0.16, -0.18, -0.51, -0.85, -1.18, -1.52, -1.85]
    np.testing.assert_allclose(mean_a - mean_b, printed, atol=0.00501)


@pytest.mark.parametrize(
    ("price_list", "points", "never", "first"),
    [
        ("first b", [5, 1, 11], None, "a"),
        ("first b", [5, 1, 0], 0, "a"),
        ("last a", [4, 0, 10], None, "a"),
        ("first a", [5, 1, "none"], "none", "b"),
        ("last b", [4, 0, 10], None, "b"),
    ],
)
def test_switch_point_expands_to_all_rows(price_list, points, never, first):
    frame = pd.DataFrame({"person": list("wxyz"), "choice": [*points, None]})
    choices = ppl.read_choices(frame, lotteries="holt-laury", price_list=price_list, never=never)
    second = "b" if first == "a" else "a"
    assert "".join(choices.frame["choice"]) == first * 4 + second * 16 + first * 10
    assert choices.frame["a_p1"].tolist() == [row / 10 for row in range(1, 11)] * 3


@pytest.mark.parametrize("point", [0, 12, 4.5, "late"])
def test_out_of_range_switch_point_is_refused(point):
    frame = pd.DataFrame({"person": [1], "choice": [point]})
    with pytest.raises(ppl.DataError, match="not a row from 1 to 11"):
        ppl.read_choices(frame, lotteries="holt-laury", price_list="first b")


def test_price_lists_expand_independently():
    lists = pd.DataFrame({"list": [2, 1, 2, 1, 2], "sure": [1, 10, 2, 20, 3], "high": 30, "p": 0.5})
    choices = ppl.read_choices(
        pd.DataFrame({"person": ["x"], "switch1": [2], "switch2": [3]}),
        OPTIONS,
        choice="switch*",
        price_list="first b",
        lotteries={"file": lists, "key": "list"},
    )
    assert [(row[1], *row[3]) for row in list_trials(choices)] == list(
        zip("abaab", [10, 20, 1, 2, 3], strict=True)
    )


def test_mapping_paths_are_relative_to_the_file(write):
    write("study/problems.csv", PROBLEMS)
    text = 'a = [["high", "p"], [0, "rest"]]\r\nb = "sure" # sûr\r\n[lotteries]\r\n'
    mapping = write("study/mapping.toml", text + 'file = "problems.csv"\r\nkey = "id"', "utf-8-sig")
    assert list_trials(ppl.read_choices(LONG, mapping)) == EXPECTED
    with pytest.raises(ppl.DataError, match=r"not valid TOML.*line 1"):
        ppl.read_choices(LONG, write("bad.toml", "person = subject"))
