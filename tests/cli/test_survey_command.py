import pandas as pd
import pytest

import ppl_models as ppl
from ppl_models.cli.main import main
from ppl_models.report import survey_text


@pytest.fixture
def run_command(tmp_path):
    def run_survey(frame, *options):
        frame.to_csv(tmp_path / "answers.csv", index=False)
        paths = [str(tmp_path / "answers.csv"), "--out", str(tmp_path / "out")]
        return main(["survey", *paths, "--seed", "1", "--no-progress", *options])

    return run_survey


def test_command_output_matches_python_api(
    run_command, survey_answers, survey_fit, tmp_path, capsys
):
    frame = survey_answers.frame.rename(columns={"price": "wtp"})
    frame = frame.assign(income=1000, risk_class=frame.index % 3, email="ada@example.org")
    assert run_command(frame, "--price", "wtp", "--by", "risk_class") == 0
    printed = " ".join(capsys.readouterr().out.split())
    assert "simulated answers" in printed
    assert str(survey_fit.link) in printed
    written = pd.read_csv(tmp_path / "out" / "summary.csv").iloc[:, :6]
    pd.testing.assert_frame_equal(written, survey_fit.summary().iloc[:, :6])
    assert len(pd.read_csv(tmp_path / "out" / "groups.csv")) == 3
    assert len(pd.read_csv(tmp_path / "out" / "table_1.csv")) == 3
    people = pd.read_csv(tmp_path / "out" / "people.csv")
    assert {"pi", "z", "ca", "income"} < set(people)
    link = pd.read_csv(tmp_path / "out" / "link.csv")
    pd.testing.assert_frame_equal(link, survey_fit.summarize_link())
    assert {"link_exact", "link_binomial"} < set(pd.read_csv(tmp_path / "out" / "sensitivity.csv"))
    saved = ppl.load(tmp_path / "out" / "fit.nc")
    assert saved.seed == 1
    assert "email" not in {*people, *saved.answers.frame}
    assert len(survey_text.build_fit_tables(saved)["Sensitivity to e"]) == 3
    report = (tmp_path / "out" / "report.html").read_text("utf-8")
    assert all(part in report for part in (str(survey_fit.link), "Sensitivity to e"))
    assert 'role="alert"' not in report
    assert run_command(frame, "--price", "wtp") == 2
    assert "--overwrite" in capsys.readouterr().err


def test_unconverged_run_writes_files_and_exits_with_3(run_command, survey_answers, tmp_path):
    frame = survey_answers.frame.head(100).assign(income="refused", risk_class=1)
    options = ["--e", "estimate", "--draws", "10", "--no-report", "--keep-column", "site"]
    assert run_command(frame.assign(site=1), *options, "--encoding=cp1252", "--decimal=.") == 3
    assert "site" in pd.read_csv(tmp_path / "out" / "people.csv")
    text = (tmp_path / "out" / "summary.txt").read_text()
    assert all(part in text for part in ("NOT CONVERGED", "e estimated", "Table 1 was left out"))


@pytest.mark.parametrize(
    ("options", "message"),
    [((), "row 3: heads is 12"), (("--e", "0"), "e must"), (("--tosses=12", "--by=sex"), "sex")],
)
def test_bad_input_exits_with_2_and_writes_nothing(run_command, options, message, tmp_path, capsys):
    assert run_command(pd.DataFrame({"heads": [4, 12], "price": 5}), *options) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
