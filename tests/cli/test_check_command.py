import json
import subprocess
import sys
import tomllib

import pytest

from ppl_models.cli.main import main

GAMBLES = "gain\tloss\tcert\tgamble\tsubjID\n9\t6\t0\t1\t1\n4\t0\t2\t0\t1\n"


@pytest.fixture(autouse=True)
def _change_to_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_draft_is_usable_once_completed(tmp_path, capsys):
    (tmp_path / "data.txt").write_text(GAMBLES)
    assert main(["check", "data.txt"]) == 2
    draft, error = capsys.readouterr()
    assert "missing columns: person, choice" in error

    command = ["check", "data.txt", "--mapping", "mapping.toml"]
    (tmp_path / "mapping.toml").write_text(draft)
    assert main(command) == 2
    assert 'still has a "?" in codes' in capsys.readouterr().err
    (tmp_path / "mapping.toml").write_text(draft.replace('a = "?", b = "?"', "a = 1, b = 0"))
    assert main(command) == 0
    report = capsys.readouterr().out
    assert "2 choices by 1 person" in report
    assert "gains 1, losses 0, mixed 1" in report


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "Subject,Response,A_out1,A_prob1,A_out2,B_out1,B_prob1\n1,L,5,0.5,0,2,1\n",
            {"person": "Subject", "a": [["A_out1", "A_prob1"], ["A_out2", "rest"]]},
        ),
        ("ResponseId,Q1,Q2,Q3,Q4\nx,1,2,1,1\n", {"person": "ResponseId", "choice": "Q*"}),
        ("1,0,1\n0,0,1\n", {"header": False}),
        ('id,"say ""a"" \\ choice"\n1,"x\ny = 1"\n', {"choice": 'say "a" \\ choice'}),
    ],
)
def test_draft_is_valid_toml(tmp_path, capsys, text, expected):
    (tmp_path / "data.csv").write_text(text)
    assert main(["check", "data.csv"]) == 2
    draft = tomllib.loads(capsys.readouterr().out)
    assert {name: draft[name] for name in expected} == expected
    assert draft["codes"] == {"a": "?", "b": "?"}


def test_standard_layout_error_prints_no_draft(tmp_path, capsys):
    (tmp_path / "data.csv").write_text("person,choice,a_x1,a_p1,b_x1,b_p1\n1,a,5,0.5,2,1\n")
    assert main(["check", "data.csv"]) == 2
    assert capsys.readouterr().out == ""


def test_check_imports_no_model(tmp_path):
    (tmp_path / "data.csv").write_text("person,choice,a_x1,a_p1,b_x1,b_p1\n1,a,5,1,2,1\n")
    script = (
        "import sys; from ppl_models.cli.main import main; code = main(['check', '*.csv']);"
        "print(code, {'pymc', 'pytensor', 'numba'} & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output.endswith("0 set()\n")


ZTREE = (
    "260105_1000\t1\tglobals\tPeriod\n260105_1000\t1\tglobals\t1\n"
    "260105_1000\t1\tsubjects\tPeriod\tSubject\tDecision\tTimeOKDecision\n"
    "260105_1000\t1\tsubjects\t1\t1\t0\t12\n260105_1000\t1\tsubjects\t1\t2\t1\t9\n"
)
JSPSYCH = json.dumps(
    [
        {"trial_type": plugin, "trial_index": index, "run_id": 4, "response": index % 2}
        for index, plugin in enumerate(["instructions", *["html-button-response"] * 3])
    ]
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (ZTREE, {"person": "Subject", "choice": "Decision", "trial": "Period"}),
        (JSPSYCH, {"person": "run_id", "choice": "response", "where": {"trial_type": "?"}}),
        (
            "participant,intro.keys,pick.keys,pick.rt\np,space,f,1\np,,j,2\np,,f,3\n",
            {"person": "participant", "choice": "pick.keys"},
        ),
        (
            "IdParticipant,Preference,DateOfChoice\n1,1,2026.01.05\n1,2,2026.01.06\n",
            {"person": "IdParticipant", "choice": "Preference"},
        ),
        ("subject,first_answer,second_answer\n1,1,2\n1,2,1\n", {"choice": "?"}),
        ("id,decision\n1,1\n2,2\n3,1\n", {"person": "?"}),
        ("subject,gain,loss,prob,accept\n1,9,3,0.2,1\n", {"a": [["gain", "?"], ["loss", "rest"]]}),
    ],
    ids=["z-tree", "jspsych", "psychopy", "timestamp", "two-answers", "row-id", "not-50-50"],
)
def test_draft_names_the_right_column_or_none(tmp_path, capsys, text, expected):
    (tmp_path / "data.txt").write_text(text)
    assert main(["check", "data.txt"]) == 2
    draft = tomllib.loads(capsys.readouterr().out)
    assert {name: draft[name] for name in expected} == expected
