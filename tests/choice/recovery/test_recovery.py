from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import ppl_models as ppl
from ppl_models.choice.recovery.replication import Replication
from tests.support.studies import POPULATIONS, make_random_problems

RECOVER_OPTIONS = {
    "model": ppl.ChoiceModel("mvs+eut", formulas={"rho": "~ stress"}),
    "problems": make_random_problems(80).assign(stress=[0, 1] * 40),
    "population": POPULATIONS["mvs"] | POPULATIONS["eut"],
    "effects": {"rho": {"stress": (-0.4, 0.1)}},
    "correlations": {("beta_v", "beta_s"): 0.5},
    "people": 20,
    "seed": 1,
    "progress": False,
}


@pytest.fixture(scope="module")
def checkpoint_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("fits")


@pytest.fixture(scope="module")
def recovery_result(checkpoint_directory):
    return ppl.recover(**RECOVER_OPTIONS, studies=4, checkpoints=checkpoint_directory)


def test_recover_aligns_estimates_with_true_values(recovery_result):
    table = recovery_result.table.set_index(["theory", "parameter", "quantity"])
    assert recovery_result.converged
    assert table["truth"]["eut", "tau", "centre"] == pytest.approx(1.5)
    assert table["truth"]["mvs", "beta_v", "spread"] == pytest.approx(0.015)
    assert table["truth"]["eut", "rho", "spread of stress"] == pytest.approx(0.1)
    assert table["truth"]["mvs", "beta_v", "correlation with beta_s"] == pytest.approx(0.5)
    assert table["truth"]["mvs", "beta_v", "correlation with tau"] == 0
    effects = recovery_result.estimates.query("quantity == 'effect of stress'")
    assert (
        table["excludes_zero"]["eut", "rho", "effect of stress"]
        == np.mean(effects["hdi_high"] < 0)
        > 0.5
    )
    bias = effects["estimate"].mean() + 0.4
    assert table["bias"]["eut", "rho", "effect of stress"] == pytest.approx(bias)
    assert table["correlation"]["mvs", "beta_v", "person"] > 0.5
    assert np.average(table["coverage"], weights=table["count"]) == pytest.approx(0.95, abs=0.05)
    assert np.diag(recovery_result.confusion.loc[["mvs", "eut"]]).min() > 0.85
    assert "SIMULATED" in repr(recovery_result)


def test_recover_resumes_and_extends_with_executor(
    recovery_result, checkpoint_directory, monkeypatch
):
    study_indices, run = [], Replication.run
    monkeypatch.setattr(
        Replication, "run", lambda job: study_indices.append(job.number) or run(job)
    )
    with ThreadPoolExecutor(1) as executor:
        extended = ppl.recover(
            **RECOVER_OPTIONS, studies=5, checkpoints=checkpoint_directory, executor=executor
        )
    pd.testing.assert_frame_equal(extended.estimates.query("study < 5"), recovery_result.estimates)
    ppl.recover(
        **RECOVER_OPTIONS | {"effects": {"rho": {"stress": -0.3}}},
        studies=1,
        checkpoints=checkpoint_directory,
    )
    assert study_indices == [4, 0]


def test_recover_fits_other_model_and_counts_unconverged():
    with pytest.warns(ppl.ConvergenceWarning, match="1 of 1 fits"):
        recovery_result = ppl.recover(**RECOVER_OPTIONS, fitted="eut", studies=1, max_sweeps=100)
    assert set(recovery_result.table["theory"]) == {"eut"}
    assert recovery_result.confusion.to_dict() == {"eut": {"eut": 1, "mvs": 1}}
    assert not recovery_result.table["converged"].any()


def test_recover_aligns_exchangeable_classes():
    theories = [ppl.EUT(name="seeking"), ppl.EUT(name="averse")]
    population = {"seeking_rho": (1.2, 0.05), "averse_rho": (0.6, 0.05), "tau": (1.5, 0.2)}
    options = {"population": population, "people": 24, "studies": 1, "seed": 1, "progress": False}
    recovery_result = ppl.recover(theories, make_random_problems(100), **options)
    assert np.diag(recovery_result.confusion.loc[["seeking", "averse"]]).min() > 0.9
    rows = recovery_result.table.query("parameter == 'rho' and quantity != 'correlation with tau'")
    assert rows["rmse"].max() < 0.15
