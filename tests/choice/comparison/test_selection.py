import pytest

import ppl_models as ppl

MODELS = ["cpt+mvs+eut", "cpt+mvs", "cpt+eut", "mvs+eut", "cpt", "mvs", "eut"]
# Table D.8 of Spiliopoulos & Hertwig (2019), and the winner that it marks.
PUBLISHED_SCORES = {
    "D_EER": ([0.675, 0.675, 0.665, 0.642, 0.665, 0.641, 0.561], "cpt+mvs"),
    "D_HO": ([0.712, 0.712, 0.712, 0.700, 0.712, 0.657, 0.694], "cpt"),
    "D_HR": ([0.643, 0.643, 0.641, 0.640, 0.641, 0.626, 0.618], "cpt"),
    "E_EER": ([0.758, 0.759, 0.746, 0.741, 0.748, 0.744, 0.713], "cpt+mvs"),
    "E_HH": ([0.729, 0.730, 0.709, 0.728, 0.709, 0.728, 0.696], "mvs"),
    "E_FMH": ([0.682, 0.683, 0.678, 0.683, 0.678, 0.682, 0.661], "mvs"),
}


@pytest.mark.parametrize(("lcv", "winner"), PUBLISHED_SCORES.values(), ids=PUBLISHED_SCORES)
def test_select_model_reproduces_table_d8(lcv, winner):
    assert ppl.select_model(dict(zip(MODELS, lcv, strict=True))) == winner


def test_threshold_comparison_ignores_rounding_error():
    assert 0.563 - 0.553 < 0.01 < 0.675 - 0.665
    assert ppl.select_model({"cpt+mvs": 0.563, "cpt": 0.553}) == "cpt+mvs"
    assert ppl.select_model({"cpt+mvs": 0.563, "cpt": 0.5531}) == "cpt"


def test_select_model_orders_by_classes_then_parameters():
    assert ppl.select_model({"mvs+eut": 0.7, "cpt": 0.695}) == "cpt"
    assert ppl.select_model({"cpt": 0.7, "mvs": 0.695}) == "mvs"
    assert ppl.select_model({"cpt": 0.7, "mvs": 0.695}, threshold=0) == "cpt"


def test_select_model_counts_a_common_population_once():
    assert ppl.select_model({"cpt+mvs": 0.7, "cpt+cpt_maxmin": 0.695}) == "cpt+cpt_maxmin"


def test_select_model_rejects_nan():
    with pytest.raises(ppl.DataError, match="finite"):
        ppl.select_model({"cpt": 0.7, "mvs": float("nan")})
