import json
from dataclasses import replace

import pandas as pd
import pytest

import ppl_models as ppl
from ppl_models.inference.storage import read_fit, write_fit
from tests.support.fake_fit import make_fake_fit

UNUSED_COLUMNS = {"email", "site", "true_name"}


@pytest.fixture(scope="module")
def fit_with_unused_columns(study):
    number = study["person"].str[3:].astype(int)
    rows = study.assign(
        email=study["person"] + "@example.org",
        site="Berlin",
        true_name="Ada",
        age=20 + number,
        trial=study.groupby("person").cumcount(),
    )
    filters = {"email": ["sim2@example.org", "nobody@example.org"], "person": ["sim99"]}
    model = ppl.ChoiceModel("eut", formulas={"rho": "~ I(age / 10)"})
    return make_fake_fit(model, ppl.read_choices(rows, exclude=filters), [{"rho": 0.8, "tau": 1}])


def test_save_omits_unused_columns_and_keeps_results(fit_with_unused_columns, tmp_path):
    fit = fit_with_unused_columns
    fit.save(tmp_path / "fit.nc")
    loaded = ppl.load(tmp_path / "fit.nc")
    expected = fit.choices.frame.drop(columns=list(UNUSED_COLUMNS))
    pd.testing.assert_frame_equal(loaded.choices.frame, expected)
    pd.testing.assert_frame_equal(loaded.population({"age": 30}), fit.population({"age": 30}))
    pd.testing.assert_series_equal(loaded.predict(draws=5)["p_a"], fit.predict(draws=5)["p_a"])


def test_save_redacts_omitted_values_in_notes(fit_with_unused_columns, tmp_path):
    fit_with_unused_columns.save(tmp_path / "fit.nc")
    metadata = read_fit(tmp_path / "fit.nc").metadata
    notes = " ".join(metadata["data_notes"])
    assert "@example.org" in " ".join(fit_with_unused_columns.choices.notes)
    assert "@example.org" not in json.dumps(metadata)
    assert "left out: 100." in notes
    assert "'sim1'" in notes


@pytest.mark.parametrize(
    ("keep_columns", "expected"),
    [("site", {"site"}), (pd.Index(["site", "email"]), {"site", "email"}), (True, UNUSED_COLUMNS)],
)
def test_save_stores_keep_columns(fit_with_unused_columns, tmp_path, keep_columns, expected):
    fit_with_unused_columns.save(tmp_path / "fit.nc", keep_columns=keep_columns)
    choices = ppl.load(tmp_path / "fit.nc").choices
    assert set(choices.frame) & UNUSED_COLUMNS == expected
    if keep_columns is True:
        assert choices.notes == fit_with_unused_columns.choices.notes


@pytest.mark.parametrize(("keep_columns", "message"), [(["Site"], "'Site'.*site"), (1, "or True")])
def test_save_rejects_invalid_keep_columns(
    fit_with_unused_columns, tmp_path, keep_columns, message
):
    with pytest.raises(ppl.DataError, match=message):
        fit_with_unused_columns.save(tmp_path / "fit.nc", keep_columns=keep_columns)
    assert not list(tmp_path.iterdir())


def test_load_returns_every_stored_column(fit_with_unused_columns, tmp_path):
    fit_with_unused_columns.save(tmp_path / "fit.nc")
    stored = read_fit(tmp_path / "fit.nc")
    write_fit(tmp_path / "fit.nc", stored._replace(data=stored.data.assign(address="here")))
    assert "address" in ppl.load(tmp_path / "fit.nc").choices.frame


@pytest.mark.parametrize(
    ("source", "keep_columns", "expected"),
    [
        ("simulated", False, {"source", "true_pi", "true_p", "true_z"}),
        ("newsletter", False, set()),
        ("newsletter", ["email"], {"email"}),
    ],
)
def test_survey_save_omits_unused_columns(
    small_survey_fit, tmp_path, source, keep_columns, expected
):
    frame = small_survey_fit.answers.frame.assign(email="a@example.org", income=5, source=source)
    fit = replace(small_survey_fit, answers=ppl.read_survey(frame.assign(true_name="Ada")))
    fit.save(tmp_path / "fit.nc", keep_columns=keep_columns)
    loaded = ppl.load(tmp_path / "fit.nc")
    assert set(loaded.answers.frame) == {"heads", "price", "income"} | expected
    pd.testing.assert_frame_equal(loaded.summary(), fit.summary())
