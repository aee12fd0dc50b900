import dataclasses

import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import ppl_models as ppl
from ppl_models.choice.results.warnings import compute_class_overlap
from tests.support import reference_implementation
from tests.support.studies import POPULATIONS, make_random_problems, run_short_fit, simulate_study


def test_tables_have_documented_columns(fit):
    assert " ".join(fit.population().columns).startswith(
        "theory parameter mean sd median hdi_low hdi_high threshold p_above"
    )
    assert " ".join(fit.classes().columns).startswith("theory share hdi_low hdi_high")
    assert " ".join(fit.people().columns).startswith(
        "person p_cpt p_mvs cpt_alpha cpt_alpha_low cpt_alpha_high cpt_gamma"
    )


def test_verdict_matches_arviz(fit):
    assert type(fit.idata) is xr.DataTree
    summary = az.summary(fit.idata, var_names=[*fit.spec.priors, "share"], round_to="none")
    assert fit.converged
    assert fit.notes == ()
    assert summary["r_hat"].max() <= 1.01
    assert summary[["ess_bulk", "ess_tail"]].min().min() >= 400
    assert "log_likelihood" not in fit.idata


def test_population_recovers_truth_in_data_units(fit):
    truth = [median for theory in ("cpt", "mvs") for median, _ in POPULATIONS[theory].values()]
    table = fit.population()
    assert (abs(table["centre"] - truth) < table["centre_high"] - table["centre_low"]).all()
    assert (table["hdi_low"] < table["centre_low"]).all()


def test_people_recovers_classes_and_parameters(study, fit):
    people, truth = fit.people().set_index("person"), study.groupby("person").first()
    assert (people["p_cpt"] > 0.5).eq(truth["true_theory"] == "cpt").mean() > 0.9
    assert people["cpt_alpha"].isna().equals(people["p_cpt"] < 0.05)
    for name in ("cpt_lambda", "cpt_tau", "mvs_beta_v"):
        both = people.join(truth[f"true_{name}"].rename("truth")).dropna(subset=[name, "truth"])
        assert both["truth"].between(both[f"{name}_low"], both[f"{name}_high"]).mean() > 0.7


def test_predict_averages_over_known_person_draws(fit):
    a, b = [(9, 0.2), (-3, 0.5), (1, 0.3)], [(0.5, 1)]
    draws = fit.person_draws().sel(person="sim3").to_dataframe().drop(columns="person")
    by_draw = []
    for _, draw in draws.iterrows():
        theory = draw.first_valid_index()[:3]
        values = {name[4:]: value for name, value in draw.dropna().items()}
        by_draw.append(reference_implementation.probability(theory, ("", "a", a, b), values))
    row = fit.predict(
        reference_implementation.table([("sim3", "a", a, b)]).drop(columns="choice")
    ).iloc[0]
    assert row["p_a"] == pytest.approx(np.mean(by_draw))
    assert row["hdi_low"] < np.median(by_draw) < row["hdi_high"]
    assert not row["new_person"]


def test_predict_matches_simulated_new_people(fit):
    problems = make_random_problems(6, seed=5).assign(problem=range(6))
    studies = pd.concat(fit.simulate(problems, people=100, seed=seed) for seed in range(100))
    rates = (studies["choice"] == "a").groupby(studies["problem"]).mean()
    np.testing.assert_allclose(fit.predict(problems)["p_a"], rates, atol=0.03)


def test_predict_preserves_row_order(fit):
    rows = make_random_problems(600, seed=7).assign(person=["sim2", "stranger"] * 300)
    rows.index = rows.index[::-1]
    with pytest.warns(ppl.ModelWarning, match=r"count as new people: 1 \('stranger'\)"):
        both = fit.predict(rows)
    assert both.index.equals(rows.index)
    assert both["new_person"].tolist() == [False, True] * 300
    np.testing.assert_allclose(both["p_a"][-2::-2], fit.predict(rows[-2::-2])["p_a"])
    np.testing.assert_allclose(both["p_a"][1::2], fit.predict(rows, new_people=True)["p_a"][1::2])


def test_predict_reads_person_from_index(study, fit):
    np.testing.assert_allclose(fit.predict(study.set_index("person"))["p_a"], fit.predict()["p_a"])


def test_predict_rejects_ids_without_leading_zeros():
    frame = reference_implementation.table(reference_implementation.TRIALS)
    fit = run_short_fit(ppl.ChoiceModel("mvs"), frame.assign(person="007"))
    for call in (fit.predict, fit.simulate):
        with pytest.raises(ppl.DataError, match="number 7, which may be the id '007'"):
            call(frame.assign(person=7))
    assert fit.predict(frame.assign(person="7"))["new_person"].all()


def test_simulate_drops_stale_true_columns(fit):
    again = ppl.ChoiceModel("eut").simulate(fit.simulate(), population=POPULATIONS["eut"])
    assert list(again.filter(regex="true_|converged")) == [
        "true_theory",
        "true_eut_rho",
        "true_eut_tau",
    ]


def test_population_omits_moments_and_hdi_of_wide_log_normal(fit):
    def get_tau_row(sigma, seed):
        spread = xr.full_like(fit.idata["posterior"]["mvs_tau_sigma"], sigma)
        idata, settings = fit.idata.copy(), dataclasses.replace(fit.settings, seed=seed)
        idata["posterior"]["mvs_tau_sigma"] = spread
        return dataclasses.replace(fit, idata=idata, settings=settings).population().iloc[-1]

    widest_in_paper = get_tau_row(1, seed=0)
    assert (widest_in_paper["moments_stable"], widest_in_paper["note"]) == (True, "")
    assert widest_in_paper["sd"] / widest_in_paper["mean"] == pytest.approx(1.31, rel=0.06)
    for seed in range(2):
        row = get_tau_row(2, seed)
        assert (row["moments_stable"], row["note"]) == (False, "central interval")
        assert row[["mean", "sd"]].isna().all()
        assert row["hdi_low"] / row["median"] == pytest.approx(np.exp(-1.96 * 2), rel=0.06)


def test_simulate_replicates_fitted_people(study, fit):
    again = fit.simulate(seed=1)
    pd.testing.assert_frame_equal(again, fit.simulate(seed=1))
    assert list(ppl.read_choices(again).people) == list(fit.choices.people)
    assert 0.65 < (again["choice"] == study["choice"]).mean() < 0.9
    assert fit.simulate(people=3, seed=1).groupby("person").size().tolist() == [100] * 3


def test_log_likelihood_supports_loo(fit):
    idata = fit.log_likelihood()
    total = idata.log_likelihood["chose_a"].sum("row")
    np.testing.assert_allclose(total, fit.idata.sample_stats["total_log_likelihood"])
    assert np.log(0.5) * len(fit.choices) < az.loo(idata).elpd < total.mean()
    assert "log_likelihood" not in fit.idata


def test_unconverged_fit_is_marked_everywhere(study):
    fit = run_short_fit(ppl.ChoiceModel(["cpt", "mvs"]), study, draws=None, max_sweeps=100)
    assert not fit.converged
    assert fit.idata.sample_stats.attrs["sweeps"] == 100
    assert "NOT CONVERGED" in str(fit)
    assert "cap of 100 sweeps" in fit.idata.attrs["verdict"]
    for table in (fit.population(), fit.classes(), fit.people(), fit.predict(), fit.simulate()):
        assert not table["converged"].any()


def test_fit_respects_draws_and_chains(study):
    fit = run_short_fit(ppl.ChoiceModel("mvs"), study, draws=7, chains=3, seed=None)
    assert fit.idata.posterior["mvs_tau_mu"].shape == (3, 7)
    again = run_short_fit(ppl.ChoiceModel("mvs"), study, draws=7, chains=3, seed=fit.seed)
    xr.testing.assert_equal(fit.idata.posterior, again.idata.posterior)


def test_population_omits_empty_class():
    with pytest.warns(ppl.ModelWarning, match="mvs class may well be empty"):
        fit = ppl.ChoiceModel(["cpt", "mvs"]).fit(
            simulate_study(["cpt"], 20, 150), seed=1, progress=False
        )
    table = fit.population().set_index("theory")
    assert table.loc["mvs", ["mean", "median", "centre", "p_above"]].isna().all().all()
    assert table.loc["cpt", "median"].notna().all()
    assert fit.classes()["note"].tolist() == ["", "empty"]


def test_people_omits_empty_class(fit):
    idata = fit.idata.copy(deep=True)
    membership = idata.posterior["person_class"].to_numpy()
    membership[:] = 0
    membership[0, :, 0] = 1  # one person, in one draw of four
    people = dataclasses.replace(fit, idata=idata).people()
    assert people["p_mvs"][0] == 0.25
    assert people.filter(regex="^mvs_").isna().all().all()


def test_notes_name_nested_classes():
    model = ppl.ChoiceModel(["cpt", "eut"], fixed={"gamma": 1, "delta": 1, "lambda": 1})
    with pytest.warns(ppl.ModelWarning, match="eut is a special case of cpt"):
        fit = model.fit(simulate_study(["eut"], 20, 40), seed=1, progress=False)
    assert "cannot be told from" in " ".join(fit.classes()["note"])
    # The two classes are the same model, with mirror modes in which one has nearly everyone.
    by_chain = fit.idata.posterior["share"].sel(theory="eut").mean("draw")
    np.testing.assert_allclose(by_chain, 0.5, atol=0.15)


def test_compute_class_overlap_bounds():
    assert compute_class_overlap(np.array([1.0, 0, 1]), np.array([0, 1.0, 0])) == 0
    assert compute_class_overlap(np.full(3, 0.2), np.full(3, 0.7)) == pytest.approx(1)


def test_thinning_is_evenly_spaced(fit, monkeypatch):
    whole = fit.log_likelihood()["log_likelihood"]["chose_a"]
    monkeypatch.setattr(
        "ppl_models.choice.results.fit.MAX_LOG_LIKELIHOODS", 4 * 50 * len(fit.choices)
    )
    with pytest.warns(ppl.ModelWarning, match="keeps 50 of each chain"):
        thinned = fit.log_likelihood()
    expected = whole.isel(draw=slice(None, None, whole.sizes["draw"] // 50))
    assert thinned["log_likelihood"]["chose_a"].equals(expected)
    assert thinned["posterior"]["draw"].equals(expected["draw"])
    p_a = fit.predict(draws=50)["p_a"]
    p_chosen = np.where(fit.choices.chose_a, p_a, 1 - p_a)
    np.testing.assert_allclose(p_chosen, np.exp(expected).mean(["chain", "draw"]), atol=1e-12)
    with pytest.raises(ppl.DataError, match="draws must be"):
        fit.certainty_equivalents({1: 1.0}, draws=0)
