import numpy as np
import pandas as pd
import pytest

import ppl_models as ppl
from ppl_models.survey.results.descriptives import run_correlation_tests

FRAME = pd.DataFrame(
    {
        "heads": [5, 4, 3, 3, 4, 10, 0, 0],
        "price": [12, 10, 50, 30, 0, 20, 5, 0],
        "group": ["x", "x", "x", "x", "x", "y", "y", None],
        "income": [100, 200, 300, 400, 500, 600, 700, None],
        "risk_class": [1, 1, 2, 2, 3, 3, 4, 4],
    }
)


def test_people_measures_solve_equation_1():
    people = ppl.describe_survey(FRAME).people()
    expected = [0.5749738537, 0.5066306571, -0.1694595721, 0, np.inf, np.inf, -np.inf, np.nan]
    np.testing.assert_allclose(people["ca"], expected)
    np.testing.assert_allclose(people["optimism"], (FRAME["heads"] - 5) / 5)
    paying = people[people["price"] > 0]
    paid = paying["oa"] * paying["price"] / 10
    np.testing.assert_allclose((np.exp(paid - 10 * paying["oa"]) + np.exp(paid)) / 2, 1)


def test_describe_survey_uses_unrounded_prices():
    frame = pd.DataFrame({"heads": [1, 2], "price": [0.7, 0.33]})
    people = ppl.describe_survey(ppl.read_survey(frame, tosses=3, prize=0.7)).people()
    ca = people["ca"][1]
    assert people["ca"][0] == 0
    assert np.exp(ca * 0.33) * (1 / 3 + 2 / 3 * np.exp(-ca * 0.7)) ** 3 == pytest.approx(1)
    assert ca > 0


def test_by_counts_nonfinite_values_separately():
    described = ppl.describe_survey(FRAME)
    x, y, unknown = (row for _, row in described.by("group").iterrows())
    assert x["ca_mean"] == pytest.approx((0.5749738537 + 0.5066306571 - 0.1694595721) / 4)
    assert x["ca_median"] == pytest.approx(0.5066306571)
    assert (x["people"], x["ca_infinite"], x["oa_infinite"]) == (5, 1, 1)
    assert (y["ca_infinite"], y["ca_minus_infinite"], unknown["ca_undefined"]) == (1, 1, 1)
    everyone = described.by().iloc[0]
    assert (everyone["on_diagonal"], everyone["above_diagonal"]) == (2, 2)
    assert described.table_2().set_index("heads")["ca_mean"][4] == pytest.approx(0.5066306571)
    with pytest.raises(ppl.DataError, match="no column 'sex'"):
        described.by("sex")


def test_table_1_is_objective_risk_aversion_times_income():
    described = ppl.describe_survey(FRAME)
    table, oa = described.table_1(), described.people()["oa"]
    assert table["oa_income_mean"][0] == pytest.approx((100 * oa[0] + 200 * oa[1]) / 2)
    assert table["left_out"].tolist() == [0, 0, 1, 1]
    assert described.tests().groupby("over")["n"].min().to_dict() == {
        "people": 4,
        "table 1": 4,
        "table 2": 3,
    }
    for frame, message in ((FRAME.assign(income="10-20"), "row 1"), (FRAME.iloc[:, :3], "needs")):
        with pytest.raises(ppl.DataError, match=message):
            ppl.describe_survey(frame).table_1()


@pytest.mark.parametrize(
    ("means", "printed"),
    [
        ([515.8272, 703.077, 608.1076, 951.7348, 758.1568, 1218.167, 1206.866], [0.89, 0.71, 0.89]),
        ([0.7733, 0.8225, 0.7882, 0.8832, 1.1054, 0.9278, 1.4897, 1.0668, 5.1141], [0.78, 0.9]),
    ],
)
def test_correlation_tests_reproduce_paper(means, printed):
    tests = run_correlation_tests(np.arange(len(means)), np.array(means))
    assert [round(test["statistic"], 2) for test in tests][-len(printed) :] == printed
