"""What oTree, Qualtrics and labs' own programs write."""

import pandas as pd
import pytest

import ppl_models as ppl
from tests.support.expected_choices import list_trials

LIST = {"lotteries": "holt-laury", "person": "code"}


def test_round_problem_field_requires_explicit_problem():
    rounds = {"t.1.player.problem": 7, "t.1.player.pick": "a"}
    wide = pd.DataFrame([{"code": "x", "t.2.player.problem": 2, "t.2.player.pick": "b"} | rounds])
    layout = LIST | {"choice": "t.*.player.pick"}
    with pytest.raises(ppl.DataError, match=r'problem="t\.\*\.player\.problem"'):
        ppl.read_choices(wide, layout)
    frame = ppl.read_choices(wide, layout, problem="t.*.player.problem", trial="*").frame
    assert frame[["trial", "a_p1"]].to_numpy().tolist() == [["2", 0.2], ["1", 0.7]]
    assert ppl.read_choices(wide, layout, problem="*").frame["a_p1"].tolist() == [0.2, 0.1]


def test_column_list_joins_holt_laury_by_position():
    columns = [f"Q{number}" for number in range(12, 22)]
    wide = pd.DataFrame([list("aaaabbbbbb")], columns=columns).assign(code="x")
    frame = ppl.read_choices(wide, LIST, choice=columns).frame
    assert frame["a_p1"][frame["choice"] == "a"].tolist() == [0.1, 0.2, 0.3, 0.4]
    with pytest.raises(ppl.DataError, match='give key="row"'):
        ppl.read_choices(wide, LIST, choice=columns, lotteries=ppl.holt_laury().assign(b_x2=0))


@pytest.mark.parametrize(
    "lotteries",
    [ppl.holt_laury()[::-1].reset_index(drop=True), ppl.holt_laury().assign(problem=range(10))],
    ids=["reordered", "renumbered"],
)
def test_edited_holt_laury_table_is_not_joined_by_position(lotteries):
    columns = [f"Q{number}" for number in range(12, 22)]
    wide = pd.DataFrame([list("aaaabbbbbb")], columns=columns).assign(code="x")
    with pytest.raises(ppl.DataError, match='give key="row"'):
        ppl.read_choices(wide, LIST, choice=columns, lotteries=lotteries)


def test_pattern_skips_qualtrics_metadata_columns():
    wide = pd.DataFrame([{"code": "x", "Q1": "a", "Q1_DO": "2|1", "Q2": "b", "Q2_Page Submit": 3}])
    assert len(ppl.read_choices(wide, LIST, choice="Q*")) == 2


def test_mixed_probability_scales_require_out_of():
    frame = pd.DataFrame({"person": 1, "choice": "a", "p": [50, 80], "q": 1})
    layout = {"a": [(10, "p"), (0, "rest")], "b": [(400, "q"), (0, "rest")]}
    with pytest.raises(ppl.DataError, match="other option is in percent"):
        ppl.read_choices(frame, layout)
    assert list_trials(ppl.read_choices(frame, layout, out_of=100))[0][3] == {0: 0.99, 400: 0.01}
    assert list_trials(ppl.read_choices(frame.assign(q="1%"), layout))[0][3] == {0: 0.99, 400: 0.01}


def test_lexically_sorted_columns_are_refused():
    wide = pd.DataFrame([{f"hl{row}": "a" for row in range(1, 11)}])
    with pytest.raises(ppl.DataError, match="not in the order of their numbers"):
        ppl.read_choices(wide.assign(code="x"), LIST, choice=sorted(wide))


def test_unnumbered_person_column_is_refused():
    wide = pd.DataFrame({"x": [10, -10], "negative": [0, 1], "s1": [1, 1], "s2": [0, 1]})
    layout = {"people_in": "columns", "a": "x", "b": 0, "codes": {"a": 1, "b": 0}}
    with pytest.raises(ppl.DataError, match="'negative' would count as a person"):
        ppl.read_choices(wide, layout)
    assert list(ppl.read_choices(wide, layout, choice="s*").people) == ["s1", "s2"]
