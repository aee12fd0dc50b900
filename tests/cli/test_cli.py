import errno
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import ppl_models as ppl
from ppl_models.cli.commands import compare as compare_command
from ppl_models.cli.main import main
from ppl_models.cli.model_options import take_model_arguments
from ppl_models.cli.parser import build_parser
from ppl_models.inference.storage import read_fit
from ppl_models.report.page import choice, diagnostics


@pytest.fixture
def fit_command(study, tmp_path):
    study.to_csv(tmp_path / "choices.csv", index=False)
    return [
        "fit",
        str(tmp_path / "choices.csv"),
        "--out",
        str(tmp_path / "out"),
        "--seed",
        "1",
        "--no-report",
    ]


def test_fit_output_matches_python_api(fit_command, fit, tmp_path, capsys):
    assert main(fit_command) == 0
    printed = capsys.readouterr()
    assert "Converged" in printed.out
    assert "Sampling" in printed.err
    tables = {"population": fit.population(), "classes": fit.classes(), "people": fit.people()}
    for name, table in (tables | {"correlations": fit.summarize_correlations()}).items():
        written = pd.read_csv(tmp_path / "out" / f"{name}.csv").select_dtypes("number")
        expected = table.select_dtypes("number")
        pd.testing.assert_frame_equal(written[expected.columns], expected)
    assert ppl.load(tmp_path / "out" / "fit.nc").seed == 1


def test_unconverged_fit_is_labelled_and_exits_with_3(fit_command, tmp_path, capsys):
    assert main([*fit_command, "--draws", "10"]) == 3
    assert "NOT CONVERGED" in capsys.readouterr().out
    assert "NOT CONVERGED" in (tmp_path / "out" / "summary.txt").read_text()
    tables = list((tmp_path / "out").glob("*.csv"))
    assert [pd.read_csv(path)["converged"].any() for path in tables] == [False] * 4


def test_fit_replaces_results_only_with_overwrite(fit_command, tmp_path, capsys):
    earlier = tmp_path / "out" / "people.csv"
    earlier.parent.mkdir()
    earlier.write_text("earlier")
    assert main([*fit_command, "--draws", "10"]) == 2
    assert "--overwrite" in capsys.readouterr().err
    assert earlier.read_text() == "earlier"
    assert main([*fit_command, "--draws", "10", "--overwrite"]) == 3
    assert earlier.read_text().startswith("person,")


def test_fit_keeps_results_of_concurrent_run(fit_command, fit, tmp_path, monkeypatch, capsys):
    def fit_while_another_run_finishes(*_, **__):
        (tmp_path / "out").mkdir()
        (tmp_path / "out" / "fit.nc").write_text("the other run")
        return fit

    monkeypatch.setattr(ppl.ChoiceModel, "fit", fit_while_another_run_finishes)
    assert main(fit_command) == 0
    assert (tmp_path / "out" / "fit.nc").read_text() == "the other run"
    (ours,) = (tmp_path / "out").glob("*/fit.nc")
    assert f"Results are in {ours.parent}" in capsys.readouterr().out


def test_full_disk_keeps_previous_results(fit_command, fit, tmp_path, monkeypatch, capsys):
    def fsync_unless_people(file):
        if os.read(file, 7) == b"person,":
            raise OSError(errno.ENOSPC, "No space left on device")

    out, earlier = tmp_path / "out", {"fit.nc": "1", "classes.csv": "2", "people.csv": "3"}
    out.mkdir()
    for name, text in earlier.items():
        (out / name).write_text(text)
    monkeypatch.setattr(ppl.ChoiceModel, "fit", lambda *_, **__: fit)
    monkeypatch.setattr(os, "fsync", fsync_unless_people)
    assert main([*fit_command, "--overwrite"]) == 1
    assert f"Cannot write {out / 'people.csv'}: No space left" in capsys.readouterr().err
    assert {path.name: path.read_text() for path in out.iterdir()} == earlier


def test_help_imports_no_model():
    fit_command = [sys.executable, "-X", "importtime", "-m", "ppl_models", "fit", "--help"]
    run = subprocess.run(fit_command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "ppl_models.cli" in imported
    assert not imported & {"pymc", "pytensor", "numba", "pandas"}


def test_fit_never_replaces_input_file(study, tmp_path, capsys):
    study.to_csv(tmp_path / "people.csv", index=False)
    assert main(["fit", str(tmp_path / "people.csv"), "--out", str(tmp_path), "--overwrite"]) == 2
    assert "replace the input file" in capsys.readouterr().err


def test_csv_output_escapes_formulas_in_ids(fit_command, study, tmp_path):
    ids = {"sim1": "=1+1", "sim2": "@cmd", "sim3": "-7", "sim4": "007"}
    study.replace({"person": ids}).to_csv(fit_command[1], index=False)
    main([*fit_command, "--draws", "10"])
    written = set(pd.read_csv(tmp_path / "out" / "people.csv", dtype=str)["person"])
    assert {"'=1+1", "'@cmd", "-7", "007"} <= written


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (["--theories", "cpt,xyz"], "xyz"),
        (["--chains", "0"], "chains"),
        (["--keep-column", "agee"], "agee"),
        (["--reliability", "session"], "No formula of this model reads the column 'session'"),
    ],
)
def test_invalid_option_exits_with_2(fit_command, capsys, extra, message):
    assert main([*fit_command, *extra]) == 2
    assert message in capsys.readouterr().err
    assert not Path(fit_command[3]).exists()


def test_rejected_compare_creates_no_directory(fit_command):
    assert main(["compare", *fit_command[1:4], "--chains", "0"]) == 2
    assert not Path(fit_command[3]).exists()


def test_invalid_file_exits_with_2_without_traceback(fit_command, study, tmp_path):
    study.assign(a_p1=2).to_csv(fit_command[1], index=False)
    run = subprocess.run([sys.executable, "-m", "ppl_models", *fit_command], capture_output=True)
    assert run.returncode == 2
    assert b"row 2: a_p1 is 2" in run.stderr
    assert b"Traceback" not in run.stderr
    assert not (tmp_path / "out").exists()


def test_demo_labels_simulated_data_and_prints_true_values(tmp_path, capsys):
    assert main(["demo", "--out", str(tmp_path), "--no-progress"]) == 0
    printed = capsys.readouterr().out
    assert "SIMULATED" in printed
    assert "truth" in printed
    assert len(ppl.read_choices(tmp_path / "simulated_choices.csv").people) == 60
    report = (tmp_path / "report.html").read_text("utf-8")
    assert "SIMULATED data" in report
    assert 'role="alert"' not in report


def test_overwrite_removes_only_previous_run_files(fit_command, tmp_path):
    out = tmp_path / "out"
    assert main(["compare", *fit_command[1:], "--theories", "mvs", "--max-sweeps", "100"]) == 3
    assert pd.read_csv(out / "comparison.csv")["selected"].tolist() == [True]
    (out / "notes.csv").write_text("mine")
    assert list(out.glob("fits/*.nc"))
    assert main([*fit_command, "--draws", "10", "--overwrite"]) == 3
    assert not (out / "comparison.csv").exists()
    assert not (out / "fits").exists()
    assert (out / "notes.csv").read_text() == "mine"


def test_compare_overwrite_removes_only_unused_checkpoints(fit_command, study, tmp_path):
    study[:300].assign(email="a@example.org").to_csv(fit_command[1], index=False)
    arguments = ["compare", *fit_command[1:], "--theories", "mvs", "--max-sweeps", "100"]
    checkpoints = tmp_path / "out" / "fits"
    main(arguments)
    (checkpoints / "notes.txt").write_text("mine")
    expected = {path: path.stat().st_mtime_ns for path in checkpoints.iterdir()}
    for name in ("seed.txt", f"{'0' * 32}.nc", f"{'f' * 32}.npz"):
        (checkpoints / name).write_text("1")
    main([*arguments, "--overwrite", "--keep-column", "email"])
    assert {path: path.stat().st_mtime_ns for path in checkpoints.iterdir()} == expected
    assert "email" not in read_fit(*checkpoints.glob("*.nc")).data
    assert "email" in read_fit(tmp_path / "out" / "fit.nc").data


def test_locked_file_keeps_previous_and_new_results(
    fit_command, fit, tmp_path, monkeypatch, capsys
):
    def replace_unless_locked(source, target, replace_file=os.replace):
        if out / "people.csv" in (Path(source), Path(target)):
            raise PermissionError(errno.EACCES, "In use")
        replace_file(source, target)

    out, names = tmp_path / "out", ["fit.nc", "classes.csv", "people.csv", "summary.txt"]
    out.mkdir()
    for name in names:
        (out / name).write_text("previous")
    monkeypatch.setattr(ppl.ChoiceModel, "fit", lambda *_, **__: fit)
    monkeypatch.setattr(os, "replace", replace_unless_locked)
    assert main([*fit_command, "--overwrite"]) == 1
    (subdirectory,) = out.glob("run-*")
    assert f"the new ones are in {subdirectory}" in capsys.readouterr().err
    remaining = {path.name: path.read_text() for path in out.iterdir() if path.is_file()}
    assert remaining == dict.fromkeys(names, "previous")
    assert ppl.load(subdirectory / "fit.nc").spec == fit.spec


def test_read_only_result_is_rejected_before_sampling(fit_command, tmp_path, monkeypatch, capsys):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "people.csv").touch(0o444)
    monkeypatch.delattr(ppl.ChoiceModel, "fit")
    assert main([*fit_command, "--overwrite"]) == 1
    assert "people.csv: The file is read-only" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "expected"),
    [([], set()), (["--keep-column", "age"], {"age"}), (["--keep-all-columns"], {"age", "email"})],
)
def test_fit_stores_requested_columns(fit_command, fit, study, monkeypatch, options, expected):
    study.assign(age=30, email="a@example.org").to_csv(fit_command[1], index=False)
    monkeypatch.setattr(ppl.ChoiceModel, "fit", lambda _, data, **__: replace(fit, choices=data))
    assert main([*fit_command, *options]) == 0
    assert set(read_fit(Path(fit_command[3], "fit.nc")).data) & {"age", "email"} == expected


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ([], {}),
        (["--correlated"], {"correlated": True}),
        (["--no-correlated"], {"correlated": False}),
        (["--free", "alpha", "--free", "gamma"], {"free": ["alpha", "gamma"]}),
    ],
)
def test_correlated_and_free_are_passed_only_if_given(fit_command, options, expected):
    arguments = take_model_arguments(vars(build_parser().parse_args([*fit_command, *options])))
    assert {name: arguments[name] for name in arguments.keys() & {"correlated", "free"}} == expected


def test_fit_output_hides_values_that_saved_fit_hides(
    fit_command, fit, study, tmp_path, monkeypatch
):
    study.assign(email="ada@example.org").to_csv(fit_command[1], index=False)
    (tmp_path / "mapping.toml").write_text('[exclude]\nemail = ["bob@example.org"]')
    monkeypatch.setattr(ppl.ChoiceModel, "fit", lambda _, data, **__: replace(fit, choices=data))
    for module in (choice, diagnostics):
        monkeypatch.setattr(module, "render_figures", lambda *_, **__: [])
    arguments = [*fit_command[:-1], "--mapping", str(tmp_path / "mapping.toml"), "--overwrite"]
    for options, expected in (([], False), (["--keep-all-columns"], True)):
        assert main([*arguments, *options]) == 0
        for name in ("summary.txt", "report.html"):
            assert ("@example.org" in (tmp_path / "out" / name).read_text("utf-8")) == expected


def test_fit_writes_reliability_and_passes_options(
    fit_command, fake_slope_fit, monkeypatch, capsys
):
    def return_fake_fit(*_, **options):
        assert options["keep_constant_responders"]
        return fake_slope_fit

    fake_slope_fit.choices.frame.to_csv(fit_command[1], index=False)
    monkeypatch.setattr(ppl.ChoiceModel, "fit", return_fake_fit)
    options = ["--formula", "lambda ~ condition", "--reliability", "condition"]
    main([*fit_command, *options, "--keep-constant-responders"])
    written = pd.read_csv(Path(fit_command[3], "reliability.csv"))
    assert written["mean"][0] == pytest.approx(0.6, abs=0.001)  # (0.16 - 0.04) / (0.16 + 0.04)
    assert "Reliability between levels of condition" in capsys.readouterr().out


def test_model_options_reach_fit(fit_command, study, tmp_path):
    study.assign(late=study.index % 2).to_csv(fit_command[1], index=False)
    model = ["--utility", "linear", "--fixed", "delta=1", "--shared", "tau"]
    assert main([*fit_command, *model, "--formula", "gamma ~ late", "--draws", "10"]) == 3
    heading = "cpt(utility=linear)+mvs to 2,400 choices by 24 people (100 each), with cpt_delta = 1"
    with pytest.warns(ppl.ConvergenceWarning):
        assert heading in repr(ppl.load(tmp_path / "out" / "fit.nc"))
    assert pd.read_csv(tmp_path / "out" / "effects.csv")["term"].tolist() == ["late"]


def test_compare_separately_writes_and_clears_directory_per_file(
    study, mvs_comparison, tmp_path, monkeypatch
):
    def return_comparisons(data, **_):
        return ppl.Comparisons(dict.fromkeys(data, mvs_comparison))

    def run_command(*names):
        files = [str(tmp_path / f"{name}.csv") for name in names]
        options = ["--separately", "--no-report", "--overwrite", "--max-sweeps", "100"]
        return main(["compare", *files, *options, "--theories", "mvs", "--out", str(out)])

    for index, name in enumerate(["first", "second", "third"]):
        study[300 * index : 300 * (index + 1)].to_csv(tmp_path / f"{name}.csv", index=False)
    out = tmp_path / "out"
    run_command("first", "second")
    assert list(pd.read_csv(out / "winners.csv")) == ["quantity", "theories", "first", "second"]
    assert pd.read_csv(out / "second" / "people.csv")["person"].tolist() == ["sim4", "sim5", "sim6"]

    monkeypatch.setattr(compare_command, "compare", return_comparisons)
    (out / "first" / "notes.txt").write_text("the user's")
    shutil.copytree(out / "second", out / "backup")
    run_command("first", "third")
    assert not (out / "second").exists()
    assert all((out / name / "fit.nc").exists() for name in ("first", "third", "backup"))
    run_command("third")
    assert [path.name for path in (out / "first").iterdir()] == ["notes.txt"]


def test_recover_output_matches_python_api(tmp_path, capsys):
    problems = ppl.example_lotteries().assign(late=[0, 1] * 15)
    truth, out = tmp_path / "truth.toml", tmp_path / "out"
    problems.to_csv(tmp_path / "problems.csv", index=False)
    truth.write_text(
        "[population]\nrho = [0.8, 0.1]\ntau = [1, 0.2]\n[effects.rho]\nlate = [0.1, 0.05]\n"
        '[correlations]\nrho."rho: late" = 0.5'
    )
    fit_command = [
        "recover",
        str(tmp_path / "problems.csv"),
        "--truth",
        str(truth),
        "--out",
        str(out),
    ]
    fit_command += ["--theories", "eut", "--people", "8", "--studies", "2", "--seed", "1"]
    fit_command += ["--formula", "rho ~ late"]
    assert main(fit_command) == 0
    assert "SIMULATED" in capsys.readouterr().out
    report = (out / "report.html").read_text("utf-8")
    assert "ppl.plots.coverage" in report
    assert 'role="alert"' not in report
    population = {"rho": (0.8, 0.1), "tau": (1, 0.2)}
    result = ppl.recover(
        ppl.ChoiceModel("eut", formulas={"rho": "~ late"}),
        problems,
        population=population,
        effects={"rho": {"late": (0.1, 0.05)}},
        correlations={("rho", "rho: late"): 0.5},
        people=8,
        studies=2,
        seed=1,
    )
    truths = result.table.query("parameter == 'rho'").set_index("quantity")["truth"]
    assert truths[["spread of late", "correlation with rho: late"]].tolist() == pytest.approx(
        [0.05, 0.5]
    )
    pd.testing.assert_series_equal(pd.read_csv(out / "recovery.csv")["bias"], result.table["bias"])
    for content in ("rho = 0.8", "[population]\n[correlations]\nrho = 0.5"):
        truth.write_text(content)
        assert main([*fit_command, "--overwrite"]) == 2


def test_reversed_coding_warning_precedes_sampling(fit_command, study, capsys):
    study.replace({"choice": {"a": "b", "b": "a"}}).to_csv(fit_command[1], index=False)
    assert main([*fit_command, "--chains", "0"]) == 2
    assert "LOOKS REVERSED" in capsys.readouterr().err
