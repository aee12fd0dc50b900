import numpy as np
import pandas as pd
import pyreadstat
import pytest

from ppl_models.errors import DataError
from ppl_models.readers.survey import read_survey
from ppl_models.survey.results.descriptives import describe_survey


@pytest.fixture
def read_text(tmp_path):
    def read_content(text, **options):
        (tmp_path / "answers.csv").write_text(text, "utf-8")
        return read_survey(tmp_path / "answers.csv", **options)

    return read_content


def test_read_survey_counts_answers_and_keeps_columns(read_text):
    answers = read_text("person,Heads,Price,age\n007,4,10,31\n8,4,10,\n9,10,0,50\n")
    assert (answers.counts[4, 10], answers.counts[10, 0], answers.counts.sum()) == (2, 1, 3)
    assert answers.frame["person"].tolist() == ["007", "8", "9"]
    assert answers.frame["age"].sum() == 81
    assert answers.notes == ()


def test_missing_answers_are_dropped_and_counted(read_text):
    answers = read_text("heads,price\n4,10\n,3\n\n5,NA\n6,0\n")
    assert answers.heads.tolist() == [4, 6]
    assert answers.notes == ("Rows that lack an answer were dropped: 2 (row 3, 5).",)
    frame = pd.DataFrame({"heads": [4, None], "price": [1, None]})
    assert "dropped: 1" in read_survey(frame).notes[0]


def test_prices_round_half_to_even(read_text):
    answers = read_text("heads;price\n4;7,50 €\n4;8,5\n4;0,4\n4;12,6\n4;3\n")
    assert answers.steps.tolist() == [8, 8, 0, 13, 3]
    assert answers.frame["price"].tolist() == [7.5, 8.5, 0.4, 12.6, 3]
    assert "4, of which 1 to 0" in answers.notes[0]


@pytest.mark.parametrize("rate", [0.007, 1.1, 163.37, 25_000])
def test_steps_are_invariant_to_currency(rate):
    frame = pd.DataFrame({"heads": 5, "price": np.arange(201) / 2})
    converted = read_survey(frame.assign(price=frame["price"] * rate), prize=10 * rate)
    np.testing.assert_array_equal(converted.steps, read_survey(frame).steps)


def test_read_survey_accepts_custom_names_and_game(read_text):
    text = "id,wins,WTP (EUR)\na,17,30\n"
    answers = read_text(text, heads="wins", price="WTP (EUR)", person="id", tosses=20, prize=2)
    assert answers.counts.shape == (21, 101)
    assert answers.counts[17, 75] == 1
    assert answers.frame["person"].tolist() == ["a"]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("heads,price\n4,1\n11,1\n", {}, "row 3: heads is 11, not a whole number from 0 to 10"),
        ("heads,price\n4.5,1\n", {}, "row 2: heads is 4.5"),
        ("heads,price\n4,-99\n", {}, "row 2: price is -99, not from 0 to 100"),
        ("heads,price\n,100.2\n4,1\n", {}, "row 2: price is 100.2"),
        ("heads,price\n4,ten\n", {}, "row 2: price is 'ten'"),
        ("heads,price\n4,7,50\n", {}, "row 2: it has more cells than the header"),
        ("heads,cost\n4,1\n", {}, "missing columns: price. Found: .?heads.?, .?cost"),
        ("heads,price\n4,1\n", {"income": "wage"}, "missing columns: wage"),
        ("heads,price,wtp\n4,1,2\n", {"price": "wtp"}, "2 columns would be called price"),
        ("heads,price\n4,1\n", {"price": "heads"}, "two roles"),
        ("heads,price\n", {}, "no rows"),
        ("heads,price\n4,\n", {}, "no row has both"),
        ("heads,price\n4,1\n", {"tosses": 0}, "tosses must be"),
        ("heads,price\n4,1\n", {"prize": -1}, "prize"),
    ],
)
def test_invalid_survey_raises_data_error(read_text, text, options, message):
    with pytest.raises(DataError, match=message):
        read_text(text, **options)


def test_suspicious_survey_adds_notes():
    frame = pd.DataFrame({"person": [1, 1, *range(2, 40)], "heads": 4, "price": 2})
    assert [note[:17] for note in read_survey(frame).notes] == [
        "The highest price",
        "Rows that repeat ",
    ]


def test_options_are_not_ignored_for_answers_already_read(read_text):
    with pytest.raises(DataError, match="when reading"):
        read_survey(read_text("heads,price\n4,1\n"), prize=5)


def test_workbook_title_is_skipped(read_text, tmp_path):
    clean = read_text("person,heads,price\n007,4,7.5\n8,5,10\n")
    with pd.ExcelWriter(tmp_path / "answers.xlsx", engine="openpyxl") as book:
        pd.DataFrame({"note": ["pilot"]}).to_excel(book, sheet_name="about")
        clean.frame.to_excel(book, sheet_name="wave 1", startrow=2, index=False)
        book.sheets["wave 1"]["A1"] = "Survey of May"
    pd.testing.assert_frame_equal(read_survey(tmp_path / "answers.xlsx").frame, clean.frame)


def test_incomes_with_points_between_thousands_do_not_become_decimals(read_text):
    answers = read_text("heads;price;income\n4;7;1.200\n5;20;900\n")
    assert answers.frame["income"].tolist() == ["1.200", "900"]
    answers = read_text("heads;price;income\n4;7,5;1.200\n5;20;900\n", decimal=",")
    assert answers.frame["income"].tolist() == [1200, 900]


def test_value_labels_may_be_declined(tmp_path):
    labels = {"heads": {4: "four times", 5: "five times"}}
    frame = pd.DataFrame({"heads": [4, 5], "price": [3, 9]})
    pyreadstat.write_sav(frame, tmp_path / "a.sav", variable_value_labels=labels)
    assert read_survey(tmp_path / "a.sav", labels=False).heads.tolist() == [4, 5]


@pytest.mark.parametrize("other", ["61.000", "1.234", "900", ""])
def test_table_1_refuses_incomes_that_may_be_in_thousands(read_text, other):
    answers = read_text(f"heads;price;income;risk_class\n5;30;42.000;1\n4;20;{other};2\n")
    assert answers.frame["income"][0] == "42.000"
    assert "table 1" not in set(describe_survey(answers).tests()["over"])
    with pytest.raises(DataError, match=r"'42\.000'.*decimals or thousands"):
        describe_survey(answers).table_1()


@pytest.mark.parametrize(("other", "expected"), [("61.5", 42), ("1.200.000", 42_000)])
def test_income_separator_follows_column_evidence(read_text, other, expected):
    answers = read_text(f"heads;price;income;risk_class\n5;30;42.000;1\n4;20;{other};2\n")
    described = describe_survey(answers)
    income = described.table_1()["oa_income_mean"][0] / described.people()["oa"][0]
    assert income == pytest.approx(expected)


def test_read_survey_normalizes_ids_and_reads_grouped_incomes(read_text):
    frame = read_text('person,heads,price,income\nZoe\u0308,4,7.5,"42,000"\n').frame
    assert (frame["person"][0], frame["income"][0]) == ("Zo\u00eb", 42_000)
