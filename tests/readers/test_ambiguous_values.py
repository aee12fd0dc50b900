"""Signs, separators, encodings, counts and duplicates: read correctly, or refused by name."""

import pandas as pd
import pytest

import ppl_models as ppl

SURE = {"a": "x", "b": "y"}


@pytest.mark.parametrize(
    ("column", "gain", "loss"),
    [("kind", "Gain", "Loss"), ("sign", 1, -1), ("is_loss", 0, 1), ("block", "G", "L")],
)
def test_domain_column_must_be_declared(write, column, gain, loss):
    path = write("a.csv", f"person,choice,x,y,{column}\n1,a,8,3,{gain}\n1,b,8,3,{loss}\n")
    with pytest.raises(ppl.DataError, match=f"{column} is '{loss}' in some rows.*loss_rows"):
        ppl.read_choices(path, SURE)
    rule = f'{{ {column} = "{loss}" }}'
    mapping = write("mapping.toml", f"loss_rows = {{ x = {rule}, y = {rule} }}")
    frame = ppl.read_choices(path, mapping, **SURE).frame
    assert frame[["a_x1", "b_x1"]].to_numpy().tolist() == [[8, 3], [-8, -3]]
    assert ppl.read_choices(path, SURE, loss_rows={}).frame["a_x1"].tolist() == [8, 8]


def test_blank_domain_is_refused():
    frame = pd.DataFrame({"person": 1, "choice": "a", "x": 8, "y": 0, "kind": ["loss", None]})
    with pytest.raises(ppl.DataError, match="row 1: kind is blank"):
        ppl.read_choices(frame, SURE, loss_rows={"x": {"kind": "loss"}})


@pytest.mark.parametrize(
    ("payoff", "sure", "mark", "number"),
    [("2.500", "7", ".", 2500), ("1,125", "400", ",", 1125), ("1.125 €", "3 €", ".", 1125)],
)
def test_thousands_are_judged_across_payoff_columns(write, payoff, sure, mark, number):
    path = write("a.csv", f"person;choice;x;p;y\n1;a;{payoff};0{mark}5;{sure}\n")
    layout = {"a": [("x", "p"), (0, "rest")], "b": "y"}
    with pytest.raises(ppl.DataError, match=f"to read {number / 1000}, or decimal=.* {number}"):
        ppl.read_choices(path, layout)
    for decimal in ".,":
        frame = ppl.read_choices(path, layout, decimal=decimal).frame
        assert frame["a_x1"][0] == (number / 1000 if decimal == mark else number)
        assert frame["a_p1"][0] == 0.5


def test_currency_sign_between_digits_is_refused(write):
    with pytest.raises(ppl.DataError, match="'3£20', not a finite number"):
        ppl.read_choices(write("a.csv", "person,choice,x,y\n1,a,3£20,1\n"), SURE)


@pytest.mark.parametrize(
    ("incomes", "payoff", "expected"),
    [
        (["42,000", "900"], "2.5", [42_000, 900]),
        (["42.000", "900"], "2,5", [42_000, 900]),
        (["42,000", "1,200,000"], "2", [42_000, 1_200_000]),
        (["$42,000", "$1,200.50"], "2", [42_000, 1200.5]),
        (["42 000", "900"], "2", [42_000, 900]),
        (["1,204", "2,351"], "2,5", [1.204, 2.351]),
        (["1.204", "2.350"], "2", [1.204, 2.35]),
        (["42,000", "900"], "2", None),
        (["42.000", "61.500"], "2.5", None),
        (["42,000", "900"], "2,5", None),
        (["$40", "€40"], "2", None),
        (["007", "12"], "2", None),
    ],
)
def test_covariate_is_a_number_if_unambiguous(write, incomes, payoff, expected):
    rows = "".join(f"{k};a;{payoff};1;{income}\n" for k, income in enumerate(incomes))
    frame = ppl.read_choices(write("a.csv", f"person;choice;x;y;income\n{rows}"), SURE).frame
    assert frame["income"].tolist() == (expected or incomes)


@pytest.mark.parametrize(("name", "encoding"), [("Śliwa", "cp1250"), ("Иван", "cp1251")])
def test_code_page_must_be_declared(write, name, encoding):
    path = write("a.csv", f"person,choice,x,y\n{name},a,2,1\n", encoding)
    with pytest.raises(ppl.DataError, match=r"line 2 has the byte.*encoding="):
        ppl.read_choices(path, SURE)
    mapping = write("mapping.toml", f'encoding = "{encoding}"')
    assert list(ppl.read_choices(path, mapping, **SURE).people) == [name]


@pytest.mark.parametrize("encoding", [None, "cp1252"])
def test_mixed_encodings_do_not_split_a_person(tmp_path, encoding):
    row = "René,a,2,1\n"
    (tmp_path / "a.csv").write_bytes(f"person,choice,x,y\n{row}".encode() + row.encode("cp1252"))
    with pytest.raises(ppl.DataError, match="encoding"):
        ppl.read_choices(tmp_path / "a.csv", SURE, encoding=encoding)


@pytest.mark.parametrize("name", ["Freq", "n"])
def test_count_column_must_be_declared(write, name):
    path = write("a.csv", f"person,choice,x,y,{name}\n1,a,2,1,3\n1,b,2,1,1\n1,b,5,1,0\n")
    with pytest.raises(ppl.DataError, match=f'count="{name}"'):
        ppl.read_choices(path, SURE)
    for value, expected in ((f'"{name}"', "aaab"), ("false", "abb")):
        choices = ppl.read_choices(path, write("mapping.toml", f"count = {value}"), **SURE)
        assert "".join(choices.frame["choice"]) == expected


def test_counter_is_not_a_count_and_counts_are_whole():
    frame = pd.DataFrame({"person": 1, "choice": "a", "x": [2, 3, 4], "y": 1, "count": [1, 2, 3]})
    assert len(ppl.read_choices(frame, SURE)) == 3
    with pytest.raises(ppl.DataError, match="not a whole number"):
        ppl.read_choices(frame.assign(count=1.5), SURE, count="count")


def test_duplicate_rows_must_be_kept_or_dropped(write):
    frame = pd.DataFrame({"person": 1, "choice": "a", "x": 2, "y": 1, "Round": [1, 2, 1]})
    with pytest.raises(ppl.DataError, match="row 2: it duplicates"):
        ppl.read_choices(frame, SURE)
    for value, expected in (("keep", 3), ("drop", 2)):
        mapping = write("mapping.toml", f'duplicates = "{value}"')
        assert len(ppl.read_choices(frame, mapping, **SURE)) == expected
    assert len(ppl.read_choices(frame.drop(columns="Round"), SURE)) == 3
    assert len(ppl.read_choices(frame.assign(rt=[1, 2, 3]), SURE)) == 3
