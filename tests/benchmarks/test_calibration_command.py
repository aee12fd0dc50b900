"""Test the components of `python -m benchmarks.calibration`."""

from itertools import product

import numpy as np
import pytest

from benchmarks.calibration import broken, ranks, uniformity
from benchmarks.calibration.__main__ import main
from benchmarks.calibration.studies import PLANS


def test_p_values_are_exact_and_match_band():
    samples = np.array(list(product(range(3), repeat=6)))
    tables, frequencies = np.unique(np.sort(samples), axis=0, return_counts=True)
    p = np.array([uniformity.compute_p_value(table, 3) for table in tables])
    np.testing.assert_allclose(
        p, [frequencies[p <= level + 1e-12].sum() / len(samples) for level in p]
    )
    low, high = uniformity.compute_band(6, 3, 0.1)
    counts = np.array([uniformity.compute_cumulative_counts(table, 3) for table in tables])
    assert list(((low <= counts) & (counts <= high)).all(axis=1)) == list(p > 0.1)
    assert 0 < (p > 0.1).mean() < 1


def test_compute_rank_breaks_ties_at_random():
    rng = np.random.default_rng(0)
    assert {ranks.compute_rank(1, np.array([0, 1, 1, 2]), rng) for _ in range(50)} == {1, 2, 3}


@pytest.mark.parametrize(
    ("biased", "exit_code"), [({"broken"}, 0), (set(), 1), ({"cpt", "broken"}, 1)]
)
def test_exit_code_is_zero_only_if_just_broken_study_is_rejected(biased, exit_code, tmp_path):
    uniform_ranks = np.arange(200)[:, None] % ranks.RANK_VALUES
    for name in ("cpt", "broken"):
        study_ranks = uniform_ranks // 2 if name in biased else uniform_ranks
        ranks.Ranks(["mu"], study_ranks, np.ones(study_ranks.shape), 1.0).save(
            tmp_path / f"{name}.npz"
        )
    assert main(["--studies", "--out", str(tmp_path)]) == exit_code
    assert (tmp_path / "calibration.png").exists()


@pytest.mark.parametrize("name", ["formulas", "survey"])
def test_run_study_returns_ranks(name):
    result = ranks.run_study(PLANS[name].study, 1, thinning=1, seed=1)
    assert ranks.LOG_LIKELIHOOD in result.quantities
    assert 0 < np.median(result.ranks) < ranks.RANK_VALUES - 1


def test_copy_without_jacobian_removes_line(tmp_path):
    broken.copy_without_jacobian(tmp_path)
    assert "the Jacobian" not in next(tmp_path.rglob("transport.py")).read_text("utf-8")
