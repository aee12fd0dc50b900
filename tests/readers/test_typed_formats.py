"""R, Stata, SPSS, Parquet and Excel files keep their types."""

import struct
import zipfile
from compression import zstd

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import xlsxwriter

import ppl_models as ppl

STUDY = pd.DataFrame({"person": [1, 2, 3], "choice": "a", "a_x1": 9, "b_x1": 4})
SURE = {"a": "a_x1", "b": "b_x1"}
LEVELS = ["none", "some", "all"]
NIL = struct.pack(">i", 254)


def pack_string(text):
    if text is None:
        return struct.pack(">ii", 9, -1)
    return struct.pack(">ii", 9, len(text.encode())) + text.encode()


def pack_pairs(pairs):
    tags = (struct.pack(">ii", 0x402, 1) + pack_string(name) + v for name, v in pairs.items())
    return b"".join(tags) + NIL


def pack_vector(values, attributes=None):
    """Serialise a vector as R does. Elements of type bytes are serialised objects."""
    kind, pack = {
        int: (13, struct.Struct(">i").pack),
        float: (14, struct.Struct(">d").pack),
        str: (16, pack_string),
        bytes: (19, bytes),
    }[type(values[0])]
    header = struct.pack(">ii", kind | 0x200 * bool(attributes), len(values))
    tail = pack_pairs({k: pack_vector(v) for k, v in attributes.items()}) if attributes else b""
    return header + b"".join(map(pack, values)) + tail


def pack_frame(*extra_columns):
    columns = [(name, pack_vector(STUDY[name].tolist())) for name in STUDY] + [*extra_columns]
    names, vectors = map(list, zip(*columns, strict=True))
    return pack_vector(vectors, {"names": names, "class": ["data.frame"], "row.names": [1, 2, 3]})


def write_r(path, content):
    """Write version 2, which does not record its encoding."""
    header = b"RDX2\n" * (path.suffix != ".rds") + b"X\n" + struct.pack(">iii", 2, 0x40500, 0x20300)
    path.write_bytes(zstd.compress(header + content))
    return path


def get_values(column):
    return [None if pd.isna(value) else value for value in column]


@pytest.mark.parametrize(
    ("values", "attributes", "expected"),
    [
        (["Zoë", None, "Zoë"], None, ["Zoë", None, "Zoë"]),
        ([2, 1, 3], {"class": ["factor"], "levels": ["1", "2", None]}, ["2", "1", None]),
        (
            np.array([2**60 + 1, 2**60 + 2, -(2**63)]).view(float).tolist(),
            {"class": ["integer64"]},
            [2**60 + 1, 2**60 + 2, None],
        ),
        ([30.0, -9.0, 999.0], {"na_values": [-9.0], "na_range": [900.0, 999.0]}, [30, None, None]),
        ([-1.5, 0.0, 1.5], {"dim": [3, 1]}, [-1.5, 0, 1.5]),
    ],
    ids=["utf-8", "addNA", "integer64", "user-missing", "scale"],
)
def test_r_column_keeps_its_values(tmp_path, values, attributes, expected):
    path = write_r(tmp_path / "a.rds", pack_frame(("extra", pack_vector(values, attributes))))
    assert get_values(ppl.read_choices(path, SURE).frame["extra"]) == expected


def test_r_workspace_may_hold_functions(tmp_path):
    function = struct.pack(">ii", 0x403, 253) + NIL + pack_vector([1.0])
    path = write_r(tmp_path / "a.RData", pack_pairs({"f": function, "study": pack_frame()}))
    assert len(ppl.read_choices(path, SURE)) == 3


def test_r_repeated_column_name_is_refused(tmp_path):
    path = write_r(tmp_path / "a.rds", pack_frame(("a_x1", pack_vector([1, 2, 3]))))
    with pytest.raises(ppl.DataError, match="a_x1 appears 2 times"):
        ppl.read_choices(path, SURE)


@pytest.mark.parametrize("suffix", ["rds", "parquet", "dta", "sav"])
def test_levels_keep_their_order_across_files(tmp_path, suffix):
    codes, labels = [3, 1, 2], {"dose": dict(enumerate(LEVELS, start=1))}
    for path in (tmp_path / f"{name}.{suffix}" for name in "xy"):
        if suffix == "rds":
            factor = pack_vector(codes, {"class": ["factor"], "levels": LEVELS})
            write_r(path, pack_frame(("dose", factor)))
        elif suffix == "parquet":
            STUDY.assign(dose=pd.Categorical.from_codes([2, 0, 1], LEVELS)).to_parquet(path)
        else:
            write_file = getattr(pyreadstat, f"write_{suffix}")
            write_file(STUDY.assign(dose=codes), path, variable_value_labels=labels)
    dose = ppl.read_choices(tmp_path / "*", SURE, same_people=True).frame["dose"]
    assert (list(dose.cat.categories), dose[0]) == (LEVELS, "all")


def test_parquet_ids_keep_64_bits_beside_a_missing_value(tmp_path):
    ids = pd.array([2**60 + 1, 2**60 + 2, None])
    STUDY.assign(person=ids, choice=["a", "b", None]).to_parquet(tmp_path / "a.parquet")
    people = ppl.read_choices(tmp_path / "a.parquet", SURE).people
    assert list(people) == [str(2**60 + 1), str(2**60 + 2)]


def write_workbook(path, edit_sheet):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        for index, row in enumerate([[*STUDY, "room"], *STUDY.to_numpy().tolist()]):
            sheet.write_row(index, 0, row)
        edit_sheet(sheet)
    return path


@pytest.mark.parametrize(("cell", "column"), [("A3", "person"), ("B3", "choice"), ("C3", "a_x1")])
def test_excel_error_cell_is_refused(tmp_path, cell, column):
    path = write_workbook(
        tmp_path / "a.xlsx", lambda s: s.write_formula(cell, "1/0", None, "#DIV/0!")
    )
    with pytest.raises(ppl.DataError, match=f"row 3: {column} is .*#DIV/0!"):
        ppl.read_choices(path, SURE)


def test_excel_merged_cell_applies_to_all_its_rows(tmp_path):
    path = write_workbook(tmp_path / "a.xlsx", lambda sheet: sheet.merge_range("E3:E4", "noisy"))
    assert list(ppl.read_choices(path, SURE, exclude={"room": "noisy"}).people) == ["1"]


def test_ods_merged_cell_applies_to_all_its_rows(tmp_path):
    def format_cell(value, attribute=""):
        return (
            f'<table:table-cell office:value-type="string" {attribute}>'
            f"<text:p>{value}</text:p></table:table-cell>"
        )

    rows = ["".join(map(format_cell, row)) for row in [[*STUDY, "room"], *STUDY.to_numpy()]]
    rows[2] += format_cell("noisy", 'table:number-rows-spanned="2"')
    rows[3] += "<table:covered-table-cell/>"
    namespaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    with zipfile.ZipFile(path := tmp_path / "a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f'<office:document-content {namespaces}><table:table table:name="data">'
            '<table:table-row table:number-rows-repeated="2"><table:table-cell/></table:table-row>'
            + "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
            + "</table:table></office:document-content>",
        )
    assert list(ppl.read_choices(path, SURE, exclude={"room": "noisy"}).people) == ["1"]


def test_summary_row_is_refused():
    rows = pd.DataFrame({"person": ["ann", "bob", "Mean"], "boxes": [30, 50, 40]})
    with pytest.raises(ppl.DataError, match="'Mean', the label of a summary row"):
        ppl.read_choices(rows, choice="boxes", lotteries="bomb")
    bomb = ppl.read_choices(rows, choice="boxes", lotteries="bomb", exclude={"person": "Mean"})
    assert len(bomb) == 2


def test_excel_stray_cell_is_left_out_and_named(tmp_path):
    path = write_workbook(tmp_path / "a.xlsx", lambda sheet: sheet.write("J200000", "x"))
    choices = ppl.read_choices(path, SURE)
    assert len(choices) == 3
    assert "'J200000'" in choices.notes[0]
