"""Default fits of public data, against the paper and against independently computed values."""

import numpy as np
import pandas as pd
import pytest

import ppl_models as ppl
from benchmarks import real_data
from benchmarks.selection import TABLE_D8
from ppl_models.cli.main import main
from tests.support.studies import needs_real_data

pytestmark = needs_real_data


def test_d_eer_matches_paper_tables(tmp_path):
    real_data.load_erev(described=True).to_csv(tmp_path / "d_eer.csv", index=False)
    options = ["--theories", "cpt,mvs", "--priors", "paper", "--seed", "1", "--no-progress"]
    options.append("--no-report")
    assert main(["fit", str(tmp_path / "d_eer.csv"), "--out", str(tmp_path), *options]) == 0

    assert pd.read_csv(tmp_path / "classes.csv")["share"][0] == pytest.approx(0.55, abs=0.03)
    medians = pd.read_csv(tmp_path / "population.csv").set_index(["theory", "parameter"])["median"]
    table_4 = {"gamma": 0.25, "delta": 0.76, "alpha": 0.86, "lambda": 1.03, "tau": 1.01}
    table_5 = {"beta_v": -0.0301, "beta_s": 0.0039, "tau": 1.83}
    assert medians["cpt"].to_dict() == pytest.approx(table_4, rel=0.1)
    assert medians["mvs"].to_dict() == pytest.approx(table_5, rel=0.1)
    certainty = pd.read_csv(tmp_path / "people.csv")[["p_cpt", "p_mvs"]].max(axis=1)
    table_d9 = {0.99: 0.48, 0.95: 0.58, 0.9: 0.70, 0.8: 0.85, 0.7: 0.93, 0.6: 0.95}
    actual = {level: (certainty > level).mean() for level in table_d9}
    assert actual == pytest.approx(table_d9, abs=0.11)


def test_rieskamp_default_fit_matches_reference():
    fit = ppl.ChoiceModel(["cpt"]).fit(real_data.load_rieskamp(), seed=1, progress=False)
    assert fit.converged
    assert fit.notes == ()
    means = [fit.idata.posterior[f"{label}_mu"].mean() for label in fit.spec.classes[0].free_labels]
    np.testing.assert_allclose(means, [-0.22, -0.44, 0.08, 0.07, 2.02], atol=0.03)
    assert fit.summarize_correlations()["mean"].abs().max() < 0.25


def test_d_eer_default_fit_matches_reference():
    fit = ppl.ChoiceModel("cpt").fit(real_data.load_erev(described=True), seed=1, progress=False)
    assert fit.converged
    sigmas = [
        fit.idata.posterior[f"{label}_sigma"].mean() for label in fit.spec.classes[0].free_labels
    ]
    np.testing.assert_allclose(sigmas, [0.28, 0.54, 0.47, 0.97, 0.66], atol=0.04)
    correlations = fit.summarize_correlations().set_index(["first", "second"])["mean"]
    assert correlations["delta", "lambda"] == pytest.approx(0.7, abs=0.06)


def test_rieskamp_agrees_with_three_other_samplers():
    fit = ppl.ChoiceModel(["cpt"], priors="paper").fit(
        real_data.load_rieskamp(), seed=1, progress=False
    )
    reference = {
        "alpha": (-0.23, 0.16),
        "gamma": (-0.43, 0.45),
        "delta": (0.09, 0.20),
        "lambda": (0.07, 0.40),
        "tau": (-1.45, 0.73),
    }
    assert fit.converged
    for name, expected in reference.items():
        actual = [fit.idata.posterior[f"cpt_{name}_{role}"].mean() for role in ("mu", "sigma")]
        np.testing.assert_allclose(actual, expected, atol=0.03, err_msg=name)


def test_d_eer_comparison_matches_paper():
    choices = real_data.load_erev(described=True)
    result = ppl.compare(choices, priors="paper", repeats=3, seed=1, progress=False)
    lcv = result.table.set_index("theories")["lcv"]
    assert lcv.to_dict() == pytest.approx(TABLE_D8, abs=0.006)
    assert set(lcv.index[:2]) == {"cpt+mvs", "cpt+mvs+eut"}
    assert result.selected == "cpt+mvs"
    assert result.converged
