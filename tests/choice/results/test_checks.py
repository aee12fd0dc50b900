import numpy as np
import pytest

import ppl_models as ppl
from benchmarks import real_data
from ppl_models.choice.results.constant_responders import find_outlying_responders
from ppl_models.data.choices import get_lottery_columns
from tests.support.fake_fit import make_fake_fit
from tests.support.studies import needs_real_data, simulate_study

pytestmark = pytest.mark.filterwarnings("ignore::ppl_models.errors.ConvergenceWarning")
SHORT_RUN = {"seed": 1, "draws": 30, "chains": 2, "cores": 1, "progress": False}


def shuffle_lotteries(rows, by):
    """Give the answers the wrong lotteries: the same wrong one per problem, or any per row."""
    lotteries, rng = ppl.read_choices(rows).lotteries, np.random.default_rng(0)
    order = rng.permutation(len(rows))
    if by == "problem":
        order = rng.permutation(lotteries.distinct_rows)[lotteries.problem_index]
    columns = get_lottery_columns(rows)
    return rows.assign(**{name: rows[name].to_numpy()[order] for name in columns})


def test_check_predictions_accepts_true_model(fit):
    table = fit.check_predictions()
    assert (len(table), table["choices"].sum()) == (100, 2400)
    assert table["outside"].mean() < 0.1
    assert f"Predictive check: {table['outside'].sum()} of 100 problems" in str(fit)
    assert fit.check_predictions("person")["person"].tolist() == fit.choices.people.tolist()


@pytest.mark.parametrize("by", ["problem", "row"])
def test_shuffled_lotteries_fail_grossly(study, by):
    with pytest.warns(ppl.ModelWarning, match="FAILS ITS PREDICTIVE CHECK"):
        fit = ppl.ChoiceModel("cpt").fit(shuffle_lotteries(study, by), **SHORT_RUN)
    assert "FAILS ITS PREDICTIVE CHECK" in str(fit)
    assert "loss_ratio" not in str(fit)
    assert "wider" not in str(fit)


@needs_real_data
@pytest.mark.parametrize("name", ["d_eer", "rieskamp", "frey"])
def test_real_misfit_is_gross_only_after_shuffling(name):
    loaders = {"rieskamp": real_data.load_rieskamp, "frey": real_data.load_frey}
    rows, model = (
        loaders.get(name, lambda: real_data.load_erev(described=True))(),
        ppl.ChoiceModel("cpt"),
    )
    assert not model.fit(rows, **SHORT_RUN).predictive_check.fails_grossly
    assert model.fit(shuffle_lotteries(rows, "problem"), **SHORT_RUN).predictive_check.fails_grossly


def test_check_predictions_uses_deciles_for_unique_problems(study):
    fit = make_fake_fit(ppl.ChoiceModel("ev"), study[:100], [{"tau": 1}])
    assert fit.check_predictions()["decile"].tolist() == list(range(1, 11))
    with pytest.raises(ppl.DataError, match="only once"):
        fit.check_predictions("problem")


def test_outlying_constant_responders_are_dropped_and_named(tmp_path):
    rows, model = simulate_study(["cpt"], people=12, trials=60), ppl.ChoiceModel("cpt")
    rows["choice"] = rows["person"].map({"sim1": "a", "sim2": "b"}).fillna(rows["choice"])
    model.fit(rows, seed=1, cores=1, progress=False).save(tmp_path / "fit.nc")
    fit = ppl.load(tmp_path / "fit.nc")
    (note,) = [note for note in fit.notes if "('sim1', 'sim2')" in note]
    assert (fit.converged, len(fit.people())) == (True, 10)
    centre = fit.population().set_index("parameter")["centre"]["lambda"]
    assert "left out" in note
    assert f"against {centre:.3g} (" in note
    everyone = model.fit(rows, keep_constant_responders=True, **SHORT_RUN)
    assert len(everyone.people()) == 12
    assert sum("('sim1', 'sim2')" in note for note in everyone.notes) == 1


def test_constant_responders_in_population_tail_are_fitted_and_named():
    model = ppl.ChoiceModel("eut")
    population = {"rho": (0.5, 0.3), "tau": (10, 0.3)}
    rows = model.simulate(ppl.holt_laury(), population=population, people=30, seed=0)
    rows.loc[rows["person"] == "sim1", "choice"] = "a"
    assert find_outlying_responders(ppl.read_choices(rows)).empty
    (note,) = [note for note in model.fit(rows, **SHORT_RUN).notes if "one answer" in note]
    words = note[note.index("eut_rho") :].replace(",", "").split()
    assert "'sim1'" in note
    assert float(words[1]) < float(words[3])


@pytest.mark.parametrize("answer", ["a", "b"])
def test_fit_rejects_identical_answers(study, answer):
    with pytest.raises(ppl.DataError, match=f"Every answer is {answer}"):
        ppl.ChoiceModel("cpt").fit(study.assign(choice=answer))
