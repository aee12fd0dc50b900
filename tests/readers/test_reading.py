import numpy as np
import pandas as pd
import pytest

import ppl_models as ppl
from tests.support.reference_implementation import TRIALS, table

HEADER = "person,choice,a_x1,a_p1,a_x2,a_p2,b_x1,b_p1\n"
CLEAN = HEADER + "007,a,1200.5,0.25,-3,0.75,4,1\n7,b,2,1,,,0.5,1\nNA,a,8,0.5,0,0.5,4,1\n"
COMMENTED = HEADER.strip() + ",comment\n" + "1,a,2,1,,,3,1,{}\n" * 3


@pytest.fixture
def read_text(tmp_path):
    def read_text(text, encoding="utf-8", **layout):
        (tmp_path / "choices.csv").write_bytes(text.encode(encoding))
        declared = None if encoding.startswith("utf") else encoding
        return ppl.read_choices(tmp_path / "choices.csv", encoding=declared, **layout)

    return read_text


def test_ids_stay_as_typed(read_text):
    assert list(read_text(CLEAN).people) == ["007", "7", "NA"]


def test_similar_ids_add_a_note(read_text):
    choices = read_text(
        CLEAN.replace("007", "Zoë").replace("NA", "Zoe\u0308").replace("\n7", "\nZOË")
    )
    assert choices.notes == ("Ids that look alike count as different people: 'Zoë', 'ZOË'.",)


def test_numbers_and_choices_are_read(read_text):
    choices = read_text(CLEAN)
    np.testing.assert_array_equal(choices.lotteries.outcomes[0], [[-3, 1200.5], [4, 0]])
    np.testing.assert_array_equal(choices.lotteries.probabilities[0], [[0.75, 0.25], [1, 0]])
    assert choices.chose_a.tolist() == [True, False, True]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8-sig"),
        (CLEAN.replace(",", "\t"), "utf-16"),
        (CLEAN.replace("\n", "\r\n"), "utf-8"),
        (CLEAN.replace("\n", "\r"), "utf-8"),
        (CLEAN.replace(",", ";").replace(".", ","), "utf-8"),
        (CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"), "utf-8"),
        (CLEAN.replace(",", " , "), "utf-8"),
        (CLEAN.replace("\n", ",\n"), "utf-8"),
        ("Study 1, spring\n\n" + CLEAN.replace("\n", "\n,,,\n"), "utf-8"),
        (CLEAN.replace(HEADER, HEADER.upper().replace("_", " ")).replace(",a,", ",A,"), "utf-8"),
        (CLEAN.replace(",,,", ",NA,NA,"), "utf-8"),
        (CLEAN.replace("1200.5", '"$1,200.50"').replace("-3", "\N{MINUS SIGN}$3"), "utf-8"),
        (CLEAN.replace("-3", "($3.00)"), "utf-8"),
        (CLEAN.replace("-3", "-3 €"), "cp1252"),
        (CLEAN.replace("0.25", "25%").replace("0.75", "3/4"), "utf-8"),
    ],
)
def test_saved_variants_match_the_clean_file(read_text, text, encoding):
    pd.testing.assert_frame_equal(read_text(text, encoding).frame, read_text(CLEAN).frame)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["Müller", "Søren", "Fötä-Saçbîdî"])
def test_accents_in_ids_survive(read_text, name, encoding):
    assert name in read_text(CLEAN.replace("007", name), encoding).people


def test_percentages_without_a_sign_are_recognised_by_their_sum(read_text):
    choices = read_text(HEADER + "1,a,8,30,0,70,4,100\n")
    assert choices.frame["a_p1"].item() == 0.3
    assert "percentages" in choices.notes[0]


@pytest.mark.parametrize(
    ("first", "second", "expected", "notes"),
    [
        ("1.125", "3", 1.125, ()),
        ("2.500", "0.5", 2.5, ()),
        ('"2,500"', "900", 2500, ("Payoffs such as 2,500 were read as 2500.",)),
    ],
)
def test_ambiguous_separator_follows_file_evidence(read_text, first, second, expected, notes):
    choices = read_text(f"{HEADER}1,a,{first},0.5,0,0.5,1,1\n1,a,{second},1,,,1,1")
    assert (choices.frame["a_x1"][0], choices.notes) == (expected, notes)


def test_quoted_cell_may_span_lines(read_text):
    frame = read_text(COMMENTED.format('"well, hm,\nno, yes"', "", "ok")).frame
    assert frame["comment"].fillna("").tolist() == ["well, hm,\nno, yes", "", "ok"]


def test_quoted_cell_may_hold_many_delimiters(read_text):
    track = ",".join(["1"] * 30_000)
    assert read_text(COMMENTED.format(f'"{track}"', '"a\nb"', "")).frame["comment"][0] == track


def test_whole_numbers_stored_as_floats_are_plain_ids():
    frame = table(TRIALS).assign(person=np.float32([1020001, 1020002, 7.1] * 2))
    assert list(ppl.read_choices(frame).people) == ["7.1", "1020001", "1020002"]


def test_rounded_thirds_are_rescaled_and_reported():
    choices = ppl.read_choices(table([("p", "a", [(1, 0.33), (2, 0.33), (3, 0.33)], [(2, 1)])]))
    np.testing.assert_allclose(choices.lotteries.probabilities[0, 0], 1 / 3)
    assert "rescaled" in choices.notes[0]


def test_unanswered_rows_are_dropped_and_counted(read_text):
    choices = read_text(CLEAN + "7,,2,1,,,3,1\n7,NA,,,,,,\n")
    assert len(choices) == 3
    assert choices.notes == ("Rows without an answer were dropped: 2 (7: 2).",)


def test_other_columns_are_kept(read_text):
    frame = read_text(HEADER.strip() + ",Age,code\n1,a,2,1,,,3,1,31,007\n2,a,2,1,,,3,1,,12\n").frame
    np.testing.assert_array_equal(frame["Age"], [31, np.nan])
    assert frame["code"].tolist() == ["007", "12"]


def test_input_frame_is_not_mutated_or_shared():
    frame = table(TRIALS).assign(choice="A", person=7.0).rename(columns=str.upper)
    before = frame.copy()
    choices = ppl.read_choices(frame)
    pd.testing.assert_frame_equal(frame, before)
    frame.loc[0, "A_X1"] = -99
    copy = choices.frame
    copy.loc[0, "a_x1"] = -99
    assert choices.frame.loc[0, "a_x1"] == 10
    assert list(choices.people) == ["7"]


def test_error_lists_rows_and_columns(read_text):
    rows = ["1,a,5,0.5,0,0.4,2,1", "1,left,5,1,,,2,1", ",a,5,1,,,ten,1", "1,a,5,1,3,,,1"]
    with pytest.raises(ppl.DataError) as caught:
        read_text(HEADER + "\n".join(rows))
    assert str(caught.value).splitlines()[1:-1] == [
        "  row 2: a_p1 + a_p2 = 0.9, not 1. Is an outcome missing?",
        "  row 3: choice is 'left', which is not a code of a or b.",
        "  row 4: person is blank.",
        "  row 4: b_x1 is 'ten', not a finite number.",
        "  row 5: a_p2 is blank, but a_x2 is 3.",
        "  row 5: b_x1 is blank, but b_p1 is 1. Write 0 for no payoff.",
    ]


def test_rows_with_one_cause_are_one_fault(read_text):
    with pytest.raises(ppl.DataError, match=r"1 fault:\n  row 2: .*0.99.*Also in 86 more rows"):
        read_text(HEADER + "".join(f"{person},a,5,0.89,0,0.10,2,1\n" for person in range(87)))
    with pytest.raises(ppl.DataError, match=r"1 fault:\n  d_x1, d_p1 is not understood[^\n]*$"):
        read_text(HEADER.strip() + ",d_x1,d_p1\n1,a,5,1,,,2,1,3,1")


def test_long_list_of_faults_is_truncated(read_text):
    with pytest.raises(ppl.DataError, match=r"(?s)at least 5 faults.*995 more rows"):
        read_text(HEADER + "".join(f"1,a,x{row},1,,,2,1\n" for row in range(1000)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (HEADER, "no rows"),
        ("PK\x03\x04\0\0\0" * 50, "cannot be read as an Excel file"),
        ("GIF89a\0\0\0" * 50, "not a text file"),
        (CLEAN.replace("person", "subject"), "missing columns: person. Found: 'subject'"),
        (CLEAN.replace("a_p2", "a_prob2"), "missing columns: a_p2"),
        (CLEAN.replace("a_p2", "a_p1"), "a_p1 appears 2 times"),
        (CLEAN.replace("b_p1", "b_p1,d_x1"), "d_x1 is not understood"),
        (HEADER + "1,a,5,0.89,0,0.10,2,1", "0.99, not 1"),
        (HEADER + "1,a,5,1.5,0,-0.5,2,1", "a_p2 is -0.5, not between 0 and 1"),
        (HEADER + "1,a,inf,1,,,2,1", "not a finite number"),
        (HEADER + "1,a,5,0,5,0,0,5,2,1", "more cells than the header"),
        (HEADER + '1,a,"1,200",1,,,2,1', "decimals or thousands"),
        (HEADER + "1,a,2.500 €,0.5,0,0.5,9,1\n1,a,900 €,1,,,9,1", "decimals or thousands"),
        (HEADER + "1,a,1.200,0.5,0,0.5,1.000.000,1", "decimals or thousands"),
        (COMMENTED.format('"hm', "", '"ok"'), "line 2: .* quote left open"),
        (COMMENTED.format("", '"hm', 'ok"'), "row 3: a cell opens with a quote"),
        (
            COMMENTED.replace("comment", '"notes, if any"').format('"hm', "", '"ok"'),
            "line 2: the cell",
        ),
        (COMMENTED.format("", "", '"ok"').replace(",1,,,3,1,\n", ',"1\n', 1), "line 2: the cell"),
        (COMMENTED.format("", '"ok"', "").replace("a,2,1,,,3,1,\n", '"\n', 1), "line 2: the cell"),
        (HEADER + "1,a,,,,,,", "0, not 1"),
        (HEADER + "1,a,$5,1,,,€2,1", "one currency"),
        (HEADER + '"1,a,5,1,,,2,1', "quote left open"),
        (HEADER + "1,,5,1,,,2,1", "no row has an answer"),
    ],
)
def test_invalid_text_raises_data_error(read_text, text, message):
    with pytest.raises(ppl.DataError, match=message):
        read_text(text)


@pytest.mark.parametrize("source", ["no/such/file.csv", ".", 3, pd.DataFrame()])
def test_invalid_source_raises_data_error(source):
    with pytest.raises(ppl.DataError):
        ppl.read_choices(source)
