"""Simulated files in the shape that z-Tree, PsychoPy, jsPsych, oTree and Qualtrics write."""

import json
import zipfile

import pandas as pd
import pytest

import ppl_models as ppl
from ppl_models.readers import limits
from ppl_models.readers.choices import list_input_files

GAMBLE = {"codes": {"a": 1, "b": 0}, "a": [("High", 0.5), (0, 0.5)], "b": "Sure"}
ZTREE = GAMBLE | {"person": "Subject", "choice": "Pick"}
PSYCHOPY = GAMBLE | {"person": "participant", "choice": "key.keys"}
RUN = "High,Sure,key.keys,participant,\n12,5,1,{0},\n14,6,0,{0},\n"


def get_rows(choices):
    return choices.frame[["person", "choice", "a_x1", "b_x1"]].to_numpy().tolist()


def format_ztree(session="270107_0900"):
    """The choices start after row 50, change their column order, and precede a wider table."""
    lines = ["1 globals Period Rate", "1 globals 1 2", "1 subjects Period Subject Quiz"]
    lines += [f"1 subjects 1 {subject} 3" for subject in range(1, 61)]
    lines += ["2 subjects Period Subject High Sure Pick", "2 subjects 1 1 12 5 1"]
    lines += ["2 contracts Period A B C D E F", "2 contracts 1 x x x x x x"]
    lines += ["3 subjects Period Pick Sure Subject High", "3 subjects 1 0 6 1 14"]
    return "".join(f"{session} {line}\n" for line in lines).replace(" ", "\t")


@pytest.mark.parametrize("where", [None, {"subjects": "subjects"}])
def test_ztree_treatments_follow_their_own_headers(write, where):
    choices = ppl.read_choices(write("session.xls", format_ztree()), ZTREE, where=where)
    assert get_rows(choices) == [["1", "a", 12, 5], ["1", "b", 14, 6]]
    assert choices.frame["ztree_treatment"].tolist() == [2, 3]


def test_ztree_row_with_a_blank_period_is_read(write):
    text = format_ztree().replace("subjects\t1\t0\t6", "subjects\t\t0\t6")
    assert len(ppl.read_choices(write("session.xls", text), ZTREE)) == 2


def test_ztree_sessions_in_one_file_do_not_share_subjects(write):
    path = write("all.xls", format_ztree("270107_0900") + format_ztree("270108_0900"))
    with pytest.raises(ppl.DataError, match="ids start again"):
        ppl.read_choices(path, ZTREE)
    assert len(ppl.read_choices(path, ZTREE, person=["ztree_session", "Subject"]).people) == 2


def test_concatenated_files_are_aligned_by_their_headers(write):
    path = write("all.csv", RUN.format("p1") + "Sure,High,participant,key.keys\n7,16,p2,1\n")
    assert get_rows(ppl.read_choices(path, PSYCHOPY))[2] == ["p2", "a", 16, 7]


def test_aborted_runs_are_left_out_and_named(write, tmp_path):
    write("p1.csv", "intro.keys,participant,\nspace,p1,\n")
    write("p2.csv", RUN.format("p2"))
    write("p3.csv", "")
    write("p4.csv", "High,Sure,participant,\n12,5,p4,\n")
    choices = ppl.read_choices(tmp_path / "*.csv", PSYCHOPY)
    assert list(choices.people) == ["p2"]
    assert [f"p{k}.csv" in choices.notes[0] for k in range(1, 5)] == [True, False, True, True]


def test_zip_archive_is_read_like_a_directory(tmp_path, monkeypatch):
    with zipfile.ZipFile(path := tmp_path / "study.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name in ("data/p1.csv", "data/p2.csv", "__MACOSX/data/._p1.csv", "README.txt"):
            archive.writestr(name, RUN.format("x") + "\n" * 1000)
    layout = PSYCHOPY | {"person": None, "person_from_file": True}
    assert list(ppl.read_choices(path, layout).people) == ["p1", "p2"]
    assert list(ppl.read_choices(path / "data" / "*2.csv", layout).people) == ["p2"]
    assert list_input_files(path) == [path]
    monkeypatch.setitem(limits.LIMITS, "bytes", 2000)
    with pytest.raises(ppl.DataError, match="bytes, and the limit is"):
        ppl.read_choices(path, layout)


@pytest.mark.parametrize("wrap", [lambda trials: trials, lambda trials: {"trials": trials}])
def test_jspsych_json_gives_choices_and_questionnaire_answers(write, wrap):
    lines = []
    for person, age in (("p1", 31), ("p2", 45)):
        survey = {"trial_type": "survey-text", "response": {"age": str(age)}}
        choice = {"trial_type": "button", "response": 0, "High": 1.125, "Sure": 400, "keys": [1]}
        lines.append(json.dumps(wrap([trial | {"id": person} for trial in (survey, choice)])))
    path = write("results.txt", "\n".join(lines))
    layout = GAMBLE | {"person": "id", "choice": "response", "where": {"trial_type": "button"}}
    choices = ppl.read_choices(path, layout)
    assert get_rows(choices) == [["p1", "b", 1.125, 400], ["p2", "b", 1.125, 400]]
    assert choices.frame["response.age"].tolist() == [31, 45]


def test_quoted_html_may_hold_line_breaks_and_commas(write):
    stimulus = '<p>\n<b style="color:rgba(1,2,3,4)">1,2,3</b>\n</p>'
    rows = {"stimulus": stimulus, "participant": "p", "key.keys": [1, 0], "High": 9, "Sure": 4}
    choices = ppl.read_choices(write("a.csv", pd.DataFrame(rows).to_csv(index=False)), PSYCHOPY)
    assert choices.frame["stimulus"].tolist() == [stimulus] * 2


def test_unescaped_quote_is_refused_only_if_ambiguous(write):
    text = "High,Sure,prompt,key.keys,participant,\n12,5,{},1,p1,\n"
    assert len(ppl.read_choices(write("a.csv", text.format('"fun" task')), PSYCHOPY)) == 1
    with pytest.raises(ppl.DataError, match=r"line 2: .* unescaped quote"):
        ppl.read_choices(write("a.csv", text.format('"Say "y",or "n""')), PSYCHOPY)


@pytest.mark.parametrize(
    ("groups", "names", "columns"),
    [
        (",Option A,,Option B,", "Pay,Chance", [("Pay", "Chance")] * 2),
        (",Left,,Right,", "Pay,Chance", [(f"{s} Pay", f"{s} Chance") for s in ("Left", "Right")]),
        ("", "Pay,Chance", [(f"Pay ({k})", f"Chance ({k})") for k in (1, 2)]),
    ],
)
def test_repeated_names_are_selected_by_group_or_position(write, groups, names, columns):
    path = write("a.csv", f"{groups}\nchoice,{names},{names}\na,12,0.5,5,1\n")
    a, b = ([pair, (0, "rest")] for pair in columns)
    assert get_rows(ppl.read_choices(path, person="row", a=a, b=b)) == [["1", "a", 12, 5]]


@pytest.mark.parametrize(("name", "value"), [("row_to_pay", 1), ("row_drawn", "row_2")])
def test_pattern_skips_otree_payment_field(name, value):
    wide = pd.DataFrame([{"person": "x", "row_1": 1, "row_2": 0, name: value}])
    choices = ppl.read_choices(wide, choice="row_*", codes=GAMBLE["codes"], lotteries="holt-laury")
    assert "".join(choices.frame["choice"]) == "ab"
    assert name in choices.notes[0]


@pytest.mark.parametrize("statuses", [("Survey Preview", "IP Address"), (1, 0)])
def test_qualtrics_previews_are_left_out(statuses):
    wide = pd.DataFrame({"StartDate": "x", "Status": statuses, "ResponseId": ["R_0", "R_1"]})
    layout = {"person": "ResponseId", "choice": "Q*", "lotteries": "holt-laury"}
    choices = ppl.read_choices(wide.assign(Q1="a"), layout)
    assert list(choices.people) == ["R_1"]
    assert choices.notes == ("Qualtrics previews and test responses were left out: 1.",)
    assert len(ppl.read_survey(wide.assign(heads=4, price=20)).frame) == 1


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("participant,trial,age\np1,1,31\np1,2,\np2,1,45\np2,2,45\n", {}),
        (
            "participant,item,answer\np1,age,31\np1,sex,f\np2,age,45\n",
            {"variable": "item", "value": "answer"},
        ),
    ],
)
def test_people_table_may_be_in_long_form(write, text, options):
    files = [write(f"{person}.csv", RUN.format(person)) for person in ("p1", "p2")]
    choices = ppl.read_choices(files, PSYCHOPY, people={"file": write("ages.txt", text)} | options)
    assert choices.frame["age"].tolist() == [31, 31, 45, 45]
