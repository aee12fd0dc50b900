import csv
import errno
import os
import shutil
import subprocess
import tempfile
import zipfile

import docx
import numpy as np
import pandas as pd
import pyreadstat
import pytest
from python_calamine import CalamineWorkbook

import ppl_models as ppl
from ppl_models.cli.output_directory import write_results

SUFFIXES = ["csv", "tex", "docx", "xlsx", "dta"]
TEXTS = ["<script>alert(1)</script>", "=1+1", "a_b & $c$", "007", "#N/A", "[x] 5%", "*a--b"]
TEXTS += ["\\input{x}", 'it\'s "q" |', "Zo\N{LATIN SMALL LETTER E WITH DIAERESIS}"]
NUMBERS = np.pi * np.logspace(-7, 2, len(TEXTS)) * (-1) ** np.arange(len(TEXTS))
TABLE = pd.DataFrame({"person": TEXTS, "=1+1": NUMBERS, "a_b & $c$": NUMBERS > 0})
NESTED = pd.DataFrame(
    [[0.55, 0.5521, 0.76, np.nan], [0.675, 0.6761, 0.759, 1198.4]],
    pd.MultiIndex.from_tuples([("share", "cpt"), ("lcv", "cpt+mvs")], names=["what", "model"]),
    pd.MultiIndex.from_product([["D_EER", "E_EER"], ["paper", "ours"]]),
)
WIDE = pd.DataFrame(
    np.arange(1000, 2200).reshape(60, 20) + 0.25, columns=[f"column_{k}" for k in range(20)]
).rename_axis("person")


def read_csv_rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def read_first_sheet(path):
    workbook = CalamineWorkbook.from_path(path)
    return workbook.get_sheet_by_index(0, load_merged_cells=False).to_python()


def read_word_tables(path):
    tables = docx.Document(path).tables
    return [[[cell.text for cell in row.cells] for row in table.rows] for table in tables]


def test_csv_escapes_only_formulas_and_does_not_round(tmp_path):
    escaped = ["=1+1", "@cmd", "+A1", "-1+1", "\t=2", "-1\n=2"]
    unchanged = ["-7", "+1.5", "-1e-5", "-", "a=b", "'x", "007", "\tx", "a\r=1"]
    texts = escaped + unchanged
    table = pd.DataFrame({"term": texts, "=x": -1 / 3, "group": pd.Categorical(texts)})
    header, *rows = read_csv_rows(*ppl.export(table, tmp_path / "t.csv"))
    expected = [f"'{text}" for text in escaped] + unchanged
    assert header == ["term", "'=x", "group"]
    assert rows == [[text, repr(-1 / 3), text] for text in expected]

    write_results(tmp_path / "out", {"t.csv": table}, overwrite=False)
    assert (tmp_path / "out/t.csv").read_bytes() == (tmp_path / "t.csv").read_bytes()


def test_excel_preserves_text_and_numbers(tmp_path):
    special_values = pd.DataFrame({"x": [np.inf, np.nan, 1.0], "text": ["_x0041_", None, "{=1}"]})
    tables = {"a/b": TABLE, "a?b": special_values}
    (path,) = ppl.export(tables, tmp_path / "t.xlsx")
    workbook = CalamineWorkbook.from_path(path)
    assert workbook.sheet_names == ["a_b", "a_b_2"]
    header, *rows = workbook.get_sheet_by_index(0, load_merged_cells=False).to_python()
    texts, numbers, flags = zip(*rows, strict=True)
    assert (header, list(texts), list(flags)) == (list(TABLE), TEXTS, list(NUMBERS > 0))
    np.testing.assert_allclose(numbers, NUMBERS, rtol=1e-15)
    others = workbook.get_sheet_by_index(1, load_merged_cells=False).to_python()[1:]
    assert others == [["inf", "_x0041_"], ["", ""], [1, "{=1}"]]


def test_excel_writes_no_formula_link_or_markup(tmp_path):
    texts = ["=1+1", "{=1}", "https://example.org", "mailto:a@example.org", "<r><t>x</t></r>"]
    (path,) = ppl.export(pd.DataFrame(dict.fromkeys(texts, texts)), tmp_path / "t.xlsx")
    rows = read_first_sheet(path)
    assert rows == [texts, *([text] * len(texts) for text in texts)]
    with zipfile.ZipFile(path) as archive:
        sheet = archive.read("xl/worksheets/sheet1.xml")
    assert b"<f" not in sheet
    assert b"hyperlink" not in sheet


@pytest.mark.parametrize("dtype", ["int64", "Int64", object])
def test_export_keeps_large_integers_distinct(tmp_path, dtype):
    ids = [2**53, 2**53 + 1, -(2**63)]
    table = pd.DataFrame({"id": pd.Series(ids, dtype=dtype), "small": [1, 2, 3]})
    expected = [[str(value), index] for index, value in enumerate(ids, start=1)]
    assert read_first_sheet(*ppl.export(table, tmp_path / "t.xlsx"))[1:] == expected
    assert pd.read_stata(*ppl.export(table, tmp_path / "t.dta")).to_numpy().tolist() == expected


def test_excel_uses_no_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    (path,) = ppl.export(pd.DataFrame({"x": [1.5]}), tmp_path / "t.xlsx")
    assert read_first_sheet(path) == [["x"], [1.5]]


@pytest.mark.skipif(os.name == "nt", reason="links need privileges")
def test_write_results_replaces_symlink_and_not_its_target(tmp_path):
    (tmp_path / "archived.txt").write_text("earlier")
    (tmp_path / "summary.txt").symlink_to("archived.txt")
    write_results(tmp_path, {"summary.txt": "new"}, overwrite=True)
    assert (tmp_path / "summary.txt").read_text() == "new\n"
    assert (tmp_path / "archived.txt").read_text() == "earlier"


def test_stata_preserves_values_and_labels_columns(tmp_path):
    table = TABLE.assign(**{"class": None, "in": pd.array([None] + [True] * 9), "z": np.inf})
    with pytest.warns(ppl.ModelWarning, match="no infinity.* in z"):
        read, meta = pyreadstat.read_dta(*ppl.export(table, tmp_path / "t.dta"))
    assert meta.column_labels == list(table)
    assert list(read) == ["person", "_1_1", "a_b____c_", "_class", "_in", "z"]
    assert (list(read["person"]), list(read["_1_1"])) == (TEXTS, list(NUMBERS))
    assert read["z"].isna().all()
    assert list(read["_in"].isna()) == [True] + [False] * 9


def test_word_preserves_text_and_rounds_numbers(tmp_path):
    (path,) = ppl.export({TEXTS[0]: TABLE, "nested": NESTED}, tmp_path / "t.docx")
    (header, *rows), nested = read_word_tables(path)
    assert docx.Document(path).paragraphs[0].text == TEXTS[0]
    assert (header, [row[0] for row in rows]) == (list(TABLE), TEXTS)
    formatted = [row[1].replace("\N{MINUS SIGN}", "-") for row in rows]
    assert formatted[0] == "3.14\N{MULTIPLICATION SIGN}10-7"
    assert formatted[4:] == ["0.00314", "-0.0314", "0.314", "-3.142", "31.42", "-314.2"]
    assert nested == [
        ["", "", "D_EER", "D_EER", "E_EER", "E_EER"],
        ["what", "model", "paper", "ours", "paper", "ours"],
        ["share", "cpt", "0.550", "0.552", "0.760", ""],
        ["lcv", "cpt+mvs", "0.675", "0.676", "0.759", "1198"],
    ]


def test_wide_table_is_split_without_loss(tmp_path):
    split = read_word_tables(*ppl.export(WIDE.head(3), tmp_path / "t.docx", digits=5))
    parts = [pd.DataFrame(rows, columns=header).set_index("person") for header, *rows in split]
    assert len(parts) > 1
    np.testing.assert_array_equal(pd.concat(parts, axis=1).astype(float), WIDE.head(3))


@pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("pdftotext")),
    reason="needs pdflatex and pdftotext",
)
def test_latex_compiles_within_page_width(tmp_path):
    greek = pd.Series({"\N{GREEK SMALL LETTER GAMMA}": np.inf, "word " * 30: 1.0})
    ppl.export({TEXTS[2]: TABLE, "Wide": WIDE, "Last": NESTED}, tmp_path / "several.tex")
    ppl.export(greek, tmp_path / "lone.tex")
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage[T1]{fontenc}\usepackage{lmodern,booktabs,longtable}"
        r"\usepackage[margin=1in]{geometry}\begin{document}\input{several}"
        r"\begin{table}\input{lone}\end{table}\end{document}"
    )
    run = {"cwd": tmp_path, "capture_output": True, "text": True, "errors": "replace"}
    compiled = subprocess.run(["pdflatex", "-interaction=nonstopmode", "paper.tex"], **run)
    assert compiled.returncode == 0, compiled.stdout
    assert r"Overfull \hbox" not in compiled.stdout
    printed = subprocess.run(["pdftotext", "-layout", "paper.pdf", "-"], check=True, **run).stdout
    for text in [*TEXTS, f"Table 1: {TEXTS[2]}", "Table 3: Last", "31.42", "column_19", "2199"]:
        assert text in printed


def test_export_flattens_labels_and_writes_file_per_table(tmp_path):
    tables = {"../nested": NESTED, "filtered": TABLE[TABLE["person"] == "007"][["person"]]}
    nested, filtered = ppl.export(tables, tmp_path / "t.csv")
    assert (nested, filtered) == (tmp_path / "t-_nested.csv", tmp_path / "t-filtered.csv")
    header, first, _ = read_csv_rows(nested)
    assert header == ["what", "model", "D_EER_paper", "D_EER_ours", "E_EER_paper", "E_EER_ours"]
    assert first == ["share", "cpt", "0.55", "0.5521", "0.76", ""]
    assert read_csv_rows(filtered) == [["person"], ["007"]]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_export_replaces_files_only_with_overwrite(fit, tmp_path, suffix):
    tables = {"population": fit.population(), "no rows": fit.effects(), "nested": NESTED}
    *others, last = ppl.export(tables, tmp_path / f"t.{suffix}")
    last.write_text("mine")
    for path in others:
        path.unlink()
    with pytest.raises(ppl.DataError, match="overwrite=True"):
        ppl.export(tables, tmp_path / f"t.{suffix}")
    assert (list(tmp_path.iterdir()), last.read_text()) == ([last], "mine")
    ppl.export(tables, tmp_path / f"t.{suffix}", overwrite=True)
    assert last.read_bytes() != b"mine"


@pytest.mark.parametrize(
    ("tables", "name", "message"),
    [
        (TABLE, "t.xls", "End it in .csv"),
        ({}, "t.csv", "one or more tables"),
        ([TABLE], "t.csv", "not a list"),
        (pd.DataFrame(), "t.tex", "no columns"),
        *[(pd.Series(["a\x07"]), f"t.{e}", "control character") for e in ("tex", "docx", "xlsx")],
    ],
)
def test_export_writes_nothing_for_invalid_input(tmp_path, tables, name, message):
    with pytest.raises(ppl.DataError, match=message):
        ppl.export(tables, tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_export_replaces_no_file_if_disk_fills(tmp_path, monkeypatch):
    def fail_on_second_file(file):
        if os.read(file, 1) == b"y":
            raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "t-first.csv").write_text("earlier")
    monkeypatch.setattr(os, "fsync", fail_on_second_file)
    tables = {"first": pd.DataFrame({"x": [1]}), "second": pd.DataFrame({"y": [2]})}
    with pytest.raises(OSError, match=r"t-second\.csv"):
        ppl.export(tables, tmp_path / "t.csv", overwrite=True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]
