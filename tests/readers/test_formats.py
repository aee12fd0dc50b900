import numpy as np
import pandas as pd
import pyreadstat
import pytest
import rdata

import ppl_models as ppl
from ppl_models.readers import limits
from ppl_models.readers.sources import open_table
from tests.support.expected_choices import list_trials

STUDY = pd.DataFrame(
    {
        "subj": ["007", "7", "Zoë"],
        "dec": [1, 2, 1],
        "high": [1.125, 29.2, 8],
        "p": [0.94, 0.1, 0.5],
        "sure": [1, 3.3, 4],
        "age": [31, 45, 22],
    }
)
LAYOUT = {
    "person": "subj",
    "choice": "dec",
    "codes": {"a": 1, "b": 2},
    "a": [("high", "p"), (0, "rest")],
    "b": "sure",
}
EXPECTED = [
    ("007", "a", {0: 0.06, 1.125: 0.94}, {1: 1}),
    ("7", "b", {0: 0.9, 29.2: 0.1}, {3.3: 1}),
    ("Zoë", "a", {0: 0.5, 8: 0.5}, {4: 1}),
]
SINGLE = STUDY.astype(dict.fromkeys(["dec", "high", "p", "sure", "age"], "float32"))
FOR_R = STUDY.astype({"subj": object}).set_axis(STUDY.columns.astype(object), axis="columns")
WRITERS = {
    "a.csv": lambda path: STUDY.to_csv(path),
    "a.tsv": lambda path: STUDY.to_csv(path, sep="\t", index=False),
    "a.txt": lambda path: path.write_text(STUDY.to_string(index=False), "utf-8"),
    "r.txt": lambda path: STUDY.to_csv(path, sep=" ", index_label=False),
    "german.csv": lambda path: STUDY.to_csv(path, sep=";", decimal=",", encoding="utf-16"),
    "ztree.xls": lambda path: STUDY.to_csv(path, sep="\t"),
    "a.json": lambda path: STUDY.to_json(path, orient="records", indent=2),
    "a.jsonl": lambda path: STUDY.to_json(path, orient="records", lines=True),
    "a.xlsx": lambda path: STUDY.to_excel(path, startrow=2, startcol=1, index=False),
    "a.dta": lambda path: SINGLE.to_stata(path, write_index=False, version=118),
    "old.dta": lambda path: SINGLE.to_stata(path, write_index=False),
    "a.sav": lambda path: pyreadstat.write_sav(STUDY, path),
    "a.parquet": lambda path: SINGLE.set_index("subj").to_parquet(path),
    "a.feather": lambda path: STUDY.to_feather(path),
    "a.rds": lambda path: rdata.write_rds(path, FOR_R),
    "a.RData": lambda path: rdata.write_rda(path, {"n": np.arange(3.0), "study": FOR_R}),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_choices(name, tmp_path):
    WRITERS[name](tmp_path / name)
    choices = ppl.read_choices(tmp_path / name, **LAYOUT)
    assert list_trials(choices) == EXPECTED
    assert choices.frame["age"].tolist() == [31, 45, 22]
    assert choices.notes == ()


@pytest.mark.parametrize("name", ["a.xlsx", "a.dta", "a.sav", "a.parquet", "a.feather", "a.rds"])
def test_truncated_file_raises_data_error(name, tmp_path):
    WRITERS[name](path := tmp_path / name)
    path.write_bytes(path.read_bytes()[:150])
    with pytest.raises(ppl.DataError, match=r"may be incomplete|cannot be decompressed"):
        ppl.read_choices(path, **LAYOUT)


def test_value_labels_are_read_unless_declined(tmp_path):
    labels = {"dec": {1: "A", 2: "B"}, "age": {45: "the oldest"}}
    pyreadstat.write_sav(STUDY, path := tmp_path / "a.sav", variable_value_labels=labels)
    labelled = ppl.read_choices(path, LAYOUT, codes=None)
    assert (
        list_trials(labelled)
        == list_trials(ppl.read_choices(path, LAYOUT, labels=False))
        == EXPECTED
    )
    assert labelled.frame["age"].tolist() == [31, 45, 22]


@pytest.fixture
def workbook_path(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"Notes": ["A pilot"]}).to_excel(book, sheet_name="About")
        for name in ("Monday", "Friday"):
            STUDY.to_excel(book, sheet_name=name, index=False)
    return tmp_path / "a.xlsx"


def test_sheets_are_chosen_or_stacked(workbook_path):
    assert list_trials(ppl.read_choices(workbook_path, LAYOUT, sheet="friday")) == EXPECTED
    both = {"sheet": ["Monday", "Friday"]}
    apart = ppl.read_choices(workbook_path, LAYOUT | both, person=["sheet", "subj"])
    assert list(apart.people[[0, -1]]) == ["Friday/007", "Monday/Zoë"]
    assert repr(ppl.read_choices(workbook_path, LAYOUT | both, same_people=True)).endswith(
        "(2 each)"
    )


@pytest.mark.parametrize(
    ("sheet", "message"),
    [
        (None, "several tables: 'About', 'Monday', 'Friday'"),
        ("Sunday", "no sheet named 'Sunday'"),
        (["Monday", "Friday"], r"start again in each sheet, give person=\['sheet', 'subj'\]"),
    ],
)
def test_ambiguous_sheet_raises_data_error(workbook_path, sheet, message):
    with pytest.raises(ppl.DataError, match=message):
        ppl.read_choices(workbook_path, LAYOUT, sheet=sheet)


def test_numeric_excel_cells_are_not_reparsed(tmp_path):
    row = {"person": 1, "choice": "a", "a_x1": 1, "a_p1": 0.5, "b_x1": 1, "b_p1": 1}
    rows = [row | {"a_x2": 1.125, "a_p2": 0.5}, row | {"a_p1": 1, "a_x2": "NA", "a_p2": "NA"}]
    pd.DataFrame(rows).to_excel(tmp_path / "a.xlsx", index=False)
    assert [row[2] for row in list_trials(ppl.read_choices(tmp_path / "a.xlsx"))] == [
        {1: 0.5, 1.125: 0.5},
        {1: 1},
    ]


RUN = "choice,a_x1,a_p1,b_x1,b_p1\na,{},1,0,1\n"


def test_person_from_file_extracts_ids_from_paths(write, tmp_path):
    write("s1/run1.csv", RUN.format(1))
    write("s1/run2.csv", RUN.format(2).upper().replace(",", ";"))
    write("s10/run1.csv", RUN.format(3))
    write("s10/~$run1.csv", "a lock")
    choices = ppl.read_choices(tmp_path / "*/*.csv", person_from_file=r"^s(\d+)$")
    assert [(row[0], *row[2]) for row in list_trials(choices)] == [("1", 1), ("1", 2), ("10", 3)]
    whole = ppl.read_choices(tmp_path / "**/*.csv", person_from_file=True)
    assert list(whole.people) == list(whole.frame["file"]) == ["s1/run1", "s1/run2", "s10/run1"]


@pytest.mark.parametrize(
    ("second", "options", "message"),
    [
        (RUN.format("x"), {}, r"row 2 of .*2\.csv: a_x1 is 'x'"),
        (RUN.format(1).replace("choice", "answer"), {}, r"2\.csv lacks choice"),
        (RUN.format(1), {"person_from_file": "sub-1"}, "matches nothing"),
        (RUN.format(1), {"person_from_file": False}, "person_from_file takes the person"),
    ],
)
def test_error_names_the_source_file(write, second, options, message):
    files = [write("1.csv", RUN.format(1)), write("2.csv", second)]
    with pytest.raises(ppl.DataError, match=message):
        ppl.read_choices(files, {"person_from_file": True} | options)


def test_stacking_numbers_with_text_keeps_integers_and_missing_values():
    parts = [STUDY.assign(room=[7, None, 8]), STUDY.assign(room="lab")]
    rooms = ppl.read_choices(parts, LAYOUT, same_people=True).frame["room"]
    assert rooms.fillna("missing").tolist()[:4] == ["7", "missing", "8", "lab"]


def test_repeated_path_is_refused(write, tmp_path):
    with pytest.raises(ppl.DataError, match="given twice"):
        ppl.read_choices([write("1.csv", RUN.format(1)), tmp_path / "*.csv"], person_from_file=True)


def test_short_space_delimited_row_is_refused(write):
    text = "person age choice a_x1 a_p1 b_x1 b_p1 time\n1 20 a 2 1 1 1 1\n2  a 2 1 1 1 1\n"
    with pytest.raises(ppl.DataError, match="row 3: it has 7 cells between spaces"):
        ppl.read_choices(write("a.txt", text))


@pytest.mark.parametrize("limit", limits.LIMITS)
def test_input_past_a_limit_is_refused(write, monkeypatch, limit):
    path = write("a.csv", STUDY.to_csv())
    monkeypatch.setitem(limits.LIMITS, limit, 1)
    with pytest.raises(ppl.DataError, match=f"{limit}, and the limit is 1\\."):
        ppl.read_choices(path, LAYOUT)


def test_open_table_skips_title_and_blank_rows(write):
    path = write("a.csv", "A survey\n\nHeads;Price\n4;2,5\n;\n7;\n")
    table = open_table(path, lambda name: name.lower() in ("heads", "price"))
    assert table.get_column("price").tolist() == ["2,5", ""]
    assert table.errors.rows[1] == "6"


def test_missing_r_factor_level_is_unanswered(tmp_path):
    answers = pd.Categorical(["1", "2", None], pd.Index(["1", "2"], dtype=object))
    rdata.write_rds(tmp_path / "a.rds", FOR_R.assign(dec=answers))
    assert list_trials(ppl.read_choices(tmp_path / "a.rds", **LAYOUT)) == EXPECTED[:2]


@pytest.mark.filterwarnings("error")
def test_read_workbook_emits_no_warning(tmp_path):
    WRITERS["a.xlsx"](tmp_path / "a.xlsx")
    ppl.read_choices(tmp_path / "a.xlsx", **LAYOUT)


def test_ztree_repeated_headers_are_skipped(write):
    lines = []
    for period in range(3):
        rows = STUDY[period : period + 1].to_csv(sep="\t", index=False).splitlines()
        lines += ["globals\tPeriod", f"globals\t{period}", *(f"subjects\t{line}" for line in rows)]
    path = write("z.xls", "".join(f"170101_0900\t1\t{line}\n" for line in lines))
    assert list_trials(ppl.read_choices(path, LAYOUT, where={"subjects": "subjects"})) == EXPECTED


@pytest.mark.parametrize(
    ("text", "encoding", "message"),
    [
        (STUDY.to_json(orient="values"), "utf-8", "is JSON"),
        ("*** Header Start ***\r\nSubject: 1\r\n*** Header End ***\r\n", "utf-16", "E-DataAid"),
    ],
    ids=["values", "e-prime"],
)
def test_non_tabular_text_raises_data_error(write, text, encoding, message):
    with pytest.raises(ppl.DataError, match=message):
        ppl.read_choices(write("study.txt", text, encoding))
