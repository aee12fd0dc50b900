import re
import signal
import subprocess
import sys
import time

import arviz as az
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import ppl_models as ppl
from ppl_models.choice.comparison.candidate_models import specify_candidate_models
from ppl_models.choice.comparison.fold import FoldFit
from ppl_models.cli.main import main
from tests.support.studies import simulate_study

COMPARE_OPTIONS = {"theories": ["mvs", "eut"], "seed": 1, "progress": False}


@pytest.fixture(scope="module")
def small_study():
    return simulate_study(["mvs"], people=12, trials=60)


@pytest.fixture(scope="module")
def checkpoint_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("fits")


@pytest.fixture(scope="module")
def comparison_result(small_study, checkpoint_directory):
    return ppl.compare(small_study, checkpoints=checkpoint_directory, **COMPARE_OPTIONS)


@pytest.fixture
def executed_fold_names(monkeypatch):
    names, run = [], FoldFit.run
    monkeypatch.setattr(
        FoldFit, "run", lambda job, *args: names.append(job.name) or run(job, *args)
    )
    return names


def test_compare_selects_true_model_and_matches_fit(comparison_result, small_study):
    assert comparison_result.selected == "mvs"
    assert comparison_result.converged
    assert comparison_result.table.query("selected")["theories"].tolist() == ["mvs"]
    single_model = ppl.ChoiceModel("mvs").fit(small_study, seed=1, progress=False)
    pd.testing.assert_frame_equal(comparison_result.fit.population(), single_model.population())
    assert "same people" in repr(comparison_result)


def test_table_matches_held_out_predictions(comparison_result):
    fold = comparison_result.fit.idata["cross_validation"]["fold_of_row"].to_numpy()[0]
    for row in comparison_result.table.itertuples():
        rows = comparison_result.predictions(row.theories)
        p = rows["p_a"].where(rows["choice"] == "a", 1 - rows["p_a"])
        expected = p.mean(), p.groupby(fold).mean().sem(), (p > 0.5).mean(), np.log(p).sum()
        assert (row.lcv, row.lcv_se, row.hit_rate, row.elpd) == pytest.approx(expected)


def test_elpd_differences_match_arviz(comparison_result):
    expected = az.compare(comparison_result.elpds, round_to="none")
    actual = comparison_result.table.set_index("theories").loc[expected.index]
    columns = ["elpd", "elpd_diff", "dse"]
    np.testing.assert_allclose(expected[columns], actual[columns])
    assert az.plot_compare(expected, backend="none") is not None


def test_comparison_save_load_round_trip(comparison_result, fit, tmp_path):
    comparison_result.save(tmp_path / "fit.nc")
    loaded = ppl.Comparison(ppl.load(tmp_path / "fit.nc"))
    pd.testing.assert_frame_equal(loaded.table, comparison_result.table)
    assert repr(loaded) == repr(comparison_result)
    with pytest.raises(ppl.DataError, match="Run compare"):
        ppl.Comparison(fit)


def test_scores_are_invariant_to_cores_row_order_and_candidates(comparison_result, small_study):
    shuffled = small_study.sample(frac=1, random_state=0)
    single_model = ppl.compare(shuffled, models=["mvs"], seed=1, cores=1, progress=False).table
    expected = comparison_result.table.query("theories == 'mvs'")
    np.testing.assert_allclose(single_model[["lcv", "elpd"]], expected[["lcv", "elpd"]], rtol=1e-12)


def test_dask_executor_gives_identical_result(comparison_result, small_study, tmp_path):
    options = {"n_workers": 1, "threads_per_worker": 2, "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        distributed_result = ppl.compare(
            small_study,
            executor=client.get_executor(),
            checkpoints=tmp_path / "fits",
            **COMPARE_OPTIONS,
        )
        distributed_result.save(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(
        distributed_result.table, comparison_result.table, check_exact=True
    )
    pd.testing.assert_frame_equal(
        distributed_result.fit.people(), comparison_result.fit.people(), check_exact=True
    )


def test_checkpoints_are_reused_unless_corrupt(
    comparison_result, small_study, checkpoint_directory, executed_fold_names
):
    damaged = next(checkpoint_directory.glob("*.npz"))
    damaged.write_bytes(damaged.read_bytes()[:500])
    repeated = ppl.compare(small_study, checkpoints=checkpoint_directory, **COMPARE_OPTIONS)
    assert len(executed_fold_names) == 1
    pd.testing.assert_frame_equal(repeated.table, comparison_result.table, check_exact=True)


@pytest.mark.parametrize("change", ["choice", "payoff", "priors", "seed", "hold_out"])
def test_checkpoints_are_not_reused_after_input_change(
    comparison_result, small_study, checkpoint_directory, executed_fold_names, change
):
    other = small_study.copy()
    options = {"priors": {"priors": "paper"}, "seed": {"seed": 2}}
    options["hold_out"] = {"hold_out": "people"}
    if change == "choice":
        other.loc[0, "choice"] = {"a": "b", "b": "a"}[other.loc[0, "choice"]]
    if change == "payoff":
        other.loc[0, "b_x1"] += 3
    options = COMPARE_OPTIONS | {"theories": "mvs"} | options.get(change, {})
    repeated = ppl.compare(other, checkpoints=checkpoint_directory, **options)
    assert len(executed_fold_names) == 3
    assert repeated.fit.population().equals(comparison_result.fit.population()) == (
        change == "hold_out"
    )
    assert ("new people" in repeated.question) == (change == "hold_out")


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_killed_command_resumes_to_identical_tables(
    small_study, tmp_path, capsys, executed_fold_names
):
    small_study.to_csv(tmp_path / "choices.csv", index=False)
    command = ["compare", str(tmp_path / "choices.csv"), "--theories", "mvs,eut", "--cores", "1"]
    command.append("--no-report")
    killed_directory, reference_directory = tmp_path / "killed", tmp_path / "reference"
    with subprocess.Popen(
        [sys.executable, "-m", "ppl_models", *command, "--out", killed_directory]
    ) as run:
        while len(list(killed_directory.glob("fits/*.npz"))) < 3 and run.poll() is None:
            time.sleep(0.01)
        run.send_signal(signal.SIGKILL)
    assert not (killed_directory / "comparison.csv").exists()
    assert main([*command, "--out", str(killed_directory)]) == 0
    assert len(executed_fold_names) <= 6
    seed = re.search(r"seed (\d+)", capsys.readouterr().out)[1]
    assert main([*command, "--out", str(reference_directory), "--seed", seed]) == 0
    for name in ("comparison.csv", "people.csv"):
        assert (killed_directory / name).read_text() == (reference_directory / name).read_text()


def test_compare_warns_on_large_mcse(small_study):
    with pytest.warns(ppl.ConvergenceWarning) as caught:
        unconverged = ppl.compare(
            small_study.groupby("person").head(1), max_sweeps=100, **COMPARE_OPTIONS
        )
    assert any("do not report this ranking" in str(warning.message) for warning in caught)
    assert not unconverged.converged
    assert not unconverged.table["converged"].any()


def test_folds_share_specification_of_full_data(monkeypatch):
    study = simulate_study(["cpt"], people=4, trials=40)
    gains = study[(study[["a_x1", "a_x2", "b_x1"]] >= 0).all(axis=1)]
    mixed = study[study["a_x1"] * study["a_x2"] < 0].head(1)
    choices, specs, run = ppl.read_choices(pd.concat([gains, mixed])), [], FoldFit.run
    monkeypatch.setattr(
        FoldFit, "run", lambda job, *args: specs.append(job.spec) or run(job, *args)
    )
    with pytest.warns(ppl.ConvergenceWarning):
        ppl.compare(choices, theories="cpt", max_sweeps=100, seed=1, progress=False)
    assert specs == [ppl.ChoiceModel("cpt").specify(choices)] * 3
    assert "lambda" not in specs[0].classes[0].fixed


def test_priors_object_keeps_payoff_scale_in_model_list(small_study):
    choices, priors = (
        ppl.read_choices(small_study),
        ppl.ChoiceModel("mvs+eut", priors="paper").priors,
    )
    models = ["mvs+eut", "mvs", "eut"]
    expected = specify_candidate_models(choices, None, models, priors="paper")
    assert specify_candidate_models(choices, None, models, priors=priors) == expected


def test_correlated_and_free_reach_each_model():
    choices = ppl.read_choices(ppl.holt_laury().assign(person=1, choice="a"))
    specs = specify_candidate_models(choices, None, ["cpt", "ev"], correlated=False, free="gamma")
    assert not specs["cpt"].lkj_etas
    assert "cpt_delta" in specs["cpt"].assumed
    assert "cpt_gamma" not in specs["cpt"].assumed


def test_compare_treats_constant_responders_as_fit_does(small_study):
    with pytest.raises(ppl.DataError, match="Every answer is a"):
        ppl.compare(small_study.assign(choice="a"))
    rows = small_study.assign(
        choice=small_study["choice"].mask(small_study["person"] == "sim1", "a")
    )
    with pytest.warns(ppl.ModelWarning, match="were left out"):
        result = ppl.compare(rows, theories="mvs", seed=1, progress=False)
    assert "sim1" not in result.fit.choices.people
    assert len(result.predictions()) == len(small_study) - 60


def replace_p_chosen(comparison_result, **p_chosen):
    """Return a two-repeat copy of the comparison with the named models' `p_chosen` replaced."""
    fit = ppl.ChoiceFit(
        **{
            field: getattr(comparison_result.fit, field)
            for field in comparison_result.fit.__dataclass_fields__
        }
    )
    object.__setattr__(fit, "idata", fit.idata.copy(deep=True))
    data = fit.idata["cross_validation"].to_dataset().isel(repeat=[0, 0]).copy(deep=True)
    for model, values in p_chosen.items():
        data["p_chosen"].loc[model.replace("_", "+")] = np.array(values)[:, None]
    data["log_density"][:] = np.log(data["p_chosen"].to_numpy())
    fit.idata["cross_validation"] = data
    return ppl.Comparison(fit)


def test_notes_report_selection_disagreements(comparison_result):
    close = replace_p_chosen(
        comparison_result, mvs_eut=[0.712, 0.704], mvs=[0.7, 0.7], eut=[0.6, 0.6]
    )
    assert close.selected == "mvs"
    rules, elpd, split = close.notes
    assert re.search(r"one standard error .* is mvs\+eut", rules)
    assert re.search(r"best model is mvs\+eut.*clear lead", elpd)
    assert "mvs+eut in 1, mvs in 1" in split
    assert (
        replace_p_chosen(
            comparison_result, mvs_eut=[0.69, 0.69], mvs=[0.7, 0.7], eut=[0.6, 0.6]
        ).notes
        == ()
    )


def test_compare_accepts_multiple_data_sets(comparison_result, small_study, checkpoint_directory):
    other = simulate_study(["eut"], people=12, trials=60)
    comparisons = ppl.compare(
        {"first": small_study, "second": other}, checkpoints=checkpoint_directory, **COMPARE_OPTIONS
    )
    assert comparisons.selected == {"first": "mvs", "second": "eut"}
    pd.testing.assert_frame_equal(comparisons["first"].table, comparison_result.table)
    assert comparisons.winners().loc["share"].to_numpy().tolist() == [[1, 0], [0, 1]]
    expected = comparisons.table.pivot_table("lcv", "theories", "data")
    np.testing.assert_allclose(comparisons.performance().loc["lcv"].loc[expected.index], expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 1}, "folds must be"),
        ({"folds": 13, "hold_out": "people"}, "at least 13 people"),
        ({"hold_out": "trials"}, "hold_out must be"),
        ({"threshold": -1}, "threshold"),
        ({"theories": "cpt", "models": ["mvs"]}, "not both"),
        ({"models": ["mvs", ppl.ChoiceModel("mvs", priors="paper")]}, "Two models are called mvs"),
        ({"models": [ppl.ChoiceModel("mvs")], "priors": "paper"}, "does not accept priors"),
        ({"executor": 4}, "Executor"),
    ],
)
def test_invalid_options_raise_data_error(small_study, options, message):
    with pytest.raises(ppl.DataError, match=message):
        ppl.compare(small_study, **options)
